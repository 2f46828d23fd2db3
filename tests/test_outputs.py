"""What an output may replace, and what the cache keeps."""

import gc
import shutil

import pytest
from helpers import write_wav
from recorders import scene

import udoppler
from udoppler.core.cache_folder import cache_size_bytes, clear_cache
from udoppler.core.files import check_replaceable, replacing

PREDICTIONS = "path,predicted,p_cat,p_dog,presence\na.wav,dog,0.2,0.8,1.0\nb.wav,empty,0.6,0.4,0.1\n"


def write(path, text):
    with replacing(path) as draft:
        draft.write_text(text)
    return path


def test_our_output_is_replaceable_until_it_is_edited_or_is_an_input(tmp_path, cache):
    out = write(tmp_path / "a.csv", PREDICTIONS)
    clear_cache()
    check_replaceable(out, [tmp_path])
    check_replaceable(shutil.copy(write(tmp_path / "a.html", "<p>"), tmp_path / "copy.html"))
    (tmp_path / "link.csv").symlink_to(out)
    with pytest.raises(udoppler.InputError, match="the input"):
        check_replaceable(out, [tmp_path / "link.csv"])
    out.write_text(PREDICTIONS.replace("b.wav", "c.wav"))
    with pytest.raises(udoppler.InputError, match="edited"):
        check_replaceable(out)


@pytest.mark.parametrize(
    "text",
    [PREDICTIONS, PREDICTIONS.replace("\n", ",mine\n"), PREDICTIONS.replace("wav,dog", "wav,cat"), "path,label\n"],
)
def test_of_unrecorded_tables_only_bare_predictions_are_replaceable(tmp_path, cache, text):
    (tmp_path / "a.csv").write_text(text)
    if text == PREDICTIONS:
        check_replaceable(tmp_path / "a.csv")
    else:
        with pytest.raises(udoppler.InputError, match="already holds something else"):
            check_replaceable(tmp_path / "a.csv")


@pytest.mark.parametrize("name", ["a.txt", "mine.txt"])
def test_a_folder_is_replaceable_only_while_every_file_is_ours(tmp_path, cache, name):
    with replacing(out := tmp_path / "labels") as draft:
        draft.mkdir()
        (draft / "a.txt").write_text("0\t1\twalk\n")
    check_replaceable(out, is_folder=True)
    (out / name).write_text("0\t2\twalk\n")
    with pytest.raises(udoppler.InputError, match="labels"):
        check_replaceable(out, is_folder=True)


def megabyte(path):
    return write_wav(path, scene(seconds=125, rate=1000))


def test_the_cache_drops_the_least_recently_used_but_never_what_is_in_use(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("UDOPPLER_CACHE_GB", "0.0025")
    in_use = udoppler.read(megabyte(tmp_path / "a.wav"))[:1]
    for name in ("b.wav", "c.wav", "d.wav"):
        udoppler.read(megabyte(tmp_path / name))
        gc.collect()
    assert sorted(file.read_text()[-5:] for file in cache.glob("*/*/source")) == ["a.wav", "d.wav"]
    assert in_use.store.parts[0].filename.exists()


def test_the_cache_forgets_files_that_are_gone(tmp_path, cache):
    for name in ("a/0.wav", "a/1.wav", "a/2.wav", "b/0.wav"):
        megabyte(tmp_path / name)
    for folder in "ab":
        udoppler.read(tmp_path / folder)
    gc.collect()
    shutil.rmtree(tmp_path / "b")
    for name in ("0.wav", "1.wav"):
        (tmp_path / "a" / name).unlink()
    udoppler.read(tmp_path / "a")
    assert cache_size_bytes() == pytest.approx(1e6, rel=0.01)
