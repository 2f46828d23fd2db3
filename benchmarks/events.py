"""Event scores, with three minutes of training.

    python benchmarks/events.py                        # simulated scenes, and ten empty hours at new sites
    python benchmarks/events.py TRAINING TEST_SPANS    # two manifests

Where the training manifest has spans, it is also reduced to one label a file, and `mark` is scored against them.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from harness import table, udoppler_json

import udoppler
from udoppler.scoring.events import match_events

HEADER = ["Trained on", "Scored on", "F1", "Precision", "Recall", "False alarms", "Hours", "Delay (s)"]


def train_and_score(name, training, tests, args, row):
    model = args.scratch / name.replace(" ", "-")
    udoppler_json("train", training, "--out", model, "--minutes", args.minutes)
    for title, test in tests.items():
        scores = udoppler_json("evaluate", model, test, "--events")
        shares = (scores[key] for key in ("event_f1", "event_precision", "event_recall"))
        figures = [f"{share:.3f}" if scores["spans"] else "" for share in shares]
        delay = f"{scores['delay_s']:.2f}" if scores["delay_s"] is not None else ""
        row(name, title, *figures, scores["false_alarms"], f"{scores['hours']:.2f}", delay)
    return udoppler.load(model)


def share_found(spans, found):
    """Of each span, whether one of those found matches it."""
    spans, found = (own.assign(recording=own["path"]).reset_index(drop=True) for own in (spans, found))
    return pd.Series(spans.index.isin(match_events(spans, found)))


def recorded(args, row):
    rows, tests = pd.read_csv(args.training), {args.test.name: args.test}
    if "start" not in rows:
        train_and_score("one label a file", args.training, tests, args, row)
        return
    train_and_score("spans", args.training, tests, args, row)
    files = rows[["path", "label"]].drop_duplicates()
    files.assign(path=[args.training.resolve().parent / path for path in files["path"]]).to_csv(
        args.scratch / "files.csv", index=False
    )
    for settings in args.training.parent.glob("dataset.toml"):
        (args.scratch / settings.name).write_bytes(settings.read_bytes())
    train_and_score("one label a file", args.scratch / "files.csv", tests, args, row)
    marks, spans = udoppler.mark(args.test), pd.read_csv(args.test)
    print(f"\n`mark` proposes {len(marks)} spans, and finds {share_found(spans, marks).mean():.1%} of {len(spans)}.")


def simulated(args, row):
    training = udoppler.simulate(args.scratch / "training", continuous=True)
    scenes = udoppler.simulate(
        args.scratch / "scenes", sites=20, recordings=1, seconds=600, seed=args.seed, continuous=True
    )
    hours = udoppler.simulate(
        args.scratch / "hours", sites=30, recordings=1, seconds=1200, seed=args.seed + 1, continuous=True
    )
    for manifest, is_kept in ((scenes, "label != 'empty'"), (hours, "label == 'empty'")):
        pd.read_csv(manifest).query(is_kept).to_csv(manifest, index=False)
    model = train_and_score("simulated spans", training, {"20 new sites": scenes, "30 empty ones": hours}, args, row)
    spans, events = pd.read_csv(scenes), model.detect(scenes)
    for title, pair in (
        ("with their class", (spans, events)),
        ("as any", (spans.assign(label=""), events.assign(label=""))),
    ):
        shares = share_found(*pair).groupby(spans["snr"]).mean()
        print(f"\nPasses found {title}: {shares['low']:.1%} at low SNR, and {shares['high']:.1%} at high.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("training", nargs="?", type=Path)
    parser.add_argument("test", nargs="?", type=Path)
    parser.add_argument("--minutes", default=3)
    parser.add_argument("--seed", type=int, default=1, help="of the simulated test sites")
    parser.add_argument("--keep", type=Path, help="a folder to leave the models and data in")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        args.scratch = args.keep or Path(scratch)
        (recorded if args.training else simulated)(args, table(*HEADER))


if __name__ == "__main__":
    main()
