"""What a folder holds: a manifest, or recordings among other things."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from udoppler.core.console import log
from udoppler.core.errors import InputError, listing
from udoppler.core.settings import Settings
from udoppler.formats import audacity, infineon, picture, sigmf_files, text
from udoppler.formats.dca1000_words import earlier_part
from udoppler.formats.folder_names import name_columns
from udoppler.formats.listing import Listing, list_manifest, settings_around
from udoppler.formats.recording import reading
from udoppler.formats.registry import SUFFIXES, USUAL_SUFFIXES, suffix_of
from udoppler.formats.table import WORKBOOK, names_column, not_utf8, opening_text
from udoppler.formats.text_numbers import find_layout, head_lines
from udoppler.formats.ti_config import is_config

MANIFEST_SUFFIXES = (".csv", ".tsv", WORKBOOK)
OTHER_WORKBOOKS = (".xls", ".xlsm", ".ods", ".numbers")
NOTES = (".toml", ".md", ".json", ".pdf", ".html", ".ini", ".db", ".cfg", ".onnx", ".version", WORKBOOK)
NOTE_NAMES = re.compile(r"readme|licen[cs]e|copying|notes?|makefile|changelog|authors|icon\r", re.I)


def visible_files(folder: Path) -> list[Path]:
    """Every file below `folder`, without what file managers and archivers leave behind."""
    files: list[Path] = []
    visited = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith((".", "__MACOSX")) and os.path.realpath(Path(parent, name)) not in visited
        )
        files += [Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$"))]
    return files


def list_folder(folder: Path, files: list[Path], needs_labels: bool) -> Listing:
    """A folder's one labelled manifest if it has one, else its recordings, labelled by their subfolders."""
    if manifest := _manifest(folder, files, needs_labels):
        log.info("Reading the manifest %s.", manifest)
        return list_manifest(manifest)
    settings = settings_around(folder.absolute())
    recordings = _recordings(folder, files, settings)
    if not recordings:
        raise InputError(f"{folder} holds no recordings, such as {USUAL_SUFFIXES}. Check the path.")
    if needs_labels:
        _check_label_files(files, recordings)
    names = [recording.relative_to(folder) for recording in recordings]
    columns = {"path": [name.as_posix() for name in names]} | name_columns(folder, names, settings, needs_labels)
    return Listing(folder.absolute(), folder.absolute(), pd.DataFrame(columns, dtype="str"), settings)


def _manifest(folder: Path, files: list[Path], needs_labels: bool) -> Path | None:
    """Passing over a table that was meant as the manifest would make classes of the folders' names."""
    manifests, refusals = [], []
    stems = {file.stem for file in files if suffix_of(file) in SUFFIXES and file.suffix.lower() not in text.SUFFIXES}
    for file in (file for file in files if file.parent == folder):
        if file.suffix.lower() in OTHER_WORKBOOKS:
            refusals.append(InputError(f"{file} cannot be read. Save it as CSV or {WORKBOOK}, or move it out."))
        if file.suffix.lower() not in (*MANIFEST_SUFFIXES, ".txt") or is_config(file):
            continue
        opening = opening_text(file, "path")
        has_path, has_label = names_column(opening, "path"), names_column(opening, "label")
        if has_path and has_label:
            manifests.append(file)
        elif "\0" in opening and (file.suffix.lower() != ".txt" or "path" in opening.replace("\0", "").lower()):
            refusals.append(not_utf8(file))
        elif file.suffix.lower() != ".txt" and not names_column(opening, "predicted") and _names_files(opening, stems):
            lacking = "label" if has_path else "path"
            if has_label or re.search(r"\b(class|category|activity|target)", opening[:1000], re.I):
                refusals.append(
                    InputError(f"{file} lists recordings, but has no `{lacking}` column. Rename one, or move it out.")
                )
            else:
                log.warning("%s is not used as a manifest, since it has no `%s` column.", file, lacking)
    if len(manifests) > 1:
        raise InputError(f"{folder} holds several manifests. Name one of them: {listing(manifests)}.")
    if refusals and (needs_labels or not stems) and not manifests:
        raise refusals[0]
    for refusal in refusals:
        log.warning("Passed over: %s", refusal)
    return manifests[0] if manifests else None


