"""Users' text: one spelling for each name, and CSV files that a spreadsheet will not run."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array


def plain_spelling(name: str) -> str:
    """What two spellings of one name have in common."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def among(names: Iterable[str], others: Iterable[str]) -> list[str]:
    """Those of `names` that `others` has too, however it spells them. A blank is no name."""
    folded = set(map(plain_spelling, set(others))) - {""}
    return sorted(name for name in set(names) if plain_spelling(name) in folded)


def unify_spellings(names: pd.Series) -> pd.Series:
    """Replace each name by its most frequent spelling, in lower case where there is a tie."""
    counts = names.value_counts()
    usual = {plain_spelling(name): name for _, name in sorted(zip(counts, counts.index, strict=True))}
    return names.map({name: usual[plain_spelling(name)] for name in counts.index})


def class_numbers(labels: Iterable[str], classes: Sequence[str]) -> Array:
    """Each label's place in `classes`, or -1."""
    codes, names = pd.factorize(pd.Series(labels))
    number = {plain_spelling(name): index for index, name in enumerate(classes)}
    return np.asarray(np.take([number.get(plain_spelling(name), -1) for name in names], codes), np.int64)


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which text that would be a formula starts with an apostrophe, as spreadsheets write it."""
    safe = table.copy()
    for column in table.select_dtypes(include=["str", "object"]):
        text = table[column].astype("str")
        is_formula = text.str.match(r"\s*[=+\-@]|[\t\r]") & pd.to_numeric(text, errors="coerce").isna()
        safe[column] = text.mask(is_formula, "'" + text)
    return str(safe.to_csv(index=False, lineterminator="\n"))
