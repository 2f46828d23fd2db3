"""The command, and the arguments that its subcommands share."""

import time
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from udoppler.core.version import VERSION

STARTED = time.monotonic()  # `--minutes` counts from here, before the slow imports

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

DATA_HELP = "A manifest, a folder of recordings, one recording, or a MAFAT folder or set."
DataArgument = Annotated[Path, typer.Argument(help=DATA_HELP, metavar="DATA")]
ModelArgument = Annotated[Path, typer.Argument(help="A model folder, or an exported .onnx.", metavar="MODEL")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
SeedOption = Annotated[int, typer.Option(help="Seed of the random numbers.")]
SplitOption = Annotated[
    str, typer.Option(help="What to hold out: auto, a column's name, recording, time, organisers or none.")
]
DeviceOption = Annotated[str | None, typer.Option(help="cpu, cuda or mps.  [default: cuda if there is one, else cpu]")]
SpanFormatOption = Annotated[str, typer.Option("--format", help="csv, or audacity for a folder of label files.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override one value of the recipe.")
]


def _expanded(path: Path | None) -> Path | None:
    from udoppler.core.files import as_path

    return path and as_path(path)


def output(help_text: str) -> Any:
    """An option for a path to write. A shell leaves the ~ in `--out=~/model` to us."""
    return typer.Option(help=help_text, callback=_expanded)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"udoppler {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print it.")
    ] = False,
) -> None:
    """Micro-Doppler radar classifiers that hold up at a new site, and say how well."""


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """Each value is TOML, or else plain text."""
    settings = {}
    for pair in pairs or []:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise typer.BadParameter(f"'{pair}' is not KEY=VALUE, as in batch_size=64.", param_hint="--set")
        try:
            settings[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = value
    return settings
