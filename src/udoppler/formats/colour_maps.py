"""From a picture's colours back to the levels that were drawn. Pixels are uint32, with red in the lowest byte."""

from functools import cache

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import unknown
from udoppler.formats.recording import slices

REVERSED = "_r"
NAMES = [
    "grey", "viridis", "jet", "parula", "parula-2014", "turbo", "inferno", "magma", "plasma", "hot", "cividis",
    "matlab:jet", "bone", "copper", "coolwarm",
]  # fmt: skip
# MATLAB's default since R2017a, and before, measured at even steps. No library has them.
PARULAS = {
    "parula": "3e26a8 4332cb 4741e5 4852f4 4563fd 3876fe 2e87f7 2797eb 20a5e3 12b1d6 02bac3 24c1ae 37c897 57cc7a "
    "81cc59 abc739 d1bf27 f0ba36 fec338 fad62d f5e924 f9fb15",
    "parula-2014": "352a87 353dad 2053d4 0268e1 0d75dc 1481d6 108ed2 079ccf 06a7c6 0faeb9 25b5a9 42bb98 65be86 "
    "87bf77 a5be6b c0bc60 d9ba56 f1b94a ffc337 fad32a f5e41d f9fb0e",
}
# Lossy coding blurs colour much more than brightness, so colour counts for less: (R, G, B) to (Y, Cb / 2, Cr / 2).
TO_LUMA_CHROMA = np.array([[0.299, -0.084, 0.25], [0.587, -0.166, -0.209], [0.114, 0.25, -0.041]], np.float32)
PROBE_PLACES = np.arange(512) * (5**0.5 - 1) / 2 % 1
OVERLAY_SHARE = 0.02  # of the places may be lines or text
ROUNDING = 2.0
BLUR_SHARE = {False: 0.2, True: 0.36}  # of the colours' spread, in a lossless picture and in a lossy one
LOSSY_SIDE = 8
PIXELS_AT_ONCE = 1 << 16  # which stay in the processor's cache
MET = 256


def base_name(name: str) -> str:
    return name.removesuffix(REVERSED).replace("gray", "grey")


@cache
def _palette(name: str) -> Array:
    """(level, luma and chroma) for 256 levels."""
    import cmap

    catalogue, colours = cmap.Catalog(), [f"#{code}" for code in PARULAS.get(name, "").split()]
    spellings = {known.lower(): known for known in catalogue}
    for owner in ("matplotlib:", "matlab:", ""):  # several collections may have a map of one name
        colours = colours or spellings.get(owner + name.replace("grey", "gray"))  # type: ignore[assignment]
    if not colours:
        raise unknown("colour map", name, [*NAMES, "channels"])
    return np.asarray(np.floor(255 * cmap.Colormap(colours).lut(256)[:, :3]).astype(np.float32) @ TO_LUMA_CHROMA)


def _coordinates(pixels: Array) -> Array:
    return np.asarray(np.ascontiguousarray(pixels).view(np.uint8).reshape(-1, 4)[:, :3] @ TO_LUMA_CHROMA)


def _nearest(colours: Array, name: str) -> Array:
    palette = _palette(name)
    closeness = colours @ (2 * palette.T)
    closeness -= np.square(palette).sum(1)
    return np.asarray(closeness.argmax(1))


@cache
def _known_levels(name: str) -> Array:
    """For each 24-bit colour, its level plus `MET`, or 0 until it has been met. Untouched pages cost no memory."""
    return np.zeros(1 << 24, np.uint16)


def levels_of(pixels: Array, name: str) -> Array:
    """Each pixel's level in the map as it runs forwards, as uint8."""
    table, levels = _known_levels(base_name(name)), np.empty(pixels.shape, np.uint8)
    for rows in slices(len(pixels), PIXELS_AT_ONCE // pixels.shape[1]):
        colours = (pixels[rows] & 0xFFFFFF).astype(np.intp)
        found = table.take(colours, mode="wrap")
        if not found.min():
            new = np.unique(colours[found == 0]).astype("<u4")
            table[new] = _nearest(_coordinates(new), base_name(name)) + MET
            found = table.take(colours)
        levels[rows] = found  # its low byte
    return levels


class Probe:
    """The colours at some places, spread evenly, by which to judge a map.

    Lossy coding mixes the colours of neighbours but keeps their mean, so there a place is a small square.
    """

    def __init__(self, pixels: Array, is_lossy: bool) -> None:
        side = min(LOSSY_SIDE if is_lossy else 1, *pixels.shape)
        down, across = (size // side for size in pixels.shape)
        rows, columns = np.divmod((PROBE_PLACES[: len(PROBE_PLACES) // side] * down * across).astype(np.intp), across)
        steps = np.arange(side)
        squares = pixels[side * rows[:, None, None] + steps[:, None], side * columns[:, None, None] + steps]
        self.colours, self.places, self.is_lossy = _coordinates(squares), len(rows), is_lossy

    def misfit(self, name: str) -> float | None:
        """How far the colours lie from the map, or None if rounding and blur cannot explain that."""
        fitted = _palette(base_name(name))[_nearest(self.colours, base_name(name))]
        errors = np.sort(np.square((self.colours - fitted).reshape(self.places, -1, 3).mean(1)).sum(1))
        allowed = ROUNDING + BLUR_SHARE[self.is_lossy] * np.sqrt(fitted[:, 1:].var(0).sum())
        is_explained = np.sqrt(errors[: round(len(errors) * (1 - OVERLAY_SHARE))].mean()) <= allowed
        return float(np.sqrt(errors.mean())) if is_explained else None

    def best_map(self) -> str | None:
        """The nearest of the common maps that fit. Where several are as near, the most common."""
        errors = {name: error for name in NAMES if (error := self.misfit(name)) is not None}
        return next((name for name, error in errors.items() if error <= min(errors.values()) + 0.1), None)
