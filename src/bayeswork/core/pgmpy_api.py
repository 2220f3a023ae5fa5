"""The pgmpy classes that we use, imported in one place so that an upstream rename touches one file.

pgmpy takes over a second to load, so nothing that `--help` or the spam filter needs may import this module.
"""

import warnings

with warnings.catch_warnings(action="ignore"):  # pgmpy imports modules that it has deprecated
    from pgmpy.base import DAG
    from pgmpy.causal_discovery import GES, PC
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.factors.discrete import DiscreteFactor, TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork, LinearGaussianBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator
    from pgmpy.structure_score import BaseStructureScore
    from pgmpy.utils import get_state_counts

__all__ = [
    "DAG",
    "GES",
    "PC",
    "BaseStructureScore",
    "DiscreteBayesianEstimator",
    "DiscreteBayesianNetwork",
    "DiscreteFactor",
    "DiscreteMarkovNetwork",
    "LinearGaussianBayesianNetwork",
    "LinearGaussianCPD",
    "TabularCPD",
    "VariableElimination",
    "get_state_counts",
]
