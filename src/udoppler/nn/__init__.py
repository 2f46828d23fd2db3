"""Torch modules: features, augmentations and networks."""
