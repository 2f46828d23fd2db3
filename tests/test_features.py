import numpy as np
import pytest
import pywt
import torch
from helpers import as_window, mafat_rows, noise, organisers_spectrogram, pairs, tone, tone_folder, write_mafat
from hypothesis import given
from hypothesis import strategies as st

import udoppler
from udoppler.core.front_end import Framing, FrontEnd
from udoppler.core.radar import Radar
from udoppler.core.recipe import load_recipe
from udoppler.data.windows import Catalogue, Framed
from udoppler.nn.axis import pooling
from udoppler.nn.classifier import build_feature
from udoppler.nn.features.contrast import Contrast
from udoppler.nn.features.scalogram import WAVELETS, BurstWavelets
from udoppler.nn.flips import flip_body_bins, flip_pulses
from udoppler.nn.spectrum import BurstSpectrum, bridge_blank_bursts, suppress_glitches
from udoppler.simulation.scene import PULSE_RATE_HZ, WAVELENGTH_M
from udoppler.training.images import ImageSource

RADAR, FRAMING = Radar(), Framing(burst_samples=128, window_bursts=32)
FRONT_END = FrontEnd(radar=RADAR, framing=FRAMING)
NO_TRACKER = torch.full((1, 32), -1)


def image_of(feature, bursts):
    return feature(bridge_blank_bursts(feature.columns(bursts), feature.columns.power_planes), NO_TRACKER)


@pytest.mark.parametrize("table", ["none", "heap", "mapped"])
def test_every_shift_and_flip_gives_the_organisers_spectrogram(tmp_path, monkeypatch, table):
    monkeypatch.setattr("udoppler.training.columns.BLOCK_VALUES", 1000)
    monkeypatch.setattr("udoppler.training.columns.HEAP_BYTES", 10**6 * (table == "heap"))
    bins = np.random.default_rng(0).choice([0, 1, 64, 125, 126, 127, 128], (2, 32))
    path, arrays = write_mafat(tmp_path, "Training Set V1", mafat_rows(1, 2), bins=bins)
    framed, recipe = Framed(udoppler.read(path), FRAMING), load_recipe("alexnet")
    source = ImageSource(framed, build_feature(FRONT_END, recipe.feature), torch.device("cpu"), {})
    source.cache_columns(mirrored=True, most_s=0 if table == "none" else 1)
    assert bool(source.table) == (table != "none")
    catalogue = Catalogue(framed, "all", recipe.flips)
    windows = catalogue[np.arange(len(catalogue))]
    assert len(windows) == 33 * 4
    for image, row, shift, flips in zip(
        source.plain(windows, windows.row)[0], windows.row, windows.shift, windows.flips, strict=True
    ):
        part = slice(32 * row + shift, 32 * row + shift + 32)
        iq, marker = np.concatenate(arrays["iq_sweep_burst"], 1)[:, part], bins.ravel()[part]
        if flips & 1:
            iq, marker = iq.conj(), (128 - marker) % 128
        if flips & 2:
            iq, marker = iq[::-1, ::-1].conj(), marker[::-1]
        np.testing.assert_allclose(image[0], organisers_spectrogram(iq, marker), atol=1e-4)


def test_an_approaching_target_is_at_positive_doppler():
    range_m = 50 - 1.5625 * np.arange(4096) / PULSE_RATE_HZ
    columns = BurstSpectrum(RADAR, FRAMING)(as_window(np.exp(-4j * np.pi * range_m / WAVELENGTH_M)))
    assert (columns.argmax(3) == 20).all()


@pytest.mark.parametrize("body", [0, 64, 127, 128, 20])
@pytest.mark.parametrize("flips", [1, 2, 3])
def test_a_flip_moves_the_tone_and_its_marker_together(body, flips):
    samples, bins = tone(4096, 10 / 128), torch.full((1, 32), 10)
    samples[:128], bins[0, 0] = tone(128, body / 128), body
    flipped = flip_pulses(as_window(samples), torch.tensor([flips]))[0, :, :, 0, 0].numpy() @ [1, 1j]
    marker = flip_body_bins(bins, torch.tensor([flips]), 128)[0].numpy()
    np.testing.assert_array_equal(np.abs(np.fft.fft(flipped)).argmax(1), marker % 128)
    assert marker[-1 if flips & 2 else 0] == (-body % 128 if flips & 1 else body)


def test_data_that_is_not_symmetric_is_never_flipped(tmp_path):
    dataset = udoppler.read(tone_folder(tmp_path))
    images, labels = next(udoppler.batches(dataset, "alexnet", batch_size=96))
    assert ((images[:, 0].mean(2).argmax(1) < 63) == labels.bool()).all()


@pytest.mark.parametrize("wavelet", WAVELETS)
def test_scalogram_matches_pywavelets(wavelet):
    iq, scales = noise((3, 128)), (1, 2, 2.5, 3, 4, 5, 6, 7, 8)
    expected = np.abs(pywt.cwt((np.hanning(128) * iq)[:, 1:-1], scales, wavelet)[0]).transpose(1, 0, 2)
    ours = BurstWavelets(wavelet, scales, 128)(as_window(iq.ravel(), 3))[0].numpy() / 2
    np.testing.assert_allclose(np.exp(ours), expected, rtol=1e-3, atol=1e-6)


@given(st.lists(st.integers(0, 127), min_size=1, max_size=12, unique=True), st.floats(3, 1e12))
def test_glitches_are_removed_and_other_samples_kept(places, size):
    clean = tone(128, 0.1, level=0.02) + 0.3
    broken = clean.copy()
    broken[places] += size
    mended = torch.complex(*suppress_glitches(*torch.tensor(pairs(broken).T, dtype=torch.float32))).numpy()
    assert np.abs(mended - clean).max() < 0.08
    np.testing.assert_allclose(np.delete(mended, places), np.delete(clean, places), atol=1e-6)


