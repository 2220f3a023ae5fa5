"""A network over time left to itself: where it settles, and one course that it may take."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from bayeswork.core.codes import Columns
from bayeswork.core.errors import ModelError
from bayeswork.core.labels import listed
from bayeswork.inference.elimination import Factor, Plan, Scope
from bayeswork.inference.execution import Run, load_leaves
from bayeswork.inference.semirings import FLOATS, FRACTIONS
from bayeswork.network.sampling import drawn_forwards
from bayeswork.temporal.interface_algorithm import check_crossing
from bayeswork.temporal.slices import Slices


class Drift(NamedTuple):
    """For each state of the carried `variables`, their `moves` to the next step and the targets' `outcomes` there."""

    variables: Scope
    moves: np.ndarray
    outcomes: np.ndarray


class Balance(NamedTuple):
    """The `shares` of the carried states that a drift leaves as they are."""

    drift: Drift
    shares: np.ndarray

    @property
    def distribution(self) -> np.ndarray:
        return self.shares @ self.drift.outcomes


def drift_of(slices: Slices, targets: Scope, memory_limit: float, exact: bool = False) -> Drift:
    """One step with no findings, reduced to what leads to the targets."""
    model, needed = slices.later, slices.ancestors(targets)
    carried = slices.carried_to(needed)
    earlier = tuple(slices.n + variable for variable in carried)
    factors = [Factor(model.families[v], model.exact_table(v) if exact else model.tables[v]) for v in sorted(needed)]

    def reduced(keep: Scope) -> np.ndarray:
        check_crossing(slices, carried, 32 * model.size(earlier + keep), memory_limit)
        plan = Plan(factors, model.sizes, earlier + keep)
        check_crossing(slices, carried, plan.memory, memory_limit)
        table = Run(plan, load_leaves(plan, {}, {}), FRACTIONS if exact else FLOATS).values[-1]
        return np.reshape(table, (model.size(earlier), -1))

    moves = reduced(carried) if carried else np.ones((1, 1), object if exact else float)
    return Drift(carried, moves, reduced(targets))


def stationary(slices: Slices, targets: Scope, memory_limit: float, exact: bool = False) -> Balance:
    """The long run, in which the targets' distribution must be the same wherever the chain starts."""
    drift, found = drift_of(slices, targets, memory_limit, exact), []
    classes = _closed_classes(drift.moves)
    for states in classes:
        shares = np.zeros(len(drift.moves), drift.moves.dtype)
        shares[states] = _balanced(drift.moves[np.ix_(states, states)])
        found.append(Balance(drift, shares))
        if not np.allclose(found[0].distribution.astype(float), found[-1].distribution.astype(float), 1e-12, 0):
            first, other = sorted(state_name(slices, drift.variables, own[0]) for own in (classes[0], states))
            raise ModelError(
                f"{listed(slices.nodes[variable].name for variable in targets)} has no single stationary distribution: "
                f"neither of {first} and {other} ever leads to the other, so the long run depends on the start. "
                "forecast gives it for one start"
            )
    return found[0]


def state_name(slices: Slices, variables: Scope, state: int) -> str:
    """One combination of the variables' states, by its position among them all."""
    nodes = [slices.nodes[variable] for variable in variables]
    codes = np.unravel_index(state, [len(node.states) for node in nodes])
    return " & ".join(f"{node.name}={node.states[code]}" for node, code in zip(nodes, codes, strict=True))


def _closed_classes(moves: np.ndarray) -> list[np.ndarray]:
    """Each set of states that lead to one another and to no others."""
    from scipy.sparse.csgraph import connected_components

    possible = moves > 0
    count, owners = connected_components(possible, connection="strong")
    leaky = owners[(possible & (owners[:, None] != owners)).any(axis=1)]
    return [np.flatnonzero(owners == owner) for owner in np.setdiff1d(np.arange(count), leaky)]


def _balanced(moves: np.ndarray) -> np.ndarray:
    """The shares that one closed class keeps, by Grassmann, Taksar and Heyman's elimination, in place.

    It never subtracts, so a move with a probability of 1e-20 still counts, and it works in Fractions.
    """
    for last in range(len(moves) - 1, 0, -1):
        # Only now are this state's moves given their detours through the states that have gone.
        left, gone = slice(last), slice(last + 1, None)
        moves[last, left] += moves[last, gone] @ moves[gone, left]
        moves[left, last] += moves[left, gone] @ moves[gone, last]
        moves[left, last] /= moves[last, left].sum()
    shares = np.ones_like(moves[0])
    for state in range(1, len(moves)):
        shares[state] = shares[:state] @ moves[:state, state]
        shares[: state + 1] /= shares[: state + 1].sum()  # or a steady drift would overflow
    return shares


def drawn_course(slices: Slices, steps: int, rng: np.random.Generator) -> Columns:
    """Each variable's codes over so many steps, at least one."""
    model, n = slices.later, slices.n
    first = drawn_forwards(slices.opening, slices.opening.order, {}, 1, rng)
    feeding = model.ancestors(slices.carried)
    in_turn = [variable for variable in model.order if variable in feeding and variable < n]
    # Only what feeds the next step has to be drawn a step at a time, and plain lists are quickest for that.
    courses = {variable: [int(first[variable][0])] for variable in in_turn}
    draws = []
    for variable in in_turn:
        running = model.tables[variable].cumsum(axis=-1)
        parents = [courses[parent % n] for parent in model.parents[variable]]
        lags = [parent // n for parent in model.parents[variable]]
        table = (running / running[..., -1:]).tolist()
        draws.append((courses[variable], table, list(zip(parents, lags, strict=True)), rng.random(steps).data))
    for step in range(1, steps):
        for course, row, sources, uniform in draws:
            for source, lag in sources:
                row = row[source[step - lag]]
            course.append(bisect_right(row, uniform[step]))
    known = {variable: np.array(course[1:], int) for variable, course in courses.items()}
    known |= {n + variable: np.array(courses[variable][:-1], int) for variable in slices.carried}
    rest = drawn_forwards(model, [v for v in model.order if v < n or v in known], known, steps - 1, rng)
    return {variable: np.concatenate([first[variable], rest[variable]]) for variable in range(n)}
