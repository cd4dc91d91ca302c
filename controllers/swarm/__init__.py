"""Radial basis policies, and the swarm and CMA-ES searches that find their weights."""
