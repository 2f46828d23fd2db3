"""`inspect`: what is in the data, and what is wrong with it. Imports no torch."""

import html
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from udoppler.core.dataset import Dataset
from udoppler.core.files import PathLike
from udoppler.core.front_end import FrontEnd
from udoppler.core.recipe import Recipe
from udoppler.data.groups import snr_groups
from udoppler.data.splits import Split, choose_split
from udoppler.formats.read import read
from udoppler.frontend.fit import fit_front_end
from udoppler.workflows.findings import Finding, find_confounds, find_duplicates, find_overlap, find_receiver_faults
from udoppler.workflows.model import in_columns

MAX_TABLE_ROWS = 30


@dataclass(frozen=True, repr=False)
class Inspection:
    dataset: Dataset
    front_end: FrontEnd
    split: Split
    findings: list[Finding]

    def facts(self) -> dict[str, Any]:
        dataset, rate = self.dataset, self.dataset.radar.samples_per_s
        return {
            "rows": len(dataset),
            "tracks": int(dataset.table["track"].nunique()),
            "duration_s": round(float(dataset.layout["length"].sum() / rate), 1) if rate else "unknown (no rate)",
            "radar": str(dataset.radar),
            **self.front_end.facts(),
            "split": self.split.reason,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        table = self.dataset.table.assign(snr=snr_groups(self.dataset.table))
        columns = [name for name in ("site", "subject", "sensor", "snr") if name in table and (table[name] != "").any()]
        columns = [name for name in columns if not (name == "subject" and "site" in columns)]
        return {name: self.dataset.counts(table.get(name)) for name in columns or ["rows"]}

    def to_dict(self) -> dict[str, Any]:
        return self.facts() | {
            "radar": self.dataset.radar.model_dump(),
            "front_end": self.front_end.model_dump(mode="json", exclude={"images"}),
            "classes": self.dataset.classes,
            "held_out_by": self.split.held_out_by,
            "counts": {name: table.to_dict("index") for name, table in self.tables().items()},
            "findings": [asdict(finding) for finding in self.findings],
        }

    def __repr__(self) -> str:
        facts = in_columns(self.facts())
        tables = [table.to_string(max_rows=MAX_TABLE_ROWS) for table in self.tables().values()]
        findings = "\n".join(f"- {finding.text}\n  {finding.cure}" for finding in self.findings)
        return "\n\n".join([facts, *tables, f"Findings\n{findings}" if findings else "No findings."])

    def _repr_html_(self) -> str:
        return f"<pre style='white-space: pre-wrap'>{html.escape(repr(self))}</pre>"


def inspect(data: Dataset | PathLike, other: Dataset | PathLike | None = None) -> Inspection:
    """Describe `data` and find its faults. With `other`, such as a test set, also find what the two share."""
    dataset = read(data)
    findings = [*find_confounds(dataset), *find_duplicates(dataset), *find_receiver_faults(dataset)]
    if other is not None:
        findings = [*find_overlap(dataset, read(other)), *findings]
    return Inspection(dataset, fit_front_end(dataset, Recipe()), choose_split(dataset), findings)
