"""Files in, tracks out: one adapter for each format, all ending in the same checks and the same cache."""
