"""From a listing of recordings to a data set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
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
from udoppler.formats.real import SILENT_SIDE
from udoppler.formats.registry import open_recording
from udoppler.formats.spans import Span, spans_of

Labels = Literal["required", "optional", "ignored"]

NAME_COLUMNS = ("label", "site", "subject", "sensor", "day", "snr")
MAX_NOTICES = 10


@dataclass(frozen=True)
class _Row:
    number: int  # in the listing
    name: str
    settings: Settings
    entry: Entry
    span: Span


def assemble(listing: Listing, labels: Labels) -> Dataset:
    rows, shards = _rows(listing, labels)
    radars = _radars(listing, rows, labels)
    store, settings = Store(list(shards.values())), list({id(row.settings): row.settings for row in rows}.values())
    dataset = Dataset(
        str(listing.source),
        _table(listing, rows),
        _layout(rows, shards, store),
        store,
        radars[0],
        symmetric=all(each.symmetric for each in settings),
        background=next((each.background for each in settings if each.background), None),
        reading=_reading(rows),
    )
    if len(distinct := Counter(radars)) == 1:
        return dataset
    # The narrowest Doppler axis is the one that all the others can be brought to.
    common = min(distinct, key=lambda r: (r.velocity_span_m_s or r.pulse_rate_hz or 0, -distinct[r]))
    log.warning("The recordings come from %d radar settings, and are all brought to: %s.", len(distinct), common)
    return align(replace(dataset, radar=common), common, common.natural_burst, radars)


def _rows(listing: Listing, labels: Labels) -> tuple[list[_Row], dict[str, Array]]:
    names = listing.table["path"].drop(list(listing.faults))
    paths = [listing.locate(name) for name in names]
    jobs = [(path, listing.settings_of(number, path)) for number, path in zip(names.index, paths, strict=True)]
    entries, shards = cached(listing.source, jobs, open_recording)
    faults, rows, noted = dict(listing.faults), [], dict[str, dict[str, None]]()
    for (number, name), (path, settings), entry in zip(names.items(), jobs, entries, strict=True):
        try:
            if isinstance(entry, str):
                raise InputError(entry)
            notices = list(entry.notices)
            spans = spans_of(listing, number, path, entry, labels != "ignored", notices)
        except InputError as error:
            faults[number] = str(error) if name == str(listing.source) else f"{name}: {error}"
            continue
        rows += [_Row(number, name, settings, entry, span) for span in spans]
        for notice in notices:
            noted.setdefault(notice, {})[name] = None
    if labels == "required" and listing.is_manifest and "label" in listing.table:
        blank = listing.table["label"] == ""
        faults |= {
            row.number: "it has no label. Fill it in." for row in rows if blank[row.number] and not row.span.label
        }
    raise_row_faults(listing, faults)
    for notice, named in list(noted.items())[:MAX_NOTICES]:
        log.info("%s%s: %s", next(iter(named)), f" and {len(named) - 1:,} more" * (len(named) > 1), notice)
    if len(noted) > MAX_NOTICES:
        log.info("There are %d more such notices.", len(noted) - MAX_NOTICES)
    return rows, shards


def _radars(listing: Listing, rows: Sequence[_Row], labels: Labels) -> list[Radar]:
    """Each row's own. They may differ in rate and carrier, but not in shape."""
    radars = [row.entry.radar for row in rows]
    shapes = [(radar.kind, radar.gates, radar.channels) for radar in radars]
    (usual, _), *others = Counter(shapes).most_common()
    if others:
        one, other = (f"{rows[shapes.index(shape)].name} has {_in_words(*shape)}" for shape in (usual, others[0][0]))
        raise InputError(
            f"{listing.source}: its recordings differ in kind, range gates or channels: {one}, but {other}. Read them "
            f"as separate sets, or narrow them alike with `channel` or `range_gates` in {FILE_NAME}."
        )
    if labels == "ignored" or 2 * sum(radar.directionless for radar in radars) >= len(radars):
        return radars
    # Among I/Q, a silent side is a receiver's fault, for `inspect` to report, and not another radar.
    return [
        radar.model_copy(update={"directionless": False}) if row.entry.source_format.endswith(SILENT_SIDE) else radar
        for row, radar in zip(rows, radars, strict=True)
    ]


def _in_words(kind: str, gates: int, channels: int) -> str:
    what = "samples" if kind == "iq" else "a spectrogram"
    return f"{what} in {gates} gate{'s' * (gates > 1)} and {channels} channel{'s' * (channels > 1)}"


def _table(listing: Listing, rows: Sequence[_Row]) -> pd.DataFrame:
    table = listing.table.loc[[row.number for row in rows]].reset_index(drop=True)
    table["label"] = pd.Series([row.span.label for row in rows], dtype="str").fillna(table.get("label", ""))
    if any(row.span.times_s for row in rows):
        for side, column in enumerate(("start", "end")):
            times = [row.span.times_s and str(round(row.span.times_s[side], 6)) for row in rows]
            table[column] = pd.Series(times, dtype="str").fillna(table.get(column, ""))
    own_track = table["path"].str.replace("\\", "/")
    table["track"] = table["track"].mask(table["track"] == "", own_track) if "track" in table else own_track
    for column in table.columns.intersection(NAME_COLUMNS):
        table[column] = unify_spellings(table[column])
    return table


def _layout(rows: Sequence[_Row], shards: dict[str, Array], store: Store) -> pd.DataFrame:
    entries, origin = [row.entry for row in rows], dict(zip(shards, store.part_starts, strict=False))
    first = np.array([origin[entry.shard] + entry.offset_bytes // shards[entry.shard].strides[0] for entry in entries])
    starts, ends = np.array([(row.span.start, row.span.end) for row in rows]).T
    content = np.array([entry.summary.content for entry in entries], np.uint64)
    return pd.DataFrame({
        "offset": first + starts, "length": ends - starts, "run": np.arange(len(rows)),
        "before": starts, "after": np.array([entry.length for entry in entries]) - ends,
        "content": content, "converted": np.array([entry.summary.converted for entry in entries], np.uint64),
        "family": content, "is_extra": False, "is_preset_validation": False,
        "clipped_share": [entry.summary.clipped_share for entry in entries],
        "source_format": [entry.source_format for entry in entries],
    })  # fmt: skip


def _reading(rows: Sequence[_Row]) -> Settings:
    """The values that every recording was read with, or showed."""
    distinct = {(id(row.settings), *row.entry.found.items()): row for row in rows}
    first, *others = (row.settings.given | row.entry.found for row in distinct.values())
    common = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    dropped = ABOUT_LABELS | ({"duration_s"} if "column_rate_hz" in common else set())
    return Settings(**{key: value for key, value in common.items() if key not in dropped and value is not None})


def raise_row_faults(listing: Listing, faults: dict[int, str]) -> None:
    """List the faults in row order. Advice on dataset.toml is the same for many rows, so it is given once."""
    lines, advice_given = [], Counter[str]()
    for number, fault in sorted(faults.items()):
        advice = fault.partition("\n")[2]
        advice_given[advice] += 1
        if not advice or advice_given[advice] == 1:
            lines.append(f"row {number}: {fault}" if listing.is_manifest else fault)
    raise_faults(listing.source, lines)
