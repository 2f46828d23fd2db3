"""Pictures of tracks in their own time, with their rows, a model's answers and its events over them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError
from udoppler.core.front_end import Framing
from udoppler.dsp.motion import measure_motion
from udoppler.report.doppler import FLOOR_BELOW_MEDIAN_DB, DopplerAxes, drawn_columns
from udoppler.report.style import BLUE, GREY, LONGEST_LABEL, ORANGE, POWER_COLOURS, VERMILION, Picture, plain

MAX_NAMED_ROWS = 24
FEWEST_BURSTS = 32
BAND_MARGIN, NARROWEST_BINS = 1.5, 24


@dataclass(frozen=True)
class Panel:
    """One track's rows. A verdict is the model's answer for a row, and whether that is right."""

    rows: Dataset
    is_held_out: Array
    verdicts: Sequence[tuple[str, bool | None]] | None = None
    events: pd.DataFrame | None = None


class _Strip:
    """A track's recordings end to end, counted in bursts, of which those from `first` to `end` are shown."""

    def __init__(self, rows: Dataset, start_s: float | None, end_s: float | None) -> None:
        radar, burst = rows.radar, rows.radar.natural_burst
        self.rows, self.recordings = rows, rows.rows_by_recording()
        lengths = np.array([len(rows.recording(own[0])) for own in self.recordings])
        while not radar.burst_pulses and burst > 32 and lengths.sum() < FEWEST_BURSTS * burst:
            burst //= 2
        self.scale = DopplerAxes(radar, burst)
        self.borders, burst_s = np.cumsum([0, *(lengths // burst)]), self.scale.time_unit[0]
        self.first = int((start_s or 0) / burst_s)
        self.end = int(self.borders[-1] if end_s is None else min(np.ceil(end_s / burst_s), self.borders[-1]))
        if self.end - self.first < 2:
            length = f"{self.borders[-1] * burst_s:.4g} {'s' if radar.samples_per_s else 'bursts'}"
            raise InputError(
                f"{rows.name(0)} lasts {length}, so too little of it is left to draw. Choose another start."
            )
        self.origin = np.empty(len(rows))
        for own, border in zip(self.recordings, self.borders, strict=False):
            self.origin[own] = border * burst_s
        self.row_starts = self.origin + rows.layout["before"].to_numpy() / burst * burst_s
        self.row_ends = self.row_starts + rows.layout["length"].to_numpy() / burst * burst_s

    def shown_bursts(self) -> Array:
        parts = [
            self.scale.as_bursts(self.rows.recording(own[0]))[max(self.first - border, 0) : max(self.end - border, 0)]
            for own, border in zip(self.recordings, self.borders, strict=False)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def body_bins(self) -> Array:
        if (bins := self.rows.store.body_bins) is None:
            return np.empty(0, int)
        firsts, counts = (self.rows.layout[name] // self.scale.burst_samples for name in ("offset", "length"))
        return np.concatenate([bins[at : at + n] for at, n in zip(firsts, counts, strict=True)])[self.first : self.end]


def title_of(rows: Dataset) -> str:
    labels = ", ".join(plain(label) for label in rows.table["label"].unique()[:4] if label)
    track = Path(rows.table["track"][0])
    name = plain(track.name if track.is_absolute() else rows.table["track"][0], width=LONGEST_LABEL)
    return f"Track {name}" + (f": {labels}" if labels else "")


def draw_tracks(panels: Sequence[Panel], as_scalogram: bool, start_s: float | None, end_s: float | None) -> Picture:
    strips, across = [_Strip(panel.rows, start_s, end_s) for panel in panels], 1 + (len(panels) > 3)
    down, width = math.ceil(len(panels) / across), min(8 + max(s.end - s.first for s in strips) / 60, 16)
    figure = Picture((16 if across > 1 else width, 1.6 + 3 * down), layout="constrained")
    for number, (panel, strip) in enumerate(zip(panels, strips, strict=True), 1):
        axes = figure.add_subplot(down, across, number)
        image = _draw_scalogram(axes, strip) if as_scalogram else _draw_spectrogram(axes, strip)
        axes.set_autoscale_on(False)
        _mark_rows(axes, strip, panel)
        if panel.events is not None:
            _mark_events(axes, strip, panel.events)
        axes.set_title(title_of(panel.rows), pad=16 if panel.rows.id_column != "path" else 6)
        figure.colorbar(image, label="Power (dB)", pad=0.01)
    legend = {
        name: handle for axes in figure.axes for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if legend:
        figure.legend(legend.values(), legend, loc="outside lower right", ncols=4, frameon=False, markerscale=3)
    return figure


def _draw_spectrogram(axes: Axes, strip: _Strip) -> AxesImage:
    scale, bursts = strip.scale, strip.shown_bursts()
    image = scale.draw(axes, drawn_columns(bursts, scale.columns_db), strip.first, strip.end)
    scale.mark_tracker(axes, strip.body_bins(), strip.first)
    motion = measure_motion(bursts.reshape(-1, *bursts.shape[2:]), scale.radar, scale.burst_samples)
    if len(reached := motion.reach_share[motion.reach_share > 0]):
        scale.zoom(axes, max(BAND_MARGIN * np.quantile(reached, 0.98), 2 * NARROWEST_BINS / scale.bins))
    return image


def _draw_scalogram(axes: Axes, strip: _Strip) -> AxesImage:
    import torch

    from udoppler.data.windows import as_floats
    from udoppler.nn.features.scalogram import Scalogram
    from udoppler.nn.spectrum import NEPERS_PER_DB

    scale = strip.scale
    feature = Scalogram(scale.radar, Framing(burst_samples=scale.burst_samples, window_bursts=FEWEST_BURSTS))

    def strongest_db(bursts: Array) -> Array:
        return np.asarray(feature.columns(torch.tensor(as_floats(bursts))).amax(-1).numpy() / NEPERS_PER_DB)

    plane = drawn_columns(strip.shown_bursts(), strongest_db)
    extent = (*scale.extent(strip.first, strip.end)[:2], feature.scales[-1] + 0.5, 0.5)
    floor = max(np.median(plane) - FLOOR_BELOW_MEDIAN_DB, plane.min())
    image = axes.imshow(plane.T, POWER_COLOURS, aspect="auto", extent=extent, vmin=floor)
    axes.set(xlabel=scale.time_unit[1], ylabel="Wavelet scale (small is fast)")
    scale.mark_tracker(axes, strip.body_bins(), strip.first, feature.nearest_scale.numpy() + 1)
    return image


def _bars(axes: Axes, starts: Array, ends: Array, height: float, colour: str, name: str) -> None:
    if len(starts):
        axes.hlines(
            [height] * len(starts), starts, ends, colour, lw=6, transform=axes.get_xaxis_transform(), label=name
        )


def _mark_rows(axes: Axes, strip: _Strip, panel: Panel) -> None:
    rows, along_top, layout = strip.rows, axes.get_xaxis_transform(), strip.rows.layout
    firsts = layout.iloc[[own[0] for own in strip.recordings]]
    is_adjacent = (firsts["run"].diff() == 0) & (firsts["offset"].diff() == firsts["length"].shift())
    for border, follows in zip(strip.borders[1:-1], is_adjacent[1:], strict=True):
        axes.vlines(
            border * strip.scale.time_unit[0],
            0,
            1,
            "white",
            "dotted" if follows else "solid",
            lw=1,
            transform=along_top,
        )
    is_span = (layout["before"] + layout["after"] > 0).to_numpy()
    _bars(axes, strip.row_starts[is_span], strip.row_ends[is_span], 0.985, "#bbbbbb", "span")
    _bars(axes, strip.row_starts[panel.is_held_out], strip.row_ends[panel.is_held_out], 0.015, ORANGE, "held out")
    middles, (left, right) = (strip.row_starts + strip.row_ends) / 2, axes.get_xlim()
    in_view = np.flatnonzero((middles >= left) & (middles <= right))
    is_crowded, size = len(in_view) > MAX_NAMED_ROWS // 2, 9 if len(in_view) <= MAX_NAMED_ROWS // 2 else 6
    if rows.id_column != "path":
        for row in in_view[:: -(-len(in_view) // MAX_NAMED_ROWS) or 1]:
            axes.text(middles[row], 1.01, rows.table[rows.id_column][row], ha="center", size=size, transform=along_top)
    has_several_labels = rows.table["label"].nunique() > 1
    for row in in_view[: 8 * MAX_NAMED_ROWS]:
        text, colour = plain(rows.table["label"][row]) * (has_several_labels and not is_crowded), GREY
        if panel.verdicts:
            guess, is_right = panel.verdicts[int(row)]
            mark, colour = {True: ("✓", BLUE), False: ("✗", VERMILION), None: ("", GREY)}[is_right]
            text = mark if is_crowded and mark else f"{mark} {plain(guess)}".strip()
        if text:
            box = {"facecolor": colour, "edgecolor": "none", "pad": 2}
            axes.text(
                middles[row], 0.95, text, ha="center", va="top", c="white", size=size, bbox=box, transform=along_top
            )


def _mark_events(axes: Axes, strip: _Strip, events: pd.DataFrame) -> None:
    origin = events["path"].map(dict(zip(strip.rows.table[strip.rows.id_column], strip.origin, strict=True)))
    starts, ends = (np.asarray(events[edge] + origin, float) for edge in ("start", "end"))
    _bars(axes, starts, ends, 0.06, VERMILION, "event")
    left, right = axes.get_xlim()
    in_view = np.flatnonzero(((starts + ends) / 2 >= left) & ((starts + ends) / 2 <= right))
    for number in in_view if len(in_view) <= MAX_NAMED_ROWS // 2 else ():
        event = events.iloc[number]
        text = plain(event["label"]) + (f"\n{event['speed_m_s']:.2g} m/s" if pd.notna(event["speed_m_s"]) else "")
        middle = (starts[number] + ends[number]) / 2
        axes.text(middle, 0.09, text, ha="center", va="bottom", c="white", size=8, transform=axes.get_xaxis_transform())
