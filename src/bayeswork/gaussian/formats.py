"""Conversion of Gaussian nodes to a pgmpy network."""

from collections.abc import Iterable

from bayeswork.core.pgmpy_api import LinearGaussianBayesianNetwork
from bayeswork.gaussian.model import GaussianModel, GaussianNode, build_pgmpy_network


def gaussian_to_pgmpy(nodes: Iterable[GaussianNode]) -> LinearGaussianBayesianNetwork:
    return build_pgmpy_network(GaussianModel(nodes))