@pytest.mark.parametrize("recipe", ["default", "base-cnn", "scalogram"])
def test_a_dead_burst_leaves_the_rest_of_the_image_alone(recipe):
    feature, samples = build_feature(FRONT_END, load_recipe(recipe).feature), as_window(tone(4096, 0.2))
    clean = image_of(feature, samples)
    samples[0, 5] = 0
    assert (image_of(feature, samples) - clean)[..., 6:].abs().mean() < 0.05
    assert image_of(feature, 0 * samples).isfinite().all()


@given(st.floats(-6, 6), st.integers(18, 50), st.booleans())
def test_contrast_ignores_gain_and_direction_and_centres_the_body(log_gain, body, recedes):
    feature, samples = Contrast(RADAR, FRAMING, follow_body=True, approach=True, bins=32), tone(4096, body / 128)
    changed = (samples.conj() if recedes else samples) * 10**log_gain
    images = [image_of(feature, as_window(x)) for x in (samples, changed)]
    torch.testing.assert_close(*images, atol=2e-3, rtol=0)
    assert images[0][0, 0].mean(1).argmax() == 16


def test_contrast_removes_clutter_and_keeps_a_target_inside_it():
    clutter = np.fft.ifft(noise((32, 128), 1) * 3 * (np.abs(np.fft.fftfreq(128, 1 / 128)) < 10)).ravel()
    feature = Contrast(RADAR, FRAMING, follow_body=True, approach=True, bins=32)
    profile = image_of(feature, as_window(clutter + tone(4096, 6 / 128)))[0, 0].mean(1)
    assert profile.argmax() == 16
    assert profile[:12].abs().max() < 0.4


def test_a_weak_body_is_followed_past_a_stronger_spur():
    body = np.fft.ifft(noise((32, 128), 1) * 0.2 * (np.abs(np.arange(128) - 30) < 5)).ravel()
    feature = Contrast(RADAR, FRAMING, follow_body=True, approach=True, bins=32)
    position = image_of(feature, as_window(body + tone(4096, -0.3, level=0.005)))[0, 1, 16, 0]
    assert 16 * position == pytest.approx(30, abs=2)


@given(st.integers(3, 12))
def test_folding_puts_a_speed_in_one_row_and_its_direction_in_the_channel(body):
    feature, samples = Contrast(RADAR, FRAMING, fold=True, bins=32), tone(4096, body / 128)
    coming, going = (image_of(feature, as_window(x))[0] for x in (samples, samples.conj()))
    assert coming[2].mean(1).argmax() == body
    torch.testing.assert_close(coming[[1, 0, 3, 2, 4]], going, atol=2e-3, rtol=0)


@given(st.integers(16, 1100), st.integers(8, 40), st.floats(0.01, 1))
def test_a_pooled_axis_loses_no_bin_and_keeps_their_order(bins, rows, band_share):
    weights, centres = pooling(bins, rows, band_share)
    np.testing.assert_allclose(weights.sum(0), 1, atol=1e-5)
    assert (weights.sum(1) > 0).all() and len(centres) < 2 * rows
    assert (np.diff(np.fft.fftshift(centres)) > 0).all()
    np.testing.assert_allclose(weights[-np.arange(bins)][:, -np.arange(len(centres))], weights, atol=1e-6)


@given(st.sampled_from([0, 3, 6, 20]), st.floats(-4, 4))
def test_a_notch_and_the_gain_leave_the_rest_of_the_image_alone(notch, log_gain):
    radar, framing = Radar(kind="spectrogram", doppler_bins=128), Framing(burst_samples=1, window_bursts=32)
    feature = Contrast(radar, framing, rows=32, fold=True)
    decibels = torch.tensor(20 * np.log10(np.abs(noise((1, 32, 1, 1, 1, 128)))), dtype=torch.float32)
    decibels[:, 10:20, ..., 40:44] += 30
    changed = decibels + 20 * log_gain
    changed[..., np.r_[-notch:0, 0:notch]] = -300
    clean, notched = (image_of(feature, values)[0, :4, 24:] for values in (decibels, changed))
    assert clean.max() > 2.5
    torch.testing.assert_close(notched, clean, atol=0.2, rtol=0)


@given(st.integers(0, 23), st.integers(0, 23))
def test_a_target_is_as_strong_at_any_range_and_its_range_is_kept(gate, other_gate):
    feature = Contrast(Radar(gates=24), FRAMING, rows=64, fold=True)
    images = []
    for own in (gate, other_gate):
        samples = 0.01 * noise((4096, 24))
        samples[:, own] += tone(4096, 10 / 128, noise_level=0)
        images.append(
            image_of(feature, torch.tensor(pairs(samples)).float().view(1, 32, 128, 24, 1, 2))[0, :, 10].mean(1)
        )
    first, second = (image.tolist() for image in images)
    assert first[2] == pytest.approx(second[2], abs=0.02)
    assert first[4] - second[4] == pytest.approx(4 * (gate - other_gate) / 23, abs=0.02)


@given(st.floats(-3, 3))
def test_the_phase_between_receivers_is_kept(radians):
    samples = tone(4096, 10 / 128, noise_level=0)[:, None] * np.exp([0, 1j * radians]) + 0.01 * noise((4096, 2))
    columns = BurstSpectrum(Radar(channels=2), FRAMING)(torch.tensor(pairs(samples)).float().view(32, 128, 1, 2, 2))
    assert torch.atan2(columns[:, -1, 10], columns[:, -2, 10]).mean() == pytest.approx(radians, abs=0.02)
