"""The block of numbers in a text file, below whatever an instrument or a spreadsheet wrote above it."""

import codecs
import io
import re
from dataclasses import dataclass
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.formats.recording import check_fits_in_memory

HEAD_LINES = 200
HEAD_BYTES = 1 << 20
FEWEST_LINES = 8
REAL = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
NUMBER = re.compile(rf"{REAL}|\(?(?:{REAL} ?(?=[-+]))?(?:[-+] ?)?{REAL}[ij]\)?|[-+]?(?:nan|inf)", re.I)
# The Arduino IDE's time stamp, and its plotter's names, as in `12:00:01.250 -> I:512,Q:498`.
ARDUINO_MARKS = re.compile(r"^[\d:.]+ -> |\b[A-Za-z_]\w* ?[:=] ?(?=[-+.\d])", re.M)
FILE_NAME = re.compile(r"\w\.[A-Za-z][\w-]+$")  # as in a list of recordings
SPACES = r"\s+"
CELL = {mark: re.compile(rf'[{mark}]( *"[^"]*"|[^{mark}]*)') for mark in ",;\t|"}


@dataclass(frozen=True)
class Layout:
    separator: str
    places: list[int]  # of the cells that hold numbers
    first_line: int
    above: list[list[str]]  # the cells of the lines before it
    has_marks: bool
    is_complex: bool
    has_decimal_commas: bool
    has_other_figures: bool  # in columns that are no plain numbers, such as dates


def _cells(line: str, separator: str) -> list[str]:
    cells = line.split() if separator == SPACES else CELL[separator].findall(separator + line.rstrip("\r\n"))
    return [cell.strip("\"' \t") for cell in cells]


def _separator(line: str) -> str:
    """A comma is a decimal one where something else separates numbers."""
    if marks := [mark for mark in ";\t|" if mark in line.strip()]:
        return marks[0]
    has_spaced_imaginary_part = re.search(r"\d [-+] ?[\d.]+[ij]", line)
    is_spaced = "," not in line or re.search(r"\d,\d+ +[-+]?\d+,\d", line)
    return SPACES if is_spaced and not has_spaced_imaginary_part else ","


def _first_row(rows: list[list[str]], places: list[int]) -> int | None:
    """Where the samples start. A faulty line among the first ones is one of them, and no title."""
    counts = [sum(map(_is_number, (row[place] for place in places))) if len(row) > places[-1] else 0 for row in rows]
    whole = [count == len(places) for count in counts]
    first = next((number for number in range(len(rows) - 2) if all(whole[number : number + 3])), None)
    while first and first > 1 and counts[first - 1] and len(rows[first - 1]) == len(rows[first]):
        first -= 1
    if first is not None and len(places) > 1 and rows[first] == [str(place) for place in range(len(places))]:
        return first + 1  # the names that pandas gives to unnamed columns
    return first


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def head_lines(path: Path) -> list[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return list(islice(iter(partial(file.readline, HEAD_BYTES), ""), HEAD_LINES))


def find_layout(lines: list[str]) -> Layout | None:
    """By the last few of `lines`, which are past any preamble. None if they are no block of numbers."""
    numbers = [number for number, line in enumerate(lines) if line.strip()]
    if len(numbers) < FEWEST_LINES:
        return None
    has_marks = bool(ARDUINO_MARKS.search(lines[numbers[-2]]))
    filled = [lines[number] for number in numbers]
    if has_marks or not "".join(filled).isascii():
        filled = [_plain(line, has_marks) for line in filled]
    separator = _separator(filled[-2])
    last_rows = [_cells(line, separator) for line in filled[-FEWEST_LINES:-1]]
    columns = list(zip_longest(*last_rows, fillvalue=""))
    places = [place for place, cells in enumerate(columns) if any(map(_is_number, cells))]
    if (
        not places
        or any(FILE_NAME.search(cell) and not _is_number(cell) for cell in last_rows[-1])
        or (separator == SPACES and len(places) < len(columns) - 1)
    ):
        return None
    for count in (FEWEST_LINES, len(filled)):  # most files have a short preamble
        rows = [_cells(line, separator) for line in filled[:count]]
        if (first := _first_row(rows, places)) is not None:
            return Layout(
                separator,
                places,
                first_line=numbers[first],
                above=rows[:first],
                has_marks=has_marks,
                is_complex=any(columns[place][-1].rstrip(")").endswith(("i", "j")) for place in places),
                has_decimal_commas=separator != "," and "," in "".join(filled[first:]),
                has_other_figures=any(
                    re.search(r"\d", cells[-1]) for n, cells in enumerate(columns) if n not in places
                ),
            )
    return None


def _plain(text: str, has_marks: bool) -> str:
    text = text if text.isascii() else text.replace("\N{MINUS SIGN}", "-")
    return ARDUINO_MARKS.sub("", text) if has_marks else text


def read_numbers(path: Path, layout: Layout) -> Array:
    """(line, column), as float64 or complex128."""
    check_fits_in_memory(path.stat().st_size)
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    data = (data if b"\n" in data else data.replace(b"\r", b"\n")).split(b"\n", layout.first_line)[-1]
    if layout.has_marks or not data.isascii():
        data = _plain(data.decode(errors="replace"), layout.has_marks).encode()
    if layout.has_decimal_commas:
        data = data.replace(b",", b".")
    options = {"sep": layout.separator, "header": None, "names": range(layout.places[-1] + 1), "usecols": layout.places}
    table = pd.read_csv(io.BytesIO(data), **options, index_col=False, skipinitialspace=True, low_memory=False)
    values = np.stack([_as_numbers(table[place], layout.is_complex) for place in layout.places]).T
    if not np.isnan(values).any():
        return values
    lines = [pair for pair in enumerate(data.decode().split("\n"), layout.first_line + 1) if pair[1].strip()]
    bad_rows = np.flatnonzero(np.isnan(values).any(1))
    for row in bad_rows[bad_rows < len(values) - 1]:  # a logger that is stopped leaves its last line unfinished
        number, line = lines[min(int(row), len(lines) - 1)]
        if line.strip(",;| \t\r"):
            raise InputError(f"line {number} ({line.strip()[:40]}) lacks a number, or holds NaN. Correct or remove it.")
    return np.delete(values, bad_rows, 0)


def _as_numbers(column: pd.Series, is_complex: bool) -> Array:
    if column.dtype.kind in "iuf":
        return np.asarray(column, np.float64)
    if not is_complex:
        return np.asarray(pd.to_numeric(column, errors="coerce"), np.float64)
    cells = column.where(column.str.strip().str.fullmatch(NUMBER), "nan")
    return np.array([complex(cell.replace(" ", "").replace("i", "j").replace("+-", "-")) for cell in cells])
