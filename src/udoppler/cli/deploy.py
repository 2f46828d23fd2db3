"""Commands that put a model to work: predict, detect, threshold, export, watch."""

import json
import os
import signal
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

import udoppler
from udoppler.cli.app import DataArgument, DeviceOption, JsonOption, ModelArgument, SpanFormatOption, app, output
from udoppler.cli.words import count, show

INTERRUPTED = 130


@app.command()
def predict(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[Path, output("A .csv, or for a MAFAT set a submission .zip.")],
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a prediction for each row of the data."""
    from udoppler.workflows.predictions import write_predictions

    rows = write_predictions(udoppler.load(model, device=device), data, out)
    show(as_json, {"out": str(out), "rows": rows}, f"Wrote {count(rows, 'row')} to {out}")


@app.command()
def detect(
    model: ModelArgument,
    data: DataArgument,
    out: Annotated[Path, output("The .csv to write, or a folder.")],
    span_format: SpanFormatOption = "csv",
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the events in recordings: what, when and how fast."""
    from udoppler.workflows.recordings import SpanOutput

    loaded = udoppler.load(model, device=device)
    output = SpanOutput(data, out, span_format, loaded.card.front_end.reading, model)
    output.write(events := udoppler.detect(loaded, output.listing))
    counts = events["label"].value_counts().sort_index().to_dict()
    tally = f" ({', '.join(f'{number:,} {label}' for label, number in counts.items())})" if counts else ""
    words = f"Wrote {count(len(events), 'event')}{tally} to {out}"
    show(as_json, {"out": str(out), "events": len(events), "counts": counts}, words)


@app.command()
def threshold(
    model: Annotated[Path, typer.Argument(help="A model folder, which is updated.", metavar="MODEL")],
    label: Annotated[str | None, typer.Option("--class", help="The class to raise an alarm for.")] = None,
    false_alarm_rate: Annotated[
        float | None, typer.Option(help="The share of other targets that may raise it.")
    ] = None,
    false_alarms_per_hour: Annotated[
        float | None, typer.Option(help="For events instead: of that class, or of all classes together.")
    ] = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit and store the threshold for a rate of false alarms."""
    from udoppler.core.errors import InputError
    from udoppler.scoring.summary import figure

    if false_alarms_per_hour is not None and false_alarm_rate is None:
        updated = udoppler.load(model, device=device).with_false_alarms_per_hour(false_alarms_per_hour, label)
        least = updated.card.event_rule.least_confidence
        recall = updated.held_out_events.recall(least) if updated.held_out_events else None
        result = {"false_alarms_per_hour": false_alarms_per_hour, "least_confidence": least, "event_recall": recall}
        needs = ", ".join(f"{name} {confidence:g}" for name, confidence in least.items())
        words = f"an event needs a confidence of {needs}. On held-out recordings the recall is then {figure(recall)}"
    elif false_alarm_rate is not None and false_alarms_per_hour is None and label is not None:
        updated = udoppler.load(model, device=device).with_operating_point(label, false_alarm_rate)
        assert updated.card.operating_point
        result, words = updated.card.operating_point.model_dump(), str(updated.card.operating_point)
    else:
        raise InputError("Give either --class with --false-alarm-rate, or --false-alarms-per-hour.")
    updated.save(model)
    show(as_json, result, f"Stored in {model}: {words}.")


@app.command()
def export(
    model: Annotated[Path, typer.Argument(help="A model folder.", metavar="MODEL")],
    out: Annotated[Path, output("The .onnx to write.")],
    int8: Annotated[bool, typer.Option("--int8", help="Store the weights in 8 bits, for a smaller file.")] = False,
    device: DeviceOption = "cpu",
    as_json: JsonOption = False,
) -> None:
    """Write one ONNX file, from raw samples to probabilities."""
    udoppler.load(model, device=device).export(out, int8)
    size = out.stat().st_size
    words = f"Wrote {out} ({size / 1e6:.1f} MB), and checked it against {model}"
    show(as_json, {"out": str(out), "bytes": size}, words)


def _print_lines(lines: Iterable[dict[str, object]]) -> None:
    for line in lines:
        print(json.dumps(line), flush=True)


@app.command()
def watch(
    model: ModelArgument,
    source: Annotated[str, typer.Argument(help="A recording, or - for standard input.", metavar="SOURCE")],
    sample_format: Annotated[
        str | None, typer.Option("--format", help="Headerless: cf32, ci16, ci8, cu8, s16.")
    ] = None,
    rate: Annotated[float | None, typer.Option(help="Samples a second, where the stream does not say.")] = None,
    carrier: Annotated[float | None, typer.Option(help="The radar's carrier in Hz, if not the model's.")] = None,
    events: Annotated[bool, typer.Option("--events", help="A line for each event, not for each window.")] = False,
    early: Annotated[bool, typer.Option("--early", help="Events, and also a line when one opens.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Wait for a file to grow, however long it pauses.")] = False,
    plot: Annotated[Path | None, output("At the end, draw the spectrogram and timeline to this .png.")] = None,
    device: DeviceOption = None,
) -> None:
    """Classify a stream, and print JSON lines."""
    # Before NumPy and torch load: their idle threads would spin between chunks, and burn a core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from udoppler.workflows.watch import Watch

    loaded, timeline, status, events = udoppler.load(model, device=device), None, 0, events or early
    stream = Watch(loaded, source, sample_format, rate, carrier, follow, events_only=events)
    tracker = udoppler.EventTracker(loaded.card)
    if plot:
        from udoppler.report.style import check_png_path, save_png
        from udoppler.report.timeline import Timeline

        check_png_path(plot, Path(source))
        timeline = Timeline(loaded.card, stream.watcher.burst_s)
        stream.watcher.observer = timeline.add_bursts
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        try:
            for window in stream:
                if window and timeline:
                    timeline.add_result(window)
                if events:
                    _print_lines(event.to_dict() for event in (tracker.feed(window) if window else tracker.finish()))
                    _print_lines(tracker.opened if early and window else [])
                elif window:
                    _print_lines([window.to_dict()])
        except KeyboardInterrupt:
            status = INTERRUPTED
        _print_lines(event.to_dict() for event in tracker.finish())
    except BrokenPipeError:  # the reader has what it wanted; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if plot and timeline:
        save_png(timeline.draw(), plot)
    raise typer.Exit(status)
