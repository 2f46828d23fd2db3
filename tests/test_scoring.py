import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtr, softmax
from sklearn import metrics

from udoppler import InputError
from udoppler.data.groups import balanced_weights
from udoppler.scoring.blending import cross_fitted, fit_weights
from udoppler.scoring.calibration import fit_operating_point, fit_presence_threshold, fit_temperature
from udoppler.scoring.decision import WindowScores, pool
from udoppler.scoring.expected import expected_range
from udoppler.scoring.metrics import Scores, interval
from udoppler.scoring.summary import Predictions
from udoppler.training.choice import choose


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
    options |= {"average": None, "zero_division": np.nan}
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, guess, **options)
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
    assert fit_temperature(
        WindowScores(np.arange(4000), np.ones(4000), probabilities, np.ones(4000)), truth, np.ones(4000)
    ) == pytest.approx(3, rel=0.1)


def test_operating_point_matches_theory_or_says_that_it_cannot():
    truth = np.arange(6000) % 2
    predictions = binary(truth, expit(2 * truth + np.random.default_rng(0).normal(size=6000)))
    point = fit_operating_point(predictions, "B", 0.05)
    assert point.threshold == pytest.approx(expit(1.645), abs=0.01)
    assert point.detection_interval[0] < ndtr(2 - 1.645) < point.detection_interval[1]
    with pytest.raises(InputError, match="too few to support"):
        fit_operating_point(predictions, "b", 1e-4)


def test_a_threshold_keeps_clear_of_both_classes_where_it_can():
    truth = np.arange(200) % 2
    score = np.where(truth, 0.9, 0.01) + np.random.default_rng(0).uniform(0, 0.01, 200)
    point = fit_operating_point(binary(truth, score), "b", 0.1)
    assert point.threshold == pytest.approx(0.46, abs=0.01) and point.detection_rate == 1


def test_stacking_finds_the_good_member_and_cross_fitting_earns_nothing_from_noise():
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    useless = [binary(truth, expit(3 * rng.normal(size=400))) for _ in range(25)]
    good = binary(truth, expit(4 * truth - 2 + 2 * rng.normal(size=400)))
    weights, _ = fit_weights("logistic", [good, useless[0]])
    np.testing.assert_allclose(weights, [1, 0], atol=0.2)
    assert cross_fitted("logistic", useless).headline_score < 0.56


def people(rng, count, spread, mean=1.8, rows=50):
    """Rows of people whose log-odds of being answered rightly differ by `spread`."""
    person, truth = np.repeat(np.arange(count), rows), np.arange(count * rows) % 3
    is_right = rng.random(len(truth)) < expit(rng.normal(mean, spread, count))[person]
    table = pd.DataFrame({"label": truth, "track": np.arange(len(truth)), "subject": person}).astype("str")
    return Predictions(table, np.eye(3)[np.where(is_right, truth, (truth + 1) % 3)], ["0", "1", "2"], balanced=True)


@pytest.mark.parametrize(
    ("count", "spread", "widest"), [(2, 0.5, 0.45), (7, 0.3, 0.23), (7, 0.9, 0.38), (20, 0.6, 0.27)]
)
def test_the_expected_range_covers_the_next_people(count, spread, widest):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(60):
        (low, high), why = expected_range(people(rng, count, spread), "subject")
        covered += [low <= people(rng, new, spread).headline_score <= high for new in (2, 4)]
        widths.append(high - low)
    assert np.mean(covered) >= 0.85
    assert np.median(widths) < widest
    assert ("so few" in why) == (count == 2)


def test_a_few_faultless_recordings_do_not_promise_a_faultless_next_one():
    def lowest(recordings):
        recording = np.arange(320) % recordings
        held_out = binary(recording % 2, recording % 2 * 0.8 + 0.1, recording=recording)
        return expected_range(held_out, "recording")[0][0]

    assert 0.9 < lowest(8) < 0.98 < lowest(160)


def test_without_named_groups_the_range_says_what_it_leaves_out():
    assert (
        "Other people or places are not measured"
        in expected_range(people(np.random.default_rng(0), 2, 0), "recording")[1]
    )


@pytest.mark.parametrize("slip", ["", "hgih", "High?"])
def test_a_slip_in_the_snr_column_weighs_as_any_row(slip):
    table = pd.DataFrame({"label": "a", "snr": ["high"] * 150 + ["low"] * 50 + [slip]})
    weights = balanced_weights(table)
    assert weights[-1] == pytest.approx(1 / 201)
    assert weights[:150].sum() == pytest.approx(weights[150:200].sum())


def test_a_visit_decides_a_long_row_and_length_alone_finds_no_target():
    def pooled(presence, p_second):
        count, p_second = len(presence), np.array(p_second)
        return pool(
            WindowScores(np.zeros(count, int), np.ones(count), np.c_[1 - p_second, p_second], np.array(presence))
        )

    probabilities, presence = pooled([0.999] * 3 + [0.02] * 300, [0.9] * 3 + [0.4] * 300)
    assert probabilities[0, 1] == pytest.approx(0.9, abs=0.001) and presence[0] > 0.9
    assert pooled([0.6] + [0.02] * 1000, [0.5] * 1001)[1][0] < 0.1


def test_the_presence_threshold_falls_only_to_keep_targets():
    clear, faint, empty = np.full(90, 0.99), np.full(10, 0.05), np.full(50, 0.001)
    assert fit_presence_threshold(clear, empty) == 0.35
    assert 0.001 < fit_presence_threshold(np.r_[clear, faint], empty) <= 0.05


def test_choosing_among_useless_networks_reports_chance_and_a_good_one_wins():
    def trial(skill):
        score = expit(skill * (2 * truth - 1) + 2 * rng.normal(size=60))
        return WindowScores(np.arange(60), np.ones(60), np.c_[1 - score, score], np.ones(60))

    rng, truth = np.random.default_rng(0), np.arange(60) % 2
    table = binary(truth, truth).table
    reported = [choose([trial(0) for _ in range(12)], table, truth)[1] for _ in range(30)]
    assert np.mean([scores.probabilities.argmax(1) == truth for scores in reported]) == pytest.approx(0.5, abs=0.03)
    place, scores = choose([trial(0), trial(5), trial(0)], table, truth)
    assert place == 1 and (scores.probabilities.argmax(1) == truth).mean() > 0.9


def test_targets_that_no_presence_test_finds_are_never_called_empty():
    assert fit_presence_threshold(np.r_[np.full(30, 1e-7), np.ones(70)], np.empty(0)) < 1e-7
