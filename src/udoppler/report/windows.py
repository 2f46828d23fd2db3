"""Pictures of single windows: what a network is shown, and a window beside its shifts and flips."""

from collections.abc import Sequence

import numpy as np
import torch
from matplotlib.axes import Axes

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.front_end import FrontEnd
from udoppler.data.windows import FLIP_BITS, Framed, Windows, as_floats
from udoppler.dsp.motion import measure_motion
from udoppler.nn.classifier import build_feature
from udoppler.nn.features.base import Feature
from udoppler.nn.features.contrast import Contrast
from udoppler.nn.flips import flip_body_bins, flip_columns, flip_pulses
from udoppler.nn.spectrum import bridge_blank_bursts
from udoppler.report.doppler import DopplerAxes
from udoppler.report.style import POWER_COLOURS, Picture
from udoppler.report.tracks import title_of

TICKS = 7


def _liveliest(framed: Framed, start_s: float | None, end_s: float | None) -> Windows:
    """The window around the loudest moment of the first row, or of the first one in that stretch."""
    dataset, framing = framed.dataset, framed.framing
    burst_s = DopplerAxes(dataset.radar, framing.burst_samples).time_unit[0]
    firsts = np.maximum((start_s or 0) / burst_s + framed.first_burst, 0).astype(int)
    ends = np.minimum((np.inf if end_s is None else end_s) / burst_s + framed.first_burst, framed.bursts)
    if not (ends > firsts).any():
        raise InputError(f"No row of {dataset.table['track'][0]} lies in that stretch. Choose another.")
    row = int(np.argmax(ends > firsts))
    motion = measure_motion(dataset.signals(row), dataset.radar, framing.burst_samples)
    loudest = firsts[row] + motion.loudness_db[firsts[row] : int(np.ceil(ends[row]))].argmax()
    shift = np.clip(loudest - framing.window_bursts // 2, framed.home_shift[row], framed.last_shift[row])
    return Windows.plain(np.array([row]), np.array([shift]))


def draw_inputs(tracks: Sequence[Framed], front_end: FrontEnd, start_s: float | None, end_s: float | None) -> Picture:
    """One line for each track, and one panel for each plane of the image."""
    feature, scale = (
        build_feature(front_end, front_end.images[0]),
        DopplerAxes(front_end.radar, front_end.framing.burst_samples),
    )
    lines = []
    for framed in tracks:
        window = _liveliest(framed, start_s, end_s)
        at = window.row[:, None], framed.burst_numbers(window)
        columns = feature.columns(torch.tensor(as_floats(framed.bursts_at(*at))))
        image = feature(
            bridge_blank_bursts(columns, feature.columns.power_planes), torch.tensor(framed.body_bins_at(*at))
        )
        lines.append((framed, int(window.shift[0] - framed.first_burst[window.row[0]]), _planes(feature, image[0])))
    count = len(lines[0][2])
    figure = Picture((max(3.2 * count, 9), 1.3 + 2.7 * len(lines)), layout="constrained")
    for part, (framed, first, planes) in zip(figure.subfigures(len(lines), squeeze=False)[:, 0], lines, strict=True):
        part.suptitle(title_of(framed.dataset), size=11)
        for axes, (name, plane) in zip(
            part.subplots(1, count, sharey=True, squeeze=False)[0], planes.items(), strict=True
        ):
            extent = (*scale.extent(first, first + plane.shape[1])[:2], -0.5, len(plane) - 0.5)
            axes.imshow(plane, POWER_COLOURS, aspect="auto", origin="lower", extent=extent, interpolation="nearest")
            axes.set_title(name, size=9)
            axes.set_xlabel(scale.time_unit[1])
            _label_rows(axes, feature, scale)
            axes.label_outer()
    facts = front_end.facts()
    figure.supxlabel("\n".join(f"{key}: {facts[key]}" for key in ("speeds", "window", "image")), size=8)
    return figure


def _planes(feature: Feature, image: torch.Tensor) -> dict[str, Array]:
    """Each as (row, burst). The two sides of a folded image are put back together."""
    if not isinstance(feature, Contrast):
        planes = image.amax(2)[0][None] if image.ndim == 4 else image
        return {f"channel {number + 1}": plane.numpy() for number, plane in enumerate(planes)}
    names = feature.plane_names
    sides = image[: len(names) * feature.sides].unflatten(0, (len(names), feature.sides))
    planes = torch.cat([sides[:, 1, 1:].flip(1), sides[:, 0]], 1) if feature.sides == 2 else sides[:, 0]
    return {name: plane.numpy() for name, plane in zip(names, planes, strict=True)}


def _label_rows(axes: Axes, feature: Feature, scale: DopplerAxes) -> None:
    if not isinstance(feature, Contrast):
        axes.set_ylabel("Row")
        return
    bins = feature.row_bins.numpy()
    bins = np.r_[-bins[len(bins) // 2 - 1 : 0 : -1], bins[: len(bins) // 2]] if feature.sides == 2 else bins
    rows = np.linspace(0, len(bins) - 1, TICKS).round().astype(int)
    axes.set_yticks(rows, [f"{shift:.3g}" for shift in bins[rows] * scale.doppler_unit[0]])
    axes.set_ylabel(scale.doppler_unit[1] + (", from the body's" if feature.follow_body else ""))


def draw_augmentations(framed: Framed) -> Picture:
    """The first window that can slide, as it is, at three shifts and under each flip."""
    dataset, row, window = framed.dataset, int(framed.last_shift.argmax()), framed.framing.window_bursts
    shifts = [shift for shift in (window // 4, window // 2, 3 * window // 4) if shift <= framed.last_shift[row]]
    panels = {"As recorded": (0, 0)} | {f"Shift {shift}": (shift, 0) for shift in shifts}
    unused = "" if dataset.symmetric else "\n(may change its class)"
    panels |= {f"Flip: {name}{unused}": (0, bits) for name, bits in FLIP_BITS.items()}
    scale = DopplerAxes(dataset.radar, framed.framing.burst_samples)
    figure = Picture((2.2 * len(panels), 4), layout="constrained")
    for axes, (title, (shift, flips)) in zip(figure.subplots(1, len(panels), sharey=True), panels.items(), strict=True):
        windows = Windows.plain(np.array([row]), framed.home_shift[[row]] + shift)
        at = windows.row[:, None], framed.burst_numbers(windows)
        bursts = torch.tensor(as_floats(framed.bursts_at(*at)))
        if dataset.radar.kind == "iq":
            bursts = torch.view_as_complex(flip_pulses(bursts, flips).contiguous())
        else:
            bursts = flip_columns(bursts, flips)
        scale.draw(axes, scale.columns_db(bursts[0].numpy()), 0, window)
        scale.mark_tracker(axes, flip_body_bins(torch.tensor(framed.body_bins_at(*at)), flips, scale.bins)[0].numpy())
        axes.set_title(title, size=10)
        axes.label_outer()
    figure.suptitle(title_of(dataset) + (f", {dataset.name(row)}" if dataset.id_column != "path" else ""))
    return figure
