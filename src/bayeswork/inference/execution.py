"""Running a plan: forwards for an answer, backwards for gradients, and tracing back for a best case."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from bayeswork.inference.elimination import ROW, SMALL_PRODUCT, Plan, Scope, check_memory, subscripts
from bayeswork.inference.semirings import FLOATS, LOGS, Arithmetic, aligned, join, logarithm, split

# No factor's entry exceeds 1, so what underflows on the way cannot show in a total above this.
_SAFE_TOTAL = 1e-200
_ALL = repeat(slice(None))


def load_leaves(
    plan: Plan,
    codes: Mapping[int, Any],
    weights: Mapping[int, np.ndarray],
    rows: int = 1,
    tables: Sequence[np.ndarray] | None = None,
) -> list[Any]:
    """The plan's leaves under some evidence. With rows, codes and weights have an axis over them.

    `tables` stand in for those of the plan's factors.
    """
    leaves = [*(plan.tables if tables is None else tables), *map(weights.__getitem__, plan.weighted)]
    for slot in plan.indexed:
        if plan.rows:
            table, cells = by_observed(leaves[slot], plan.families[slot], codes)
            leaves[slot] = table.reshape(*table.shape[: len(plan.scopes[slot]) - 1], -1).take(cells, axis=-1)
        else:
            leaves[slot] = leaves[slot][observed_part(plan.families[slot], codes)]
    if len(leaves) < plan.n_leaves:
        leaves.append(np.ones(rows if plan.rows else ()))
    return leaves


def observed_part(family: Sequence[int], codes: Mapping[int, Any]) -> tuple[Any, ...]:
    """The index that picks from a table what agrees with the codes."""
    return tuple(map(codes.get, family, _ALL))


def by_observed(table: np.ndarray, family: Sequence[int], codes: Mapping[int, np.ndarray]) -> tuple[np.ndarray, Any]:
    """A view of the table with its observed axes last, and each row's flat position in those axes."""
    seen = [axis for axis, member in enumerate(family) if member in codes]
    cells = flat_position([family[axis] for axis in seen], dict(zip(family, table.shape, strict=True)), codes)
    return table.transpose([axis for axis in range(len(family)) if axis not in seen] + seen), cells


def add_by_observed(
    counts: np.ndarray, family: Sequence[int], codes: Mapping[int, np.ndarray], belief: np.ndarray
) -> None:
    """Add each row's belief, whose last axis is over the rows, to the part of the counts that the row observes."""
    view, cells = by_observed(counts, family, codes)
    stride = view.size * belief.shape[-1] // belief.size
    positions = np.arange(0, view.size, stride)[:, None] + cells
    view += np.bincount(positions.ravel(), belief.ravel(), view.size).reshape(view.shape)


def flat_position(variables: Sequence[int], sizes: Any, codes: Mapping[int, np.ndarray]) -> Any:
    """Each row's position in a flattened table over the variables; 0 if there are none."""
    if not variables:
        return 0
    position = codes[variables[0]].astype(np.intp)
    for variable in variables[1:]:
        position *= sizes[variable]
        position += codes[variable]
    return position


