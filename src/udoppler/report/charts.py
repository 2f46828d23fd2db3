"""The report's charts."""

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import CurvePoint
from udoppler.report.style import BLUE, GREY, VERMILION, Picture, chart, plain, series_style
from udoppler.scoring.summary import Predictions, headline

MAX_LEGEND, MAX_CURVES = 10, 28
MAX_NUMBERED_CLASSES = 12
SNR_BANDS, FEWEST_ROWS_A_BAND = 6, 20
UNIT = (-0.02, 1.02)


def draw_curves(predictions: Predictions) -> tuple[Picture, Picture]:
    """ROC, and precision against recall."""
    (roc, roc_axes), (precise, precise_axes) = chart("False-alarm rate", "Detection rate"), chart("Recall", "Precision")
    scores, lines, names = predictions.scores, [], []
    for number, positive in enumerate(scores.positives[:MAX_CURVES]):
        false_alarms, recall, precision = scores.curves(positive, predictions.weights)
        if np.isfinite(false_alarms).all() and np.isfinite(recall).all():
            lines += roc_axes.plot([0, *false_alarms], [0, *recall], **series_style(number))
            precise_axes.plot([0, *recall], [precision[0], *precision], drawstyle="steps-pre", **series_style(number))
            names.append(plain(predictions.classes[positive]))
    roc_axes.plot([0, 1], [0, 1], ":", color=GREY)
    for axes, corner in ((roc_axes, "lower right"), (precise_axes, "lower left")):
        axes.set(xlim=UNIT, ylim=UNIT)
        if not lines:
            axes.text(0.5, 0.6, "not defined for one class", ha="center")
        elif len(lines) <= MAX_LEGEND:
            axes.legend(lines, names, loc=corner, frameon=False, fontsize=8)  # type: ignore[call-overload]
    return roc, precise


def draw_confusion(predictions: Predictions) -> Picture:
    counts = predictions.scores.confusion(np.ones(len(predictions.table)))
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    figure = Picture((4.2, 3.4), layout="constrained")
    axes, names = figure.subplots(), [plain(name) for name in predictions.classes]
    answers = [*names, "(nothing)"] if counts[:, -1].any() else names
    counts, shares = counts[:, : len(answers)], shares[:, : len(answers)]
    axes.imshow(shares, "Blues", vmin=0, vmax=1)
    axes.set(xlabel="Predicted", ylabel="True")
    if len(names) <= MAX_NUMBERED_CLASSES:
        size = 9 if max(map(len, names)) < 12 else 6
        axes.set_xticks(range(len(answers)), answers, rotation=40, ha="right", size=size)
        axes.set_yticks(range(len(names)), names, size=size)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, f"{count:.0f}", ha="center", va="center", color=colour, size=9)
    return figure


def draw_reliability(predictions: Predictions) -> Picture:
    figure, axes = chart("Stated confidence", "Share that was right")
    total, confidence, accuracy = predictions.scores.reliability(predictions.weights)
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    axes.plot(confidence[total > 0], accuracy[total > 0], color=BLUE, linewidth=1)
    axes.scatter(confidence, accuracy, 8 + 200 * total / total.sum(), BLUE, clip_on=False)
    axes.set(xlim=UNIT, ylim=UNIT)
    return figure


def draw_score_against_snr(predictions: Predictions, snr_db: Array) -> Picture:
    name = headline(len(predictions.classes))[1]
    figure, axes = chart("Measured peak over the floor (dB)", name[0].upper() + name[1:])
    bands = np.array_split(np.argsort(snr_db), min(max(len(snr_db) // FEWEST_ROWS_A_BAND, 1), SNR_BANDS))
    scores = [predictions.where(band).headline_score for band in bands]
    axes.plot([np.median(snr_db[band]) for band in bands], scores, "o-", color=BLUE)
    axes.set_ylim(np.nanmin([0.5, *scores]) - 0.02, UNIT[1])
    return figure


def draw_learning(curves: list[list[CurvePoint]]) -> Picture:
    """Trainings follow each other along the steps."""
    figure, axes = chart("Step", "Loss")
    before = 0
    for number, curve in enumerate(filter(None, curves)):
        for key, name, colour in (("loss", "training, augmented", BLUE), ("held_out_loss", "held out", VERMILION)):
            if points := [(before + point.step, loss) for point in curve if (loss := getattr(point, key)) is not None]:
                axes.plot(*np.transpose(points), ".-", color=colour, label=None if number else name)
        before += curve[-1].step
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False, fontsize=8)
    return figure
