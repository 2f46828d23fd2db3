"""From a picture's colours back to the levels that were drawn. Pixels are uint32, with red in the lowest byte."""

from functools import cache

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import unknown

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
PROBE_PIXELS = 1024
OVERLAY_SHARE = 0.02  # of the pixels may be lines or text
ROUNDING = 2.0
BLUR_SHARE = {False: 0.2, True: 0.45}  # of the colours' spread, in a lossless picture and in a lossy one
NEW_COLOURS_AT_ONCE = 1 << 14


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
    """For each 24-bit colour, its level plus one, or 0 until it has been met. Untouched pages cost no memory."""
    return np.zeros(1 << 24, np.uint16)


def levels_of(pixels: Array, name: str) -> Array:
    """Each pixel's level in the map as it runs forwards, as uint8."""
    table, colours = _known_levels(base_name(name)), np.bitwise_and(pixels, 0xFFFFFF, dtype=np.intp)
    found = table.take(colours, mode="clip")
    if not found.all():
        is_new = found == 0
        new = np.unique(colours[is_new]).astype("<u4")
        for part in np.split(new, range(NEW_COLOURS_AT_ONCE, len(new), NEW_COLOURS_AT_ONCE)):
            table[part] = _nearest(_coordinates(part), base_name(name)) + 1
        found[is_new] = table[colours[is_new]]
    found -= 1
    return np.asarray(found.astype(np.uint8))


def probe(pixels: Array) -> Array:
    """The colours of some pixels, spread evenly."""
    places = (np.arange(PROBE_PIXELS) * (5**0.5 - 1) / 2 % 1 * pixels.size).astype(np.intp)
    return _coordinates(pixels[np.divmod(places, pixels.shape[1])])


def misfit(colours: Array, name: str, is_lossy: bool) -> tuple[float, bool]:
    """How far `colours` lie from the map, and whether rounding and blur explain that."""
    fitted = _palette(base_name(name))[_nearest(colours, base_name(name))]
    errors = np.sort(np.square(colours - fitted).sum(1))
    error = float(np.sqrt(errors[: round(len(errors) * (1 - OVERLAY_SHARE))].mean()))
    is_explained = error <= ROUNDING + BLUR_SHARE[is_lossy] * np.sqrt(fitted[:, 1:].var(0).sum())
    return float(np.sqrt(errors.mean())), bool(is_explained)


def best_map(colours: Array, is_lossy: bool) -> str | None:
    """The nearest of the common maps that fit. Where several are as near, the most common."""
    fits = {name: misfit(colours, name, is_lossy) for name in NAMES}
    errors = {name: error for name, (error, is_explained) in fits.items() if is_explained}
    return next((name for name, error in errors.items() if error <= min(errors.values()) + 0.1), None)
