"""Execution of an elimination plan: sum-product, reverse-mode differentiation and max-product traceback.

The posterior over a factor's scope is the factor times the gradient of the total with respect to it, divided by the
total. One backward pass therefore gives every marginal, as in Darwiche's differential approach to inference.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from bayeswork.core.codes import MISSING
from bayeswork.inference.elimination import BATCH_AXIS, MAX_SMALL_PRODUCT, Plan, Scope, build_subscripts, check_memory
from bayeswork.inference.semirings import (
    FLOATS,
    LOGS,
    Semiring,
    align_axes,
    logarithm,
    multiply_factors,
    parse_subscripts,
)

_MIN_SAFE_TOTAL = 1e-200  # no leaf entry exceeds 1, so a term that underflowed is negligible in a total above this
_FULL_SLICES = repeat(slice(None))


class Execution:
    """The forward pass of a plan, which maximises over its `maximised` variables and sums out the others.

    `values` holds each slot's factor, and `total` the sum of the final factor, for each row if the plan is batched.
    In logarithms, `log_leaves` replace those leaves that may already have underflowed, such as densities.
    """

    def __init__(self, plan: Plan, leaves: list[Any], semiring: Semiring, log_leaves: Mapping[int, Any] = {}):
        self.plan, self.semiring = plan, semiring
        self.values = values = list(map(logarithm, leaves)) if semiring is LOGS else list(leaves)
        for slot, leaf in log_leaves.items():
            values[slot] = leaf
        self._backpointers: dict[int, np.ndarray] = {}
        contract, maximised = semiring.contract, plan.maximised
        for inputs, summed, subscripts in plan.steps:
            if maximised and not maximised.isdisjoint(summed):
                product = multiply_factors(semiring.times, subscripts, *[values[slot] for slot in inputs])
                self._backpointers[len(values)] = product.argmax(axis=-1)
                values.append(product.max(axis=-1))
            else:
                values.append(contract(subscripts, *map(values.__getitem__, inputs)))
        self.total = semiring.plus.reduce(values[-1], tuple(range(len(plan.keep))) if plan.rows else None)

    @property
    def is_accurate(self) -> bool:
        """Whether an execution in floats is unaffected by underflow, in every row."""
        return (self.total.min() if self.plan.rows else self.total) > _MIN_SAFE_TOTAL

    @property
    def is_possible(self) -> bool:
        """Whether the total is above 0 in every row. In floats this assumes `is_accurate`, which implies it."""
        return self.semiring is not LOGS or bool(np.all(self.total > -np.inf))

    @property
    def log_total(self) -> Any:
        return self.total if self.semiring is LOGS else logarithm(self.total)

    def posterior(self) -> np.ndarray:
        """Return the final factor, normalised."""
        return self.semiring.decode(self.semiring.divide(self.values[-1], self.total))

    def gradients(self, slots: Iterable[int], log_scale: Any) -> dict[int, Any]:
        """Return exp(log_scale) · ∂total/∂factor for each slot, in this execution's semiring, by backpropagation."""
        plan, values, contract = self.plan, self.values, self.semiring.contract
        wanted = set(slots)
        dependent = set(wanted)
        for slot, step in enumerate(plan.steps, plan.n_leaves):
            if not dependent.isdisjoint(step.inputs):
                dependent.add(slot)
        gradients = {len(values) - 1: np.asarray(log_scale if self.semiring is LOGS else np.exp(log_scale))}
        for slot in sorted(dependent, reverse=True):
            if slot < plan.n_leaves:
                break
            gradient = gradients[slot] if slot in wanted else gradients.pop(slot)
            inputs, _, forward = plan.steps[slot - plan.n_leaves]
            for operand, source in enumerate(inputs):
                if source in dependent:
                    backward, gradient_axes, factor_axes = _differentiate_subscripts(forward, operand)
                    gradients[source] = contract(backward, gradient, *[values[s] for s in inputs if s != source])
                    if gradient_axes != factor_axes:  # the gradient is constant along an axis that only this factor has
                        aligned = align_axes(gradients[source], gradient_axes, factor_axes)
                        gradients[source] = np.broadcast_to(aligned, values[source].shape)
        return gradients

    def beliefs(self, wanted: Sequence[tuple[int, Scope]], log_weights: Any = 0) -> list[np.ndarray]:
        """Return the joint posterior for each (slot, part of its scope), weighted by row.

        Rows are summed unless that part includes BATCH_AXIS.
        """
        gradients = self.gradients([slot for slot, _ in wanted], log_weights - self.log_total)
        contract, decode, scopes = self.semiring.contract, self.semiring.decode, self.plan.scopes
        return [
            decode(contract(build_subscripts((scopes[slot],) * 2, variables), self.values[slot], gradients[slot]))
            for slot, variables in wanted
        ]

    def marginals(self) -> dict[int, np.ndarray]:
        """Return the posterior of each eliminated variable, computed at the step that sums it out."""
        plan, contract, decode = self.plan, self.semiring.contract, self.semiring.decode
        sources = {}  # to avoid building a large product, use an input that has all the summed variables
        for slot, (inputs, summed, _) in enumerate(plan.steps, plan.n_leaves):
            if summed and len(inputs) == 2 and plan.factor_sizes[slot] * plan.size(summed) > MAX_SMALL_PRODUCT:
                covering = [source for source in inputs if set(summed).issubset(plan.scopes[source])]
                sources[slot] = min(covering, key=plan.factor_sizes.__getitem__, default=slot)
            elif summed:
                sources[slot] = slot
        gradients = self.gradients(sources.values(), -self.log_total)
        marginals = {}
        for slot, source in sources.items():
            inputs, summed, subscripts = plan.steps[slot - plan.n_leaves]
            if source == slot:
                _, result_axes, summed_axes = parse_subscripts(subscripts)
                subscripts = f"{result_axes},{subscripts.partition('->')[0]}->{summed_axes}"
            else:
                inputs, subscripts = (source,), build_subscripts((plan.scopes[source],) * 2, summed)
            joint = decode(contract(subscripts, gradients[source], *map(self.values.__getitem__, inputs)))
            for variable, others in zip(summed, _list_other_axes(len(summed)), strict=True):
                marginals[variable] = np.add.reduce(joint, others) if others else joint
        return marginals

    def trace_back(self) -> dict[int, Any]:
        """Return the codes of the maximised variables at the maximum, by following the backpointers."""
        codes: dict[int, Any] = {BATCH_AXIS: np.arange(len(self.total))} if self.plan.rows else {}
        for slot, backpointers in reversed(self._backpointers.items()):
            maximised = self.plan.steps[slot - self.plan.n_leaves].summed
            best = backpointers[tuple([codes[variable] for variable in self.plan.scopes[slot]])]
            codes.update(zip(maximised, np.unravel_index(best, [self.plan.sizes[v] for v in maximised]), strict=True))
        codes.pop(BATCH_AXIS, None)
        return codes


