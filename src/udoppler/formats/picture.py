"""Spectrograms that were saved as pictures: time runs to the right, and the top row is the fastest approach."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.settings import FILE_NAME, Settings, ambiguous
from udoppler.formats import colour_maps
from udoppler.formats.arrays import FEWEST_DOPPLER_BINS, spectrogram_radar
from udoppler.formats.colour_maps import REVERSED, base_name
from udoppler.formats.figure import plot_area
from udoppler.formats.recording import Recording, Summary, reading

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
CHANNELS = "channels"
RANGE_DB = 60.0
MAX_ROWS = 256
MAX_PIXELS = 64_000_000
VOTERS = 6
CLEARLY_REVERSED_FLOOR = 0.92  # noise that is scaled to its own extremes lies lower


@dataclass(frozen=True)
class _Picture:
    """`pixels` is (row, column): packed colours as uint32, or grey levels from 0 to 1 as float32."""

    pixels: Array
    source_format: str
    is_trimmed: bool = False

    def probe(self) -> colour_maps.Probe:
        return colour_maps.Probe(self.pixels, is_lossy=self.source_format.startswith(("JPEG", "MPO")))

    def levels(self, name: str) -> Array:
        """As the map runs forwards: uint8, or float32."""
        return self.pixels if self.pixels.dtype.kind == "f" else colour_maps.levels_of(self.pixels, name)


def _open(path: Path) -> _Picture:
    from PIL import Image, ImageOps

    too_large = InputError(f"it has over {MAX_PIXELS:,} pixels, which is the limit for a picture. Save it smaller.")
    try:
        image = Image.open(path, formats=["PNG", "JPEG", "BMP", "TIFF"])
    except Image.DecompressionBombError as error:
        raise too_large from error
    with image:
        source_format = f"{image.format} {image.mode}"
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:
            raise InputError("it holds several pictures. Save each in a file of its own.")
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            return _Picture(np.asarray(image, np.float32) / (1 if image.mode == "F" else 65535), source_format)
        coloured = image if image.mode == "RGBA" else image.convert("RGBA")
        if coloured.getpixel((0, 0))[3] < 255:  # type: ignore[index]
            coloured = Image.alpha_composite(Image.new("RGBA", image.size, "white"), coloured)
        rgba = np.asarray(coloured)
    area = plot_area(rgba[..., :3])
    return _Picture(rgba.view("<u4")[..., 0][area or ()], source_format, area is not None)


def _averaged(levels: Array, factor: int) -> Array:
    """(row, column) from 0 to 1, with each square of `factor` pixels a side averaged."""
    from PIL import Image

    if factor > 1:
        levels = np.asarray(Image.fromarray(levels).reduce(factor))
    # Columns are stored whole, and bytes are the cheapest to reorder.
    return np.asfortranarray(levels) / np.float32(255) if levels.dtype == np.uint8 else levels


def _floor(levels: Array) -> float:
    """The level at the highest speeds, where there is least to see."""
    edge = max(len(levels) // 8, 1)
    return float(np.median(np.concatenate([levels[:edge, ::4], levels[-edge:, ::4]])))


def _looks_reversed(levels: Array) -> bool:
    """An echo rises above the floor. In a reversed map, what comes and goes sinks below it."""
    smooth = _averaged(np.ascontiguousarray(levels), max(min(levels.shape) // 16, 4))
    smooth = smooth - np.median(smooth, 0)  # a dropout is dark too, and so is a notch
    sinks = np.minimum(-smooth, np.quantile(smooth, 0.9, axis=1, keepdims=True) - smooth).max()
    is_sunk = sinks > (2 if _floor(levels) > 0.5 else 3) * max(smooth.max(), 0.02)
    return bool(_floor(levels) > CLEARLY_REVERSED_FLOOR or is_sunk)


def _own_colours(picture: _Picture) -> str | None:
    is_grey = picture.pixels.dtype.kind == "f"
    name = "grey" if is_grey else picture.probe().best_map()
    return name and name + REVERSED * _looks_reversed(_averaged(picture.levels(name), 1))


def common_colours(paths: Sequence[Path]) -> str | None:
    """The colour map of a set. A dark picture fits several, so the largest files decide, by how much they show."""
    votes = defaultdict[str, float](float)
    for path in sorted(set(filter(Path.is_file, paths)), key=lambda path: (-path.stat().st_size, path))[:VOTERS]:
        with suppress(InputError), reading():  # the fault is reported when the picture is read
            if name := _own_colours(picture := _open(path)):
                votes[name] += float(np.ptp(_averaged(picture.levels(name), 4))) ** 2
    return max(votes, key=lambda name: votes[name], default=None)


def _colours(picture: _Picture, settings: Settings) -> str:
    """The stated or remembered colours if they fit, and otherwise the picture's own."""
    name, is_grey = settings.colours, picture.pixels.dtype.kind == "f"
    if name == CHANNELS and not is_grey:
        # Three maps do not happen to run along one colour map for over half its length.
        own = None if settings.stated("colours") else _own_colours(picture)
        return own if own and np.ptp(picture.levels(own)) > 127 else name
    if name and name != CHANNELS:
        if is_grey or picture.probe().misfit(name) is not None:
            return name
        if settings.stated("colours"):
            raise InputError(f"its colours do not fit the colour map {name}. Correct `colours` in {FILE_NAME}.")
    if own := _own_colours(picture):
        return own
    raise ambiguous(
        "its colours fit no common colour map. If it is a figure, save it with no axes or margins. Otherwise, say how "
        "it was drawn",
        [
            f'colours = "{CHANNELS}"  # red, green and blue are three maps',
            'colours = "ocean"  # or any other map\'s name',
        ],
    )


