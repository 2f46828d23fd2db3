"""Files as recorders and vendors write them, made without udoppler, and measures of what was read."""

import json
import struct

import h5py
import numpy as np
import pytest
from helpers import noise, pairs

import udoppler

RATE = 1600
LIGHT = 299_792_458


def scene(hz=100, seconds=2, rate=RATE, seed=0):
    count = round(seconds * rate)
    return (0.1 * np.exp(2j * np.pi * hz * np.arange(count) / rate) + 1e-3 * noise(count, seed)).astype(np.complex64)


def described(folder, **settings):
    """The folder, with a dataset.toml."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "dataset.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    return folder


def line_hz(dataset, row=0):
    """The Doppler shift with most power over all gates and channels, taken within bursts where there are any."""
    signals = dataset.signals(row)
    burst = dataset.radar.burst_pulses or len(signals)
    bursts = signals.reshape(-1, burst, signals[0].size)
    power = np.square(np.abs(np.fft.fft(bursts - bursts.mean(1, keepdims=True), max(burst, 512), 1))).sum((0, 2))
    return np.fft.fftfreq(len(power), 1 / dataset.radar.pulse_rate_hz)[power.argmax()]


def seconds(dataset, row=0):
    return len(dataset.signals(row)) / dataset.radar.samples_per_s


def assert_reads(path, hz=100, lasting=2, **options):
    dataset = udoppler.read(path, **options)
    assert len(dataset) == 1
    assert (line_hz(dataset), seconds(dataset)) == (pytest.approx(hz, rel=0.03), pytest.approx(lasting, rel=0.02))
    return dataset


def refusal(path, **options):
    with pytest.raises(udoppler.InputError) as error:
        udoppler.read(path, **options)
    return str(error.value).replace(str(path.parent), "")


def words(iq, bits=16, dtype="<i2"):
    return (pairs(iq) * 2 ** (bits - 1)).round().astype(dtype).tobytes()


def wav_header(size, bits=16, width=2, rate=RATE):
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 2, rate, 2 * width * rate, 2 * width, bits)
    return (
        struct.pack("<4sI4s", b"RIFF", min(size + 36, 2**32 - 1), b"WAVE") + form + struct.pack("<4sI", b"data", size)
    )


def write_sigmf(path, data, captures=({"sample_start": 0},), annotations=(), **fields):
    """Keys are given without `core:`."""

    def core(entry):
        return {f"core:{key}": value for key, value in entry.items()}

    top = core({"datatype": "cf32_le", "version": "1.2.0", "sample_rate": RATE} | fields)
    meta = {"global": top, "captures": [*map(core, captures)], "annotations": [*map(core, annotations)]}
    path.with_name(fields.get("dataset", f"{path.name}.sigmf-data")).write_bytes(bytes(data))
    path.with_suffix(".sigmf-meta").write_text(json.dumps(meta))
    return path.with_suffix(".sigmf-meta")


def beats(times_s, hz=100, gate=10, receivers=4, samples=64, seed=0):
    """A moving echo and a wall, as (chirp, receiver, sample) in counts. The beat's phase falls on approach."""
    receiver, sample = np.ogrid[:receivers, :samples]
    turns = gate * sample / samples + 0.21 * receiver - hz * np.asarray(times_s)[:, None, None]
    wall = 900 * np.exp(2j * np.pi * (3.3 * sample / samples + 0.1 * receiver))
    return 400 * np.exp(2j * np.pi * turns) + wall + 5 * noise(turns.shape, seed)


def chirp_times(frames, chirps, period_s, rate):
    return (period_s * np.arange(frames)[:, None] + np.arange(chirps) / rate).ravel()


def capture_words(cube, lanes=2, q_first=False, is_real=False):
    parts = np.stack([cube.real] if is_real else [cube.imag, cube.real] if q_first else [cube.real, cube.imag])
    if lanes == 4:
        parts = np.pad(parts, [(0, 0), (0, 0), (0, 4 - cube.shape[1]), (0, 0)]).transpose(1, 3, 0, 2)
    elif not is_real:
        parts = parts.reshape(2, -1, 2).swapaxes(0, 1)
    return parts.round().astype("<i2").ravel()


def in_packets(data, with_size=True, lost=()):
    packets = []
    for number, start in enumerate(range(0, len(data), 1456), 1):
        payload = data[start : start + 1456]
        size = struct.pack("<I", len(payload)) * with_size
        packets.append(struct.pack("<I", number) + size + start.to_bytes(6, "little") + payload)
    return [packet for number, packet in enumerate(packets) if number not in lost]


