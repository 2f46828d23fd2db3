"""What a card says of how its model was validated."""

from collections.abc import Sequence
from typing import Any

from udoppler.core.arrays import Array
from udoppler.core.errors import listing
from udoppler.core.text import among
from udoppler.data.splits import Split
from udoppler.scoring.expected import expected_range
from udoppler.scoring.summary import Predictions


def validation_summary(held_out: Predictions, held_out_by: str, how: str) -> dict[str, Any]:
    expected, why = expected_range(held_out, held_out_by)
    return {"expected": expected, "expected_for": why, "held_out_by": held_out_by, "split": how} | held_out.summary()


def validation_facts(
    held_out: Predictions, split: Split, rows: Array, folds: int, known_sites: Sequence[str]
) -> dict[str, Any]:
    """`rows` are those of the split that `held_out` has. `known_sites` are a starting model's."""
    kind, how = split.held_out_by, split.reason
    if folds > 1:
        how += f" With the time that was left, others were held out in turn: {folds} folds in all."
    if kind == "site" and (known := among(held_out.table["site"], known_sites)):
        kind, how = "recording", f"{how} The starting model knew {listing(known)}, so that is no new site."
    first_fold = held_out.where(split.first.held_out[rows]).brief()
    return validation_summary(held_out, kind, how) | {"folds": folds, "first_fold": first_fold}
