"""The whole recordings of DATA, each as a stream, and the table of spans that is written of them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.console import log, progress
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, unknown
from udoppler.core.files import PathLike, as_path, check_replaceable, replacing
from udoppler.core.radar import Radar
from udoppler.core.settings import Settings
from udoppler.core.text import to_csv
from udoppler.formats import audacity
from udoppler.formats.listing import Listing
from udoppler.formats.read import list_data, stream_recording
from udoppler.formats.recording import slices

FORMATS = ("csv", "audacity")
CHUNK_VALUES = 1 << 20

Recordings = Dataset | Listing | PathLike
Cells = dict[Any, Any]  # of one row, by column


@dataclass(frozen=True)
class Stream:
    path: str
    cells: dict[str, str]  # of the columns on which all its rows agree
    radar: Radar
    chunks: Iterable[Array]


def streams(data: Recordings, defaults: Settings | None = None) -> Iterator[Stream]:
    """Files are read a piece at a time, and leave nothing in the cache. Their `path` is as DATA names it."""
    if isinstance(data, Dataset):
        yield from (stream_of(data, rows) for rows in data.rows_by_recording())
        return
    listing, told = data if isinstance(data, Listing) else list_data(data, defaults), set[str]()
    by_file = dict[str, dict[Any, Cells]]()
    for number, row in listing.table.to_dict("index").items():
        by_file.setdefault(os.path.normpath(listing.locate(row["path"])), {})[number] = row
    with progress("Searching") as report:
        for done, rows in enumerate(by_file.values(), 1):
            number, first = next(iter(rows.items()))
            recording = stream_recording(listing, number)
            yield Stream(first["path"], _agreed_cells(list(rows.values())), recording.radar, recording.chunks)
            for notice in (notice for notice in recording.notices if notice not in told):
                log.info("%s: %s", first["path"], notice)
            told.update(recording.notices)
            report(done / len(by_file))


def stream_of(dataset: Dataset, rows: Array) -> Stream:
    samples = dataset.recording(rows[0])
    chunks = (samples[part] for part in slices(len(samples), CHUNK_VALUES // samples[0].size))
    cells = dataset.table.iloc[rows].to_dict("records")
    return Stream(cells[0][dataset.id_column], _agreed_cells(cells), dataset.radar, chunks)


def _agreed_cells(rows: list[Cells]) -> dict[str, str]:
    names = (name for name in rows[0] if name not in ("path", "start", "end"))
    return {name: rows[0][name] if len({row[name] for row in rows}) == 1 else "" for name in names}


class SpanOutput:
    """A table, or a folder of Audacity label files. It is refused before any work if it may not be written."""

    def __init__(self, data: Path, out: Path, kind: str, defaults: Settings | None, *other_inputs: Path) -> None:
        self.out, self.kind, self.listing = as_path(out), kind.strip().lower(), list_data(data, defaults)
        if self.kind not in FORMATS:
            raise unknown("format", kind, FORMATS)
        if self.kind == "csv" and self.out.suffix.lower() != ".csv":
            raise InputError(f"{out} does not end in .csv. Give a name such as spans.csv, or --format audacity.")
        if self.kind == "audacity" and self.out.is_file():
            raise InputError(f"{out} is a file. Give a folder for the label files.")
        self.files = {name: Path(os.path.normpath(self.listing.locate(name))) for name in self.listing.table["path"]}
        inputs = [data, *other_inputs, *set(self.files.values())]
        for path in [self.out] if self.kind == "csv" else set(self._label_files().values()):
            check_replaceable(path, inputs)

    def _label_files(self) -> dict[Path, Path]:
        """They lie under the output as their recordings do under their common folder."""
        files = set(self.files.values())
        top, stems = os.path.commonpath([file.parent for file in files]), [file.with_suffix("") for file in files]
        keeps_suffix = len(set(stems)) < len(stems) or any(file.suffix == audacity.SUFFIX for file in files)
        names = {file: file.name if keeps_suffix else file.stem for file in files}
        return {file: self.out / file.parent.relative_to(top) / (names[file] + audacity.SUFFIX) for file in files}

    def write(self, spans: pd.DataFrame) -> None:
        files = spans["path"].map(self.files)
        if self.kind == "audacity":
            for recording, path in self._label_files().items():
                own = spans.loc[files == recording, ["start", "end", "label"]]
                with replacing(path) as draft:
                    draft.write_text(audacity.label_text(own.itertuples(index=False)), encoding="utf-8")
            return
        folder = self.out.absolute().parent
        relative = [
            Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve())).as_posix() for file in files
        ]
        with replacing(self.out) as draft:
            draft.write_text(to_csv(spans.assign(path=relative)), encoding="utf-8")
