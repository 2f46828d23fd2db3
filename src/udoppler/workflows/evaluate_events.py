"""`evaluate --events`: what `detect` finds, against the data's spans."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.console import progress
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError
from udoppler.core.text import class_numbers
from udoppler.dsp.conform import require_clock
from udoppler.scoring.events import event_summary, match_events
from udoppler.workflows.detect import COLUMNS, event_row, events_in
from udoppler.workflows.model import Model
from udoppler.workflows.recordings import stream_of


def score_events(
    model: Model, dataset: Dataset, is_class: Array, is_background: Array, is_seen: Array
) -> tuple[dict[str, Any], Callable[[], str]]:
    """A row with no times is one span, as long as its recording. A recording is known by its first row's number."""
    rate, labels = require_clock(dataset.radar, dataset.source), dataset.table["label"]
    recordings = [rows for rows in dataset.rows_by_recording() if not is_seen[rows].any()]
    if not recordings:
        raise InputError(f"The model was trained on all of {dataset.source}. Give recordings that it has not seen.")
    found, recording_of, seconds = [], np.full(len(dataset), -1), 0.0
    with progress("Searching") as report:
        for done, rows in enumerate(recordings):
            stream = stream_of(dataset, rows)
            found += [(*event_row(stream.path, event), at_s, rows[0]) for event, at_s in events_in(model, stream)]
            recording_of[rows], seconds = rows[0], seconds + len(dataset.recording(rows[0])) / rate
            report(done / len(recordings))
    events = pd.DataFrame(found, columns=[*COLUMNS, "reported_s", "recording"])
    start_s, length_s = dataset.layout["before"] / rate, dataset.layout["length"] / rate
    rows = pd.DataFrame({"recording": recording_of, "label": labels, "start": start_s, "end": start_s + length_s})
    is_empty = is_background | (class_numbers(labels, [model.card.empty_label]) == 0)
    spans, strangers = (
        rows[(recording_of >= 0) & ~is_empty & side].reset_index(drop=True) for side in (is_class, ~is_class)
    )
    events = events.assign(span=match_events(spans, events))
    # What is said of a class that the model never saw is neither right nor a false alarm.
    is_on_stranger = match_events(strangers.assign(label=""), events.assign(label="")) >= 0
    events = events[(events["span"] >= 0) | ~is_on_stranger].reset_index(drop=True)
    summary = event_summary(spans, events, seconds / 3600) | {"trained_on": {"rows": int(is_seen.sum())}}

    def draw() -> str:
        from udoppler.report.events import render_events_page

        return render_events_page(model.card, summary, dataset, spans, events)

    return summary, draw
