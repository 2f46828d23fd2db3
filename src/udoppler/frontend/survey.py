"""What a sample of each class's rows shows: where and when things move, and the spectrum on average."""

from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.dataset import PLACE_COLUMNS, Dataset
from udoppler.dsp.marks import Mark, find_marks
from udoppler.dsp.motion import STIRRING_DB, USUAL_BURST_S, Motion, burst_power, measure_motion

ROWS_A_CLASS, FEWEST_ROWS_A_CLASS, ROWS_IN_ALL = 48, 4, 240
VALUES_IN_ALL, VALUES_A_ROW = 1 << 25, 1 << 27
PROFILE_BURSTS = 128
FEWEST_BURSTS = 16
MOSTLY = 0.85


@dataclass(frozen=True)
class Look:
    """One row. `marks` are in its own bursts."""

    row: int
    motion: Motion
    marks: list[Mark]
    profile: Array  # mean power in each Doppler bin

    @property
    def moves(self) -> bool:
        return bool(self.marks) or bool((self.motion.stir_db > STIRRING_DB).mean() > 0.5)


@dataclass(frozen=True)
class Survey:
    dataset: Dataset
    burst_samples: int
    burst_s: float  # a usual one, where the rate is unknown
    classes: dict[str, list[Look]]

    @property
    def moving_classes(self) -> set[str]:
        """Those that stand out of their scene in nearly every row."""
        return {name for name, looks in self.classes.items() if np.mean([look.moves for look in looks]) >= MOSTLY}


def survey(dataset: Dataset) -> Survey:
    """Each class gets the same share of the effort, however rare it is."""
    radar, labels = dataset.radar, dataset.table["label"].to_numpy()
    burst = radar.natural_burst
    while not radar.burst_pulses and burst > 16 and dataset.layout["length"].median() < FEWEST_BURSTS * burst:
        burst //= 2
    burst_s = burst / radar.samples_per_s if radar.samples_per_s else USUAL_BURST_S
    names, classes = dataset.classes or sorted(set(labels)), {}
    most_rows = int(np.clip(ROWS_IN_ALL // len(names), FEWEST_ROWS_A_CLASS, ROWS_A_CLASS))
    values = dataset.layout["length"].to_numpy() * int(np.prod(radar.sample_shape))
    # Content decides which rows are seen, so that their order in the table does not.
    order = np.lexsort((dataset.layout["before"], dataset.layout["content"]))
    for name in names:
        rows = order[(labels[order] == name) & (dataset.layout["length"].to_numpy()[order] >= burst)]
        rows = rows[np.unique(np.linspace(0, len(rows), most_rows, endpoint=False).astype(int))] if len(rows) else rows
        is_affordable = np.cumsum(values[rows]) <= VALUES_IN_ALL / len(names)
        if chosen := rows[is_affordable | (np.arange(len(rows)) < FEWEST_ROWS_A_CLASS)].tolist():
            classes[name] = [look_at(dataset, row, burst, burst_s) for row in chosen]
    return Survey(dataset, burst, burst_s, classes)


def look_at(dataset: Dataset, row: int, burst: int, burst_s: float) -> Look:
    """A span is measured amid some of its recording, which shows the scene without the target."""
    offset, length, before, after = (int(dataset.layout[name].iloc[row]) for name in PLACE_COLUMNS)
    count = min(length, max(VALUES_A_ROW // int(np.prod(dataset.radar.sample_shape)), burst)) // burst
    lead, tail = (min(side // burst, count) for side in (before, after))
    samples = dataset.store.read(offset - lead * burst, (lead + count + tail) * burst)
    motion = measure_motion(samples, dataset.radar, burst)[lead : lead + count]
    bursts = samples.reshape(-1, burst, *samples.shape[1:])[lead : lead + count]
    profile = burst_power(bursts[:: -(-count // PROFILE_BURSTS)], dataset.radar).mean(0, dtype=np.float64)
    return Look(row, motion, find_marks(motion, burst_s), profile)
