"""Conditional linear Gaussian nodes: as given, as arrays over their discrete parents' states, and in TOML."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np

from bayeswork.core.codes import to_finite_number
from bayeswork.core.errors import ModelError, UnknownNameError
from bayeswork.core.files import validate_toml_table
from bayeswork.core.labels import Labels, Name, State
from bayeswork.core.numbers import read_number
from bayeswork.network.cpts import Axes, check_table_size, expand_finite_table
from bayeswork.network.formats import toml
from bayeswork.network.model import Model
from bayeswork.network.nodes import FrozenMapping, Parents, check_label, check_labels, check_repeats

Parameter: TypeAlias = float | Mapping[Any, float]  # one number, or one for each configuration of `by`


@dataclass(frozen=True, init=False, eq=False)
class GaussianNode:
    """An immutable linear Gaussian variable: `intercept`, plus each parent times its slope, plus normal noise.

    With `by`, the intercept, the sd and each slope may be ``{state: number}``, keyed by tuples if `by` names several.

    Parameters
    ----------
    name : str or int
    intercept : float or dict
        The mean when every parent is 0. Without parents, it is the mean.
    sd : float or dict
        The standard deviation of the noise, not its variance. With 0, the variable is deterministic.
    parents : dict, optional
        ``{parent: slope}``, for the parents that are numbers.
    by : name or list of names, optional
        Discrete parents, for each combination of whose states the equation may differ.
    shifts : dict, optional
        ``{parent: {state: number}}``, for discrete parents that only add to the intercept. An omitted state adds 0.
    repeats : int, optional
        Makes a plate of variables, such as `Reading[1]` to `Reading[5]`, which share the equation, as for `Node`.

    Raises
    ------
    ModelError
        If the name is empty, a number is not finite, or `sd` is negative. The network checks the states.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.GaussianNode("Weight", intercept=-80, sd=3, parents={"Height": 0.9}).parents
    {'Height': 0.9}
    >>> bw.GaussianNode("Height", by="Sex", intercept={"f": 165, "m": 178}, sd=6).intercept
    {'f': 165.0, 'm': 178.0}
    """

    name: Name
    intercept: Any
    sd: Any
    parents: Mapping[Name, Any]
    by: tuple[Name, ...]
    shifts: Mapping[Name, Mapping[State, float]]
    repeats: int | None = None

    def __init__(
        self,
        name: Name,
        intercept: Parameter = 0,
        sd: Parameter = 1,
        parents: Mapping[Name, Parameter] | None = None,
        *,
        by: Parents = (),
        shifts: Mapping[Name, Mapping[State, float]] | None = None,
        repeats: int | None = None,
    ):
        name = check_label(name, "A variable's name")
        by = check_labels([by] if isinstance(by, Name) else by, f"discrete parent of {name}")
        vars(self).update(name=name, by=by, intercept=_check_parameter(intercept, f"The intercept of {name}", by))
        vars(self).update(sd=_check_parameter(sd, f"The sd of {name}", by), shifts=_check_shifts(shifts, name))
        vars(self).update(parents=_check_slopes(parents, name, by), repeats=check_repeats(repeats, name))
        if min(self.sd.values() if isinstance(self.sd, Mapping) else [self.sd], default=0) < 0:
            raise ModelError(f"The sd of {name} cannot be negative, as {sd!r} is")

    @property
    def discrete_parents(self) -> tuple[Name, ...]:
        """The names in `by`, and then the others in `shifts`."""
        return tuple(dict.fromkeys([*self.by, *self.shifts]))

    def changed(self, **fields: object) -> Self:
        """Return a copy with some fields replaced.

        Parameters
        ----------
        **fields
            Any of the constructor's arguments.

        Returns
        -------
        GaussianNode
        """
        arguments: dict[str, Any] = vars(self) | fields
        return type(self)(**arguments)


def copy_gaussian_node(node: GaussianNode, name: Name, parents: Sequence[Name]) -> GaussianNode:
    """Return a copy, as in a plate or a time slice, given the new names of the `parents`, the discrete ones first."""
    new_names = dict(zip([*node.discrete_parents, *node.parents], parents, strict=True))
    slopes, shifts = ({new_names[p]: value for p, value in terms.items()} for terms in (node.parents, node.shifts))
    return node.changed(name=name, parents=slopes, by=map(new_names.get, node.by), shifts=shifts, repeats=None)


def require_number(value: object, what: str) -> float:
    """Convert a number, or text such as "1/3", to a finite float. `what` names the value in the error."""
    number = to_finite_number(read_number(value) if isinstance(value, str) else value)
    if number is None:
        raise ModelError(f"{what} must be a finite number, not {value!r}")
    return number


def _check_parameter(value: Any, what: str, by: Sequence[Name]) -> Parameter:
    if not hasattr(value, "items"):
        return require_number(value, what)
    if not by:
        raise ModelError(f"{what} must be a finite number, not {value!r}, unless `by` names a discrete parent")
    return FrozenMapping((key, require_number(number, f"{what} for {key}")) for key, number in value.items())


def _check_slopes(parents: Any, name: Name, by: Sequence[Name]) -> FrozenMapping:
    parents = {} if parents is None else parents
    if not hasattr(parents, "items"):
        raise ModelError(f"Give the parents of {name} as {{parent: slope}}, not as {parents!r}")
    names = check_labels(parents.keys(), f"parent of {name}")
    return FrozenMapping((p, _check_parameter(parents[p], f"The slope of {name} on {p}", by)) for p in names)


def _check_shifts(shifts: Any, name: Name) -> FrozenMapping:
    shifts = {} if shifts is None else shifts
    if not hasattr(shifts, "items") or not all(hasattr(by_state, "items") for _, by_state in shifts.items()):
        raise ModelError(f"Give the shifts of {name} as {{parent: {{state: number}}}}, not as {shifts!r}")
    names = check_labels(shifts.keys(), f"parent that shifts {name}")
    return FrozenMapping((p, _check_parameter(shifts[p], f"The shift of {name} by {p}", [p])) for p in names)


# Arrays


class GaussianCPD(NamedTuple):
    """A node's parameters as arrays. A row is a configuration of `by`, in C order; with no `by` there is one row.

    Attributes
    ----------
    sizes
        The number of states of each of the node's `discrete_parents`, of which the first `n_by` are `by`.
    coefficients
        Of shape (rows, 1 + parents): the intercept, and then the slopes.
    sds
        Of shape (rows,).
    shifts
        For a position among the discrete parents, what each of its states adds.
    is_shared
        Whether the intercept, each slope and the sd are one number for all the rows. Fitting keeps them so.
    """

    sizes: tuple[int, ...]
    n_by: int
    coefficients: np.ndarray
    sds: np.ndarray
    shifts: dict[int, np.ndarray]
    is_shared: np.ndarray

    def find_rows(self, codes: np.ndarray) -> np.ndarray:
        """Return the row for each of the `codes`, of shape (cases, discrete parents)."""
        strides = [math.prod(self.sizes[axis + 1 : self.n_by]) for axis in range(self.n_by)]
        return codes[:, : self.n_by] @ np.array(strides, dtype=np.intp)

    def sum_shifts(self, codes: np.ndarray) -> np.ndarray:
        """Return the total shift for each of the `codes`."""
        return sum((shifts[codes[:, axis]] for axis, shifts in self.shifts.items()), np.zeros(len(codes)))

    @property
    def contrasts(self) -> np.ndarray:
        """For each row, the weights that turn [*parents, node] into the node less its slopes' terms."""
        return np.column_stack([-self.coefficients[:, 1:], np.ones(len(self.coefficients))])

    def compute_residuals(self, codes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return each case's residual. `values` holds the numeric parents and then the node."""
        rows = self.find_rows(codes)
        return (values * self.contrasts[rows]).sum(axis=1) - self.coefficients[rows, 0] - self.sum_shifts(codes)

    def count_parameters(self) -> int:
        """Count the free parameters, without the shifts for which the intercept could stand."""
        free = [len(shifts) - 1 for axis, shifts in self.shifts.items() if axis >= self.n_by or self.is_shared[0]]
        return int(np.where(self.is_shared, 1, len(self.sds)).sum()) + sum(free)

    def tabulate(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the intercepts (shifts included), slopes and sds, with an axis for each discrete parent.

        The slopes have a last axis over the parents.
        """
        n_slopes = self.coefficients.shape[1] - 1
        check_table_size("a Gaussian node", (*self.sizes, n_slopes + 2))
        codes = np.indices(self.sizes).reshape(len(self.sizes), math.prod(self.sizes)).T
        rows = self.find_rows(codes)
        intercepts, slopes = self.coefficients[rows, 0] + self.sum_shifts(codes), self.coefficients[rows, 1:]
        return intercepts.reshape(self.sizes), slopes.reshape(*self.sizes, n_slopes), self.sds[rows].reshape(self.sizes)


def expand_node(node: GaussianNode, graph: Model) -> GaussianCPD:
    """Check the node's parameters against its discrete parents' states, and return them as arrays."""
    states = [graph.states[parent] for parent in graph.positions(node.discrete_parents)]
    sizes, n_by = tuple(len(labels.labels) for labels in states), len(node.by)
    slopes = {f"the slope of {node.name} on {parent}": slope for parent, slope in node.parents.items()}
    parameters = {f"the intercept of {node.name}": node.intercept, **slopes, f"the sd of {node.name}": node.sd}
    check_table_size(node.name, (*sizes[:n_by], len(parameters)))
    table = np.empty((math.prod(sizes[:n_by]), len(parameters)))
    for column, (what, value) in enumerate(parameters.items()):
        if isinstance(value, Mapping):
            value = expand_finite_table(value, Axes(what, node.by, states[:n_by], None)).ravel()
        table[:, column] = value
    axes = [node.discrete_parents.index(parent) for parent in node.shifts]
    shifts = {axis: _expand_shifts(node, node.discrete_parents[axis], states[axis]) for axis in axes}
    is_shared = np.array([not isinstance(value, Mapping) for value in parameters.values()])
    return GaussianCPD(sizes, n_by, table[:, :-1], table[:, -1], shifts, is_shared)


def _expand_shifts(node: GaussianNode, parent: Name, states: Labels) -> np.ndarray:
    try:
        codes = list(map(states.position, node.shifts[parent]))
    except UnknownNameError as error:
        raise ModelError(f"In the shifts of {node.name}, {error}") from None
    if len(set(codes)) < len(codes):
        raise ModelError(f"The shifts of {node.name} name a state of {parent} twice")
    shifts = np.zeros(len(states.labels))
    shifts[codes] = list(node.shifts[parent].values())
    return shifts


def replace_parameters(node: GaussianNode, cpd: GaussianCPD, graph: Model) -> GaussianNode:
    """Return the node with the parameters of `cpd`. This is the inverse of `expand_node`."""
    states = [graph.states[parent].labels for parent in graph.positions(node.discrete_parents)]
    keys = states[0] if cpd.n_by == 1 else list(product(*states[: cpd.n_by]))
    intercept, *slopes, sd = (
        column[0] if is_shared or not cpd.n_by else dict(zip(keys, column, strict=True))
        for column, is_shared in zip([*cpd.coefficients.T, cpd.sds], cpd.is_shared, strict=True)
    )
    shifts = {node.discrete_parents[a]: dict(zip(states[a], values, strict=True)) for a, values in cpd.shifts.items()}
    return node.changed(intercept=intercept, sd=sd, parents=dict(zip(node.parents, slopes, strict=True)), shifts=shifts)


# TOML. A parameter for each state is a table such as { f = 165, m = 178 }, or rows such as [["f", "young", 165], ...].


class _GaussianNodeKeys(msgspec.Struct):
    sd: Any
    intercept: Any = 0
    parents: dict[str, Any] = {}
    by: Name | list[Name] = []
    shifts: dict[str, Any] = {}
    repeats: int | None = None
    name: Name | None = None


def read_mixed_nodes(sections: dict[str, Any]) -> list[Any]:
    """Return a node for each section. One with a key that only a Gaussian node has is Gaussian."""
    return [
        _read_gaussian_node(key, section, sections)
        if isinstance(section, dict) and section.keys() & {"sd", "intercept", "by", "shifts"}
        else toml.read_nodes({key: section})[0]
        for key, section in sections.items()
    ]


def _read_gaussian_node(key: str, section: Any, sections: dict[str, Any]) -> GaussianNode:
    """Read one of the `sections`. The others tell which parents are named by integers, since TOML keys are text."""
    keys = validate_toml_table(section, _GaussianNodeKeys, f"node {key}")
    n_by = len(keys.by) if isinstance(keys.by, list) else 1

    def read_by_parent(values: dict[str, Any], n_parents: int) -> dict[Name, Any]:
        names = (sections[p].get("name", p) if isinstance(sections.get(p), dict) else p for p in values)
        return dict(zip(names, (_read_parameter(value, key, n_parents) for value in values.values()), strict=True))

    intercept, sd = _read_parameter(keys.intercept, key, n_by), _read_parameter(keys.sd, key, n_by)
    parents, shifts = read_by_parent(keys.parents, n_by), read_by_parent(keys.shifts, 1)
    name = toml.read_node_name(key, keys.name)
    return GaussianNode(name, intercept, sd, parents, by=keys.by, shifts=shifts, repeats=keys.repeats)


def _read_parameter(value: Any, name: str, n_parents: int) -> Any:
    if not isinstance(value, list):
        return value
    rows = toml.read_rows(name, value, max(n_parents, 1), scalar_rows=True)
    return {states if n_parents > 1 else states[0]: number for states, number in rows.items()}


def format_gaussian_node(node: GaussianNode, section: str = "nodes") -> Iterator[str]:
    """Yield the lines of the node's section."""
    yield from toml.format_header(section, node.name)
    if node.repeats:
        yield f"repeats = {node.repeats}"
    if node.by:
        yield f"by = {toml.format_toml_value(node.by)}"
    yield f"intercept = {toml.format_toml_value(_to_toml(node.intercept))}"
    yield f"sd = {toml.format_toml_value(_to_toml(node.sd))}"
    for key, by_parent in (("parents", node.parents), ("shifts", node.shifts)):
        if by_parent:
            yield f"{key} = {toml.format_toml_value({parent: _to_toml(value) for parent, value in by_parent.items()})}"


def _to_toml(value: Parameter) -> Any:
    if not isinstance(value, Mapping) or all(isinstance(key, str) for key in value):
        return value
    return [[*(key if isinstance(key, tuple) else [key]), number] for key, number in value.items()]
