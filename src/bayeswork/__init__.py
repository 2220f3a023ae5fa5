"""Bayesian reasoning that shows its work."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi load on first use: pandas takes a third of a second, scikit-learn and pgmpy longer.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
