"""From a listing of recordings to a track set."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from udoppler.core.console import log
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, raise_faults
from udoppler.core.radar import Radar
from udoppler.core.settings import ABOUT_LABELS, FILE_NAME, Settings
from udoppler.core.store import Store
from udoppler.core.text import unify_spellings
from udoppler.dsp.align import align
from udoppler.formats.cache import cached
from udoppler.formats.convert import Entry
from udoppler.formats.listing import Listing
from udoppler.formats.registry import open_recording

Labels = Literal["required", "optional", "ignored"]

NAME_COLUMNS = ("label", "site", "subject", "sensor", "day", "snr")
MAX_NOTICES = 5
END_TOLERANCE_S = 0.01  # for an end that was rounded up when it was typed


def _span_samples(entry: Entry, start_s: float, end_s: float) -> tuple[int, int]:
    rate = entry.radar.samples_per_s
    if not rate:
        key = "pulse_rate_hz = 1000" if entry.radar.kind == "iq" else "column_rate_hz = 25"
        raise InputError(f"`start` and `end` need a rate. Add the true one to {FILE_NAME}:\n    {key}")
    step = entry.radar.burst_pulses or 1
    start = 0 if math.isnan(start_s) else round(start_s * rate / step) * step
    end = entry.length if math.isnan(end_s) else round(end_s * rate / step) * step
    if not start < min(end, entry.length) or end > entry.length + max(step, END_TOLERANCE_S * rate):
        raise InputError(f"its span must lie within its {entry.length / rate:.6g} s. Correct `start` and `end`.")
    return start, min(end, entry.length)


def _spans(listing: Listing, number: int, entry: Entry, use_annotations: bool) -> list[tuple[int, int, str | None]]:
    """A row's stretches of samples, each with its own label if it has one."""
    if number in listing.spans_s:
        return [(*_span_samples(entry, *listing.spans_s[number]), None)]
    if not use_annotations or not entry.annotations:
        return [(0, entry.length, None)]
    if listing.is_manifest and "label" in listing.table and listing.table.at[number, "label"]:
        return [(0, entry.length, None)]
    spans = [(start, min(end, entry.length), label) for start, end, label in entry.annotations]
    if any(not 0 <= start < end for start, end, _ in spans):
        raise InputError("one of its annotations is empty, or lies outside it. Correct the annotation.")
    return list(spans)


def assemble(listing: Listing, labels: Labels) -> Dataset:
    names = listing.table["path"].drop(list(listing.faults))
    jobs = [(listing.locate(name), listing.settings_of(number)) for number, name in names.items()]
    entries, shards = cached(listing.source, jobs, open_recording)
    faults, rows = dict(listing.faults), []
    for (number, name), entry in zip(names.items(), entries, strict=True):
        try:
            if isinstance(entry, str):
                raise InputError(entry)
            rows += [(number, entry, *span) for span in _spans(listing, number, entry, labels != "ignored")]
        except InputError as error:
            faults[number] = str(error) if name == str(listing.source) else f"{name}: {error}"
    if labels == "required" and listing.is_manifest and "label" in listing.table:
        blank = listing.table["label"] == ""
        faults |= {row[0]: "it has no label. Fill it in." for row in rows if blank[row[0]] and row[-1] is None}
    _raise_row_faults(listing, faults)
    numbers, used, starts, ends, annotated = zip(*rows, strict=True)
    for notice in list(dict.fromkeys(notice for entry in used for notice in entry.notices))[:MAX_NOTICES]:
        log.info(notice)
    table = _describe(listing, list(numbers), pd.Series(annotated, dtype="str"))
    radars = [entry.radar for entry in used]
    _check_alike(listing, table, radars)

    store = Store(list(shards.values()))
    origin = dict(zip(shards, store.part_starts, strict=False))
    first = np.array([origin[e.shard] + e.offset_bytes // shards[e.shard].strides[0] for e in used])
    content = np.array([entry.summary.content for entry in used], np.uint64)
    layout = pd.DataFrame({
        "offset": first + starts, "length": np.subtract(ends, starts), "run": np.arange(len(rows)),
        "before": starts, "after": np.subtract([entry.length for entry in used], ends),
        "content": content, "converted": np.array([entry.summary.converted for entry in used], np.uint64),
        "family": content, "is_extra": False, "is_preset_validation": False,
        "clipped_share": [entry.summary.clipped_share for entry in used],
        "source_format": [entry.source_format for entry in used],
    })  # fmt: skip
    settings = listing.settings
    reading = _reading([listing.settings_of(number) for number in numbers], used)
    dataset = Dataset(
        str(listing.source), table, layout, store, radars[0], settings.symmetric, settings.background, reading
    )
    if len(distinct := Counter(radars)) == 1:
        return dataset
    # The narrowest Doppler axis is the one that all the others can be brought to.
    common = min(distinct, key=lambda r: (r.velocity_span_m_s or r.pulse_rate_hz or 0, -distinct[r]))
    log.warning("The recordings come from %d radar settings, and are all brought to: %s.", len(distinct), common)
    return align(dataset, common, common.natural_burst, radars)


def _reading(settings: Sequence[Settings], entries: Sequence[Entry]) -> Settings:
    """The values that every recording was read with, or showed."""
    distinct = {
        (id(given), *entry.found.items()): given.given | entry.found
        for given, entry in zip(settings, entries, strict=True)
    }
    first, *others = distinct.values()
    common = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    dropped = ABOUT_LABELS | ({"duration_s"} if "column_rate_hz" in common else set())
    return Settings(**{key: value for key, value in common.items() if key not in dropped})


def _check_alike(listing: Listing, table: pd.DataFrame, radars: Sequence[Radar]) -> None:
    shapes = [(radar.kind, radar.gates, radar.channels) for radar in radars]
    (usual, _), *others = Counter(shapes).most_common()
    if others:
        one, other = shapes.index(usual), shapes.index(others[0][0])
        cure = f"Read them as separate sets, or narrow them alike with `channel` or `range_gates` in {FILE_NAME}."
        raise InputError(
            f"{listing.source}: its recordings differ in kind, range gates or channels. {table['path'][one]} has "
            f"{_shape_in_words(*usual)}, but {table['path'][other]} has {_shape_in_words(*others[0][0])}. {cure}"
        )


def _shape_in_words(kind: str, gates: int, channels: int) -> str:
    what = "samples" if kind == "iq" else "a spectrogram"
    return f"{what} in {gates} gate{'s' * (gates > 1)} and {channels} channel{'s' * (channels > 1)}"


def _describe(listing: Listing, numbers: list[int], annotated: pd.Series) -> pd.DataFrame:
    table = listing.table.loc[numbers].reset_index(drop=True)
    table["label"] = annotated.fillna(table.get("label", ""))
    own_track = table["path"].str.replace("\\", "/")
    table["track"] = table["track"].mask(table["track"] == "", own_track) if "track" in table else own_track
    for column in table.columns.intersection(NAME_COLUMNS):
        table[column] = unify_spellings(table[column])
    return table


def _raise_row_faults(listing: Listing, faults: dict[int, str]) -> None:
    """List the faults in row order. Advice on dataset.toml is the same for many rows, so it is given once."""
    lines, advice_given = [], Counter[str]()
    for number, fault in sorted(faults.items()):
        advice = fault.partition("\n")[2]
        advice_given[advice] += 1
        if not advice or advice_given[advice] == 1:
            lines.append(f"row {number}: {fault}" if listing.is_manifest else fault)
    raise_faults(listing.source, lines)
