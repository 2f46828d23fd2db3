"""`detect`: the events in recordings."""

from collections.abc import Iterator

import pandas as pd

from udoppler.core.files import PathLike
from udoppler.runtime.events import Event, EventTracker
from udoppler.runtime.watch import Watcher
from udoppler.workflows.model import Model, load
from udoppler.workflows.recordings import Recordings, Stream, streams

COLUMNS = ["path", "label", "start", "end", "confidence", "peak_s", "speed_m_s"]


def events_in(model: Model, stream: Stream) -> Iterator[tuple[Event, float]]:
    """Each event, with the time in the recording at which `watch` would have reported it."""
    watcher = Watcher(model.predictor, model.card, stream.radar, stream.path, events_only=True, in_batches=True)
    tracker, now_s = EventTracker(model.card), 0.0
    for window in watcher.run(stream.chunks):
        now_s = window.end_s
        yield from ((event, now_s) for event in tracker.feed(window))
    yield from ((event, now_s) for event in tracker.finish())


def event_row(path: str, event: Event) -> tuple[object, ...]:
    return path, event.label, event.start_s, event.end_s, event.confidence, event.peak_s, event.speed_m_s


def detect(model: Model | PathLike, data: Recordings) -> pd.DataFrame:
    """Whole recordings are searched, whatever spans DATA names. Times are seconds on each recording's own clock."""
    model, rows = load(model), []
    for stream in streams(data, model.card.front_end.reading):
        events = sorted((event for event, _ in events_in(model, stream)), key=lambda event: event.start_s)
        rows += [event_row(stream.path, event) for event in events]
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[2:], float))
