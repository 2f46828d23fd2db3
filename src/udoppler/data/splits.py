"""Splits that cannot leak. They depend on the data and the option alone, never on a seed or a recipe."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.dataset import Dataset
from udoppler.core.errors import InputError, listing, unknown

HELD_OUT_SHARE = 0.22
AUTO_ORDER = ("site", "subject", "day", "recording")
OFTEN_ONE_CLASS = ("subject", "recording")  # by nature, so there some of each class will do
FURTHER_FOLDS = 4


@dataclass(frozen=True)
class Split:
    """Masks over the rows. A row in neither shares something with a validation row."""

    training: Array
    validation: Array
    held_out_by: str
    reason: str

    def without(self, seen: Array) -> "Split":
        """The split for a model that has `seen` some rows already: those cannot validate it."""
        return replace(self, validation=self.validation & ~seen)


class _NoSplit(Exception):
    """Why a unit cannot be held out."""


def choose_split(dataset: Dataset, by: str = "auto") -> Split:
    by, everything = by.strip().lower(), np.ones(len(dataset), bool)
    if by == "none":
        return Split(everything, ~everything, "none", "Nothing is held out, as asked.")
    if by != "auto" and by not in ("organisers", "recording", *dataset.table):
        raise unknown("split", by, ["auto", "none", "organisers", "recording", *dataset.table])
    obstacles = []
    for unit in AUTO_ORDER if by == "auto" else [by]:
        try:
            training, validation, what = _hold_out(dataset, unit, insist=by != "auto")
        except _NoSplit as obstacle:
            obstacles.append(f"Not by {unit}: {obstacle}.")
            continue
        reason = f"Holding out {what}: {validation.sum():,} of {len(dataset):,} rows."
        if dropped := int((~training & ~validation).sum()):
            reason += f" {dropped:,} more share a person, track or parent with them, and are set aside."
        return Split(training, validation, unit, " ".join([reason, *obstacles]))
    if by == "auto":
        return Split(everything, ~everything, "none", " ".join(["Nothing can be held out.", *obstacles]))
    raise InputError(f"{dataset.source} cannot be split as asked. {obstacles[0]} Use `--split auto`.")


def further_folds(dataset: Dataset, first: Split) -> list[Split]:
    """Splits that hold out the rest in turn, by the same unit and with the same guards as `first`."""
    unit = first.held_out_by
    if unit in ("none", "organisers"):
        return []
    units = _units(dataset, unit)
    names, rows = _class_counts(units.mask(units.isin(units[first.validation]), ""), _labels(dataset))
    if unit not in OFTEN_ONE_CLASS:
        names, rows = (values[(rows > 0).sum(1) > 1] for values in (names, rows))
    names = names[np.argsort(rows.argmax(1), kind="stable")] if len(names) else names
    folds = []
    for chosen in filter(len, (names[part::FURTHER_FOLDS] for part in range(FURTHER_FOLDS))):
        with suppress(_NoSplit):
            folds.append(Split(*_apart(dataset, unit, list(chosen)), unit, ""))
    return sorted(folds, key=lambda fold: -fold.validation.sum())


def _units(dataset: Dataset, unit: str) -> pd.Series:
    return dataset.table.get("track" if unit == "recording" else unit, pd.Series("", dataset.table.index))


def _labels(dataset: Dataset) -> pd.Series:
    return dataset.table["label"].mask(dataset.is_background, "")


def _hold_out(dataset: Dataset, unit: str, insist: bool) -> tuple[Array, Array, str]:
    if unit == "organisers":
        validation = dataset.layout["is_preset_validation"].to_numpy()
        if not validation.any():
            raise _NoSplit("only the MAFAT Training Set has a validation set chosen by its organisers")
        training = _unlinked(validation, [dataset.layout["family"], dataset.layout["content"]])
        return _checked(dataset, training, validation), validation, "the organisers' validation set"
    units = _units(dataset, unit)
    if units[units != ""].nunique() < 2:
        raise _NoSplit("the data names fewer than two")
    obstacle = _NoSplit("none holds several classes, and a one-class unit proves nothing")
    for chosen in _candidates(units, _labels(dataset), by_class=insist or unit in OFTEN_ONE_CLASS):
        what = f"{unit} {listing(chosen)}" if len(chosen) <= 4 and unit != "recording" else f"{len(chosen)} {unit}s"
        try:
            return *_apart(dataset, unit, chosen), what
        except _NoSplit as error:
            obstacle = error
    raise obstacle


def _apart(dataset: Dataset, unit: str, chosen: list[str]) -> tuple[Array, Array]:
    """The training and validation masks that hold out those units."""
    validation, subjects = _units(dataset, unit).isin(chosen).to_numpy(), _units(dataset, "subject")
    training = _unlinked(validation, [dataset.layout["family"], dataset.layout["content"], dataset.table["track"]])
    if unit not in ("recording", "track", "path") and subjects[subjects != ""].nunique() > 1:
        strangers = training & _unlinked(validation, [subjects])
        if 2 * strangers.sum() < training.sum():  # the same people everywhere: hold out only some of them
            people = next(iter(_candidates(subjects.where(validation, ""), _labels(dataset), by_class=True)), [])
            validation = validation & subjects.isin(people).to_numpy()
        training &= _unlinked(validation, [subjects])
    return _checked(dataset, training, validation), validation


def _unlinked(validation: Array, links: list[pd.Series]) -> Array:
    """The rows that share no known value of any link with a validation row."""
    free = ~validation
    for link in links:
        free &= ~link.isin(set(link[validation].unique()) - {""}).to_numpy()
    return free


def _checked(dataset: Dataset, training: Array, validation: Array) -> Array:
    labels, classes = dataset.table["label"], set(dataset.classes)
    if missing := classes - set(labels[training].unique()):
        raise _NoSplit(f"that would leave no {listing(sorted(missing))} in training")
    if len(classes & set(labels[validation].unique())) < 2:
        raise _NoSplit("that would hold out fewer than two classes")
    return training


def _class_counts(units: pd.Series, labels: pd.Series) -> tuple[Array, Array]:
    """The units' names, and their rows of each class as (unit, class)."""
    known = (units != "") & (labels != "")
    counts = units[known].groupby([units[known], labels[known]]).size().unstack(fill_value=0)
    # Hash order is arbitrary, yet the same whatever the order of the rows.
    counts = counts.iloc[np.argsort(pd.util.hash_array(counts.index.to_numpy(object)), kind="stable")]
    return counts.index.to_numpy(object), counts.to_numpy()


