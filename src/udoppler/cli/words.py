"""What the commands print: words, or one JSON object."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from udoppler.workflows.model import Model


def show(as_json: bool, result: dict[str, Any], words: str) -> None:
    if os.environ.get("RANK", "0") == "0":
        print(json.dumps(result, allow_nan=False) if as_json else words)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _aligned(lines: dict[str, str]) -> str:
    width = max(map(len, lines))
    return "\n".join(f"{name:{width}}  {text}" for name, text in lines.items())


def show_model(as_json: bool, model: Model, out: Path) -> None:
    card = model.card
    facts = card.training.model_dump(include={"steps", "windows_seen", "seconds"})
    validation = card.validation or {"auc": None, "balanced_accuracy": None, "expected": None, "held_out_by": "none"}
    result = {"model": str(out), "classes": card.classes, "parameters": card.parameters, "validation": validation}
    words = f"{model!r}\nSaved {out}, with its report in {out / 'report.html'}"
    framing = card.framing.model_dump(include={"burst_samples", "window_bursts"})
    show(as_json, result | framing | facts | {"sees": card.front_end.facts()}, words)


def scores_in_words(scores: dict[str, Any]) -> str:
    from udoppler.scoring.summary import figure

    def brief(part: dict[str, Any]) -> str:
        return (
            f"AUC {figure(part['auc'])}, balanced accuracy {figure(part['balanced_accuracy'])}, {part['rows']:,} rows"
        )

    lines = {"held out": "no rows, so there is no score: give labelled recordings that the model has not seen"}
    if scores["rows"]:
        lines["held out"] = f"{scores['rows']:,} rows; 95% intervals from resampling {scores['resampled']}"
        for key in ("auc", "average_precision", "balanced_accuracy", "calibration_error"):
            lines[key.replace("_", " ").replace("auc", "AUC")] = figure(scores[key], scores["intervals"].get(key))
        for name, own in scores["classes"].items():
            lines[f"class {name}"] = f"precision {figure(own['precision'])}, recall {figure(own['recall'])}"
        for column, groups in scores["breakdown"].items():
            lines |= {f"{column} {value}": brief(part) for value, part in groups.items()}
            if alone := scores["metadata_alone"].get(column):
                lines[f"{column} alone"] = f"AUC {figure(alone['auc'])}, with no radar data"
    if (rejected := scores["presence"]["backgrounds_rejected"]) is not None:
        lines["presence"] = (
            f"targets found {figure(scores['presence']['targets_found'])}, empty rejected {rejected:.3f}"
        )
    if point := scores.get("operating_point"):
        lines["alarm"] = f"detects {figure(point['detection_rate'])}, false alarms {figure(point['false_alarm_rate'])}"
    if scores["trained_on"]["rows"]:
        lines["trained on"] = brief(scores["trained_on"]) + " (not a held-out score)"
    return _aligned(lines)


def events_in_words(scores: dict[str, Any]) -> str:
    from udoppler.scoring.summary import figure

    def brief(own: dict[str, Any], prefix: str = "") -> str:
        figures = ", ".join(
            f"{key.replace('f1', 'F1')} {figure(own[prefix + key])}" for key in ("f1", "precision", "recall")
        )
        return f"{figures}; {count(own['events'], 'event')} for {count(own['spans'], 'span')}"

    low, high = scores["false_alarms_per_hour_interval"]
    lines = {"events": brief(scores, "event_")} | {f"class {n}": brief(own) for n, own in scores["classes"].items()}
    lines["false alarms"] = (
        f"{scores['false_alarms_per_hour']:.3g} an hour ({low:.3g} to {high:.3g}), over {scores['hours']:.3g} hours"
    )
    if scores["delay_s"] is not None:
        lines["delay"] = f"{scores['delay_s']:.2f} s after a span's end"
    return _aligned(lines)
