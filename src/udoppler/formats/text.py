"""CSV and text recordings: columns of samples with an optional time column, or a matrix."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, unknown
from udoppler.core.settings import FILE_NAME, Settings, ambiguous
from udoppler.formats.arrays import FEWEST_DOPPLER_BINS, from_array
from udoppler.formats.clock import even_clock
from udoppler.formats.recording import Recording, agreed
from udoppler.formats.text_numbers import NUMBER, Layout, find_layout, head_lines, read_numbers
from udoppler.formats.variables import TIME, iq_names

SUFFIXES = (".csv", ".tsv", ".txt")
UNITS_S = {
    "s|secs?|seconds?": 1.0,
    "ms|msec|millis|milliseconds?": 1e-3,
    "[uµμ]s|micros|microseconds?": 1e-6,
    "ns": 1e-9,
}
SLOWEST_RATE_HZ = 20.0  # times that would give less are hardly seconds
INTERVAL_KEYS = ("increment", "sample interval")


def _headings(layout: Layout) -> list[str]:
    """Each column's name and unit, from the two lines above it."""
    rows = [row for row in layout.above[-2:] if len(row) > layout.places[-1]]
    rows = [row[1:] if row[0] == "#" else [row[0].lstrip("#% "), *row[1:]] for row in rows]
    return [" ".join(row[place] for row in rows if place < len(row)).strip() for place in layout.places]


def _stated_interval_s(layout: Layout) -> float | None:
    """Oscilloscopes that number their samples give the step below or beside its name."""
    for row, below in zip(layout.above, [*layout.above[1:], []], strict=False):
        for place in (place for place, cell in enumerate(row) if cell.lower() in INTERVAL_KEYS):
            numbers = [
                cell for cell in (*row[place + 1 : place + 2], *below[place : place + 1]) if NUMBER.fullmatch(cell)
            ]
            return float(numbers[0].replace(",", ".")) if numbers else None
    return None


def _is_axis(values: Array) -> bool:
    """Whether they only ever rise or only ever fall, as no signal does."""
    steps = np.diff(values.real)
    return bool(len(steps) > 2 and (steps.min() >= 0 or steps.max() < 0) and steps.any() and not values.imag.any())


def _roundest(value: float, within: float) -> float:
    """So that like files come out with one rate."""
    return next(
        (near for digits in range(1, 12) if abs((near := float(f"{value:.{digits}g}")) / value - 1) <= within), value
    )


def _evenly(values: Array, times: Array) -> tuple[Array, float, float]:
    """The rows on an even clock, its step in the unit of `times`, and the share by which that may be off."""
    times, steps = times - times[0], np.diff(times)
    step, finest = times[-1] / len(steps), steps[steps > 0].min()
    is_rounded = steps.min() == 0 or np.isclose(steps.max() - steps.min(), finest)
    wander = float(np.abs(times - step * np.arange(len(times))).max())
    if wander <= 0.75 * step or (
        is_rounded and wander <= (1.01 * finest if steps.min() else 2 * steps[steps > 0].mean())
    ):
        return values, step, 1e-9 + 2 * wander / times[-1]
    usual = steps[steps <= 1.5 * np.median(steps) + finest * (steps.min() == 0)].mean()
    step, rows = even_clock(times, 1 / usual, is_exact=True)
    return np.where(rows[:, None] < 0, 0, values[rows]), step, 1e-4


def _rate_hz(step: float, heading: str, is_whole: bool, settings: Settings, key: str) -> float | None:
    """None for a column that only counts the samples."""
    words = re.findall(r"[^\W_]+", heading.lower())
    units_s = [unit_s for names, unit_s in UNITS_S.items() if any(re.fullmatch(names, word) for word in words)]
    if units_s:
        return 1 / (step * units_s[-1])
    rates_hz, given = [1 / (step * unit_s) for unit_s in UNITS_S.values()], getattr(settings, key)
    if fitting := [rate_hz for rate_hz in rates_hz if given and abs(rate_hz / given - 1) < 0.01]:
        return fitting[0]
    if not is_whole and (rates_hz[0] >= SLOWEST_RATE_HZ or key == "column_rate_hz"):
        return rates_hz[0]
    if step == 1 and (given or not TIME.fullmatch(heading)):
        return None
    choices = [f"{key} = {rates_hz[place]:.6g}  # {unit}" for place, unit in enumerate(("s", "ms", "µs"))]
    raise ambiguous("its time column does not state its unit", choices)


