"""Running any predictor over tracks or a stream. Imports no torch."""
