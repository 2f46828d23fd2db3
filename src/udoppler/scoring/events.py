"""Detected events against labelled spans."""

from typing import Any

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.radar import Record
from udoppler.core.text import plain_spelling

NEAR_S = 0.25


class HeldOutEvents(Record):
    """What was detected in held-out recordings, kept for fitting a threshold. `spans` counts each class's."""

    labels: list[str]
    confidences: list[float]
    are_true: list[bool]
    spans: dict[str, int]
    empty_hours: float

    def recall(self, least_confidence: dict[str, float]) -> float | None:
        """The share of those classes' spans that is found at those thresholds."""
        events = zip(self.labels, self.confidences, self.are_true, strict=True)
        hits = sum(is_true and sure >= least_confidence.get(label, 2) for label, sure, is_true in events)
        spans = sum(self.spans.get(label, 0) for label in least_confidence)
        return hits / spans if spans else None


def match_events(spans: pd.DataFrame, events: pd.DataFrame) -> Array:
    """For each event, the place of the span that it matches, or -1. Both have `recording`, `label`, `start`, `end`.

    An event matches a span of its recording and label that it overlaps, or lies within `NEAR_S` of. Each matches
    at most once, and as many match as can.
    """
    matched, own_events = np.full(len(events), -1), _by_recording_and_label(events)
    starts, ends = events["start"].to_numpy() - NEAR_S - 1e-9, events["end"].to_numpy() + NEAR_S + 1e-9
    span_starts, span_ends = spans["start"].to_numpy(), spans["end"].to_numpy()
    for key, own_spans in _by_recording_and_label(spans).items():
        candidates = own_events.get(key, np.empty(0, int))
        # Taken in order of their ends, each span does best to take the free event that ends first.
        for span in own_spans[np.argsort(span_ends[own_spans], kind="stable")]:
            is_near = (starts[candidates] <= span_ends[span]) & (ends[candidates] >= span_starts[span])
            if len(free := candidates[is_near & (matched[candidates] < 0)]):
                matched[free[ends[free].argmin()]] = span
    return matched


def _by_recording_and_label(table: pd.DataFrame) -> dict[Any, Array]:
    return dict(table.groupby([table["recording"], table["label"].map(plain_spelling)]).indices) if len(table) else {}


def rate_interval(count: int, hours: float) -> tuple[float, float]:
    """The exact 95% interval of a Poisson rate."""
    from scipy.special import gammaincinv

    return float(gammaincinv(count, 0.025) / hours) if count else 0.0, float(gammaincinv(count + 1, 0.975) / hours)


def precision_recall_f1(hits: int, events: int, spans: int) -> dict[str, float | None]:
    return {
        "precision": hits / events if events else None,
        "recall": hits / spans if spans else None,
        "f1": 2 * hits / (events + spans) if events + spans else None,
    }


def event_summary(spans: pd.DataFrame, events: pd.DataFrame, hours: float) -> dict[str, Any]:
    """`events` also has `span`, from `match_events`, and `reported_s`. `hours` is the time that was searched."""
    hits = events[events["span"] >= 0]
    overall = precision_recall_f1(len(hits), len(events), len(spans))
    counts = [table["label"].map(plain_spelling).value_counts() for table in (hits, events, spans)]
    names = {plain_spelling(name): name for name in sorted({*spans["label"], *events["label"]})}
    classes = {}
    for key, name in names.items():
        own_hits, own_events, own_spans = (int(count.get(key, 0)) for count in counts)
        classes[name] = {"spans": own_spans, "events": own_events} | precision_recall_f1(
            own_hits, own_events, own_spans
        )
    delays_s = hits["reported_s"].to_numpy() - spans["end"].to_numpy()[hits["span"].to_numpy(int)]
    false_alarms = len(events) - len(hits)
    return {f"event_{name}": value for name, value in overall.items()} | {
        "false_alarms_per_hour": false_alarms / hours,
        "false_alarms_per_hour_interval": rate_interval(false_alarms, hours),
        "delay_s": float(np.median(delays_s)) if len(hits) else None,
        "spans": len(spans),
        "events": len(events),
        "false_alarms": false_alarms,
        "hours": hours,
        "classes": classes,
    }
