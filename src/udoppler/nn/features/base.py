"""What every feature provides."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from udoppler.nn.spectrum import BurstSpectrum, bridge_dead_bursts

Sample = Callable[[], tuple[Tensor, Tensor]]


class Feature(nn.Module):
    """Built from `(radar, framing, **options)`, in two stages.

    `columns` works on each burst alone. Where it is a `BurstSpectrum`, a column is computed once and
    shared by every shift and flip, and can be augmented. `image` works on a window of columns.
    """

    columns: nn.Module
    ignores_direction = False  # a window and its Doppler mirror give the same image

    @property
    def spectrum(self) -> BurstSpectrum | None:
        return self.columns if isinstance(self.columns, BurstSpectrum) else None

    def measure(self, sample: Sample, symmetric: bool) -> dict[str, Any]:
        """Values for the options that were left open, from the columns and bins that `sample` draws."""
        return {}

    def condition(self, columns: Tensor) -> Tensor:
        """A window's columns as augmentations and `image` should find them."""
        return columns

    def image(self, columns: Tensor, body_bins: Tensor) -> Tensor:
        """(window, channel, ..., Doppler, time). It may overwrite `columns`."""
        raise NotImplementedError

    def forward(self, columns: Tensor, body_bins: Tensor) -> Tensor:
        return self.image(self.condition(bridge_dead_bursts(columns)), body_bins)
