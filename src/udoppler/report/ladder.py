"""The table and the chart of `compare`."""

import pandas as pd

from udoppler.report.style import BLUE, GREY, ORANGE, Picture
from udoppler.scoring.summary import figure


def _cell(value: float | None, bounds: tuple[float, float] | None = None) -> str:
    return figure(None if pd.isna(value) else value, None if pd.isna(bounds and bounds[0]) else bounds)


def markdown_table(table: pd.DataFrame, score_name: str, split: str) -> str:
    columns = {
        "Rung": table["rung"],
        "Parameters": table["parameters"].map("{:,}".format),
        "Windows seen": table["windows_seen"].map("{:,}".format),
        "Seconds": table["seconds"].map("{:.0f}".format),
        "Training": table["training"].map(_cell),
        "Organisers' validation" if split == "organisers" else "Validation": table["validation"].map(_cell),
    }
    if "test" in table:
        columns["Test (95% interval)"] = [_cell(row.test, (row.test_low, row.test_high)) for row in table.itertuples()]
    columns["Note"] = table["note"]
    if "published" in table:
        columns["Published on the real challenge (validation / test)"] = table["published"]
    rows = [list(columns), ["---"] * len(columns), *zip(*columns.values(), strict=True)]
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    note = "An undertrained rung saw less than one pass of its data, or scores near chance on it."
    return "\n".join([*lines, "", f"Scores are {score_name}. {note}", ""])


def draw_ladder(table: pd.DataFrame, score_name: str) -> Picture:
    picture = Picture((8, 1.4 + 0.32 * len(table)), layout="constrained")
    axes, places = picture.subplots(), range(len(table))
    scores = table.drop(columns=["rung", "note", "published"], errors="ignore").astype(float)
    axes.plot(scores["training"], places, "|", color=GREY, ms=10, label="training")
    axes.plot(scores["validation"], places, "D", color=ORANGE, ms=5, label="validation")
    if "test" in table:
        axes.hlines(places, scores["test_low"], scores["test_high"], BLUE)
        axes.plot(scores["test"], places, "o", color=BLUE, label="test, with its 95% interval")
    axes.set_yticks(places, [f"{row.rung} ({row.note})" if row.note else row.rung for row in table.itertuples()])
    axes.invert_yaxis()
    axes.set_xlabel(score_name)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    picture.legend(loc="outside upper right", ncols=3, frameon=False)
    return picture
