"""A whole track set, on another radar's axes."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from udoppler.core.console import log
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError
from udoppler.core.radar import Radar
from udoppler.core.store import Store
from udoppler.dsp.conform import Conformer, assumptions

CHUNK_SAMPLES = 1 << 20


def align(dataset: Dataset, want: Radar, burst_samples: int, radars: Sequence[Radar] | None = None) -> Dataset:
    """`dataset` as `want` would have recorded them. `radars` gives each row's own, where they differ."""
    radars = radars or [dataset.radar] * len(dataset)
    first_row = {radar: row for row, radar in reversed(list(enumerate(radars)))}
    named = {radar: dataset.name(row) if len(first_row) > 1 else dataset.source for radar, row in first_row.items()}
    unchanged = [Conformer(radar, want, burst_samples, name).changes_nothing for radar, name in named.items()]
    for notice in dict.fromkeys(filter(None, (assumptions(radar, want) for radar in named))):
        log.warning(notice)
    if all(unchanged):
        return dataset

    lengths = []
    with tempfile.TemporaryFile() as file:  # mapped, like the cache, so that memory stays flat
        for row, radar in enumerate(radars):
            samples = dataset.samples(row)
            step = CHUNK_SAMPLES if radar.kind == "iq" else len(samples)
            chunks = (samples[start : start + step] for start in range(0, len(samples), step))
            lengths.append(0)
            for chunk in Conformer(radar, want, burst_samples, dataset.name(row)).run(chunks):
                file.write(np.ascontiguousarray(chunk).data)
                lengths[-1] += len(chunk)
            if not lengths[-1]:
                raise InputError(f"{dataset.name(row)} is shorter than one burst. Leave it out.")
        file.flush()
        part = np.memmap(file, samples.dtype, "r", shape=(sum(lengths), *chunk.shape[1:]))
    layout = dataset.layout.assign(offset=np.cumsum(lengths) - lengths, length=lengths)
    is_recut = any(Conformer(radar, want, burst_samples, "").hop != burst_samples for radar in named)
    radar = want.model_copy(update={"burst_pulses": burst_samples}) if is_recut else want
    return replace(dataset, layout=layout, store=Store([np.asarray(part)[:, None, None]]), radar=radar)
