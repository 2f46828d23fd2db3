"""Commands that make and score models: demo, train, evaluate, ensemble, compare, layers."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import udoppler
from udoppler.cli.app import (
    STARTED,
    DataArgument,
    JsonOption,
    ModelArgument,
    SeedOption,
    SetOption,
    SplitOption,
    app,
    parse_settings,
    show,
)

if TYPE_CHECKING:
    from udoppler.workflows.model import Model

ModelOut = Annotated[Path, typer.Option(help="The model folder to write.")]


def _show_model(as_json: bool, model: "Model", out: Path) -> None:
    card = model.card
    facts = {key: card.training[key] for key in ("steps", "windows_seen", "seconds") if key in card.training}
    validation = card.validation or {"auc": None, "balanced_accuracy": None, "held_out_by": "none"}
    result = {"model": str(out), "classes": card.classes, "parameters": card.parameters, "validation": validation}
    words = f"{model!r}\nSaved {out}, with its report in {out / 'report.html'}"
    show(as_json, result | card.framing.model_dump() | facts, words)


def _scores_in_words(scores: dict[str, Any]) -> str:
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
    width = max(map(len, lines))
    return "\n".join(f"{name:{width}}  {text}" for name, text in lines.items())


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The folder to write.")] = Path("udoppler-demo"),
    minutes: Annotated[float, typer.Option(help="Time for training.")] = 1.0,
    as_json: JsonOption = False,
) -> None:
    """Simulate, train, score at unseen sites, and write the report."""
    from udoppler.workflows.demo import REPORT, demo

    scores = demo(out, minutes)
    show(
        as_json,
        scores,
        f"On simulated radar, at sites unseen in training:\n{_scores_in_words(scores)}\nOpen {out / REPORT}",
    )


@app.command()
def train(
    data: DataArgument,
    out: ModelOut,
    recipe: Annotated[str | None, typer.Option(help="A built-in recipe, or a TOML file.  [default: default]")] = None,
    settings: SetOption = None,
    minutes: Annotated[float | None, typer.Option(help="A bound on the whole command, on the wall clock.")] = None,
    steps: Annotated[int | None, typer.Option(help="A number of steps instead, which repeats exactly.")] = None,
    seed: SeedOption = 0,
    split: SplitOption = "auto",
    start_from: Annotated[Path | None, typer.Option("--from", help="A model to adapt to this data.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Train, validate and save. After an interruption, the same command resumes."""
    options = {"minutes": minutes, "steps": steps, "seed": seed, "split": split, "start_from": start_from}
    model = udoppler.train(data, recipe, settings=parse_settings(settings), out=out, started=STARTED, **options)  # type: ignore[arg-type]
    _show_model(as_json, model, out)


@app.command()
def evaluate(
    model: ModelArgument,
    data: DataArgument,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML report.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on labelled data."""
    scores = udoppler.evaluate(model, data, report)
    show(as_json, scores, _scores_in_words(scores) + (f"\nWrote {report}" if report else ""))


@app.command()
def ensemble(
    models: Annotated[list[Path], typer.Argument(help="Two model folders or more.", metavar="MODEL...")],
    out: ModelOut,
    method: Annotated[str, typer.Option(help="mean, weighted or logistic.")] = "mean",
    fit_on: Annotated[Path | None, typer.Option(help="Data to fit weights on. It then counts as trained on.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Combine models into one."""
    from udoppler.workflows.folder import check_writable

    check_writable(out)
    model = udoppler.ensemble(models, method, fit_on)
    model.save(out)
    _show_model(as_json, model, out)


@app.command()
def compare(
    data: DataArgument,
    out: Annotated[Path, typer.Option(help="The folder for the table, the chart and the models.")],
    test: Annotated[Path | None, typer.Option(help="Labelled data from other sites, to score each rung on.")] = None,
    minutes: Annotated[float, typer.Option(help="Time for the whole ladder.")] = 60,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Train the ladder of recipes and ensembles, and write one table."""
    table = udoppler.compare(data, out, test, minutes, seed, STARTED)
    show(as_json, {"rungs": json.loads(table.to_json(orient="records"))}, (out / "table.md").read_text("utf-8"))


@app.command()
def layers(
    name: Annotated[str, typer.Argument(help="A model folder, or a recipe.", metavar="MODEL_OR_RECIPE")],
    data: Annotated[
        Path | None, typer.Option(help="For a recipe: data to size it for.  [default: a MAFAT segment]")
    ] = None,
    settings: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a network's layers, with shapes and parameter counts."""
    from udoppler.workflows.layers import recipe_layers

    is_model = (Path(name) / "model.json").is_file()
    text = udoppler.load(name).layers() if is_model else recipe_layers(name, parse_settings(settings), data)
    show(as_json, {"layers": text.splitlines()}, text)
