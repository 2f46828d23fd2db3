"""Audacity's label files: a line of start, end and text for each span, with tabs between."""

import re
from collections.abc import Iterable
from pathlib import Path

from udoppler.core.errors import InputError
from udoppler.formats.text_numbers import head_lines

SUFFIX = ".txt"
TIME = r" *(-?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?) *"
LINE = re.compile(rf"{TIME}\t{TIME}(?:\t(.*))?")
FREQUENCY_LINE = "\\"  # starts the line that follows a label with a spectral selection
FEWEST_SAMPLE_LINES = 64


def label_text(rows: Iterable[tuple[float, float, str]]) -> str:
    """The text of a label file, from (start_s, end_s, label) rows."""
    return "".join(f"{start_s:.6f}\t{end_s:.6f}\t{' '.join(label.split())}\n" for start_s, end_s, label in rows)


def is_label_file(path: Path) -> bool:
    """As against notes, or a recording in columns."""
    lines = [line.rstrip("\r\n") for line in head_lines(path) if line.strip() and not line.startswith(FREQUENCY_LINE)]
    matches = [match for match in map(LINE.fullmatch, lines) if match]
    if not lines or not LINE.fullmatch(lines[0]):
        return False
    if len(lines) < FEWEST_SAMPLE_LINES:
        return True
    in_order = sum(0 <= _seconds(match[1]) <= _seconds(match[2]) for match in matches) > 0.9 * len(lines)
    texts = {match[3] for match in matches}
    return in_order and None not in texts and (len(texts) <= len(lines) // 8 or not re.match(TIME, matches[0][3]))


def label_names(recording: Path) -> list[Path]:
    """Where a recording's label file may be."""
    names = recording.name + SUFFIX, recording.stem + SUFFIX
    return [recording.with_name(name) for name in dict.fromkeys(names) if name != recording.name]


def find_label_file(recording: Path) -> Path | None:
    found = [path for path in label_names(recording) if path.is_file() and is_label_file(path)]
    if len(found) > 1:
        raise InputError(f"it has two label files, {found[0].name} and {found[1].name}. Remove one.")
    return found[0] if found else None


def _seconds(text: str) -> float:
    return float(text.replace(",", "."))


def read_labels(path: Path) -> list[tuple[int, float, float, str]]:
    """(line number, start_s, end_s, label) for each label. A point label ends where it starts."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text. Export the labels again.") from error
    labels = []
    for number, line in enumerate(lines, 1):
        if match := LINE.fullmatch(line):
            labels.append((number, _seconds(match[1]), _seconds(match[2]), (match[3] or "").strip()))
        elif line.strip() and not line.startswith(FREQUENCY_LINE):
            raise InputError(
                f"line {number} of {path.name} is not a start, an end and a label between tabs. Correct it."
            )
    return labels
