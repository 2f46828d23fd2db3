"""What a network relied on in one window.

Patches are hidden in the samples themselves, so the map works for any feature, ensemble or export.
"""

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Predictor

TIME_PATCHES, DOPPLER_PATCHES = 4, 8


def occupied_bins(columns_db: Array) -> Array:
    """The signed Doppler bins over which the patches are laid: the stretch that stands above the floor."""
    peaks = np.fft.fftshift(np.quantile(columns_db, 0.9, axis=0))
    raised = np.flatnonzero(peaks >= min(np.quantile(peaks, 0.25) + 5, peaks.max()))
    low, high = np.quantile(raised, [0.03, 0.97]).astype(int) + np.array([-DOPPLER_PATCHES, DOPPLER_PATCHES]) // 2
    return np.arange(max(low, 0), min(high + 1, len(peaks))) - len(peaks) // 2


def occlusion_map(predictor: Predictor, samples: Array, body_bins: Array, guess: int, bins: Array) -> Array:
    """(burst, Doppler): how far the log-odds of `guess` fall when the patch there sinks to the noise floor."""
    is_iq = samples.ndim == 3
    if is_iq:
        iq = samples.view(np.complex64)[..., 0]
        spectrum = np.fft.fft(iq - iq.mean(1, keepdims=True))
        noise = np.random.default_rng(0).standard_normal((*spectrum.shape, 2)) @ [1, 1j]
        floor = noise * np.quantile(np.abs(spectrum), 0.25) / np.quantile(np.abs(noise), 0.25)
    else:
        spectrum, floor = samples, np.median(samples)
    patch = np.zeros(spectrum.shape, int)
    for band, band_bins in enumerate(np.array_split(bins, DOPPLER_PATCHES)):
        patch[:, band_bins] = 1 + band * TIME_PATCHES + (np.arange(len(patch)) * TIME_PATCHES // len(patch))[:, None]
    numbers = np.arange(patch.max() + 1)[:, None, None]  # number 0 hides nothing
    hidden = np.where((patch == numbers) & (numbers > 0), floor, spectrum)
    if is_iq:
        hidden = (np.fft.ifft(hidden) + iq.mean(1, keepdims=True)).astype(np.complex64).view(np.float32)
    variants = hidden.astype(np.float32).reshape(len(numbers), *samples.shape)
    probabilities = predictor(variants, np.tile(body_bins, (len(numbers), 1)))[0].astype(float) + 1e-12
    log_odds = np.log(probabilities[:, guess] / np.delete(probabilities, guess, 1).sum(1))
    return np.asarray((log_odds[0] - log_odds)[patch])
