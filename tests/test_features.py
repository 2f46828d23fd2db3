import numpy as np
import pytest
import pywt
import torch
from helpers import mafat_rows, noise, organisers_spectrogram, pairs, tone, tone_folder, write_mafat
from hypothesis import given
from hypothesis import strategies as st

import udoppler
from udoppler.core.radar import Framing, Radar
from udoppler.core.recipe import load_recipe
from udoppler.data.windows import Catalogue, Framed
from udoppler.nn.augmentations import AUGMENTATIONS, Batch
from udoppler.nn.augmentations.warp import doppler_scaled, retimed
from udoppler.nn.classifier import build_feature
from udoppler.nn.features.contrast import Contrast
from udoppler.nn.features.scalogram import WAVELETS, BurstWavelets
from udoppler.nn.flips import flip_body_bins, flip_samples
from udoppler.nn.spectrum import BurstSpectrum, suppress_glitches
from udoppler.simulation.scene import PULSE_RATE_HZ, WAVELENGTH_M
from udoppler.training.images import ImageSource

RADAR, FRAMING = Radar(), Framing(burst_samples=128, window_bursts=32)
NO_TRACKER = torch.full((1, 32), -1)


def window(samples):
    return torch.tensor(pairs(samples), dtype=torch.float32).view(1, 32, 128, 2)


@pytest.mark.parametrize("table", ["none", "heap", "mapped"])
def test_every_shift_and_flip_gives_the_organisers_spectrogram(tmp_path, monkeypatch, table):
    monkeypatch.setattr("udoppler.training.columns.BLOCK_VALUES", 1000)
    monkeypatch.setattr("udoppler.training.columns.HEAP_BYTES", 10**6 * (table == "heap"))
    bins = np.random.default_rng(0).choice([0, 1, 64, 125, 126, 127, 128], (2, 32))
    path, arrays = write_mafat(tmp_path, "Training Set V1", mafat_rows(1, 2), bins=bins)
    framed, recipe = Framed(udoppler.read(path), FRAMING), load_recipe("alexnet")
    source = ImageSource(framed, build_feature(recipe, RADAR, FRAMING), torch.device("cpu"), {})
    source.cache_columns(mirrored=True, most_s=0 if table == "none" else 1)
    assert bool(source.table) == (table != "none")
    catalogue = Catalogue(framed, "all", recipe.flips)
    windows = catalogue[np.arange(len(catalogue))]
    assert len(windows) == 33 * 4
    for image, row, shift, flips in zip(source.images(windows), windows.row, windows.shift, windows.flips, strict=True):
        part = slice(32 * row + shift, 32 * row + shift + 32)
        iq, marker = np.concatenate(arrays["iq_sweep_burst"], 1)[:, part], bins.ravel()[part]
        if flips & 1:
            iq, marker = iq.conj(), (128 - marker) % 128
        if flips & 2:
            iq, marker = iq[::-1, ::-1].conj(), marker[::-1]
        np.testing.assert_allclose(image[0], organisers_spectrogram(iq, marker), atol=1e-4)


def test_an_approaching_target_is_at_positive_doppler():
    range_m = 50 - 1.5625 * np.arange(4096) / PULSE_RATE_HZ
    columns = BurstSpectrum(RADAR, FRAMING)(window(np.exp(-4j * np.pi * range_m / WAVELENGTH_M)))
    assert (columns.argmax(2) == 20).all()


@pytest.mark.parametrize("body", [0, 64, 127, 128, 20])
@pytest.mark.parametrize("flips", [1, 2, 3])
def test_a_flip_moves_the_tone_and_its_marker_together(body, flips):
    samples, bins = tone(4096, 10 / 128), torch.full((1, 32), 10)
    samples[:128], bins[0, 0] = tone(128, body / 128), body
    flipped = flip_samples(window(samples), torch.tensor([flips]))[0].numpy() @ [1, 1j]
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
    ours = BurstWavelets(wavelet, scales, 128)(torch.tensor(pairs(iq), dtype=torch.float32)).numpy() / 2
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
    feature, samples = build_feature(load_recipe(recipe), RADAR, FRAMING), window(tone(4096, 0.2))
    clean = feature(feature.columns(samples), NO_TRACKER)
    samples[0, 5] = 0
    assert (feature(feature.columns(samples), NO_TRACKER) - clean)[..., 6:].abs().mean() < 0.05
    assert feature(feature.columns(0 * samples), NO_TRACKER).isfinite().all()


