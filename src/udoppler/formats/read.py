"""`read`: any kind of DATA, as a data set. `list_data` and `stream_recording` give the same without the cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError
from udoppler.core.files import PathLike, as_path
from udoppler.core.settings import Settings
from udoppler.formats import audacity, infineon, mafat, picture, text
from udoppler.formats.assemble import Labels, assemble, raise_row_faults
from udoppler.formats.convert import prepared
from udoppler.formats.folders import list_folder, visible_files
from udoppler.formats.listing import Listing, list_manifest, list_recording
from udoppler.formats.recording import Recording
from udoppler.formats.registry import open_recording
from udoppler.formats.table import WORKBOOK, names_column
from udoppler.formats.text_numbers import find_layout, head_lines


def read(
    data: PathLike | Dataset, *, labels: Labels = "optional", one_set: bool = False, defaults: Settings | None = None
) -> Dataset:
    """Read a MAFAT folder or set, a manifest, a folder of recordings, or one recording.

    `labels="required"` refuses rows with no label, and `"ignored"` leaves annotated recordings whole.
    `one_set` refuses a MAFAT folder with several sets, whose training sets are otherwise read together.
    `defaults`, such as a model's remembered reading, fills in what neither dataset.toml nor the files say.
    """
    dataset = data if isinstance(data, Dataset) else _read_path(as_path(data), labels, one_set, defaults)
    if not len(dataset):
        raise InputError(f"{dataset.source}: the selection holds no rows.")
    if labels == "required":
        dataset.require_labels()
    return dataset


def list_data(data: PathLike, defaults: Settings | None = None) -> Listing:
    """The rows of DATA, before any samples are read. Label files and annotations are not looked at."""
    path = as_path(data)
    files = _files_below(path)
    if mafat.find_sets(files) or mafat.is_set(path):
        raise InputError(f"{path} holds MAFAT segments, which are cut already and have no times. Give recordings.")
    listing = _listed(path, files, False, defaults)
    raise_row_faults(listing, listing.faults)
    return listing


def stream_recording(listing: Listing, row_number: int) -> Recording:
    """The whole file of one row of `listing.table`, with chunks as the cache would hold them.

    `summary.content`, `summary.converted` and `notices` are complete after the last chunk.
    """
    name = listing.table.at[row_number, "path"]
    path = listing.locate(name)

    @contextmanager
    def named() -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{name}: {error}") from error

    def chunks() -> Iterator[Array]:
        with named():
            yield from recording.chunks

    settings = listing.settings_of(row_number, path)
    with named():
        recording = prepared(path, open_recording, settings)
    return replace(recording, chunks=chunks())


def _files_below(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a manifest, a folder of recordings, or one recording.")
    return visible_files(path) if path.is_dir() else []


def _read_path(path: Path, labels: Labels, one_set: bool, defaults: Settings | None) -> Dataset:
    files = _files_below(path)
    if sets := mafat.find_sets(files):
        if not one_set:
            return mafat.read_training_sets(path, sets)
        if len(sets) > 1:
            raise InputError(f"{path} holds {len(sets)} sets. Name one of them:" + mafat.set_lines(sets))
        path = sets[0]
    if mafat.is_set(path):
        return mafat.read_sets(path, [path])
    return assemble(_listed(path, files, labels != "ignored", defaults), labels)


def _listed(path: Path, files: list[Path], needs_labels: bool, defaults: Settings | None) -> Listing:
    sensors = infineon.sensor_folders(path)
    if path.is_dir() and path not in (*sensors, *map(infineon.recording_folder, sensors)):
        listing = list_folder(path, files, needs_labels)
    else:
        listing = list_manifest(path) if path.is_file() and _is_manifest(path) else list_recording(path)
    pictures = [listing.locate(name) for name in listing.table["path"] if name.lower().endswith(picture.SUFFIXES)]
    if len(pictures) > 1 and not (listing.settings.colours or (defaults and defaults.colours)):
        defaults = (defaults or Settings()).model_copy(update={"colours": picture.common_colours(pictures)})
    listing.defaults = defaults
    return listing


def _is_manifest(path: Path) -> bool:
    if path.suffix.lower() not in text.SUFFIXES:
        return path.suffix.lower() == WORKBOOK
    try:
        lines = head_lines(path)
    except OSError:  # the table's reader words it
        return True
    if path.suffix == audacity.SUFFIX and audacity.is_label_file(path):
        raise InputError(f"{path} is a label file. Put it beside its recording, under the same name, and give that.")
    return names_column("".join(lines), "path") or find_layout(lines) is None
