"""Recordings of Infineon's Radar Fusion and ifxdaq: a folder for each sensor, with radar.npy and config.json."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from udoppler.core.errors import InputError, listing
from udoppler.core.settings import FILE_NAME, Settings
from udoppler.formats.cube import from_cube
from udoppler.formats.named_array import NamedArray
from udoppler.formats.numpy_files import open_npy
from udoppler.formats.recording import Recording, agreed

SAMPLES, CONFIG, TIMES = "radar.npy", "config.json", "radar_timestamp.csv"
SENSOR_PREFIX = "RadarIfx"


def is_sensor_folder(folder: Path) -> bool:
    config = folder / CONFIG
    if not ((folder / SAMPLES).is_file() and config.is_file()):
        return False
    return folder.name.startswith(SENSOR_PREFIX) or b"device_config" in config.read_bytes()


def sensor_folders(path: Path) -> list[Path]:
    """For radar.npy, its folder, or the folder above that."""
    folder = path.parent if path.name == SAMPLES else path
    if not folder.is_dir():
        return []
    return [folder] if is_sensor_folder(folder) else sorted(filter(is_sensor_folder, folder.glob(f"{SENSOR_PREFIX}*")))


def recording_folder(sensor: Path) -> Path:
    """The folder that Radar Fusion made for the whole recording, if this is its only radar."""
    is_alone = (sensor.parent / "meta.json").is_file() and sensor_folders(sensor.parent) == [sensor]
    return sensor.parent if is_alone else sensor


def infineon_files(path: Path) -> list[Path]:
    return [folder / name for folder in sensor_folders(path) for name in (SAMPLES, CONFIG)]


def read_infineon(path: Path, settings: Settings) -> Recording:
    folder, *others = sensor_folders(path)
    if others:
        raise InputError(f"it holds several radars. Name one of them: {listing([folder, *others])}.")
    shape = json.loads((folder / CONFIG).read_bytes()).get("device_config", {}).get("fmcw_single_shape")
    if not shape:
        raise InputError(
            f"its {CONFIG} has no fmcw_single_shape, which is the layout that udoppler knows. Give {SAMPLES} its "
            f"`kind`, `axes` and `pulse_rate_hz` in {FILE_NAME}."
        )
    values = open_npy(folder / SAMPLES)
    sizes = shape["num_chirps_per_frame"], shape["num_samples_per_chirp"]
    if len(values.shape) != 4 or values.shape[2:] != sizes or not values.shape[0]:
        raise InputError(
            f"its {SAMPLES} has shape {values.shape}, but its {CONFIG} is for frames of {sizes[0]} chirps of "
            f"{sizes[1]} samples. Use both files from one recording."
        )
    start_hz = shape.get("start_frequency_Hz") or shape["lower_frequency_Hz"]
    end_hz = shape.get("end_frequency_Hz") or shape["upper_frequency_Hz"]
    period_s = agreed(settings, "frame_period_s", shape["frame_repetition_time_s"])
    rate_hz = 1 / (period_s if sizes[0] == 1 else shape["chirp_repetition_time_s"])
    known = {
        "pulse_rate_hz": agreed(settings, "pulse_rate_hz", rate_hz),
        "carrier_hz": settings.stated("carrier_hz") or (start_hz + end_hz) / 2,
        "bandwidth_hz": abs(end_hz - start_hz),
        "frame_period_s": period_s,
        "transmitters": 1,  # those that take turns are apart already, as further receivers
    }
    cube = NamedArray(values, ["frame", "rx", "chirp", "sample"])
    recording = from_cube(cube, settings.overridden(Settings.of(known, CONFIG)))
    if (folder / TIMES).is_file() and _has_lost_frames(folder / TIMES, period_s):
        recording.notices.append(f"Its {TIMES} shows lost frames, so later times are counted too early.")
    # In a falling chirp, the phase of a real beat signal falls with range.
    chunks = recording.chunks if end_hz > start_hz else map(np.conj, recording.chunks)
    return replace(recording, chunks=chunks, source_format=f"Infineon {values.dtype.name}")


def _has_lost_frames(path: Path, period_s: float) -> bool:
    """The host stamps frames as they arrive, so only the whole length can be trusted."""
    times_s = np.atleast_1d(np.genfromtxt(path, usecols=[0], delimiter=","))
    times_s = times_s[np.isfinite(times_s)]
    return len(times_s) > 1 and bool(np.ptp(times_s) > 1.02 * (len(times_s) + 2) * period_s)
