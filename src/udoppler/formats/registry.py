"""Which adapter reads which file."""

from pathlib import Path

from udoppler.core.errors import InputError, listing
from udoppler.core.settings import Settings, ambiguous
from udoppler.formats import audio, picture, sigmf_files, text
from udoppler.formats.dca1000 import dca1000_files, read_dca1000
from udoppler.formats.glasgow import is_glasgow, read_glasgow
from udoppler.formats.hdf5 import read_hdf5
from udoppler.formats.infineon import SAMPLES, infineon_files, read_infineon, sensor_folders
from udoppler.formats.matlab import read_mat
from udoppler.formats.numpy_files import read_npy, read_npz
from udoppler.formats.raw import FORMAT_OF_SUFFIX, SAMPLE_TYPES, read_raw
from udoppler.formats.recording import Adapter, Recording
from udoppler.formats.sigmf import read_sigmf
from udoppler.formats.ti_config import config_files
from udoppler.formats.wav import is_wav

BY_SUFFIX: dict[str, Adapter] = {
    **dict.fromkeys(audio.SUFFIXES, audio.read_audio),
    **dict.fromkeys(sigmf_files.SUFFIXES, read_sigmf),
    **dict.fromkeys(FORMAT_OF_SUFFIX, read_raw),
    **dict.fromkeys(picture.SUFFIXES, picture.read_picture),
    **dict.fromkeys(text.SUFFIXES, text.read_text),
    **dict.fromkeys([".h5", ".hdf5"], read_hdf5),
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
USUAL_SUFFIXES = listing([".wav", ".flac", ".cf32", ".sigmf-meta", ".npy", ".mat", ".h5", ".csv", ".png", ".bin"])


def suffix_of(path: Path) -> str:
    name = path.name.lower()
    return ".sigmf" if name.endswith(sigmf_files.ARCHIVES) else path.suffix.lower()


def find_adapter(path: Path, settings: Settings) -> Adapter | None:
    """By its name, then by a stated format, then by what it shows itself to be, and last by a remembered format."""
    suffix = suffix_of(path)
    if (suffix not in BY_SUFFIX or (path.name == SAMPLES and not settings.stated("axes"))) and sensor_folders(path):
        return read_infineon
    if adapter := BY_SUFFIX.get(suffix) or BY_FORMAT.get(settings.stated("format")):
        return adapter
    with path.open("rb") as file:
        start = file.read(256)
    if (meta := path.with_suffix(sigmf_files.META)).is_file() and path in sigmf_files.sigmf_files(meta):
        return read_sigmf
    if is_wav(start):
        return audio.read_audio
    if suffix == ".dat" and (is_glasgow(start) or not settings.format):
        return read_glasgow
    if suffix == ".bin" and config_files(path):
        return read_dca1000
    return BY_FORMAT.get(settings.format or "")


def open_recording(path: Path, settings: Settings) -> Recording:
    if path.is_dir() and not sensor_folders(path):
        raise InputError("it is a folder, and no recording. Name the files in it.")
    if adapter := find_adapter(path, settings):
        return adapter(path, settings)
    if suffix_of(path) in VAGUE_SUFFIXES:
        choices = [f'format = "{name}"' for name in BY_FORMAT]
        raise ambiguous("its name does not say what it holds, and no TI .cfg or log lies beside it", choices)
    raise InputError(f"it is not a kind of recording that udoppler reads, such as {USUAL_SUFFIXES}. Convert it to one.")


def files_of(path: Path, settings: Settings) -> list[Path]:
    """Every file whose change would change the recording."""
    adapter = find_adapter(path, settings) if path.is_file() or sensor_folders(path) else None
    if adapter is read_sigmf:
        return sigmf_files.sigmf_files(path)
    return (
        infineon_files(path) if adapter is read_infineon else dca1000_files(path) if adapter is read_dca1000 else [path]
    )