class Run:
    """One pass through a plan, with the factor of every slot in `values`.

    Variables in the plan's `last` are maximised over, and all others summed.
    """

    def __init__(self, plan: Plan, leaves: list[Any], arithmetic: Arithmetic):
        self.plan, self.arithmetic = plan, arithmetic
        self.values = values = list(map(logarithm, leaves)) if arithmetic is LOGS else list(leaves)
        self._choices: dict[int, np.ndarray] = {}
        contract, last = arithmetic.contract, plan.last
        for inputs, summed, letters in plan.steps:
            if last and not last.isdisjoint(summed):
                product = join(arithmetic.times, letters, *[values[slot] for slot in inputs])
                self._choices[len(values)] = product.argmax(axis=-1)
                values.append(product.max(axis=-1))
            else:
                values.append(contract(letters, *map(values.__getitem__, inputs)))
        self.total = arithmetic.plus.reduce(values[-1], tuple(range(len(plan.keep))) if plan.rows else None)

    @classmethod
    def safely(cls, plan: Plan, leaves: list[Any], memory_limit: float) -> "Run":
        """Run in floats and, if they came near underflow, again in logarithms."""
        if plan.last:
            check_memory(plan.joined_memory, memory_limit)
        run = cls(plan, leaves, FLOATS)
        if run.is_sound:
            return run
        del run
        check_memory(plan.joined_memory, memory_limit)
        return cls(plan, leaves, LOGS)

    @property
    def is_sound(self) -> bool:
        """Whether a run in floats stayed clear of underflow, in every row."""
        return (self.total.min() if self.plan.rows else self.total) > _SAFE_TOTAL

    @property
    def log_total(self) -> Any:
        return self.total if self.arithmetic is LOGS else logarithm(self.total)

    @property
    def possible(self) -> bool:
        """Whether the total is above 0, in every row. A safe run in floats always is."""
        return self.arithmetic is not LOGS or bool(np.all(self.total > -np.inf))

    def posterior(self) -> np.ndarray:
        return self.arithmetic.decode(self.arithmetic.divide(self.values[-1], self.total))

    def gradients(self, slots: Iterable[int], log_scale: Any) -> dict[int, Any]:
        """The total's derivative by the factor in each slot, times exp(log_scale), in this run's arithmetic."""
        plan, values, contract = self.plan, self.values, self.arithmetic.contract
        wanted = set(slots)
        on_the_way = set(wanted)
        for slot, step in enumerate(plan.steps, plan.n_leaves):
            if not on_the_way.isdisjoint(step.inputs):
                on_the_way.add(slot)
        gradients = {len(values) - 1: np.asarray(log_scale if self.arithmetic is LOGS else np.exp(log_scale))}
        for slot in sorted(on_the_way, reverse=True):
            if slot < plan.n_leaves:
                break
            gradient = gradients[slot] if slot in wanted else gradients.pop(slot)
            inputs, _, forwards = plan.steps[slot - plan.n_leaves]
            for side, source in enumerate(inputs):
                if source in on_the_way:
                    backwards, found, wanted_letters = _backwards(forwards, side)
                    gradients[source] = contract(backwards, gradient, *[values[s] for s in inputs if s != source])
                    if found != wanted_letters:  # it is the same along an axis that only this factor has
                        spread = aligned(gradients[source], found, wanted_letters)
                        gradients[source] = np.broadcast_to(spread, values[source].shape)
        return gradients

    def beliefs(self, wanted: Sequence[tuple[int, Scope]], log_weights: Any = 0) -> list[np.ndarray]:
        """For each slot and some of its variables, their joint posterior; summed over rows unless ROW is one."""
        gradients = self.gradients([slot for slot, _ in wanted], log_weights - self.log_total)
        contract, decode, scopes = self.arithmetic.contract, self.arithmetic.decode, self.plan.scopes
        return [
            decode(contract(subscripts((scopes[slot],) * 2, kept), self.values[slot], gradients[slot]))
            for slot, kept in wanted
        ]

    def marginals(self) -> dict[int, np.ndarray]:
        """The posterior of each variable that is summed out, read off the step that does so."""
        plan, contract, decode = self.plan, self.arithmetic.contract, self.arithmetic.decode
        sources = {}  # a large step's product is never built, so one of its inputs stands in for it
        for slot, (inputs, summed, _) in enumerate(plan.steps, plan.n_leaves):
            if summed and len(inputs) == 2 and plan.entries[slot] * plan.size(summed) > SMALL_PRODUCT:
                whole = [source for source in inputs if set(summed).issubset(plan.scopes[source])]
                sources[slot] = min(whole, key=plan.entries.__getitem__, default=slot)
            elif summed:
                sources[slot] = slot
        gradients = self.gradients(sources.values(), -self.log_total)
        beliefs = {}
        for slot, source in sources.items():
            inputs, summed, letters = plan.steps[slot - plan.n_leaves]
            if source == slot:
                _, result, summed_letters = split(letters)
                letters = f"{result},{letters.partition('->')[0]}->{summed_letters}"
            else:
                inputs, letters = (source,), subscripts((plan.scopes[source],) * 2, summed)
            joint = decode(contract(letters, gradients[source], *map(self.values.__getitem__, inputs)))
            for variable, others in zip(summed, _other_axes(len(summed)), strict=True):
                beliefs[variable] = np.add.reduce(joint, others) if others else joint
        return beliefs

    def best(self) -> dict[int, Any]:
        """The codes of the maximised variables at the maximum."""
        codes: dict[int, Any] = {ROW: np.arange(len(self.total))} if self.plan.rows else {}
        for slot, choices in reversed(self._choices.items()):
            summed = self.plan.steps[slot - self.plan.n_leaves].summed
            choice = choices[tuple([codes[variable] for variable in self.plan.scopes[slot]])]
            codes.update(zip(summed, np.unravel_index(choice, [self.plan.sizes[v] for v in summed]), strict=True))
        codes.pop(ROW, None)
        return codes


@cache
def _other_axes(n_axes: int) -> list[tuple[int, ...]]:
    return [(*range(axis), *range(axis + 1, n_axes)) for axis in range(n_axes)]


@lru_cache(maxsize=4096)
def _backwards(forwards: str, side: int) -> tuple[str, str, str]:
    """The subscripts for the gradient by one input of a step, the axes that they give, and the input's axes."""
    operands, result, _ = split(forwards)
    sources = ",".join([result, *operands[:side], *operands[side + 1 :]])
    found = "".join([letter for letter in operands[side] if letter in sources])
    return f"{sources}->{found}", found, operands[side]
