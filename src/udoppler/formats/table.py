"""Tables as people save them: any usual separator, a title above the header, blank rows, stray spaces."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from udoppler.core.errors import InputError, listing
from udoppler.core.text import plain_spelling
from udoppler.formats.recording import reading

SEPARATORS = ",;\t|"
WORKBOOK = ".xlsx"
FORMULA_GUARD = r"^'(?=\s*[=+\-@])"  # as spreadsheets, and our own tables, write text that would be a formula
MAX_TITLE_LINES = 50
OPENING_CHARACTERS = 1 << 16
MAX_TABLE_BYTES = 1 << 30


@dataclass(frozen=True)
class Table:
    """`cells` is all text, with headers in lower case, indexed by the row numbers that a spreadsheet shows."""

    cells: pd.DataFrame
    separator: str
    faults: dict[int, str]


def _find_header(lines: list[str], key: str) -> tuple[int, str] | None:
    """The first line with a cell that reads `key`, and the separator that gives it the most cells."""
    for number, line in enumerate(lines):
        splits = {
            separator: [plain_spelling(cell).strip("\"' ") for cell in line.split(separator)]
            for separator in SEPARATORS
        }
        if fitting := [separator for separator, cells in splits.items() if key in cells]:
            return number, max(fitting, key=lambda separator: len(splits[separator]))
    return None


def _repeats_header(row: list[str], names: list[str]) -> bool:
    """As where two files were joined. The first cell settles it for nearly every row."""
    return plain_spelling(row[0]) == names[0] and [plain_spelling(cell) for cell in row[:9]] == names[:9]


def _sheet_text(path: Path, key: str) -> str:
    """The one sheet of a workbook that has the column `key`, or else its first, as tab-separated text."""
    try:
        with reading():
            sheets = pd.read_excel(path, sheet_name=None, header=None, dtype="str", na_filter=False, engine="openpyxl")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    texts = {name: str(sheet.to_csv(sep="\t", header=False, index=False)) for name, sheet in sheets.items()}
    fitting = [name for name, text in texts.items() if _find_header(text.splitlines()[:MAX_TITLE_LINES], key)]
    if len(fitting) > 1:
        raise InputError(f"{path} has several sheets with a `{key}` column: {listing(fitting)}. Save each on its own.")
    return texts[fitting[0] if fitting else next(iter(texts))]


def opening_text(path: Path, key: str) -> str:
    if path.suffix.lower() == WORKBOOK:
        return _sheet_text(path, key)[:OPENING_CHARACTERS]
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(OPENING_CHARACTERS)


def names_column(text: str, key: str) -> bool:
    return key in text.lower() and _find_header(text.splitlines()[:MAX_TITLE_LINES], key) is not None


def has_column(path: Path, key: str) -> bool:
    return names_column(opening_text(path, key), key)


def not_utf8(path: Path) -> InputError:
    return InputError(f'{path} is not UTF-8 text. Save it again as "CSV UTF-8", or as {WORKBOOK}.')


def read_table(path: Path, key: str) -> Table:
    """Read the table whose header has the column `key`."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_TABLE_BYTES >> 30} GiB for a table. Split it.")
        text = _sheet_text(path, key) if path.suffix.lower() == WORKBOOK else path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_utf8(path) from error
    except OSError as error:
        raise InputError(f"{path} could not be read: {error.strerror}. Check the path.") from error
    if "\0" in text[:OPENING_CHARACTERS]:
        raise not_utf8(path)
    lines = io.StringIO(text).readlines()
    header = _find_header(lines[:MAX_TITLE_LINES], key)
    if header is None:
        cure = "Add a header row that names it. If it is a recording, its columns must be plain numbers."
        raise InputError(f"{path} has no `{key}` column. {cure}")
    skipped, separator = header
    reader = csv.reader(lines[skipped:], delimiter=separator, skipinitialspace=True)
    try:
        rows = {number: [cell.strip() for cell in row] for number, row in enumerate(reader, skipped + 1)}
    except csv.Error as error:
        raise InputError(f"{path}: line {skipped + reader.line_num} is not valid CSV ({error}).") from error
    names = [plain_spelling(name) for name in rows.pop(skipped + 1)]
    if repeated := sorted({name for name in names if name and names.count(name) > 1}):
        raise InputError(f"{path} has more than one column called {listing(repeated)}. Rename one.")
    if key not in names:
        raise InputError(f"{path} has an unclosed quotation mark in its header row. Remove it.")
    has_line_breaks = reader.line_num > len(rows) + 1
    rows = {number: row for number, row in rows.items() if any(row) and not _repeats_header(row, names)}
    if not rows:
        raise InputError(f"{path} has no rows below its header. List at least one recording.")
    faults = {}
    for number, row in rows.items():
        if any(row[len(names) :]):
            faults[number] = f"it has more cells than the header. Put quotes around text that holds '{separator}'."
        elif has_line_breaks and any("\n" in cell and separator in cell.partition("\n")[2] for cell in row):
            faults[number] = "a quotation mark opens here and swallows the rows below. Close or remove it."
    padded = [(row + [""] * len(names))[: len(names)] for row in rows.values()]
    cells = pd.DataFrame(padded, list(rows), names, dtype="str")
    cells = cells.loc[:, [name != "" for name in names]]
    return Table(cells.replace(FORMULA_GUARD, "", regex=True) if "'" in text else cells, separator, faults)


def parse_seconds(text: str, separator: str) -> float:
    """A time with a decimal point or a decimal comma. Blank is NaN."""
    if separator != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"'{text}' could mean thousands or a fraction. Write it with a point, or with no separator")
    if text and not re.fullmatch(r"\+?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]{1,2})?", text):
        raise InputError(f"'{text}' is not a time in seconds. Write a number, such as 12.5")
    return float(text.replace(",", ".") or "nan")
