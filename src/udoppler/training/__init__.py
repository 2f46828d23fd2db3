"""Batches, the training loop, checkpoints, ensembles and export."""
