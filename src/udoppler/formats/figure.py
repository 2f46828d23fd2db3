"""Finding the spectrogram within a saved figure, among its margins, axes, labels and colour bar."""

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError

INK = 24  # a pixel that differs from the paper by more than this, in any colour, is drawn on
PAPER_SHARE = 0.9  # of a side's pixels, for it to be a margin
LONG_SHARE = 0.25  # of the figure's width or height, for a line to be a side of the axes
WIDEST_FRAME = 4


def _is_ink(rgb: Array, paper: Array) -> Array:
    return np.asarray((np.abs(rgb.astype(np.int16) - paper) > INK).any(-1))


def _paper(rgb: Array) -> Array | None:
    """The margins' colour: a grey that fills two sides or more."""
    for corner in (rgb[0, 0], rgb[-1, -1]):
        paper = corner.astype(np.int16)
        sides = rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]
        if np.ptp(paper) < INK / 3 and sum(_is_ink(side, paper).mean() < 1 - PAPER_SHARE for side in sides) >= 2:
            return np.asarray(paper)
    return None


def _long_runs(ink: Array) -> tuple[Array, Array, Array]:
    """The row, first column and end of each long, unbroken line of ink."""
    rows, edges = np.nonzero(np.diff(ink, prepend=False, append=False))
    rows, starts, ends = rows[::2], edges[::2], edges[1::2]
    is_long = ends - starts >= LONG_SHARE * ink.shape[1]
    return rows[is_long], starts[is_long], ends[is_long]


def _frame_width(lines: Array) -> int:
    """How many of the first lines belong to the axes' frame: those that are unlike the lines just within."""
    colours = lines[: WIDEST_FRAME + 3].mean(1)
    is_unlike = np.abs(colours[:WIDEST_FRAME] - np.median(colours[WIDEST_FRAME:], 0)).max(1) > INK / 2
    is_frame = is_unlike.any() and np.ptp(colours[0]) < INK and lines[0].std(0).max() < INK
    return int(np.flatnonzero(is_unlike)[-1]) + 1 if is_frame else 0


def plot_area(rgb: Array) -> tuple[slice, slice] | None:
    """The rows and columns of (row, column, colour) that lie within the axes, or None if it is no figure."""
    if (paper := _paper(rgb)) is None:
        return None
    ink = _is_ink(rgb, paper)
    return _within_axes(rgb, ink, paper) or (_speckled_box(ink) if paper.min() >= 128 else None)


def _speckled_box(ink: Array) -> tuple[slice, slice] | None:
    """A plot with no axes whose floor is as white as the paper shows only by the straight edges of its noise."""
    rows, columns = np.flatnonzero(ink.any(1)), np.flatnonzero(ink.any(0))
    if not len(rows) or np.ptp(rows) * np.ptp(columns) < ink.size / 3 or not (rows[0] and columns[0]):
        return None
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    edges = ink[box][:3].any(0), ink[box][-3:].any(0), ink[box][:, :3].any(1), ink[box][:, -3:].any(1)
    return box if min(edge.mean() for edge in edges) > 0.1 else None


def _within_axes(rgb: Array, ink: Array, paper: Array) -> tuple[slice, slice] | None:
    rows, starts, ends = _long_runs(ink)
    if not len(rows) or rows[-1] - rows[0] < max(LONG_SHARE * len(ink), 4 * WIDEST_FRAME):
        return None
    top, bottom = rows[0], rows[-1] + 1
    inked = ink[top:bottom].mean(0)
    sides = starts[0] + np.flatnonzero(inked[starts[0] : ends[0]] > 0.7)
    if len(sides) < 2 or sides[-1] - sides[0] < max(LONG_SHARE * ink.shape[1], 4 * WIDEST_FRAME):
        return None
    left, right = sides[0], sides[-1] + 1
    is_closed = ink[[top, bottom - 1], left:right].mean() > 0.95
    has_labels = ink.sum() > ink[top:bottom, left:right].sum()
    # Black is also the floor of several maps, and white of their reverses.
    is_on_paper = has_labels and top > 0 and left > 0 if paper.max() < 128 else top > 0 or left > 0
    if not (is_closed and is_on_paper):
        return None
    if (
        min(inked[left:right][:WIDEST_FRAME].max(), inked[left:right][-WIDEST_FRAME:].max()) < 0.97
        or ((starts >= right) | (ends <= left)).any()
    ):
        raise InputError("it is a figure with several plots. Save the spectrogram alone, with no axes or margins.")
    area = rgb[top:bottom, left:right]
    across = area.swapaxes(0, 1)
    return (
        slice(top + _frame_width(area), bottom - _frame_width(area[::-1])),
        slice(left + _frame_width(across), right - _frame_width(across[::-1])),
    )
