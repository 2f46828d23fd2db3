"""No tracker: a network that sometimes trains without it does not come to need it."""

from udoppler.nn.augmentations.base import Batch


def tracker_dropout(batch: Batch, strength: float) -> None:
    batch.body_bins = batch.body_bins.where(batch.uniform(1).abs() >= strength, -1)
