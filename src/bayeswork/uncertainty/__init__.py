"""Certainty factors, Dempster-Shafer theory and fuzzy reasoning: three calculi of uncertainty besides probability."""

from bayeswork.uncertainty.certainty import combine_certainty, rule_certainty
from bayeswork.uncertainty.dempster_shafer import Mass
from bayeswork.uncertainty.fuzzy import FuzzySet, mamdani

__all__ = ["FuzzySet", "Mass", "combine_certainty", "mamdani", "rule_certainty"]
