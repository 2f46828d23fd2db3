"""One drawn target, written through every format and quirk, reads back with its speed, its sign and its duration."""

import h5py
import matplotlib
import numpy as np
import pytest
import scipy.io
import soundfile
from helpers import pairs
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from recorders import (
    LIGHT,
    RATE,
    beats,
    capture_words,
    chirp_times,
    described,
    in_packets,
    line_hz,
    scene,
    seconds,
    studio_log,
    ti_cfg,
    wav_header,
    words,
    write_a121,
    write_infineon,
    write_sigmf,
)  # fmt: skip

import udoppler

WRITERS = {}


def writer(carrier_hz, is_stated=False):
    """Each is given a folder, the Doppler shift, the duration, and `pick` to draw its quirks."""

    def register(function):
        WRITERS[function.__name__] = function, carrier_hz, is_stated
        return function

    return register


@writer(24e9)
def wav(folder, hz, lasting, pick):
    bits, width = pick((16, 2), (24, 4), (32, 4))
    data = words(scene(hz, lasting), bits, f"<i{width}")
    header, cut = wav_header(pick(len(data), 0, 800, 2**31, 2**32 - 1), bits, width), pick(None, 800)
    (folder / "a.wav").write_bytes(
        header + data
        if cut is None
        else wav_header(0, bits, width) + data[:cut] + wav_header(0, bits, width) + data[cut:]
    )


@writer(24e9)
def audio(folder, hz, lasting, pick):
    swap_iq = pick(False, True)
    soundfile.write(
        folder / f"a.{pick('flac', 'aiff', 'caf', 'w64', 'rf64')}",
        pairs(scene(hz, lasting, 48000))[:, :: 1 - 2 * swap_iq],
        48000,
    )
    return {"swap_iq": swap_iq, **pick({}, {"max_speed_m_s": 5}, {"decimation": 7})}


@writer(10.5e9)
def sdr(folder, hz, lasting, pick):
    suffix, bits, dtype = pick(("cs8", 8, "i1"), ("sc16", 16, "<i2"))
    off_hz = pick(0, 3000, -2500)
    (folder / f"a.{suffix}").write_bytes(words(scene(hz + off_hz, lasting, 10000), bits, dtype))
    return {"pulse_rate_hz": 10000, "tuned_hz": 10.5e9 - off_hz}


@writer(24e9, is_stated=True)
def sigmf(folder, hz, lasting, pick):
    lost, offset = pick(0, 200), pick(0, 5000)
    captures = [
        {"sample_start": offset, "frequency": 24e9},
        {"sample_start": offset + 99, "global_index": offset + 99 + lost},
    ]
    iq = np.delete(scene(hz, lasting), np.s_[99 : 99 + lost])
    datatype, data = pick(("cf32_le", iq), ("ci16_be", words(iq, 16, ">i2")))
    write_sigmf(folder / "a", data, captures, datatype=datatype, offset=offset, **pick({}, {"dataset": "b.dat"}))


@writer(24e9)
def arrays(folder, hz, lasting, pick):
    values = pick(np.asarray, pairs, lambda iq: np.asfortranarray(pairs(iq).T))(scene(hz, lasting))
    if (suffix := pick("npy", "npz", "mat", "h5")) == "h5":
        with h5py.File(folder / "a.h5", "w") as file:
            file["a/b"] = values
    else:
        save = {"npy": np.save, "npz": np.savez, "mat": lambda path, iq: scipy.io.savemat(path, {"s": {"iq": iq}})}
        save[suffix](folder / f"a.{suffix}", values)
    return {"pulse_rate_hz": RATE}


@writer(24e9)
def text(folder, hz, lasting, pick):
    (unit, each_s), separator = pick(("s", 1), ("ms", 1e3), ("µs", 1e6)), pick(",", ";", "\t")
    rows = [[f"Time ({unit})", "CH1", "CH2"]]
    rows += [
        [f"{value:.7g}" for value in (n * each_s / RATE, z.real, z.imag)] for n, z in enumerate(scene(hz, lasting))
    ]
    content = pick("", "Scope 7\n\n") + "\n".join(map(separator.join, rows))
    (folder / "a.csv").write_text(content.replace(".", pick(".", ",")) if separator == ";" else content, "utf-8")


