from fractions import Fraction

import numpy as np
import pytest
import scipy.signal
from helpers import noise, peak_hz, tone, write_toml, write_wav
from hypothesis import given
from hypothesis import strategies as st

import udoppler
from udoppler.core.radar import Radar
from udoppler.dsp.conform import Conformer
from udoppler.dsp.resample import Resampler

RATIOS = [Fraction(1, 2), Fraction(1, 15), Fraction(2, 3), Fraction(16, 441), Fraction(8, 7)]


@given(st.sampled_from(RATIOS), st.lists(st.integers(0, 9000), max_size=12))
def test_resampler_matches_scipy_however_it_is_fed(ratio, cuts):
    samples = noise(9000).astype(np.complex64)
    whole = np.concatenate(list(Resampler(float(ratio)).run([samples])))
    np.testing.assert_array_equal(
        np.concatenate(list(Resampler(float(ratio)).run(np.split(samples, sorted(cuts))))), whole
    )
    expected = scipy.signal.resample_poly(samples, ratio.numerator, ratio.denominator, padtype="edge")
    np.testing.assert_allclose(whole, expected, atol=0.02)


@pytest.mark.parametrize(("carrier_hz", "rate_hz"), [(24e9, 4410), (60e9, 5000), (10e9, 1000)])
def test_another_radar_lands_on_the_same_speed_and_time(carrier_hz, rate_hz):
    want, have = Radar(pulse_rate_hz=1600, carrier_hz=24e9), Radar(pulse_rate_hz=rate_hz, carrier_hz=carrier_hz)
    time_s = np.arange(8 * rate_hz) / rate_hz
    speed_m_s = np.where(time_s < 4, 20, -30) * want.velocity_span_m_s / 128
    samples = np.exp(4j * np.pi * np.cumsum(speed_m_s) / rate_hz / have.wavelength_m).astype(np.complex64)
    bursts = np.concatenate(list(Conformer(have, want, 128, "x").run(np.array_split(samples, 7)))).reshape(-1, 128)
    peaks = np.abs(np.fft.fft(bursts)).argmax(1)
    assert (peaks[:48] == 20).all() and (peaks[50:] == 98).all()
    assert 98 <= len(peaks) <= 100


def test_a_recording_at_another_rate_scores_as_at_the_models_own(tmp_path, model, unseen):
    dataset = udoppler.read(unseen)[:32:4]
    for row in range(len(dataset)):
        write_wav(
            tmp_path / f"{row}.wav", scipy.signal.resample_poly(dataset.samples(row), 441, 64, padtype="edge"), 11025
        )
    np.testing.assert_allclose(model.predict(tmp_path)["p_human"], model.predict(dataset)["p_human"], atol=0.1)


def test_axes_that_cannot_be_matched_are_refused(tmp_path, model):
    with pytest.raises(udoppler.InputError, match="narrower range of speeds"):
        model.predict(write_wav(tmp_path / "slow.wav", tone(8000, 0.1), 400))
    np.save(tmp_path / "a.npy", tone(8000, 0.1))
    with pytest.raises(udoppler.InputError, match="pulse_rate_hz = 1600"):
        model.predict(tmp_path / "a.npy")


def test_mixed_rates_are_brought_to_one(tmp_path):
    for rate in (1000, 1500):
        write_wav(tmp_path / f"{rate}.wav", tone(4 * rate, 100 / rate), rate)
    dataset = udoppler.read(tmp_path)
    assert dataset.radar.pulse_rate_hz == 1000
    assert [peak_hz(dataset, row) for row in (0, 1)] == pytest.approx([100, 100], abs=0.3)


def test_spectrograms_of_another_size_are_interpolated(tmp_path):
    write_toml(tmp_path, 'axes = ["time", "doppler"]\nscale = "db"\nzero_doppler = "first"\nduration_s = 2')
    for name, size in (("a", 32), ("b", 32), ("c", 64)):
        np.save(tmp_path / f"{name}.npy", np.tile(30.0 * (np.arange(size) == 3 * size // 4), (size, 1)))
    dataset = udoppler.read(tmp_path)
    np.testing.assert_allclose(dataset.samples(2), dataset.samples(0))
