"""One self-contained HTML report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Card, Predictor
from udoppler.data.windows import Framed
from udoppler.report import charts, verdict
from udoppler.report.doppler import DopplerAxes
from udoppler.report.gallery import confident_mistakes
from udoppler.report.style import Picture, data_uri
from udoppler.scoring.summary import Predictions, figure, headline

MOST_SNR_ROWS = 600


@dataclass(frozen=True)
class Subject:
    """The predictions that a report is about. With their rows and predictor, it also shows recordings."""

    predictions: Predictions
    summary: dict[str, Any]
    framed: Framed | None = None
    predictor: Predictor | None = None
    by_predictor: Array | bool = True  # the rows that this very predictor scored, and so can explain
    is_test: bool = False
    risks: Sequence[str] = ()


def _score_against_snr(predictions: Predictions, framed: Framed) -> Picture:
    rows = np.sort(np.random.default_rng(0).permutation(len(framed.dataset))[:MOST_SNR_ROWS])
    middle = (framed.bursts[rows] - framed.framing.window_bursts) // 2
    scale, window = DopplerAxes(framed.dataset.radar, framed.framing.burst_samples), framed.framing.window_bursts
    windows = (framed.bursts_at(np.array(row), at + np.arange(window)) for row, at in zip(rows, middle, strict=True))
    return charts.draw_score_against_snr(predictions.where(rows), np.fromiter(map(scale.snr_db, windows), float))


def _charts(card: Card, subject: Subject | None) -> dict[str, Picture]:
    pictures: dict[str, Picture] = {}
    if subject:
        pictures["ROC"], pictures["Precision and recall"] = charts.draw_curves(subject.predictions)
        pictures["Confusion matrix"] = charts.draw_confusion(subject.predictions)
        pictures["Reliability"] = charts.draw_reliability(subject.predictions)
        if subject.framed:
            pictures["Score against SNR"] = _score_against_snr(subject.predictions, subject.framed)
    if any(card.training.curves):
        pictures["Learning curves"] = charts.draw_learning(card.training.curves)
    return pictures


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("udoppler.report", "."), autoescape=True)
    environment.filters["figure"] = figure
    return environment.get_template(name)


def render_page(card: Card, subject: Subject | None) -> str:
    summary, test_sites, mistakes = subject.summary if subject else None, None, None
    if subject and subject.is_test:
        test_sites = set(subject.predictions.table.get("site", [""]))
    if subject and subject.framed and subject.predictor:
        mistakes = confident_mistakes(subject.predictions, subject.framed, subject.predictor, subject.by_predictor)
    return template("report.html.jinja").render(
        card=card,
        summary=summary,
        test=subject.framed.dataset if subject and subject.is_test and subject.framed else None,
        headline=headline(len(card.classes)),
        expected=verdict.expected_score(card, summary, test_sites),
        weakest=verdict.weakest_group(card, summary),
        risks=verdict.risks(card, summary, subject.risks if subject else ()),
        charts={title: data_uri(picture) for title, picture in _charts(card, subject).items()},
        mistakes=mistakes,
        blueprint=" ".join(
            dict.fromkeys(s.recipe.model_dump_json(exclude_none=True) for s in card.blueprint.singles())
        ),
    )
