"""Inference algorithms on plain factors: variable elimination, sampling and EM."""
