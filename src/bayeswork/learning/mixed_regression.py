"""Moved to gaussian/regression.py."""

from bayeswork.gaussian.regression import MAX_ROWS, MIN_CASES_PER_PARAMETER, MIN_CASES_PER_STATE, Form

__all__ = ["MAX_ROWS", "MIN_CASES_PER_PARAMETER", "MIN_CASES_PER_STATE", "Form"]