def execute_plan(plan: Plan, leaves: list[Any], memory_limit: float, log_leaves: Mapping[int, Any] = {}) -> Execution:
    """Execute a plan in floats, and again in logarithms if the total comes near underflow."""
    if plan.maximised:
        check_memory(plan.product_memory, memory_limit)
    execution = Execution(plan, leaves, FLOATS)
    if execution.is_accurate:
        return execution
    del execution
    check_memory(plan.product_memory, memory_limit)
    return Execution(plan, leaves, LOGS, log_leaves)


def load_leaves(
    plan: Plan,
    codes: Mapping[int, Any],
    likelihoods: Mapping[int, np.ndarray],
    rows: int = 1,
    tables: Sequence[np.ndarray] | None = None,
) -> list[Any]:
    """Return the plan's leaves under hard evidence `codes` and soft evidence `likelihoods`.

    For a batched plan both have a last axis over the rows. `tables` replace those of the plan's factors.
    """
    leaves = [*(plan.tables if tables is None else tables), *map(likelihoods.__getitem__, plan.weighted)]
    for slot in plan.reduced_leaves:
        if plan.rows:
            table, cells = _move_observed_last(leaves[slot], plan.families[slot], codes)
            leaves[slot] = table.reshape(*table.shape[: len(plan.scopes[slot]) - 1], -1).take(cells, axis=-1)
        else:
            leaves[slot] = leaves[slot][index_observed(plan.families[slot], codes)]
    if len(leaves) < plan.n_leaves:
        leaves.append(np.ones(rows if plan.rows else ()))
    return leaves


def index_observed(scope: Sequence[int], codes: Mapping[int, Any]) -> tuple[Any, ...]:
    """Return the NumPy index that reduces a table over `scope` to the entries that agree with the codes."""
    return tuple(map(codes.get, scope, _FULL_SLICES))


def ravel_codes(variables: Sequence[int], sizes: Any, codes: Mapping[int, np.ndarray]) -> Any:
    """Return each row's index in a flattened table over the variables, or 0 if there are no variables."""
    if not variables:
        return 0
    index = codes[variables[0]].astype(np.intp)
    for variable in variables[1:]:
        index *= sizes[variable]
        index += codes[variable]
    return index


def tabulate(
    variables: Sequence[int], sizes: Sequence[int], codes: Mapping[int, np.ndarray], weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the contingency table of the variables, over the rows that observe them all."""
    shape = [sizes[variable] for variable in variables]
    if not codes.keys() >= set(variables):
        return np.zeros(shape)
    cells, size = ravel_codes(variables, sizes, codes), math.prod(shape)
    for variable in variables:
        if codes[variable].min(initial=0) == MISSING:
            cells[codes[variable] == MISSING] = size
    return np.bincount(cells, weights, size + 1)[:size].reshape(shape).astype(float)


def accumulate_counts(
    counts: np.ndarray, scope: Sequence[int], codes: Mapping[int, np.ndarray], belief: np.ndarray
) -> None:
    """Add `belief`, of shape (*unobserved, rows), to the entries of `counts` that agree with each row's codes."""
    view, cells = _move_observed_last(counts, scope, codes)
    stride = view.size * belief.shape[-1] // belief.size
    positions = np.arange(0, view.size, stride)[:, None] + cells
    view += np.bincount(positions.ravel(), belief.ravel(), view.size).reshape(view.shape)


def _move_observed_last(table: np.ndarray, scope: Sequence[int], codes: Mapping[int, Any]) -> tuple[np.ndarray, Any]:
    """Return a view of the table with its observed axes last, and each row's flat index in those axes."""
    observed = [axis for axis, member in enumerate(scope) if member in codes]
    cells = ravel_codes([scope[axis] for axis in observed], dict(zip(scope, table.shape, strict=True)), codes)
    return table.transpose([axis for axis in range(len(scope)) if axis not in observed] + observed), cells


@cache
def _list_other_axes(n_axes: int) -> list[tuple[int, ...]]:
    return [(*range(axis), *range(axis + 1, n_axes)) for axis in range(n_axes)]


@lru_cache(maxsize=4096)
def _differentiate_subscripts(forward: str, operand: int) -> tuple[str, str, str]:
    """Return the subscripts for a step's gradient with respect to an operand, the gradient's axes and the operand's."""
    operands, result, _ = parse_subscripts(forward)
    sources = ",".join([result, *operands[:operand], *operands[operand + 1 :]])
    gradient_axes = "".join([letter for letter in operands[operand] if letter in sources])
    return f"{sources}->{gradient_axes}", gradient_axes, operands[operand]