def _candidates(units: pd.Series, labels: pd.Series, by_class: bool) -> list[list[str]]:
    """Sets of units to hold out, best first."""
    names, rows = _class_counts(units, labels)
    share, classes_held = rows.sum(1) / max(rows.sum(), 1), (rows > 0).sum(1)
    mixed = np.flatnonzero(classes_held > 1)
    distance = np.abs(np.log(share[mixed] / HELD_OUT_SHARE))
    ranked = mixed[np.lexsort((distance, -classes_held[mixed]))]
    candidates = []
    for first in ranked[:8]:
        chosen, held = [first], share[first]
        for unit in mixed[mixed != first][:-1]:  # one mixed unit stays, or training could take the unit for the class
            if held + share[unit] / 2 < HELD_OUT_SHARE:
                chosen.append(unit)
                held += share[unit]
        candidates.append(chosen)
    if by_class and len(names):
        main_class = rows.argmax(1)
        members = [np.flatnonzero(main_class == number) for number in range(rows.shape[1])]
        spread = [u for own in members if len(own) > 1 for u in own[: max(round(HELD_OUT_SHARE * len(own)), 1)]]
        candidates.insert(len(candidates) if 2 * len(mixed) > len(names) else 0, spread)
    return [sorted(names[chosen]) for chosen in candidates if chosen]
