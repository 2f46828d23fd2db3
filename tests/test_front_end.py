"""What reaches the network holds whatever tells the classes apart."""

import json

import numpy as np
import pytest
import torch
from helpers import noise, run, tone, tone_folder, write_toml, write_wav
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import stft
from torch.nn import functional

import udoppler

RATE_HZ, SAMPLES, TAKES = 1000, 4096, 16
TIME = np.arange(SAMPLES) / SAMPLES


def echo(rng, shift, width=0.01, moment=0.5):
    """A band of shifts, in cycles a sample, that swells at one moment. It stands 25 dB over the noise in its band."""
    is_inside = np.abs(np.fft.fftfreq(SAMPLES) - shift) < width
    band = np.fft.ifft(noise(SAMPLES, rng.integers(1 << 30)) * is_inside, norm="ortho")
    return 18 * band * np.exp(-(((TIME - moment) / 0.12) ** 2))


def scene(rng, difference, shift, shared, is_second):
    """(sample, gate, channel). Both classes have a slow motion, `shared` times as strong as the one that differs."""
    gates, channels = (4 if difference == "gate" else 1), (2 if difference == "phase" else 1)
    samples = noise((SAMPLES, gates, channels), rng.integers(1 << 30)) + shared * echo(rng, 0.05)[:, None, None]
    changes = {
        "band": {"shift": shift - 0.05 * np.sign(shift)},
        "sign": {"shift": -shift},
        "width": {"width": 0.04},
        "moment": {"moment": 0.8},
    }
    own = echo(rng, **({"shift": shift} | (changes.get(difference, {}) if is_second else {})))
    phases = np.exp(1j * np.arange(channels) * (1 if is_second else -1))
    samples[:, 3 * (is_second and gates > 1)] += own[:, None] * phases
    return samples


def as_spectrogram(samples, has_notch):
    """(time, gate, channel, Doppler) magnitudes, zero Doppler first."""
    magnitudes = np.abs(stft(samples, nperseg=64, noverlap=0, return_onesided=False, boundary=None, axis=0)[2])
    magnitudes[np.arange(-2, 3)] *= not has_notch
    return np.moveaxis(magnitudes, (0, -1), (-1, 0))


