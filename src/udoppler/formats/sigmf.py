"""SigMF recordings. Captures are laid on one clock, with zeros where samples were lost."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import Radar
from udoppler.core.settings import Settings
from udoppler.formats.clock import check_not_all_gaps
from udoppler.formats.recording import CHUNK_SAMPLES, Recording, iq_radar, shrank, slices
from udoppler.formats.sigmf_files import Stream, open_streams

DATATYPE = re.compile(r"([cr])(f32|f64|[iu]8|[iu]16|[iu]32)(?:_([lb])e)?")
MARKER_S = 0.005  # a shorter annotation marks a moment, and holds no motion
STAMP_JITTER_S = 0.05


@dataclass(frozen=True)
class _Capture:
    first: int  # among the samples of the file
    count: int
    offset_bytes: int
    clock_start: int  # among all the samples that there were, lost ones included


class _Signal:
    """One stream, with `read` giving (sample, channel) on its clock."""

    def __init__(self, stream: Stream, settings: Settings) -> None:
        self.stream, top = stream, stream.meta["global"]
        self.datatype = top["core:datatype"]
        if not (match := DATATYPE.fullmatch(self.datatype)):
            raise InputError(f"its core:datatype, {self.datatype}, is none of SigMF's. Correct it, as in cf32_le.")
        self.is_complex, self.channels = match[1] == "c", int(top.get("core:num_channels", 1))
        self.dtype = np.dtype(f"{'>' if match[3] == 'b' else '<'}{match[2][0]}{int(match[2][1:]) // 8}")
        self.sample_bytes = self.dtype.itemsize * (1 + self.is_complex) * self.channels
        self.rate_hz = top.get("core:sample_rate")
        if not self.rate_hz:
            settings.require(pulse_rate_hz="48000")
        self.clock_hz = float(self.rate_hz or settings.pulse_rate_hz or 0)
        entries = sorted(stream.meta.get("captures") or [{}], key=_start)
        self.frequencies_hz = {entry["core:frequency"] for entry in entries if entry.get("core:frequency")}
        # Indices count from core:offset, but some writers count from the start of the file all the same.
        self.origin = top.get("core:offset", 0)
        self.counts_from_file = _start(entries[0]) < self.origin
        self.captures = self._captures(entries, stream.size_bytes - top.get("core:trailing_bytes", 0))
        self.count = self.captures[-1].first + self.captures[-1].count
        self.length = self.captures[-1].clock_start + self.captures[-1].count
        check_not_all_gaps(self.length, self.count)

    def _captures(self, entries: list[dict[str, Any]], size_bytes: int) -> list[_Capture]:
        header_bytes = np.cumsum([entry.get("core:header_bytes", 0) for entry in entries]).tolist()
        total, spare = divmod(size_bytes - header_bytes[-1], self.sample_bytes)
        firsts = [0, *(_start(entry) - self.origin * (not self.counts_from_file) for entry in entries[1:]), total]
        if spare or total < firsts[-2] or min(header_bytes) < 0:
            raise InputError("it is truncated: it ends in mid-sample, or before its last capture. Copy it again.")
        captures, lost = [], 0
        for number, (first, end) in enumerate(pairwise(firsts)):
            lost += self._lost_between(*entries[number - 1 : number + 1]) if number else 0
            captures.append(
                _Capture(first, end - first, header_bytes[number] + first * self.sample_bytes, first + lost)
            )
        return captures

    def _lost_between(self, earlier: dict[str, Any], later: dict[str, Any]) -> int:
        kept = _start(later) - _start(earlier)
        if "core:global_index" in later:
            return int(max(later["core:global_index"] - earlier.get("core:global_index", _start(earlier)) - kept, 0))
        stamps = [entry.get("core:datetime") for entry in (earlier, later)]
        if not (stamps[0] and stamps[1]):
            return 0
        begun, resumed = (datetime.fromisoformat(str(stamp)) for stamp in stamps)
        lost_s = (resumed - begun).total_seconds() - kept / self.clock_hz
        is_coarse = not (begun.microsecond or resumed.microsecond)
        return round(lost_s * self.clock_hz) if lost_s >= (1 if is_coarse else STAMP_JITTER_S) else 0

    def read(self, part: slice) -> Array:
        samples = np.zeros((part.stop - part.start, self.channels), np.complex64)
        for capture in self.captures:
            start, end = max(part.start, capture.clock_start), min(part.stop, capture.clock_start + capture.count)
            if start < end:
                self.stream.data.seek(capture.offset_bytes + (start - capture.clock_start) * self.sample_bytes)
                data = self.stream.data.read((end - start) * self.sample_bytes)
                if len(data) < (end - start) * self.sample_bytes:
                    raise shrank()
                samples[start - part.start : end - part.start] = self._decoded(data)
        return samples

    def _decoded(self, data: bytes) -> Array:
        values = np.frombuffer(data, self.dtype).astype(np.float32)
        if self.dtype.kind != "f":
            half = np.float32(2 ** (8 * self.dtype.itemsize - 1))
            values = (values - half * (self.dtype.kind == "u")) / half
        return (values.view(np.complex64) if self.is_complex else values).reshape(-1, self.channels)

    def annotations(self, notices: list[str]) -> list[tuple[int, int, str]]:
        notes, spans = self.stream.meta.get("annotations") or [], []
        origin = 0 if self.counts_from_file and any(_start(note) < self.origin for note in notes) else self.origin
        for note in notes:
            label, start = str(note.get("core:label", "")).strip(), _start(note) - origin
            capture = self._capture_at(start)
            end = start + note["core:sample_count"] if "core:sample_count" in note else capture.first + capture.count
            if not 0 <= start <= end <= self.count:
                raise InputError(
                    f"it is truncated, or its annotation at sample {_start(note)} lies outside it. Correct that."
                )
            # GNU Radio writes its stream tags, such as rx_time, as annotations.
            if label and (end - start <= max(MARKER_S * self.clock_hz, 1) or label.startswith("rx_")):
                notices.append("Annotations that only mark a moment are passed over.")
            elif label:
                last = self._capture_at(end - 1)
                spans.append((start + capture.clock_start - capture.first, end + last.clock_start - last.first, label))
        return spans

    def _capture_at(self, sample: int) -> _Capture:
        return next((capture for capture in reversed(self.captures) if capture.first <= sample), self.captures[0])


def _start(entry: dict[str, Any]) -> int:
    return int(entry.get("core:sample_start", 0))


def _tuning(signal: _Signal, settings: Settings) -> tuple[Radar, float]:
    """The radar, and where its carrier lies in the band. core:frequency is what the receiver was tuned to."""
    tuned_hz, carrier_hz = next(iter(signal.frequencies_hz), None), settings.carrier_hz
    is_known = settings.stated("carrier_hz") or settings.tuned_hz == tuned_hz
    if tuned_hz and carrier_hz and is_known and signal.is_complex and abs(carrier_hz - tuned_hz) < signal.clock_hz / 2:
        return iq_radar(settings, signal.rate_hz), carrier_hz - tuned_hz
    return iq_radar(settings, signal.rate_hz, tuned_hz), 0.0


def read_sigmf(path: Path, settings: Settings) -> Recording:
    first, *others = signals = [_Signal(stream, settings) for stream in open_streams(path)]
    if len(first.frequencies_hz.union(*(other.frequencies_hz for other in others))) > 1:
        raise InputError("its captures differ in core:frequency. Save each as a recording of its own.")
    if any((other.clock_hz, other.is_complex) != (first.clock_hz, first.is_complex) for other in others):
        raise InputError("its streams differ in rate, or in being real, so they are no channels. Give each alone.")
    length, channels = min(signal.length for signal in signals), sum(signal.channels for signal in signals)

    def chunks() -> Iterator[Array]:
        try:
            for part in slices(length, CHUNK_SAMPLES // channels):
                yield np.concatenate([signal.read(part) for signal in signals], 1)[:, None]
        finally:
            for signal in signals:
                signal.stream.data.close()

    radar, tuned_off_hz = _tuning(first, settings)
    radar = radar.model_copy(update={"channels": channels, "directionless": not first.is_complex})
    notices: list[str] = []
    annotations = list(dict.fromkeys(span for signal in signals for span in signal.annotations(notices)))
    if first.length > first.count:
        notices.append("Samples were lost between captures. The gaps keep their length, and count as dropouts.")
    if any(signal.length > length for signal in signals):
        notices.append("The streams of a collection differ in length, and are cut to the shortest.")
    found = {"tuned_hz": min(first.frequencies_hz) if tuned_off_hz else None} if first.frequencies_hz else {}
    name, notices = f"SigMF {first.datatype}", list(dict.fromkeys(notices))
    return Recording(radar, chunks(), name, annotations, notices, found=found, tuned_off_hz=tuned_off_hz)
