"""`watch`: a file, a growing file or standard input, as a stream of results."""

import io
import queue
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from udoppler.core.arrays import Array
from udoppler.core.console import log
from udoppler.core.errors import InputError
from udoppler.formats.convert import decimated
from udoppler.formats.listing import list_recording
from udoppler.formats.raw import FORMAT_OF_SUFFIX
from udoppler.formats.read import read
from udoppler.formats.recording import Recording, slices
from udoppler.formats.registry import BY_SUFFIX
from udoppler.formats.settings import Settings
from udoppler.formats.stream import Source, open_stream
from udoppler.runtime.events import WindowResult
from udoppler.runtime.watch import Watcher
from udoppler.workflows.model import Model

STALL_GRACE_S = 2.0
QUEUED_CHUNKS = 4


def _open(source: str, given: dict[str, object], follow: bool, decimate: bool) -> Recording:
    path, suffix = Path(source), Path(source).suffix.lower()
    if source != "-" and (not path.exists() or path.is_dir()):
        raise InputError("there is no such file. Give a recording, or - for standard input.")
    settings = Settings() if source == "-" else list_recording(path).settings
    sample_format = given.pop("format", None) or FORMAT_OF_SUFFIX.get(suffix) or settings.format or "wav"
    is_container = suffix in BY_SUFFIX and suffix not in (".wav", ".rf64", *FORMAT_OF_SUFFIX)
    if is_container or sample_format in ("dca1000", "glasgow") or (suffix == ".dat" and sample_format == "wav"):
        if follow:
            raise InputError("only WAV and headerless files can be followed as they grow.")
        tracks = read(path, labels="ignored")
        samples, is_iq = tracks.samples(0), tracks.radar.kind == "iq"
        radar = tracks.radar.model_copy(update={k: v for k, v in given.items() if not getattr(tracks.radar, k)})
        return Recording(radar, (samples[part] for part in slices(len(samples))) if is_iq else [samples])
    settings = settings.model_copy(update=given)
    if sample_format != "wav" and not settings.pulse_rate_hz:
        raise InputError("headerless samples do not state their rate. Give it, as in `--rate 48000`.")
    recording = open_stream(Source(io.FileIO(0 if source == "-" else path), follow), str(sample_format), settings)
    return decimated(recording, settings) if decimate else recording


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
    ) -> None:
        name = "Standard input" if source == "-" else source
        if not all(0 < value < 1e15 for value in (rate_hz, carrier_hz) if value is not None):
            raise InputError("--rate and --carrier must be above zero, in Hz.")
        given = {"format": sample_format, "pulse_rate_hz": rate_hz, "carrier_hz": carrier_hz}
        try:
            # A model with no rate to resample to gets what `predict` would give it.
            decimate = not model.card.radar.pulse_rate_hz
            self.recording = _open(source, {key: value for key, value in given.items() if value}, follow, decimate)
        except InputError as error:
            raise InputError(str(error) if str(error).startswith(source) else f"{name}: {error}") from error
        for notice in self.recording.notices:
            log.info(notice)
        self.watcher = Watcher(model.predictor, model.card, self.recording.radar, name)

    def __iter__(self) -> Iterator[WindowResult | None]:
        window_s = self.watcher.burst_s * self.watcher.framing.window_bursts
        for chunk in _arrivals(self.recording.chunks, window_s + STALL_GRACE_S):
            yield from [None] if chunk is None else self.watcher.feed(chunk)
        yield from self.watcher.finish()
        if not self.watcher.first_burst:
            log.warning("The stream ended before its first window of %.3g s was complete.", window_s)
