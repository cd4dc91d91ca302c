"""Weighted fuzzy rules as a policy, learned by policy gradient, after Kojima and Ishihara."""
