"""What can be wrong with a data set, and what to do about it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.core.errors import listing
from udoppler.core.text import among
from udoppler.dsp.quality import Quality, measure_quality
from udoppler.scoring.metadata import metadata_scores

CHECKED_ROWS, CHECKED_SAMPLES, CHECKED_SAMPLES_A_ROW = 1000, 1 << 23, 1 << 19
CLIPPED_SHARE = 0.002
IDENTIFIERS = ("label", "track", "start", "end", "confidence", "peak_s", "speed_m_s")
FORMAT, LENGTH = "the file's format or sample rate", "the recording's length"
RECEIVER_FAULTS = {
    "has_dead_channel": (
        "dead_channel",
        "a dead I or Q channel",
        "Direction is lost in them: check the cable or mixer.",
    ),
    "has_dropouts": ("dropouts", "runs of constant samples", "Whole dead bursts are bridged; check the recorder."),
    "has_glitches": ("glitches", "glitched samples", "Isolated ones are replaced in each burst; check the recorder."),
    "has_offset": ("dc_offset", "a DC offset", "The default recipe removes it; AC coupling would free the range."),
}


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str
    cure: str

    def __str__(self) -> str:
        return f"{self.text} {self.cure}"


def _file_facts(dataset: Dataset) -> dict[str, pd.Series]:
    samples = dataset.layout[["before", "length", "after"]].sum(axis=1)
    return {FORMAT: dataset.layout["source_format"].astype("str"), LENGTH: samples.astype("str")}


def _confound(column: str, auc: float, where: str) -> Finding:
    name, cure = f"`{column}`", f"Record every class under each value of `{column}`, and trust only scores within one."
    if column in (FORMAT, LENGTH):
        name, cure = column.capitalize(), "The classes were recorded or cut in different ways: treat them all alike."
    text = f"{name} alone predicts the label{where}, with AUC {auc:.3f}."
    return Finding("metadata_predicts_label", text, f"A network can learn that in place of the target. {cure}")


def find_confounds(dataset: Dataset) -> list[Finding]:
    """Ways to get the label right without looking at the target, worst first."""
    table = dataset.table.assign(**_file_facts(dataset))[~dataset.is_background & (dataset.table["label"] != "")]
    # Extra sets can hide a link that the main set has, and some recipes train on that alone.
    main = table[~dataset.layout["is_extra"][table.index]]
    columns = [name for name in table if name not in (*IDENTIFIERS, dataset.id_column)]
    columns = [name for name in columns if not (name == "snr" and "snr_type" in table)]
    scores = {column: (score, "") for column, score in metadata_scores(table, columns).items()}
    for column, score in (metadata_scores(main, columns) if len(main) < len(table) else {}).items():
        if score["predicts_label"]:
            scores[column] = score, " in the main set"
    findings = [
        _confound(column, score["auc"], where)
        for column, (score, where) in sorted(scores.items(), key=lambda item: (item[0] != "site", -item[1][0]["auc"]))
        if score["predicts_label"]
    ]
    sites = table[table["site"] != ""] if "site" in table else table[:0].assign(site="")
    if sites["site"].nunique() < 2:
        cure = "Record at two sites or more, each with every class, and name them in a `site` column."
        single = Finding("one_site", "Fewer than two sites are named, so a new site's score cannot be measured.", cure)
        return [*findings, single] if table["label"].nunique() > 1 else findings
    for label, names in sites.groupby("label")["site"].unique().items():
        if len(names) == 1:
            text = f"Class '{label}' was seen at one site only ({names[0]})."
            findings.append(Finding("class_at_one_site", text, "Record it at another, or the site stands in for it."))
    if lonely := [site for site, count in sites.groupby("site")["label"].nunique().items() if count == 1]:
        text = f"These sites hold one class only: {listing(lonely)}."
        findings.append(Finding("one_class_site", text, "They cannot validate anything; record other classes there."))
    return findings


def _examples(dataset: Dataset, rows: Array | list[int]) -> str:
    return listing(map(dataset.name, rows[:3])) + (", ..." if len(rows) > 3 else "")


def find_duplicates(dataset: Dataset) -> list[Finding]:
    layout = dataset.layout.assign(name=dataset.table[dataset.id_column], label=dataset.table["label"])
    is_copy = layout.groupby("content")["name"].transform("nunique") > 1
    repeated = layout[is_copy | layout.duplicated(["offset", "length"], keep=False)].sort_values(
        "content", kind="stable"
    )
    if repeated.empty:
        return []
    text = f"{len(repeated):,} rows are duplicates of each other ({_examples(dataset, list(repeated.index))})."
    if (repeated.groupby(["content", "length"])["label"].nunique() > 1).any():
        text += " Some copies have different labels."
    return [Finding("duplicates", text, "Keep one of each. A split never separates them, but they count twice.")]


def find_overlap(dataset: Dataset, other: Dataset) -> list[Finding]:
    findings = []
    if len(rows := np.flatnonzero(other.layout["content"].isin(dataset.layout["content"]))):
        text = f"{len(rows):,} rows of {other.source} are duplicates of recordings here ({_examples(other, rows)})."
        findings.append(Finding("shared_recordings", text, "Remove them from one of the two sets."))
    for column in ("subject", "site"):
        if shared := among(dataset.table.get(column, []), other.table.get(column, [])):
            cure = f"A score on the second set is then not a score on a new {column}. Leave them out of one."
            findings.append(Finding(f"shared_{column}", f"Both sets name the {column} {listing(shared)}.", cure))
    return findings


def find_receiver_faults(dataset: Dataset) -> list[Finding]:
    if dataset.radar.kind != "iq":
        return []
    findings = []
    if len(clipped := np.flatnonzero(dataset.layout["clipped_share"] > CLIPPED_SHARE)):
        text = f"{len(clipped):,} rows are clipped ({_examples(dataset, clipped)})."
        findings.append(Finding("clipping", text, "Clipping adds false Doppler lines: lower the receiver's gain."))
    rows = np.random.default_rng(0).permutation(len(dataset))[:CHECKED_ROWS]
    sizes = np.minimum(dataset.layout["length"].to_numpy()[rows], CHECKED_SAMPLES_A_ROW) * dataset.radar.channels
    rows = np.sort(rows[np.cumsum(sizes) <= CHECKED_SAMPLES])
    qualities: list[Quality] = [measure_quality(dataset.signals(row)[:CHECKED_SAMPLES_A_ROW]) for row in rows]
    for flag, (kind, what, cure) in RECEIVER_FAULTS.items():
        found = rows[[getattr(quality, flag) for quality in qualities]]
        if len(found) and not (kind == "dead_channel" and dataset.radar.directionless):
            text = f"{len(found):,} of the {len(rows):,} rows checked have {what} ({_examples(dataset, found)})."
            findings.append(Finding(kind, text, cure))
    return findings
