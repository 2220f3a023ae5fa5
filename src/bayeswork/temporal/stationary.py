"""The stationary distribution of a dynamic network, by GTH elimination.

Without evidence, the interface variables form a homogeneous Markov chain.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from bayeswork.core.errors import ModelError
from bayeswork.inference.elimination import Factor, Plan, Scope
from bayeswork.inference.execution import Execution, load_leaves
from bayeswork.inference.semirings import FLOATS, FRACTIONS
from bayeswork.temporal.interface_algorithm import check_interface_memory
from bayeswork.temporal.slices import Slices


class MarkovChain(NamedTuple):
    """The chain over the joint states of the interface `variables`."""

    variables: Scope
    transition: np.ndarray  # P(interface at t + 1 | interface at t), with a row for each state at t
    emission: np.ndarray  # P(targets at t + 1 | interface at t), likewise


def to_markov_chain(slices: Slices, targets: Scope, memory_limit: float, exact: bool = False) -> MarkovChain:
    """Reduce the two-slice network to a chain over the interface variables that are ancestors of the targets."""
    if numbers := set(targets).intersection(slices.numeric):
        raise ModelError(f"{slices.format_names(numbers)} is continuous: for its long run, `forecast` many steps ahead")
    model, relevant = slices.two_slice, slices.ancestors(targets)
    interface = slices.lagged_parents(relevant)
    previous = tuple(slices.n + variable for variable in interface)
    factors = [
        Factor(model.families[v], model.expand_exact_cpt(v) if exact else model.cpts[v]) for v in sorted(relevant)
    ]

    def condition_on_previous(scope: Scope) -> np.ndarray:
        check_interface_memory(slices, interface, 32 * model.size(previous + scope), memory_limit)
        plan = Plan(factors, model.sizes, previous + scope)
        check_interface_memory(slices, interface, plan.memory, memory_limit)
        table = Execution(plan, load_leaves(plan, {}, {}), FRACTIONS if exact else FLOATS).values[-1]
        return np.reshape(table, (model.size(previous), -1))

    transition = condition_on_previous(interface) if interface else np.ones((1, 1), object if exact else float)
    return MarkovChain(interface, transition, condition_on_previous(targets))


def solve_stationary(slices: Slices, chain: MarkovChain, targets: Scope) -> np.ndarray:
    """Solve π = π × transition. The chain may be reducible, if all its closed classes agree on the targets."""
    classes = _find_closed_classes(chain.transition)
    solutions = np.zeros((len(classes), len(chain.transition)), chain.transition.dtype)
    for pi, states in zip(solutions, classes, strict=True):
        pi[states] = _solve_gth(chain.transition[np.ix_(states, states)])
        expected, actual = (solutions[0] @ chain.emission).astype(float), (pi @ chain.emission).astype(float)
        if not np.allclose(expected, actual, rtol=1e-12, atol=0):
            first, other = sorted(slices.format_state(chain.variables, state) for state in (classes[0][0], states[0]))
            raise ModelError(
                f"{slices.format_names(targets)} has no single stationary distribution: "
                f"neither of {first} and {other} ever leads to the other, so the long run depends on the start. "
                "forecast gives it for one start"
            )
    return solutions[0]


def _find_closed_classes(transition: np.ndarray) -> list[np.ndarray]:
    """Return the closed communicating classes: the strongly connected components that no transition leaves."""
    possible = transition > 0
    n_classes, labels = connected_components(possible, connection="strong")
    transient = labels[(possible & (labels[:, None] != labels)).any(axis=1)]
    return [np.flatnonzero(labels == label) for label in np.setdiff1d(np.arange(n_classes), transient)]


def _solve_gth(matrix: np.ndarray) -> np.ndarray:
    """Solve π = πP for an irreducible chain by Grassmann, Taksar and Heyman's elimination, overwriting the matrix.

    It never subtracts, so a transition with a probability of 1e-20 still counts, and it works in Fractions.
    """
    for state in range(len(matrix) - 1, 0, -1):
        # A state's row and column are updated only when its turn comes, with the paths through eliminated states.
        remaining, eliminated = slice(state), slice(state + 1, None)
        matrix[state, remaining] += matrix[state, eliminated] @ matrix[eliminated, remaining]
        matrix[remaining, state] += matrix[remaining, eliminated] @ matrix[eliminated, state]
        matrix[remaining, state] /= matrix[state, remaining].sum()
    pi = np.ones_like(matrix[0])
    for state in range(1, len(matrix)):
        pi[state] = pi[:state] @ matrix[:state, state]
        pi[: state + 1] /= pi[: state + 1].sum()  # otherwise a π that grows geometrically would overflow
    return pi
