"""The stretches of a recording that become rows: from a manifest, a label file, or the file's own annotations."""

import math
from dataclasses import dataclass
from pathlib import Path

from udoppler.core.errors import InputError
from udoppler.core.settings import FILE_NAME
from udoppler.formats.audacity import find_label_file, read_labels
from udoppler.formats.convert import Entry
from udoppler.formats.listing import Listing

END_TOLERANCE_S = 0.01  # for an end that was rounded up when it was typed


@dataclass(frozen=True)
class Span:
    """In samples. `label` and `times_s` are set where they come from elsewhere than the listing."""

    start: int
    end: int
    label: str | None = None
    times_s: tuple[float, float] | None = None


def _samples(entry: Entry, start_s: float, end_s: float, what: str) -> tuple[int, int]:
    rate = entry.radar.samples_per_s
    if not rate:
        key = "pulse_rate_hz = 1000" if entry.radar.kind == "iq" else "column_rate_hz = 25"
        raise InputError(f"spans in seconds need a rate. Add the true one to {FILE_NAME}:\n    {key}")
    step, length_s = entry.radar.burst_pulses or 1, entry.length / rate
    start_s, end_s = 0 if math.isnan(start_s) else start_s, length_s if math.isnan(end_s) else end_s
    if not 0 <= start_s < length_s or end_s > length_s + max(1.5 * step / rate, END_TOLERANCE_S):
        raise InputError(
            f"{what}, from {start_s:.9g} to {end_s:.9g} s, must lie within the recording, which lasts "
            f"{length_s:.9g} s. Correct the span."
        )
    start = min(round(start_s * rate / step) * step, max(entry.length - step, 0))
    return start, min(max(round(end_s * rate / step) * step, start + step), entry.length)


def _from_label_file(path: Path, entry: Entry, notices: list[str]) -> list[Span]:
    spans = []
    for number, start_s, end_s, label in read_labels(path):
        what = f"the span on line {number} of {path.name}"
        if start_s > end_s:
            raise InputError(f"{what}, from {start_s:.9g} to {end_s:.9g} s, is reversed. Correct it.")
        if start_s == end_s:
            notices.append("Point labels mark a moment and no span, so they are passed over.")
        else:
            spans.append(Span(*_samples(entry, start_s, end_s, what), label or None, (start_s, end_s)))
    return spans


def spans_of(
    listing: Listing, number: int, path: Path, entry: Entry, use_labels: bool, notices: list[str]
) -> list[Span]:
    """For the row of that number, whose file is `path`."""
    whole = [Span(0, entry.length)]
    if number in listing.spans_s:
        return [Span(*_samples(entry, *listing.spans_s[number], "its span"))]
    if not use_labels:
        return whole
    # A manifest that has spans means the whole recording where it gives none.
    if not listing.spans_s and (label_file := find_label_file(path)):
        notices.append("Reading spans from the label files beside the recordings.")
        return _from_label_file(label_file, entry, notices) or whole
    if not entry.annotations or (
        listing.is_manifest and "label" in listing.table and listing.table.at[number, "label"]
    ):
        return whole
    rate = entry.radar.samples_per_s or math.nan
    spans = [(start, min(max(end, start + 1), entry.length), label) for start, end, label in entry.annotations]
    return [Span(start, end, label, (start / rate, end / rate)) for start, end, label in spans if start < end] or whole
