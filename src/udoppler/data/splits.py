"""Splits that cannot leak. They depend on the data and the option alone, never on a seed or a recipe."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing, unknown
from udoppler.data.blocks import block_names, clear_of, in_pieces

MOST_FOLDS = 5
HELD_OUT_SHARE, TOO_MUCH_SHARE = 1 / MOST_FOLDS, 0.45
PRESET, TIME = "organisers", "time"  # the publishers' own validation set; blocks of time
AUTO_ORDER = ("site", "subject", "day", "recording", TIME)
OFTEN_ONE_CLASS = ("subject", "recording")  # by nature, so there some of each class will do


@dataclass(frozen=True)
class Fold:
    """Masks over the rows. A row in neither shares something with a held-out row."""

    training: Array
    held_out: Array


@dataclass(frozen=True)
class Split:
    """Folds that hold out each group in turn, best first. There are none where nothing is held out."""

    dataset: Dataset  # the masks' rows: for blocks of time, long rows are cut into pieces
    folds: list[Fold]
    held_out_by: str
    reason: str

    @property
    def first(self) -> Fold:
        everything = np.ones(len(self.dataset), bool)
        return self.folds[0] if self.folds else Fold(everything, ~everything)

    @property
    def groups(self) -> pd.Series:
        return _groups(self.dataset, self.held_out_by)

    def without(self, seen: Array) -> Split:
        """The split for a model that has `seen` some rows already: those cannot validate it."""
        folds = [Fold(fold.training, fold.held_out & ~seen) for fold in self.folds]
        return replace(self, folds=[fold for fold in folds if fold.held_out.any()])


class _NoSplit(Exception):
    """Why a kind of group cannot be held out."""


def choose_split(dataset: Dataset, by: str = "auto") -> Split:
    by, choices = by.strip().lower(), ["auto", "none", PRESET, "recording", TIME, *dataset.table]
    if by not in choices:
        raise unknown("split", by, choices)
    if by == "none":
        return Split(dataset, [], "none", "Nothing is held out, as asked.")
    obstacles: list[str] = []
    for kind in AUTO_ORDER if by == "auto" else [by]:
        rows = in_pieces(dataset) if _is_time(dataset, kind) else dataset
        try:
            folds = _preset_folds(rows) if kind == PRESET else _folds(rows, kind, insists=by != "auto")
        except _NoSplit as obstacle:
            is_unnamed = _groups(rows, kind).nunique() < 2  # which needs no explaining, unless it was asked for
            obstacles += [] if is_unnamed and by == "auto" and kind != TIME else [f"Not by {kind}: {obstacle}."]
            continue
        return Split(rows, folds, kind, " ".join([_in_words(rows, kind, folds[0]), *obstacles]))
    if by == "auto":
        return Split(dataset, [], "none", " ".join(["Nothing can be held out.", *obstacles]))
    raise InputError(f"{dataset.source} cannot be split as asked. {obstacles[0]} Use `--split auto`.")


def _is_time(dataset: Dataset, kind: str) -> bool:
    return kind == TIME and TIME not in dataset.table


def _groups(dataset: Dataset, kind: str) -> pd.Series:
    """Each row's group of that kind, or "". Recordings of one track are one group."""
    if _is_time(dataset, kind):
        return block_names(dataset)
    return dataset.table.get("track" if kind == "recording" else kind, pd.Series("", dataset.table.index))


def _in_words(dataset: Dataset, kind: str, fold: Fold) -> str:
    names = sorted(set(_groups(dataset, kind)[fold.held_out]))
    what = f"{kind} {listing(names)}" if len(names) <= 4 and kind != "recording" else f"{len(names)} {kind}s"
    what = {PRESET: "the publishers' validation set", TIME: "a block of time in each recording"}.get(kind, what)
    words = f"Holding out {what}: {fold.held_out.sum():,} of {len(dataset):,} rows."
    if set_aside := int((~fold.training & ~fold.held_out).sum()):
        link = "lie next to them" if kind == TIME else "share a person, track or parent with them"
        words += f" {set_aside:,} more {link}, and are set aside."
    if lacking := sorted(set(dataset.classes) - set(dataset.table["label"][fold.held_out])):
        words += f" They hold no {listing(lacking)}, so they do not measure that."
    return words


def _preset_folds(dataset: Dataset) -> list[Fold]:
    held_out = dataset.layout["is_preset_validation"].to_numpy()
    if not held_out.any():
        raise _NoSplit("this data has no validation set chosen by its publishers")
    return [_checked(dataset, Fold(_unlinked(held_out, dataset.layout["family"], dataset.layout["content"]), held_out))]


