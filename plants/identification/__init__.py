"""Fits a plant's settings to recorded motion. Start at `fit.py`."""
