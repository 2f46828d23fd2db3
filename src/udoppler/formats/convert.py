"""The one path from any adapter to the store: check, condition, hash, write."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xxhash

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.radar import Radar
from udoppler.core.settings import FILE_NAME, Settings
from udoppler.dsp.resample import Resampler
from udoppler.formats.recording import Recording, swapped
from udoppler.formats.registry import Adapter

ASSUMED_WAVELENGTH_M = 0.0125  # 24 GHz, the usual sound-card radar, sets the band where the carrier is unknown
LARGEST_VALUE = {"iq": 1e15, "spectrogram": 340.0}  # power must stay finite in float32
MAX_DECIMATION = 100_000


@dataclass(frozen=True)
class Entry:
    """Where one converted recording lies in the cache."""

    shard: str
    offset_bytes: int
    length: int
    radar: Radar
    content: int
    clipped_share: float
    annotations: list[tuple[int, int | None, str]]
    notices: list[str]
    extras: dict[str, bytes] = field(default_factory=dict)


@contextmanager
def reading() -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into one clear error."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"there is no such file ({error.filename}). Check the path.") from error
    except Exception as error:
        cause = str(error).strip().split("\n")[0][:200] or type(error).__name__
        raise InputError(f"it is truncated, damaged or in another format ({cause}). Copy or save it again.") from error


def decimated(recording: Recording, settings: Settings) -> Recording:
    """With only the speeds up to `max_speed_m_s` left. A rate that is near that already is kept."""
    radar = recording.radar
    if radar.kind != "iq" or radar.burst_pulses or not radar.pulse_rate_hz:
        return recording
    band_hz = 4 * settings.max_speed_m_s / (radar.wavelength_m or ASSUMED_WAVELENGTH_M)
    factor = settings.decimation or int(radar.pulse_rate_hz // band_hz)
    if factor > MAX_DECIMATION:
        raise InputError(f"its rate is over {MAX_DECIMATION:,} times its Doppler band. Check the rate and the carrier.")
    if factor < 2:
        return recording
    notice = (
        f"Decimating {radar.pulse_rate_hz:g} Hz by {factor} to the Doppler band. "
        f"`carrier_hz`, `max_speed_m_s` and `decimation` in {FILE_NAME} change that."
    )
    return replace(
        recording,
        radar=radar.model_copy(update={"pulse_rate_hz": radar.pulse_rate_hz / factor}),
        chunks=Resampler(1 / factor).run(recording.chunks),
        annotations=[(start // factor, end and end // factor, label) for start, end, label in recording.annotations],
        notices=[*recording.notices, notice],
    )


def unswapped(recording: Recording, settings: Settings) -> Recording:
    if not settings.swap_iq or recording.radar.directionless or recording.swap_applied:
        return recording
    is_iq = recording.radar.kind == "iq"
    return replace(
        recording, chunks=(swapped(c) if is_iq else np.roll(c[:, ::-1], 1, axis=1) for c in recording.chunks)
    )


class _Checker:
    """Passes a recording's chunks on, refusing values that no radar gives, and counting clipped samples."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.count = self.clipped = 0

    def __iter__(self) -> Iterator[Array]:
        kind, is_blank = self.recording.radar.kind, True
        chunks = iter(self.recording.chunks)
        while True:
            with reading():
                chunk = next(chunks, None)
            if chunk is None:
                break
            values = np.ascontiguousarray(chunk).view(np.float32).reshape(len(chunk), -1)
            if self.recording.radar.directionless:
                values = values[:, :1]  # the zeros that stand for Q are no samples
            low, high = values.min(), values.max()
            if not (low > -LARGEST_VALUE[kind] and high < LARGEST_VALUE[kind]):
                at = self.count + np.argmin((np.abs(values) < LARGEST_VALUE[kind]).all(1))
                raise InputError(f"it holds NaN, infinite or absurd values, first at sample {at}. Replace them.")
            if low < high and kind == "iq":
                at_limit = np.count_nonzero(values == low) + np.count_nonzero(values == high)
                self.clipped += int(at_limit) - 2
            self.count, is_blank = self.count + len(chunk), is_blank and low == high
            yield chunk
        if is_blank:
            raise InputError("it holds no signal: it is empty, or every sample is the same. Leave it out.")


def _write(recording: Recording, settings: Settings, shard: BinaryIO) -> Entry:
    checker = _Checker(recording)
    recording = decimated(unswapped(replace(recording, chunks=checker), settings), settings)
    offset, length, digest = shard.tell(), 0, xxhash.xxh3_64()
    for chunk in map(np.ascontiguousarray, recording.chunks):
        shard.write(chunk.data)
        digest.update(chunk.view(np.uint8).data)
        length += len(chunk)
    return Entry(
        shard=Path(shard.name).name,
        offset_bytes=offset,
        length=length,
        radar=recording.radar,
        content=digest.intdigest(),
        clipped_share=checker.clipped / checker.count,
        annotations=recording.annotations,
        notices=recording.notices,
        extras=recording.extras,
    )


def convert(
    paths: Sequence[Path],
    adapter: Adapter,
    settings: Settings,
    shard_stem: Path,
) -> list[Entry | str]:
    """Append recordings to one shard for each sample width. A bad file gives its fault in place of an entry."""
    results: list[Entry | str] = []
    for path in paths:
        try:
            with reading():
                recording = adapter(path, settings)
            bins = recording.radar.doppler_bins
            with shard_stem.with_suffix(f".{bins or 0}").open("ab") as shard:
                results.append(_write(recording, settings, shard))
        except InputError as error:
            results.append(str(error))
    return results
