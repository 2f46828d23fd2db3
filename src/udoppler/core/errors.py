"""The one error that users are meant to see, and helpers that word it."""

import difflib
from collections.abc import Iterable, Sequence

from pydantic import ValidationError

MAX_LISTED = 12


class InputError(ValueError):
    """Bad data, settings or arguments. The message names the item, the cause and the cure."""


def listing(items: Iterable[object], most: int = MAX_LISTED) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among `valid`, offering the nearest ones."""
    choices = list(valid)
    nearest = difflib.get_close_matches(name, choices, n=3)
    hint = " Did you mean " + " or ".join(f"'{choice}'" for choice in nearest) + "?" if nearest else ""
    rest = "" if nearest and len(choices) > MAX_LISTED else f" Choose from: {listing(choices, 40) or 'none'}."
    return InputError(f"There is no {what} '{name}'.{hint}{rest}")


def _all_at_once(source: object, faults: Sequence[str], most: int = 50) -> InputError:
    if len(faults) == 1:
        return InputError(f"{source}: {faults[0]}")
    lines = [*faults[:most], *([f"and {len(faults) - most} more"] if len(faults) > most else [])]
    return InputError(f"{source} has {len(faults)} faults:\n  " + "\n  ".join(lines))


def raise_faults(source: object, faults: Sequence[str]) -> None:
    """Report every fault at once, if there is any, so that one round of editing fixes the file."""
    if faults:
        raise _all_at_once(source, faults)


def invalid(source: object, error: ValidationError, valid_keys: Iterable[str]) -> InputError:
    """Reword a pydantic error for someone who is editing a settings file."""
    keys, faults = list(valid_keys), {}
    for fault in error.errors():
        key = str(fault["loc"][0]) if fault["loc"] else ""
        if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            faults[key] = str(unknown("setting", key, keys))
        else:
            faults[key] = f"{key} = {fault['input']!r} is not valid. {fault['msg']}."
    return _all_at_once(source, list(faults.values()))
