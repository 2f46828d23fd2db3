"""The block of numbers in a text file, below whatever an instrument or a spreadsheet wrote above it."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.formats.recording import check_fits_in_memory

HEAD_LINES = 300
HEAD_BYTES = 1 << 20
FEWEST_LINES = 8
REAL = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
NUMBER = re.compile(rf"{REAL}|\(?(?:{REAL} ?(?=[-+]))?(?:[-+] ?)?{REAL}[ij]\)?|[-+]?(?:nan|inf)", re.I)
# The Arduino IDE's time stamp, and its plotter's names, as in `12:00:01.250 -> I:512,Q:498`.
ARDUINO_MARKS = re.compile(r"^[\d:.]+ -> |\b[A-Za-z_]\w* ?[:=] ?(?=[-+.\d])", re.M)
SPACES = r"\s+"


@dataclass(frozen=True)
class Layout:
    separator: str
    places: list[int]  # of the cells that hold numbers
    first_line: int
    above: list[list[str]]  # the cells of the lines before it
    has_marks: bool
    is_complex: bool
    has_decimal_commas: bool


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip("\"' \t\r\n") for cell in (line.split() if separator == SPACES else line.split(separator))]


def _places(line: str, separator: str) -> list[int]:
    return [place for place, cell in enumerate(_cells(line, separator)) if NUMBER.fullmatch(cell)]


def head_lines(path: Path) -> list[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return [line for _, line in zip(range(HEAD_LINES), iter(lambda: file.readline(HEAD_BYTES), ""), strict=False)]


def find_layout(lines: list[str]) -> Layout | None:
    """By a line near the end of `lines`, which is past any preamble. None if they are no block of numbers."""
    filled = [line for line in lines if line.strip()]
    if len(filled) < FEWEST_LINES:
        return None
    has_marks = bool(ARDUINO_MARKS.search(filled[-2]))
    lines, filled = ([ARDUINO_MARKS.sub("", line) for line in some] if has_marks else some for some in (lines, filled))
    usual = filled[-2]
    # A comma is a decimal one where something else separates numbers.
    spaced = SPACES if re.search(r"\d,\d+ +[-+]?\d+,\d", usual) or "," not in usual else ","
    separator = next((mark for mark in ";\t|" if mark in usual.strip()), spaced)
    if separator == SPACES and re.search(r"\d [-+] ?[\d.]+[ij]", usual):
        separator = ","
    places = _places(usual, separator)
    if not places or (separator == SPACES and len(places) < len(usual.split()) - 1):
        return None
    first, run = 0, 0
    for number, line in enumerate(lines):
        if line.strip():
            cells = _cells(line, separator)
            is_numbers = len(cells) > places[-1] and all(NUMBER.fullmatch(cells[place]) for place in places)
            is_heading = (
                len(places) > 1
                and not run
                and cells == [str(place) for place in places] == list(map(str, range(len(places))))
            )
            first, run = (first if run else number, run + 1) if is_numbers and not is_heading else (0, 0)
        if run == 3:
            body = "".join(lines[first:])
            is_complex = any(_cells(usual, separator)[place].rstrip(")")[-1] in "ij" for place in places)
            above = [_cells(line, separator) for line in lines[:first] if line.strip()]
            return Layout(separator, places, first, above, has_marks, is_complex, separator != "," and "," in body)
    return None


def read_numbers(path: Path, layout: Layout) -> Array:
    """(line, column), as float64 or complex128."""
    check_fits_in_memory(path.stat().st_size)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    text = text.split("\n", layout.first_line)[-1]
    text = ARDUINO_MARKS.sub("", text) if layout.has_marks else text
    if layout.has_decimal_commas:
        text = text.replace(",", ".")
    widest = max(layout.places[-1] + 1, 1)
    options = {"sep": layout.separator, "header": None, "names": range(widest), "usecols": layout.places}
    table = pd.read_csv(io.BytesIO(text.encode()), **options, index_col=False, skipinitialspace=True, low_memory=False)
    is_blank = table.isna().all(axis=1) & ("nan" not in text.lower() if table.isna().any(axis=None) else True)
    table = table[~is_blank]
    columns = [_as_numbers(table[place], layout.is_complex) for place in layout.places]
    values = np.stack(columns, 1)
    is_bad = np.asarray(np.isnan(values).any(1))
    if is_bad[:-1].any():
        row = table.index[np.argmax(is_bad)]
        numbered = [pair for pair in enumerate(text.split("\n"), layout.first_line + 1) if pair[1].strip()]
        number, line = numbered[min(row, len(numbered) - 1)]
        raise InputError(f"line {number} ({line.strip()[:40]}) lacks a number, or holds NaN. Correct or remove it.")
    return np.compress(~is_bad, values, 0)  # a logger that is stopped leaves its last line unfinished


def _as_numbers(column: pd.Series, is_complex: bool) -> Array:
    if not is_complex or column.dtype.kind in "iuf":
        return np.asarray(pd.to_numeric(column, errors="coerce"), np.float64)
    cells = column.where(column.str.strip().str.fullmatch(NUMBER), "nan")
    return np.array([complex(cell.replace(" ", "").replace("i", "j").replace("+-", "-")) for cell in cells])
