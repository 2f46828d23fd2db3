"""Splits that cannot leak. They depend on the data and the option alone, never on a seed or a recipe."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError, listing, unknown
from udoppler.core.tracks import TrackSet

HELD_OUT_SHARE = 0.22
AUTO_ORDER = ("site", "subject", "day", "recording")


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


def choose_split(tracks: TrackSet, by: str = "auto") -> Split:
    by, everything = by.strip().lower(), np.ones(len(tracks), bool)
    if by == "none":
        return Split(everything, ~everything, "none", "Nothing is held out, as asked.")
    if by != "auto" and by not in ("organisers", "recording", *tracks.table):
        raise unknown("split", by, ["auto", "none", "organisers", "recording", *tracks.table])
    obstacles = []
    for unit in AUTO_ORDER if by == "auto" else [by]:
        try:
            training, validation, what = _hold_out(tracks, unit, insist=by != "auto")
        except _NoSplit as obstacle:
            obstacles.append(f"Not by {unit}: {obstacle}.")
            continue
        reason = f"Holding out {what}: {validation.sum():,} of {len(tracks):,} rows."
        if dropped := int((~training & ~validation).sum()):
            reason += f" {dropped:,} more share a person, track or parent with them, and are set aside."
        return Split(training, validation, unit, " ".join([reason, *obstacles]))
    if by == "auto":
        return Split(everything, ~everything, "none", " ".join(["Nothing can be held out.", *obstacles]))
    raise InputError(f"{tracks.source} cannot be split as asked. {obstacles[0]} Use `--split auto`.")


def _hold_out(tracks: TrackSet, unit: str, insist: bool) -> tuple[Array, Array, str]:
    table, layout = tracks.table, tracks.layout
    links = [layout["family"], layout["content"]]
    if unit == "organisers":
        validation = layout["organisers"].to_numpy()
        if not validation.any():
            raise _NoSplit("only the MAFAT Training Set has a validation set chosen by its organisers")
        return _checked(tracks, _unlinked(validation, links), validation), validation, "the organisers' validation set"
    links.append(table["track"])
    units = table["track"] if unit == "recording" else table.get(unit, pd.Series("", table.index))
    if units[units != ""].nunique() < 2:
        raise _NoSplit("the data names fewer than two")
    labels = table["label"].mask(tracks.is_background, "")
    subjects = table.get("subject", pd.Series("", table.index))
    guards_people = unit not in ("recording", "track", "path") and subjects[subjects != ""].nunique() > 1
    obstacle = _NoSplit("none holds several classes, and a one-class unit proves nothing")
    # A person or a recording is often of one class by nature, so there some of each class will do.
    for chosen in _candidates(units, labels, by_class=insist or unit in ("subject", "recording")):
        validation = units.isin(chosen).to_numpy()
        training = _unlinked(validation, links)
        what = f"{unit} {listing(chosen)}" if len(chosen) <= 4 and unit != "recording" else f"{len(chosen)} {unit}s"
        if guards_people:
            apart = training & _unlinked(validation, [subjects])
            if 2 * apart.sum() < training.sum():  # the same people everywhere: hold out only some of them
                people = next(iter(_candidates(subjects.where(validation, ""), labels, by_class=True)), [])
                validation = validation & subjects.isin(people).to_numpy()
                apart = training & _unlinked(validation, [subjects])
            training = apart
        try:
            return _checked(tracks, training, validation), validation, what
        except _NoSplit as error:
            obstacle = error
    raise obstacle


def _unlinked(validation: Array, links: list[pd.Series]) -> Array:
    """The rows that share no known value of any link with a validation row."""
    free = ~validation
    for link in links:
        free &= ~link.isin(set(link[validation].unique()) - {""}).to_numpy()
    return free


def _checked(tracks: TrackSet, training: Array, validation: Array) -> Array:
    labels, classes = tracks.table["label"], set(tracks.classes)
    if missing := classes - set(labels[training].unique()):
        raise _NoSplit(f"that would leave no {listing(sorted(missing))} in training")
    if len(classes & set(labels[validation].unique())) < 2:
        raise _NoSplit("that would hold out fewer than two classes")
    return training


def _candidates(units: pd.Series, labels: pd.Series, by_class: bool) -> list[list[str]]:
    """Sets of units to hold out, best first."""
    known = (units != "") & (labels != "")
    counts = units[known].groupby([units[known], labels[known]]).size().unstack(fill_value=0)
    # Hash order is arbitrary, yet the same whatever the order of the rows.
    counts = counts.iloc[np.argsort(pd.util.hash_array(counts.index.to_numpy(object)), kind="stable")]
    names, rows = counts.index.to_numpy(object), counts.to_numpy()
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
