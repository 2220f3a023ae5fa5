"""The factors of a Markov network, validated and stored in pgmpy, and variable elimination on them."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property, lru_cache
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np

from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, ModelError, TooLargeError, UnknownNameError
from bayeswork.core.labels import Name, State, format_list
from bayeswork.core.pgmpy_api import DiscreteFactor, DiscreteMarkovNetwork
from bayeswork.inference import elimination
from bayeswork.inference.elimination import Plan, Scope
from bayeswork.inference.execution import Execution
from bayeswork.inference.semirings import FLOATS
from bayeswork.network.cpts import Axes, expand_table
from bayeswork.network.engine import Engine, Goal
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node, Parents, Rules, TableLike, Utility, check_labels, check_states, make_read_only

_MAX_CACHED_PLANS = 32  # trades memory against planning again; nothing is pruned, so each covers the whole network


@dataclass(frozen=True, init=False, eq=False)
class Factor:
    """A factor, or potential, of a Markov network: a weight for each joint state of some variables.

    Parameters
    ----------
    variables : name or list of names
    table : nested lists, array, mapping, DataFrame or function
        Numbers of 0 or more, which need not sum to 1. Lists and arrays have an axis for each variable, in order.
        A mapping is `{(state, state): weight}`, and a function takes a state of each variable.

    Raises
    ------
    ModelError
        If there is no variable, or one is repeated. `MarkovNetwork` checks the table.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.Factor(["A", "B"], [[30, 5], [1, 10]]).variables
    ('A', 'B')
    """

    variables: tuple[Name, ...]
    table: Any

    def __init__(self, variables: Parents, table: TableLike | Sequence[Any]):
        names = check_labels([variables] if isinstance(variables, Name) else variables, "variable of a factor")
        if not names:
            raise ModelError("A factor needs at least one variable")
        # A utility is also one number for each joint state, so it takes the same forms.
        vars(self).update(variables=names, table=Utility(_name_factor(names), table, names).table)


def _name_factor(names: Iterable[Name]) -> str:
    return f"φ({format_list(names)})"


class Field:
    """A Markov network in which a variable is a position, and a state's position is its code.

    `factors` have the numbers as given, for worked solutions and for saving, and `scopes` their variables. `pgmpy`
    holds the graph under the names as text, and the factors divided by 2 ** `exponent` in all, so that no entry
    exceeds 1. The engine reads `views` of those. `model` holds the variables alone, as independent and uniform, so
    the distribution is that of `model` reweighted by the factors.
    """

    def __init__(self, variables: Mapping[Name, Iterable[State]], factors: Iterable[Factor]):
        if not isinstance(variables, Mapping) or not variables:
            raise ModelError("A Markov network needs the states of one or more variables, as in {'A': [0, 1]}")
        given = list(factors) if isinstance(factors, Iterable) else [None]
        if not all(isinstance(factor, Factor) for factor in given):
            raise ModelError("A Markov network needs a list of Factors, as in [Factor(['A', 'B'], [[3, 1], [1, 3]])]")
        self.model = Model(_make_uniform_node(name, states) for name, states in variables.items())
        self.scopes = list(map(self._read_scope, given))
        self.factors = list(map(self._expand_factor, self.scopes, given))
        scaled, self.exponent = _scale_factors(self.list_weights())
        self.pgmpy = self.build_pgmpy([str(name) for name in self.model.names], scaled)
        self.views = [
            elimination.Factor(scope, make_read_only(stored.values.view()))
            for (scope, _), stored in zip(scaled, self.pgmpy.factors, strict=True)
        ]

    def _read_scope(self, factor: Factor) -> Scope:
        try:
            scope = self.model.positions(factor.variables)
        except UnknownNameError as error:
            raise ModelError(f"In {_name_factor(factor.variables)}, {error}") from None
        if len(scope) < len(factor.variables):
            raise ModelError(f"{_name_factor(factor.variables)} lists a variable twice")
        return scope

    def _expand_factor(self, scope: Scope, factor: Factor) -> Factor:
        """Return the factor with the network's names, and with its table as an array."""
        names, table = self.model.get_names(scope), factor.table
        axes = Axes(_name_factor(names), names, [self.model.states[variable] for variable in scope], None)
        axes.check_size(". Split it into smaller factors")
        if not (isinstance(table, Mapping | np.ndarray | Rules) or callable(table)):
            table = np.array(table, dtype=object)
        weights = expand_table(table, axes)
        is_valid = (weights == 0) | ((weights >= math.ulp(0)) & (weights <= sys.float_info.max))
        if np.count_nonzero(is_valid) < is_valid.size:
            position = tuple(np.argwhere(~is_valid)[0])
            raise ModelError(
                f"{axes.describe_row(position)} holds {weights[position]}, but a weight is 0 or a positive number "
                "in the range of floats. For an energy E, give exp(-E)"
            )
        if not np.count_nonzero(weights):
            raise ModelError(f"{axes.name} is 0 everywhere, so no state is possible")
        return Factor(names, weights)

    def list_weights(self, dtype: type = float) -> list[elimination.Factor]:
        """Return the factors as given, and then one of ones for each variable that has none, as pgmpy requires."""
        sizes = self.model.sizes
        tables = [(scope, factor.table) for scope, factor in zip(self.scopes, self.factors, strict=True)]
        tables += [((v,), np.ones(sizes[v])) for v in sorted(set(range(len(sizes))).difference(*self.scopes))]
        return [elimination.Factor(scope, table.astype(dtype)) for scope, table in tables]

    def build_pgmpy(self, names: Sequence[Name], factors: Iterable[elimination.Factor]) -> DiscreteMarkovNetwork:
        network = DiscreteMarkovNetwork()
        network.add_nodes_from(names)
        nx.Graph.add_edges_from(network, [(names[u], names[v]) for s in self.scopes for u, v in combinations(s, 2)])
        for scope, table in factors:
            states = {names[variable]: list(self.model.nodes[variable].states) for variable in scope}
            # Appended directly, since add_factors lists all the variables for each factor, which is quadratic.
            network.factors.append(DiscreteFactor(list(states), table.shape, table, states))
        return network

    @cached_property
    def edges(self) -> list[tuple[int, ...]]:
        return sorted(tuple(sorted(self.model.from_pgmpy_names(edge))) for edge in self.pgmpy.edges)

    def count_parameters(self) -> int:
        """Return the dimension of the log-linear model: Σ Π (states - 1), over the distinct subsets of the scopes."""

        @cache  # a wide scope has too many subsets to list, so they are counted by their first variable
        def count(scopes: frozenset[Scope]) -> int:
            tails = defaultdict(set)
            for scope in scopes:
                for position, variable in enumerate(scope, 1):
                    tails[variable].add(scope[position:])
            return sum((self.model.sizes[v] - 1) * (1 + count(frozenset(rest))) for v, rest in tails.items())

        return count(frozenset(tuple(sorted(scope)) for scope in self.scopes))

    def find_blanket(self, variable: int) -> list[int]:
        return sorted(self.model.from_pgmpy_names(self.pgmpy.markov_blanket(str(self.model.names[variable]))))

    def find_open_path(self, x: Scope, y: Scope, observed: Scope) -> Scope:
        """Return a shortest path from x to y that avoids the observed variables, or () if they separate the two."""
        sources, targets, blocked = map(self.model.to_pgmpy_names, (x, y, observed))
        graph = nx.Graph(nx.restricted_view(self.pgmpy, blocked, []))
        graph.add_edges_from([*((0, name) for name in sources), *((name, 1) for name in targets)])  # names are text
        try:
            return self.model.from_pgmpy_names(nx.shortest_path(graph, 0, 1)[1:-1])
        except nx.NetworkXNoPath:
            return ()


