"""The MAFAT organisers' spectrogram: log magnitude, the tracker's bin painted in, standardised."""

from torch import Tensor
from torch.nn import functional

from udoppler.core.radar import Framing, Radar
from udoppler.nn.features.base import Feature
from udoppler.nn.spectrum import BurstSpectrum


def standardise(images: Tensor) -> Tensor:
    """Each window to mean 0 and deviation 1."""
    return functional.layer_norm(images.flatten(1), (images[0].numel(),), eps=1e-12).view_as(images)


class Spectrogram(Feature):
    def __init__(self, radar: Radar, framing: Framing) -> None:
        super().__init__()
        self.columns = BurstSpectrum(radar, framing, published=True)

    def image(self, columns: Tensor, doppler_bins: Tensor) -> Tensor:
        # Bin b of 128 is painted on row b of 126. That is up to two rows off, and is what was published.
        row = doppler_bins.clamp(0, columns.shape[2] - 1)[..., None]
        peak = columns.flatten(1).amax(1)[:, None, None]
        columns.scatter_(2, row, peak.where(row == doppler_bins[..., None], columns.gather(2, row)))
        return standardise(columns).transpose(1, 2)[:, None]
