"""One scene in every format, each written here without udoppler."""

import json
import struct
import tarfile
from functools import partial

import h5py
import numpy as np
import pytest
import scipy.io
import soundfile
from helpers import pairs, peak_hz, tone, write_toml, write_wav
from hypothesis import given
from hypothesis import strategies as st

import udoppler
from udoppler.simulation.scene import Site, record

RATE = 1600
SCENE = record("human", Site(5, 0.05, 0.04, 0.01), 5.2, 8, np.random.default_rng(3))
TOML = f"pulse_rate_hz = {RATE}\ncarrier_hz = 24e9\n"


def quantised(values, dtype):
    dtype = np.dtype(dtype)
    half = 2.0 ** (8 * dtype.itemsize - 1)
    return (values if dtype.kind == "f" else np.round(values * half + (half - 0.5) * (dtype.kind == "u"))).astype(dtype)


def write_sigmf(path, values, datatype, annotations=(), **fields):
    meta = {"core:datatype": datatype, "core:sample_rate": RATE, "core:version": "1.2.0"}
    meta |= {f"core:{key}": value for key, value in fields.items()}
    captures = [{"core:sample_start": 0, "core:frequency": 24e9}]
    path.with_suffix(".sigmf-meta").write_text(
        json.dumps({"global": meta, "captures": captures, "annotations": annotations})
    )
    values.tofile(path.with_suffix(".sigmf-data"))
    return path.with_suffix(".sigmf-meta")


def write_typed_sigmf(dtype, path):
    write_sigmf(path, quantised(pairs(SCENE), dtype), path.stem)


def write_archive(path):
    write_sigmf(path, SCENE, "cf32_le")
    with tarfile.open(path, "w") as archive:
        for suffix in (".sigmf-meta", ".sigmf-data"):
            archive.add(path.with_suffix(suffix), f"a/a{suffix}")


def write_matlab_73(path, values):
    with h5py.File(path, "w", userblock_size=512) as file:
        stored = (
            np.rec.fromarrays([values.real.T, values.imag.T], names="real,imag")
            if np.iscomplexobj(values)
            else values.T
        )
        file.create_dataset("iq", data=stored).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file.create_dataset("radar/iq", data=values, compression="gzip")
        file["radar/rate"] = RATE


def write_wav_with_extra_chunks(path):
    data = write_wav(path, SCENE, RATE).read_bytes()
    body = data[8:36] + b"bext\x03\0\0\0abc\0" + data[36:] + b"LIST\x04\0\0\0INFO"
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)