@writer(24e9)
def picture(folder, hz, lasting, pick):
    columns = np.abs(
        np.fft.fft(scene(hz, lasting)[: round(lasting * RATE) // 128 * 128].reshape(-1, 128) * np.hanning(128))
    )
    levels = np.repeat(np.fft.fftshift(np.log10(columns / columns.max()).clip(-2) / 2 + 1, 1).T[::-1], 8, 1)
    colours = matplotlib.colormaps[pick("gray", "viridis", "jet", "magma_r")](levels, bytes=True)[..., :3]
    Image.fromarray(colours).save(folder / pick("a.png", "a.jpg"), quality=90)
    return {"pulse_rate_hz": RATE, "duration_s": lasting}


@writer(78.1e9, is_stated=True)
def dca1000(folder, hz, lasting, pick):
    mode, masks = {"lanes": pick(2, 4), **pick({}, {"q_first": True}, {"is_real": True})}, pick((1,), (1, 4))
    cube = beats(chirp_times(round(lasting * 20), 32 * len(masks), 0.05, RATE * len(masks)), hz, pick(6, 25))
    bits = pick(12, 14, 16)
    data = (capture_words(cube, **mode).view("<u2") & 2**bits - 1).tobytes()
    data, cut = pick(data, b"".join(in_packets(data, lost=[9]))), pick(len(data) // 3, 9999)
    (folder / "a_Raw_0.bin").write_bytes(data[:cut])
    (folder / "a_Raw_1.bin").write_bytes(data[cut:])
    name, write = pick(("a.cfg", ti_cfg), ("a_LogFile.txt", studio_log))
    (folder / name).write_text(write(masks, bits=bits, **mode))


@writer(5.8e9, is_stated=True)
def glasgow(folder, hz, lasting, pick):
    lines = [f"{z.real:.0f}{z.imag:+.0f}i" for z in beats(np.arange(lasting * 1000) / 1000, hz, 6, 1, 16).ravel()]
    (folder / "a.dat").write_text("\n".join(["5.8e9", "1", "16", "4e8", *lines]))


@writer(60e9, is_stated=True)
def infineon(folder, hz, lasting, pick):
    write_infineon(folder / "take", hz, round(lasting * 20))


@writer(60.5e9, is_stated=True)
def acconeer(folder, hz, lasting, pick):
    times_s = np.arange(0, lasting, 0.025) + pick(0, 0.003) * np.sin(np.arange(round(lasting * 40)))
    name = pick("session", "sessions/session_0")
    write_a121(folder / "a.h5", times_s, lambda time_s: np.exp(2j * np.pi * hz * time_s), name, sweeps=32)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=12)
@given(hz=st.integers(150, 400), sign=st.sampled_from([-1, 1]), lasting=st.sampled_from([0.5, 1, 1.5]), data=st.data())
def test_speed_sign_and_duration_come_back(tmp_path_factory, name, hz, sign, lasting, data):
    (write, carrier_hz, is_stated), folder = WRITERS[name], tmp_path_factory.mktemp(name)
    needed = write(folder, sign * hz, lasting, lambda *choices: choices[data.draw(st.integers(0, len(choices) - 1))])
    dataset = udoppler.read(described(folder, **needed or {}, **({} if is_stated else {"carrier_hz": carrier_hz})))
    if dataset.radar.kind == "iq":
        read_hz = line_hz(dataset)
    else:
        read_hz = np.fft.fftfreq(128, 1 / dataset.radar.pulse_rate_hz)[dataset.samples(0).mean(0).argmax()]
    speed_m_s = sign * hz * LIGHT / carrier_hz / 2
    assert read_hz * dataset.radar.wavelength_m / 2 == pytest.approx(speed_m_s, rel=0.02 if name != "picture" else 0.07)
    assert (len(dataset), seconds(dataset)) == (1, pytest.approx(lasting, abs=0.03))
