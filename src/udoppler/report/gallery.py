"""The most confident mistakes, each with a map of what the network relied on."""

import time
from dataclasses import dataclass

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Predictor
from udoppler.data.windows import Framed, Windows, as_floats
from udoppler.dsp.motion import is_one_sided
from udoppler.report.doppler import DopplerAxes
from udoppler.report.occlusion import occlusion_map, occupied_rows
from udoppler.report.style import Picture, data_uri
from udoppler.runtime.rows import score_windows
from udoppler.scoring.summary import Predictions

MOST_MISTAKES, FEWEST_MISTAKES = 12, 2
MOST_SECONDS = 1.0  # a slow network gets a shorter gallery
MOST_WINDOWS, MOST_OF_A_TRACK = 16, 3


@dataclass(frozen=True)
class Mistake:
    name: str
    label: str
    predicted: str
    confidence: float
    site: str
    picture: str


def _draw(scale: DopplerAxes, columns_db: Array, reliance: Array, bins: Array, first: int) -> Picture:
    figure, bursts = Picture((4.2, 2.3)), (first, first + len(columns_db))
    left, right = figure.add_axes((0.14, 0.2, 0.4, 0.77)), figure.add_axes((0.585, 0.2, 0.4, 0.77))
    scale.draw(left, columns_db, *bursts)
    scale.draw(right, columns_db, *bursts, colours="gray")
    heat = reliance.clip(0)[:, scale.signed_bins].T / max(reliance.max(), 1e-6)
    overlay = np.dstack([np.full_like(heat, 0.9), np.full_like(heat, 0.62), np.zeros_like(heat), 0.75 * heat])
    right.imshow(overlay, aspect="auto", origin="lower", extent=scale.extent(*bursts))
    right.set(ylabel="", yticks=[])
    low, high = scale.extent(0, 1)[2:]
    for axes in (left, right):
        axes.set_ylim(
            max((bins[0] - 8) * scale.doppler_unit[0], low), min((bins[-1] + 8) * scale.doppler_unit[0], high)
        )
        axes.tick_params(labelsize=7)
        axes.xaxis.label.set_fontsize(8)
        axes.yaxis.label.set_fontsize(8)
    return figure


def _explain(predictor: Predictor, framed: Framed, window: Windows, guess: int) -> Picture:
    radar, at = framed.dataset.radar, (window.row[:, None], framed.burst_numbers(window))
    scale, bursts = DopplerAxes(radar, framed.framing.burst_samples), framed.bursts_at(*at)[0]

    def predict(variants: Array) -> Array:
        samples = as_floats(np.ascontiguousarray(variants)).reshape(-1, *framed.framing.input_shape(radar))
        return predictor(samples, framed.body_bins_at(*at).repeat(len(samples), 0))[0]

    columns_db = scale.columns_db(bursts)
    bins = scale.signed_bins[occupied_rows(columns_db)]
    reliance = occlusion_map(predict, bursts, guess, bins, both_ways=is_one_sided(radar))
    return _draw(scale, columns_db, reliance, bins, int(window.shift[0] - framed.first_burst[window.row[0]]))


def confident_mistakes(
    predictions: Predictions, framed: Framed, predictor: Predictor, among: Array | bool
) -> list[Mistake]:
    scores, confidence = predictions.scores, predictions.probabilities.max(1)
    wrong = predictions.table.assign(doubt=-confidence)[among & (scores.truth != scores.predicted)].sort_values("doubt")
    wrong = wrong[wrong.groupby("track").cumcount() < MOST_OF_A_TRACK]
    turn = wrong.groupby("label").cumcount().sort_values(kind="stable")  # each class in turn, so that all are shown
    windows, deadline, mistakes = framed.covering(), time.monotonic() + MOST_SECONDS, list[Mistake]()
    for row in turn.index[:MOST_MISTAKES]:
        own, answer = windows[windows.row == row], int(scores.predicted[row])
        own, likeliest = own[:: -(-len(own) // MOST_WINDOWS)], int(predictions.probabilities[row].argmax())
        probabilities, presence = score_windows(predictor, framed, own, quiet=True)
        picture = _explain(predictor, framed, own[[(presence * probabilities[:, likeliest]).argmax()]], likeliest)
        facts, predicted = predictions.table.iloc[row], [*predictions.classes, "nothing"][answer]
        name, site = framed.dataset.name(row), facts.get("site", "")
        mistakes.append(Mistake(name, facts["label"], predicted, confidence[row], site, data_uri(picture)))
        if time.monotonic() > deadline and len(mistakes) >= FEWEST_MISTAKES:
            break
    return sorted(mistakes, key=lambda mistake: -mistake.confidence)