def ti_cfg(masks=(1, 4), q_first=False, is_real=False, lanes=2, receivers=4, bits=16):
    """Loops of 32, at RATE, in frames of 50 ms. 64 samples take 32 µs and sweep 1.6 GHz about 78.1 GHz."""
    chirps = "".join(f"chirpCfg {number} {number} 0 0 0 0 0 {mask}\n" for number, mask in enumerate(masks))
    return (
        f"% Platform:xWR18xx\nsensorStop\ndfeDataOutputMode 1\nchannelCfg {2**receivers - 1} 7 0\n"
        f"adcCfg {bits // 2 - 6} {int(not is_real)}\nadcbufCfg -1 {int(is_real)} {int(q_first)} {int(lanes == 2)} 1\n"
        f"profileCfg 0 77 {625 / len(masks) - 40:.2f} 6 40 0 0 50 1 64 2000 0 0 30\n{chirps}"
        f"frameCfg 0 {len(masks) - 1} 32 0 50 1 0\nlvdsStreamCfg -1 0 1 0\nsensorStart\n"
    )


def studio_log(masks=(1, 4), q_first=False, is_real=False, lanes=2, receivers=4, bits=16, chip="AR1642"):
    """As `ti_cfg`, in the device's own units, between settings that were tried before and after."""
    step_hz = (2.7e9 if chip == "IWR6843" else 3.6e9) / 2**26
    start, slope = round((60e9 if chip == "IWR6843" else 77e9) / step_hz), round(50e12 / 900e6 / step_hz)
    other = f"ProfileConfig,0,{start},10000,600,6000,0,0,621,0,256,5000,0,0,30"
    calls = [
        f"select_chip_version,{chip}",
        f"ChannelConfig,7,{2**receivers - 1}",
        f"DataFmtConfig,{2**receivers - 1},{bits // 2 - 6},{int(not is_real)},{int(q_first)},{int(lanes == 2)}",
        f"LaneConfig,{2**lanes - 1}",
        other,
        f"ProfileConfig,0,{start},{round(62500 / len(masks)) - 4000},600,4000,0,0,{slope},0,64,2000,0,0,30",
        *(f"ChirpConfig,{number},{number},0,0,0,0,0,{mask}" for number, mask in enumerate(masks)),
        f"FrameConfig,0,{len(masks) - 1},40,32,10000000,0,128",
        "SensorStart",
        other,
    ]
    return "".join(f"20-Oct-2024 19:38:44: API:{call},0,\r\n" for call in calls)


def write_infineon(folder, hz=100, frames=40, band_hz=(58e9, 62e9)):
    sensor = folder / "RadarIfxAvian_00"
    sensor.mkdir(parents=True)
    shape = {
        "start_frequency_Hz": band_hz[0], "end_frequency_Hz": band_hz[1], "num_chirps_per_frame": 32,
        "num_samples_per_chirp": 64, "chirp_repetition_time_s": 1 / RATE, "frame_repetition_time_s": 0.05,
    }  # fmt: skip
    (sensor / "config.json").write_text(json.dumps({"device_config": {"fmcw_single_shape": shape}}))
    (folder / "meta.json").write_text("{}")
    cube = 2048 + beats(chirp_times(frames, 32, 0.05, RATE), hz, receivers=3).real
    np.save(sensor / "radar.npy", cube.reshape(frames, 32, 3, 64).swapaxes(1, 2).round().astype("u2", order="C"))
    return folder


def add_a121_session(file, name, times_s, signal, sweeps=16, gates=3, sensors=1, **config):
    """`signal` gives the echo at any time, with approaching positive. It lies in the last gate."""
    subsweeps = [{"start_point": 40, "step_length": 40, "num_points": gates}]
    config = {"sweep_rate": RATE, "frame_rate": None, "sweeps_per_frame": sweeps, "subsweeps": subsweeps} | config
    file[f"{name}/session_config"] = json.dumps({"groups": [{str(number + 1): config for number in range(sensors)}]})
    for number in range(sensors):
        entry = file.create_group(f"{name}/group_0/entry_{number}")
        frames = 5 * noise((len(times_s), sweeps, gates), number)
        frames[..., -1] += 4000 * signal(times_s[:, None] + np.arange(sweeps) / RATE).conj()
        entry["result/frame"] = np.rec.fromarrays(
            [frames.real.astype("i2"), frames.imag.astype("i2")], names="real,imag"
        )
        entry["result/tick"] = (np.round(times_s * 1e6).astype(np.int64) + 2**32 - 500_000) % 2**32
        entry["metadata"] = json.dumps({"base_step_length_m": 0.0025, "max_sweep_rate": RATE})
        entry["sensor_id"] = number + 1


def write_a121(path, times_s, signal=lambda time_s: np.exp(200j * np.pi * time_s), name="session", **options):
    with h5py.File(path, "a") as file:
        if "server_info" not in file:
            file["server_info"] = json.dumps({"ticks_per_second": 1_000_000})
        add_a121_session(file, name, np.asarray(times_s), signal, **options)
    return path
