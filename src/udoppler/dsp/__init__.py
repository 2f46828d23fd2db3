"""Signal processing that comes before windows."""
