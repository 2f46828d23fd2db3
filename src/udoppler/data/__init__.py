"""Splits, windows and sampling: arithmetic on indices, never on samples."""
