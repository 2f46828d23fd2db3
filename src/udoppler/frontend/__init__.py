"""Fitting the front end to the training data, and finding where its targets are. Imports no torch."""
