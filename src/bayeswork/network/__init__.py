"""Discrete Bayesian networks and influence diagrams, stored in pgmpy."""
