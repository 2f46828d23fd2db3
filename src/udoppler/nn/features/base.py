"""What every feature provides."""

from collections.abc import Callable

from torch import Tensor, nn

from udoppler.nn.flips import flip_columns, flip_pulses
from udoppler.nn.spectrum import BurstSpectrum, BurstTransform

Change = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]  # of columns and a tracker's bins


class Feature(nn.Module):
    """Built from `(radar, framing, **options)`, in two stages.

    `columns` works on each burst alone. Where it is a `BurstSpectrum`, a column is computed once and
    shared by every shift and flip, and can be augmented. `image` works on a window of columns.
    """

    columns: BurstTransform
    ignores_direction = False  # a window and its Doppler mirror give the same image
    follow_body: bool | None = False

    @property
    def spectrum(self) -> BurstSpectrum | None:
        return self.columns if isinstance(self.columns, BurstSpectrum) else None

    def flipped_columns(self, bursts: Tensor, flips: Tensor | int, plain: Tensor | None = None) -> Tensor:
        """The columns of flipped windows. `plain`, those of the windows as they are, may spare the work."""
        if self.spectrum:
            return flip_columns(self.columns(bursts) if plain is None else plain, flips)
        columns: Tensor = self.columns(flip_pulses(bursts, flips))
        return columns

    def condition(self, columns: Tensor) -> Tensor:
        """A window's columns as augmentations and `image` should find them."""
        return columns

    def image(self, columns: Tensor, body_bins: Tensor) -> Tensor:
        """(window, channel, ..., Doppler, time). It may overwrite `columns`."""
        raise NotImplementedError

    def forward(self, columns: Tensor, body_bins: Tensor, augment: Change | None = None) -> Tensor:
        """From columns whose blank bursts are bridged."""
        columns = self.condition(columns)
        return self.image(*(augment(columns, body_bins) if augment else (columns, body_bins)))
