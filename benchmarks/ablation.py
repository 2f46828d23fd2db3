"""What each part of the default recipe is worth: train without it, over several seeds, and score on validation.

    python benchmarks/ablation.py DATA --steps 400
    python benchmarks/ablation.py DATA "no labelled flips: labelled_flips=none"
    python benchmarks/ablation.py DATA --validation OTHER_SITES "wider: network.width=24"

Scores come from the split that `auto` holds out, or from a validation set of your own. Never give it a test set.
"""

import argparse
import statistics

import udoppler
from udoppler.cli.app import parse_settings
from udoppler.scoring.summary import headline

NO_AUGMENTATION = (
    "time_stretch",
    "time_shift",
    "doppler_scale",
    "noise",
    "fading",
    "spur",
    "hum",
    "range_shift",
    "gain",
)
VARIANTS = [
    "default:",
    "a plain spectrogram: feature=spectrogram",
    "no labelled flips: labelled_flips=none",
    "no augmentation: " + " ".join(f"augment.{name}=0" for name in NO_AUGMENTATION),
    "no weight averaging: schedule=anneal",
    "Adam in place of Muon: optimizer=adam",
]


def score(dataset, validation, settings, steps, seed):
    split = "none" if validation else "auto"
    model = udoppler.train(dataset, steps=steps, seed=seed, split=split, settings={"refit": False} | settings)
    scores = udoppler.evaluate(model, validation) if validation else model.validation
    return scores[headline(len(model.classes))[0]], model.card.training.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("variants", nargs="*", default=VARIANTS, metavar="'NAME: KEY=VALUE ...'")
    parser.add_argument("--validation")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_intermixed_args()
    dataset, validation = udoppler.read(args.data), args.validation and udoppler.read(args.validation)
    print("| Variant | Mean | Each seed | Seconds |\n|---|---|---|---|")
    for variant in args.variants:
        name, _, pairs = variant.partition(":")
        settings = parse_settings(pairs.split())
        runs = [score(dataset, validation, settings, args.steps, seed) for seed in range(args.seeds)]
        scores, seconds = zip(*runs, strict=True)
        each = ", ".join(f"{value:.3f}" for value in scores)
        print(f"| {name} | {statistics.mean(scores):.3f} | {each} | {statistics.mean(seconds):.0f} |", flush=True)


if __name__ == "__main__":
    main()
