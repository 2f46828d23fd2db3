"""Groups of rows: by SNR, and the units that were recorded independently of each other."""

import numpy as np
import pandas as pd

from udoppler.core.arrays import Array

MAX_SNR_GROUPS = 6
FEWEST_ROWS, SMALLEST_SHARE = 3, 0.02  # a rarer value of `snr` is a slip, and no group
MOST_UPWEIGHTING = 8.0  # of a row, because its class is rare at its SNR


def snr_groups(table: pd.DataFrame) -> pd.Series:
    """The `snr` column as a few named groups: its usual values, or for numbers the two halves. Others are ""."""
    snr = table.get("snr", pd.Series("", table.index))
    level = pd.to_numeric(snr.str.replace(",", "."), errors="coerce")
    if level.nunique() > MAX_SNR_GROUPS:
        return pd.Series(np.where(level.isna(), "", np.where(level > level.median(), "high", "low")), table.index)
    counts = snr.value_counts()
    is_usual = counts >= min(max(FEWEST_ROWS, SMALLEST_SHARE * len(snr)), counts.max() / 4)
    usual = counts[is_usual].index.drop("", errors="ignore")
    return snr.where(snr.isin(usual), "") if len(usual) <= MAX_SNR_GROUPS else pd.Series("", table.index)


def balanced_weights(table: pd.DataFrame, within: Array | None = None) -> Array:
    """Weights that give each class the same sum, shared equally by its SNR groups, and in those as `within`.

    A row of no known group keeps the weight that it would have had with no groups at all.
    """
    label, snr = table["label"], snr_groups(table)
    weight = pd.Series(1.0 if within is None else within, table.index)
    known = weight.where(snr != "", 0)
    group_count = snr.mask(snr == "").groupby(label).transform("nunique")
    factor = known.groupby(label).transform("sum") / group_count / weight.groupby([label, snr]).transform("sum")
    weight *= factor.where(snr != "", 1).clip(upper=MOST_UPWEIGHTING)
    return np.asarray(weight / weight.groupby(label).transform("sum"))


def independent_units(table: pd.DataFrame, fewest: int = 5) -> tuple[str, Array]:
    """What an interval resamples: people where there are enough of them, else whole tracks."""
    subject = table.get("subject")
    if subject is not None and subject[subject != ""].nunique() >= fewest:
        return "people", pd.factorize(subject.mask(subject == "", "track " + table["track"]))[0]
    return "tracks", pd.factorize(table["track"])[0]


def folds_by_track(table: pd.DataFrame, count: int) -> Array:
    """Each row's fold, from 0 to `count` - 1, for cross-fitting. A track's rows share one."""
    track = pd.factorize(table["track"], sort=True)[0]
    return np.asarray(np.random.default_rng(0).permutation(track.max() + 1)[track] % count)
