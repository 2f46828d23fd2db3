"""Metrics, intervals, calibration and ensemble weights: tables in, numbers out."""
