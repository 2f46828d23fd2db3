import numpy as np
import pytest
import scipy.signal
from helpers import noise, peak_hz, tone, write_toml, write_wav
from hypothesis import given
from hypothesis import strategies as st

import udoppler
from udoppler.core.radar import Radar
from udoppler.dsp.conform import Conformer, Match


@pytest.mark.parametrize(("carrier_hz", "rate_hz"), [(24e9, 4410), (60e9, 5000), (10e9, 1000)])
def test_another_radar_lands_on_the_same_speed_and_time(carrier_hz, rate_hz):
    want, have = Radar(pulse_rate_hz=1600, carrier_hz=24e9), Radar(pulse_rate_hz=rate_hz, carrier_hz=carrier_hz)
    time_s = np.arange(8 * rate_hz) / rate_hz
    speed_m_s = np.where(time_s < 4, 20, -30) * want.velocity_span_m_s / 128
    samples = np.exp(4j * np.pi * np.cumsum(speed_m_s) / rate_hz / have.wavelength_m).astype(np.complex64)
    bursts = np.concatenate(
        list(Conformer(Match(have, want, 128), "x").run(np.array_split(samples[:, None, None], 7)))
    ).reshape(-1, 128)
    peaks = np.abs(np.fft.fft(bursts)).argmax(1)
    assert (peaks[:48] == 20).all() and (peaks[50:] == 98).all()
    assert 98 <= len(peaks) <= 100


@given(st.sampled_from([0.3, 0.77, 1.2, 2.5]), st.lists(st.integers(0, 60), max_size=6))
def test_columns_are_retimed_as_numpy_interpolates_however_they_are_fed(ratio, cuts):
    have = Radar(kind="spectrogram", doppler_bins=16, burst_period_s=0.1)
    conformer = Conformer(Match(have, have.model_copy(update={"burst_period_s": 0.1 / ratio}), 1), "x")
    columns = noise((60, 1, 1, 16)).real.astype(np.float32)
    retimed = np.concatenate(list(conformer.run(np.split(columns, sorted(cuts)))))[:, 0, 0, 0, 3]
    times = (np.arange(round(60 * ratio)) + 0.5) / ratio - 0.5
    np.testing.assert_allclose(retimed, np.interp(times, np.arange(60), columns[:, 0, 0, 3]), atol=1e-5)


def test_frames_at_another_period_keep_their_times():
    have = Radar(pulse_rate_hz=1000, burst_pulses=16, burst_period_s=0.02, gates=2)
    conformer = Conformer(Match(have, have.model_copy(update={"burst_period_s": 0.025}), 16), "x")
    seconds = np.repeat(0.02 * np.arange(500), 32).reshape(-1, 2, 1).astype(np.complex64)
    frames = np.concatenate(list(conformer.run(np.array_split(seconds, 7))))
    np.testing.assert_allclose(frames[:, 0, 0, 0].real, 0.025 * np.arange(400), atol=0.0126)


@pytest.mark.parametrize(("rate_hz", "carrier_hz"), [(1600, 24), (1e12, None), (1600, 1e14)])
def test_absurd_axes_are_refused_at_once(model, rate_hz, carrier_hz):
    with pytest.raises(udoppler.InputError, match="cannot be brought"):
        model.watch(rate_hz, carrier_hz)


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
    with pytest.raises(udoppler.InputError, match="rate is not stated"):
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
