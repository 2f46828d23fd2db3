"""Signs of a faulty receiver in a stretch of I/Q samples."""

from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array

BLOCK_SAMPLES = 64
GLITCH_DEVIATIONS = 15.0
DEAD_RATIO = 0.02  # of the other channel's deviation
OFFSET_DEVIATIONS = 3.0
COPY_RATIO = 3e-4  # of the signal's deviation: a difference this small is rounding
DITHER_RATIO, DITHER_STEPS = 0.03, 4.0  # dither is small against the signal, and a few quantisation steps deep


@dataclass(frozen=True)
class Quality:
    has_offset: bool
    has_glitches: bool
    has_dead_channel: bool
    has_dropouts: bool


def measure_quality(samples: Array) -> Quality:
    """Of the liveliest gate and channel.

    Each block is judged against its own median, so that a target coming near is no glitch.
    """
    signals = samples.reshape(len(samples), -1)
    samples = signals[:, signals.var(0).argmax()]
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


def is_one_real_signal(samples: Array) -> bool | None:
    """Whether I and Q hold one signal between them: copies, or a signal and silence. None if too quiet to tell.

    A receiver's noise is independent in I and Q, so true I/Q varies in every direction of the plane.
    """
    samples = samples[np.isfinite(samples)].astype(np.complex128)
    changes = np.diff(samples)
    if len(samples) < 3 or not changes.any():
        return None
    (minor, major), (minor_change, major_change) = _principal_deviations(samples), _principal_deviations(changes)
    if minor < COPY_RATIO * major or minor_change < DEAD_RATIO * major_change:
        return True
    steps = np.abs(changes.view(np.float64))
    if minor > DITHER_STEPS * steps[steps > 0].min():
        return False
    return True if minor < DITHER_RATIO * major else None


def _principal_deviations(samples: Array) -> tuple[float, float]:
    """Along the directions of the plane in which they vary least and most."""
    centred = samples - samples.mean()
    power, lopsided = np.vdot(centred, centred).real, abs(centred @ centred)
    return (max(power - lopsided, 0) / len(samples) / 2) ** 0.5, ((power + lopsided) / len(samples) / 2) ** 0.5
