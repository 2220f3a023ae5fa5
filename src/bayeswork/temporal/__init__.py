"""Dynamic Bayesian networks, Markov chains and hidden Markov models."""
