"""The length of a burst and of a window, chosen from the data."""

import numpy as np

from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError
from udoppler.core.radar import Framing
from udoppler.core.recipe import Recipe

LONGEST_EVENT_S, LONGEST_EVENT_BURSTS = 12.0, 512


def choose_framing(dataset: Dataset, recipe: Recipe) -> Framing:
    """The recipe's burst and window where it sets them, else ones that suit the radar and the recordings."""
    radar = dataset.radar
    burst = recipe.burst_pulses or radar.natural_burst
    if burst != radar.natural_burst and (radar.burst_pulses or radar.kind == "spectrogram"):
        raise InputError(f"{dataset.source} comes in bursts or columns that cannot be recut. Do not set burst_pulses.")
    if not 1 <= burst <= 4096:
        raise InputError(f"{dataset.source} has bursts of {burst} pulses, past the limit of 4096. Check its axes.")
    usual = int(np.quantile(dataset.layout["length"], 0.1, method="lower")) // burst
    duration_s = usual * burst / radar.samples_per_s if radar.samples_per_s else 0
    if not dataset.symmetric and usual <= LONGEST_EVENT_BURSTS and duration_s <= LONGEST_EVENT_S:
        window = usual  # a short recording of one event, such as a fall, is seen whole
    else:
        window = 64 if usual >= 128 else min(usual, 32)
    return Framing(burst_samples=burst, window_bursts=recipe.window_bursts or radar.segment_bursts or max(window, 8))
