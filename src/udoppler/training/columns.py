"""Each burst's spectrum column, computed once and shared by every shift and flip."""

import math
import shutil
import tempfile
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from udoppler.core.arrays import Array
from udoppler.core.cache_folder import cache_folder, writing_cache
from udoppler.data.windows import DOPPLER_FLIP, TIME_FLIP, Framed, Windows, as_floats, ranges
from udoppler.nn.flips import mirror, mirror_body_bins
from udoppler.nn.spectrum import BurstSpectrum, blank_bursts
from udoppler.training.hardware import empty_table, to_device

BLOCK_VALUES = 1 << 17  # a block of this many values stays in the processor's cache between steps
HEAP_BYTES, MAPPED_BYTES = 1 << 29, 1 << 33
VALUES_PER_S = 4e7  # on two modest cores


def _extents(framed: Framed) -> tuple[Array, Array]:
    """For each row, the first burst that a window of it can hold, and how many it adds to the table."""
    first = framed.home_shift - framed.sway
    is_centred = (framed.bursts < framed.framing.window_bursts) & framed.framing.centres_short_rows
    return first, np.where(is_centred, framed.framing.window_bursts + 2 * framed.sway, framed.bursts)


def column_table(
    framed: Framed, spectrum: BurstSpectrum, device: torch.device, mirrored: bool, most_s: float = math.inf
) -> ColumnTable | None:
    """None where the columns would not fit, or are many and would take longer than `most_s` to compute."""
    values = int(_extents(framed)[1].sum()) * spectrum.rows * (spectrum.power_planes + spectrum.planes.shares)
    size_bytes, room_bytes = 4 * values * (1 + mirrored), HEAP_BYTES
    is_mapped = device.type == "cpu" and size_bytes > HEAP_BYTES
    if device.type == "cuda":
        room_bytes = torch.cuda.mem_get_info(device)[0] // 2
    elif is_mapped and values <= VALUES_PER_S * most_s:
        cache_folder().mkdir(parents=True, exist_ok=True)
        room_bytes = min(MAPPED_BYTES, shutil.disk_usage(cache_folder()).free // 2)
    return ColumnTable(framed, spectrum, device, mirrored, is_mapped) if size_bytes <= room_bytes else None


class ColumnTable:
    """Each burst's column and tracker's bin, and after them all their mirror images, if those are asked for.

    A large table is a mapped file with no name: the kernel can drop its pages, and a kill leaves nothing behind.
    """

    def __init__(
        self, framed: Framed, spectrum: BurstSpectrum, device: torch.device, mirrored: bool, is_mapped: bool
    ) -> None:
        first, counts = (values[framed.order] for values in _extents(framed))  # adjacent rows stay adjacent
        self.framed, self.device, self.count, self.has_blank_bursts = framed, device, int(counts.sum()), False
        self.place_of_burst_0 = np.empty(len(counts), np.int64)
        self.place_of_burst_0[framed.order] = np.cumsum(counts) - counts - first
        owner, numbers = ranges(counts)
        blocks = self._compute(spectrum, mirrored, framed.order[owner], numbers + first[owner])
        self.column_shape = spectrum.power_planes + spectrum.planes.shares, spectrum.rows
        shape = (self.count * (1 + mirrored), math.prod(self.column_shape))
        self.body_bins = torch.empty(shape[0], dtype=torch.int16, device=device)
        if is_mapped:
            with writing_cache(), tempfile.TemporaryFile(dir=cache_folder()) as file:
                for start, block in blocks:
                    file.seek(start * block[0].nbytes)
                    file.write(block.numpy().data)
                file.flush()
                self.columns = torch.from_numpy(np.memmap(file, np.float32, "c", shape=shape))
        else:
            self.columns = empty_table(shape, device)
            for start, block in blocks:
                self.columns[start : start + len(block)] = block

    def _compute(
        self, spectrum: BurstSpectrum, mirrored: bool, rows: Array, numbers: Array
    ) -> Iterator[tuple[int, Tensor]]:
        """Yields each block of columns with its place in the table, and notes the tracker's bins."""
        framed, device, burst = self.framed, self.device, self.framed.framing.burst_samples
        burst_values = burst * math.prod(framed.dataset.radar.sample_shape)
        step = max(BLOCK_VALUES * (1 if device.type == "cpu" else 64) // burst_values, 1)
        for start in range(0, self.count, step):
            at = rows[start : start + step], numbers[start : start + step]
            columns = spectrum(to_device(as_floats(framed.bursts_at(*at)), device))
            bins = to_device(framed.body_bins_at(*at), device)
            self.has_blank_bursts |= device.type != "cpu" or bool(blank_bursts(columns[None], 1).any())
            self.body_bins[start : start + len(bins)] = bins
            yield start, columns.flatten(1)
            if mirrored:
                self.body_bins[self.count + start :][: len(bins)] = mirror_body_bins(bins, burst)
                yield self.count + start, mirror(columns).flatten(1)

    def places(self, windows: Windows) -> Array:
        """(window, burst): where the flipped windows' columns lie."""
        numbers, backwards = self.framed.burst_numbers(windows), np.flatnonzero(windows.flips & TIME_FLIP)
        numbers[backwards] = numbers[backwards, ::-1]
        numbers += (self.place_of_burst_0[windows.row] + self.count * (windows.flips & DOPPLER_FLIP))[:, None]
        return numbers

    def __getitem__(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """Columns (window, burst, plane, row) and the tracker's bins (window, burst)."""
        # In huge pages: fresh small ones for each batch would cost more than the look-up.
        columns = empty_table((places.numel(), self.columns.shape[1]), self.device)
        torch.index_select(self.columns, 0, places.flatten(), out=columns)
        return columns.view(*places.shape, *self.column_shape), self.body_bins.take(places).long()
