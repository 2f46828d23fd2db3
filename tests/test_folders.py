"""Folders' names, settings for single sites and rows, and spans from label files."""

import pandas as pd
import pytest
from helpers import write_wav
from recorders import RATE, described, line_hz, refusal, scene

import udoppler
from udoppler.core.text import to_csv
from udoppler.formats.audacity import label_text


def tree(folder, outer, inner):
    for name in (f"{one}/{other}" for one in outer.split() for other in inner.split()):
        write_wav(folder / name / "a.wav", scene(seconds=0.1), RATE)
    return folder


@pytest.mark.parametrize(
    ("outer", "inner", "other"),
    [("fall walk", "p01 p02", "subject"), ("a b", "Subject_1 Subject_2", "subject"), ("a b", "day1 day2", "day")],
)
def test_numbered_people_below_classes_are_no_classes(tmp_path, caplog, outer, inner, other):
    with caplog.at_level("INFO", "udoppler"):
        dataset = udoppler.read(tree(tmp_path, outer, inner))
    assert (dataset.classes, set(dataset.table[other])) == (outer.split(), set(inner.split()))
    assert f"class/{other}/file" in caplog.text


@pytest.mark.parametrize(
    ("outer", "inner"), [("fall walking", "ann bob"), ("train test", "a b"), ("a b", "test train")]
)
def test_doubtful_folders_are_asked_about_only_where_labels_count(tmp_path, outer, inner):
    assert "folders = " in refusal(tree(tmp_path, outer, inner))
    assert len(udoppler.read(tmp_path, labels="ignored")) == 4
    assert udoppler.read(described(tmp_path, folders=["class", "subject"])).classes == sorted(outer.split())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.csv", "path,label\nx/y/a.wav,walk\n".encode("utf-16")),
        ("list.txt", "path\tlabel\nx/y/a.wav\twalk\n".encode("utf-16-le")),
        ("list.csv", "path,label\nx/y/a.wav,gehäuse\n".encode("cp1252")),
        ("list.csv", b"file,class\nx/y/a.wav,walk\n"),
        ("list.xlsx", b"no workbook"),
        ("list.xls", b"an old workbook"),
    ],
)
def test_a_manifest_that_cannot_be_read_is_not_passed_over(tmp_path, name, content):
    (tree(tmp_path, "x", "y") / name).write_bytes(content)
    assert name in refusal(tmp_path)


def test_a_workbook_is_a_manifest(tmp_path):
    rows = [["Trial", None, None], ["Path", "label", "end"], ["x\\y\\a.wav", "01", 0.05], ["x/y/a.wav", 7, None]]
    with pd.ExcelWriter(tree(tmp_path, "x", "y") / "list.xlsx") as book:
        pd.DataFrame([["notes"]]).to_excel(book, sheet_name="about")
        pd.DataFrame(rows).to_excel(book, sheet_name="rows", header=False, index=False)
    dataset = udoppler.read(tmp_path)
    assert (dataset.classes, dataset.layout["length"].tolist()) == (["01", "7"], [80, 160])


@pytest.mark.parametrize("where", ["column", "folders", "folders of a manifest", "folders of a manifest elsewhere"])
def test_each_sites_carrier_is_honoured(tmp_path, where):
    data, carriers_hz = described(tmp_path / "data", swap_iq=True), {"north": 24e9, "south": 12e9}
    for site, carrier_hz in carriers_hz.items():
        write_wav(data / site / "walk/a.wav", scene(-carrier_hz / 1.2e8), RATE)
        described(data / site, **({} if where == "column" else {"carrier_hz": carrier_hz}))
    table = pd.DataFrame({"path": [f"{site}/walk/a.wav" for site in carriers_hz], "Carrier (Hz)": carriers_hz.values()})
    source = (
        data if where == "folders" else described(tmp_path / "out") / "a.csv" if "else" in where else data / "a.csv"
    )
    if where != "folders":
        table["path"] = "../data/" * ("else" in where) + table["path"]
        table.iloc[:, : 1 + (where == "column")].to_csv(source, index=False)
    dataset = udoppler.read(source)
    assert dataset.radar.carrier_hz == 24e9
    assert [line_hz(dataset, row) for row in (0, 1)] == pytest.approx([200, 200], rel=0.04)


