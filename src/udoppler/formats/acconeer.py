"""Recordings of Acconeer's Exploration Tool: HDF5 from the A121, and HDF5 or .npz from the A111."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.settings import FILE_NAME, Settings
from udoppler.formats.clock import even_clock, frames_on_clock
from udoppler.formats.recording import Recording, agreed, full_scale, iq_radar, pairs_to_complex

CARRIER_HZ = 60.5e9
TICK_WRAP = 2**32
A111_KEYS = {"mode", "sensor_config_dump", "session_info", "data"}


@dataclass(frozen=True)
class _Session:
    """Frames of one configuration. Each of `sensors` is (frame, sweep, gate)."""

    name: str
    configuration: str
    sensors: Sequence[Any]
    times_s: Array
    sweep_rate_hz: float | None
    frame_rate_hz: float | None
    is_continuous: bool
    ranges_m: Array
    left_out: int = 0  # entries that are set up otherwise


def reader_for(names: Collection[str]) -> Callable[[Any, Settings], Recording] | None:
    """By the names at the top of a file."""
    if "server_info" in names and ("session" in names or "sessions" in names):
        return read_a121
    return read_a111 if set(names) >= A111_KEYS else None


def _json(stored: Any) -> Any:
    value = stored[()]
    return json.loads(value if isinstance(value, bytes) else str(value))


def _numbered(group: Any, prefix: str) -> list[Any]:
    names = [name for name in group if name.startswith(prefix)]
    return [group[name] for name in sorted(names, key=lambda name: int(name.removeprefix(prefix)))]


def _a121_session(session: Any, ticks_per_s: float) -> _Session:
    setup = _json(session["session_config"])
    entries = [
        (entry, sensors[str(entry["sensor_id"][()])])
        for group, sensors in zip(_numbered(session, "group_"), setup["groups"], strict=True)
        for entry in _numbered(group, "entry_")
    ]
    main, config = max(entries, key=lambda pair: pair[0]["result/frame"].size)
    alike = [
        entry["result/frame"]
        for entry, other in entries
        if entry["result/frame"].shape == main["result/frame"].shape and other["sweep_rate"] == config["sweep_rate"]
    ]
    metadata = _json(main["metadata"])
    points = [sub["start_point"] + sub["step_length"] * np.arange(sub["num_points"]) for sub in config["subsweeps"]]
    return _Session(
        name=session.name.lstrip("/"),
        configuration=json.dumps(setup["groups"]),
        sensors=alike,
        times_s=main["result/tick"][()] / ticks_per_s,
        sweep_rate_hz=config["sweep_rate"] or metadata.get("max_sweep_rate"),
        frame_rate_hz=config["frame_rate"] or setup.get("update_rate"),
        is_continuous=bool(config.get("continuous_sweep_mode")),
        ranges_m=np.concatenate(points) * metadata["base_step_length_m"],
        left_out=len(entries) - len(alike),
    )


def read_a121(file: Any, settings: Settings) -> Recording:
    ticks_per_s = _json(file["server_info"])["ticks_per_second"]
    groups = _numbered(file["sessions"], "session_") if "sessions" in file else [file["session"]]
    sessions = [_a121_session(group, ticks_per_s) for group in groups if "group_0/entry_0/result/frame" in group]
    if not (sessions := [session for session in sessions if len(session.times_s)]):
        raise InputError("it holds no frames. Record it again.")
    named = [session for session in sessions if session.name == (settings.variable or "").strip("/")]
    counts = {session.configuration: 0 for session in sessions}
    for session in sessions:
        counts[session.configuration] += len(session.times_s)
    configuration = named[0].configuration if named else max(counts, key=lambda key: counts[key])
    kept = [session for session in sessions if session.configuration == configuration]
    recording = _recording(kept, sessions[0].times_s[0], TICK_WRAP / ticks_per_s, settings, "Acconeer A121")
    if others := [session.name for session in sessions if session.configuration != configuration]:
        recording.notices.append(
            f"The sensor's settings change between sessions. Those like {kept[0].name} are read, and the others are "
            f'left as gaps: `variable = "{others[0]}"` in {FILE_NAME} would read those.'
        )
    if kept[0].left_out:
        recording.notices.append(f"Leaving out {kept[0].left_out} entries whose sweeps differ from the largest one's.")
    return recording


class _A111Sensor:
    """One sensor of (frame, sensor, [sweep,] gate), as (frame, sweep, gate)."""

    def __init__(self, data: Any, sensor: int) -> None:
        self.data, self.sensor, self.dtype = data, sensor, data.dtype
        self.shape = (data.shape[0], data.shape[2] if len(data.shape) == 4 else 1, data.shape[-1])

    def __getitem__(self, frames: slice) -> Array:
        return np.asarray(self.data[frames, self.sensor]).reshape(-1, *self.shape[1:])


def read_a111(file: Any, settings: Settings) -> Recording:
    data, config, info = file["data"], _json(file["sensor_config_dump"]), _json(file["session_info"])
    if data.dtype.kind != "c" and len(data.shape) != 4:
        raise InputError(
            "it holds envelopes or power bins, which have no Doppler. Record with the IQ or sparse service."
        )
    if "sample_times" not in file and not config.get("update_rate"):
        raise InputError("it states neither an update rate nor its frames' times. Record it again with an update rate.")
    # The sensor's own timer is exact, whereas the host stamps frames as they happen to arrive.
    is_timed = config.get("update_rate") and config.get("repetition_mode") == "SENSOR_DRIVEN"
    is_stamped = "sample_times" in file and not is_timed
    session = _Session(
        name="data",
        configuration="",
        sensors=[_A111Sensor(data, sensor) for sensor in range(data.shape[1])],
        times_s=np.asarray(file["sample_times"]) if is_stamped else np.arange(len(data)) / config["update_rate"],
        sweep_rate_hz=config.get("sweep_rate") or info.get("sweep_rate"),
        frame_rate_hz=config.get("update_rate"),
        is_continuous=False,
        ranges_m=info["range_start_m"] + np.linspace(0, info["range_length_m"], data.shape[-1]),
    )
    return _recording([session], session.times_s[0], np.inf, settings, "Acconeer A111")


def _samples(frames: Array) -> Array:
    """Acconeer's phase falls as a target approaches, so the conjugate makes approaching positive."""
    if frames.dtype.names:
        return pairs_to_complex(np.stack([frames["real"], frames["imag"]], -1)).conj()
    return (frames.conj() if frames.dtype.kind == "c" else full_scale(frames)).astype(np.complex64)


