"""Simulated radar: walking people and four-legged animals, at sites that differ."""
