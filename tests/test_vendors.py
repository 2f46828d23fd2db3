"""TI, Infineon and Acconeer recordings, which need no dataset.toml."""

import json

import h5py
import numpy as np
import pytest
from helpers import noise
from recorders import (
    RATE,
    assert_reads,
    beats,
    capture_words,
    chirp_times,
    described,
    in_packets,
    refusal,
    studio_log,
    ti_cfg,
    write_a121,
    write_infineon,
)  # fmt: skip

import udoppler

LAYOUT = {"format": "dca1000", "lanes": 2, "receivers": 4, "samples_per_chirp": 64, "chirps_per_frame": 32}
LAYOUT |= {"pulse_rate_hz": RATE, "frame_period_s": 0.05}
CUBE = beats(chirp_times(10, 32, 0.05, RATE))
CAPTURE = capture_words(CUBE).tobytes()


@pytest.mark.parametrize(("name", "write"), [("radar.cfg", ti_cfg), ("a_LogFile.txt", studio_log)])
@pytest.mark.parametrize(
    "mode",
    [
        {},
        {"q_first": True},
        {"is_real": True},
        {"lanes": 4, "receivers": 2},
        {"lanes": 4, "is_real": True},
        {"bits": 12},
    ],
)
def test_a_capture_is_read_by_the_file_beside_it(tmp_path, name, write, mode):
    cube = beats(chirp_times(10, 64, 0.05, 2 * RATE), receivers=mode.get("receivers", 4))
    data = capture_words(cube, **{key: value for key, value in mode.items() if key not in ("receivers", "bits")})
    (data.view("<u2") & 2 ** mode.get("bits", 16) - 1).tofile(tmp_path / "a.bin")
    (tmp_path / name).write_text(write(**mode))
    dataset = assert_reads(tmp_path, 100, 0.5)
    assert (dataset.radar.channels, dataset.radar.burst_pulses) == (2 * cube.shape[1], 32)
    assert (dataset.radar.carrier_hz, dataset.reading.bandwidth_hz) == pytest.approx((78.1e9, 1.6e9), rel=1e-3)
    assert np.abs(dataset.signals(0)).max() == pytest.approx(200 / 2**15 / (1 + mode.get("is_real", 0)), rel=0.1)


def test_the_60_ghz_band_and_a_loop_of_one_transmitter(tmp_path):
    capture_words(beats(chirp_times(10, 64, 0.05, 2 * RATE))).tofile(tmp_path / "a_Raw_0.bin")
    (tmp_path / "a_LogFile.txt").write_text(studio_log((1, 1), chip="IWR6843"))
    (tmp_path / "other_LogFile.txt").write_text(studio_log())
    radar = assert_reads(tmp_path, 100, 0.5).radar
    assert (radar.carrier_hz, radar.pulse_rate_hz, radar.channels) == pytest.approx((61.1e9, 2 * RATE, 4), rel=1e-3)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"x.cfg": ti_cfg(), "y.cfg": ti_cfg((1,))}, "x.cfg, y.cfg"),
        ({"x.cfg": ti_cfg().replace("frameCfg", "%")}, "x.cfg lacks"),
        ({"x.cfg": ti_cfg().replace("-1 0 1 0", "-1 1 1 0")}, "headers"),
    ],
)
def test_doubtful_settings_beside_a_capture_are_refused(tmp_path, files, cause):
    (tmp_path / "a.bin").write_bytes(CAPTURE)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cause in refusal(tmp_path)
    assert_reads(described(tmp_path, **LAYOUT), 100, 0.5)


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    (described(folder := tmp_path_factory.mktemp("capture"), **LAYOUT) / "a.bin").write_bytes(CAPTURE)
    return udoppler.read(folder).signals(0)


