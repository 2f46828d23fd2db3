"""One real signal that is stored as if it were I and Q: on both sides, or beside silence."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.settings import FILE_NAME, Settings
from udoppler.dsp.quality import is_one_real_signal
from udoppler.formats.recording import Recording

PROBE_SAMPLES = 2048
PROBES_A_CHUNK = 8
MOST_PROBES, MOST_QUIET_S = 64, 2.0  # for which a stream is held back while it is too quiet to tell
SILENT_SIDE = "one side silent"  # ends `source_format` where that is why a recording is real


def _verdict(probe: Array) -> bool | None:
    """For (sample, gate, channel): true if every signal that can be judged is real."""
    found = None
    for signal in probe.reshape(len(probe), -1).T:
        verdict = is_one_real_signal(signal)
        if verdict is False:
            return False
        found = found or verdict
    return found


def _probes(chunks: Iterator[Array], size: int, held: list[Array]) -> Iterator[Array]:
    """Stretches of `size` samples, end to end. Each chunk that they take is added to `held`."""
    pending: list[Array] = []
    while True:
        while sum(map(len, pending)) < size and (chunk := next(chunks, None)) is not None:
            held.append(chunk)
            pending.append(chunk)
        if not sum(map(len, pending)):
            return
        samples = np.concatenate(pending) if len(pending) > 1 else pending[0]
        pending = [samples[size:]]
        yield samples[:size]


def _opening(chunks: Iterator[Array], rate_hz: float, held: list[Array]) -> tuple[bool | None, Array | None]:
    """The verdict on the first probe that gives one, and that probe. A stream is held back meanwhile."""
    size, quiet_s = int(np.clip(rate_hz, PROBE_SAMPLES // 8, PROBE_SAMPLES)), 0.0
    for probe in islice(_probes(chunks, size, held), MOST_PROBES):
        if (verdict := _verdict(probe)) is not None:
            return verdict, probe
        quiet_s += len(probe) / rate_hz * bool(probe.any())  # digital silence delays no answer
        if quiet_s >= MOST_QUIET_S:
            break
    return None, None


def _with_late_notice(chunks: Iterable[Array], notices: list[str]) -> Iterator[Array]:
    verdict = None
    for chunk in chunks:
        if verdict is None and len(chunk) >= PROBE_SAMPLES // 8 and (verdict := _verdict(chunk[-PROBE_SAMPLES:])):
            notices.append(
                "The stream began too quietly to tell, but I and Q hold one real signal. It has no direction."
            )
        yield chunk


def _throughout(chunks: Iterable[Array]) -> Array | None:
    """A probe that is real, if there is one and no other is I/Q."""
    witness = None
    for chunk in chunks:
        for start in range(0, len(chunk), max(len(chunk) // PROBES_A_CHUNK, PROBE_SAMPLES)):
            verdict = _verdict(probe := chunk[start : start + PROBE_SAMPLES])
            if verdict is False:
                return None
            witness = probe if verdict and witness is None else witness
    return witness


def real_if_so(recording: Recording, settings: Settings, again: Callable[[], Iterable[Array]] | None) -> Recording:
    """A stream is judged by how it starts. A file, whose chunks `again` gives anew, must bear that out."""
    radar = recording.radar
    if radar.kind != "iq" or radar.directionless or recording.is_narrowed or settings.real is False:
        return recording
    chunks, held = iter(recording.chunks), list[Array]()
    verdict, probe = _opening(chunks, radar.pulse_rate_hz or PROBE_SAMPLES, held)
    if again and verdict is not False and not settings.real:
        verdict = (probe := _throughout(again())) is not None
    if verdict is None and not settings.real:
        return replace(recording, chunks=_with_late_notice(chain(held, chunks), recording.notices))
    if not (verdict or settings.real):
        return replace(recording, chunks=chain(held, chunks))
    in_i, in_q = (
        (0.0, 0.0)
        if probe is None
        else (part[np.isfinite(probe)].std(dtype=float) for part in (probe.real, probe.imag))
    )
    side = np.imag if in_q > 2 * in_i else np.real
    is_silent = min(in_i, in_q) < max(in_i, in_q) / 2
    if not settings.real:
        recording.notices.append(
            f"{'One of I and Q is silent' if is_silent else 'I and Q are copies of each other'}, so this is read as "
            f"one real channel, with no direction. `real = false` in {FILE_NAME} overrules that."
        )
    return replace(
        recording,
        radar=radar.model_copy(update={"directionless": True}),
        chunks=(side(chunk).astype(np.complex64) for chunk in chain(held, chunks)),
        source_format=recording.source_format + f", {SILENT_SIDE}" * bool(is_silent),
    )