def _scale_factors(factors: Iterable[elimination.Factor]) -> tuple[list[elimination.Factor], int]:
    """Divide the factors by powers of 2, which is exact, so that no entry exceeds 1. Return the powers' sum too."""
    scaled, total = [], 0
    for scope, table in factors:
        # If scaling would make the smallest weight underflow, two square roots stand for the factor.
        is_wide = table[table > 0].min() < 2 * sys.float_info.min * float(table.max())
        for part in [np.sqrt(table)] * 2 if is_wide else [table]:
            exponent = math.ceil(math.log2(part.max()))
            scaled.append(elimination.Factor(scope, np.ldexp(part, -exponent)))
            total += exponent
    return scaled, total


def _make_uniform_node(name: Name, states: Iterable[State]) -> Node:
    if not (labels := check_states(states, f"state of {name}")):
        raise ModelError(f"No states are given for {name}")
    return Node(name, labels, np.full(len(labels), 1 / len(labels)))


@contextmanager
def advise_approximation() -> Iterator[None]:
    """Replace the engine's advice to use `estimate`, which needs CPTs."""
    try:
        yield
    except TooLargeError as error:
        advice = 'method="loopy" for approximate `marginals`, or show="graph" to `draw` without them'
        raise TooLargeError(str(error).replace("`estimate` to sample one instead", advice)) from None


