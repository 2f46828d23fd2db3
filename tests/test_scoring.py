import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtr, softmax
from sklearn import metrics

from udoppler import InputError
from udoppler.scoring.blending import cross_fitted, fit_weights
from udoppler.scoring.calibration import fit_operating_point, fit_temperature
from udoppler.scoring.metrics import Scores, interval
from udoppler.scoring.summary import Predictions


def binary(truth, score, balanced=False, **columns):
    table = pd.DataFrame({"label": np.array(["a", "b"])[truth], "track": np.arange(len(truth))} | columns).astype("str")
    return Predictions(table, np.stack([1 - score, score], 1), ["a", "b"], balanced)


@given(st.integers(0, 999), st.integers(2, 5))
def test_metrics_match_scikit_learn(seed, classes):
    rng = np.random.default_rng(seed)
    truth, weights = np.arange(80) % classes, rng.uniform(0.1, 2, 80)
    probabilities = softmax(rng.integers(3, size=(80, classes)) + np.eye(classes)[truth], 1)  # with many ties
    scores, guess, options = Scores(truth, probabilities), probabilities.argmax(1), {"sample_weight": weights}
    target, score = (truth, probabilities[:, 1]) if classes == 2 else (np.eye(classes)[truth], probabilities)
    assert scores.auc(weights) == pytest.approx(metrics.roc_auc_score(target, score, **options))
    assert scores.average_precision(weights) == pytest.approx(metrics.average_precision_score(target, score, **options))
    assert scores.balanced_accuracy(weights) == pytest.approx(metrics.balanced_accuracy_score(truth, guess, **options))
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, guess, zero_division=np.nan, **options)
    np.testing.assert_allclose([scores.precision(weights), scores.recall(weights)], [precision, recall])


def test_calibration_error_of_a_known_case():
    scores = binary(np.repeat([1, 0], [6, 4]), np.full(10, 0.95)).scores
    assert scores.calibration_error(np.ones(10)) == pytest.approx(0.35)


@pytest.mark.parametrize(("tracks", "separation"), [(16, 1.0), (40, 2.4)])
def test_intervals_cover_the_truth_with_correlated_windows(tracks, separation):
    rng, track = np.random.default_rng(0), np.repeat(np.arange(tracks), 10)
    truths, covered, widths = {"auc": ndtr(separation / np.sqrt(2)), "balanced_accuracy": ndtr(separation / 2)}, [], []
    for _ in range(100):
        level = (
            separation * (track % 2 - 0.5) + 0.9 * rng.normal(size=tracks)[track] + 0.436 * rng.normal(size=len(track))
        )
        scores = binary(track % 2, expit(level)).scores
        bounds = {name: interval(getattr(scores, name), np.ones(len(track)), track) for name in truths}
        covered.append([low <= truths[name] <= high for name, (low, high) in bounds.items()])
        widths.append(np.diff(bounds["auc"]))
    assert (np.mean(covered, 0) >= 0.9).all()
    assert np.mean(widths) < 2 / np.sqrt(tracks)


def test_snr_cannot_earn_the_balanced_figure():
    truth, is_high = np.repeat([1, 1, 0, 0], [90, 10, 10, 90]), np.repeat([1, 0, 1, 0], [90, 10, 10, 90])
    plain, balanced = (binary(truth, is_high * 0.9, flag, snr=is_high).summary() for flag in (False, True))
    assert plain["auc"] == pytest.approx(0.9)
    assert balanced["auc"] == pytest.approx(0.5)
    assert plain["metadata_alone"]["snr"]["predicts_label"]


def test_a_group_with_one_class_is_not_defined():
    summary = binary(np.array([0, 0, 0, 1]), np.array([0.1, 0.2, 0.3, 0.9]), site=list("xxyy")).summary()
    assert summary["breakdown"]["site"]["x"] == {"rows": 2, "auc": None, "balanced_accuracy": None, "accuracy": 1}
    assert summary["breakdown"]["site"]["y"]["auc"] == 1


def test_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logit = 2 * rng.normal(size=4000)
    truth = (rng.random(4000) < expit(logit)).astype(int)
    probabilities = binary(truth, expit(3 * logit)).probabilities
    assert fit_temperature(probabilities, np.arange(4000), truth, np.ones(4000)) == pytest.approx(3, rel=0.1)


def test_operating_point_matches_theory_or_says_that_it_cannot():
    truth = np.arange(6000) % 2
    predictions = binary(truth, expit(2 * truth + np.random.default_rng(0).normal(size=6000)))
    point = fit_operating_point(predictions, "B", 0.05)
    assert point.threshold == pytest.approx(expit(1.645), abs=0.01)
    assert point.detection_interval[0] < ndtr(2 - 1.645) < point.detection_interval[1]
    with pytest.raises(InputError, match="too few to support"):
        fit_operating_point(predictions, "b", 1e-4)


def test_stacking_finds_the_good_member_and_cross_fitting_earns_nothing_from_noise():
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    useless = [binary(truth, expit(3 * rng.normal(size=400))) for _ in range(25)]
    good = binary(truth, expit(4 * truth - 2 + 2 * rng.normal(size=400)))
    weights, _ = fit_weights("logistic", [good, useless[0]])
    np.testing.assert_allclose(weights, [1, 0], atol=0.2)
    assert cross_fitted("logistic", useless).headline_score < 0.56
