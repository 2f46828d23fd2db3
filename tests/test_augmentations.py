"""Each augmentation does what its name says, and nothing else."""

import numpy as np
import pytest
import torch
from helpers import as_window, noise, tone

from udoppler.core.front_end import Framing
from udoppler.core.radar import Radar
from udoppler.nn.augmentations import AUGMENTATIONS, Batch
from udoppler.nn.augmentations.level import MOST_FADED
from udoppler.nn.augmentations.warp import retime, scale_doppler
from udoppler.nn.made_up import made_up
from udoppler.nn.spectrum import BurstSpectrum

FRAMING = Framing(burst_samples=128, window_bursts=32)
SPECTRUM = BurstSpectrum(Radar(), FRAMING)
MADE_UP = made_up(SPECTRUM, 32)
WINDOWS, LINE, BURSTS = 200, 26, slice(12, 20)


def batch_of(samples, spectrum=SPECTRUM):
    columns = spectrum(as_window(samples)).repeat(WINDOWS, 1, 1, 1)
    return Batch(columns, torch.full((WINDOWS, 32), LINE), spectrum, MADE_UP, torch.Generator().manual_seed(0))


def augmented(name, strength):
    """Log power (window, burst, bin) before and after, of a line that is there for 8 bursts; and the batch."""
    is_on = np.isin(np.arange(4096) // 128, np.arange(32)[BURSTS])
    batch = batch_of(is_on * tone(4096, LINE / 128, level=0.05, noise_level=0) + 0.01 * noise(4096))
    before = batch.columns.clone()
    AUGMENTATIONS[name](batch, strength)
    return before[:, :, 0], batch.columns[:, :, 0], batch


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_strength_zero_changes_nothing(name):
    before, after, batch = augmented(name, 0)
    torch.testing.assert_close(after[..., np.arange(128) != 64], before[..., np.arange(128) != 64])
    assert (batch.body_bins == LINE).all()


def test_time_stretch_changes_the_length_and_keeps_the_middle():
    before, after, _ = augmented("time_stretch", 0.5)
    is_on = after[..., LINE] > before.max() - 1
    assert (is_on.sum(1).min(), is_on.sum(1).max()) == (4, 14)
    assert is_on[:, 15:17].all()


def test_time_shift_moves_the_line_and_keeps_its_length():
    before, after, _ = augmented("time_shift", 0.25)
    is_on = after[..., LINE] > before.max() - 1
    assert (is_on.sum(1) == 8).all()
    assert (is_on.int().argmax(1).min(), is_on.int().argmax(1).max()) == (4, 20)


def test_doppler_scale_moves_the_line_and_the_tracker_together():
    _, after, batch = augmented("doppler_scale", 0.3)
    lines = after[:, BURSTS].mean(1).argmax(1)
    assert (lines - batch.body_bins[:, 0]).abs().max() <= 1
    assert (lines.min(), lines.max()) == pytest.approx((LINE * np.exp(-0.3), LINE * np.exp(0.3)), abs=1)
    assert (lines == LINE).float().mean() == pytest.approx(0.44, abs=0.08)


def test_warps_by_known_amounts():
    pooled = BurstSpectrum(Radar(), FRAMING, rows=24, band_share=0.5)
    for spectrum, within in ((SPECTRUM, 0), (pooled, 1.5)):
        batch = batch_of(tone(4096, -20 / 128), spectrum)
        scale_doppler(batch, torch.full((WINDOWS, 1), 1.25))
        assert spectrum.centres[batch.columns.mean((0, 1, 2)).argmax()] == pytest.approx(-25, abs=within)
    batch.body_bins = torch.arange(32).repeat(WINDOWS, 1)
    retime(batch, 1, torch.full((WINDOWS, 1), 3.0))
    assert batch.body_bins[0, :6].tolist() == [29, 30, 31, 0, 1, 2]


def test_gain_adds_one_level_to_a_whole_window():
    before, after, _ = augmented("gain", 0.8)
    change = (after - before).flatten(1)
    assert change.std(1).max() < 1e-5 and 0.7 < change.abs().max() <= 0.8


def test_noise_raises_the_floor_of_its_share_and_leaves_the_target():
    before, after, _ = augmented("noise", 0.3)
    floor_rise = (after - before)[..., 40:].mean((1, 2))
    assert (floor_rise > 0).sum() == 60 and 1.2 < floor_rise.max() < 2.6
    assert (after - before)[:, BURSTS, LINE].abs().max() < 0.05


def test_fading_changes_the_target_and_leaves_the_noise():
    before, after, _ = augmented("fading", 0.25)
    between_knots = 0.75  # a blend of independent draws varies less than each
    assert (after - before)[:, BURSTS, LINE].std() == pytest.approx(between_knots * 0.25 * MOST_FADED, rel=0.2)
    assert (after - before)[..., 40:].abs().mean() < 0.06


def test_a_spur_is_one_steady_line():
    before, after, _ = augmented("spur", 0.5)
    rise = (after - before).mean(1)
    assert (rise.amax(1) > 0.3).float().mean() == pytest.approx(0.5, abs=0.1)
    assert (rise != 0).sum(1).max() <= 4 and rise.max() < 5


def test_hum_is_steady_and_alike_both_ways():
    before, after, _ = augmented("hum", 0.2)
    rise = (after - before).mean(1)
    hummed = rise[rise.amax(1) > 0]
    assert len(hummed) == 40 and hummed.max() > 8
    assert (hummed[:, 1:20] - hummed[:, -19:].flip(1)).abs().mean() < 0.15


def test_tracker_dropout_hides_the_tracker_of_its_share():
    before, after, batch = augmented("tracker_dropout", 0.3)
    assert torch.equal(before, after)
    assert (batch.body_bins == -1).all(1).float().mean() == pytest.approx(0.3, abs=0.08)


def test_range_shift_moves_only_the_centre_in_range():
    spectrum = BurstSpectrum(Radar(gates=3), FRAMING)
    before = spectrum(torch.randn(WINDOWS, 32, 128, 3, 1, 2))
    batch = Batch(before.clone(), torch.full((WINDOWS, 32), -1), spectrum, MADE_UP, torch.Generator().manual_seed(0))
    AUGMENTATIONS["range_shift"](batch, 0.5)
    change = batch.columns - before
    assert not change[:, :, [0, 2, 3]].any() and change[:, :, 1].std((1, 2)).max() < 1e-5
    assert change.any(3).any(2).any(1).float().mean() == pytest.approx(0.5, abs=0.1)
