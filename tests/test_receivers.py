"""Receivers whose noise is not flat, or that have one channel, on simulated walkers."""

import numpy as np
import pytest
import soundfile
import torch
from helpers import as_window, noise, pairs, tone
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

import udoppler
from udoppler.core.front_end import Framing
from udoppler.core.radar import Radar
from udoppler.nn.features.contrast import Contrast
from udoppler.nn.floors import roll_off
from udoppler.nn.presence import Detector
from udoppler.simulation.scene import PULSE_RATE_HZ, Site, record

RATE_HZ, FRAMING = 2 * PULSE_RATE_HZ, Framing(burst_samples=256, window_bursts=32)
RESPONSES = {
    "flat": lambda hz: 1,
    "sloping": lambda hz: (1 + 1j * hz / 300) ** -2,
    "cut off": lambda hz: np.where(np.abs(hz) < 750, 1, 3e-3),
}


def received(label, response, is_real, seed):
    """One window, at a site of its own."""
    rng = np.random.default_rng(seed)
    site = Site.draw(rng)
    spectrum = np.fft.fft(resample_poly(record(label, site, 2.56, rng.uniform(3, 12), rng) - site.dc_offset, 2, 1))
    hz = np.fft.fftfreq(len(spectrum), 1 / RATE_HZ)
    spectrum += np.fft.fft(noise(len(hz), seed)) * 2**0.5 * site.noise_level * (np.abs(hz) > RATE_HZ / 4)
    samples = np.fft.ifft(spectrum * RESPONSES[response](hz))
    return samples.real if is_real else samples


def windows(*signals):
    return as_window(np.array(signals))


@given(st.sampled_from(list(RESPONSES)), st.integers(8, 55), st.booleans())
def test_a_weak_body_is_found_under_any_low_pass(response, body, recedes):
    samples = tone(8192, (-body if recedes else body) / 256, body, level=0.005)
    samples = np.fft.ifft(np.fft.fft(samples) * RESPONSES[response](np.fft.fftfreq(8192, 1 / RATE_HZ)))
    feature = Contrast(Radar(), FRAMING, follow_body=True, approach=True, bins=32, flatten=True)
    image = feature(feature.columns(windows(samples)), torch.full((1, 32), -1))[0]
    assert 16 * image[1, 16, 0] == pytest.approx(body, abs=1)


def test_the_tail_of_wide_clutter_is_not_taken_for_a_low_pass():
    distance = torch.fft.fftfreq(256, 1 / 256).abs()
    clutter, low_pass = (1 + 3000 * (-distance / 5).exp()).log(), torch.where(distance < 40, 9.0, 0.0)
    fall = roll_off(torch.stack([clutter, low_pass]))
    assert clutter[32] > 1.5
    assert not fall[0].any()
    torch.testing.assert_close(low_pass + fall[1], torch.full((256,), 9.0))


@pytest.mark.parametrize("is_real", [False, True])
@pytest.mark.parametrize("response", RESPONSES)
def test_the_detection_test_tells_walkers_from_empty_scenes(response, is_real):
    detector = Detector(Radar(directionless=is_real), FRAMING)
    detector.measure_noise()
    empty, walkers = (
        (detector(windows(*(received(label, response, is_real, seed) for seed in range(40)))) > 0).float().mean()
        for label in ("empty", "human")
    )
    assert (empty <= 0.05, walkers >= 0.9) == (True, True), (empty, walkers)


def test_classes_that_do_not_stand_out_of_their_scene_are_not_overruled(tmp_path):
    for seed in range(12):
        (tmp_path / "ab"[seed % 2]).mkdir(exist_ok=True)
        scene = pairs(received("empty", "sloping", False, seed))
        soundfile.write(tmp_path / "ab"[seed % 2] / f"{seed}.wav", scene, RATE_HZ, "FLOAT")
    model = udoppler.train(tmp_path, steps=40)
    assert "empty" not in set(model.predict(tmp_path)["predicted"])


@pytest.mark.parametrize(("trained_on", "is_real"), [("flat", False), ("cut off", True)])
def test_default_works_behind_a_low_pass(tmp_path, trained_on, is_real):
    for seed in range(120):
        label = ("animal", "human")[seed % 2]
        path = tmp_path / ("train" if seed < 80 else "test") / label / f"{seed}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        samples = received(label, trained_on if seed < 80 else "cut off", is_real, seed)
        soundfile.write(path, samples if is_real else pairs(samples), RATE_HZ, "FLOAT")
    model = udoppler.train(tmp_path / "train", steps=120, split="none", settings={"batch_size": 32})
    if is_real:  # other tests export I/Q models
        model.export(tmp_path / "a.onnx")
        model = udoppler.load(tmp_path / "a.onnx")
    scores = udoppler.evaluate(model, tmp_path / "test")
    assert scores["auc"] > 0.85
    assert scores["presence"]["targets_found"] > 0.9
