"""Structure and parameter learning for linear Gaussian networks."""

from collections.abc import Callable

import numpy as np

from bayeswork.core.errors import BayesworkError
from bayeswork.gaussian.fitting import fit_gaussian
from bayeswork.gaussian.model import check_variable_count
from bayeswork.gaussian.network import MixedNetwork
from bayeswork.inference.em import StoppingRule
from bayeswork.learning.cpdag import Edges
from bayeswork.learning.dataset import TrainingData, assign_parents
from bayeswork.learning.learnt import LearntGaussianNetwork, copy_provenance
from bayeswork.learning.options import GAUSSIAN_METHODS, SearchOptions
from bayeswork.network.model import Model, Provenance
from bayeswork.network.network import Network
from bayeswork.network.nodes import Node
from bayeswork.network.plates import LEARNING_ADVICE, refuse_plates


def learn_gaussian(
    training: TrainingData,
    structure: Edges | Network | MixedNetwork | str,
    options: SearchOptions,
    stopping: StoppingRule,
    random: np.random.Generator,
    progress: Callable[[str], object],
) -> LearntGaussianNetwork:
    if training.partitions.lazy:
        raise BayesworkError("A Gaussian network needs its data set in memory: call compute() on the Dask DataFrame")
    method, provenance, why_empty = None, Provenance(), None
    if isinstance(structure, str):
        method = GAUSSIAN_METHODS.match(structure)
        options.check(method, training, None)
        nodes = training.match_edges([])
    elif isinstance(structure, Network | MixedNetwork):
        refuse_plates(structure.nodes, LEARNING_ADVICE)
        nodes = [Node(name, parents=structure.parents(name)) for name in structure.variables]
        provenance = copy_provenance(structure)
    else:
        nodes = training.match_edges(structure)
    check_variable_count(len(nodes))
    data, scaling = training.encode_numbers([node.name for node in nodes])
    if method is None:
        options.check_unused()
    else:
        arcs, provenance, why_empty = options.search_gaussian(method, nodes, data, random, progress)
        nodes = assign_parents(nodes, arcs)
    gaussian_nodes, estimate = fit_gaussian(Model(nodes), data, scaling, stopping, progress)
    return LearntGaussianNetwork(gaussian_nodes, provenance, estimate, why_empty)
