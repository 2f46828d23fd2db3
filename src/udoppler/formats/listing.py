"""Which recordings a manifest or a lone file names, and what is said of them."""

import math
import os
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from udoppler.core.console import log
from udoppler.core.errors import InputError, listing
from udoppler.core.settings import FILE_NAME, Settings, find_settings
from udoppler.formats.table import parse_seconds, read_table

ROW_KEYS = ("carrier_hz", "tuned_hz", "pulse_rate_hz", "swap_iq", "column_rate_hz", "frame_period_s", "duration_s")
LIKE_A_SETTING = re.compile(
    "|".join([r"carrier.*|(pulse|sampl\w+)_rate.*", *set(Settings.model_fields) - {"duration_s", "background"}])
)


@dataclass
class Listing:
    """`table` is indexed by row number in a manifest. `spans_s` has NaN for a recording's own start or end.

    `settings` are those of the whole, `columns` those of single rows, and `defaults` fills in what is left.
    """

    source: Path
    folder: Path
    table: pd.DataFrame
    settings: Settings
    is_manifest: bool = False
    spans_s: dict[int, tuple[float, float]] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)
    columns: dict[int, Settings] = field(default_factory=dict)
    defaults: Settings | None = None
    _by_folder: dict[Path, Settings] = field(default_factory=dict, repr=False)
    _complete: dict[tuple[int, int, int], Settings] = field(default_factory=dict, repr=False)

    def locate(self, name: str) -> Path:
        """The file that a row names, whichever system the name was typed on."""
        path = self.folder / name.replace("\\", "/")
        if not name.isascii() and not path.exists():  # macOS spells accents in another way
            spellings = (Path(unicodedata.normalize(form, str(path))) for form in ("NFC", "NFD"))
            return next((spelling for spelling in spellings if spelling.exists()), path)
        return path

    def settings_of(self, number: int, path: Path) -> Settings:
        """For the row of that number, whose file is `path`. Rows that are alike share one record."""
        settings, own = self._settings_in(path if path.is_dir() else path.parent), self.columns.get(number)
        if (key := (id(settings), id(own), id(self.defaults))) not in self._complete:
            self._complete[key] = (settings.overridden(own) if own else settings).with_fallbacks(self.defaults)
        return self._complete[key]

    def _settings_in(self, folder: Path) -> Settings:
        """Each dataset.toml on the way to a recording overrules those farther from it."""
        if folder not in self._by_folder:
            plain, top = Path(os.path.abspath(folder)), Path(os.path.abspath(self.folder))  # noqa: PTH100 - keeps links
            if plain == top or not (self.is_manifest or self.source == self.folder):
                settings = self.settings
            elif plain.is_relative_to(top):
                settings = self._settings_in(plain.parent)
                settings = settings.overridden(find_settings(plain)) if (plain / FILE_NAME).is_file() else settings
            else:
                settings = self.settings.overridden(settings_around(plain))
            self._by_folder[folder] = settings
        return self._by_folder[folder]


def settings_around(folder: Path) -> Settings:
    return find_settings(folder, *folder.parents[:2])


def list_manifest(path: Path) -> Listing:
    table, folder = read_table(path, "path"), path.absolute().parent
    found = Listing(path, folder, table.cells, find_settings(folder), is_manifest=True, faults=table.faults)
    for number in table.cells.index[table.cells["path"] == ""]:
        found.faults[number] = "it has no path. Fill it in, or delete the row."
    if has_spans := bool({"start", "end"} & set(table.cells)):
        for number, start, end in table.cells.reindex(columns=["start", "end"]).astype("str").fillna("").itertuples():
            try:
                span = parse_seconds(start, table.separator), parse_seconds(end, table.separator)
                if span[0] >= span[1]:
                    raise InputError(
                        f"its span, from {start} to {end} s, is reversed or empty. Correct `start` and `end`"
                    )
                if not all(map(math.isnan, span)):
                    found.spans_s[number] = span
            except InputError as error:
                found.faults[number] = f"{table.cells.at[number, 'path']}: {error}."
    _read_row_settings(found, has_spans)
    return found


def _read_row_settings(found: Listing, has_spans: bool) -> None:
    keys = {name: "_".join(re.findall(r"[a-z]+", name)) for name in found.table}  # as from `Carrier (Hz)`
    # Beside `start` and `end`, a duration is the span's.
    used = [name for name, key in keys.items() if key in ROW_KEYS and not (key == "duration_s" and has_spans)]
    for cells, rows in found.table.groupby(used) if used else ():
        try:
            values = {keys[name]: _number_text(cell) for name, cell in zip(used, cells, strict=True) if cell}
            found.columns |= dict.fromkeys(rows.index, Settings.of(values, "a setting is wrong"))
        except InputError as error:
            found.faults |= dict.fromkeys(rows.index, str(error))
    if unused := [name for name, key in keys.items() if name not in used and LIKE_A_SETTING.fullmatch(key)]:
        log.warning(
            "%s: the column %s is carried along, but sets nothing. Only these do: %s. Other settings go in %s.",
            found.source, listing(unused), listing(ROW_KEYS), FILE_NAME,
        )  # fmt: skip


def _number_text(cell: str) -> str:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise InputError(f"'{cell}' could mean thousands or a fraction. Write it with a point, or with no separator.")
    return cell.replace(",", ".") if cell.count(",") == 1 else cell


def list_recording(path: Path) -> Listing:
    table = pd.DataFrame({"path": [str(path)]}, dtype="str")
    return Listing(
        path, Path.cwd(), table, settings_around(path.absolute() if path.is_dir() else path.absolute().parent)
    )
