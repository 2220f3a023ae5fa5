"""pgmpy's counting and estimation of tables, for the library's side of a check."""

import warnings

with warnings.catch_warnings(action="ignore"):  # pgmpy imports modules that it has deprecated
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator
    from pgmpy.utils import get_state_counts

__all__ = ["DiscreteBayesianEstimator", "get_state_counts"]
