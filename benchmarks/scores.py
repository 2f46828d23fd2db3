"""The table of test scores, from a folder of data sets.

    python benchmarks/scores.py FOLDER [FOLDER ...]
    python benchmarks/scores.py FOLDER --minutes 0.5 --seeds 1
    python benchmarks/scores.py FOLDER --at-once 2    # in half the time, with half of the cores for each run

A set is a folder with train.csv and test.csv, or a MAFAT download. Give sets, or a folder of them.
This scores test sets: run it on finished code, and choose with ablation.py.
"""

import argparse
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

import numpy as np
from harness import table, udoppler_json

import udoppler
from udoppler.scoring.summary import headline

FALSE_ALARM_RATE = 0.1


def training_and_test(folder):
    if (folder / "test.csv").is_file():
        return folder / "train.csv", folder / "test.csv"
    return next(((folder, test) for test in folder.glob("*FULL Public Test*.csv")), None)


def false_alarm_rate(model, test):
    """On the test set, of thresholds that were fitted on held-out rows: the mean over the classes."""
    labels, answers = udoppler.read(test).table["label"].to_numpy(), model.predict(test)
    try:
        points = [model.with_operating_point(name, FALSE_ALARM_RATE).card.operating_point for name in model.classes]
    except udoppler.InputError:  # too few held-out tracks
        return np.nan
    return mean((answers[f"p_{point.label}"][labels != point.label] > point.threshold).mean() for point in points)


def one_run(training, test, seed, options, model):
    trained = udoppler_json("train", training, "--out", model, "--seed", seed, *options)
    tested, key = udoppler_json("evaluate", model, test), headline(len(trained["classes"]))[0]
    low, high = trained["validation"]["expected"] or (np.nan, np.nan)
    return {
        "test": tested[key],
        "held out": trained["validation"][key] or np.nan,
        "low": low,
        "high": high,
        "calibration": tested["calibration_error"],
        "false alarms": false_alarm_rate(udoppler.load(model), test),
        "seconds": trained["wall_s"],
        "megabytes": udoppler_json("export", model, "--out", f"{model}.onnx")["bytes"] / 1e6,
    }


def cells(runs):
    means = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
    return (
        f"{means['test']:.3f}",
        ", ".join(f"{run['test']:.3f}" for run in runs),
        f"{means['held out']:.3f}",
        f"{means['low']:.2f} to {means['high']:.2f}",
        sum(run["low"] <= run["test"] <= run["high"] for run in runs),
        f"{means['calibration']:.3f}",
        f"{means['false alarms']:.3f}".replace("nan", "too few rows"),
        f"{means['seconds']:.0f}",
        f"{means['megabytes']:.1f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--minutes")
    parser.add_argument("--recipe")
    parser.add_argument("--at-once", type=int, default=1, help="runs side by side, which share the cores")
    parser.add_argument("--keep", type=Path, help="a folder to leave the models in")
    args = parser.parse_args()
    options = [f"--{name}={value}" for name in ("minutes", "recipe") if (value := getattr(args, name))]
    header = ["Set", "Test", "Each seed", "Held out", "Expected", "Seeds inside", "Calibration error"]
    row = table(*header, f"False alarms at {FALSE_ALARM_RATE}", "Seconds", "Export (MB)")
    sets = [own for top in args.folders for own in [top, *sorted(top.glob("*/"))] if training_and_test(own)]
    if args.at_once > 1:
        os.environ["OMP_NUM_THREADS"] = str(max(os.cpu_count() // args.at_once, 1))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.at_once) as pool:

        def start(folder, seed):
            model = Path(args.keep or scratch) / f"{folder.name}-{seed}"
            return pool.submit(one_run, *training_and_test(folder), seed, options, model)

        started = {folder: [start(folder, seed) for seed in range(args.seeds)] for folder in sets}
        for folder, runs in started.items():
            row(f"`{folder.name}`", *cells([run.result() for run in runs]))


if __name__ == "__main__":
    main()
