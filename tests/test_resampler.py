import numpy as np
import pytest
import scipy.signal
from helpers import noise, write_wav
from hypothesis import given
from hypothesis import strategies as st
from recorders import assert_reads, described, scene

import udoppler
from udoppler.core.settings import Settings
from udoppler.dsp.resample import FLAT_SHARE, Resampler

RATIOS = [1 / 2, 1 / 15, 1 / 300, 2 / 3, 16 / 441, 8 / 7]


def resampled(ratio, chunks, sharp=True):
    return np.concatenate(list(Resampler(ratio, sharp).run(chunks)))


@given(st.sampled_from([1, *RATIOS]), st.booleans(), st.lists(st.integers(0, 40000), max_size=8))
def test_any_cuts_and_any_shape_give_the_same_samples(ratio, sharp, cuts):
    samples = noise((40000, 2, 1)).astype(np.complex64)
    samples[20000] = np.inf
    whole = resampled(ratio, [samples], sharp)
    np.testing.assert_array_equal(resampled(ratio, np.split(samples, sorted(cuts)), sharp), whole)
    np.testing.assert_allclose(whole[:, 1, 0], resampled(ratio, [samples[:, 1, 0]], sharp), atol=1e-6)
    assert 0 < (~np.isfinite(whole[:, 0])).sum() < 80


@pytest.mark.parametrize("ratio", RATIOS)
def test_a_tone_within_the_band_keeps_its_level_and_time(ratio):
    turns = -FLAT_SHARE / 2 * min(ratio, 1)
    out = resampled(ratio, [np.exp(2j * np.pi * turns * np.arange(60000))])
    np.testing.assert_allclose(out[40:-40], np.exp(2j * np.pi * turns / ratio * np.arange(len(out)))[40:-40], atol=1e-3)


@pytest.mark.parametrize("beyond", [1.04, 1.1, 1.5, 2.1, 7.3])
def test_a_strong_tone_beyond_the_band_leaves_no_ghost(beyond):
    out = resampled(1 / 15, [np.exp(1j * np.pi * beyond / 15 * np.arange(30000))])
    assert 20 * np.log10(np.abs(out[40:-40]).max()) < -85


def test_no_band_is_cut_unless_it_is_asked_for_or_beyond_sound(tmp_path, caplog):
    assert (
        assert_reads(write_wav(tmp_path / "a.wav", scene(20000, 1, 48000), 48000), 20000, 1).radar.pulse_rate_hz
        == 48000
    )
    scene(5000, 0.1, 1e6).tofile(described(tmp_path, pulse_rate_hz=1e6, carrier_hz=2.4e9) / "a.cf32")
    with caplog.at_level("INFO", "udoppler"):
        assert 680 <= assert_reads(tmp_path / "a.cf32", 5000, 0.1).radar.velocity_span_m_s < 700
    assert "±340 m/s" in caplog.text


def test_the_first_releases_reading_keeps_its_filter(tmp_path):
    np.save(described(tmp_path, pulse_rate_hz=48000) / "a.npy", samples := noise(30000))
    dataset = udoppler.read(tmp_path, defaults=Settings(channel=0, sum_gates=True, max_speed_m_s=10))
    np.testing.assert_allclose(
        dataset.samples(0), scipy.signal.resample_poly(samples, 1, 15, padtype="edge"), atol=2e-3
    )


def test_a_receiver_tuned_beside_the_carrier_is_noticed_and_put_right(tmp_path, caplog):
    settings = {"pulse_rate_hz": 240000, "carrier_hz": 2.4e9}
    scene(20100, 1, 240000).tofile(described(tmp_path, **settings) / "a.cf32")
    with caplog.at_level("INFO", "udoppler"):
        udoppler.read(tmp_path)
    assert "+20000 Hz" in caplog.text and "tuned_hz" in caplog.text
    assert_reads(described(tmp_path, **settings, tuned_hz=2.4e9 - 20e3), 100, 1)
