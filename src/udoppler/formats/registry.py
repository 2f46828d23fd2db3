"""Which adapter reads which file."""

from pathlib import Path

from udoppler.core.errors import InputError, listing
from udoppler.core.settings import Settings, ambiguous
from udoppler.formats import picture
from udoppler.formats.containers import read_hdf5, read_mat, read_npy, read_npz
from udoppler.formats.dca1000 import read_dca1000
from udoppler.formats.glasgow import read_glasgow
from udoppler.formats.raw import FORMAT_OF_SUFFIX, SAMPLE_TYPES, read_raw
from udoppler.formats.recording import Adapter, Recording
from udoppler.formats.sigmf import read_sigmf, sigmf_files
from udoppler.formats.wav import read_wav

BY_SUFFIX: dict[str, Adapter] = {
    **dict.fromkeys([".wav", ".rf64"], read_wav),
    **dict.fromkeys([".sigmf", ".sigmf-meta", ".sigmf-data"], read_sigmf),
    **dict.fromkeys(FORMAT_OF_SUFFIX, read_raw),
    **dict.fromkeys([".h5", ".hdf5"], read_hdf5),
    **dict.fromkeys(picture.SUFFIXES, picture.read_picture),
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
}
BY_FORMAT: dict[str, Adapter] = {
    **dict.fromkeys(SAMPLE_TYPES, read_raw),
    "dca1000": read_dca1000,
    "glasgow": read_glasgow,
}
VAGUE_SUFFIXES = (".bin", ".dat", ".iq", ".raw")  # `format` in dataset.toml says what these hold
SUFFIXES = (*BY_SUFFIX, *VAGUE_SUFFIXES)


def find_adapter(path: Path, settings: Settings) -> Adapter | None:
    suffix = path.suffix.lower()
    return BY_SUFFIX.get(suffix) or BY_FORMAT.get(settings.format or ("glasgow" if suffix == ".dat" else ""))


def open_recording(path: Path, settings: Settings) -> Recording:
    if adapter := find_adapter(path, settings):
        return adapter(path, settings)
    if path.suffix.lower() in VAGUE_SUFFIXES:
        raise ambiguous("its name does not say what it holds", [f'format = "{name}"' for name in BY_FORMAT])
    raise InputError(f"it is not a kind of recording that udoppler reads. Those end in: {listing(SUFFIXES, 40)}.")


def files_of(path: Path, settings: Settings) -> list[Path]:
    """Every file whose change would change the recording."""
    return sigmf_files(path) if BY_SUFFIX.get(path.suffix.lower()) is read_sigmf else [path]
