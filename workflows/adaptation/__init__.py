"""From an unknown plant to a balancing one: excite, identify, retrain and verify."""
