"""`read`: any kind of DATA, as a track set."""

from pathlib import Path

from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError
from udoppler.core.files import PathLike, as_path
from udoppler.core.settings import Settings
from udoppler.formats import mafat, picture
from udoppler.formats.assemble import Labels, assemble
from udoppler.formats.listing import TABLE_SUFFIXES, Listing, list_folder, list_manifest, list_recording, visible_files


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


def _read_path(path: Path, labels: Labels, one_set: bool, defaults: Settings | None) -> Dataset:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a manifest, a folder of recordings, or one recording.")
    if path.is_dir():
        files = visible_files(path)
        sets = mafat.find_sets(files)
        if not sets:
            return assemble(_completed(list_folder(path, files), defaults), labels)
        if not one_set:
            return mafat.read_training_sets(path, sets)
        if len(sets) > 1:
            raise InputError(f"{path} holds {len(sets)} sets. Name one of them:" + mafat.set_lines(sets))
        path = sets[0]
    if mafat.is_set(path):
        return mafat.read_sets(path, [path])
    listing = list_manifest(path) if path.suffix.lower() in TABLE_SUFFIXES else list_recording(path)
    return assemble(_completed(listing, defaults), labels)


def _completed(listing: Listing, defaults: Settings | None) -> Listing:
    listing.settings = listing.settings.with_fallbacks(defaults)
    pictures = [listing.locate(name) for name in listing.table["path"] if name.lower().endswith(picture.SUFFIXES)]
    if len(pictures) > 1 and not listing.settings.colours:
        listing.settings = listing.settings.with_fallbacks(Settings(colours=picture.common_colours(pictures)))
    return listing
