"""The range in which the score should fall for the next few people, sites or recordings."""

import math

import numpy as np
import pandas as pd

from udoppler.scoring.summary import Predictions

COVERAGE = 0.9
NEXT_GROUPS = 2
POOLED_GROUPS = 5
FEW_GROUPS = 3
# How much scores differ between groups, in log-odds, before the data says more: and for how many groups that counts.
USUAL_SPREAD, RECORDINGS_SPREAD, PRIOR_GROUPS = 0.6, 0.25, 3
CORRELATION_IN_GROUP = 0.1  # rows of one group fail together, so that many faultless ones prove little
OF_ONE_PLACE = ("recording", "track", "path", "time", "organisers")


def expected_range(held_out: Predictions, held_out_by: str) -> tuple[list[float] | None, str]:
    """Student's prediction interval for the mean of the next groups' scores, in log-odds. And what it rests on."""
    from scipy.special import expit, logit, stdtrit

    table, score = held_out.table, held_out.headline_score
    groups = next(table[name] for name in ("group", held_out_by, "track") if name in table)
    count = groups.nunique()
    if (table["label"].groupby(groups).nunique() > 1).mean() <= 0.5:  # too few have a score of their own
        groups = _pooled(groups, table["label"])
    parts = [held_out.where(rows) for rows in groups.groupby(groups).indices.values()]
    scored = np.array([(part.headline_score, len(part.table)) for part in parts])
    scores, rows = scored[np.isfinite(scored[:, 0])].T
    if np.isnan(score):
        return None, "the held-out rows have no score"

    def shrunk(value: float, trials: float) -> float:
        return (value * trials + 0.5) / (trials + 1)

    design_effect = 1 + CORRELATION_IN_GROUP * (len(table) / count - 1)  # Kish's
    centre, known = shrunk(score, len(table) / design_effect), max(len(scores), 1)
    usual = RECORDINGS_SPREAD if held_out_by in OF_ONE_PLACE else USUAL_SPREAD
    by_luck = min(known / (len(table) * centre * (1 - centre)), 1.0)
    squares = (known - 1) * np.var(logit(shrunk(scores, rows)), ddof=1) if known > 1 else 0
    freedom = known - 1 + PRIOR_GROUPS
    variance = (squares + PRIOR_GROUPS * (usual**2 + by_luck)) / freedom
    half = stdtrit(freedom, (1 + COVERAGE) / 2) * math.sqrt(variance * (1 / NEXT_GROUPS + 1 / known))
    low, high = expit(logit(centre) + np.array([-half, half]))
    high = 1.0 if (1 - high) * len(table) < 1 else high  # so near that a set of this size may well be faultless
    return [round(min(float(low), score), 4), round(max(float(high), score), 4)], _in_words(held_out_by, count)


def _pooled(groups: pd.Series, labels: pd.Series) -> pd.Series:
    """A few larger groups, with those of each class dealt out among them."""
    main_class = labels.groupby(groups).first()
    count = int(np.clip(main_class.value_counts().min(), 1, POOLED_GROUPS))
    return groups.map(main_class.groupby(main_class).cumcount() % count)


def _in_words(held_out_by: str, count: int) -> str:
    if held_out_by in OF_ONE_PLACE:
        what = "other times in these recordings" if held_out_by == "time" else "new recordings like these"
        return f"for {what}. Other people or places are not measured: name several in a `subject` or `site` column"
    words = f"for a few new {held_out_by}s, from how {count} held-out one{'s' * (count > 1)} scored"
    return words + (". It is wide, because so few say little of how much they differ" if count <= FEW_GROUPS else "")
