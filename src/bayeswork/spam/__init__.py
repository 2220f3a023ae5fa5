"""A Bayesian spam filter, with Graham's method and one based on Robinson's."""
