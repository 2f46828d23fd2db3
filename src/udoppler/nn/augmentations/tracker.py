"""No tracker: a network that sometimes trains without it does not come to need it."""

from dataclasses import replace

from udoppler.nn.augmentations.base import Batch


def tracker_dropout(batch: Batch, strength: float) -> Batch:
    return replace(batch, body_bins=batch.body_bins.where(batch.uniform().abs() >= strength, -1))