class FieldEngine(Engine):
    """Inference on the product of a field's scaled factors and the CPTs of `model`, which may have logic gates.

    The uniform CPTs make each sum an average, so no intermediate factor exceeds 1 and nothing overflows.
    """

    def __init__(self, field: Field, model: Model, memory_limit: float):
        super().__init__(model, memory_limit)
        self.field = field
        self._plans = lru_cache(_MAX_CACHED_PLANS)(self._make_plan)

    def __reduce__(self) -> tuple[Any, ...]:
        return FieldEngine, (self.field, self.model, self.memory_limit)

    @cached_property
    def factors(self) -> list[elimination.Factor]:
        return [*self.field.views, *super().factors]

    def plan(self, goal: Goal, targets: Scope, observed: Iterable[int], weighted: Iterable[int], rows: int) -> Plan:
        keep, maximised = (targets, ()) if goal == "posterior" else ((), targets)
        return self._plans(keep, frozenset(observed), frozenset(weighted), maximised, rows)

    def _make_plan(
        self, keep: Scope, observed: frozenset[int], weighted: frozenset[int], maximised: Scope, rows: int
    ) -> Plan:
        return Plan(self.factors, self.model.sizes, keep, observed, weighted, rows=rows, maximised=maximised)

    def run_unchecked(self, goal: Goal, evidence: Evidence, targets: Scope = ()) -> Execution:
        with advise_approximation():
            return super().run_unchecked(goal, evidence, targets)

    def make_impossible_error(self, evidence: Evidence) -> ImpossibleEvidenceError:
        if evidence.hard or evidence.soft:
            return super().make_impossible_error(evidence)
        return ImpossibleEvidenceError("The factors' zeros rule out every assignment, so Z is 0")

    def compute_log_partition(self) -> float:
        log_average = float(self.run_unchecked("likelihood", Evidence({}, {})).log_total)
        return log_average + math.log(math.prod(self.model.sizes)) + self.field.exponent * math.log(2)

    def compute_partition(self) -> float:
        """Return Z, or raise if a float cannot hold it."""
        log_z = self.compute_log_partition()
        if log_z >= math.log(sys.float_info.max) or -math.inf < log_z < math.log(sys.float_info.min):
            raise BayesworkError(f"Z is about 10^{log_z / math.log(10):.0f}, beyond the range of floats. Ask for ln(Z)")
        execution = self.run_unchecked("likelihood", Evidence({}, {}))
        if execution.semiring is not FLOATS:
            return math.exp(log_z)
        scale = math.prod(self.model.sizes) * Fraction(2) ** self.field.exponent
        return float(Fraction(float(execution.total)) * scale)  # logarithms would blur a whole number
