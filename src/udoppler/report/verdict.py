"""The three lines that open a report."""

from collections.abc import Sequence
from typing import Any

from udoppler.core.card import Card
from udoppler.core.text import among
from udoppler.scoring.summary import figure, headline, may_be_chance

WIDE_INTERVAL = 0.15
POOR_CALIBRATION = 0.1
FEWEST_ROWS = 10
HOW_TO_MEASURE = "To measure it, record every class at two sites or more, and name them in a `site` column."


def expected_score(card: Card, summary: dict[str, Any] | None, test_sites: set[str] | None) -> str:
    """`test_sites` is None where `summary` is the model's own validation."""
    key, name = headline(len(card.classes))

    def quoted(scores: dict[str, Any]) -> str:
        return f"{name} {figure(scores[key], scores['intervals'][key])}"

    # A site can be called new only where both sets name theirs.
    if (
        summary
        and card.training.data.sites
        and test_sites
        and all(test_sites)
        and not among(test_sites, card.training.data.sites)
    ):
        count = len(test_sites)
        return (
            f"At a new site, expect {quoted(summary)}, measured at {count} site{'s' * (count > 1)} unseen in training."
        )
    here = f" On these recordings, which it never saw: {quoted(summary)}." if summary and test_sites is not None else ""
    scores = card.validation
    if not scores:
        return f"The score at a new site was not measured.{here} {HOW_TO_MEASURE}"
    held_out = f"Held out by {scores['held_out_by']}: {quoted(scores)}."
    if expected := scores.get("expected"):
        opening = "At a new site, expect" if scores["held_out_by"] == "site" else "Expect"
        held_out = f"{opening} {name} {expected[0]:.3f} to {expected[1]:.3f} {scores['expected_for']}. {held_out}"
    unmeasured = (
        "" if scores["held_out_by"] == "site" else f" The score at a new site was not measured. {HOW_TO_MEASURE}"
    )
    return f"{held_out}{here}{unmeasured}"


def weakest_group(card: Card, summary: dict[str, Any] | None) -> str:
    if not summary:
        return "Not known: no labelled recordings were held out."
    key, name = headline(len(card.classes))
    groups = [
        (scores[key], f"{'SNR' if column == 'snr' else column} {value}, with {name}", scores["rows"])
        for column, values in summary["breakdown"].items()
        for value, scores in values.items()
        if len(values) > 1 and scores[key] is not None and scores["rows"] >= FEWEST_ROWS
    ]
    classes = [(s["recall"], f"class {c}, with recall", s["rows"]) for c, s in summary["classes"].items() if s["rows"]]
    text = "; ".join(
        f"{what} {score:.3f} on {rows:,} rows" for score, what, rows in map(min, filter(None, [groups, classes]))
    )
    return f"{text[0].upper()}{text[1:]}."


def risks(card: Card, summary: dict[str, Any] | None, in_test_data: Sequence[str]) -> list[str]:
    """Worst first. There is always one."""
    found = []
    if summary and summary.get("unknown_classes"):
        found.append(f"The model never saw {', '.join(summary['unknown_classes'])}, and will call it something else.")
    if summary and may_be_chance(summary):
        found.append(
            "The score cannot be told from guessing. Check in `plot` that the targets show, train for longer, "
            "or record more."
        )
    found += [f"In the training data: {risk}" for risk in card.training.risks]
    found += [f"In the test data: {risk}" for risk in in_test_data]
    if summary:
        low, high = summary["intervals"][headline(len(card.classes))[0]] or (0, 1)
        if high - low > WIDE_INTERVAL:
            found.append(f"The score rests on only {summary['resampled']}, so it is uncertain. Record more.")
        if summary["calibration_error"] > POOR_CALIBRATION:
            found.append(
                f"Stated confidence is off by {summary['calibration_error']:.2f} on average. Do not rely on it."
            )
    return found or [
        "The interval covers new tracks at sites like these. An unlike site, radar or target can fall below it."
    ]
