"""`plot`: a track or one of its segments."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from udoppler.core.errors import InputError, unknown
from udoppler.core.files import PathLike
from udoppler.core.radar import Framing
from udoppler.core.recipe import Recipe
from udoppler.core.text import plain_spelling
from udoppler.data.framing import choose_framing
from udoppler.data.splits import choose_split
from udoppler.data.windows import Framed
from udoppler.formats.read import read
from udoppler.workflows.model import Data, Model, load

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VIEWS = ("spectrogram", "scalogram", "augmentations")


def plot(
    data: Data,
    track: str | int | None = None,
    view: str = "spectrogram",
    *,
    segment: str | int | None = None,
    model: Model | PathLike | None = None,
    split: str = "auto",
) -> Figure:
    """A Matplotlib figure of a whole track, or of one segment. Rows that `split` holds out are marked."""
    if view not in VIEWS:
        raise unknown("view", view, VIEWS)
    dataset = read(data)
    if segment is not None:
        ids = dataset.table[dataset.id_column]
        rows = np.flatnonzero(ids == str(segment))
        if not len(rows):
            raise unknown("segment", str(segment), ids)
    elif track is None and dataset.table["track"].nunique() > 1:
        raise InputError(
            f"{dataset.source} holds several tracks. Name one, as in `--track {dataset.table['track'][0]}`."
        )
    else:
        rows = dataset.track_rows(dataset.table["track"][0] if track is None else track)
        is_main = ~dataset.layout["is_extra"].to_numpy()[rows]  # noised twins share their parent's track
        rows = rows[is_main] if is_main.any() else rows
    shown, usual = dataset[rows], choose_framing(dataset, Recipe())
    shortest = int(shown.layout["length"].min()) // usual.burst_samples
    framing = Framing(burst_samples=usual.burst_samples, window_bursts=max(min(usual.window_bursts, shortest), 8))
    framed = Framed(shown, framing)

    from udoppler.report import tracks as pictures

    if view == "augmentations":
        return pictures.draw_augmentations(framed)
    verdicts = None
    if model is not None:
        predicted = load(model).predict(shown)["predicted"]
        pairs = zip(predicted, shown.table["label"], strict=True)
        verdicts = [
            (guess, plain_spelling(guess) == plain_spelling(label) if label else None) for guess, label in pairs
        ]
    return pictures.draw_track(framed, view == "scalogram", choose_split(dataset, split).validation[rows], verdicts)
