"""What a trained model's card says of where it came from, and of how it was validated."""

import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.core.errors import listing
from udoppler.core.text import among
from udoppler.core.version import VERSION
from udoppler.data.splits import Split
from udoppler.scoring.summary import Predictions


def provenance(dataset: Dataset, earlier_sites: Sequence[str], started: float) -> dict[str, Any]:
    """`earlier_sites` are those that a starting model knew."""
    versions = {"udoppler": VERSION} | {name: version(name) for name in ("torch", "numpy")}
    data = {"name": Path(dataset.source).name, "rows": len(dataset), "fingerprint": dataset.fingerprint}
    data["sites"] = sorted({*dataset.sites, *earlier_sites})
    return {"data": data, "versions": versions, "seconds": round(time.monotonic() - started, 1)}


def validation_facts(
    held_out: Predictions, chosen: Split, folds: int, in_first_fold: Array, earlier_sites: Sequence[str]
) -> dict[str, Any]:
    unit, reason = chosen.held_out_by, chosen.reason
    if folds > 1:
        reason += f" With the time that was left, others were held out in turn: {folds} folds in all."
    if unit == "site" and (known := among(held_out.table["site"], earlier_sites)):
        unit, reason = "recording", f"{reason} The starting model knew {listing(known)}, so that is no new site."
    how = {"held_out_by": unit, "split": reason, "folds": folds}
    return held_out.summary() | how | {"first_fold": held_out.where(in_first_fold).brief()}
