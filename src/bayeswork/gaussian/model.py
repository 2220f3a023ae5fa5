"""Variables that are numbers: each is a weighted sum of its parents, plus normal noise."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.codes import Given, is_missing, to_finite_number
from bayeswork.core.errors import BayesworkError, ModelError, TooLargeError, UnknownNameError
from bayeswork.core.labels import Name, format_list
from bayeswork.core.numbers import read_number
from bayeswork.network.cases import check_unused, match_columns
from bayeswork.network.model import Model, Provenance
from bayeswork.network.nodes import FrozenMapping, Node, check_label, check_labels
from bayeswork.tables.columns import Column, map_collecting_errors, select_columns

MOST_VARIABLES = 1000


@dataclass(frozen=True, init=False, eq=False)
class GaussianNode:
    """A number that is `intercept`, plus each parent times its slope, plus normal noise. It never changes.

    Parameters
    ----------
    name : str or int
    intercept : float
        The mean when every parent is 0. Without parents, it is the mean.
    sd : float
        The standard deviation of the noise, not its variance. With 0, the parents fix the number exactly.
    parents : dict, optional
        ``{parent: slope}``.

    Raises
    ------
    ModelError
        For a blank name, a number that is not finite, or a negative `sd`.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.GaussianNode("Weight", intercept=-80, sd=3, parents={"Height": 0.9}).parents
    {'Height': 0.9}
    """

    name: Name
    intercept: float
    sd: float
    parents: Mapping[Name, float]

    def __init__(self, name: Name, intercept: float = 0, sd: float = 1, parents: Mapping[Name, float] | None = None):
        name = check_label(name, "A variable's name")
        typed = {} if parents is None else parents
        if not hasattr(typed, "items"):
            raise ModelError(f"Give the parents of {name} as {{parent: slope}}, not as {parents!r}")
        names = check_labels(typed.keys(), f"parent of {name}")
        slopes = [(parent, number_of(typed[parent], f"The slope of {name} on {parent}")) for parent in names]
        vars(self).update(name=name, intercept=number_of(intercept, f"The intercept of {name}"))
        vars(self).update(sd=number_of(sd, f"The sd of {name}"), parents=FrozenMapping(slopes))
        if self.sd < 0:
            raise ModelError(f"The sd of {name} cannot be negative, as {sd!r} is")


def number_of(value: object, what: str) -> float:
    number = to_finite_number(read_number(value) if isinstance(value, str) else value)
    if number is None:
        raise ModelError(f"{what} must be a finite number, not {value!r}")
    return number


class Equations(NamedTuple):
    """`x = intercepts + slopes @ x + sds * noise`. The `order` of the variables has parents first."""

    intercepts: np.ndarray
    slopes: np.ndarray
    sds: np.ndarray
    order: np.ndarray


class GaussianModel:
    """Gaussian nodes that form a valid network. A variable is a position, and an unobserved value is NaN."""

    def __init__(self, nodes: Iterable[GaussianNode], provenance: Provenance | None = None):
        self.nodes = tuple(nodes) if isinstance(nodes, Iterable) else ()
        if not self.nodes or not all(isinstance(node, GaussianNode) for node in self.nodes):
            raise ModelError("A Gaussian network needs a list of one or more GaussianNodes; Nodes go in a Network")
        check_width(len(self.nodes))
        self.graph = Model([Node(node.name, parents=list(node.parents)) for node in self.nodes], provenance)
        slopes = np.zeros((len(self.nodes), len(self.nodes)))
        for variable, node in enumerate(self.nodes):
            slopes[variable, list(self.graph.parents[variable])] = list(node.parents.values())
        intercepts, sds = np.array([(node.intercept, node.sd) for node in self.nodes]).T
        self.equations = Equations(intercepts, slopes, sds, np.array(self.graph.order))

    def findings(self, given: Given) -> dict[int, float]:
        """The value of each variable in `{variable: number}`. A blank is unobserved."""
        if given is None:
            return {}
        if not hasattr(given, "items") or isinstance(given, pd.DataFrame):
            raise BayesworkError(f"Give findings as {{variable: number}}, not as a {type(given).__name__}")
        return self.numbers((name, value) for name, value in given.items() if not is_missing(value))

    def numbers(self, pairs: Iterable[tuple[Name, object]]) -> dict[int, float]:
        values: dict[int, float] = {}
        for name, value in pairs:
            variable = self.graph.variables.position(name)
            if variable in values:
                raise BayesworkError(f"{self.graph.names[variable]} is given twice")
            values[variable] = number_of(value, f"The value of {self.graph.names[variable]}")
        return values

    def intervened(self, forced: Mapping[int, float]) -> list[GaussianNode]:
        """The nodes with each forced variable cut from its parents and certain of its value."""
        return [GaussianNode(node.name, forced[v], 0) if v in forced else node for v, node in enumerate(self.nodes)]

    def read_cases(
        self, cases: pd.DataFrame, ignore: Hashable | Iterable[Hashable], target: int | None = None
    ) -> np.ndarray:
        """A row for each case and a column for each variable. The target's own column is not read."""
        positions = match_columns(self.graph, cases, ignore)
        positions = {variable: position for variable, position in positions.items() if variable != target}
        absent = [variable for variable in range(len(self.nodes)) if variable != target and variable not in positions]
        check_unused(self._binned, cases.drop(columns=list(select_columns(ignore, cases.columns))), absent)
        if not positions:
            names = format_list(self.graph.names[variable] for variable in absent)
            raise UnknownNameError(f"No column ({format_list(cases.columns)}) names a variable to observe ({names})")
        values = np.full((len(cases), len(self.nodes)), np.nan)
        columns = [Column(cases.iloc[:, position], cases.columns[position]) for position in positions.values()]
        values[:, list(positions)] = np.column_stack(map_collecting_errors(Column.numbers, columns))
        return values

    @cached_property
    def _binned(self) -> Model:
        """Each variable as one bin, so that a column of numbers under a similar name is noticed."""
        return Model(Node(name, ["any number"], cuts=[]) for name in self.graph.names)


def check_width(n_variables: int) -> None:
    if n_variables > MOST_VARIABLES:
        raise TooLargeError(f"A Gaussian network can have {MOST_VARIABLES:,} variables, not {n_variables:,}")
