import numpy as np
import pytest
from helpers import noise, pairs, peak_hz, write_toml

import udoppler

LIGHT, CARRIER, BANDWIDTH, RATE = 299_792_458, 5.8e9, 400e6, 1000
RADAR = f"pulse_rate_hz = {RATE}\ncarrier_hz = {CARRIER}\n"


def chirps(time_s, samples=64, speed=1.5, start_m=6.0):
    """The beat signal of a walker, and of a far stronger wall, from the round-trip delay."""

    def echo(range_m):
        return np.exp(
            4j * np.pi * range_m[:, None] * (CARRIER + BANDWIDTH * (np.arange(samples) / samples - 0.5)) / LIGHT
        )

    return (
        200 * echo(start_m - speed * time_s)
        + 4000 * echo(np.full(len(time_s), 9.0))
        + 20 * noise((len(time_s), samples))
    )


def speed_of(path):
    dataset = udoppler.read(path)
    return peak_hz(dataset) * dataset.radar.wavelength_m / 2


@pytest.mark.parametrize("speed", [1.5, -0.8])
def test_cubes_of_two_shapes_give_the_walkers_speed(tmp_path, speed):
    write_toml(tmp_path, RADAR + 'kind = "fmcw"\naxes = ["sample", "chirp"]')
    for samples in (64, 100):
        np.save(tmp_path / f"{samples}.npy", chirps(np.arange(1024) / RATE, samples, speed).T)
        assert speed_of(tmp_path / f"{samples}.npy") == pytest.approx(speed, abs=0.03)


def test_a_given_range_picks_one_of_two_walkers(tmp_path):
    time_s = np.arange(1024) / RATE
    np.save(tmp_path / "a.npy", chirps(time_s, start_m=3) + chirps(time_s, speed=-1, start_m=10))
    for range_m, speed in (([1, 4], 1.5), ([9.5, 12], -1)):
        write_toml(
            tmp_path,
            RADAR + f'kind = "fmcw"\naxes = ["chirp", "sample"]\nbandwidth_hz = {BANDWIDTH}\nrange_m = {range_m}',
        )
        assert speed_of(tmp_path / "a.npy") == pytest.approx(speed, abs=0.03)


def test_transmitters_with_their_own_axis_are_not_separated_again(tmp_path):
    write_toml(tmp_path, RADAR + 'kind = "fmcw"\naxes = ["chirp", "tx", "sample"]\ntransmitters = 2\nchannel = 1')
    np.save(tmp_path / "a.npy", chirps(np.arange(2048) / RATE / 2).reshape(1024, 2, 64))
    assert speed_of(tmp_path / "a.npy") == pytest.approx(1.5, abs=0.03)


def write_capture(path, lanes, q_first, frame_period_s):
    """Eight frames of 128 loops of two transmitters, at four receivers, and then part of a ninth."""
    time_s = (frame_period_s * np.arange(9)[:, None] + np.arange(256) / RATE / 2).ravel()
    cube = chirps(time_s)[:, None] * np.exp(
        1j * (np.arange(4)[:, None] + 2 * (np.arange(len(time_s)) % 2)[:, None, None])
    )
    i, q = np.moveaxis(pairs(cube).round().astype("<i2"), -1, 0)[:: -1 if q_first else 1]
    if lanes == 2:
        words = np.stack([i[..., 0::2], i[..., 1::2], q[..., 0::2], q[..., 1::2]], -1)
    else:
        words = np.concatenate([i.transpose(0, 2, 1), q.transpose(0, 2, 1)], -1)
    path.write_bytes(words.tobytes()[:-1001])
    return RADAR + (
        f'format = "dca1000"\nlanes = {lanes}\nreceivers = 4\ntransmitters = 2\nsamples_per_chirp = 64\n'
        f"chirps_per_frame = 128\nframe_period_s = {frame_period_s}\n"
    )


@pytest.mark.parametrize("lanes", [2, 4])
@pytest.mark.parametrize("q_first", [False, True])
@pytest.mark.parametrize("frame_period_s", [0.128, 0.2])
def test_dca1000_capture_that_ends_in_mid_frame(tmp_path, lanes, q_first, frame_period_s):
    write_toml(tmp_path, write_capture(tmp_path / "a.bin", lanes, q_first, frame_period_s) + "swap_iq = true" * q_first)
    dataset = udoppler.read(tmp_path / "a.bin")
    frames = dataset.samples(0).T.reshape(8, 8, 128)
    assert np.abs(np.fft.fft(frames, 1024)).argmax(-1) == pytest.approx(
        1024 * 1.5 / dataset.radar.velocity_span_m_s, abs=1.5
    )
    assert dataset.radar.burst_pulses == (128 if frame_period_s > 0.128 else None)
    assert 1024 / dataset.radar.samples_per_s == pytest.approx(8 * frame_period_s)


def test_q_first_that_is_not_declared_is_not_guessed(tmp_path):
    write_toml(tmp_path, write_capture(tmp_path / "a.bin", 2, True, 0.128))
    with pytest.raises(udoppler.InputError, match="swap_iq = true"):
        udoppler.read(tmp_path / "a.bin")


def test_glasgow_text(tmp_path):
    lines = [f"{value.real:.0f}{value.imag:+.0f}i" for value in chirps(np.arange(1024) / RATE).ravel()]
    (tmp_path / "a.dat").write_text("\r\n".join(["5800000000", "1", "64", "400000000", *lines, ""]))
    assert speed_of(tmp_path / "a.dat") == pytest.approx(1.5, abs=0.03)
