"""Each burst's spectrum column, computed once and shared by every shift and flip."""

import math
import shutil
import tempfile
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from udoppler.core.cache_folder import cache_folder, writing_cache
from udoppler.data.windows import DOPPLER_FLIP, TIME_FLIP, Framed, Windows, ranges
from udoppler.nn.flips import mirror, mirror_body_bins
from udoppler.nn.spectrum import BurstSpectrum, dead_bursts
from udoppler.training.hardware import empty_table, to_device

BLOCK_VALUES = 1 << 17  # a block of this many values stays in the processor's cache between steps
HEAP_BYTES, MAPPED_BYTES = 1 << 29, 1 << 33
VALUES_PER_S = 4e7  # on two modest cores


def column_table(
    framed: Framed, spectrum: BurstSpectrum, device: torch.device, mirrored: bool, most_s: float = math.inf
) -> "ColumnTable | None":
    """None where the columns would not fit, or are many and would take longer than `most_s` to compute."""
    values = int(framed.bursts.sum()) * spectrum.bins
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
        bursts = framed.bursts[framed.order]
        self.framed, self.device, self.count, self.has_dead_bursts = framed, device, int(bursts.sum()), False
        self.first_burst = np.empty(len(bursts), np.int64)
        self.first_burst[framed.order] = np.cumsum(bursts) - bursts
        shape = (self.count * (1 + mirrored), spectrum.bins)
        self.body_bins = torch.empty(shape[0], dtype=torch.int16, device=device)
        if is_mapped:
            with writing_cache(), tempfile.TemporaryFile(dir=cache_folder()) as file:
                for start, block in self._compute(spectrum, mirrored):
                    file.seek(start * block[0].nbytes)
                    file.write(block.numpy().data)
                file.flush()
                self.columns = torch.from_numpy(np.memmap(file, np.float32, "c", shape=shape))
        else:
            self.columns = empty_table(shape, device)
            for start, block in self._compute(spectrum, mirrored):
                self.columns[start : start + len(block)] = block

    def _compute(self, spectrum: BurstSpectrum, mirrored: bool) -> Iterator[tuple[int, Tensor]]:
        """Yields each block of columns with its place in the table, and notes the bins."""
        framed, device = self.framed, self.device
        owner, numbers = ranges(framed.bursts[framed.order])
        step = max(BLOCK_VALUES // spectrum.bins, 1) * (1 if device.type == "cpu" else 64)
        for start in range(0, self.count, step):
            at = framed.order[owner[start : start + step]], numbers[start : start + step]
            columns = spectrum(to_device(framed.samples_at(*at), device))
            bins = to_device(framed.body_bins_at(*at), device)
            self.has_dead_bursts |= bool(dead_bursts(columns[None]).any())
            self.body_bins[start : start + len(bins)] = bins
            yield start, columns
            if mirrored:
                self.body_bins[self.count + start :][: len(bins)] = mirror_body_bins(bins, framed.framing.burst_samples)
                yield self.count + start, mirror(columns)

    def __getitem__(self, windows: Windows) -> tuple[Tensor, Tensor]:
        """Columns (window, burst, Doppler) and bins (window, burst), flipped."""
        numbers, backwards = self.framed.burst_numbers(windows), np.flatnonzero(windows.flips & TIME_FLIP)
        numbers[backwards] = numbers[backwards, ::-1]
        numbers += (self.first_burst[windows.row] + self.count * (windows.flips & DOPPLER_FLIP))[:, None]
        index = to_device(numbers, self.device)
        # Bags of one: unlike `embedding`, this fetches rows ahead of their use.
        columns = functional.embedding_bag(index.view(-1, 1), self.columns, mode="sum")
        return columns.view(*index.shape, -1), self.body_bins.take(index).long()
