"""The MAFAT Radar Challenge's files: sets of segments, each a table and a pickle joined by row position."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xxhash

from udoppler.core.arrays import Array
from udoppler.core.console import log, progress
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing, raise_faults
from udoppler.core.radar import Radar
from udoppler.core.settings import Settings
from udoppler.core.store import Store
from udoppler.formats.cache import cached
from udoppler.formats.numpy_pickle import load_arrays
from udoppler.formats.recording import Recording, slices
from udoppler.formats.table import has_column, read_table

PULSES, BURSTS = 128, 32
RADAR = Radar(burst_pulses=PULSES, segment_bursts=BURSTS)
PREFIX = "mafat radar challenge"
DERIVED_ID_STEP = 1_000_000  # a background or synthetic row's id is its parent's plus a multiple of this
TRAINING_SET_IDS = 6656
COLUMNS = {
    "track_id": "track",
    "geolocation_id": "site",
    "sensor_id": "sensor",
    "date_index": "day",
    "target_type": "label",
}
SNR_GROUPS = {"highsnr": "high", "lowsnr": "low", "synthsnr": "low"}


def is_set(path: Path) -> bool:
    if path.suffix.lower() != ".csv":
        return path.suffix.lower() == ".pkl"
    has_pair = path.is_file() and path.with_suffix(".pkl").is_file()
    return path.name.lower().startswith(PREFIX) or (has_pair and has_column(path, "segment_id"))


def find_sets(files: Sequence[Path]) -> list[Path]:
    """The tables of the sets among `files`, taking the newest version of each."""
    candidates = {file.with_suffix(".csv") for file in files if file.suffix in (".csv", ".pkl")}
    tables = [table for table in candidates if is_set(table)]
    by_age = sorted(tables, key=lambda table: (table.stem.lower(), table))
    return list({re.sub(r"\s*v\d+$", "", table.stem.lower()): table for table in by_age}.values())


def is_test_set(table: Path) -> bool:
    return "test" in table.stem.lower()


def _read_pickle(path: Path, settings: Settings) -> Recording:
    """Segments are stored in order of id, so that adjacent ones touch."""
    arrays = load_arrays(path)
    keys = ("segment_id", "iq_sweep_burst", "doppler_burst")
    if not all(key in arrays for key in keys):
        raise InputError(f"it is not a MAFAT set, which is a dict of the numeric arrays {listing(keys)}.")
    ids, iq, bins = (arrays[key] for key in keys)
    if (iq.shape, bins.shape) != ((len(ids), PULSES, BURSTS), (len(ids), BURSTS)) or iq.dtype.kind != "c":
        raise InputError(f"its arrays have shapes {iq.shape} and {bins.shape} for {len(ids)} ids. Download it again.")
    order = np.argsort(ids, kind="stable")
    known_bins = np.where((bins >= 0) & (bins <= PULSES), bins.astype(np.float32), -1).astype(np.int16)
    extras = {"ids": ids.astype(np.int64).tobytes(), "bins": known_bins[order].tobytes()}

    def chunks() -> Iterator[Array]:
        hashes = []
        with progress(f"Reading {path.stem}") as report:
            for part in slices(len(ids), 32):
                block = np.empty((part.stop - part.start, BURSTS, PULSES), np.complex64)
                np.stack([iq[row].T for row in order[part]], out=block)  # one pass, where indexing first takes two
                if not np.isfinite(block.view(np.float32)).all():
                    bad = ids[order[part]][~np.isfinite(block).all((1, 2))]
                    raise InputError(f"segment {bad[0]} holds NaN or infinite samples. Download the set again.")
                hashes += [xxhash.xxh3_64_intdigest(segment.view(np.uint8).data) for segment in block]
                report(part.stop / len(ids))
                yield block.reshape(-1, 1, 1)
        extras["content"] = np.array(hashes, np.uint64).tobytes()

    return Recording(RADAR, chunks(), "MAFAT pickle", extras=extras, is_narrowed=True)


def describe(cells: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table in our column names, and the part of the layout that follows from it."""
    table = cells.rename(columns=COLUMNS).reset_index(drop=True)
    table["label"] = table["label"].str.lower() if "label" in table else ""
    table["track"] = table.get("track", table["segment_id"])
    ids = table["segment_id"].astype(np.int64)
    flags = table.get("snr_type", pd.Series("", table.index)).str.lower()
    table["snr"] = flags.map(SNR_GROUPS).fillna(flags)
    same_run = (
        table.reindex(columns=["track", "site", "sensor", "day", "label"]).astype("str").fillna("").assign(flags=flags)
    )
    order = np.argsort(ids.to_numpy(), kind="stable")
    starts_run = (same_run.iloc[order] != same_run.iloc[order].shift()).any(axis=1) | (ids.iloc[order].diff() != 1)
    at_shared_site = same_run["site"].isin(["1", "4"])
    layout = pd.DataFrame({
        "run": starts_run.cumsum().sort_index(),
        "family": (ids % DERIVED_ID_STEP).astype(np.uint64),
        "is_preset_validation": (ids < TRAINING_SET_IDS) & at_shared_site & (ids % 6 == 0),
    })  # fmt: skip
    return table, layout


