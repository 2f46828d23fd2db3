"""A whole data set, on another radar's axes."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from udoppler.core.cache_folder import cache_folder, writing_cache
from udoppler.core.console import log
from udoppler.core.dataset import PLACE_COLUMNS, Dataset
from udoppler.core.errors import InputError
from udoppler.core.front_end import FrontEnd
from udoppler.core.radar import Radar
from udoppler.core.store import Store
from udoppler.dsp.conform import Conformer, Match, assumptions

CHUNK_VALUES = 1 << 20


def through_front_end(dataset: Dataset, front_end: FrontEnd) -> Dataset:
    """`dataset` on the axes that a model takes."""
    if not front_end.framing.centres_short_rows:  # such a model never looks outside a row
        dataset = replace(dataset, layout=dataset.layout.assign(before=0, after=0))
    return align(dataset, front_end.radar, front_end.framing.burst_samples, sharp_filter=front_end.sharp_filter)


def align(
    dataset: Dataset, want: Radar, burst_samples: int, radars: Sequence[Radar] | None = None, sharp_filter: bool = True
) -> Dataset:
    """`dataset` as `want` would have recorded it. `radars` gives each row's own, where they differ."""
    radars = radars or [dataset.radar] * len(dataset)
    first_row = {radar: row for row, radar in reversed(list(enumerate(radars)))}
    matches = {radar: Match(radar, want, burst_samples) for radar in first_row}
    for radar, row in first_row.items():  # refuses before any long work
        Conformer(matches[radar], dataset.name(row) if len(first_row) > 1 else dataset.source)
    for notice in dict.fromkeys(filter(None, (assumptions(radar, want) for radar in first_row))):
        log.warning(notice)
    if all(match.changes_nothing for match in matches.values()):
        return dataset

    is_recut = any(match.hop != burst_samples for match in matches.values())
    grain = burst_samples if is_recut or want.burst_pulses else 1  # a row must start where a separate burst does
    before, length = (dataset.layout[name].to_numpy() for name in ("before", "length"))
    places, written = np.empty((4, len(dataset)), np.int64), 0
    with writing_cache():
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache_folder()) as file:  # mapped, so that memory stays flat
            for rows in dataset.rows_by_recording():
                samples, conformer = dataset.recording(rows[0]), Conformer(matches[radars[rows[0]]], "", sharp_filter)
                step, count = max(CHUNK_VALUES // samples[0].size, 1), 0
                for bursts in conformer.run(samples[at : at + step] for at in range(0, len(samples), step)):
                    file.write(np.ascontiguousarray(bursts).reshape(-1).data)
                    count += len(bursts) * burst_samples
                if not count:
                    raise InputError(f"{dataset.name(rows[0])} is shorter than one burst. Leave it out.")
                scale = burst_samples / conformer.samples_a_burst / grain
                start = np.minimum(np.round(before[rows] * scale) * grain, count - grain)
                end = np.clip(start + np.round(length[rows] * scale) * grain, start + grain, count)
                places[:, rows] = written + start, end - start, start, count - end
                written += count
            file.flush()
            part = np.memmap(file, conformer.nothing.dtype, "r", shape=(written, *want.sample_shape))
    layout = dataset.layout.assign(**dict(zip(PLACE_COLUMNS, places, strict=True)))
    radar = want.model_copy(update={"burst_pulses": burst_samples}) if is_recut else want
    return replace(dataset, layout=layout, store=Store([np.asarray(part)]), radar=radar)
