"""Moved to learning/mixed.py."""

from bayeswork.learning.mixed import learn_gaussian

__all__ = ["learn_gaussian"]
