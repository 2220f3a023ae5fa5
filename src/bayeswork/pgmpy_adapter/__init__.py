"""The one place that imports pgmpy. It takes over a second to load, so import this package only where it is used."""

import warnings

with warnings.catch_warnings(action="ignore"):  # pgmpy imports modules that it has deprecated
    from pgmpy.base import DAG
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

__all__ = ["DAG", "DiscreteBayesianNetwork", "TabularCPD", "VariableElimination"]