def _signal(values: Array, names: list[str], settings: Settings) -> tuple[Array, Settings]:
    """The columns that hold samples, paired as I and Q where they are named so."""
    short = {name.split(" ")[0].lower(): name for name in names} | {name.lower(): name for name in names}
    wanted = [short.get(name.lower(), name) for name in settings.columns or ()]
    if missing := [name for name in wanted if name not in names]:
        if settings.stated("columns"):
            raise unknown("column", missing[0], names)
        wanted = []
    wanted = wanted or (None if settings.stated("axes") else iq_names(names)) or []
    if not wanted and len(names) in range(3, 9) and not (settings.axes or settings.kind):
        choices = [f'columns = ["{names[0]}", "{names[1]}"]  # I, then Q', 'axes = ["time", "channel"]']
        raise ambiguous(f"it has {len(names)} columns of samples", choices)
    if not wanted:
        return values, settings
    values = values[:, [names.index(name) for name in wanted]]
    if len(wanted) % 2 == 0 and values.dtype.kind != "c":
        values = np.ascontiguousarray(values).view(np.complex128)
    return values, settings.model_copy(update={"kind": "iq", "axes": ("time", "channel")})


def _split_off_times(values: Array, names: list[str]) -> tuple[Array, list[str], int | None]:
    """The samples, their columns' names, and the column of times. Times and row numbers come first, or are named."""
    leading = 1 if len(names) >= FEWEST_DOPPLER_BINS else 2
    axes = [n for n, name in enumerate(names) if (n < leading or TIME.fullmatch(name)) and _is_axis(values[:, n])]
    if misordered := [name for n, name in enumerate(names) if TIME.fullmatch(name) and n not in axes]:
        raise InputError(
            f"its times, in the column {misordered[0]}, do not rise. Save each stretch in a file of its own."
        )
    if len(axes) == len(names):
        raise InputError("it has no column of samples: its plain numbers only rise or fall. Check how it was saved.")
    samples = np.delete(values, axes, 1) if axes else values
    return samples, [name for n, name in enumerate(names) if n not in axes], max(axes, default=None)


def _timed(values: Array, times: Array, heading: str, layout: Layout, settings: Settings) -> tuple[Array, Settings]:
    """The rows on an even clock, and the settings with its rate."""
    key = "column_rate_hz" if "doppler" in (settings.axes or ()) and values.shape[1] > 2 else "pulse_rate_hz"
    even, step, doubt = _evenly(values, times)
    interval_s = _stated_interval_s(layout) if step == 1 else None
    if rate_hz := 1 / interval_s if interval_s else _rate_hz(step, heading, not (times % 1).any(), settings, key):
        rate_hz = agreed(settings, key, _roundest(rate_hz, doubt))
        settings = settings.model_copy(update={key: settings.stated(key) or rate_hz})
    return even, settings


def read_text(path: Path, settings: Settings) -> Recording:
    if (layout := find_layout(head_lines(path))) is None:
        raise InputError('it holds no columns of numbers in UTF-8 text. Save it again as "CSV UTF-8", or leave it out.')
    table, headings = read_numbers(path, layout), _headings(layout)
    if not np.isfinite(table).all():
        raise InputError(
            f"it holds an infinite value, first at sample {np.isfinite(table).all(1).argmin()}. Replace it."
        )
    names = [name if name and headings.count(name) == 1 else str(place + 1) for place, name in enumerate(headings)]
    is_matrix = len(names) >= FEWEST_DOPPLER_BINS
    if is_matrix and _is_axis(table[0, 1:]) and np.ptp(steps := np.diff(table[0, 1:].real)) < abs(steps[0]) / 2:
        table = table[1:]  # the times or the speeds of its columns
    values, names, time_column = _split_off_times(table, names)
    notices = ["Columns that hold no plain numbers, such as dates, are passed over."] * layout.has_other_figures
    is_time_down = not is_matrix or (settings.axes or ("",))[0] == "time"
    if time_column is not None and is_time_down and table[-1, time_column].real > table[0, time_column].real:
        even, settings = _timed(values, table[:, time_column].real, headings[time_column], layout, settings)
        if even is not values:
            notices.append("Its times are uneven. Samples are laid on an even clock, and gaps count as dropouts.")
        values = even
    recording = from_array(*_signal(values, names, settings), "text")
    if recording.radar.kind == "iq" and not recording.radar.pulse_rate_hz:
        notices.append(f"It has no column of times. State its rate as `pulse_rate_hz` in {FILE_NAME}.")
    return replace(recording, source_format="text", notices=recording.notices + notices)
