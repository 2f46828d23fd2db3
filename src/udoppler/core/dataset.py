"""A set of recordings: a table of what they are, and where their samples lie."""

import html
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, listing, unknown
from udoppler.core.radar import Radar
from udoppler.core.settings import Settings
from udoppler.core.store import Store

PLACE_COLUMNS = ("offset", "length", "before", "after")


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """One row for each input row (a recording, a span of one, or a segment), in input order.

    `table` is the user's: text columns, with "" for unknown. It always has `label` and `track`.

    `layout` is ours, with the same rows:
    `offset`, `length`  the row's samples in the store
    `run`               rows of one run that touch in the store were recorded without a break
    `before`, `after`   how many samples of its recording lie on either side of it in the store
    `content`           a hash of the recording's samples as its file holds them
    `converted`         a hash of them as they are stored, by which format version 1 knew a recording
    `family`            shared by a row and those made from it, such as its noised twin
    `is_extra`          from a set that only some recipes train on, not the main one
    `is_preset_validation`  in the validation set that the data's publishers chose
    `clipped_share`     of the raw samples, before any decimation
    `source_format`     the file's kind, number type and rate before conversion, in a few words

    `reading` is how the files were read, which a model remembers.
    """

    source: str
    table: pd.DataFrame
    layout: pd.DataFrame
    store: Store
    radar: Radar
    symmetric: bool = False
    background: str | None = None
    reading: Settings = field(default_factory=Settings)
    id_column: str = "path"  # names a row in predictions and messages

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Any) -> Dataset:
        """The rows picked by a mask, a slice or row numbers. Samples are shared, never copied."""
        picked = np.atleast_1d(np.arange(len(self))[rows])
        table, layout = (frame.iloc[picked].reset_index(drop=True) for frame in (self.table, self.layout))
        return replace(self, table=table, layout=layout)

    @property
    def is_background(self) -> Array:
        return np.asarray(self.table["label"].str.casefold() == (self.background or "\0").casefold(), bool)

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.table["label"][~self.is_background]) - {""}, key=str.casefold)

    @property
    def sites(self) -> list[str]:
        return sorted(set(self.table.get("site", [])) - {""})

    @property
    def fingerprint(self) -> str:
        """Changes when the samples, the spans or anything in the table does."""
        facts = pd.concat([self.table, self.layout[["content", "length"]]], axis=1, ignore_index=True)
        return xxhash.xxh3_64_hexdigest(pd.util.hash_pandas_object(facts, index=False).to_numpy().tobytes())

    def name(self, row: int | np.integer) -> str:
        cells = self.table.iloc[int(row)]
        if self.id_column != "path":
            return f"segment {cells[self.id_column]}"
        start, end = cells.get("start", ""), cells.get("end", "")
        return f"{cells['path']}" + (f" ({start or 0} s to {f'{end} s' if end else 'its end'})" if start or end else "")

    def is_among(self, hashes: Array) -> Array:
        """Whether each row's recording is one of those that a model knows by these."""
        return np.asarray(np.isin(self.layout["content"], hashes) | np.isin(self.layout["converted"], hashes))

    def rows_by_recording(self) -> list[Array]:
        first, end = (
            self.layout["offset"] - self.layout["before"],
            self.layout[["offset", "length", "after"]].sum(axis=1),
        )
        return list(self.layout.groupby([first, end], sort=False).indices.values())

    def recording(self, row: int | np.integer) -> Array:
        """The `signals` of the whole recording that a row lies in."""
        offset, length, before, after = (int(self.layout[name].iloc[row]) for name in PLACE_COLUMNS)
        return self.store.read(offset - before, before + length + after)

    def parts(self, rows: Array, starts: Array, ends: Array) -> Dataset:
        """A row for each of `rows`, moved to the samples from `starts` to `ends` of its recording."""
        picked = self[rows]
        offset, length, before, after = (picked.layout[name].to_numpy() for name in PLACE_COLUMNS)
        places = offset - before + starts, ends - starts, starts, before + length + after - ends
        layout = picked.layout.assign(**dict(zip(PLACE_COLUMNS, places, strict=True)))
        is_moved = (starts != before) | (ends - starts != length)
        return replace(picked, layout=layout.assign(run=np.where(is_moved, -1 - np.arange(len(rows)), layout["run"])))

    def signals(self, row: int | np.integer) -> Array:
        """(sample, gate, channel), or for a spectrogram (column, gate, channel, Doppler)."""
        return self.store.read(int(self.layout["offset"].iloc[row]), int(self.layout["length"].iloc[row]))

    def samples(self, row: int | np.integer) -> Array:
        """`signals` without a gate or channel axis of length one. The gates of an FMCW cube are summed."""
        signals = self.signals(row)
        if self.radar.gates_add_up:
            signals = signals.sum(1, keepdims=True)
        return signals.squeeze(tuple(axis for axis in (1, 2) if signals.shape[axis] == 1))

    def track_rows(self, track_id: str | int) -> Array:
        """The rows of one track, in time order. A recording also answers to its file name or stem."""
        ids, wanted = self.table["track"], str(track_id).replace("\\", "/")
        found = np.flatnonzero(ids == wanted)
        if not len(found):
            found = np.flatnonzero([wanted in (path.name, path.stem) for path in map(PurePosixPath, ids)])
        matches = ids.iloc[found].unique()
        if len(matches) > 1:
            raise InputError(f"Several tracks are called '{wanted}'. Choose from: {listing(matches)}.")
        if not len(found):
            raise unknown("track", wanted, ids.unique())
        in_order: Array = found[np.argsort(self.layout["offset"].to_numpy()[found], kind="stable")]
        return in_order

    def require_labels(self) -> None:
        missing = np.flatnonzero(self.table["label"] == "")
        if len(missing):
            raise InputError(
                f"{self.source}: {len(missing)} of {len(self)} rows have no label "
                f"({listing(map(self.name, missing), 3)}). Fill in a `label` column, or put each recording "
                "in a folder named after its class (class/file or site/class/file)."
            )

    def counts(self, groups: pd.Series | None = None) -> pd.DataFrame:
        """Rows of each label, in all or for each value of a column."""
        groups = pd.Series("all", self.table.index, name="rows") if groups is None else groups
        return pd.crosstab(groups.replace("", "(unknown)"), self.table["label"].replace("", "(no label)"))

    def __repr__(self) -> str:
        return (
            f"{len(self):,} rows in {self.table['track'].nunique():,} tracks from {self.source}; "
            f"{self.radar}; classes: {listing(self.classes) or 'none'}"
        )

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(repr(self))}</p>{self.counts(self.table.get('site')).to_html()}"


TrackSet = Dataset  # its name in release 0.1
