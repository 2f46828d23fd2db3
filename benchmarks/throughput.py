"""Windows a second, for udoppler or for the plain baseline. `speed.py` runs each side in a process of its own."""

import json
import os
import pickle
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import plain
import torch
from torch.utils.data import DataLoader

SEGMENTS, BATCH = 6656, 64
FED = "loader and base-cnn"
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def rate(work, windows, seconds):
    work()
    started, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - started < seconds:
        work()
        calls += 1
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return calls * windows / (time.perf_counter() - started)


def write_segments(folder):
    """Noise in the layout of a MAFAT set, as tracks of eight segments."""
    rng, ids = np.random.default_rng(0), np.arange(SEGMENTS)
    iq = rng.standard_normal((SEGMENTS, 128, 64), np.float32).view(np.complex64).astype(complex)
    arrays = {"segment_id": ids, "iq_sweep_burst": iq, "doppler_burst": rng.integers(128, size=(SEGMENTS, 32))}
    labels = np.array(["animal", "human"])[ids // 8 % 2]
    pd.DataFrame({"segment_id": ids, "track_id": ids // 8, "target_type": labels}).to_csv(
        folder / "set.csv", index=False
    )
    (folder / "set.pkl").write_bytes(pickle.dumps(arrays))


def network_rates(step, infer, seconds):
    images = torch.randn(BATCH, 1, 126, 32, device=DEVICE)
    result = {"train": rate(lambda: step(images, torch.randint(2, (BATCH,), device=DEVICE)), BATCH, seconds)}
    network = infer()
    with torch.inference_mode():
        return result | {f"infer_{n}": rate(lambda n=n: network(images[:n]), n, seconds / 2) for n in (BATCH, 1)}


def plain_trainer(name):
    network = plain.NETWORKS[name]().to(DEVICE)
    optimizer = torch.optim.Adam(network.parameters(), 1e-4)

    def step(images, labels):
        optimizer.zero_grad()
        logits = network(images.to(DEVICE, non_blocking=True))[:, 0]
        torch.nn.functional.binary_cross_entropy_with_logits(logits, labels.to(logits, non_blocking=True)).backward()
        optimizer.step()

    return step, network.eval


def our_trainer(name):
    from udoppler.core.front_end import Framing, FrontEnd
    from udoppler.core.recipe import load_recipe
    from udoppler.formats.mafat import RADAR
    from udoppler.training.processes import Processes
    from udoppler.training.step import Stepper
    from udoppler.workflows.layers import untrained

    front_end = FrontEnd(radar=RADAR, framing=Framing(burst_samples=128, window_bursts=32))
    classifier = untrained(load_recipe(name, {"learning_rate": 1e-4}), 2, front_end).train()
    return Stepper(classifier, Processes(DEVICE)), lambda: classifier.network.eval().for_inference()


def fed_rate(step, stream, seconds):
    return rate(lambda: step(*next(stream)), BATCH, seconds)


def baseline(name, folder, seconds):
    if name in plain.NETWORKS:
        return network_rates(*plain_trainer(name), seconds)
    arrays = pickle.loads((folder / "set.pkl").read_bytes())
    if name == "scalogram":
        return {"windows_per_s": rate(lambda: plain.scalogram(arrays["iq_sweep_burst"][0]), 1, seconds)}
    windows = plain.Windows(arrays["iq_sweep_burst"], arrays["doppler_burst"])
    size, pinned = 256 if name == "loader" else BATCH, DEVICE.type == "cuda"
    loaders = (iter(DataLoader(windows, size, True, num_workers=n, pin_memory=pinned)) for n in (0, os.cpu_count()))
    if name == "loader":
        return {"windows_per_s": max(rate(loader.__next__, size, seconds) for loader in loaders)}
    return {"windows_per_s": max(fed_rate(plain_trainer("base-cnn")[0], loader, seconds) for loader in loaders)}


def ours(name, folder, seconds):
    import udoppler
    from udoppler.core.memory import reuse_freed_memory

    if name != "loader":  # as `udoppler train` does; the loader is for a user's own loop
        reuse_freed_memory()
    if name in plain.NETWORKS:
        return network_rates(*our_trainer(name), seconds)
    dataset = udoppler.read(folder / "set.csv")
    if name.startswith("export"):
        travels = name == "export"  # as walking targets do; the other is for events in place, with labelled flips
        settings = {"feature.follow_body": travels}
        few = replace(dataset[:256], symmetric=travels)
        udoppler.train(few, steps=2, split="none", settings=settings).export(folder / "default.onnx")
        model = udoppler.load(folder / "default.onnx")
        framed = model.frame(dataset)
        inputs = {n: framed.gather(framed.covering()[:n]) for n in (BATCH, 1)}
        return {f"infer_{n}": rate(lambda n=n: model.predictor(*inputs[n]), n, seconds) for n in inputs}
    if name == FED:
        stream = udoppler.batches(dataset, "alexnet", batch_size=BATCH, device=DEVICE)
        return {"windows_per_s": fed_rate(our_trainer("base-cnn")[0], stream, seconds)}
    recipe, size = ("alexnet", 256) if name == "loader" else ("scalogram", BATCH)
    stream = udoppler.batches(dataset, recipe, batch_size=size, device=DEVICE)
    return {"windows_per_s": rate(stream.__next__, size, seconds)}


if __name__ == "__main__":
    side, seconds, *names = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        write_segments(Path(scratch))
        measure = {"baseline": baseline, "ours": ours}[side]
        print(json.dumps({name: measure(name, Path(scratch), float(seconds)) for name in names}))
