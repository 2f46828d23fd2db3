"""The University of Glasgow's text layout: four header lines, then one `a+bi` a line."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from udoppler.core.errors import InputError
from udoppler.core.settings import FILE_NAME, Settings
from udoppler.formats.cube import from_cube
from udoppler.formats.named_array import NamedArray
from udoppler.formats.recording import Recording, check_fits_in_memory, iq_radar, slices

HEADER = re.compile(rb"(\xef\xbb\xbf)?\s*([-+\d.eEi ]+\s*\n){5}")


def is_glasgow(start: bytes) -> bool:
    return bool(HEADER.match(start))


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
            f"then one a+bi a line). If it is binary, set `format` in {FILE_NAME}; if it is columns, name it .txt."
        ) from error
    if not (min(carrier_hz, sweep_ms) > 0 <= bandwidth_hz and 2 <= samples <= len(values) and samples.is_integer()):
        raise InputError(
            f"its header is not valid, or it holds less than one sweep of {samples:g} samples. Copy it again."
        )
    if not bandwidth_hz:  # continuous wave: one unbroken signal, whose phase grows with range as a beat's does
        chunks = (values[part].conj()[:, None, None] for part in slices(len(values)))
        return Recording(iq_radar(settings, samples * 1000 / sweep_ms, carrier_hz), chunks, "Glasgow text")
    header = iq_radar(settings, 1000 / sweep_ms, carrier_hz).model_dump(include={"pulse_rate_hz", "carrier_hz"})
    settings = settings.without_fallbacks("transmitters", "chirps_per_frame", "frame_period_s")
    sweeps, spare = divmod(len(values), int(samples))
    cube = NamedArray(values[: len(values) - spare].reshape(sweeps, -1), ["chirp", "sample"])
    recording = from_cube(cube, settings.model_copy(update=header | {"bandwidth_hz": bandwidth_hz}))
    if spare:
        recording.notices.append("It ends in mid-sweep, and that sweep is left out.")
    return replace(recording, source_format="Glasgow text")
