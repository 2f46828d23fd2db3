import numpy as np
import pandas as pd
import pytest
from helpers import noise, tone_folder, write_wav

import udoppler
from udoppler.core.recipe import load_recipe
from udoppler.training import fit
from udoppler.training.emphasis import bagged, boosted
from udoppler.training.predictor import TorchPredictor
from udoppler.workflows import compare as compare_module
from udoppler.workflows.ladder import PUBLISHED, RUNGS, Rung


@pytest.fixture(scope="module")
def members(model, simulated):
    return [model, udoppler.train(simulated, "base-cnn", steps=10)]


def test_mean_is_the_mean_of_members_with_different_features(members, unseen, tmp_path):
    udoppler.ensemble(members, "mean").save(tmp_path / "mean")
    dataset = udoppler.read(unseen)[:8]
    expected = np.mean([member.predict(dataset)["p_human"] for member in members], 0)
    np.testing.assert_allclose(udoppler.load(tmp_path / "mean").predict(dataset)["p_human"], expected, atol=1e-5)


@pytest.mark.parametrize("method", ["mean", "weighted", "logistic"])
def test_each_method_exports(members, unseen, tmp_path, method):
    blend = udoppler.ensemble(members, method)
    assert blend.validation["auc"] > 0.85
    assert (blend.card.blueprint.weights[0] > blend.card.blueprint.weights[1]) == (method != "mean")
    blend.export(tmp_path / "a.onnx")
    for rows in (slice(1), slice(12, 19)):
        dataset = udoppler.read(unseen)[rows]
        pd.testing.assert_frame_equal(
            udoppler.load(tmp_path / "a.onnx").predict(dataset), blend.predict(dataset), atol=1e-3
        )


def test_weights_need_shared_held_out_rows_or_fresh_data(model, simulated, unseen):
    members = [model, udoppler.train(simulated, "base-cnn", steps=2, split="none")]
    with pytest.raises(udoppler.InputError, match="--fit-on"):
        udoppler.ensemble(members, "logistic")
    with pytest.raises(udoppler.InputError, match="no member was trained on"):
        udoppler.ensemble(members, "logistic", fit_on=simulated)
    assert udoppler.evaluate(udoppler.ensemble(members, "logistic", fit_on=unseen), unseen)["rows"] == 0


def test_members_with_other_classes_are_refused(model, tmp_path):
    with pytest.raises(udoppler.InputError, match="same classes"):
        udoppler.ensemble([model, udoppler.train(tone_folder(tmp_path), "base-cnn", steps=1)])


@pytest.mark.parametrize("kind", ["bagging", "boosting"])
def test_each_member_learns_from_its_own_emphasis(tmp_path, monkeypatch, kind):
    """The classes are noise, so a member knows only the rows that it was shown, and best those it saw most."""
    for take in range(40):
        write_wav(tmp_path / "ab"[take % 2] / f"{take}.wav", noise(4096, take) / 10)
    made, train_member = [], fit.train_member
    monkeypatch.setattr(
        fit, "train_member", lambda *given: made.append((given[-1], train_member(*given))) or made[-1][1]
    )
    settings = {"members": 2, "ensemble": kind, "batch_size": 8}
    model = udoppler.train(tmp_path, "base-cnn", steps=60 if kind == "bagging" else 8, split="none", settings=settings)
    framed = model.frame(dataset := udoppler.read(tmp_path))
    truth = (dataset.table["label"] == "b").to_numpy(int)
    sureness = [
        TorchPredictor(member.final)(*framed.gather(framed.covering()))[0][np.arange(40), truth] for _, member in made
    ]
    assert model.card.parameters == 2 * 746_369
    if kind == "bagging":
        for (emphasis, _), own in zip(made, sureness, strict=True):
            assert own[emphasis > 0].mean() > own[emphasis == 0].mean() + 0.1
    else:
        assert (sureness[0] < 0.5).any()
        np.testing.assert_array_equal(made[1][0] > 1, sureness[0] < 0.5)


def test_bagging_resamples_whole_tracks_within_each_class(simulated):
    dataset = udoppler.read(simulated)
    emphasis = pd.Series(bagged(dataset.table, np.ones(len(dataset), bool), [0]))
    assert (emphasis.groupby(dataset.table["label"]).mean() == 1).all()
    assert 0.25 < (emphasis == 0).mean() < 0.5


def test_boosting_follows_adaboost():
    is_wrong = np.arange(10) < 3
    emphasis = boosted(np.ones(12), np.arange(10), is_wrong, class_count=2)
    assert emphasis[:3].sum() == pytest.approx(emphasis[3:10].sum())
    assert emphasis[3:].tolist() == [1] * 9


def test_the_real_ladder_names_recipes_that_load_and_rungs_that_come_first():
    names = [rung.name for rung in RUNGS]
    for number, rung in enumerate(RUNGS):
        recipe = load_recipe(rung.recipe, rung.settings)
        assert rung.steps_of in (None, *names[:number])
        assert (recipe.shifts == (8, 16, 24)) == rung.name.endswith("3-shifts")
        assert not (rung.steps_of and recipe.flips)
    assert [rung.recipe for rung in RUNGS if rung.is_member] == [
        "base-cnn",
        "small-alexnet",
        "alexnet",
        "tcn",
        "scalogram",
    ]
    assert set(PUBLISHED) <= {*names, "mean", "weighted", "logistic"}


def test_compare_writes_one_table_and_resumes(simulated, unseen, tmp_path, monkeypatch):
    few = {"epochs": 0.5}
    rungs = [Rung("a", "base-cnn", 1, few, is_member=True), Rung("b", "base-cnn", 1, {"shifts": [8]}, "a", True)]
    monkeypatch.setattr(compare_module, "RUNGS", rungs[:1])
    first = udoppler.compare(simulated, tmp_path / "out", unseen, minutes=5)
    written = (tmp_path / "out/models/a/model.json").stat().st_mtime_ns
    monkeypatch.setattr(compare_module, "RUNGS", rungs)
    table = udoppler.compare(simulated, tmp_path / "out", unseen, minutes=5).set_index("rung")
    assert (tmp_path / "out/models/a/model.json").stat().st_mtime_ns == written
    assert set(table.index) == {"a", "b", "mean", "weighted", "logistic"}
    assert table.loc["a", "windows_seen"] == table.loc["b", "windows_seen"]
    assert table.loc["a", "note"] == "undertrained"
    assert first.set_index("rung").loc["a", "test"] == pytest.approx(
        udoppler.evaluate(tmp_path / "out/models/a", unseen)["auc"]
    )
    assert {path.name for path in (tmp_path / "out").iterdir()} >= {"table.md", "table.csv", "chart.png"}
