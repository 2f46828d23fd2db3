"""Groups of rows: by SNR, and the units that were recorded independently of each other."""

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array

MAX_SNR_GROUPS = 6


def snr_groups(table: pd.DataFrame) -> pd.Series:
    """The `snr` column as a few named groups: its own values, or for numbers the two halves."""
    snr = table.get("snr", pd.Series("", table.index))
    if snr.nunique() <= MAX_SNR_GROUPS:
        return snr
    level = pd.to_numeric(snr.str.replace(",", "."), errors="coerce")
    return pd.Series(np.where(level.isna(), "", np.where(level > level.median(), "high", "low")), table.index)


def balanced_weights(table: pd.DataFrame, within: Array | None = None) -> Array:
    """Weights that give each class the same sum, shared equally by its SNR groups, and in those as `within`."""
    weight = pd.Series(1.0 if within is None else within, table.index)
    label, snr = table["label"], snr_groups(table)
    weight /= weight.groupby([label, snr]).transform("sum")
    return np.asarray(weight / weight.groupby(label).transform("sum"))


def independent_units(table: pd.DataFrame, fewest: int = 5) -> tuple[str, Array]:
    """What an interval resamples: people where there are enough of them, else whole tracks."""
    subject = table.get("subject")
    if subject is not None and subject[subject != ""].nunique() >= fewest:
        return "people", pd.factorize(subject.mask(subject == "", "track " + table["track"]))[0]
    return "tracks", pd.factorize(table["track"])[0]
