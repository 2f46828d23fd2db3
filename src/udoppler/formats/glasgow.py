"""The University of Glasgow's FMCW text layout: four header lines, then one `a+bi` a line."""

from itertools import islice
from pathlib import Path

import numpy as np

from udoppler.core.errors import InputError
from udoppler.core.settings import FILE_NAME, Settings
from udoppler.formats.cube import from_cube
from udoppler.formats.named_array import NamedArray
from udoppler.formats.recording import Recording, check_fits_in_memory, iq_radar


def read_glasgow(path: Path, settings: Settings) -> Recording:
    check_fits_in_memory(path.stat().st_size)
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = (line.replace(" ", "").replace("i", "j") for line in file if line.strip())
            carrier_hz, sweep_ms, samples, bandwidth_hz = (complex(line).real for line in islice(lines, 4))
            values = np.fromiter(map(complex, lines), np.complex64)
    except ValueError as error:
        raise InputError(
            "it is not in the Glasgow layout (carrier in Hz, sweep time in ms, samples a sweep, bandwidth in Hz, "
            f"then one a+bi a line). If it is binary, set `format` in {FILE_NAME}."
        ) from error
    if not (min(carrier_hz, sweep_ms, bandwidth_hz) > 0 and 2 <= samples <= len(values) and samples.is_integer()):
        raise InputError(f"its header is not valid, or it holds less than one sweep of {samples:g} samples.")
    stated = iq_radar(settings, 1000 / sweep_ms, carrier_hz).model_dump(include={"pulse_rate_hz", "carrier_hz"})
    sweeps, spare = divmod(len(values), int(samples))
    cube = NamedArray(values[: len(values) - spare].reshape(sweeps, -1), ["chirp", "sample"])
    recording = from_cube(cube, settings.model_copy(update=stated | {"bandwidth_hz": bandwidth_hz}))
    recording.source_format = "Glasgow text"
    if spare:
        recording.notices.append(f"{path.name} ends in mid-sweep; that sweep is left out.")
    return recording
