"""Commands that make and score models: demo, train, evaluate, ensemble, compare, layers."""

import json
from pathlib import Path
from typing import Annotated

import typer

import udoppler
from udoppler.cli.app import (
    STARTED,
    DataArgument,
    DeviceOption,
    JsonOption,
    ModelArgument,
    SeedOption,
    SetOption,
    SplitOption,
    app,
    output,
    parse_settings,
)
from udoppler.cli.words import events_in_words, scores_in_words, show, show_model

ModelOut = Annotated[Path, output("The model folder to write.")]


@app.command()
def demo(
    out: Annotated[Path, output("The folder to write.")] = Path("udoppler-demo"),
    minutes: Annotated[float, typer.Option(help="Time for training.")] = 1.0,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Simulate, train, score at unseen sites, write the report, and detect events."""
    from udoppler.core.memory import reuse_freed_memory
    from udoppler.workflows.demo import EVENTS, REPORT, demo

    reuse_freed_memory()
    scores = demo(out, minutes, device)
    words = [
        f"On simulated radar, at sites unseen in training:\n{scores_in_words(scores)}",
        f"In long scenes at those sites:\n{events_in_words(scores['events'])}",
        f"The events are in {out / EVENTS}. Open {out / REPORT}",
    ]
    show(as_json, scores, "\n\n".join(words))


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
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train, validate and save. After an interruption, the same command resumes."""
    from udoppler.core.memory import reuse_freed_memory

    reuse_freed_memory()
    options = {
        "device": device,
        "minutes": minutes,
        "steps": steps,
        "seed": seed,
        "split": split,
        "start_from": start_from,
    }
    model = udoppler.train(data, recipe, settings=parse_settings(settings), out=out, started=STARTED, **options)  # type: ignore[arg-type]
    show_model(as_json, model, out)


@app.command()
def evaluate(
    model: ModelArgument,
    data: DataArgument,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML report.")] = None,
    events: Annotated[bool, typer.Option("--events", help="Score what `detect` finds against the spans.")] = False,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on labelled data."""
    scores = udoppler.evaluate(model, data, report, events=events, device=device)
    show(
        as_json,
        scores,
        (events_in_words if events else scores_in_words)(scores) + (f"\nWrote {report}" if report else ""),
    )


@app.command()
def ensemble(
    models: Annotated[list[Path], typer.Argument(help="Two model folders or more.", metavar="MODEL...")],
    out: ModelOut,
    method: Annotated[str, typer.Option(help="mean, weighted or logistic.")] = "mean",
    fit_on: Annotated[Path | None, typer.Option(help="Data to fit weights on. It then counts as trained on.")] = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Combine models into one."""
    from udoppler.workflows.folder import check_writable

    check_writable(out)
    model = udoppler.ensemble(models, method, fit_on, device)
    model.save(out)
    show_model(as_json, model, out)


@app.command()
def compare(
    data: DataArgument,
    out: Annotated[Path, output("The folder for the table, the chart and the models.")],
    test: Annotated[Path | None, typer.Option(help="Labelled data from other sites, to score each rung on.")] = None,
    minutes: Annotated[float, typer.Option(help="Time for the whole ladder.")] = 60,
    seed: SeedOption = 0,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train the ladder of recipes and ensembles, and write one table."""
    from udoppler.core.memory import reuse_freed_memory

    reuse_freed_memory()
    table = udoppler.compare(data, out, test, minutes, seed, STARTED, device)
    show(as_json, {"rungs": json.loads(table.to_json(orient="records"))}, (out / "table.md").read_text("utf-8"))


@app.command()
def layers(
    name: Annotated[str, typer.Argument(help="A model folder, or a recipe.", metavar="MODEL_OR_RECIPE")],
    data: Annotated[
        Path | None, typer.Option(help="For a recipe: data to size it for.  [default: a MAFAT segment]")
    ] = None,
    settings: SetOption = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a network's layers, with shapes and parameter counts."""
    from udoppler.workflows.layers import recipe_layers

    is_model = (Path(name) / "model.json").is_file()
    text = (
        udoppler.load(name, device=device).layers() if is_model else recipe_layers(name, parse_settings(settings), data)
    )
    show(as_json, {"layers": text.splitlines()}, text)
