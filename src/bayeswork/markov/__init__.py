"""Markov networks: undirected models, given by factors."""
