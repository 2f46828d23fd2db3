"""Commands about data: simulate, inspect, plot, cache."""

from pathlib import Path
from typing import Annotated

import typer

import udoppler
from udoppler.cli.app import DataArgument, JsonOption, SeedOption, SplitOption, app, output
from udoppler.cli.words import show


@app.command()
def simulate(
    out: Annotated[Path, output("The folder to write.")],
    sites: Annotated[int, typer.Option(help="How many sites.")] = 6,
    recordings: Annotated[int, typer.Option(help="How many of each class at each site.")] = 24,
    seconds: Annotated[float, typer.Option(help="The length of each recording.")] = 8.0,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Write a simulated, labelled data set that `train` reads."""
    manifest = udoppler.simulate(out, sites=sites, recordings=recordings, seconds=seconds, seed=seed)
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
def plot(
    data: DataArgument,
    out: Annotated[Path, output("The .png to write.")],
    track: Annotated[str | None, typer.Option(help="A track's id, or a recording's name.")] = None,
    segment: Annotated[str | None, typer.Option(help="One segment's id, in place of a track.")] = None,
    view: Annotated[str, typer.Option(help="spectrogram, scalogram or augmentations.")] = "spectrogram",
    model: Annotated[Path | None, typer.Option(help="Mark each row right or wrong by this model.")] = None,
    split: SplitOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Draw a track's spectrogram, scalogram or augmentations."""
    from udoppler.report.style import check_png_path, save_png

    check_png_path(out)
    save_png(udoppler.plot(data, track, view, segment=segment, model=model, split=split), out)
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
