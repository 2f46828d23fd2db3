import numpy as np
import pandas as pd
import pytest
from helpers import tone_folder

import udoppler
from udoppler.data.windows import Framed
from udoppler.training.members import bagged
from udoppler.workflows import compare as compare_module
from udoppler.workflows.ladder import Rung


@pytest.fixture(scope="module")
def members(model, simulated):
    return [model, udoppler.train(simulated, "base-cnn", steps=10)]


def test_mean_is_the_mean_of_members_with_different_features(members, simulated, tmp_path):
    udoppler.ensemble(members, "mean").save(tmp_path / "mean")
    dataset = udoppler.read(simulated)[:8]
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
def test_a_recipe_can_ask_for_several_members(tmp_path, kind):
    model = udoppler.train(tone_folder(tmp_path), "base-cnn", steps=30, settings={"members": 3, "ensemble": kind})
    assert model.card.parameters == 3 * 746_369
    assert model.validation["auc"] == 1


def test_bagging_resamples_whole_tracks_within_each_class(simulated):
    dataset = udoppler.read(simulated)
    emphasis = pd.Series(bagged(dataset, np.ones(len(dataset), bool), [0]))
    assert (emphasis.groupby(dataset.table["label"]).mean() == 1).all()
    assert 0.25 < (emphasis == 0).mean() < 0.5


def test_boosting_stresses_the_rows_that_were_wrong(simulated, monkeypatch):
    from udoppler.runtime.batch import score_rows
    from udoppler.training import fit
    from udoppler.training.predictor import TorchPredictor

    def checked(run, in_training, *rest):
        emphasis, pool = boosted(run, in_training, *rest), run.job.source.framed
        guess = score_rows(TorchPredictor(run.classifier), Framed(pool.dataset, pool.framing))[0].argmax(1)
        agreements.append(np.array_equal(emphasis > 1, guess != run.job.labels) and (emphasis > 1).any())
        return emphasis

    boosted, agreements = fit.boosted, []
    monkeypatch.setattr(fit, "boosted", checked)
    udoppler.train(simulated, "base-cnn", steps=40, settings={"members": 2, "ensemble": "boosting"})
    assert agreements == [True]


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
