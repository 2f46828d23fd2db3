"""Which recordings a manifest, a folder or a lone file names, and what it says of them."""

import math
import os
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from udoppler.core.console import log
from udoppler.core.errors import InputError, listing
from udoppler.core.settings import Settings, find_settings
from udoppler.formats import picture
from udoppler.formats.registry import SUFFIXES
from udoppler.formats.table import has_column, parse_seconds, read_table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
NOT_RECORDINGS = (*TABLE_SUFFIXES, ".toml", ".md", ".json", ".png", ".pdf", ".html", ".ini", ".db", "")


@dataclass
class Listing:
    """`table` is indexed by row number in a manifest. `spans_s` has NaN for a recording's own start or end."""

    source: Path
    folder: Path
    table: pd.DataFrame
    settings: Settings
    is_manifest: bool = False
    spans_s: dict[int, tuple[float, float]] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)

    def settings_of(self, number: int) -> Settings:
        return self.settings

    def locate(self, name: str) -> Path:
        """The file that a row names, whichever system the name was typed on."""
        path = self.folder / name.replace("\\", "/")
        if not name.isascii() and not path.exists():  # macOS spells accents in another way
            spellings = (Path(unicodedata.normalize(form, str(path))) for form in ("NFC", "NFD"))
            return next((spelling for spelling in spellings if spelling.exists()), path)
        return path


def list_manifest(path: Path) -> Listing:
    table, folder = read_table(path, "path"), path.absolute().parent
    found = Listing(path, folder, table.cells, find_settings(folder), is_manifest=True, faults=table.faults)
    for number in table.cells.index[table.cells["path"] == ""]:
        found.faults[number] = "it has no path. Fill it in, or delete the row."
    if {"start", "end"} & set(table.cells):
        for number, start, end in table.cells.reindex(columns=["start", "end"], fill_value="").itertuples():
            try:
                span = parse_seconds(start, table.separator), parse_seconds(end, table.separator)
                if not all(map(math.isnan, span)):
                    found.spans_s[number] = span
            except InputError as error:
                found.faults[number] = f"{error}."
    return found


def list_recording(path: Path) -> Listing:
    folder = path.absolute().parent
    settings = find_settings(folder, folder.parent, folder.parent.parent)
    return Listing(path, Path.cwd(), pd.DataFrame({"path": [str(path)]}, dtype="str"), settings)


def visible_files(folder: Path) -> list[Path]:
    """Every file below `folder`, without what file managers and archivers leave behind."""
    files: list[Path] = []
    visited = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith((".", "__MACOSX")) and os.path.realpath(Path(parent, name)) not in visited
        )
        files += [Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$"))]
    return files


def list_folder(folder: Path, files: list[Path]) -> Listing:
    """A folder's one labelled manifest if it has one, else its recordings, labelled by their subfolders."""
    tables = [file for file in files if file.parent == folder and file.suffix.lower() in TABLE_SUFFIXES[:2]]
    manifests = [file for file in tables if has_column(file, "path") and has_column(file, "label")]
    if len(manifests) > 1:
        raise InputError(f"{folder} holds several manifests. Name one of them: {listing(manifests)}.")
    if manifests:
        log.info("Reading the manifest %s.", manifests[0])
        return list_manifest(manifests[0])
    described = {file.with_suffix("") for file in files if file.suffix == ".sigmf-meta"}
    files = [file for file in files if file.suffix == ".sigmf-meta" or file.with_suffix("") not in described]
    if any(file.suffix.lower() in set(SUFFIXES) - set(picture.SUFFIXES) for file in files):
        files = [file for file in files if file.suffix.lower() not in picture.SUFFIXES]
    names = [file.relative_to(folder) for file in files if file.suffix.lower() in SUFFIXES]
    if not names:
        raise InputError(f"{folder} holds no recordings. Those end in: {listing(SUFFIXES, 40)}.")
    if others := [file.name for file in files if file.suffix.lower() not in (*SUFFIXES, *NOT_RECORDINGS)]:
        log.warning("Not a known kind of recording, and so left out: %s.", listing(others, 5))
    table = pd.DataFrame({"path": [name.as_posix() for name in names]}, dtype="str")
    depths = {len(name.parts) for name in names}
    if depths in ({2}, {3}):  # with mixed depths, a folder's name could be a class or a site
        table["label"] = [name.parts[-2].strip() for name in names]
    if depths == {3}:
        table["site"] = [name.parts[0].strip() for name in names]
    folder = folder.absolute()
    return Listing(folder, folder, table, find_settings(folder, folder.parent, folder.parent.parent))
