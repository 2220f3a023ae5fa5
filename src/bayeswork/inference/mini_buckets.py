"""A rough posterior that can be sampled: variable elimination, with each product that is too large cut into parts.

Explanations of the findings may compete, or need many rare causes together. No guide to one variable at a time
finds those. Elimination does, and it stays exact wherever the network is narrow.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from bayeswork.inference.arithmetic import aligned, from_logs, normalised
from bayeswork.inference.plan import Factor, Scope
from bayeswork.inference.run import flat_position
from bayeswork.inference.sampling import draw
from bayeswork.model.evidence import Columns, code_type

# A product may have this many entries, or a few times as many as the variable's largest table.
_MOST_ENTRIES, _MOST_GROWTH = 4096, 4
_MOST_AXES = 32
_ENTRIES_AT_ONCE = 2**20


class _Conditional(NamedTuple):
    """A variable's distribution in a run of samples, as a row of the table for each."""

    variable: int
    samples: slice
    table: np.ndarray
    rows: np.ndarray


class MiniBuckets:
    """A distribution close to the product of some factors, given in logarithms, and above 0 wherever that is."""

    def __init__(self, factors: dict[Scope, np.ndarray], sizes: Sequence[int]):
        self._sizes = sizes
        self._parts: dict[int, list[Factor]] = {}  # in order of elimination; the variable's own axis is last
        self._whole: dict[int, np.ndarray] = {}  # the conditional table of each variable that has a single part
        self._waiting: dict[int, dict[int, Factor]] = {}  # the factors that hold each variable, by number
        self._numbers = count()
        for scope, logs in factors.items():
            self._add(Factor(scope, logs))
        self._room = {
            variable: max(_MOST_ENTRIES, _MOST_GROWTH * max(logs.size for _, logs in held.values()))
            for variable, held in self._waiting.items()
        }
        queue = sorted((self._cost(variable), variable) for variable in self._waiting)
        while queue:
            cost, variable = heapq.heappop(queue)
            if (now := self._cost(variable)) > cost:
                heapq.heappush(queue, (now, variable))
            else:
                self._eliminate(variable)

    def _add(self, factor: Factor) -> None:
        number = next(self._numbers)
        for variable in factor.scope:
            self._waiting.setdefault(variable, {})[number] = factor

    def _size(self, variables: set[int]) -> int:
        return math.prod(self._sizes[variable] for variable in variables)

    def _cost(self, variable: int) -> int:
        return self._size({member for scope, _ in self._waiting[variable].values() for member in scope})

    def _eliminate(self, variable: int) -> None:
        factors = dict(self._waiting[variable])
        for number, (scope, _) in factors.items():
            for member in scope:
                del self._waiting[member][number]
        self._parts[variable] = parts = self._multiplied(list(factors.values()), variable)
        if len(parts) == 1:
            self._whole[variable] = normalised(from_logs(parts[0].table))
        # Each part is summed alone, with what the others say of the variable standing in for them.
        votes = [np.logaddexp.reduce(logs.reshape(-1, self._sizes[variable])) for _, logs in parts]
        for place, (scope, logs) in enumerate(parts):
            others = sum(votes[:place] + votes[place + 1 :])
            self._add(Factor(scope[:-1], np.logaddexp.reduce(logs + others, axis=-1)))

    def _multiplied(self, factors: list[Factor], variable: int) -> list[Factor]:
        """The factors in a few products: each, from the largest down, joins the first that has room."""
        parts: list[Factor] = []
        for factor in sorted(factors, key=lambda factor: -factor.table.size):
            for place, part in enumerate(parts):
                members = {*part.scope, *factor.scope}
                if self._size(members) <= max(self._room[variable], part.table.size) and len(members) <= _MOST_AXES:
                    parts[place] = _product([part, factor], variable)
                    break
            else:
                parts.append(_product([factor], variable))
        return parts

    def draw(self, n_samples: int, rng: np.random.Generator) -> Columns:
        codes = {variable: np.empty(n_samples, code_type(self._sizes[variable])) for variable in self._parts}
        for variable, samples, table, rows in self._conditionals(codes, n_samples):
            codes[variable][samples] = draw(table, rows, samples.stop - samples.start, rng)
        return codes

    def log_probabilities(self, codes: Columns, n_samples: int) -> np.ndarray:
        total = np.zeros(n_samples)
        with np.errstate(divide="ignore"):
            for variable, samples, table, rows in self._conditionals(codes, n_samples):
                total[samples] += np.log(table.take(rows * self._sizes[variable] + codes[variable][samples]))
        return total

    def _conditionals(self, codes: Columns, n_samples: int) -> Iterator[_Conditional]:
        """Each variable's distribution given the codes of those that came before it."""
        for variable, parts in reversed(self._parts.items()):
            if variable in self._whole:
                rows = flat_position(parts[0].scope[:-1], self._sizes, codes)
                yield _Conditional(variable, slice(0, n_samples), self._whole[variable], rows)
                continue
            size = self._sizes[variable]
            step = math.ceil(_ENTRIES_AT_ONCE / size)
            for start in range(0, n_samples, step):
                samples = slice(start, min(start + step, n_samples))
                scores = np.zeros((samples.stop - start, size), order="F")  # in which rows are summed quickly
                for scope, logs in parts:
                    rows = flat_position(scope[:-1], self._sizes, {v: codes[v][samples] for v in scope[:-1]})
                    scores += logs.reshape(-1, size).take(rows, axis=0)
                yield _Conditional(variable, samples, normalised(from_logs(scores)), np.arange(len(scores)))


def _product(factors: list[Factor], last: int) -> Factor:
    """The product of the factors, with one variable's axis last."""
    members = (*sorted({member for scope, _ in factors for member in scope} - {last}), last)
    total = np.zeros(())
    for scope, logs in factors:
        total = total + aligned(logs, scope, members)
    return Factor(members, np.ascontiguousarray(total))
