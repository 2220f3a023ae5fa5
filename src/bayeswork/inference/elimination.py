"""A plan: which tables to take, and the contractions that combine them.

Doing in advance, for a posterior that is asked again and again, the steps that a lookup can replace.
"""

import math
from collections.abc import Iterable, Sequence, Set
from functools import cached_property, lru_cache
from itertools import chain, combinations, count, filterfalse
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from bayeswork.core.errors import TooLargeError
from bayeswork.inference.ordering import elimination_order, with_early_sums
from bayeswork.inference.semirings import FLOATS

Scope = tuple[int, ...]
Sizes = Sequence[int]

ROW = -1  # the axis over a table of cases: always last, so that NumPy's inner loops are long
_TYPICAL_ROWS = 200
_MOST_FACTORS_TO_PAIR = 6
_WORTH_PAIRING = 2000
# Up to this many entries, one call on several factors is quicker than a call for each pair.
SMALL_PRODUCT = 400
_MOST_INPUTS = 12
_MOST_AXES = len(ascii_letters)  # np.einsum names axes by letters
_WORTH_A_SEARCH = 50_000  # entries in one product


class Factor(NamedTuple):
    """A table with an axis for each variable of the scope. No entry is negative or above 1."""

    scope: Scope
    table: np.ndarray


class Contraction(NamedTuple):
    """Factors multiplied, with `summed` then removed. The result takes the next free slot.

    Only small factors are taken more than two at a time.
    """

    inputs: tuple[int, ...]
    summed: Scope
    subscripts: str  # as for np.einsum


class _Bucket:
    """Factors that wait for one variable's turn. At the turn, `summed` leaves the `members` of their product."""

    __slots__ = ("earlier", "inputs", "members", "size", "summed", "summed_size")
    summed: Scope
    size: int  # of the product
    summed_size: int

    def __init__(self) -> None:
        self.inputs: list[int] = []
        self.earlier: list[_Bucket] = []  # whose results belong here
        self.members: set[int] = set()


