"""`watch`: a file, a growing file or standard input, as a stream of results."""

import queue
import threading
from collections.abc import Iterable, Iterator

from udoppler.core.arrays import Array
from udoppler.core.console import log
from udoppler.core.errors import InputError
from udoppler.formats.live import STANDARD_INPUT, open_live
from udoppler.runtime.watch import Watcher, WindowResult
from udoppler.workflows.model import Model

STALL_GRACE_S = 2.0
QUEUED_CHUNKS = 4


def _arrivals(chunks: Iterable[Array], patience_s: float) -> Iterator[Array | None]:
    """The chunks, with None whenever none has come for `patience_s`."""
    inbox: queue.Queue[Array | Exception] = queue.Queue(QUEUED_CHUNKS)

    def pump() -> None:
        try:
            for chunk in chunks:
                inbox.put(chunk)
            inbox.put(StopIteration())
        except Exception as error:
            inbox.put(error)

    threading.Thread(target=pump, daemon=True).start()
    while True:
        try:
            arrival = inbox.get(timeout=patience_s)
        except queue.Empty:
            yield None
            continue
        if isinstance(arrival, StopIteration):
            return
        if isinstance(arrival, Exception):
            raise arrival
        yield arrival


class Watch:
    """Iterating gives each window's result as soon as it is known, and None when the stream stalls."""

    def __init__(
        self,
        model: Model,
        source: str,
        sample_format: str | None = None,
        rate_hz: float | None = None,
        carrier_hz: float | None = None,
        follow: bool = False,
        events_only: bool = False,
    ) -> None:
        name = "Standard input" if source == STANDARD_INPUT else source
        if not all(0 < value < 1e15 for value in (rate_hz, carrier_hz) if value is not None):
            raise InputError("--rate and --carrier must be above zero, in Hz.")
        try:
            self.recording = open_live(source, sample_format, rate_hz, carrier_hz, follow, model.card.front_end.reading)
        except InputError as error:
            raise InputError(str(error) if str(error).startswith(source) else f"{name}: {error}") from error
        for notice in self.recording.notices:
            log.info(notice)
        self.watcher = Watcher(model.predictor, model.card, self.recording.radar, name, events_only=events_only)

    def __iter__(self) -> Iterator[WindowResult | None]:
        window_s = self.watcher.burst_s * self.watcher.framing.window_bursts
        for chunk in _arrivals(self.recording.chunks, window_s + STALL_GRACE_S):
            yield from [None] if chunk is None else self.watcher.feed(chunk)
        yield from self.watcher.finish()
        if not self.watcher.shown_until:
            log.warning("The stream was too short to score: a window lasts %.3g s.", window_s)