@pytest.mark.parametrize("packets", [None, "14 bytes", "10 bytes"])
def test_a_split_capture_is_one_recording_with_or_without_packet_headers(tmp_path, intact, packets):
    data = CAPTURE
    if packets:
        ordered = in_packets(CAPTURE, with_size=packets == "14 bytes")
        data = b"".join([*ordered[:5], ordered[6], ordered[5], *ordered[7:]])
    for number, part in enumerate([data[:100001], data[100001:200000], data[200000:]]):
        (described(tmp_path, **LAYOUT) / f"a_Raw_{number}.bin").write_bytes(part)
    np.testing.assert_array_equal(assert_reads(tmp_path, 100, 0.5).signals(0), intact)
    assert "continues a_Raw_0.bin" in refusal(tmp_path / "a_Raw_1.bin")


def test_captures_that_are_only_numbered_stay_apart(tmp_path):
    for number in range(2):
        (described(tmp_path, **LAYOUT) / f"walk_{number}.bin").write_bytes(CAPTURE)
    assert len(udoppler.read(tmp_path)) == 2


@pytest.mark.parametrize("is_filled", [False, True])
def test_chirps_that_lost_a_packet_are_exact_zeros(tmp_path, intact, is_filled):
    filled = CAPTURE[: 20 * 1456] + bytes(1456) + CAPTURE[21 * 1456 :]
    (described(tmp_path, **LAYOUT) / "a.bin").write_bytes(
        filled if is_filled else b"".join(in_packets(CAPTURE, lost=[20]))
    )
    signals = udoppler.read(tmp_path).signals(0)
    assert np.flatnonzero(~signals.any((1, 2))).tolist() == [28, 29]
    np.testing.assert_allclose(signals[32:, 5], intact[32:, 5], atol=1e-4)


@pytest.mark.parametrize("bits", [12, 14])
def test_narrow_words_are_sign_extended_unasked(tmp_path, intact, bits):
    (np.frombuffer(CAPTURE, "<u2") & 2**bits - 1).tofile(described(tmp_path, **LAYOUT) / "a.bin")
    np.testing.assert_array_equal(udoppler.read(tmp_path).signals(0), intact)


@pytest.mark.parametrize("lanes", [2, 4])
def test_real_words_that_are_not_declared_are_asked_about(tmp_path, lanes):
    capture_words(CUBE, lanes, is_real=True).tofile(described(tmp_path, **LAYOUT | {"lanes": lanes}) / "a.bin")
    assert "real = true" in refusal(tmp_path)
    assert_reads(described(tmp_path, **LAYOUT | {"lanes": lanes}, real=True), 100, 0.5)


@pytest.mark.parametrize("lanes", [2, 4])
def test_an_empty_scene_with_offsets_is_not_taken_for_real(tmp_path, lanes):
    capture_words(300 - 90j + 5 * noise((32, 4, 64)), lanes).tofile(
        described(tmp_path, **LAYOUT | {"lanes": lanes}) / "a.bin"
    )
    assert len(udoppler.read(tmp_path).signals(0)) == 32


def test_infineon_folders_are_recordings(tmp_path):
    for label, hz in (("towards", 100), ("away", -200)):
        folder = write_infineon(tmp_path / label / "take", hz)
        (folder / "Labels_00").mkdir()
        np.save(folder / "Labels_00/label.npy", np.arange(99))
    for path in (folder, folder / "RadarIfxAvian_00", folder / "RadarIfxAvian_00/radar.npy"):
        radar = assert_reads(path, -200).radar
        assert (radar.carrier_hz, radar.channels, radar.burst_period_s) == (60e9, 3, 0.05)
    assert udoppler.read(described(folder, channel=1)).radar.channels == 1
    (folder / "dataset.toml").unlink()
    table = udoppler.read(tmp_path).table
    assert table[["path", "label"]].to_numpy().tolist() == [["away/take", "away"], ["towards/take", "towards"]]


