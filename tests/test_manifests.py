import unicodedata

import numpy as np
import pytest
from helpers import tone, tone_folder, write_wav
from hypothesis import given
from hypothesis import strategies as st

import udoppler

CLEAN = "path,label,start,end\nsub/a.wav,human,0.5,2.5\nsub/bé.wav,animal,,\nsub/a.wav,human,2.5,4\n"
VARIANTS = {
    "bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace(".5", ",5"),
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Field trial, March,,\n,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "case": CLEAN.replace("path,label", "Path,LABEL").replace("human,2", "Human ,2"),
    "spaces": CLEAN.replace(",", " , "),
    "windows": CLEAN.replace("/", "\\"),
    "quoted": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.split()),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    for seed, name in enumerate(["a", "bé"]):
        write_wav(folder / "sub" / f"{name}.wav", tone(4000, 0.1, seed))
    return folder


def read(folder, text, **options):
    (folder / "list.csv").write_bytes(text.encode())
    return udoppler.read(folder / "list.csv", **options)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_manifest_as_people_save_it_reads_as_the_clean_one(folder, variant):
    dataset = read(folder, VARIANTS[variant])
    assert dataset.table["label"].tolist() == ["human", "animal", "human"]
    assert dataset.layout["length"].tolist() == [2000, 4000, 1500]
    np.testing.assert_allclose(dataset.samples(2), tone(4000, 0.1)[2500:], atol=1e-4)


def test_labels_that_look_like_missing_values_or_numbers_stay_text(folder):
    labels = ["01", "1", "NA", "None"]
    assert read(folder, "path,label\n" + "".join(f"sub/a.wav,{label}\n" for label in labels)).classes == labels


def test_every_fault_is_reported_with_its_row(folder):
    text = "Title\npath,label,start\nsub/a.wav,x,0\ngone.wav,x,\n\nsub/a.wav,x,soon\n,x,\nsub/a.wav,x,9\nsub/a.wav,,\n"
    with pytest.raises(udoppler.InputError) as error:
        read(folder, text, labels="required")
    assert [line.split(":")[0].strip() for line in str(error.value).splitlines()[1:]] == [
        f"row {n}" for n in (4, 6, 7, 8, 9)
    ]


def test_a_comma_that_could_mean_thousands_is_not_guessed(folder):
    with pytest.raises(udoppler.InputError, match="could mean thousands"):
        read(folder, 'path,start\nsub/a.wav,"1,250"\n')


@given(st.lists(st.integers(1, 3999), min_size=1, max_size=6, unique=True))
def test_spans_end_to_end_lose_and_repeat_no_sample(folder, cuts):
    edges = [0, *sorted(cuts), 4000]
    rows = "".join(f"sub/a.wav,{edges[n] / 1000},{edges[n + 1] / 1000}\n" for n in range(len(edges) - 1))
    layout = read(folder, "path,start,end\n" + rows).layout
    assert (layout["offset"] - layout["offset"][0]).tolist() == edges[:-1]
    assert layout["length"].tolist() == np.diff(edges).tolist()


def test_site_and_class_folders_with_litter(tmp_path):
    for site in ("north", "south"):
        tone_folder(tmp_path / site, count=1)
    for litter in (".DS_Store", "north/up/._0.wav", "north/README.md", "__MACOSX/north/x.wav"):
        (tmp_path / litter).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / litter).write_text("litter")
    table = udoppler.read(tmp_path).table
    assert list(zip(table.site, table.label, strict=True)) == [
        (s, c) for s in ("north", "south") for c in ("down", "up")
    ]


def test_a_folder_with_a_training_and_a_test_manifest_is_not_read_as_one(tmp_path):
    tone_folder(tmp_path, count=1)
    for name in ("train", "test"):
        (tmp_path / f"{name}.csv").write_text("path,label\nup/0.wav,up\n")
    with pytest.raises(udoppler.InputError, match="several manifests"):
        udoppler.read(tmp_path)
