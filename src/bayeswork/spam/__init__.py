"""A Bayesian spam filter, with Graham's and Robinson's combiners."""