def test_an_infineon_chirp_that_falls_keeps_its_sign_and_a_wrong_config_is_refused(tmp_path):
    assert_reads(write_infineon(tmp_path, -100, band_hz=(62e9, 58e9)), 100)
    np.save(tmp_path / "RadarIfxAvian_00/radar.npy", np.ones((4, 3, 16, 64), "u2"))
    assert "32 chirps" in refusal(tmp_path)


def test_uneven_acconeer_frames_keep_their_times_and_share_a_period(tmp_path):
    for seed in range(2):
        times_s = np.cumsum(np.random.default_rng(seed).choice([0.0164, 0.0166, 0.0196 + seed / 3000], 3500))
        write_a121(tmp_path / f"{seed}.h5", times_s - times_s[0], lambda t: np.exp(200j * np.pi * t) * (t > 55))
    dataset = udoppler.read(tmp_path)
    assert (dataset.radar.carrier_hz, dataset.radar.burst_pulses, dataset.radar.gates) == (60.5e9, 16, 3)
    for row in range(2):
        assert np.argmax(abs(dataset.samples(row)[:, 2]) > 0.05) / dataset.radar.samples_per_s == pytest.approx(
            55, abs=0.02
        )


@pytest.mark.parametrize(
    ("period_s", "options", "burst"),
    [
        (0.05, {"frame_rate": 20, "sweep_rate": None, "sensors": 2}, 16),
        (0.01, {"continuous_sweep_mode": True}, None),
        (0.002, {"sweeps": 1}, None),
    ],
)
def test_acconeer_layouts(tmp_path, period_s, options, burst):
    radar = assert_reads(write_a121(tmp_path / "a.h5", np.arange(0, 2, period_s), **options)).radar
    assert (radar.burst_pulses, radar.channels) == (burst, options.get("sensors", 1))
    assert abs(udoppler.read(described(tmp_path, range_m=[0.25, 0.35], channel=0)).samples(0)).mean() > 0.1


def test_acconeer_sessions_of_other_settings_are_gaps_and_can_be_chosen(tmp_path, caplog):
    for number, (start_s, end_s, gates) in enumerate([(0, 1, 3), (1, 1.5, 2), (1.5, 2, 3)]):
        times_s = np.arange(start_s, end_s, 0.05)
        write_a121(tmp_path / "a.h5", times_s, name=f"sessions/session_{number}", gates=gates, frame_rate=20)
    with caplog.at_level("INFO", "udoppler"):
        frames = assert_reads(tmp_path).signals(0).reshape(40, -1)
    assert np.flatnonzero(~frames.any(1)).tolist() == list(range(21, 29))
    assert 'variable = "sessions/session_1"' in caplog.text
    assert udoppler.read(described(tmp_path, variable="sessions/session_1")).radar.gates == 2


@pytest.mark.parametrize("suffix", [".h5", ".npz"])
def test_a111_services(tmp_path, suffix):
    def write(data, **config):
        info = {"range_start_m": 0.2, "range_length_m": 0.5, "sweep_rate": RATE}
        fields = {"mode": "iq", "sensor_config_dump": json.dumps(config), "session_info": json.dumps(info)}
        fields |= {"data": data, "sample_times": 1.7e9 + np.arange(len(data)) * 2 / len(data)}
        if suffix == ".npz":
            np.savez(path, **fields)
        else:
            with h5py.File(path, "w") as file:
                file.update(fields)
        return path

    path = tmp_path / f"a{suffix}"
    assert_reads(write(np.exp(-0.4j * np.pi * np.arange(1000))[:, None, None] + noise((1000, 2, 5)), update_rate=500))
    sweeps = 32768 + 900 * np.cos(200 * np.pi * chirp_times(40, 64, 0.05, RATE)).reshape(40, 1, 64, 1)
    radar = udoppler.read(write(sweeps.astype("u2"))).radar
    assert (radar.directionless, radar.burst_pulses, radar.burst_period_s) == (True, 64, 0.05)
    assert "no Doppler" in refusal(write(np.ones((99, 1, 50), "u2")))
