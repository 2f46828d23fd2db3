"""What is fitted on held-out predictions: a temperature, and thresholds."""

import math
from dataclasses import replace

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import CLEAR_PRESENCE, OperatingPoint
from udoppler.core.errors import InputError, unknown
from udoppler.core.text import class_numbers
from udoppler.data.groups import independent_units
from udoppler.scoring.decision import WindowScores, pool
from udoppler.scoring.events import HeldOutEvents
from udoppler.scoring.metrics import interval
from udoppler.scoring.summary import Predictions

TEMPERATURES = np.geomspace(0.4, 10, 57)
PRESENCE_THRESHOLDS = np.append(CLEAR_PRESENCE * np.geomspace(1, 1e-4, 25), 1e-8)  # with the last, no row is empty
MISS_COST, LOWERING_COST = 3.0, 0.01  # of a target that is called empty, and of each neper lower, beside a false one
FEWEST_FALSE_ALARMS = 3  # with none in n trials, a rate is still only known to be under 3 / n


def tempered(probabilities: Array, temperature: float) -> Array:
    powers = probabilities.astype(np.float64) ** (1 / temperature)
    return np.asarray(powers / powers.sum(1, keepdims=True))


def fit_temperature(scores: WindowScores, truth: Array, weights: Array) -> float:
    """The temperature with the least log loss. Platt's soft targets keep a perfect score from meaning certainty."""
    class_count = scores.probabilities.shape[1]
    doubt = 1 / (np.bincount(truth, minlength=class_count)[truth, None] + 2)
    targets = np.where(np.arange(class_count) == truth[:, None], 1 - doubt, doubt / (class_count - 1))

    def loss(temperature: float) -> float:
        probabilities = pool(replace(scores, probabilities=tempered(scores.probabilities, temperature)))[0]
        return float(-weights @ (targets * np.log(probabilities + 1e-12)).sum(1))

    return float(min(TEMPERATURES, key=loss))


def fit_presence_threshold(targets: Array, backgrounds: Array) -> float:
    """From rows' presence. It falls where targets would be lost: one class may look just like an empty scene."""
    cost = LOWERING_COST * np.log(PRESENCE_THRESHOLDS[0] / PRESENCE_THRESHOLDS)
    cost += MISS_COST * (targets[:, None] < PRESENCE_THRESHOLDS).sum(0) / max(len(targets), 1)
    cost += (backgrounds[:, None] >= PRESENCE_THRESHOLDS).sum(0) / max(len(backgrounds), 1)
    return float(f"{PRESENCE_THRESHOLDS[cost.argmin()]:.2g}")


def fit_least_confidence(events: HeldOutEvents, labels: list[str], per_hour: float) -> float:
    """The lowest confidence that leaves at most so many false alarms an hour."""
    if not 0 < per_hour < math.inf:
        raise InputError("The false alarms an hour must be above zero.")
    if events.empty_hours * per_hour < FEWEST_FALSE_ALARMS:
        raise InputError(
            f"The held-out recordings have {events.empty_hours:.2g} hours with no target, too few to know a rate of "
            f"{per_hour:g} an hour. That takes {FEWEST_FALSE_ALARMS / per_hour:.3g}: train with more empty time."
        )
    is_own, are_true = np.isin(events.labels, labels), np.array(events.are_true, bool)
    confidences, allowed = np.array(events.confidences), int(events.empty_hours * per_hour)
    false = np.sort(confidences[is_own & ~are_true])[::-1]
    return min(round(float(false[allowed]) + 1e-4, 4), 1.0) if len(false) > allowed else 0.0


def fit_operating_point(held_out: Predictions, label: str, false_alarm_rate: float) -> OperatingPoint:
    """A threshold that at most that share of the other classes' rows lies above, and that misses no more for it."""
    number = int(class_numbers([label], held_out.classes)[0])
    if number < 0:
        raise unknown("class", label, held_out.classes)
    if not 0 < false_alarm_rate < 1:
        raise InputError(f"A false-alarm rate of {false_alarm_rate:g} is not between 0 and 1. For 5%, give 0.05.")
    is_target, score = held_out.scores.truth == number, held_out.probabilities[:, number]
    others = held_out.table["track"][~is_target].nunique()
    if not is_target.any():
        raise InputError(f"No held-out row is of class '{label}'. Train with a `--split` that holds some out.")
    if others * false_alarm_rate < FEWEST_FALSE_ALARMS:
        raise InputError(
            f"{others} held-out tracks of other classes are too few to support a false-alarm rate of "
            f"{false_alarm_rate:g}. That takes {math.ceil(FEWEST_FALSE_ALARMS / false_alarm_rate):,}; "
            f"these support {FEWEST_FALSE_ALARMS / max(others, 1):.3g} or more."
        )

    def threshold(weights: Array) -> float:
        lowest = np.quantile(score, 1 - false_alarm_rate, weights=weights * ~is_target, method="inverted_cdf")
        # Where classes lie far apart, the lowest is in the thick of the others, and a new site's would pour over it.
        detected = score[is_target & (weights > 0) & (score > lowest)]
        return float((lowest + detected.min()) / 2 if len(detected) else lowest)

    def detection_rate(weights: Array) -> float:
        if not (weights[is_target].any() and weights[~is_target].any()):
            return math.nan
        return float(np.average(score > threshold(weights), weights=weights * is_target))

    weights = held_out.weights
    return OperatingPoint(
        label=held_out.classes[number],
        false_alarm_rate=false_alarm_rate,
        threshold=threshold(weights),
        detection_rate=detection_rate(weights),
        detection_interval=interval(detection_rate, weights, independent_units(held_out.table)[1]) or (0, 1),
    )
