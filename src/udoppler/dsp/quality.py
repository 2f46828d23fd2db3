"""Signs of a faulty receiver in a stretch of I/Q samples."""

from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array

BLOCK_SAMPLES = 64
GLITCH_DEVIATIONS = 15.0
DEAD_RATIO = 0.02  # of the other channel's deviation
OFFSET_DEVIATIONS = 3.0


@dataclass(frozen=True)
class Quality:
    has_offset: bool
    has_glitches: bool
    has_dead_channel: bool
    has_dropouts: bool


def measure_quality(samples: Array) -> Quality:
    """Each block is judged against its own median, so that a target coming near is no glitch."""
    size = min(BLOCK_SAMPLES, len(samples))
    blocks = samples[: len(samples) // size * size].reshape(-1, size)
    ranked = np.sort(np.stack([blocks.real, blocks.imag]))  # (channel, block, sample)
    centre, spread = ranked[..., size // 2], (ranked[..., size * 3 // 4] - ranked[..., size // 4]) / 2
    extreme = np.maximum(ranked[..., -1] - centre, centre - ranked[..., 0])
    typical, scale = spread.mean(1), np.maximum(spread.sum(0), spread.sum(0).mean() / 2)
    return Quality(
        has_offset=bool(np.hypot(*centre.mean(1)) > OFFSET_DEVIATIONS * typical.sum()),
        has_glitches=bool((extreme.max(0) > GLITCH_DEVIATIONS * scale).any()),
        has_dead_channel=bool(typical.min() < DEAD_RATIO * typical.max()),
        has_dropouts=bool((extreme == 0).all(0).any()),
    )
