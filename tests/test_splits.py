import numpy as np
import pandas as pd
import pytest
from helpers import tone, write_wav
from hypothesis import given, settings
from hypothesis import strategies as st

import udoppler
from udoppler import Dataset, InputError
from udoppler.core.radar import Radar
from udoppler.core.store import Store
from udoppler.data.splits import choose_split


def track_set(table, content=None, family=None):
    table = pd.DataFrame(table).astype("str")
    table = table.assign(path=table.index.astype("str"), track=table.get("track", table.index.astype("str")))
    rows = np.arange(len(table))
    layout = pd.DataFrame(
        {"content": rows if content is None else content, "family": rows if family is None else family}
    )
    return Dataset(
        "made up",
        table,
        layout.assign(is_preset_validation=rows % 6 == 0, offset=100 * rows, length=100, before=0, after=0),
        Store([]),
        Radar(),
    )


@settings(max_examples=150)
@given(
    st.integers(0, 10**6),
    st.integers(4, 120),
    st.tuples(*[st.integers(1, 8)] * 3),
    st.sampled_from(["auto", "site", "subject", "day", "recording", "organisers"]),
)
def test_no_split_leaks(seed, count, sizes, by):
    rng = np.random.default_rng(seed)
    names = {
        name: rng.choice(["", *map(str, range(size))], count)
        for name, size in zip(("site", "subject", "day"), sizes, strict=True)
    }
    content, family, track = (
        np.where(rng.random(count) < 0.2, rng.integers(count, size=count), np.arange(count)) for _ in range(3)
    )
    dataset = track_set(names | {"label": rng.choice(["a", "b", "c"], count), "track": track}, content, family)
    try:
        split = choose_split(dataset, by)
    except InputError:
        assert by != "auto"
        return
    if split.held_out_by == "time":
        return
    guarded = [content, family] + [track] * (by != "organisers")
    if split.held_out_by in names:
        guarded.append(names[split.held_out_by])
        guarded += [names["subject"]] * (len(set(names["subject"]) - {""}) > 1)
    folds = split.folds or [split.first]
    for fold in folds:
        for values in guarded:
            assert not (set(values[fold.training]) & set(values[fold.held_out])) - {""}
        assert set(dataset.table.label[fold.training]) == set(dataset.table.label)
    assert sum(fold.held_out for fold in folds).max() <= 1
    assert split.first.held_out.any() == (split.held_out_by != "none")
    backwards = choose_split(dataset[::-1], by)
    np.testing.assert_array_equal(backwards.first.held_out[::-1], split.first.held_out)


def grid(**columns):
    return track_set(
        pd.MultiIndex.from_product(list(map(list, columns.values())), names=list(columns)).to_frame(index=False)
    )


def test_a_one_class_site_is_never_held_out():
    dataset = track_set({"site": list("xxxxxxyyyyzzzzzzzzzz"), "label": list("aaaaaaababababababab")})
    assert set(dataset.table.site[choose_split(dataset).first.held_out]) == {"y"}


def test_sites_of_one_class_each_fall_back_to_recordings_and_say_why():
    split = choose_split(track_set({"site": list("xxxxxyyyyy"), "label": list("aaaaabbbbb")}))
    assert split.held_out_by == "recording"
    assert "Not by site: none holds several classes" in split.reason


def test_the_same_people_at_every_site_give_new_people_at_a_new_site():
    dataset = grid(site="xyz", subject="pqrstu", label="ab")
    split = choose_split(dataset)
    assert split.held_out_by == "site"
    assert not set(dataset.table.subject[split.first.training]) & set(dataset.table.subject[split.first.held_out])


def test_people_and_animals_are_held_out_one_of_each():
    dataset = track_set({"subject": list("ppqqrrxxyyzz"), "label": list("aaaaaabbbbbb")})
    split = choose_split(dataset)
    assert split.held_out_by == "subject"
    assert sorted(dataset.table.label[split.first.held_out]) == list("aabb")


def test_folds_hold_out_each_other_mixed_site():
    dataset = track_set({"site": list("wwxxxxyyyyyyzz"), "label": list("aaabababababab")})
    held_out = ["".join(set(dataset.table.site[fold.held_out])) for fold in choose_split(dataset).folds]
    assert sorted(held_out) == ["x", "y", "z"] and held_out[-1] == "y"


def test_a_misspelt_split_offers_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'site'"):
        choose_split(grid(site="xy", label="ab"), "sight")


def test_a_small_site_is_held_out_before_half_of_the_rows():
    dataset = track_set({"site": list("x" * 48 + "y" * 48 + "zzzz"), "label": list("ab" * 50)})
    assert set(dataset.table.site[choose_split(dataset).first.held_out]) == {"z"}


def test_a_class_that_is_not_held_out_is_named():
    split = choose_split(track_set({"subject": list("ppqqrrr"), "label": list("abababc")}))
    assert "hold no c" in split.reason
    assert all(fold.training[-1] for fold in split.folds)


@pytest.mark.parametrize("has_spans", [False, True])
def test_one_recording_of_each_class_is_validated_by_blocks_with_a_gap(tmp_path, has_spans):
    for seed, name in enumerate("ab"):
        write_wav(tmp_path / f"{name}.wav", tone(240_000, 0.1, seed))
    spans = [f"{start},{start + 1.5}" for start in range(0, 238, 2)] if has_spans else [","]
    rows = "".join(f"{name}.wav,{name},{span}\n" for name in "ab" for span in spans)
    (tmp_path / "all.csv").write_text("path,label,start,end\n" + rows)
    training, validation = udoppler.split(tmp_path / "all.csv")
    for name in "ab":
        learnt, held = (
            part.table.query(f"label == '{name}'")[["start", "end"]].astype(float) for part in (training, validation)
        )
        assert ((learnt.end <= held.start.min() - 2) | (learnt.start >= held.end.max() + 2)).all()
        assert held.end.max() - held.start.min() == pytest.approx(48, abs=2)
        assert len(learnt) > 3 * len(held)
