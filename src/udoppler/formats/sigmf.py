"""SigMF recordings and archives."""

import json
import tarfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.settings import Settings
from udoppler.formats.recording import Recording, iq_radar, slices


def sigmf_files(path: Path) -> list[Path]:
    """The files that hold one recording, metadata first. An archive is one file."""
    if path.suffix.lower() == ".sigmf":
        return [path]
    meta = path.with_suffix(".sigmf-meta")
    name = json.loads(meta.read_bytes())["global"].get("core:dataset") or path.with_suffix(".sigmf-data").name
    if Path(name).name != name:
        raise InputError(f"its core:dataset, {name}, lies in another folder. Put the samples beside the metadata.")
    return [meta, meta.with_name(name)]


def read_sigmf(path: Path, settings: Settings) -> Recording:
    import sigmf

    if path.suffix.lower() == ".sigmf":
        with tarfile.open(path) as archive:
            if sum(name.endswith(".sigmf-meta") and "/._" not in f"/{name}" for name in archive.getnames()) > 1:
                raise InputError("it holds several recordings. Unpack it with tar, and give the folder.")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Data source")  # it ends in mid-sample, or before an annotation does
        file = sigmf.fromfile(str(sigmf_files(path)[0]), skip_checksum=True)
    captures = file.get_captures()
    carriers_hz = {capture["core:frequency"] for capture in captures if capture.get("core:frequency")}
    if len(carriers_hz) > 1 or any(capture.get("core:header_bytes") for capture in captures[1:]):
        raise InputError("its captures differ in frequency, or have headers between them. Save each as a recording.")

    def chunks() -> Iterator[Array]:
        for part in slices(file.sample_count):
            count = part.stop - part.start
            yield file.read_samples(part.start, count).reshape(count, 1, -1).astype(np.complex64)

    annotations = []
    for note in file.get_annotations():
        if label := str(note.get("core:label", "")).strip():
            start = note["core:sample_start"] - file.get_global_field("core:offset", 0)
            annotations.append(
                (start, start + note["core:sample_count"] if "core:sample_count" in note else file.sample_count, label)
            )
    rate_hz = file.get_global_field("core:sample_rate")
    if not rate_hz:
        settings.require(pulse_rate_hz="48000")
    radar = iq_radar(settings, rate_hz, next(iter(carriers_hz), None), directionless=not file.is_complex_data)
    radar = radar.model_copy(update={"channels": file.num_channels})
    return Recording(radar, chunks(), f"SigMF {file.datatype}", annotations)
