"""The event rule: a first guess from the training data, tuned on held-out recordings."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.card import Card, EventRule
from udoppler.core.front_end import FrontEnd
from udoppler.dsp.marks import DEPTH_DB, GAP_S
from udoppler.dsp.motion import USUAL_BURST_S
from udoppler.frontend.survey import Survey
from udoppler.runtime.events import EventTracker
from udoppler.runtime.watch import STILL_DB, STILL_QUANTILE, Watcher, WindowResult
from udoppler.scoring.events import HeldOutEvents, match_events
from udoppler.training.members import Member
from udoppler.training.predictor import TorchPredictor
from udoppler.training.task import Task

HOPS_A_WINDOW = {"brief": 8, "lasting": 2}
GAP_SHARE = 1 / 5  # of a window, at least
QUIETER_DB = 24.0  # than the quiet ones in training: a peak may be this much fainter
STIRRED_SHARE = 0.8
LEAST_GAIN = 0.004  # in F1
MOST_TUNED_WINDOWS = 6000
PIECE_WINDOWS = 64


def first_rule(front_end: FrontEnd, brief_classes: tuple[str, ...], seen: Survey) -> EventRule:
    window = front_end.framing.window_bursts
    targets = [looks for name, looks in seen.classes.items() if name.casefold() != "empty"]
    stirs = [[np.quantile(look.motion.stir_db, STILL_QUANTILE) >= STILL_DB for look in looks] for looks in targets]
    tops_db = [look.motion.loudness_db.max() for name in brief_classes for look in seen.classes[name]]
    return EventRule(
        hop_bursts=max(window // HOPS_A_WINDOW["brief" if brief_classes else "lasting"], 1),
        needs_motion=bool(stirs) and all(np.mean(own) >= STIRRED_SHARE for own in stirs),
        brief_classes=brief_classes,
        depth_db=DEPTH_DB,
        gap_bursts=max(round(GAP_S / (front_end.burst_s or USUAL_BURST_S)), round(GAP_SHARE * window), 2),
        quietest_db=round(max(float(np.quantile(tops_db, 0.1)) - QUIETER_DB, 0), 1) if tops_db else 0,
    )


@dataclass(frozen=True)
class Watched:
    """Held-out recordings, each as the windows of a network that never saw it, and the targets in them."""

    windows: list[list[WindowResult]]
    spans: pd.DataFrame

    def events(self, card: Card) -> pd.DataFrame:
        found = []
        for recording, windows in enumerate(self.windows):
            tracker = EventTracker(card)
            events = [event for window in windows for event in tracker.feed(window)] + tracker.finish()
            found += [(recording, event.label, event.start_s, event.end_s, event.confidence) for event in events]
        table = pd.DataFrame(found, columns=["recording", "label", "start", "end", "confidence"])
        return table.assign(span=match_events(self.spans, table))

    def f1(self, card: Card) -> float:
        events = self.events(card)
        return float(2 * (events["span"] >= 0).sum() / max(len(events) + len(self.spans), 1))

    def kept(self, card: Card) -> HeldOutEvents:
        events, spans = self.events(card), self.spans
        seconds = sum(windows[-1].end_s for windows in self.windows)
        return HeldOutEvents(
            labels=events["label"].tolist(),
            confidences=events["confidence"].tolist(),
            are_true=(events["span"] >= 0).tolist(),
            spans=spans["label"].value_counts().to_dict(),
            empty_hours=max(seconds - (spans["end"] - spans["start"]).sum(), 0) / 3600,
        )


def watch_held_out(task: Task, members: list[Member], card: Card, deadline: float) -> Watched | None:
    """None where the data has no clock, or no time without a target."""
    dataset, lessons, rate = task.dataset, task.lessons.rows, task.dataset.radar.samples_per_s
    is_target = (task.lesson_classes >= 0) & (lessons.table["label"] != card.empty_label).to_numpy()
    if not rate or (is_target.all() and not card.event_rule.brief_classes):
        return None
    recordings = dataset.rows_by_recording()
    predictors = [TorchPredictor(member.validated, task.processes.device) for member in members]
    watched, spans = list[list[WindowResult]](), []
    for rows in (recordings[number] for number in np.random.default_rng(0).permutation(len(recordings))):
        strangers = [own for member, own in zip(members, predictors, strict=True) if member.fold.held_out[rows].all()]
        if not strangers or not (windows := _watch(strangers[0], card, dataset.recording(rows[0]), deadline)):
            continue
        for lesson in np.flatnonzero(is_target & np.isin(task.lessons.source_row, rows)):
            start, length = (lessons.layout[name].iloc[lesson] / rate for name in ("before", "length"))
            if start + length <= windows[-1].end_s + 1:
                spans.append((len(watched), task.classes[task.lesson_classes[lesson]], start, start + length))
        watched.append(windows)
    return Watched(watched, pd.DataFrame(spans, columns=["recording", "label", "start", "end"])) if watched else None


def _watch(predictor: TorchPredictor, card: Card, samples: Array, deadline: float) -> list[WindowResult]:
    watcher, windows = Watcher(predictor, card, card.radar, events_only=True, in_batches=True), list[WindowResult]()
    step = PIECE_WINDOWS * card.event_rule.hop_bursts * card.framing.burst_samples
    for start in range(0, len(samples), step):
        if time.monotonic() > deadline:
            return windows
        windows += watcher.feed(samples[start : start + step])
    return windows + watcher.finish()


def tuned_rule(card: Card, watched: Watched) -> EventRule:
    """Each setting of the peaks in turn. The first guess stays unless another finds the spans clearly better."""
    rule = card.event_rule
    if not rule.brief_classes or watched.spans.empty:
        return rule
    count = int(np.searchsorted(np.cumsum(list(map(len, watched.windows))), MOST_TUNED_WINDOWS)) + 1
    watched = Watched(watched.windows[:count], watched.spans[watched.spans["recording"] < count])
    choices: dict[str, list[float]] = {
        "gap_bursts": [max(round(factor * rule.gap_bursts), 1) for factor in (0.6, 1.5)],
        "depth_db": [rule.depth_db - 6, rule.depth_db + 6],
        "quietest_db": [rule.quietest_db + more for more in (8, 16)],
    }
    best = watched.f1(card)
    for name, values in choices.items():
        for trial in (rule.model_copy(update={name: value}) for value in values if best < 1 - LEAST_GAIN):
            if (f1 := watched.f1(card.model_copy(update={"event_rule": trial}))) > best + LEAST_GAIN:
                rule, best = trial, f1
    return rule
