"""Random changes to a batch of columns. A recipe's `[augment]` table gives each one's strength."""

from udoppler.nn.augmentations.base import Augmentation, Batch
from udoppler.nn.augmentations.level import fading, gain, noise, range_shift
from udoppler.nn.augmentations.lines import hum, spur
from udoppler.nn.augmentations.tracker import tracker_dropout
from udoppler.nn.augmentations.warp import doppler_scale, time_shift, time_stretch

__all__ = ["AUGMENTATIONS", "Batch"]

AUGMENTATIONS: dict[str, Augmentation] = {  # in the order in which they are applied
    "time_stretch": time_stretch,
    "time_shift": time_shift,
    "doppler_scale": doppler_scale,
    "range_shift": range_shift,
    "noise": noise,
    "fading": fading,
    "spur": spur,
    "hum": hum,
    "gain": gain,
    "tracker_dropout": tracker_dropout,
}
