"""Gates and channels, a model's remembered reading, and what the layout says of each row."""

import numpy as np
import pytest
import soundfile
import xxhash
from helpers import noise, pairs, write_wav
from recorders import RATE, assert_reads, beats, described, refusal, scene, write_a121, write_sigmf

import udoppler
from udoppler.core.settings import Settings
from udoppler.formats.read import list_data, stream_recording

SIGNALS = noise((500, 5, 3)).astype(np.complex64)
MAPS = {"scale": "db", "zero_doppler": "first"}


@pytest.mark.parametrize(
    ("narrowing", "kept"),
    [({}, np.s_[:]), ({"channel": 2}, np.s_[:, :, 2:]), ({"range_gates": [1, 3]}, np.s_[:, 1:4]),
     ({"range_m": [0.9, 2.1], "bandwidth_hz": 150e6}, np.s_[:, 1:3])],
)  # fmt: skip
def test_every_gate_and_channel_is_kept_unless_narrowed(tmp_path, narrowing, kept):
    np.save(described(tmp_path, axes=["channel", "time", "range"], **narrowing) / "a.npy", SIGNALS.transpose(2, 0, 1))
    np.testing.assert_array_equal(udoppler.read(tmp_path).signals(0), SIGNALS[kept])
    maps = noise((9, 5, 3, 16)).real.astype(np.float32)
    np.save(described(tmp_path, axes=["doppler", "channel", "range", "time"], **MAPS, **narrowing) / "a.npy", maps.T)
    np.testing.assert_array_equal(udoppler.read(tmp_path).signals(0), maps[kept])


def test_wav_pairs_are_channels(tmp_path):
    soundfile.write(tmp_path / "a.wav", pairs(SIGNALS[:, 0]).reshape(-1, 6), RATE, "FLOAT")
    np.testing.assert_array_equal(udoppler.read(tmp_path).samples(0), SIGNALS[:, 0])


def test_too_many_signals_and_unlike_recordings_get_one_message(tmp_path):
    np.save(described(tmp_path, axes=["time", "range"]) / "a.npy", noise((9, 1025)))
    assert "1024" in refusal(tmp_path)
    np.save(tmp_path / "b.npy", noise((9, 7)))
    assert udoppler.read(described(tmp_path, axes=["time", "range"], range_gates=[0, 3])).radar.gates == 4
    np.save(described(tmp_path, axes=["time", "range"]) / "a.npy", noise((9, 4)))
    assert "a.npy has samples in 4 gates and 1 channel, but b.npy has samples in 7 gates" in refusal(tmp_path)


def test_a_remembered_reading_fills_in_key_by_key(tmp_path, caplog):
    settings = {"axes": ["channel", "time"], "channel": 1, "swap_iq": True, "pulse_rate_hz": RATE, "variable": "iq"}
    for folder in (
        described(tmp_path / "old", **settings, symmetric=True, background="x"),
        described(tmp_path / "new"),
    ):
        np.savez(folder / "a.npz", iq=[scene(300), scene(-100)], other=scene(200))
    reading = Settings.model_validate_json(assert_reads(tmp_path / "old").reading.model_dump_json())
    assert reading == Settings(**settings)
    with caplog.at_level("INFO", "udoppler"):
        assert assert_reads(tmp_path / "new", defaults=reading).reading == reading
    assert "Swapping I and Q" in caplog.text
    assert_reads(described(tmp_path / "new", swap_iq=False), -100, defaults=reading)


