"""A plan: which tables to take, and the pairwise contractions that combine them."""

import math
from collections.abc import Iterable, Sequence, Set
from functools import cached_property, lru_cache
from itertools import chain, combinations
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from bayeswork.inference.ordering import elimination_order
from bayeswork.model.errors import TooLargeError

Scope = tuple[int, ...]
Sizes = Sequence[int]

ROW = -1  # the axis over a table of cases: always last, so that NumPy's inner loops are long
_TYPICAL_ROWS = 200
_MOST_FACTORS_TO_PAIR = 6
_WORTH_PAIRING = 2000


class Factor(NamedTuple):
    """A table with an axis for each variable of the scope. No entry is negative or above 1."""

    scope: Scope
    table: np.ndarray


class Contraction(NamedTuple):
    """One or two factors multiplied, with `summed` then removed. The result takes the next free slot."""

    inputs: tuple[int, ...]
    summed: Scope
    subscripts: str  # as for np.einsum


class Plan:
    """How to reduce factors to one factor over `keep`, whatever the evidence's values.

    A variable is a position in `sizes`. Factors sit in numbered slots. The leaves come first: the given
    `factors`, a vector of weights for each variable in `weighted`, and a factor of
    ones if there are `rows` or no other leaves.
    `rows` is roughly how many cases the plan will serve, or 0 for one set of findings with no row axis.
    `observed` variables are indexed out of the leaves. `last` are eliminated after all others.

    A `stepwise` plan follows `order` and then its own choice, and sums each variable in a step of its own.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        sizes: Sizes,
        keep: Scope = (),
        observed: Set[int] = frozenset(),
        weighted: Iterable[int] = (),
        *,
        rows: int = 0,
        last: Scope = (),
        order: Scope = (),
        stepwise: bool = False,
    ):
        self.tables, self.weighted = [factor.table for factor in factors], sorted(weighted)
        self.keep, self.observed, self.last, self.rows = keep, frozenset(observed), frozenset(last), rows
        self.sizes = (*sizes, _TYPICAL_ROWS)
        self.families = [factor.scope for factor in factors]
        self.families += [(variable,) for variable in self.weighted]
        row = (ROW,) if rows else ()
        self.scopes: list[Scope] = []
        self.indexed: list[int] = []  # the leaves that hold an observed variable
        for slot, family in enumerate(self.families):
            if observed.isdisjoint(family):
                self.scopes.append(family if slot < len(factors) else family + row)
            else:
                self.scopes.append(tuple([member for member in family if member not in observed]) + row)
                self.indexed.append(slot)
        if rows or not self.scopes:
            self.scopes.append(row)
        self.n_leaves = len(self.scopes)
        self.steps: list[Contraction] = []
        self._holders: dict[int, set[int]] = {}
        for slot, scope in enumerate(self.scopes):
            for variable in scope:
                self._holders.setdefault(variable, set()).add(slot)
        self._contract(order, stepwise, keep + row)

    def _contract(self, order: Scope, stepwise: bool, result: Scope) -> None:
        free = self._holders.keys() - {*result, *order}
        early, late = free - self.last, free & self.last
        phases = [*([variable] for variable in order), sorted(early), sorted(late)]
        scopes = [scope[:-1] if ROW in scope else scope for scope in self.scopes] if self.rows else self.scopes
        chosen = elimination_order(scopes, self.sizes, phases, self.rows or 1)
        if chosen is None:
            raise too_large("a table over more variables than any memory holds")
        self._rank = {variable: rank for rank, variable in enumerate([*chosen, *result])}
        self._unused = set(range(self.n_leaves))
        for variable in chosen:
            if variable in self._holders:
                slots = sorted(self._holders[variable])
                slot = self._multiply(slots, set() if stepwise else late if variable in late else early)
                if variable in self._holders:
                    self._add((slot,), {variable})
        self._multiply(sorted(self._unused), set())
        if self.scopes[-1] != result:
            self._add((len(self.scopes) - 1,), set())

    def _multiply(self, slots: list[int], summable: Set[int]) -> int:
        """Multiply factors two at a time, the cheapest first, and give the slot of their product."""
        if len(slots) > 2:
            slots.sort(key=self._typical_size, reverse=True)
        while len(slots) > 1:
            if 2 < len(slots) <= _MOST_FACTORS_TO_PAIR and (self.rows or self._typical_size(slots[0]) > _WORTH_PAIRING):
                pair = min(combinations(slots, 2), key=self._product_size)
                slots = [slot for slot in slots if slot not in pair]
            else:
                pair = (slots.pop(), slots.pop())
            slots.append(self._add(pair, summable))
        return slots[0]

    def size(self, variables: Iterable[int]) -> int:
        """The number of combinations of the variables' states."""
        return math.prod(map(self.sizes.__getitem__, variables))

    def _typical_size(self, slot: int) -> int:
        return math.prod(map(self.sizes.__getitem__, self.scopes[slot]))

    def _product_size(self, pair: tuple[int, int]) -> int:
        return math.prod(map(self.sizes.__getitem__, {*self.scopes[pair[0]], *self.scopes[pair[1]]}))

    def _add(self, inputs: tuple[int, ...], summable: Set[int]) -> int:
        """Add a step, which sums out the summable variables that all its inputs, and no others, hold."""
        slot = len(self.scopes)
        scopes = tuple(map(self.scopes.__getitem__, inputs))
        kept, summed = [], []
        for variable in {*scopes[0], *scopes[-1]}:
            holders = self._holders[variable]
            if variable in summable and len(holders) == len(inputs) and holders.issuperset(inputs):
                summed.append(variable)
                del self._holders[variable]
            else:
                kept.append(variable)
                holders.difference_update(inputs)
                holders.add(slot)
        if len(kept) + len(summed) > len(ascii_letters):
            raise too_large("a table over more variables than any memory holds")
        # One axis order for all factors lets NumPy merge neighbouring axes into one loop.
        kept.sort(key=self._rank.__getitem__)
        summed.sort(key=scopes[0].index)
        self.scopes.append(tuple(kept))
        self.steps.append(Contraction(inputs, tuple(summed), subscripts(scopes, self.scopes[slot])))
        self._unused.difference_update(inputs)
        self._unused.add(slot)
        return slot

    @cached_property
    def entries(self) -> list[int]:
        """The size of the factor in each slot, for one row."""
        size_of = (*self.sizes[:-1], 1).__getitem__
        return [math.prod(map(size_of, scope)) for scope in self.scopes]

    @cached_property
    def products(self) -> list[int]:
        """The size of each step's product before anything is summed, for one row: its work."""
        results = zip(self.steps, self.entries[self.n_leaves :], strict=True)
        return [math.prod(map(self.sizes.__getitem__, step.summed), start=size) for step, size in results]

    @cached_property
    def memory(self) -> int:
        """Bytes for one row: every factor and its gradient, and working room for the largest step."""
        return 8 * (2 * sum(self.entries[self.n_leaves :]) + 2 * max(self.entries))

    @cached_property
    def joined_memory(self) -> int:
        """Bytes for one row where a step's whole product is built, as for a maximum or in logarithms."""
        return 24 * max(self.products, default=0)

    @cached_property
    def smallest_holder(self) -> dict[int, int]:
        """For each variable, the slot of the smallest factor that holds it."""
        slots = sorted(range(len(self.scopes)), key=self.entries.__getitem__, reverse=True)
        return {variable: slot for slot in slots for variable in self.scopes[slot]}


def too_large(need: str) -> TooLargeError:
    return TooLargeError(f"An exact answer needs {need}. Use `estimate` to sample one instead.")


def check_memory(needed: float, limit: float) -> None:
    if needed > limit:
        raise too_large(f"{needed / 1e6:,.4g} MB, and the network's memory_limit is {limit / 1e6:,.4g} MB")


@lru_cache(maxsize=16384)
def subscripts(scopes: tuple[Scope, ...], result: Scope) -> str:
    """The np.einsum subscripts that multiply factors over `scopes` and sum them down to `result`."""
    letter = dict(zip(dict.fromkeys(chain(*scopes)), ascii_letters, strict=False)).__getitem__
    return f"{','.join([''.join(map(letter, scope)) for scope in scopes])}->{''.join(map(letter, result))}"
