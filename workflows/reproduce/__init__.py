"""The three papers' experiments, rerun over many seeds."""