@settings(max_examples=36)
@given(
    st.sampled_from(["band", "sign", "width", "moment", "gate", "phase"]),
    st.sampled_from(["iq", "spectrogram", "notched"]),
    st.integers(16, 45),
    st.sampled_from([-1, 1]),
    st.integers(-6, 4),
    st.sampled_from([0, 3]),
)
def test_the_image_tells_apart_classes_that_differ_in_one_place(
    tmp_path_factory, difference, kind, percent, sign, decade, shared
):
    folder, rng = tmp_path_factory.mktemp("classes"), np.random.default_rng([percent, decade + 6])
    kind = "iq" if difference == "phase" else kind
    for number in range(2 * TAKES):
        samples = scene(rng, difference, sign * percent / 100, shared, number % 2) * 10 ** (decade + rng.uniform(-1, 1))
        (folder / "ab"[number % 2]).mkdir(exist_ok=True)
        values = samples if kind == "iq" else as_spectrogram(samples, kind == "notched")
        np.save(folder / "ab"[number % 2] / f"{number}.npy", values)
    iq = f'axes = ["time", "range", "channel"]\npulse_rate_hz = {RATE_HZ}'
    drawn = (
        'kind = "spectrogram"\naxes = ["time", "range", "channel", "doppler"]\nscale = "linear"\nzero_doppler = "first"'
    )
    write_toml(folder, iq if kind == "iq" else drawn)

    dataset = udoppler.read(folder)
    images, labels = map(torch.cat, zip(*udoppler.OrderedBatches(dataset, "default", like=dataset), strict=True))
    patches = functional.adaptive_avg_pool2d(images, (None, 4)).reshape(2, TAKES, -1)  # (class, recording, patch)
    assert labels.view(2, -1).tolist() == [[0] * (len(labels) // 2), [1] * (len(labels) // 2)]
    # A linear rule on the few patches that differ most in half of the recordings must sort all the others.
    (deviation, mean), tried = torch.std_mean(patches[:, ::2], 1), patches[:, 1::2]
    effect = (mean[1] - mean[0]) / (deviation.norm(dim=0) + 0.02)
    best = effect.abs().topk(8).indices
    votes = (tried - mean.mean(0))[..., best] @ effect[best]
    assert votes[0].max() < 0 < votes[1].min()


def write_passes(folder, shifts_hz, rate=16000, hum=0.0, seconds=3):
    time_s = np.arange(seconds * rate) / rate
    swell = np.exp(-(((time_s - seconds / 2) / 0.3) ** 2))
    for number, shift_hz in enumerate(shifts_hz):
        samples = 0.05 * swell * np.exp(2j * np.pi * shift_hz * time_s) + tone(len(time_s), 0.45, number, hum, 0.002)
        write_wav(folder / f"at{shift_hz}" / f"{number}.wav", samples, rate)
    write_toml(folder, "carrier_hz = 24e9")
    return folder


def highest_hz(model):
    front_end = model.card.front_end
    return front_end.band_share * front_end.radar.pulse_rate_hz / 2


def test_one_rare_fast_class_sets_the_band_and_a_steady_line_does_not(tmp_path):
    slow = udoppler.train(write_passes(tmp_path / "slow", [100, 300] * 8, hum=0.05), steps=1)
    fast = udoppler.train(write_passes(tmp_path / "fast", [100, 300] * 8 + [2400] * 2), steps=1)
    assert 300 < highest_hz(slow) < 800
    assert 2400 < highest_hz(fast) < 4000


def test_motion_beyond_the_models_band_gets_a_notice(tmp_path, caplog):
    model = udoppler.train(write_passes(tmp_path / "slow", [100, 300] * 4), steps=1)
    caplog.clear()
    model.predict(write_passes(tmp_path / "alike", [200]))
    assert not caplog.text
    model.predict(write_passes(tmp_path / "fast", [3000]))
    assert "m/s" in caplog.text


@pytest.mark.parametrize(("rate", "chunk"), [(4000, 100), (4000, 10**6), (16000, 1000)])
def test_a_stream_gets_that_notice_too_however_it_is_cut(tmp_path, caplog, rate, chunk):
    model = udoppler.train(write_passes(tmp_path / "slow", [100, 300] * 4, 4000), steps=1)
    for shift_hz in (200, 1500):
        recording = udoppler.read(write_passes(tmp_path / f"{shift_hz}", [shift_hz], rate))
        samples = recording.samples(0)
        caplog.clear()
        list(model.watch(rate).run(np.split(samples, range(chunk, len(samples), chunk))))
        assert ("outside the model's band" in caplog.text) == (shift_hz == 1500)


def test_the_window_does_not_jump_with_the_length_of_the_clips(tmp_path):
    windows_s = []
    for seconds in (11.9, 12.2):
        card = udoppler.train(tone_folder(tmp_path / f"{seconds}", samples=int(1000 * seconds), count=3), steps=1).card
        windows_s.append(card.framing.window_bursts * card.front_end.burst_s)
    assert windows_s[0] == pytest.approx(windows_s[1], rel=0.1)


@pytest.mark.parametrize(("swells", "symmetric", "is_long"), [(0, True, True), (0, False, False), (9, True, False)])
def test_a_class_that_goes_on_and_does_not_stand_out_gets_a_long_window(tmp_path, swells, symmetric, is_long):
    for number in range(8):
        moments = np.linspace(0.1, 0.9, 9 if number % 2 else swells)
        rng, samples = np.random.default_rng(number), noise(3 * SAMPLES, number)
        for moment in moments:
            start = int(moment * len(samples))
            samples[start : start + 512] += 3 * echo(rng, 0.1, 0.05)[1792:2304]
        write_wav(tmp_path / ("sits", "walks")[number % 2] / f"{number}.wav", 0.005 * samples, 300)
    write_toml(tmp_path, f"carrier_hz = 5.8e9\nsymmetric = {str(symmetric).lower()}")
    front_end = udoppler.train(tmp_path, steps=1, split="none").card.front_end
    assert (front_end.framing.window_bursts * front_end.burst_s > 11) == is_long


def test_a_file_and_a_pipe_are_read_as_the_training_data_was(tmp_path):
    udoppler.train(tone_folder(tmp_path / "data", toml="swap_iq = true"), steps=60, split="none").save(
        tmp_path / "model"
    )
    bare = write_wav(tmp_path / "bare" / "a.wav", tone(8192, 0.2))
    assert udoppler.load(tmp_path / "model").predict(bare)["predicted"].tolist() == ["up"]
    piped = run("watch", tmp_path / "model", "-", input=bare.read_bytes(), text=False).stdout
    assert {json.loads(line)["predicted"] for line in piped.splitlines()} == {"up"}


def test_a_recording_is_recognised_after_its_carrier_is_named(tmp_path):
    folder = write_passes(tmp_path, [100, 300] * 3, rate=48000, seconds=2)
    write_toml(folder, "")
    model = udoppler.train(folder, steps=1, split="none")
    write_toml(folder, "carrier_hz = 61e9")
    assert udoppler.evaluate(model, folder)["trained_on"]["rows"] == 6


def test_other_channels_than_the_models_are_refused(tmp_path):
    for name, channels in (("two", 2), ("three", 3)):
        for number in range(4):
            (tmp_path / name / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
            np.save(tmp_path / name / "ab"[number % 2] / f"{number}.npy", noise((SAMPLES, channels), number))
        write_toml(tmp_path / name, f'axes = ["time", "channel"]\npulse_rate_hz = {RATE_HZ}')
    model = udoppler.train(tmp_path / "two", steps=1, split="none")
    with pytest.raises(udoppler.InputError, match=r"3 channels.* 2"):
        model.predict(tmp_path / "three")


def test_a_strong_spur_is_no_body(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(8):
        body = sum(echo(rng, 0.1 + 0.05 * (number % 2), 0.03, moment) for moment in (0.2, 0.5, 0.8))
        samples = 0.0003 * body + tone(SAMPLES, -0.3, number, level=0.002, noise_level=0.002)
        write_wav(tmp_path / "ab"[number % 2] / f"{number}.wav", samples)
    walkers = udoppler.read(tmp_path)
    images, _ = next(udoppler.batches(walkers, "default", **{"feature.follow_body": True, "labelled_flips": "none"}))
    speeds = images[:, -1].mean((1, 2))  # the last channel holds each row's shift
    assert (speeds > 0).float().mean() > 0.9


def test_classes_that_differ_only_in_speed_are_told_apart(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(48):
        shift = (0.15, 0.2)[number % 2]
        samples = 0.002 * (echo(rng, shift, 0.1 * shift, rng.uniform(0.3, 0.7)) + noise(SAMPLES, number))
        write_wav(tmp_path / ("train" if number < 24 else "test") / "ab"[number % 2] / f"{number}.wav", samples)
    model = udoppler.train(tmp_path / "train", steps=150, split="none", settings={"batch_size": 32})
    assert udoppler.evaluate(model, tmp_path / "test")["balanced_accuracy"] > 0.85


def test_a_rotor_that_is_a_little_louder_one_way_is_no_travelling_body(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(8):
        shift = (0.15, 0.3)[number % 2]
        blades = [np.roll(2 * echo(rng, shift) + echo(rng, -shift), at) for at in range(0, SAMPLES, SAMPLES // 4)]
        write_wav(
            tmp_path / "ab"[number % 2] / f"{number}.wav", 0.002 * (sum(blades) + noise(SAMPLES, number)), RATE_HZ
        )
    card = udoppler.train(tmp_path, steps=1, split="none").card
    assert not card.front_end.images[0]["follow_body"]