@given(st.floats(-6, 6), st.integers(18, 50), st.booleans())
def test_contrast_ignores_gain_and_direction_and_centres_the_body(log_gain, body, recedes):
    feature, samples = Contrast(RADAR, FRAMING, follow_body=True, approach=True, bins=32), tone(4096, body / 128)
    changed = (samples.conj() if recedes else samples) * 10**log_gain
    images = [feature(feature.columns(window(x)), NO_TRACKER) for x in (samples, changed)]
    torch.testing.assert_close(*images, atol=2e-3, rtol=0)
    assert images[0][0, 0].mean(1).argmax() == 16


def test_contrast_removes_clutter_and_keeps_a_target_inside_it():
    clutter = np.fft.ifft(noise((32, 128), 1) * 3 * (np.abs(np.fft.fftfreq(128, 1 / 128)) < 10)).ravel()
    feature = Contrast(RADAR, FRAMING, follow_body=True, approach=True, bins=32)
    profile = feature(feature.columns(window(clutter + tone(4096, 6 / 128))), NO_TRACKER)[0, 0].mean(1)
    assert profile.argmax() == 16
    assert profile[:12].abs().max() < 0.4


def test_a_weak_body_is_followed_past_a_stronger_spur():
    body = np.fft.ifft(noise((32, 128), 1) * 0.2 * (np.abs(np.arange(128) - 30) < 5)).ravel()
    feature = Contrast(RADAR, FRAMING, follow_body=True, approach=True, bins=32)
    position = feature(feature.columns(window(body + tone(4096, -0.3, level=0.005))), NO_TRACKER)[0, 1, 16, 0]
    assert 16 * position == pytest.approx(30, abs=2)


@given(st.integers(3, 12))
def test_folding_puts_a_speed_in_one_row_and_its_direction_in_the_channel(body):
    feature, samples = Contrast(RADAR, FRAMING, fold=True, bins=32), tone(4096, body / 128)
    coming, going = (feature(feature.columns(window(x)), NO_TRACKER)[0] for x in (samples, samples.conj()))
    assert coming[2].mean(1).argmax() == body
    torch.testing.assert_close(coming[[1, 0, 3, 2, 4]], going, atol=2e-3, rtol=0)


def batch_of(samples, bins):
    spectrum = BurstSpectrum(RADAR, FRAMING)
    return Batch(spectrum(window(samples)), bins, spectrum.white_noise(64), torch.Generator().manual_seed(0))


def test_warps_move_the_tone_and_the_tracker_together():
    batch = batch_of(tone(4096, -20 / 128), torch.full((1, 32), 108))
    faster = doppler_scaled(batch, torch.tensor([[1.25]]))
    assert (faster.columns.argmax(2) == 103).all()
    assert (faster.body_bins == 103).all()
    later = retimed(batch_of(tone(4096, 0.1), torch.arange(32)[None]), 1, torch.tensor([[3.0]]))
    assert later.body_bins[0, :6].tolist() == [29, 30, 31, 0, 1, 2]


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_an_augmentation_does_nothing_at_zero_and_something_at_one(name):
    batch = batch_of(tone(4096, 0.2), torch.full((1, 32), 26))
    idle, active = (AUGMENTATIONS[name](batch, strength) for strength in (0, 1))
    torch.testing.assert_close(idle.columns, batch.columns)
    assert active.columns.isfinite().all()
    assert not (torch.equal(active.columns, batch.columns) and torch.equal(active.body_bins, batch.body_bins))
