"""Commands that put a model to work: predict, threshold, export, watch."""

import json
import os
import signal
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import udoppler
from udoppler.cli.app import DataArgument, JsonOption, ModelArgument, app, output
from udoppler.cli.words import show

if TYPE_CHECKING:
    from udoppler.runtime.events import Event

INTERRUPTED = 130


@app.command()
def predict(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[Path, output("A .csv, or for a MAFAT set a submission .zip.")],
    as_json: JsonOption = False,
) -> None:
    """Write a prediction for each row of the data."""
    from udoppler.workflows.predictions import write_predictions

    rows = write_predictions(udoppler.load(model), data, out)
    show(as_json, {"out": str(out), "rows": rows}, f"Wrote {rows:,} row{'s' * (rows != 1)} to {out}")


@app.command()
def threshold(
    model: Annotated[Path, typer.Argument(help="A model folder, which is updated.", metavar="MODEL")],
    label: Annotated[str, typer.Option("--class", help="The class to raise an alarm for.")],
    false_alarm_rate: Annotated[float, typer.Option(help="The share of other targets that may raise it.")],
    as_json: JsonOption = False,
) -> None:
    """Fit and store the threshold for a false-alarm rate."""
    updated = udoppler.load(model).with_operating_point(label, false_alarm_rate)
    updated.save(model)
    if point := updated.card.operating_point:
        show(as_json, point.model_dump(), f"Stored in {model}: {point}.")


@app.command()
def export(
    model: Annotated[Path, typer.Argument(help="A model folder.", metavar="MODEL")],
    out: Annotated[Path, output("The .onnx to write.")],
    as_json: JsonOption = False,
) -> None:
    """Write one ONNX file, from raw samples to probabilities."""
    udoppler.load(model).export(out)
    size = out.stat().st_size
    show(
        as_json, {"out": str(out), "bytes": size}, f"Wrote {out} ({size / 1e6:.1f} MB), and checked it against {model}"
    )


def _print_events(events: Iterable["Event"]) -> None:
    for event in events:
        line = {"class": event.label, "start_s": event.start_s, "end_s": event.end_s, "confidence": event.confidence}
        print(json.dumps(line), flush=True)


@app.command()
def watch(
    model: ModelArgument,
    source: Annotated[str, typer.Argument(help="A recording, or - for standard input.", metavar="SOURCE")],
    sample_format: Annotated[str | None, typer.Option("--format", help="Headerless: cf32, ci16, cu8 or s16.")] = None,
    rate: Annotated[float | None, typer.Option(help="Samples a second, where the stream does not say.")] = None,
    carrier: Annotated[float | None, typer.Option(help="The radar's carrier in Hz, if not the model's.")] = None,
    events: Annotated[bool, typer.Option("--events", help="A line for each event, not for each window.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Wait for a file to grow, however long it pauses.")] = False,
    plot: Annotated[Path | None, output("At the end, draw the spectrogram and timeline to this .png.")] = None,
) -> None:
    """Classify a stream, and print JSON lines."""
    from udoppler.workflows.watch import Watch

    loaded, timeline, status = udoppler.load(model), None, 0
    stream, tracker = Watch(loaded, source, sample_format, rate, carrier, follow), udoppler.EventTracker(loaded.card)
    if plot:
        from udoppler.report.style import check_png_path, save_png
        from udoppler.report.timeline import Timeline

        check_png_path(plot)
        timeline = Timeline(loaded.card, stream.watcher.burst_s)
        stream.watcher.observer = timeline.add_bursts
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        try:
            for window in stream:
                if window and timeline:
                    timeline.add_result(window)
                if events:
                    _print_events(tracker.feed(window) if window else tracker.finish())
                elif window:
                    print(json.dumps(vars(window)), flush=True)
        except KeyboardInterrupt:
            status = INTERRUPTED
        _print_events(tracker.finish())
    except BrokenPipeError:  # the reader has what it wanted; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if plot and timeline:
        save_png(timeline.draw(), plot)
    raise typer.Exit(status)