def test_what_is_left_out_is_said(tmp_path, caplog):
    for name, text in (("capture2", "\0"), ("README", "notes"), ("heat.csv", "21.5,3\n" * 99)):
        (tree(tmp_path, "x", "y") / "x/y" / name).write_text(text)
    assert len(udoppler.read(tmp_path)) == 1
    assert "capture2" in caplog.text and "heat.csv" in caplog.text and "README" not in caplog.text


@pytest.fixture
def recording(tmp_path):
    return write_wav(tmp_path / "walk/a.wav", scene(), RATE)


@pytest.mark.parametrize("name", ["a.txt", "a.wav.txt"])
def test_a_label_file_gives_spans(tmp_path, recording, name):
    typed = "1,000000\t1,500000\t\r\n\\\t100,0\t900,0\r\n1,7\t1,7\tdoor\r\n"
    recording.with_name(name).write_bytes((label_text([(0.25, 0.5, "big\tdog")]) + typed).encode())
    dataset = udoppler.read(tmp_path)
    assert dataset.table[["label", "start", "end"]].to_numpy().tolist() == [
        ["big dog", "0.25", "0.5"],
        ["walk", "1.0", "1.5"],
    ]
    assert dataset.layout[["before", "length"]].to_numpy().tolist() == [[400, 400], [1600, 800]]
    assert udoppler.read(recording, labels="ignored").layout["length"].tolist() == [3200]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "1\t0.5\tx\n", "line 1 of a.txt, from 1 to 0.5 s, is reversed"),
        ("a.txt", "0\t1\tx\n1\t2.5\tx\n", "line 2 of a.txt, from 1 to 2.5 s, must lie within"),
        ("b.txt", "0\t1\tx\n", "b.txt"),
        (
            "../list.csv",
            "path,label,start,end\nwalk/a.wav,x,1,0.5\n",
            "walk/a.wav: its span, from 1 to 0.5 s, is reversed",
        ),
        ("../list.csv", "path,label,start,end\nwalk/a.wav,x,3,4\n", "walk/a.wav: its span, from 3 to 4 s, must lie"),
    ],
)
def test_a_bad_span_or_a_stray_label_file_is_named(tmp_path, recording, name, text, cause):
    (recording.parent / name).write_text(text)
    assert cause in refusal(tmp_path)


def test_notes_and_text_recordings_are_no_label_files(tmp_path, recording):
    recording.with_suffix(".txt").write_text("Windy day.\n")
    columns = "".join(f"{n / RATE:.6f}\t{9 + z.real:.4f}\t{9 + z.imag:.4f}\n" for n, z in enumerate(scene()))
    (described(tmp_path / "run") / "b.txt").write_text(columns)
    dataset = udoppler.read(tmp_path)
    assert (dataset.classes, dataset.layout["length"].tolist()) == (["run", "walk"], [3200, 3200])


def test_a_table_of_events_reads_back(tmp_path, recording):
    recording.rename(tmp_path / "-a.wav")
    events = {
        "path": "-a.wav",
        "label": ["=sum", "background", "'tis"],
        "start": [0.5, None, 1.9999],
        "end": [1, None, 2.0],
    }
    (tmp_path / "events.csv").write_text(to_csv(pd.DataFrame(events | {"confidence": 0.9, "speed_m_s": -1.5})))
    dataset = udoppler.read(tmp_path, labels="required")
    assert (dataset.table["label"].tolist(), dataset.layout["length"].tolist()) == (events["label"], [800, 3200, 1])
