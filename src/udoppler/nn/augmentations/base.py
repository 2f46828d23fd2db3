"""What an augmentation works on."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    columns: Tensor  # (window, burst, Doppler) log power
    body_bins: Tensor  # (window, burst)
    white_noise: Tensor  # (burst, Doppler): a long stretch of noise columns to draw from
    generator: torch.Generator

    def uniform(self) -> Tensor:
        """One number between -1 and 1 for each window: (window, 1)."""
        return (2 * torch.rand(len(self.columns), 1, generator=self.generator) - 1).to(self.columns.device)

    def draw_noise(self, windows: int) -> Tensor:
        rows = torch.randint(len(self.white_noise), (windows, self.columns.shape[1]), generator=self.generator)
        return torch.nn.functional.embedding(rows.to(self.columns.device), self.white_noise)


Augmentation = Callable[[Batch, float], Batch]
