"""`plot`: a track, a stretch of it, or one row of each class."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, unknown
from udoppler.core.files import PathLike
from udoppler.core.recipe import load_recipe
from udoppler.core.text import plain_spelling
from udoppler.data.splits import TIME, choose_split
from udoppler.data.windows import Framed
from udoppler.dsp.align import through_front_end
from udoppler.formats.read import read
from udoppler.frontend.fit import fit_front_end
from udoppler.workflows.model import Data, Model, load

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from udoppler.training.hardware import Device

VIEWS = ("spectrogram", "input", "scalogram", "augmentations")
MOST_CLASSES = 8


def plot(
    data: Data,
    track: str | int | None = None,
    view: str = "spectrogram",
    *,
    segment: str | int | None = None,
    model: Model | PathLike | None = None,
    split: str = "auto",
    start: float | None = None,
    end: float | None = None,
    device: Device = None,
) -> Figure:
    """A Matplotlib figure of a track or a segment, from `start` to `end` seconds. With neither, one of each class.

    Spans, the rows that `split` holds out, and a model's answers and events are drawn over it.
    """
    if view not in VIEWS:
        raise unknown("view", view, VIEWS)
    if not 0 <= (start or 0) < (math.inf if end is None else end):
        raise InputError("The stretch to draw must begin at 0 s or later, and end after it begins.")
    model = None if model is None else load(model, device=device)
    dataset = read(data, defaults=model.card.front_end.reading if model else None)
    groups = _choose_rows(dataset, track, segment)
    if view in ("input", "augmentations"):
        return _draw_windows(dataset, _by_class(dataset, groups), view, model, start, end)

    from udoppler.report.tracks import Panel, draw_tracks

    chosen = choose_split(dataset, split)
    is_held_out = np.zeros(len(dataset), bool) if chosen.held_out_by == TIME else chosen.first.held_out
    panels = []
    for rows in groups:
        shown, verdicts, events = dataset[rows], None, None
        if model:
            pairs = zip(model.predict(shown)["predicted"], shown.table["label"], strict=True)
            verdicts = [(g, plain_spelling(g) == plain_spelling(label) if label else None) for g, label in pairs]
            events = model.detect(shown) if dataset.radar.samples_per_s else None
        panels.append(Panel(shown, is_held_out[rows], verdicts, events))
    return draw_tracks(panels, view == "scalogram", start, end)


def _choose_rows(dataset: Dataset, track: str | int | None, segment: str | int | None) -> list[Array]:
    """The rows of each picture."""
    if segment is not None:
        ids = dataset.table[dataset.id_column]
        if not (ids == str(segment)).any():
            raise unknown("segment", str(segment), ids)
        return [np.flatnonzero(ids == str(segment))]
    firsts = dataset.table.drop_duplicates("label").sort_values("label")["track"].unique()[:MOST_CLASSES]
    groups = [dataset.track_rows(name) for name in (firsts if track is None else [track])]
    is_main = ~dataset.layout["is_extra"].to_numpy()  # noised twins share their parent's track
    return [rows[is_main[rows]] if is_main[rows].any() else rows for rows in groups]


def _by_class(dataset: Dataset, groups: list[Array]) -> list[Array]:
    """A track may hold several classes, and a window shows one."""
    labels, first = dataset.table["label"].to_numpy(), dict[str, Array]()
    for rows in groups:
        for label in dict.fromkeys(labels[rows]):
            first.setdefault(label, rows[labels[rows] == label])
    return list(first.values())[:MOST_CLASSES]


def _draw_windows(
    dataset: Dataset, groups: list[Array], view: str, model: Model | None, start: float | None, end: float | None
) -> Figure:
    from udoppler.report.windows import draw_augmentations, draw_inputs
    from udoppler.workflows.layers import whole_front_end

    fit = whole_front_end if view == "input" else fit_front_end
    front_end = model.card.front_end if model else fit(dataset, load_recipe("default"))
    framed = [Framed(through_front_end(dataset[rows], front_end), front_end.framing) for rows in groups]
    return draw_inputs(framed, front_end, start, end) if view == "input" else draw_augmentations(framed[0])
