"""`mark`: where something moves, with no model."""

import pandas as pd

from udoppler.core.console import log
from udoppler.core.errors import listing
from udoppler.dsp.conform import Conformer, Match, require_clock
from udoppler.dsp.marks import find_marks
from udoppler.dsp.motion import measure_bursts
from udoppler.workflows.recordings import Recordings, streams


def mark(data: Recordings) -> pd.DataFrame:
    """One row for each span: `path`, `label`, `start`, `end`, and the recording's other columns."""
    spans, still, columns = [], [], dict.fromkeys(["path", "label", "start", "end"])
    for stream in streams(data):
        radar, burst = stream.radar, stream.radar.natural_burst
        burst_s = burst / require_clock(radar, stream.path)
        bursts = Conformer(Match(radar, radar, burst), stream.path).run(stream.chunks)
        marks = find_marks(measure_bursts(bursts, radar, burst_s), burst_s)
        for found in marks:
            start, end = (int(1000 * number * burst_s) / 1000 for number in (found.start, found.end))
            spans.append({"path": stream.path, "label": "", **stream.cells, "start": start, "end": end})
        still += [] if marks else [stream.path]
        columns |= dict.fromkeys(stream.cells)
    if still:
        log.warning(
            "Nothing moves clearly in %s, so there is no span of %s.",
            listing(still, 5),
            "it" if len(still) == 1 else "them",
        )
    return pd.DataFrame(spans, columns=list(columns))
