"""How every picture looks, and how it is saved."""

import base64
import io
import warnings
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from udoppler.core.errors import InputError
from udoppler.core.files import check_file_is_ours, replacing

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9", "#CC79A7"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE, "#000000")
GREY = "#777777"
LINE_STYLES = ("-", "--", ":", "-.")
POWER_COLOURS = "viridis"
LONGEST_LABEL = 28


class Picture(Figure):
    """A figure that a notebook shows, and that pyplot does not keep alive."""

    def _repr_png_(self) -> bytes:
        return png_bytes(self)


def plain(text: object) -> str:
    """A user's text as Matplotlib must be given it, so that `$x^$` is not read as mathematics."""
    label = str(text)
    label = label if len(label) <= LONGEST_LABEL else "…" + label[1 - LONGEST_LABEL :]
    return label.replace("$", r"\$")


def series_style(number: int) -> dict[str, Any]:
    return {
        "color": COLOURS[number % len(COLOURS)],
        "linestyle": LINE_STYLES[number // len(COLOURS) % len(LINE_STYLES)],
    }


def chart(x_label: str, y_label: str) -> tuple[Picture, Axes]:
    figure = Picture((4.2, 3.4))
    axes = figure.add_axes((0.16, 0.15, 0.8, 0.81), xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def png_bytes(figure: Figure, dpi: int = 110) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a letter that the font lacks is drawn as a box
        figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": "udoppler"})
    return buffer.getvalue()


def data_uri(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(png_bytes(figure)).decode()


def check_png_path(out: Path) -> None:
    if out.suffix.lower() != ".png":
        raise InputError(f"{out} does not end in .png. Give a name such as picture.png.")
    check_file_is_ours(out, b"Software\0udoppler")


def save_png(figure: Figure, out: Path) -> None:
    check_png_path(out)
    with replacing(out) as draft:
        draft.write_bytes(png_bytes(figure))
