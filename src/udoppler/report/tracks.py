"""Pictures of a track: its spectrogram, its scalogram, and a window beside its shifts and flips."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from matplotlib.axes import Axes

from udoppler.core.arrays import Array
from udoppler.data.windows import FLIP_BITS, Framed, Windows, ranges
from udoppler.nn.features.scalogram import Scalogram
from udoppler.nn.flips import flip_body_bins, flip_samples
from udoppler.nn.spectrum import NEPERS_PER_DB
from udoppler.report.doppler import FLOOR_BELOW_MEDIAN_DB, DopplerAxes, pooled
from udoppler.report.style import BLUE, GREY, ORANGE, POWER_COLOURS, VERMILION, Picture, plain

MAX_COLUMNS = 4096
MAX_NAMED_ROWS = 40
BLOCK_BURSTS = 512

Verdicts = Sequence[tuple[str, bool | None]]


def _title(framed: Framed) -> str:
    table = framed.dataset.table
    labels = ", ".join(plain(label) for label in table["label"].unique()[:4] if label)
    return f"Track {plain(table['track'][0])}" + (f": {labels}" if labels else "")


def _columns(framed: Framed, transform: Callable[[Array], Array]) -> Array:
    """Every burst's column, pooled as it is made where the track is longer than a picture is wide."""
    rows, numbers = ranges(framed.bursts)
    factor = -(-len(rows) // MAX_COLUMNS)
    step = factor * -(-BLOCK_BURSTS // factor)
    parts = (slice(start, start + step) for start in range(0, len(rows), step))
    return np.concatenate([pooled(transform(framed.samples_at(rows[part], numbers[part])), factor) for part in parts])


def draw_track(framed: Framed, as_scalogram: bool, held_out: Array, verdicts: Verdicts | None) -> Picture:
    radar, bursts = framed.dataset.radar, int(framed.bursts.sum())
    scale = DopplerAxes(radar, framed.framing)
    figure = Picture((min(8 + bursts / 60, 16), 4.6), layout="constrained")
    axes, bins = figure.subplots(), framed.body_bins_at(*ranges(framed.bursts))
    if as_scalogram:
        feature = Scalogram(radar, framed.framing)
        plane = _columns(
            framed, lambda samples: feature.columns(torch.tensor(samples)).amax(-1).numpy() / NEPERS_PER_DB
        )
        extent = (0, bursts * scale.time_unit[0], feature.scales[-1] + 0.5, 0.5)
        floor = np.median(plane) - FLOOR_BELOW_MEDIAN_DB
        image = axes.imshow(plane.T, POWER_COLOURS, aspect="auto", extent=extent, vmin=max(floor, plane.min()))
        axes.set(xlabel=scale.time_unit[1], ylabel="Wavelet scale (small is fast)")
        scale.mark_tracker(axes, bins, feature.nearest_scale.numpy() + 1)
    else:
        image = scale.draw(axes, _columns(framed, scale.columns_db), bursts)
        scale.mark_tracker(axes, bins)
    figure.colorbar(image, label="Power (dB)", pad=0.01)
    _mark_rows(axes, framed, np.cumsum([0, *framed.bursts]) * scale.time_unit[0], held_out, verdicts)
    figure.suptitle(_title(framed))
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower right", ncols=2, frameon=False, markerscale=3)
    return figure


def _mark_rows(axes: Axes, framed: Framed, edges: Array, held_out: Array, verdicts: Verdicts | None) -> None:
    dataset, along_top = framed.dataset, axes.get_xaxis_transform()
    is_broken = framed.next_row[:-1] != np.arange(1, len(dataset))
    styles = ["solid" if broken else "dotted" for broken in is_broken]  # a solid border: not adjacent in time
    axes.vlines(edges[1:-1], 0, 1, "white", styles or "solid", linewidth=1, transform=along_top)  # type: ignore[arg-type]
    if held_out.any():
        spans = edges[:-1][held_out], edges[1:][held_out]
        axes.hlines([0.015] * held_out.sum(), *spans, ORANGE, linewidth=7, transform=along_top, label="validation")
    every, size = -(-len(dataset) // MAX_NAMED_ROWS), 9 if len(dataset) <= 12 else 6
    for row, middle in enumerate((edges[:-1] + edges[1:]) / 2):
        if dataset.id_column == "segment_id" and row % every == 0:
            axes.text(middle, 1.01, dataset.table["segment_id"][row], ha="center", size=size, transform=along_top)
        if verdicts:
            guess, is_right = verdicts[row]
            mark, colour = {True: ("✓ ", BLUE), False: ("✗ ", VERMILION), None: ("", GREY)}[is_right]
            text = mark + plain(guess) if len(dataset) <= 20 or not mark else mark.strip()
            box = {"facecolor": colour, "edgecolor": "none", "pad": 2}
            axes.text(middle, 0.94, text, ha="center", color="white", size=size, bbox=box, transform=along_top)


def draw_augmentations(framed: Framed) -> Picture:
    """The first window that can slide, as it is, at three shifts and under each flip."""
    row, window = int(framed.last_shift.argmax()), framed.framing.window_bursts
    shifts = [shift for shift in (window // 4, window // 2, 3 * window // 4) if shift <= framed.last_shift[row]]
    panels = {"As recorded": (0, 0)} | {f"Shift {shift}": (shift, 0) for shift in shifts}
    unused = "" if framed.dataset.symmetric else "\n(may change its class)"
    panels |= {f"Flip: {name}{unused}": (0, bits) for name, bits in FLIP_BITS.items()}
    shift, flips = np.array(list(panels.values())).T
    samples, bins = map(torch.tensor, framed.gather(Windows(np.full(len(panels), row), shift, flips)))
    samples = flip_samples(samples, torch.tensor(flips))
    bins = flip_body_bins(bins, torch.tensor(flips), framed.framing.burst_samples)
    scale = DopplerAxes(framed.dataset.radar, framed.framing)
    figure = Picture((2.2 * len(panels), 4), layout="constrained")
    row_of_axes = figure.subplots(1, len(panels), sharey=True)
    for axes, title, own, own_bins in zip(row_of_axes, panels, samples, bins, strict=True):
        scale.draw(axes, scale.columns_db(own.numpy()))
        scale.mark_tracker(axes, own_bins.numpy())
        axes.set_title(title, size=10)
        axes.label_outer()
    has_segments = framed.dataset.id_column == "segment_id"
    figure.suptitle(_title(framed) + (f", {framed.dataset.name(row)}" if has_segments else ""))
    return figure
