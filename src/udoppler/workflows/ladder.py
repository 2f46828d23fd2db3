"""The rungs that `compare` trains: each step of the published system, and then our default."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Rung:
    """`share` is its part of the training time. With `steps_of`, it takes as many steps as that rung did."""

    name: str
    recipe: str
    share: float = 1.0
    settings: dict[str, Any] = field(default_factory=dict)
    steps_of: str | None = None
    is_member: bool = False


def _alexnet(recipe: str) -> list[Rung]:
    return [
        Rung(recipe, recipe, is_member=True),
        Rung(f"{recipe}-3-shifts", recipe, settings={"shifts": [8, 16, 24], "flips": []}, steps_of=recipe),
        Rung(f"{recipe}-no-augmentation", recipe, settings={"shifts": [], "flips": []}, steps_of=recipe),
    ]


RUNGS = [
    Rung("base-cnn", "base-cnn", 0.5, is_member=True),
    *_alexnet("small-alexnet"),
    *_alexnet("alexnet"),
    Rung("tcn", "tcn", is_member=True),
    Rung("scalogram", "scalogram", 0.7, is_member=True),
    Rung("boosting", "base-cnn", 0.8, {"members": 3, "ensemble": "boosting"}),
    Rung("default", "default", settings={"cross_validate": False}),
]

# AUC on the real challenge, as (organisers' validation, public test), from github.com/ShaulSolomon/sota-mafat-radar.
PUBLISHED = {
    "base-cnn": "0.94 / 0.74",
    "small-alexnet": "- / 0.769",
    "alexnet": "- / 0.799",
    "tcn": "0.957 / 0.787",
    "mean": "- / 0.80",
    "weighted": "- / 0.80",
    "logistic": "- / 0.83 (fitted on test rows)",
}