def _names_files(opening: str, stems: set[str]) -> bool:
    lines = [line for line in opening[:4096].splitlines() if line.strip() and stems][:20]
    cells = [re.findall(r"([^,;\t|/\\\"]+)\.[A-Za-z][\w-]*", line) for line in lines]
    return sum(any(stem.strip() in stems for stem in line) for line in cells) >= max(len(lines) / 2, 1)


def _whole_recordings(files: list[Path], settings: Settings) -> list[Path]:
    """`files`, with one path in place of all those that make up one recording."""
    sensors = [file.parent for file in files if file.name == infineon.SAMPLES and not settings.axes]
    folders = {infineon.recording_folder(sensor) for sensor in sensors if infineon.is_sensor_folder(sensor)}
    parts: set[Path] = set()
    for file in files:
        if file.suffix in (sigmf_files.META, sigmf_files.COLLECTION):
            with suppress(InputError), reading():  # the fault is reported when the recording is read
                parts.update(sigmf_files.sigmf_files(file)[1:])
            parts.add(file.with_suffix(sigmf_files.DATA))
        elif file.suffix.lower() == ".bin" and settings.format in (None, "dca1000") and earlier_part(file):
            parts.add(file)
    described = {file.with_suffix("") for file in files if file.suffix == sigmf_files.META}
    parts.update(file for file in files if described and suffix_of(file) in SUFFIXES and file.suffix != sigmf_files.META
                 and file.suffix != sigmf_files.COLLECTION and file.with_suffix("") in described)  # fmt: skip
    loose = [file for file in files if file not in parts and not (folders and folders.intersection(file.parents))]
    return sorted([*loose, *folders], key=lambda path: (path.parent.parts, path.name)) if folders else loose


def _holds_samples(file: Path) -> bool:
    if (
        is_config(file)
        or file.name.lower().endswith("_logfile.csv")
        or (file.suffix == audacity.SUFFIX and audacity.is_label_file(file))
    ):
        return False
    lines = head_lines(file)
    opening = "".join(lines)
    return "\0" in opening[:100] or (not names_column(opening, "path") and find_layout(lines) is not None)


def _recordings(folder: Path, files: list[Path], settings: Settings) -> list[Path]:
    """Pictures and text may be plots, photos and logs, so they count only where they stand in a recording's place."""
    files = _whole_recordings(files, settings)
    kinds = {file: suffix_of(file) for file in files}
    pictures = [file for file in files if kinds[file] in picture.SUFFIXES]
    texts = [file for file in files if kinds[file] in text.SUFFIXES and _holds_samples(file)]
    doubtful_suffixes = {*picture.SUFFIXES, *text.SUFFIXES}
    sure = [
        file for file in files if kinds[file] not in doubtful_suffixes and (kinds[file] in SUFFIXES or file.is_dir())
    ]
    if sure:
        homes, depths = {file.parent for file in sure}, {len(file.parts) for file in sure}
        taken = {*sure, *(file for file in texts if file.parent not in homes and len(file.parts) in depths)}
    else:
        candidates = pictures if len(pictures) > 2 * len(texts) else texts
        in_subfolders = [file for file in candidates if file.parent != folder]
        taken = set(
            in_subfolders if 2 * len(in_subfolders) >= len(candidates) else set(candidates) - set(in_subfolders)
        )
    if strays := [file.name for file in (*texts, *pictures) if file not in taken]:
        log.warning(
            "Left out, as plots or logs among the recordings: %s. A manifest can name them.", listing(strays, 5)
        )
    unknown = [file for file in files if kinds[file] not in (*SUFFIXES, *NOTES) and file not in taken]
    if others := [file.name for file in unknown if not NOTE_NAMES.fullmatch(file.name)]:
        log.warning("Not a known kind of recording, and so left out: %s. A manifest can name them.", listing(others, 5))
    return [file for file in files if file in taken]


def _check_label_files(files: Sequence[Path], recordings: Sequence[Path]) -> None:
    candidates = {file for file in files if file.suffix == audacity.SUFFIX}
    if candidates:
        candidates -= {name for recording in recordings for name in (recording, *audacity.label_names(recording))}
    if orphans := sorted(filter(audacity.is_label_file, candidates)):
        raise InputError(
            f"No recording of the same name lies beside the label file {listing(orphans, 3)}. "
            "Put each beside its recording, or move it out of the folder."
        )
