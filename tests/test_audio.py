"""WAV and other audio, as files and as streams."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile
from helpers import noise, pairs, write_wav
from hypothesis import given
from hypothesis import strategies as st
from recorders import RATE, assert_reads, described, refusal, scene, wav_header, words

import udoppler
from udoppler.core.settings import Settings
from udoppler.formats import wav
from udoppler.formats.live import open_live
from udoppler.formats.read import list_data, stream_recording
from udoppler.formats.stream import Source

IQ = scene()
DATA = words(IQ)
HALF = len(DATA) // 2
QUIRKS = {
    **{f"size {size:#x}": wav_header(size) + DATA for size in (0, 4000, 0x7FFF0000, 0x7FFFF000, 2**31, 2**32 - 1)},
    "low 24 of 32 bits": wav_header(2 * len(DATA), 24, 4) + words(IQ, 24, "<i4"),
    "no sign extension": wav_header(2**31, 24, 4) + (np.frombuffer(words(IQ, 24, "<i4"), "<u4") & 0xFFFFFF).tobytes(),
    "high 24 of 32 bits": wav_header(2 * len(DATA), 24, 4)
    + (np.frombuffer(words(IQ, 24, "<i4"), "<i4") << 8).tobytes(),
    "two whole files": wav_header(HALF) + DATA[:HALF] + b"LIST\4\0\0\0INFO" + wav_header(HALF) + DATA[HALF:],
    "restart in mid-sample": wav_header(2**31) + DATA[: HALF + 3] + wav_header(2**31) + DATA[HALF:],
    "tag": wav_header(len(DATA)) + DATA + b"TAG" + b"\x80" * 125,
    "padding": wav_header(len(DATA)) + DATA + bytes(468),
}


def finished(path, data):
    path.write_bytes(data)
    os.utime(path, (0, 0))  # a fresh file would be waited on, in case it grows
    return path


def live(path, follow=False, sample_format=None, rate_hz=None, **defaults):
    return open_live(str(path), sample_format, rate_hz, None, follow, Settings(**defaults))


def whole(recording):
    return np.concatenate(list(recording.chunks))


@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_recorders_quirk_loses_and_adds_no_sample(tmp_path, quirk):
    path = finished(tmp_path / "a.wav", QUIRKS[quirk])
    np.testing.assert_allclose(udoppler.read(path).samples(0), IQ, atol=3e-5)
    np.testing.assert_allclose(whole(live(path))[:, 0, 0], IQ, atol=3e-5)


@given(st.sampled_from(list(QUIRKS)), st.integers(5, 90))
def test_a_stream_reads_alike_however_it_is_cut(tmp_path_factory, quirk, most):
    class Trickle(Source):
        def some(self, count=most):
            return super().some(min(count, most))

    path = finished(tmp_path_factory.getbasetemp() / "trickle.wav", QUIRKS[quirk])
    np.testing.assert_allclose(whole(wav.wav_stream(Trickle(path), Settings()))[:, 0, 0], IQ, atol=3e-5)


def test_a_size_that_has_wrapped_still_finds_the_chunks_after_it(tmp_path, monkeypatch):
    monkeypatch.setattr(wav, "WRAP_BYTES", 1 << 18)
    data = words(iq := scene(seconds=50))
    path = finished(tmp_path / "a.wav", wav_header(len(data) % (1 << 18)) + data + b"LIST\4\0\0\0INFO")
    np.testing.assert_allclose(udoppler.read(path).samples(0), iq, atol=3e-5)


def test_a_new_header_with_another_rate_is_refused(tmp_path):
    data = wav_header(2**31) + DATA + wav_header(2**31, rate=8000) + DATA
    assert "changes the rate" in refusal(finished(tmp_path / "a.wav", data))


@pytest.mark.parametrize("name", ["flac", "aiff", "au", "caf", "w64", "voc", "nist", "paf", "avr", "ogg"])
def test_other_containers_are_read_and_refused_when_cut_short(tmp_path, name):
    soundfile.write(path := tmp_path / f"a.{name}", pairs(scene(rate=8000)), 8000)
    assert_reads(path)
    if name in ("flac", "aiff", "au", "w64"):
        assert "truncated" in refusal(finished(path, path.read_bytes()[:9000]))


def test_a_wav_by_name_may_be_compressed_or_another_container(tmp_path):
    for number, options in enumerate([{"subtype": "ULAW"}, {"format": "FLAC"}, {"endian": "BIG"}]):
        soundfile.write(path := tmp_path / f"{number}.wav", pairs(IQ), RATE, **options)
        np.testing.assert_array_equal(whole(live(path)), assert_reads(path).signals(0))


@pytest.mark.parametrize("gains", [(1, 1), (1, -1), (1, 0.6), (1, 0), (0, 1)])
@pytest.mark.parametrize("dither", [0, 2**-15])
@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.npy", "a.ci16"])
def test_one_signal_in_two_channels_is_real(tmp_path, gains, dither, name):
    signal = np.concatenate([np.zeros(3000), IQ.real])
    stereo = np.outer(signal, gains) + dither * np.random.default_rng(0).triangular(-1, 0, 1, (len(signal), 2))
    counts, path = (stereo * 2**15).round().astype("<i2"), described(tmp_path, pulse_rate_hz=RATE) / name
    {".npy": lambda: np.save(path, counts), ".ci16": lambda: counts.tofile(path)}.get(
        path.suffix, lambda: soundfile.write(path, counts, RATE)
    )()
    os.utime(path, (0, 0))
    dataset, stream = udoppler.read(path), live(path, follow=name == "a.wav")
    assert dataset.radar.directionless and stream.radar.directionless
    np.testing.assert_allclose(dataset.samples(0), signal, atol=1e-4)
    np.testing.assert_array_equal(next(iter(stream.chunks)), dataset.signals(0))


@pytest.mark.parametrize(
    "iq",
    [
        (1 + 0.8j) * 0.05 * np.sin(np.arange(9000) * 0.2) + 1e-3 * noise(9000),  # hum, alike in both
        (1 + 1j) * 0.5 * np.exp(-np.arange(9000) / 500) + 1e-3 * noise(9000),  # an offset that settles
        2e-5 * noise(9000),  # noise of about one step
        np.concatenate([np.tile(IQ.real, 2), IQ]),  # a channel that comes alive
    ],
)
def test_true_iq_is_not_taken_for_real(tmp_path, iq):
    path = finished(tmp_path / "a.wav", wav_header(4 * len(iq)) + words(iq))
    assert not udoppler.read(path).radar.directionless and not live(path).radar.directionless


def test_a_quiet_stream_is_not_held_back_and_gets_its_notice_later(tmp_path, caplog):
    path = finished(tmp_path / "a.wav", wav_header(0) + words(2e-5 * noise(3 * RATE)))
    chunks = iter(live(path, follow=True).chunks)
    assert len(next(chunks)) == 3 * RATE
    with path.open("ab") as file, caplog.at_level("INFO", "udoppler"):
        file.write(words(IQ.real * (1 + 1j)))
        file.flush()
        next(chunks)
    assert "one real signal" in caplog.text


def test_real_can_be_stated_either_way(tmp_path):
    assert udoppler.read(write_wav(described(tmp_path, real=True) / "a.wav", IQ)).radar.directionless
    assert not udoppler.read(write_wav(described(tmp_path, real=False) / "a.wav", IQ.real + 0j)).radar.directionless


def test_a_pipe_gives_the_files_samples_under_a_remembered_reading(tmp_path):
    frames = np.concatenate([pairs(scene(300, rate=8000, seed=seed)) for seed in (1, 2)], 1)
    soundfile.write(path := tmp_path / "a.wav", frames, 8000)
    os.mkfifo(pipe := tmp_path / "pipe")
    reading = {"swap_iq": True, "channel": 1, "decimation": 4, "pulse_rate_hz": 8000}
    threading.Thread(target=pipe.write_bytes, args=[path.read_bytes()]).start()
    stream = live(pipe, **reading)
    dataset = assert_reads(path, -300, defaults=Settings(**reading))
    assert stream.radar == dataset.radar and any("Swapping" in notice for notice in stream.notices)
    np.testing.assert_array_equal(whole(stream), dataset.signals(0))


def test_a_stream_keeps_a_band_that_is_only_remembered_and_passes_nan_on(tmp_path):
    iq = scene(rate=48000)
    iq[50000] = np.nan
    path = finished(tmp_path / "a.bin", iq.tobytes())
    np.testing.assert_array_equal(whole(live(path, format="cf32", pulse_rate_hz=48000, max_speed_m_s=10))[:, 0, 0], iq)
    described(tmp_path, max_speed_m_s=10)
    spoilt = np.flatnonzero(np.isnan(whole(live(path, sample_format="cf32", rate_hz=48000))))
    assert 50000 // 15 in spoilt and len(spoilt) < 70


@pytest.mark.parametrize("change", ["rotate", "truncate", "rewrite longer"])
def test_following_carries_on_with_the_new_file(tmp_path, change):
    path, later = (
        finished(tmp_path / "a.wav", wav_header(0) + DATA + b"\1"),
        scene(-200, 1 if change == "truncate" else 3),
    )
    chunks = iter(live(path, follow=True).chunks)
    assert len(next(chunks)) == len(IQ)
    if change == "rotate":
        path.rename(tmp_path / "old.wav")
    path.write_bytes(wav_header(0) + words(later))
    np.testing.assert_allclose(next(chunks)[:, 0, 0], later, atol=3e-5)


@pytest.mark.parametrize("name", ["a.wav", "a.npy", "a.cf32"])
def test_a_file_that_shrinks_while_it_is_read_is_named(tmp_path, name):
    iq, path = np.tile(IQ, 700), described(tmp_path, pulse_rate_hz=RATE) / name
    np.save(path, iq) if name == "a.npy" else path.write_bytes(wav_header(0) + words(iq) if name == "a.wav" else iq)
    chunks = iter(stream_recording(list_data(tmp_path), 0).chunks)
    next(chunks)
    os.truncate(path, 1 << 20)
    with pytest.raises(udoppler.InputError, match=f"{name}: it shrank"):
        list(chunks)


def test_a_carrier_in_gigahertz_is_refused(tmp_path):
    with pytest.raises(udoppler.InputError, match="in Hz"):
        open_live(str(write_wav(tmp_path / "a.wav", IQ)), None, None, 24, False, Settings())


def test_plain_recordings_need_no_optional_library_and_a_missing_one_is_no_damage(tmp_path):
    write_wav(described(tmp_path, pulse_rate_hz=48000, max_speed_m_s=9) / "a.wav", IQ, 48000)
    np.save(tmp_path / "b.npy", IQ)
    IQ.tofile(tmp_path / "c.cf32")
    (tmp_path / ".d.h5").write_text("x")
    code = f"""
import sys
sys.modules.update(dict.fromkeys("torch matplotlib h5py sigmf scipy PIL cmap openpyxl soundfile joblib".split()))
import udoppler, udoppler.formats.live
assert len(udoppler.read({str(tmp_path)!r})) == 3
udoppler.read({str(tmp_path / ".d.h5")!r})
"""
    last_line = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
    assert last_line.startswith("ModuleNotFoundError") and "h5py" in last_line
