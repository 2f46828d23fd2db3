import numpy as np
import pytest
from helpers import noise, pairs, peak_hz, write_toml
from recorders import assert_reads, beats, described, refusal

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


CUBE = {"kind": "fmcw", "axes": ["chirp", "rx", "sample"], "pulse_rate_hz": RATE}
TIME_S = np.arange(RATE) / RATE


@pytest.mark.parametrize(("samples", "gate"), [(16, 5), (100, 1), (100, 49), (256, 77)])
def test_a_target_at_any_range_keeps_its_level_and_its_phase_between_receivers(tmp_path, samples, gate):
    np.save(described(tmp_path, **CUBE) / "a.npy", beats(TIME_S, gate=gate, samples=samples))
    dataset = assert_reads(tmp_path, 100, 1)
    assert (dataset.radar.sample_shape, dataset.radar.gates_add_up) == ((min(samples, 32), 4), True)
    line = np.fft.fft(dataset.signals(0), axis=0, norm="forward")[100]
    zone = abs(line[:, 0]).argmax()
    assert zone == pytest.approx(gate * min(32 / samples, 1), abs=1)
    np.testing.assert_allclose(
        line[zone] / line[zone, 0] * abs(line[zone, 0]), 200 * np.exp(-0.42j * np.pi * np.arange(4)), atol=2
    )


@pytest.mark.parametrize("sum_gates", [False, True])
def test_a_drifting_offset_does_not_bury_a_weak_target(tmp_path, sum_gates):
    echo = 8 * np.cos(2 * np.pi * (12 * np.arange(64) / 64 - 100 * TIME_S[:, None])) + 3 * noise((RATE, 64)).real
    np.save(described(tmp_path, **CUBE, sum_gates=sum_gates) / "a.npy", (2048 + 300 * TIME_S[:, None] + echo)[:, None])
    assert peak_hz(assert_reads(tmp_path, 100, 1)) == 100


def test_virtual_receivers_are_not_separated_again(tmp_path):
    settings = CUBE | {"axes": ["frame", "chirp", "rx", "sample"], "transmitters": 2, "frame_period_s": 0.05}
    np.save(described(tmp_path, **settings) / "a.npy", beats(TIME_S, receivers=8).reshape(20, 50, 8, 64))
    assert "receivers = 4" in refusal(tmp_path)
    for settled in ({"receivers": 4}, {"chirps_per_frame": 50}):
        assert assert_reads(described(tmp_path, **settings | settled), 100, 1).radar.channels == 8


def test_frames_of_an_unknown_period_get_a_notice(tmp_path, caplog):
    np.save(described(tmp_path, **CUBE, chirps_per_frame=50) / "a.npy", beats(TIME_S))
    with caplog.at_level("INFO", "udoppler"):
        udoppler.read(tmp_path)
    assert "frame_period_s" in caplog.text


def test_q_first_is_noticed_when_the_gates_are_given_and_noise_is_not(tmp_path):
    np.save(described(tmp_path, **CUBE, range_gates=[5, 20]) / "a.npy", 1j * beats(TIME_S).conj())
    assert "swap_iq = true" in refusal(tmp_path)
    for seed in range(4):
        np.save(described(tmp_path, **CUBE) / "a.npy", noise((200, 1, 64), seed))
        udoppler.read(tmp_path)


def test_glasgow_text_with_no_sweep_is_continuous_wave(tmp_path):
    lines = [f"{value.real:.0f}{value.imag:+.0f}i" for value in 2048 + 900 * np.exp(-0.03j * np.pi * np.arange(4000))]
    (tmp_path / "a.dat").write_text("\n".join(["5800000000", "1", "4", "0", *lines]))
    assert_reads(tmp_path / "a.dat", 60, 1)
