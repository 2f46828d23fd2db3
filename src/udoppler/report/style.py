"""How every picture looks, and how it is saved."""

import base64
import io
import textwrap
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from udoppler.core.errors import InputError
from udoppler.core.files import check_replaceable, replacing

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#56B4E9", "#CC79A7"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE, "#000000")
GREY = "#777777"
LINE_STYLES = ("-", "--", ":", "-.")
POWER_COLOURS = "viridis"
LONGEST_LABEL, LABEL_WIDTH = 60, 30
USUAL_FONT = "DejaVu Sans"


class Picture(Figure):
    """A figure that a notebook shows, and that pyplot does not keep alive."""

    def _repr_png_(self) -> bytes:
        return png_bytes(self)


@cache
def _fonts() -> dict[str, frozenset[int]]:
    """The letters of each upright font that is installed."""
    entries = {entry.name: entry.fname for entry in font_manager.fontManager.ttflist if entry.style == "normal"}
    entries.pop("Last Resort High-Efficiency", None)  # it draws a box for every letter
    return {name: frozenset(font_manager.get_font(file).get_charmap()) for name, file in sorted(entries.items())}


def _font_for(letter: str) -> str | None:
    usual = [USUAL_FONT] if letter.isascii() or ord(letter) in _fonts().get(USUAL_FONT, ()) else []
    return next(iter(usual or [name for name, letters in _fonts().items() if ord(letter) in letters]), None)


def plain(text: object, width: int = LABEL_WIDTH) -> str:
    """A user's text as Matplotlib must be given it: wrapped, with no `$x^$` read as mathematics.

    A letter that no installed font has is written as its code, so that labels can still be told apart.
    """
    label = " ".join(str(text).split())
    if len(label) > LONGEST_LABEL:
        label = f"{label[: LONGEST_LABEL // 2]}…{label[-LONGEST_LABEL // 2 + 1 :]}"
    label = "".join(letter if _font_for(letter) else f"\\u{ord(letter):04x}" for letter in label)
    return textwrap.fill(label, width).replace("$", r"\$")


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
    for text in (text for text in figure.findobj(Text) if not text.get_text().isascii()):
        text.set_fontfamily(list(dict.fromkeys([USUAL_FONT, *filter(None, map(_font_for, text.get_text()))])))
    figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": "udoppler"}, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def data_uri(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(png_bytes(figure)).decode()


def check_png_path(out: Path, *inputs: Path) -> None:
    if out.suffix.lower() != ".png":
        raise InputError(f"{out} does not end in .png. Give a name such as picture.png.")
    check_replaceable(out, inputs)


def save_png(figure: Figure, out: Path) -> None:
    check_png_path(out)
    with replacing(out) as draft:
        draft.write_bytes(png_bytes(figure))