class Plan:
    """How to reduce factors to one factor over `keep`, whatever the evidence's values.

    A variable is a position in `sizes`. Factors sit in numbered slots. The leaves come first: the given
    `factors`, a vector of weights for each variable in `weighted`, and a factor of
    ones if there are `rows` or no other leaves.
    `rows` is roughly how many cases the plan will serve, or 0 for one set of findings with no row axis.
    `observed` variables are indexed out of the leaves. `last` are eliminated after all others.

    `ranks` gives each variable's place in an order that serves wherever it is cheap; the rest is searched.
    It does not go with `rows`, `last` or `order`.
    A `pairwise` plan takes even small factors two at a time.
    A `stepwise` plan also follows `order` and then its own choice, and sums each variable in a step of its own.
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
        ranks: Sequence[int] | None = None,
        pairwise: bool = False,
        stepwise: bool = False,
    ):
        self.tables, self.weighted = [factor.table for factor in factors], sorted(weighted)
        self.keep, self.observed, self.last, self.rows = keep, frozenset(observed), frozenset(last), rows
        self.sizes = (*sizes, _TYPICAL_ROWS)
        self._size_of, self._stepwise = self.sizes.__getitem__, stepwise
        self._small = 0 if rows or pairwise or stepwise else SMALL_PRODUCT
        self.families = [factor.scope for factor in factors] + [(variable,) for variable in self.weighted]
        row = (ROW,) if rows else ()
        self.scopes: list[Scope] = []
        self.indexed: list[int] = []  # the leaves that hold an observed variable
        for slot, family in enumerate(self.families):
            if observed.isdisjoint(family):
                self.scopes.append(family if slot < len(factors) else family + row)
            else:
                self.scopes.append((*filterfalse(observed.__contains__, family), *row))
                self.indexed.append(slot)
        if rows or not self.scopes:
            self.scopes.append(row)
        self.n_leaves = len(self.scopes)
        self.steps: list[Contraction] = []
        slots: Sequence[int] = range(self.n_leaves)
        if ranks is not None:
            usual = sorted(set().union(*self.scopes).difference(keep), key=ranks.__getitem__)
            slots = self._eliminate(slots, usual, keep, _WORTH_A_SEARCH)
        if slots:
            self._eliminate(slots, self._searched_order(slots, order), keep + row, math.inf)

    def _searched_order(self, slots: Sequence[int], first: Scope) -> list[int]:
        scopes = [scope[:-1] if ROW in scope else scope for scope in map(self.scopes.__getitem__, slots)]
        rest = set().union(*scopes).difference(self.keep, first)
        phases = [*([variable] for variable in first), sorted(rest - self.last), sorted(rest & self.last)]
        order = elimination_order(scopes, self.sizes, phases, self.rows or 1)
        if order is None:
            raise too_large("a table over more variables than any memory holds")
        return order if self._stepwise else with_early_sums(order, scopes, self.last)

    def _eliminate(self, slots: Sequence[int], order: list[int], result: Scope, largest: float) -> list[int]:
        """Add the steps that sum the variables out of these factors in turn, and give the factors that are left.

        Each factor waits for the turn of its earliest variable, or for a last turn that gives the result.
        None is left, unless a turn is put off because its product has more than `largest` entries.
        """
        size_of, scopes = self._size_of, self.scopes
        turn_of = self._turn_of = dict(zip([*order, *result], count())).__getitem__
        final = _Bucket()
        buckets = [_Bucket() for _ in order] + [final] * len(result)
        for slot in slots:
            scope = scopes[slot]
            bucket = buckets[min(map(turn_of, scope))] if scope else final
            bucket.inputs.append(slot)
            bucket.members.update(scope)
        put_off: set[int] = set()
        for variable, bucket in zip(order, buckets, strict=False):
            members = bucket.members
            bucket.size = math.prod(map(size_of, members))
            if bucket.size > largest or variable in put_off:
                put_off |= members
                final.inputs += bucket.inputs
                final.earlier += bucket.earlier
                continue
            members.remove(variable)
            bucket.summed, bucket.summed_size = (variable,), size_of(variable)
            if bucket.earlier:
                self._take_in(bucket)
            later = buckets[min(map(turn_of, members))] if members else final
            later.earlier.append(bucket)
            later.members |= members
        if put_off:
            return [*final.inputs, *map(self._contract, final.earlier)]
        final.members, final.summed, final.size, final.summed_size = set(result), (), self.size(result), 1
        self._take_in(final)
        self._contract(final)
        return []

    def _take_in(self, bucket: _Bucket) -> None:
        """Give the bucket each earlier one's result or, where that saves a step at no cost, its factors."""
        inputs = bucket.inputs
        is_alone = not inputs and len(bucket.earlier) == 1
        for other in bucket.earlier:
            size = bucket.size * other.summed_size
            if (
                (is_alone or (size <= self._small and len(inputs) + len(other.inputs) <= _MOST_INPUTS))
                and len(bucket.members) + len(summed := bucket.summed + other.summed) <= _MOST_AXES
                and not self._stepwise
                and (not self.last or self._same_phase(bucket, other))
            ):
                inputs += other.inputs
                bucket.summed, bucket.size = summed, size
                bucket.summed_size *= other.summed_size
            else:
                inputs.append(self._contract(other))

    def _same_phase(self, bucket: _Bucket, other: _Bucket) -> bool:
        """A maximum and a sum cannot share a step."""
        return self.last.isdisjoint(bucket.summed) == self.last.isdisjoint(other.summed)

    def _contract(self, bucket: _Bucket) -> int:
        """Add the steps for a bucket, and give the slot of its result."""
        inputs, summed = bucket.inputs, bucket.summed
        # One axis order for all factors lets NumPy merge neighbouring axes into one loop.
        kept = tuple(sorted(bucket.members, key=self._turn_of))
        if len(kept) + len(summed) > _MOST_AXES:
            raise too_large("a table over more variables than any memory holds")
        if bucket.size <= self._small:
            while len(inputs) > _MOST_INPUTS:
                inputs.append(self._product([inputs.pop() for _ in range(_MOST_INPUTS)]))
        else:
            inputs, summed = self._paired(inputs, summed)
        if len(inputs) == 1 and self.scopes[inputs[0]] == kept:
            return inputs[0]
        return self._add(inputs, summed, kept)

    def _paired(self, slots: list[int], summed: Scope) -> tuple[list[int], Scope]:
        """Multiply factors two at a time, the cheapest first. Give the one that is left, and what is still to sum."""
        scopes = self.scopes
        if len(slots) > 2:
            slots.sort(key=self._typical_size, reverse=True)
        while len(slots) > 1:
            if 2 < len(slots) <= _MOST_FACTORS_TO_PAIR and (self.rows or self._typical_size(slots[0]) > _WORTH_PAIRING):
                pair = min(combinations(slots, 2), key=self._product_size)
                slots = [slot for slot in slots if slot not in pair]
            else:
                pair = (slots.pop(-2), slots.pop())
            # As a product of matrices, a pair can sum out only what both hold.
            shared = set() if self._stepwise else set(summed).intersection(scopes[pair[0]], scopes[pair[1]])
            for slot in slots:
                shared.difference_update(scopes[slot])
                if not shared:
                    break
            slots.append(self._product(pair, shared))
            summed = tuple(filterfalse(shared.__contains__, summed))
        return slots, summed

    def _product(self, inputs: Sequence[int], summed: Set[int] = frozenset()) -> int:
        kept = set().union(*[self.scopes[slot] for slot in inputs]) - summed
        return self._add(inputs, tuple(summed), tuple(sorted(kept, key=self._turn_of)))

    def _add(self, inputs: Sequence[int], summed: Scope, kept: Scope) -> int:
        scopes = tuple(map(self.scopes.__getitem__, inputs))
        self.steps.append(Contraction(tuple(inputs), summed, subscripts(scopes, kept, summed)))
        self.scopes.append(kept)
        return len(self.scopes) - 1

    def size(self, variables: Iterable[int]) -> int:
        """The number of combinations of the variables' states."""
        return math.prod(map(self._size_of, variables))

    def _typical_size(self, slot: int) -> int:
        return self.size(self.scopes[slot])

    def _product_size(self, pair: tuple[int, int]) -> int:
        return self.size({*self.scopes[pair[0]], *self.scopes[pair[1]]})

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


