import json
import tarfile
import zipfile

import numpy as np
import pytest
from recorders import RATE, assert_reads, described, line_hz, refusal, scene, seconds, write_sigmf

import udoppler

TWO = np.concatenate([scene(100), scene(-200)])
HALF = 2 * RATE


def rows(path):
    dataset = udoppler.read(path)
    return [
        (label, round(line_hz(dataset, row)), seconds(dataset, row)) for row, label in enumerate(dataset.table["label"])
    ]


@pytest.mark.parametrize(("offset", "counted_from"), [(0, 0), (80000, 80000), (80000, 0)])
def test_markers_are_no_rows_and_a_countless_annotation_ends_with_its_capture(tmp_path, offset, counted_from):
    captures = [{"sample_start": counted_from}, {"sample_start": counted_from + HALF}]
    markers = [captures[0] | {"label": "rx_time"}, captures[1] | {"label": "door", "sample_count": 1}]
    notes = [*markers, captures[0] | {"label": "walk"}, captures[1] | {"label": "run"}]
    path = write_sigmf(tmp_path / "a", TWO, captures, notes, offset=offset)
    assert rows(path) == [("walk", 100, 2), ("run", -200, 2)]
    assert udoppler.read(path).table[["start", "end"]].to_numpy().tolist() == [["0.0", "2.0"], ["2.0", "4.0"]]


@pytest.mark.parametrize(
    "stamps",
    [[{"global_index": 700}, {"global_index": 700 + 5 * RATE}],
     [{"datetime": "2024-05-01T23:59:58.250Z"}, {"datetime": "2024-05-02T00:00:03.250Z"}]],
)  # fmt: skip
def test_a_gap_is_zeros_and_annotations_keep_their_samples(tmp_path, stamps):
    captures = [{"sample_start": 0} | stamps[0], {"sample_start": HALF} | stamps[1]]
    path = write_sigmf(tmp_path / "a", TWO, captures, [{"sample_start": HALF, "sample_count": HALF, "label": "run"}])
    np.testing.assert_array_equal(
        udoppler.read(path, labels="ignored").samples(0), np.insert(TWO, HALF, np.zeros(3 * RATE))
    )
    np.testing.assert_array_equal(udoppler.read(path).samples(0), TWO[HALF:])


def test_a_data_set_of_another_name_with_headers_is_one_recording(tmp_path):
    data = b"head" + TWO[:HALF].tobytes() + b"middle" + TWO[HALF:].tobytes() + b"end"
    captures = [{"sample_start": 0, "header_bytes": 4}, {"sample_start": HALF, "header_bytes": 6}]
    write_sigmf(tmp_path / "a", data, captures, dataset="other.bin", trailing_bytes=3)
    dataset = udoppler.read(tmp_path)
    assert len(dataset) == 1
    np.testing.assert_array_equal(dataset.samples(0), TWO)


def write_collection(folder):
    for name, hz in (("left", 100), ("right", -200)):
        write_sigmf(folder / name, scene(hz))
    streams = [{"name": "right", "hash": ""}, ["left", ""]]
    (folder / "both.sigmf-collection").write_text(json.dumps({"collection": {"core:streams": streams}}))


@pytest.mark.parametrize("ending", ["", ".gz", ".xz", ".zip", "folder"])
def test_a_collection_is_channels_in_a_folder_or_an_archive_with_strays(tmp_path, ending):
    (folder := tmp_path / "a").mkdir()
    write_collection(folder)
    for stray in ("._left.sigmf-meta", "README.md"):
        (folder / stray).write_text("stray")
    path = folder if ending == "folder" else tmp_path / f"a.sigmf{ending}"
    if ending != "folder":
        with zipfile.ZipFile(path, "w") if ending == ".zip" else tarfile.open(path, f"w:{ending[1:]}") as archive:
            for file in folder.iterdir():
                (archive.write if ending == ".zip" else archive.add)(file, f"a/{file.name}")
    dataset = udoppler.read(path)
    assert len(dataset) == 1
    np.testing.assert_array_equal(dataset.samples(0), np.stack([scene(-200), scene(100)], 1))


def test_offset_tuning_is_undone_and_remembered(tmp_path):
    captures = [{"sample_start": 0, "frequency": 2.4e9 - 20e3}]
    for folder in (described(tmp_path / "old", carrier_hz=2.4e9), described(tmp_path / "new")):
        write_sigmf(folder / "a", scene(20100, 1, 100000), captures, sample_rate=100000)
    reading = assert_reads(tmp_path / "old", 100, 1).reading
    assert_reads(tmp_path / "new", 100, 1, defaults=reading)
    write_sigmf(tmp_path / "new/a", scene(100, 1, 100000), [{"frequency": 2.4e9 + 5e3}], sample_rate=100000)
    assert_reads(tmp_path / "new", 100, 1, defaults=reading)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"annotations": [{"sample_start": 6000, "sample_count": 900, "label": "a"}]}, "annotation at sample 6000"),
        ({"captures": [{"frequency": 1e9}, {"sample_start": 9, "frequency": 2e9}]}, "core:frequency"),
        ({"captures": [{}, {"sample_start": 9, "global_index": 10**12}]}, "gaps"),
        ({"datatype": "cf16_le"}, "cf16_le"),
        ({"metadata_only": True}, "metadata only"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, options, cause):
    assert cause in refusal(write_sigmf(tmp_path / "a", TWO, **options))
