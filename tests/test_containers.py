"""MATLAB, HDF5 and NumPy files that hold more than a plain signal."""

import struct

import h5py
import numpy as np
import pytest
import scipy.io
from helpers import pairs
from recorders import RATE, assert_reads, described, refusal, scene

import udoppler
from udoppler.formats import file_array

IQ, TIME_S = scene(), np.arange(2 * RATE) / RATE


@pytest.fixture
def folder(tmp_path):
    return described(tmp_path, pulse_rate_hz=RATE)


def cell(*items):
    cells = np.empty(len(items), object)
    cells[:] = items
    return cells


@pytest.mark.parametrize(
    "variables",
    [
        {"data": {"radar": {"iq": IQ}, "fs": RATE, "note": "x" * 99}},
        {"data": cell("walk", IQ), "t": TIME_S, "is_valid": np.ones(999, bool)},
        {"iq": IQ, "setup": {"window": np.hanning(128)}},
        {"adc_Q": IQ.imag, "adc_I": IQ.real},
    ],
)
def test_the_signal_is_found_in_structs_and_cells(folder, variables):
    scipy.io.savemat(folder / "a.mat", variables)
    np.testing.assert_array_equal(udoppler.read(folder).samples(0), IQ)


def test_several_signals_in_a_struct_are_offered_by_names_that_work(folder):
    scipy.io.savemat(folder / "a.mat", {"data": {"runs": cell(scene(-200), IQ)}})
    assert 'variable = "data.runs{2}"' in refusal(folder)
    assert_reads(described(folder, pulse_rate_hz=RATE, variable="data.runs{2}"))


def element(stored_as, body):
    return struct.pack("<II", stored_as, len(body)) + body + bytes(-len(body) % 8)


def matrix(name, flags, *parts):
    """With its values stored as int16, whatever its class."""
    head = element(6, struct.pack("<II", flags, 0)) + element(5, struct.pack("<2i", *parts[0].shape)) + element(1, name)
    return element(14, head + b"".join(element(3, part.astype("<i2").tobytes("F")) for part in parts))


@pytest.mark.parametrize(("flags", "scale"), [(6, 1), (6 | 0x800, 1), (10, 2**-15)])
def test_the_class_sets_the_level_and_an_object_beside_is_passed_over(folder, flags, scale):
    counts = (1e4 * pairs(IQ)).round()
    signal = matrix(b"iq", flags, *(np.split(counts, 2, 1) if flags & 0x800 else [counts]))
    texts = b"".join(element(1, text) for text in (b"when", b"MCOS", b"datetime"))
    stamp = element(14, element(6, struct.pack("<II", 17, 0)) + texts + matrix(b"", 13, np.ones((6, 1))))
    (folder / "a.mat").write_bytes(b"MATLAB 5.0 MAT-file".ljust(116) + bytes(8) + b"\0\1IM" + stamp + signal)
    np.testing.assert_array_equal(udoppler.read(folder).samples(0), counts @ [scale, 1j * scale])


def test_a_cell_in_matlab_73(folder):
    with h5py.File(folder / "a.mat", "w", userblock_size=512) as file:
        for name, values, kind in (("#refs#/a", pairs(IQ).T, "double"), ("names", np.ones((999, 1), "u4"), "string")):
            file.create_dataset(name, data=values).attrs["MATLAB_class"] = np.bytes_(kind)
        file.create_dataset("data", data=[[file["#refs#/a"].ref]], dtype=h5py.ref_dtype).attrs["MATLAB_class"] = "cell"
    with (folder / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    np.testing.assert_array_equal(udoppler.read(folder).samples(0), IQ)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"time": TIME_S, "value": IQ.real}, IQ.real),
        ({"Q": IQ.imag, "timestamp": TIME_S, "I": IQ.real}, IQ),
        ({"im": IQ.imag, "re": IQ.real}, IQ),
        ({"magnitude": abs(IQ), "phase": np.angle(IQ)}, None),
    ],
)
def test_a_compound_is_iq_only_by_its_names(folder, fields, expected):
    with h5py.File(folder / "a.h5", "w") as file:
        file["log"] = np.rec.fromarrays(list(fields.values()), names=list(fields))
    if expected is None:
        assert 'variable = "log.phase"' in refusal(folder)
    else:
        np.testing.assert_array_equal(udoppler.read(folder).samples(0), expected)


@pytest.mark.parametrize("options", [{"chunks": (400,)}, {"chunks": (400,), "compression": "gzip"}, {}])
def test_data_that_was_never_written_is_named(folder, options, caplog):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("iq", (2 * len(IQ),), "c8", **options)[: len(IQ)] = IQ
    with caplog.at_level("INFO", "udoppler"):
        assert "never written" in (refusal(folder) if options else udoppler.read(folder) and caplog.text)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("axes", [["time", "channel"], ["channel", "time"]])
def test_a_large_array_reads_alike_in_any_layout(tmp_path, monkeypatch, order, axes):
    monkeypatch.setattr(file_array, "IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr("udoppler.formats.arrays.CHUNK_SAMPLES", 999)
    both = np.stack([IQ, scene(-200)], 1)
    np.save(described(tmp_path, axes=axes) / "a.npy", np.asarray(both if axes[0] == "time" else both.T, order=order))
    np.testing.assert_array_equal(udoppler.read(tmp_path).samples(0), both)