WRITERS = {
    **{f"{kind}.wav": lambda p, kind=kind: soundfile.write(p, pairs(SCENE), RATE, kind)
       for kind in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")},
    "rf64.wav": lambda p: soundfile.write(p, pairs(SCENE), RATE, "PCM_16", format="RF64"),
    "chunks.WAV": write_wav_with_extra_chunks,
    "a.cf32": SCENE.tofile,
    "a.ci16": quantised(pairs(SCENE), "<i2").tofile,
    "a.cu8": quantised(pairs(SCENE), "u1").tofile,
    "complex.npy": lambda p: np.save(p, SCENE.astype(complex)),
    "columns.npy": lambda p: np.save(p, quantised(pairs(SCENE), ">i2")),
    "rows.npy": lambda p: np.save(p, pairs(SCENE).T),
    "a.npz": lambda p: np.savez_compressed(p, iq=SCENE, rate=RATE, note="walk"),
    "complex.mat": lambda p: scipy.io.savemat(p, {"iq": SCENE, "fs": RATE, "note": "x" * 99}),
    "columns.mat": lambda p: scipy.io.savemat(p, {"iq": pairs(SCENE)}, do_compression=True),
    "complex73.mat": lambda p: write_matlab_73(p, SCENE[:, None].astype(complex)),
    "columns73.mat": lambda p: write_matlab_73(p, pairs(SCENE)),
    "complex.h5": lambda p: write_hdf5(p, SCENE),
    "columns.hdf5": lambda p: write_hdf5(p, pairs(SCENE)),
    "a.sigmf": write_archive,
    **{f"c{kind}{bits}{end}.sigmf-meta": partial(write_typed_sigmf, f"{order}{kind}{bits // 8}")
       for kind, sizes in {"f": (32, 64), "i": (8, 16, 32), "u": (8, 16, 32)}.items() for bits in sizes
       for end, order in ({"_le": "<", "_be": ">"} if bits > 8 else {"": ""}).items()},
}  # fmt: skip


@pytest.fixture(scope="module")
def expected(model, tmp_path_factory):
    return model.predict(write_wav(tmp_path_factory.mktemp("scene") / "a.wav", SCENE, RATE))["p_human"][0]


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_samples_and_prediction(tmp_path, model, expected, name):
    write_toml(tmp_path, TOML)
    WRITERS[name](tmp_path / name)
    dataset, is_coarse = udoppler.read(tmp_path / name), "8" in name
    np.testing.assert_allclose(pairs(dataset.samples(0)), pairs(SCENE), atol=1 / 120 if is_coarse else 1e-4)
    assert model.predict(dataset)["p_human"][0] == pytest.approx(expected, abs=0.02 if is_coarse else 1e-3)


def test_swapped_iq_is_put_right(tmp_path):
    path = write_wav(tmp_path / "a.wav", 1j * tone(4000, 0.1).conj())
    assert peak_hz(udoppler.read(path)) == -100
    write_toml(tmp_path, "swap_iq = true")
    assert peak_hz(udoppler.read(path)) == 100


def test_mono_and_identical_channels_are_one_real_signal(tmp_path, model):
    mono, twin = (
        udoppler.read(write_wav(tmp_path / f"{n}.wav", SCENE.real * k, RATE)) for n, k in enumerate((1, 1 + 1j))
    )
    assert mono.radar.directionless and twin.radar.directionless
    np.testing.assert_array_equal(mono.samples(0), twin.samples(0))
    with pytest.raises(udoppler.InputError, match="one real channel"):
        model.predict(mono)


def test_an_audio_rate_is_decimated_without_aliases(tmp_path):
    write_toml(tmp_path, "carrier_hz = 24e9\nmax_speed_m_s = 10")
    samples = tone(96000, 300 / 48000, level=0.01, noise_level=1e-4) + tone(96000, 9000 / 48000, noise_level=0)
    dataset = udoppler.read(write_wav(tmp_path / "a.wav", samples, 48000))
    assert 3000 < dataset.radar.pulse_rate_hz < 3500
    assert peak_hz(dataset) == pytest.approx(300, abs=1)


def test_sigmf_annotations_are_spans_and_channels_can_be_chosen(tmp_path):
    notes = [
        {"core:sample_start": 100 * n, "core:sample_count": 4096, "core:label": label} for n, label in enumerate("ab")
    ]
    path = write_sigmf(tmp_path / "a", np.stack([0 * SCENE, SCENE], 1), "cf32_le", notes, num_channels=2)
    write_toml(tmp_path, "channel = 1")
    dataset = udoppler.read(path)
    assert dataset.table["label"].tolist() == ["a", "b"]
    assert dataset.radar.carrier_hz == 24e9
    np.testing.assert_array_equal(dataset.samples(1), SCENE[100:4196])


def test_sigmf_samples_in_another_folder_are_refused(tmp_path):
    (tmp_path / "inner").mkdir()
    SCENE.tofile(tmp_path / "outside.bin")
    with pytest.raises(udoppler.InputError, match="another folder"):
        udoppler.read(write_sigmf(tmp_path / "inner" / "a", SCENE, "cf32_le", dataset="../outside.bin"))


@pytest.mark.parametrize("scale", ["dB", "linear", "power"])
@pytest.mark.parametrize("zero", ["first", "center"])
@pytest.mark.parametrize("axes", [["time", "doppler"], ["doppler", "time"]])
def test_spectrograms_come_to_one_form(tmp_path, scale, zero, axes):
    decibels = np.random.default_rng(0).uniform(-40, 40, (50, 33))
    values = {"dB": decibels, "linear": 10 ** (decibels / 20), "power": 10 ** (decibels / 10)}[scale]
    values = values if zero == "first" else np.fft.fftshift(values, 1)
    write_matlab_73(tmp_path / "a.mat", values if axes[0] == "time" else values.T)
    write_toml(tmp_path, f'kind = "spectrogram"\nscale = "{scale}"\nzero_doppler = "{zero}"\naxes = {json.dumps(axes)}')
    np.testing.assert_allclose(udoppler.read(tmp_path / "a.mat").samples(0), decibels, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "write", "line"),
    [
        ("a.npz", lambda p: np.savez(p, one=SCENE, two=SCENE), 'variable = "two"'),
        ("a.npy", lambda p: np.save(p, SCENE[:8192].reshape(64, 128)), 'axes = ["burst", "pulse"]'),
        ("a.npy", lambda p: np.save(p, np.eye(64)), 'kind = "spectrogram"'),
        ("a.cf32", SCENE.tofile, "pulse_rate_hz = "),
        ("a.bin", SCENE.tofile, 'format = "dca1000"'),
    ],
)
def test_an_ambiguous_file_gets_the_lines_to_add(tmp_path, name, write, line):
    write(tmp_path / name)
    with pytest.raises(udoppler.InputError, match=r"dataset\.toml") as error:
        udoppler.read(tmp_path / name)
    assert line in str(error.value)


