"""What the names of the folders above each recording say of it: its class, its site, its subject."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from udoppler.core.console import log
from udoppler.core.errors import InputError, listing
from udoppler.core.settings import FILE_NAME, Settings, ambiguous

SPLIT = re.compile(r"(train(ing)?|test(ing)?|val|valid(ation)?|dev|eval)([ _-]?(set|data))?", re.I)
NUMBERED = {
    "subject": r"p|s|sub|subj|subject|person|pers|user|u|participant|volunteer|patient|id",
    "site": r"site|room|location|loc|place|env|scene",
    "day": r"day|session|ses|date",
    "take": r"take|trial|rep|rec|recording|batch",
}
USUAL_CLASS = re.compile(
    r"(walk|run|runn|jog|jogg|fall|sit|sitt|stand|crawl|jump|wav|swip|push|pull|tap|bend|drink|pick)(e|s|ing)?|human|"
    r"person|people|pedestrian|animal|dog|bird|drone|uav|car|vehicle|truck|bicycle|bike|cyclist|empty|background|noise",
    re.I,
)


def _numbered_as(names: Collection[str]) -> str | None:
    """The column that names such as p01 and p02, or dates, belong in."""
    if all(re.fullmatch(r"20\d\d[-_.]?\d\d[-_.]?\d\d.*", name) for name in names):
        return "day"
    patterns = NUMBERED.items()
    return next(
        (key for key, word in patterns if all(re.fullmatch(rf"({word})[ _-]?\d+", n, re.I) for n in names)), None
    )


def _has_classes(names: Collection[str]) -> bool:
    return any(USUAL_CLASS.fullmatch(word) for name in names for word in re.split(r"[ _-]", name))


def _roles(folder: Path, levels: Sequence[Collection[str]], needs_labels: bool) -> Sequence[str]:
    """The column for each level of folders, or none if they cannot be told."""
    if len(levels[0]) > 1 and all(map(SPLIT.fullmatch, levels[0])):
        if needs_labels and len(levels) > 1:
            parts = listing(folder / name for name in sorted(levels[0]))
            raise InputError(
                f"{folder} is divided for training and testing, and those are no sites. Name one part: {parts}. To "
                f'read all as one set, say what the folders are in {FILE_NAME}, as in folders = ["part", "class"].'
            )
        return []
    if len(levels) != 2:
        return ["label"] * (len(levels) == 1)
    outer, inner = levels
    if len(inner) > 1 and all(map(SPLIT.fullmatch, inner)):
        other = "part"
    elif (other := _numbered_as(inner) or "") and not _numbered_as(outer):
        return ["label", other]
    if needs_labels and (other or (_has_classes(outer) and not _has_classes(inner))):
        raise ambiguous(
            f"{folder}: it is not clear whether the classes are {listing(sorted(outer), 4)}, or "
            f"{listing(sorted(inner), 4)}",
            [f'folders = ["class", "{other or "subject"}"]', 'folders = ["site", "class"]'],
        )
    return ["site", "label"]


def name_columns(folder: Path, names: Sequence[Path], settings: Settings, needs_labels: bool) -> dict[str, list[str]]:
    """The table's columns that follow from `names`, which are relative to `folder`."""
    rows = [[part.strip() for part in name.parts[:-1]] for name in names]
    depths = {len(row) for row in rows}
    if depths == {0}:
        return {}
    roles: Sequence[str] = ["label" if role == "class" else role for role in settings.folders or ()]
    if len(set(roles)) < len(roles) or "path" in roles or (roles and max(depths) > len(roles)):
        raise InputError(f"{folder}: `folders` in {FILE_NAME} must name each of its {max(depths)} levels differently.")
    if len(depths) == 1:  # with mixed depths, a folder's name could be a class or a site
        levels = [set(level) for level in zip(*rows, strict=True)]
        roles = roles[-len(levels) :] or _roles(folder, levels, needs_labels)
    if len(depths) > 1 or not roles:
        if needs_labels:
            log.warning(
                "No labels are taken from the folders of %s: %s. Give a manifest, or put every recording at one "
                "depth and name the levels with `folders` in %s.",
                folder,
                "recordings lie at different depths" if len(depths) > 1 else "their names do not say which are classes",
                FILE_NAME,
            )
        return {}
    columns = {role: [row[level] for row in rows] for level, role in enumerate(roles)}
    if needs_labels and not settings.folders:
        layout = "/".join("class" if role == "label" else role for role in roles)
        classes = listing(sorted(set(columns["label"])), 6)
        log.info(
            "Reading folders as %s/file, with classes %s. `folders` in %s changes that.", layout, classes, FILE_NAME
        )
    return dict(sorted(columns.items(), key=lambda item: item[0] != "label"))
