"""Time udoppler beside plain baselines, and print Markdown tables. Run it on an idle Linux machine.

    python benchmarks/speed.py                       # all parts but `scale`, about fifteen minutes
    python benchmarks/speed.py streams readers       # some parts
    python benchmarks/speed.py scale --mafat FOLDER  # large inputs; needs 5 GB of scratch space

The data is simulated or noise, in a scratch folder with its own cache.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from harness import COMMAND, in_python, table, timed, udoppler_json
from readers import channels, readers
from streams import streams

HERE = Path(__file__).parent
MEASURED = ["loader", "scalogram", "base-cnn", "small-alexnet", "alexnet", "tcn"]
FED, EXPORTS = "loader and base-cnn", ["export", "export with labelled flips"]


def throughput(scratch, args):
    script = [sys.executable, HERE / "throughput.py"]
    rival = [sys.executable, args.baseline, "--seconds"] if args.baseline else [*script, "baseline"]
    theirs = json.loads(timed(*rival, args.seconds, *MEASURED)[2])
    theirs |= json.loads(timed(*script, "baseline", args.seconds, FED)[2])
    ours = json.loads(timed(*script, "ours", args.seconds, *MEASURED, FED, *EXPORTS)[2])
    theirs |= dict.fromkeys(EXPORTS, theirs["alexnet"])
    row = table("Windows a second", "udoppler", "Plain", "Ratio")
    for name, rates in ours.items():
        for task, value in rates.items():
            title = name if task == "windows_per_s" else f"{name}, {task.replace('infer_', 'inference at ')}"
            row(title, f"{value:,.0f}", f"{theirs[name][task]:,.0f}", f"{value / theirs[name][task]:.1f}")


def commands(scratch, args):
    model, onnx, small, large, page = (scratch / name for name in ("model", "a.onnx", "small", "large", "a.html"))
    row = table("Seconds", "Command", "Python, after importing torch")
    row("--help", f"{min(timed(*COMMAND, '--help')[0] for _ in range(3)):.2f}", "")
    timed(*COMMAND, "simulate", "--out", small, "--sites", 2, "--recordings", 4)
    seconds = timed(*COMMAND, "simulate", "--out", large, "--sites", 8, "--recordings", 50, "--seed", 1)[0]
    row("simulate 1,000 recordings of 8 s", f"{seconds:.1f}", "")
    one, evaluate = next(large.glob("recordings/*.wav")), ["evaluate", model, large]
    jobs = {
        "train, 20 steps": (["train", small, "--out", model, "--steps", 20], f"u.train('{small}', steps=20)"),
        "export": (["export", model, "--out", onnx], f"u.load('{model}').export('{onnx}')"),
        "plot": (["plot", one, "--out", scratch / "a.png"], f"u.plot('{one}').savefig('{scratch}/b.png')"),
        "watch 1, .onnx": (["watch", onnx, one], f"u.load('{onnx}').watch().feed(u.read('{one}').samples(0))"),
        "mark 1,000": (["mark", large, "--out", scratch / "m.csv"], f"u.mark('{large}')"),
        "detect 1,000, .onnx": (["detect", onnx, large, "--out", scratch / "e.csv"], f"u.detect('{onnx}', '{large}')"),
        "inspect 1,000": (["inspect", large], f"u.inspect('{large}')"),
        "evaluate 1,000": (evaluate, f"u.evaluate('{model}', '{large}')"),
        "the same, with a report": ([*evaluate, "--report", page], f"u.evaluate('{model}', '{large}', '{page}')"),
    }
    for kind, path in (("folder", model), (".onnx", onnx)):
        for size, source in (("1", one), ("1,000", large)):
            arguments = ["predict", path, source, "--out", scratch / "p.csv"]
            jobs[f"predict {size}, {kind}"] = arguments, f"u.load('{path}').predict('{source}')"
    for name, (arguments, statement) in jobs.items():
        command_s = timed(*COMMAND, *arguments)[0]
        row(name, f"{command_s:.1f}", f"{in_python('import torch, udoppler as u; u.train', statement)[0]:.1f}")


def budgets(scratch, args):
    row, rng = table("`train --minutes 0.5`", "Seconds", "Of which in no step"), np.random.default_rng(0)
    for classes, takes in ((4, 100), (200, 6)):
        folder = scratch / str(classes)
        for label, take in np.ndindex(classes, takes):
            (folder / str(label)).mkdir(parents=True, exist_ok=True)
            line = np.exp(2j * np.pi * (label + 1) / (classes + 2) * np.arange(4096))
            samples = 0.1 * line.view(float).reshape(-1, 2) + rng.normal(0, 0.02, (4096, 2))
            soundfile.write(folder / str(label) / f"{take}.wav", samples, 1600)
        seconds = udoppler_json("train", folder, "--out", scratch / "model", "--minutes", 0.5)["wall_s"]
        step_s = json.loads((scratch / "model/model.json").read_text())["training"]["step_s"]
        row(f"{classes} classes, {classes * takes:,} recordings", f"{seconds:.1f}", f"{seconds - step_s:.1f}")


def read_seconds(path):
    return in_python("from udoppler import read", f"read('{path}')")


def scale(scratch, args):
    row, rng = table("Large input", "Seconds", "Heap (MB)", "Beside"), np.random.default_rng(0)
    block, capture = rng.standard_normal(1 << 25, np.float32).tobytes(), scratch / "sdr" / "capture.cf32"
    capture.parent.mkdir()
    with capture.open("wb") as file:
        file.writelines([block] * 16)
    (capture.parent / "dataset.toml").write_text("pulse_rate_hz = 320000\ncarrier_hz = 24.01e9\ndecimation = 100")
    seconds, heap = read_seconds(capture)
    bare = in_python(
        "import numpy, scipy.signal", f"scipy.signal.resample_poly(numpy.fromfile('{capture}', 'c8'), 1, 100)"
    )
    row("2 GiB of I/Q, decimated by 100", f"{seconds:.1f}", f"{heap:.0f}", f"SciPy: {bare[0]:.1f} s, {bare[1]:.0f} MB")
    capture.unlink()

    for number in range(100_010):
        soundfile.write(scratch / f"{number}.wav", rng.integers(-999, 999, (1024, 2), np.int16), 1000)
    for count, name in ((10_000, "few"), (100_000, "many"), (100_010, "many")):
        (scratch / f"{name}.csv").write_text("path,label\n" + "".join(f"{n}.wav,{n % 2}\n" for n in range(count)))
        seconds, heap = read_seconds(scratch / f"{name}.csv")
        row(
            f"manifest of {count:,}" if count % 100 == 0 else "the same, with 10 more",
            f"{seconds:.1f}",
            f"{heap:.0f}",
            "",
        )


def mafat(scratch, args):
    row, folder = table("MAFAT folder", "Seconds", "Heap (MB)", "Beside"), args.mafat
    files = [path for path in folder.rglob("*.pkl") if "test" not in path.name.lower()]
    setup = "from pathlib import Path\nfrom udoppler.formats.numpy_pickle import load_arrays"
    unpickle_s = in_python(setup, f"for name in {list(map(str, files))}: load_arrays(Path(name))")[0]
    largest_mb = max(path.stat().st_size for path in files) / 2**20
    beside = f"unpickling: {unpickle_s:.1f} s; largest file {largest_mb:,.0f} MB"
    for name, note in (("first read", beside), ("later read", "")):
        seconds, heap = read_seconds(folder)
        row(name, f"{seconds:.1f}", f"{heap:,.0f}", note)
    seconds, heap, _ = timed(*COMMAND, "train", folder, "--out", scratch / "mafat", "--minutes", 2, "--json")
    facts = json.loads((scratch / "mafat/model.json").read_text())["training"]
    share = facts["network_s"] / facts["step_s"]
    speed = f"{facts['windows_seen'] / facts['step_s']:,.0f} windows a second, {share:.0%} of it in the network"
    row("train --minutes 2", f"{seconds:.1f}", f"{heap:,.0f}", speed)


def main():
    parts = {part.__name__: part for part in (throughput, commands, budgets, streams, readers, channels, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--mafat", type=Path, help="also time reading and training on this MAFAT folder")
    parser.add_argument("--baseline", help="another script that prints the plain figures as JSON")
    parser.add_argument("--seconds", type=float, default=4, help="for each throughput figure")
    args = parser.parse_args()
    chosen = [parts[name] for name in args.parts] + [mafat] * bool(args.mafat)
    for part in chosen or list(parts.values())[:-1]:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["UDOPPLER_CACHE"] = f"{scratch}/cache"
            part(Path(scratch), args)


if __name__ == "__main__":
    main()