def _folds(dataset: Dataset, kind: str, insists: bool) -> list[Fold]:
    groups = _groups(dataset, kind)
    if groups[groups != ""].nunique() < 2:
        raise _NoSplit("the recordings are too short" if _is_time(dataset, kind) else "the data names fewer than two")
    counts, folds = _class_counts(dataset, groups), []
    is_mixed = (counts > 0).sum(axis=1) > 1
    if kind not in OFTEN_ONE_CLASS and not (insists and not is_mixed.any()):
        counts = counts[is_mixed]
    obstacle = _NoSplit("none holds several classes, and one with a single class proves nothing")
    for names in _deal(counts):
        try:
            folds.append(_checked(dataset, _fold(dataset, kind, groups.isin(names).to_numpy())))
        except _NoSplit as error:
            obstacle = error
    if not folds:
        raise obstacle

    def faults(fold: Fold) -> tuple[int, bool, float]:
        share = fold.held_out.mean()
        classes_held = dataset.table["label"][fold.held_out & ~dataset.is_background].nunique()
        return -classes_held, share > TOO_MUCH_SHARE, abs(np.log(share / HELD_OUT_SHARE))

    return sorted(folds, key=faults)


def _class_counts(dataset: Dataset, groups: pd.Series) -> pd.DataFrame:
    """Rows of each class (columns) in each named group (index), in an order that the table's does not change."""
    is_counted = (groups != "") & (dataset.table["label"] != "") & ~dataset.is_background
    counts = groups[is_counted].groupby([groups, dataset.table["label"]]).size().unstack(fill_value=0)
    return counts.iloc[np.argsort(pd.util.hash_array(counts.index.to_numpy(object)), kind="stable")]


def _deal(counts: pd.DataFrame) -> list[list[str]]:
    """Deal the groups into folds, largest first, each to the fold that so far has least of its classes."""
    if counts.empty:
        return []
    groups_of_class = (counts > 0).sum()
    if len(counts) > 1:  # the only group of a class must stay in training
        counts = counts[~(counts.loc[:, groups_of_class == 1] > 0).any(axis=1)]
    # Each fold should hold every class, unless that would leave only halves.
    spread = groups_of_class[groups_of_class > 1]
    fold_count = int(np.clip(max(spread.min(), min(spread.median(), 3)) if len(spread) else 1, 1, MOST_FOLDS))
    shares = counts.to_numpy() / counts.to_numpy().sum(0).clip(1)
    held, names = np.zeros((fold_count, counts.shape[1])), [list[str]() for _ in range(fold_count)]
    for group in np.argsort(-shares.sum(1), kind="stable"):
        fold = int((held @ shares[group] + 1e-9 * held.sum(1)).argmin())
        held[fold] += shares[group]
        names[fold].append(counts.index[group])
    return [own for own in names if own]


def _fold(dataset: Dataset, kind: str, held_out: Array) -> Fold:
    """Hold out those rows, and set aside each row that shares anything with them."""
    if _is_time(dataset, kind):
        return Fold(clear_of(dataset, held_out), held_out)
    training = _unlinked(held_out, dataset.layout["family"], dataset.layout["content"], dataset.table["track"])
    subjects = _groups(dataset, "subject")
    if kind in ("recording", "track", "path") or subjects[subjects != ""].nunique() < 2:
        return Fold(training, held_out)
    strangers = training & _unlinked(held_out, subjects)
    if 2 * strangers.sum() < training.sum():  # the same people everywhere: hold out only some of them
        people = next(iter(_deal(_class_counts(dataset, subjects.where(held_out, "")))), [])
        held_out = held_out & subjects.isin(people).to_numpy()
    return Fold(training & _unlinked(held_out, subjects), held_out)


def _unlinked(held_out: Array, *links: pd.Series) -> Array:
    """The rows that share no known value of any link with a held-out row."""
    free = ~held_out
    for link in links:
        free &= ~link.isin(set(link[held_out].unique()) - {""}).to_numpy()
    return free


def _checked(dataset: Dataset, fold: Fold) -> Fold:
    labels, classes = dataset.table["label"], set(dataset.classes)
    if missing := classes - set(labels[fold.training].unique()):
        raise _NoSplit(f"that would leave no {listing(sorted(missing))} in training")
    if len(classes & set(labels[fold.held_out].unique())) < 2:
        raise _NoSplit("that would hold out fewer than two classes")
    return fold
