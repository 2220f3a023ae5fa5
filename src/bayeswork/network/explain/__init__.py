"""Worked solutions for discrete Bayesian networks."""