def _recording(
    sessions: Sequence[_Session], origin_s: float, wrap_s: float, settings: Settings, name: str
) -> Recording:
    first = sessions[0]
    _, sweeps, gates = first.sensors[0].shape
    times_s = np.concatenate([[origin_s], *(session.times_s for session in sessions)])
    if np.isfinite(wrap_s):
        times_s += wrap_s * np.cumsum(np.diff(times_s, prepend=origin_s) < -wrap_s / 2)
    is_continuous = first.is_continuous and first.sweep_rate_hz
    frame_rate_hz = (first.sweep_rate_hz or 0) / sweeps if is_continuous else first.frame_rate_hz
    period_s, frame_of_slot = even_clock(times_s[1:] - origin_s, frame_rate_hz)
    is_real = not first.sensors[0].dtype.names and first.sensors[0].dtype.kind != "c"
    axes: dict[str, Any] = {"gates": gates, "channels": len(first.sensors), "directionless": is_real}
    if sweeps > 1 and not is_continuous:
        axes |= {"burst_pulses": sweeps, "burst_period_s": agreed(settings, "frame_period_s", period_s)}
    radar = iq_radar(settings, first.sweep_rate_hz if sweeps > 1 else 1 / period_s, CARRIER_HZ, **axes)
    starts = np.cumsum([0, *(len(session.times_s) for session in sessions)])

    def frames(part: slice) -> Array:
        """(frame, sweep, gate, sensor), counting through the sessions."""
        pieces = []
        for session, start, end in zip(sessions, starts, starts[1:], strict=False):
            if start < part.stop and part.start < end:
                own = slice(max(part.start - start, 0), min(part.stop, end) - start)
                pieces.append(np.stack([_samples(sensor[own]) for sensor in session.sensors], -1))
        return np.concatenate(pieces)

    chunks: Iterator[Array] = frames_on_clock(frames, frame_of_slot, (sweeps, gates, len(first.sensors)))
    recording = Recording(radar, chunks, name, gate_ranges_m=first.ranges_m)
    if (frame_of_slot < 0).any():
        recording.notices.append("Where frames are missing, the recording has gaps, which count as dropouts.")
    return recording
