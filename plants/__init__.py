"""The things that are controlled: physics, drives, sensors, limits and goals."""
