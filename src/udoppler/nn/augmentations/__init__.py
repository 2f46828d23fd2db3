"""Random changes to a batch of log-power columns. A recipe's `[augment]` table gives each one's strength."""

from udoppler.nn.augmentations.base import Augmentation, Batch
from udoppler.nn.augmentations.level import fading, gain, noise
from udoppler.nn.augmentations.spur import spur
from udoppler.nn.augmentations.tracker import tracker_dropout
from udoppler.nn.augmentations.warp import doppler_scale, time_shift, time_stretch

__all__ = ["AUGMENTATIONS", "Batch"]

AUGMENTATIONS: dict[str, Augmentation] = {  # in the order in which they are applied
    "time_stretch": time_stretch,
    "time_shift": time_shift,
    "doppler_scale": doppler_scale,
    "noise": noise,
    "fading": fading,
    "spur": spur,
    "gain": gain,
    "tracker_dropout": tracker_dropout,
}
