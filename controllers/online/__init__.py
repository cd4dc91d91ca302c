"""Learning on whatever plant is attached, an episode at a time."""
