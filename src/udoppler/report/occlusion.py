"""What a network relied on in one window.

Patches are hidden in the samples themselves, so the map works for any feature, ensemble or export.
"""

from collections.abc import Callable

import numpy as np

from udoppler.core.arrays import Array

TIME_PATCHES, DOPPLER_PATCHES = 4, 6
BATCH_VALUES = 1 << 23


def occupied_rows(columns_db: Array) -> Array:
    """The rows of a picture over which the patches are laid: the stretch that stands above the floor."""
    peaks = np.quantile(np.nan_to_num(columns_db, nan=-300), 0.9, axis=0)
    raised = np.flatnonzero(peaks >= min(np.quantile(peaks, 0.25) + 5, peaks.max()))
    low, high = np.quantile(raised, [0.03, 0.97]).astype(int) + np.array([-4, 4])
    return np.arange(max(low, 0), min(high + 1, len(peaks)))


def occlusion_map(predict: Callable[[Array], Array], bursts: Array, guess: int, bins: Array, both_ways: bool) -> Array:
    """(burst, Doppler): how far the log-odds of `guess` fall when the patch there sinks to the noise floor.

    `predict` gives probabilities for windows like `bursts`, which is (burst, sample, *sample_shape). The patches
    cover the signed `bins`, and for a real signal their mirror images too.
    """
    is_iq = bursts.dtype.kind == "c"
    floor: Array | np.floating
    if is_iq:
        offset = bursts.mean(1, keepdims=True)
        spectrum = np.fft.fft(np.moveaxis(bursts - offset, 1, -1))
        noise = np.fft.fft(np.random.default_rng(0).standard_normal(spectrum.shape, np.float32))
        floor = noise * np.float32(np.quantile(np.abs(spectrum), 0.25) / np.quantile(np.abs(noise), 0.25))
    else:
        spectrum, floor = bursts, np.median(bursts)
    patch = np.zeros((len(bursts), spectrum.shape[-1]), int)
    for band, own_bins in enumerate(np.array_split(bins, DOPPLER_PATCHES)):
        numbers = 1 + band * TIME_PATCHES + np.arange(len(patch)) * TIME_PATCHES // len(patch)
        patch[:, np.r_[own_bins, -own_bins] if both_ways else own_bins] = numbers[:, None]
    spread = patch.reshape(len(patch), *[1] * (spectrum.ndim - 2), -1)

    def hiding(number: int) -> Array:
        hidden = np.where((spread == number) & (number > 0), floor, spectrum)  # number 0 hides nothing
        return np.asarray(np.moveaxis(np.fft.ifft(hidden), -1, 1) + offset if is_iq else hidden, bursts.dtype)

    groups = np.array_split(np.arange(patch.max() + 1), min(1 + patch.max() * bursts.size // BATCH_VALUES, patch.max()))
    probabilities = np.concatenate([predict(np.stack(list(map(hiding, own)))) for own in groups]).astype(float) + 1e-12
    log_odds = np.log(probabilities[:, guess] / np.delete(probabilities, guess, 1).sum(1))
    return np.asarray((log_odds[0] - log_odds)[patch])