def decibels(levels: Array, scale: str | None) -> Array:
    """Levels from 0 to 1 as 0 to 60 dB. The picture does not say what its range was, and that one is usual."""
    if scale in (None, "db"):
        return levels * np.float32(RANGE_DB)
    faintest = np.float32(0.5 / 255)
    return np.asarray(RANGE_DB + (10 if scale == "power" else 20) * np.log10(np.maximum(levels, faintest)))


def _as_columns(maps: list[Array], is_centred: bool) -> Array:
    """Maps of (row, column), to (column, map, Doppler) with zero Doppler first."""
    rows, count = maps[0].shape
    columns, zero = np.empty((count, len(maps), rows), np.float32), rows // 2 * is_centred
    for number, levels in enumerate(maps):
        upwards = levels[::-1].T
        np.concatenate([upwards[:, zero:], upwards[:, :zero]], 1, out=columns[:, number])
    return columns


def read_picture(path: Path, settings: Settings) -> Recording:
    if settings.axes and not settings.stated("axes"):  # remembered from arrays
        settings = settings.without_fallbacks("scale", "zero_doppler")
    picture = _open(path)
    pixels, name = np.ascontiguousarray(picture.pixels), _colours(picture, settings)
    if len(pixels) < FEWEST_DOPPLER_BINS:
        raise InputError(
            f"it is {len(pixels)} pixels high, and a spectrogram needs {FEWEST_DOPPLER_BINS}. Leave it out."
        )
    factor, notices = -(-len(pixels) // MAX_ROWS), []
    if name == CHANNELS:
        maps = [_averaged((pixels >> shift).astype(np.uint8), factor) for shift in (0, 8, 16)]
    else:
        levels = _averaged(picture.levels(name), factor)
        floor = 1 - _floor(levels) if name.endswith(REVERSED) else _floor(levels)
        if floor > CLEARLY_REVERSED_FLOOR and not settings.stated("colours"):
            name = base_name(name) + REVERSED * (not name.endswith(REVERSED))
        maps = [1 - levels if name.endswith(REVERSED) else levels]
        if not settings.stated("colours"):
            notices.append(f"Reading pictures in the colour map {name}. `colours` in {FILE_NAME} names another.")
    if picture.is_trimmed:
        notices.append("Trimming a figure's margins and axes.")
    if factor > 1:
        notices.append(f"Pictures over {MAX_ROWS} pixels high are averaged, here by {factor} on both axes.")
    columns = decibels(_as_columns(maps, is_centred=settings.zero_doppler != "first"), settings.scale)
    column_rate_hz = (settings.column_rate_hz or 0) / factor or (
        settings.duration_s and len(columns) / settings.duration_s
    )
    return Recording(
        spectrogram_radar(settings, columns.shape[-1], column_rate_hz, channels=len(maps)),
        [columns[:, None]],
        picture.source_format,
        notices=notices,
        found={"colours": name},
        summary=Summary(xxhash.xxh3_64_intdigest(pixels.data)),
    )
