"""Reading beside a bare library loop, and six channels beside one. Parts of speed.py."""

import json
import os
import shutil

import matplotlib
import numpy as np
from harness import in_python, table, udoppler_json
from PIL import Image

ONE_CORE = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
IMPORTS = "import cmap, numpy, pandas, pathlib, PIL.Image, udoppler; udoppler.read"


def write_picture(path, rng):
    levels = 0.1 + 0.2 * rng.random((256, 512))
    levels[100 + rng.integers(50) :][:20, 100:300] += 0.6
    Image.fromarray(matplotlib.colormaps["viridis"](levels, bytes=True)[..., :3]).save(path)


def write_text(path, rng):
    np.savetxt(path, rng.normal(size=(50_000, 2)), "%.6f", ",", header="I,Q", comments="")


def write_frames(path, rng):
    np.save(path, rng.normal(size=(200, 32, 64)).astype(np.float32))


FRAMES = 'kind = "spectrogram"\naxes = ["time", "range", "doppler"]\nscale = "db"\nzero_doppler = "centre"'
KINDS = {  # files, suffix, writer, dataset.toml, and the bare call
    "pictures of 512 × 256": (400, "png", write_picture, "", "numpy.asarray(PIL.Image.open(path))"),
    "CSV files of 50,000 lines": (100, "csv", write_text, "pulse_rate_hz = 1000", "pandas.read_csv(path).to_numpy()"),
    "range-Doppler files of 1.6 MB": (100, "npy", write_frames, FRAMES, "numpy.load(path)"),
}


def readers(scratch, args):
    row = table("First read, in seconds", "Bare loop", "One core", "Ratio", "All cores", "Ratio")
    for name, (count, suffix, write, settings, bare) in KINDS.items():
        folder, rng = scratch / suffix, np.random.default_rng(0)
        for number in range(count):
            (folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
            write(folder / "ab"[number % 2] / f"{number}.{suffix}", rng)
        (folder / "dataset.toml").write_text(settings)
        bare_s = in_python(IMPORTS, f"kept = [{bare} for path in pathlib.Path('{folder}').glob('*/*')]")[0]
        cells = []
        for cores in (ONE_CORE, ""):
            shutil.rmtree(os.environ["UDOPPLER_CACHE"], ignore_errors=True)
            seconds = in_python(cores + IMPORTS, f"udoppler.read('{folder}')")[0]
            cells += [f"{seconds:.2f}", f"{seconds / bare_s:.1f}"]
        row(f"{count} {name}", f"{bare_s:.2f}", *cells)


def channels(scratch, args):
    row, first = table("Cost beside one channel", "A training step", "Prediction"), None
    for name, gates, receivers in (("one channel", 1, 1), ("six range gates", 6, 1), ("six receivers", 1, 6)):
        folder, model, rng = scratch / name, scratch / f"{name} model", np.random.default_rng(0)
        for number in range(300):
            (folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
            samples = rng.normal(size=(4096, gates, 2 * receivers)).astype(np.float32).view(np.complex64)
            np.save(folder / "ab"[number % 2] / f"{number}.npy", samples)
        (folder / "dataset.toml").write_text('axes = ["time", "range", "channel"]\npulse_rate_hz = 1600')
        udoppler_json("train", folder, "--out", model, "--steps", 300)
        step_s = json.loads((model / "model.json").read_text())["training"]["step_s"]
        setup = f"import udoppler as u; m, rows = u.load('{model}'), u.read('{folder}'); m.predict(rows)"
        costs = np.array([step_s, in_python(setup, "for _ in range(5): m.predict(rows)")[0]])
        first = costs if first is None else first
        row(name, *(f"{ratio:.2f}" for ratio in costs / first))
