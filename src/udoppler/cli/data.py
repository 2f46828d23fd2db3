"""Commands about data: simulate, inspect, mark, plot, cache."""

from pathlib import Path
from typing import Annotated

import typer

import udoppler
from udoppler.cli.app import (
    DataArgument,
    DeviceOption,
    JsonOption,
    SeedOption,
    SpanFormatOption,
    SplitOption,
    app,
    output,
)
from udoppler.cli.words import count, show


@app.command()
def simulate(
    out: Annotated[Path, output("The folder to write.")],
    sites: Annotated[int, typer.Option(help="How many sites.")] = 6,
    recordings: Annotated[
        int | None, typer.Option(help="Of each class at each site.  [default: 24, or 4 scenes]")
    ] = None,
    seconds: Annotated[float | None, typer.Option(help="Of each recording.  [default: 8, or 120 for scenes]")] = None,
    continuous: Annotated[bool, typer.Option("--continuous", help="Long scenes in which targets come and go.")] = False,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Write a simulated, labelled data set that `train` reads."""
    manifest = udoppler.simulate(
        out, sites=sites, recordings=recordings, seconds=seconds, seed=seed, continuous=continuous
    )
    show(as_json, {"manifest": str(manifest)}, f"Wrote simulated recordings. Next: udoppler train {out} --out model")


@app.command()
def inspect(
    data: DataArgument,
    other: Annotated[Path | None, typer.Argument(help="A second set, to find what the two share.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Say what is in the data, and what is wrong with it."""
    inspection = udoppler.inspect(data, other)
    show(as_json, inspection.to_dict(), repr(inspection))


@app.command()
def mark(
    data: DataArgument,
    out: Annotated[Path, output("The .csv to write, or a folder.")],
    span_format: SpanFormatOption = "csv",
    as_json: JsonOption = False,
) -> None:
    """Propose spans where something moves, with no model."""
    from udoppler.workflows.recordings import SpanOutput

    output = SpanOutput(data, out, span_format, None)
    output.write(spans := udoppler.mark(output.listing))
    show(as_json, {"out": str(out), "spans": len(spans)}, f"Wrote {count(len(spans), 'span')} to {out}")


@app.command()
def plot(
    data: DataArgument,
    out: Annotated[Path, output("The .png to write.")],
    track: Annotated[str | None, typer.Option(help="A track's id, or a recording's name.")] = None,
    segment: Annotated[str | None, typer.Option(help="One segment's id, in place of a track.")] = None,
    view: Annotated[str, typer.Option(help="spectrogram, input, scalogram or augmentations.")] = "spectrogram",
    model: Annotated[Path | None, typer.Option(help="Draw its answers and events, or its input.")] = None,
    start: Annotated[float | None, typer.Option(help="Zoom in: from this second.")] = None,
    end: Annotated[float | None, typer.Option(help="Zoom in: to this second.")] = None,
    split: SplitOption = "auto",
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw a track, or one of each class: as recorded, or as a network sees it."""
    from udoppler.report.style import check_png_path, save_png

    check_png_path(out, data)
    figure = udoppler.plot(
        data, track, view, segment=segment, model=model, split=split, start=start, end=end, device=device
    )
    save_png(figure, out)
    show(as_json, {"out": str(out)}, f"Wrote {out}")


@app.command()
def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Remove converted data and checkpoints.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show the cache's place and size, or clear it."""
    from udoppler.core.cache_folder import cache_folder, cache_size_bytes, clear_cache

    if clear:
        clear_cache()
    size = cache_size_bytes()
    show(as_json, {"folder": str(cache_folder()), "bytes": size}, f"{cache_folder()} holds {size / 1e6:,.1f} MB")
