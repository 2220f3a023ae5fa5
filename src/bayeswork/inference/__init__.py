"""Exact and sampled answers, on a Model and its arrays."""
