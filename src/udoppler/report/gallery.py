"""The most confident mistakes, each with a map of what the network relied on."""

import time
from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Predictor
from udoppler.data.windows import Framed
from udoppler.report.doppler import DopplerAxes
from udoppler.report.occlusion import occlusion_map, occupied_bins
from udoppler.report.style import Picture, data_uri
from udoppler.runtime.batch import score_windows
from udoppler.scoring.summary import Predictions

MOST_MISTAKES = 12
MOST_SECONDS = 2.5  # a slow network gets a shorter gallery
MOST_WINDOWS = 16


@dataclass(frozen=True)
class Mistake:
    name: str
    label: str
    predicted: str
    confidence: float
    site: str
    picture: str


def _draw(scale: DopplerAxes, columns_db: Array, reliance: Array, bins: Array) -> Picture:
    figure = Picture((4.2, 2.3))
    left, right = figure.add_axes((0.14, 0.2, 0.4, 0.77)), figure.add_axes((0.585, 0.2, 0.4, 0.77))
    scale.draw(left, columns_db)
    scale.draw(right, columns_db, colours="gray")
    heat = np.fft.fftshift(reliance.clip(0), 1).T / max(reliance.max(), 1e-6)
    overlay = np.dstack([np.full_like(heat, 0.9), np.full_like(heat, 0.62), np.zeros_like(heat), 0.75 * heat])
    right.imshow(overlay, aspect="auto", origin="lower", extent=scale.extent(len(columns_db)))
    right.set(ylabel="", yticks=[])
    low, high = scale.extent(1)[2:]
    for axes in (left, right):
        axes.set_ylim(
            max((bins[0] - 8) * scale.doppler_unit[0], low), min((bins[-1] + 8) * scale.doppler_unit[0], high)
        )
        axes.tick_params(labelsize=7)
        axes.xaxis.label.set_fontsize(8)
        axes.yaxis.label.set_fontsize(8)
    return figure


def confident_mistakes(
    predictions: Predictions, framed: Framed, predictor: Predictor, among: Array | bool
) -> list[Mistake]:
    scores, confidence = predictions.scores, predictions.probabilities.max(1)
    wrong = predictions.table.assign(doubt=-confidence)[among & (scores.truth != scores.predicted)].sort_values("doubt")
    wrong = wrong.drop_duplicates("track")
    turn = wrong.groupby("label").cumcount().sort_values(kind="stable")  # each class in turn, so that all are shown
    windows, scale = framed.covering(), DopplerAxes(framed.dataset.radar, framed.framing)
    deadline, mistakes = time.monotonic() + MOST_SECONDS, []
    for row in turn.index[:MOST_MISTAKES]:
        own, guess = windows[windows.row == row], int(scores.predicted[row])
        own = own[:: -(-len(own) // MOST_WINDOWS)]
        worst = own[[score_windows(predictor, framed, own, quiet=True)[0][:, guess].argmax()]]
        samples, body_bins = (part[0] for part in framed.gather(worst))
        columns_db = scale.columns_db(samples)
        bins = occupied_bins(columns_db)
        picture = _draw(scale, columns_db, occlusion_map(predictor, samples, body_bins, guess, bins), bins)
        facts = predictions.table.iloc[row]
        name, predicted = framed.dataset.name(row), predictions.classes[guess]
        mistakes.append(
            Mistake(name, facts["label"], predicted, confidence[row], facts.get("site", ""), data_uri(picture))
        )
        if time.monotonic() > deadline:
            break
    return sorted(mistakes, key=lambda mistake: -mistake.confidence)