@pytest.mark.parametrize(
    "defaults",
    [
        Settings(channel=0, sum_gates=True, max_speed_m_s=10),
        Settings(
            kind="spectrogram", axes=["doppler", "time"], variable="gone", column_rate_hz=9, colours="jet", **MAPS
        ),
        Settings(format="cu8", pulse_rate_hz=48000, carrier_hz=5.8e9, decimation=15, channel=3, columns=["x", "y"]),
        Settings(kind="fmcw", format="dca1000", axes=["chirp", "sample"], range_gates=[9, 20], frame_period_s=3),
    ],
)
def test_a_remembered_reading_yields_to_what_a_file_shows(tmp_path, defaults):
    assert_reads(write_wav(tmp_path / "a.wav", scene(), RATE), defaults=defaults)
    assert_reads(write_wav(tmp_path / "a.bin", scene(), RATE), defaults=defaults)
    assert (
        assert_reads(write_sigmf(tmp_path / "b", scene(), [{"frequency": 24e9}]), defaults=defaults).radar.carrier_hz
        == 24e9
    )
    assert_reads(write_a121(tmp_path / "a.h5", np.arange(40) / 20, gates=1), defaults=defaults)
    np.savez(described(tmp_path, pulse_rate_hz=RATE) / "a.npz", iq=pairs(scene()))
    assert_reads(tmp_path / "a.npz", defaults=defaults)


def test_a_longer_array_gets_the_remembered_column_rate(tmp_path):
    np.save(described(tmp_path / "old", axes=["time", "doppler"], **MAPS, duration_s=2) / "a.npy", np.eye(50, 16))
    np.save(described(tmp_path / "new") / "a.npy", np.eye(200, 16))
    assert udoppler.read(tmp_path / "new", defaults=udoppler.read(tmp_path / "old").reading).radar.samples_per_s == 25


@pytest.mark.parametrize("is_cube", [False, True])
def test_content_does_not_depend_on_the_conditioning_and_converted_does(tmp_path, is_cube):
    np.save(tmp_path / "a.npy", beats(np.arange(500) / RATE) if is_cube else SIGNALS)
    fixed = {"kind": "fmcw", "axes": ["chirp", "rx", "sample"]} if is_cube else {"axes": ["time", "range", "channel"]}
    changes = [{}, {"swap_iq": True}, {"decimation": 2}, {"channel": 1}, {"range_gates": [1, 2]}, {"sum_gates": True}]
    datasets = [udoppler.read(described(tmp_path, **fixed, pulse_rate_hz=RATE, **change)) for change in changes]
    assert len({dataset.layout["content"][0] for dataset in datasets}) == 1
    for dataset in datasets:
        assert dataset.layout["converted"][0] == xxhash.xxh3_64_intdigest(dataset.signals(0).tobytes())


def test_the_layout_says_what_lies_around_a_span_and_where_it_came_from(tmp_path):
    write_wav(tmp_path / "a.wav", scene(), RATE)
    (tmp_path / "list.csv").write_text("path,start,end\na.wav,0.5,1\n")
    row = udoppler.read(tmp_path / "list.csv").layout.loc[0]
    assert row[["before", "length", "after", "source_format"]].tolist() == [800, 800, 1600, "WAV PCM_16, 1600 Hz"]


def test_a_streamed_recording_is_the_cached_one_and_fills_no_cache(tmp_path, cache):
    write_wav(described(tmp_path / "data", swap_iq=True) / "a.wav", scene(rate=8000), 8000)
    (tmp_path / "data/list.csv").write_text("path,label,carrier_hz,start\na.wav,x,10e9,0\ngone.wav,x,,\n")
    listing = list_data(tmp_path / "data", defaults := Settings(max_speed_m_s=9))
    samples = np.concatenate(list((recording := stream_recording(listing, 2)).chunks))
    with pytest.raises(udoppler.InputError, match=r"^gone\.wav: there is no such file"):
        stream_recording(listing, 3)
    assert not cache.exists()
    (tmp_path / "data/list.csv").write_text("path,label,carrier_hz\na.wav,x,10e9\n")
    dataset = udoppler.read(tmp_path / "data", defaults=defaults)
    np.testing.assert_array_equal(samples, dataset.signals(0))
    assert recording.radar == dataset.radar
    assert [recording.summary.content, recording.summary.converted] == dataset.layout.loc[
        0, ["content", "converted"]
    ].tolist()
