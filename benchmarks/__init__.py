"""Ratios to peers and baselines, each from one run on one machine."""
