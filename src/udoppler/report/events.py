"""The report on events: its figures, and pictures of misses and false alarms."""

from typing import Any

import numpy as np
import pandas as pd

from udoppler.core.card import Card
from udoppler.core.dataset import Dataset
from udoppler.report.doppler import DopplerAxes, drawn_columns
from udoppler.report.page import template
from udoppler.report.style import Picture, data_uri

MOST_PICTURES = 9  # of each kind


def _picture(card: Card, dataset: Dataset, row: int, start_s: float, end_s: float) -> str:
    scale = DopplerAxes(dataset.radar, dataset.radar.natural_burst)
    bursts, burst_s = scale.as_bursts(dataset.recording(row)), scale.time_unit[0]
    margin_s = max((end_s - start_s) / 2, card.framing.window_bursts * (card.front_end.burst_s or burst_s))
    first, end = max(int((start_s - margin_s) / burst_s), 0), min(int((end_s + margin_s) / burst_s) + 1, len(bursts))
    figure = Picture((4.2, 2.5))
    axes = figure.add_axes((0.16, 0.19, 0.81, 0.78))
    scale.draw(axes, drawn_columns(bursts[first:end], scale.columns_db), first, end)
    if dataset.radar.velocity_span_m_s and card.radar.velocity_span_m_s:
        scale.zoom(axes, card.front_end.band_share * card.radar.velocity_span_m_s / dataset.radar.velocity_span_m_s)
    axes.vlines([start_s, end_s], 0, 1, "white", "dashed", lw=1, transform=axes.get_xaxis_transform())
    return data_uri(figure)


def render_events_page(
    card: Card, summary: dict[str, Any], dataset: Dataset, spans: pd.DataFrame, events: pd.DataFrame
) -> str:
    """`recording` in both tables is the number of a row that lies in it."""
    missed = spans[~np.isin(np.arange(len(spans)), events["span"])]
    each_class_in_turn = missed.iloc[np.argsort(missed.groupby("label").cumcount().to_numpy(), kind="stable")]
    false_alarms = events[events["span"] < 0].sort_values("confidence", ascending=False)

    def shown(table: pd.DataFrame) -> list[dict[str, Any]]:
        return [
            item
            | {"path": dataset.table[dataset.id_column][item["recording"]]}
            | {"picture": _picture(card, dataset, item["recording"], item["start"], item["end"])}
            for item in table[:MOST_PICTURES].to_dict("records")
        ]

    galleries = {
        "Misses": (len(missed), shown(each_class_in_turn)),
        "False alarms": (len(false_alarms), shown(false_alarms)),
    }
    return template("events.html.jinja").render(card=card, summary=summary, galleries=galleries)
