"""The front end, fitted to a training set."""

import math

import numpy as np

from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError
from udoppler.core.front_end import (
    MAX_BURST_SAMPLES,
    MAX_WINDOW_BURSTS,
    MAX_WINDOW_VALUES,
    MIN_WINDOW_BURSTS,
    Framing,
    FrontEnd,
)
from udoppler.core.radar import Radar
from udoppler.core.recipe import Recipe
from udoppler.frontend.band import choose_band
from udoppler.frontend.survey import Survey, survey
from udoppler.frontend.window import choose_window_s, faint_window_s

HEADROOM = 1.6  # of the band: what decimation leaves, for a target faster than any in training
SHORTEST_DECIMATED_BURST = 256
FEWEST_BURSTS, SHORTEST_BURST = 24, 32  # a short window gets shorter bursts, down to this many pulses
MOST_COLUMNS = 128


def fit_front_end(dataset: Dataset, recipe: Recipe, seen: Survey | None = None) -> FrontEnd:
    """All but its images. The recipe counts only where it sets the burst or the window."""
    seen = seen or survey(dataset)
    band_share, why_band = choose_band(seen, dataset.radar)
    if dataset.reading.max_speed_m_s or dataset.reading.decimation:
        factor, why_band = 1, f"{why_band}, within the limit in dataset.toml"
    else:
        factor = _decimation(dataset.radar, band_share)
    radar = dataset.radar
    if factor > 1 and radar.pulse_rate_hz:
        radar = radar.model_copy(update={"pulse_rate_hz": radar.pulse_rate_hz / factor})
    window_s, why_window = choose_window_s(dataset, seen)
    if is_faint := (faint_s := faint_window_s(dataset, seen)) > window_s:
        window_s, why_window = faint_s, "some classes are too faint to show in less"
    window_samples = round(window_s / seen.burst_s * seen.burst_samples) // factor
    framing = _framing(radar, recipe, window_samples, is_faint, dataset.source)
    if recipe.window_bursts or radar.segment_bursts:
        why_window = "as the recipe asks" if recipe.window_bursts else "one segment"
    return FrontEnd(
        reading=dataset.reading,
        radar=radar,
        band_share=min(band_share * factor, 1.0),
        framing=framing,
        reasons={"speeds": why_band, "window": why_window},
    )


def _decimation(radar: Radar, band_share: float) -> int:
    """An audio or SDR rate is lowered, as far as that shortens the bursts and stays well clear of the band."""
    if radar.kind != "iq" or radar.burst_pulses or not radar.pulse_rate_hz:
        return 1
    return max(int(min(1 / (HEADROOM * band_share), radar.coherent_pulses / SHORTEST_DECIMATED_BURST)), 1)


def _framing(radar: Radar, recipe: Recipe, window_samples: int, is_faint: bool, source: str) -> Framing:
    burst = radar.natural_burst
    if radar.kind == "spectrogram" or radar.burst_pulses:
        if recipe.burst_pulses not in (None, burst):
            raise InputError(f"{source} comes in bursts or columns that cannot be recut. Do not set burst_pulses.")
        if radar.kind == "spectrogram" and not recipe.window_bursts and window_samples > MOST_COLUMNS:
            burst = window_samples // (MOST_COLUMNS // 2)
    elif recipe.burst_pulses:
        burst = recipe.burst_pulses
    elif not recipe.window_bursts:
        if is_faint:  # a longer burst lifts slow motion out of the noise
            burst = min(2 * burst, MAX_BURST_SAMPLES)
        while window_samples < FEWEST_BURSTS * burst and burst > SHORTEST_BURST:
            burst //= 2
    if burst > MAX_BURST_SAMPLES:
        raise InputError(f"{source} has bursts of {burst}, past the limit of {MAX_BURST_SAMPLES}. Check its axes.")
    most_bursts = min(MAX_WINDOW_VALUES // (2 * burst * math.prod(radar.sample_shape)), MAX_WINDOW_BURSTS)
    measured = int(np.clip(window_samples // burst, MIN_WINDOW_BURSTS, max(most_bursts, MIN_WINDOW_BURSTS)))
    bursts = recipe.window_bursts or radar.segment_bursts or measured
    if bursts > most_bursts:
        raise InputError(
            f"A window of {source} would hold more than the limit of {MAX_WINDOW_VALUES:,} values. "
            "Set a smaller `window_bursts`, or fewer `range_gates` in dataset.toml."
        )
    return Framing(burst_samples=burst, window_bursts=bursts)