def _read_set(path: Path) -> tuple[pd.DataFrame, pd.DataFrame, Array, Array]:
    csv, pickle = path.with_suffix(".csv"), path.with_suffix(".pkl")
    if missing := [file for file in (csv, pickle) if not file.is_file()]:
        raise InputError(f"{missing[0]} is missing. A MAFAT set is a .csv and a .pkl of one name, in one folder.")
    parsed = read_table(csv, "segment_id")
    bad_ids = parsed.cells.index[~parsed.cells["segment_id"].str.fullmatch(r"[0-9]{1,15}")]
    faults = parsed.faults | dict.fromkeys(bad_ids, "its segment_id is not a whole number.")
    raise_faults(csv, [f"row {number}: {fault}" for number, fault in sorted(faults.items())])
    table, layout = describe(parsed.cells)
    (entry,), shards = cached(pickle, [(pickle.absolute(), Settings())], _read_pickle)
    if isinstance(entry, str):
        raise InputError(f"{pickle}: {entry}")
    ids, listed = np.frombuffer(entry.extras["ids"], np.int64), table["segment_id"].astype(np.int64).to_numpy()
    if len(ids) != len(listed) or (ids != listed).any():
        how = f"{len(listed)} rows against {len(ids)}"
        if len(ids) == len(listed):
            row = int(np.argmax(ids != listed))
            how = f"row {parsed.cells.index[row]} is segment {listed[row]} against {ids[row]}"
        raise InputError(f"{csv} and its .pkl disagree ({how}). Use both files from one download, unedited.")
    place = np.argsort(np.argsort(ids, kind="stable"))
    hashes = np.frombuffer(entry.extras["content"], np.uint64)[place]
    layout = layout.assign(
        offset=place * PULSES * BURSTS,
        length=PULSES * BURSTS,
        before=0,
        after=0,
        content=hashes,
        converted=hashes,
        is_extra="auxiliary" in path.stem.lower(),
        clipped_share=entry.summary.clipped_share,
        source_format=entry.source_format,
    )
    return table, layout, shards[entry.shard], np.frombuffer(entry.extras["bins"], np.int16)


def read_sets(source: Path, paths: Sequence[Path]) -> Dataset:
    tables, layouts, parts, bins = zip(*map(_read_set, paths), strict=True)
    store = Store(parts, np.concatenate(bins))
    for layout, origin in zip(layouts, store.part_starts, strict=False):
        layout[["offset", "run"]] += origin
    table, layout = pd.concat(tables, ignore_index=True).fillna(""), pd.concat(layouts, ignore_index=True)
    layout["is_extra"] &= not layout["is_extra"].all()
    layout["is_preset_validation"] &= ~layout["is_extra"]
    return Dataset(str(source), table, layout, store, RADAR, symmetric=True, background="empty", id_column="segment_id")


def read_training_sets(folder: Path, sets: Sequence[Path]) -> Dataset:
    """Every set but the test sets, which are read only when they are named."""
    training = sorted((path for path in sets if not is_test_set(path)), key=lambda p: "auxiliary" in p.stem.lower())
    if not training:
        raise InputError(f"{folder} holds only test sets. To use one, name its file:" + set_lines(sets))
    if len(training) < len(sets):
        log.info("Leaving out %d test sets.", len(sets) - len(training))
    return read_sets(folder, training)


def set_lines(sets: Sequence[Path]) -> str:
    return "".join(f'\n  "{path}"' for path in sets)
