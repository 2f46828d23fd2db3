"""Dropouts: a burst in which the receiver stalled is blanked. The feature then bridges blank bursts."""

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.radar import SILENCE_DB

LARGEST_SAMPLE = {"c": 1e15, "f": 340.0}  # power must stay finite in float32
PARTS, SHORTEST_PART = 4, 16  # a quarter of a burst of equal samples comes from no receiver
EQUAL_WITHIN = 1e-6  # a resampler's rounding


def blank_value(samples: Array) -> float:
    """What I/Q, or a spectrogram in dB, holds where there is nothing."""
    return 0.0 if samples.dtype.kind == "c" else SILENCE_DB


def without_absurd_values(samples: Array) -> Array:
    """NaN and the like become blank, which makes one a glitch and a run of them a dropout."""
    values, limit = samples.view(np.float32), LARGEST_SAMPLE[samples.dtype.kind]
    if not values.size or (values.min() > -limit and values.max() < limit):
        return samples
    return np.where(np.abs(samples) < limit, samples, samples.dtype.type(blank_value(samples)))


def blank_dropouts(bursts: Array) -> Array:
    """Blanks, in place, those of (burst, sample, ...) that hold one, and says which are blank."""
    count, length = bursts.shape[:2]
    if bursts.dtype.kind != "c":
        return np.asarray(bursts.reshape(count, -1).max(1) <= SILENCE_DB)
    size = min(max(length // PARTS, SHORTEST_PART), length)
    parts = bursts[:, : length // size * size].reshape(count, length // size, size, -1)

    def are_equal(some: Array, first: Array) -> Array:
        return np.asarray((np.abs(some - first) <= EQUAL_WITHIN * np.abs(first)).all((-2, -1)))

    burst, part = np.nonzero(are_equal(parts[:, :, -1:], parts[:, :, :1]))  # few pass this, so the rest is cheap
    is_blank = np.zeros(count, bool)
    is_blank[burst[are_equal(parts[burst, part], parts[burst, part, :1])]] = True
    bursts[is_blank] = 0
    return is_blank