@pytest.mark.parametrize(
    "name", ["PCM_16.wav", "rf64.wav", "a.cf32", "complex.npy", "a.npz", "complex.mat", "complex.h5", "a.sigmf"]
)
def test_a_truncated_file_is_named(tmp_path, name):
    write_toml(tmp_path, TOML)
    WRITERS[name](tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:20001])
    with pytest.raises(udoppler.InputError, match=f"{name}: .*truncated"):
        udoppler.read(tmp_path / name)


def test_a_header_that_claims_terabytes_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("iq", (10**12,), "c8", chunks=True)
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<c8", "fortran_order": False, "shape": (10**12,)})
    for name in ("a.h5", "a.npy"):
        with pytest.raises(udoppler.InputError, match="truncated"):
            udoppler.read(tmp_path / name)


def test_nan_is_refused_by_its_place(tmp_path):
    np.save(tmp_path / "a.npy", np.where(np.arange(len(SCENE)) == 777, np.nan, SCENE))
    with pytest.raises(udoppler.InputError, match=r"NaN.*sample 777"):
        udoppler.read(tmp_path / "a.npy")


@given(st.sampled_from(["a.dat", "a.bin", "a.cu8", "a.wav", "a.npy", "a.mat", "a.sigmf-meta", "a.csv"]), st.data())
def test_any_bytes_give_tracks_or_a_clear_error(tmp_path_factory, name, data):
    folder = tmp_path_factory.mktemp("fuzz")
    capture = 'format = "dca1000"\nlanes = 2\nreceivers = 1\nsamples_per_chirp = 2\nchirps_per_frame = 2\n'
    write_toml(folder, TOML + capture * (name == "a.bin"))
    words = st.sampled_from(
        ["path", "start", "end", ",", ";", '"', "\n", "4\n", "1e9\n", "1+2i\n", "nan\n", "\0", "é", "a.csv"]
    )
    (folder / name).write_bytes(
        data.draw(st.binary(max_size=200) | st.lists(words, max_size=40).map("".join).map(str.encode))
    )
    try:
        assert np.isfinite(udoppler.read(folder / name).samples(0)).all()
    except udoppler.InputError as error:
        assert name in str(error)


def test_an_archive_of_several_recordings_is_not_read_as_one(tmp_path):
    write_archive(tmp_path / "a.sigmf")
    with tarfile.open(tmp_path / "a.sigmf", "a") as archive:
        archive.add(tmp_path / "a.sigmf-meta", "b/b.sigmf-meta")
    with pytest.raises(udoppler.InputError, match="several recordings"):
        udoppler.read(tmp_path / "a.sigmf")
