"""What an augmentation works on."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from udoppler.nn.floors import floor_beside_notch
from udoppler.nn.made_up import MadeUp
from udoppler.nn.spectrum import BurstSpectrum


@dataclass
class Batch:
    """An augmentation changes it in place. Its windows come in random order, and all draws are on its device."""

    columns: Tensor  # (window, burst, plane, row)
    body_bins: Tensor  # (window, burst)
    spectrum: BurstSpectrum
    made_up: MadeUp
    generator: torch.Generator | None

    @property
    def power(self) -> Tensor:
        """The planes of log power."""
        return self.columns[:, :, : self.spectrum.power_planes]

    def floor(self, windows: slice = slice(None)) -> Tensor:
        """(window, 1, plane, 1)."""
        return floor_beside_notch(self.power[windows].mean(1, keepdim=True))

    def count(self, share: float) -> int:
        return round(min(share, 1) * len(self.columns))

    def uniform(self, *shape: int) -> Tensor:
        """Numbers between -1 and 1: (window, *shape)."""
        return 2 * torch.rand(len(self.columns), *shape, generator=self.generator, device=self.columns.device) - 1

    def some_of(self, bank: Tensor, *shape: int) -> Tensor:
        """(*shape, ...) drawn from the first axis of `bank`."""
        return bank[torch.randint(len(bank), shape, generator=self.generator, device=bank.device)]


Augmentation = Callable[[Batch, float], None]