def too_large(need: str) -> TooLargeError:
    return TooLargeError(f"An exact answer needs {need}. Use `estimate` to sample one instead.")


def check_memory(needed: float, limit: float) -> None:
    if needed > limit:
        raise too_large(f"{needed / 1e6:,.4g} MB, and the network's memory_limit is {limit / 1e6:,.4g} MB")


@lru_cache(maxsize=16384)
def subscripts(scopes: tuple[Scope, ...], result: Scope, summed: Scope | None = None) -> str:
    """The np.einsum subscripts that multiply factors over `scopes` and sum them down to `result`.

    Letters go to the result's variables and then to the `summed` ones, which may be left to follow from the rest.
    """
    variables = dict.fromkeys(chain(result, *scopes)) if summed is None else result + summed
    letter = dict(zip(variables, ascii_letters, strict=False)).__getitem__
    return f"{','.join([''.join(map(letter, scope)) for scope in scopes])}->{ascii_letters[: len(result)]}"


_MOST_ENTRIES = 2**14  # in a table that is kept
_MOST_ENTRIES_IN_ALL = 2**17
_MOST_ENTRIES_ON_THE_WAY = 2**19
_MAX_LOOKUP_AXES = 24
_SMALLEST_SAFE = 1e-150  # two entries above this multiply without underflow


def folded(plan: Plan, memory_limit: float) -> Plan:
    """A plan with the same posterior, in which small parts are tables over the observed values that they use.

    It is the plan itself unless both fit in memory, so that asking again never changes what is refused.
    """
    if plan.memory > memory_limit:
        return plan
    shorter = _with_lookups(plan)
    return shorter if max(shorter.memory, shorter.joined_memory) <= memory_limit else plan


def _with_lookups(plan: Plan) -> Plan:
    if not plan.rows:  # its steps may each take many factors, and pairs fold further
        factors = list(map(Factor, plan.families, plan.tables))
        plan = Plan(factors, plan.sizes[:-1], plan.keep, plan.observed, plan.weighted, pairwise=True)
    families = _families(plan)
    tables = dict(enumerate(plan.tables))
    for slot in _worth_running(plan, families):
        inputs = plan.steps[slot - plan.n_leaves].inputs
        if all(source in tables and _is_safe(tables[source]) for source in inputs):
            letters = subscripts(tuple(families[source] for source in inputs), families[slot])
            tables[slot] = FLOATS.contract(letters, *map(tables.pop, inputs))
    # A factor over observed variables alone only scales the answer, unless it can be 0.
    constants = [
        Factor(families[slot], np.asarray(table, order="C"))
        for slot, table in tables.items()
        if not (plan.observed.issuperset(families[slot]) and table.all())
    ]
    return Plan(constants, plan.sizes[:-1], plan.keep, plan.observed, plan.weighted, rows=plan.rows)


def _families(plan: Plan) -> dict[int, Scope]:
    """The axes of each slot that can be computed for all observed values at once."""
    families = dict(enumerate(plan.families[: len(plan.tables)]))
    for slot, step in enumerate(plan.steps, plan.n_leaves):
        if all(source in families for source in step.inputs):
            observed = plan.observed.intersection(member for source in step.inputs for member in families[source])
            # Observed axes come first, so that a lookup gives one block of memory.
            family = (*sorted(observed), *(member for member in plan.scopes[slot] if member != ROW))
            if len(family + step.summed) <= _MAX_LOOKUP_AXES and plan.size(family) <= _MOST_ENTRIES_ON_THE_WAY:
                families[slot] = family
    return families


def _worth_running(plan: Plan, families: dict[int, Scope]) -> list[int]:
    """The slots of the last small results, and of all the steps that lead to them."""
    chosen: set[int] = set()
    room = _MOST_ENTRIES_IN_ALL
    for slot in reversed(range(plan.n_leaves, len(plan.scopes))):
        if slot not in chosen and slot in families and plan.size(families[slot]) <= min(room, _MOST_ENTRIES):
            chosen.add(slot)
            room -= plan.size(families[slot])
        if slot in chosen:
            chosen.update(plan.steps[slot - plan.n_leaves].inputs)
    return sorted(slot for slot in chosen if slot >= plan.n_leaves)


def _is_safe(table: np.ndarray) -> bool:
    return not ((table > 0) & (table < _SMALLEST_SAFE)).any()
