"""Variable elimination, compiled by bucket elimination into a plan of tensor contractions.

A plan depends on which variables are observed but not on their values, so it is built once and executed many times,
in any semiring. Constant folding shortens a plan that is used often.
"""

import math
from collections.abc import Iterable, Sequence, Set
from functools import cached_property, lru_cache
from itertools import chain, combinations, count, filterfalse
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from bayeswork.core.errors import TooLargeError
from bayeswork.inference.ordering import find_elimination_order, hoist_sums
from bayeswork.inference.semirings import FLOATS

Scope = tuple[int, ...]

BATCH_AXIS = -1  # a pseudo-variable over the rows of a data set; always last, so that NumPy's inner loops are long
_NOMINAL_BATCH_SIZE = 200  # the length assumed for that axis; a longer one favours contractions that avoid it
MAX_SMALL_PRODUCT = 400  # entries in one einsum over several factors: more save calls, but repeat multiplications
_MAX_OPERANDS = 12  # of such an einsum: more would save calls, but NumPy limits their number
_MAX_AXES = len(ascii_letters)  # np.einsum names axes by letters
# These trade planning time against execution time.
_MAX_FACTORS_TO_SEARCH = 6  # the cheapest pair is sought among at most this many factors,
_MIN_ENTRIES_TO_SEARCH = 2000  # and only if one of them is larger than this
_MAX_RANKED_PRODUCT = 50_000  # for larger products, an order is searched for in place of `ranks`

# Constant folding trades memory, and work done once, for a shorter plan.
_MAX_LOOKUP_ENTRIES = 2**14  # in one lookup table
_MAX_TOTAL_LOOKUP_ENTRIES = 2**17  # in all those of a plan
_MAX_INTERMEDIATE_ENTRIES = 2**19  # in a factor that is built on the way to one
_MAX_LOOKUP_AXES = 24  # in its product, well within the limit of np.einsum
_MIN_SAFE_ENTRY = 1e-150  # two entries above this multiply without underflow


class Factor(NamedTuple):
    """A table with an axis for each variable of its scope. Those given to a plan have entries between 0 and 1."""

    scope: Scope
    table: np.ndarray


class Contraction(NamedTuple):
    """A step of a plan: multiply the factors in the `inputs` slots, sum out `summed`, and fill the next free slot."""

    inputs: tuple[int, ...]  # more than two only if their product is small
    summed: Scope
    subscripts: str  # as for np.einsum


class _Bucket:
    """The factors that are multiplied together when a variable is eliminated."""

    __slots__ = ("children", "inputs", "scope", "size", "summed", "summed_size")
    summed: Scope
    size: int  # of the product
    summed_size: int

    def __init__(self) -> None:
        self.inputs: list[int] = []  # slots
        self.children: list[_Bucket] = []  # the buckets that send their results here
        self.scope: set[int] = set()  # of the product, and of the result once `summed` is set


class Plan:
    """An elimination plan: the contractions that reduce some factors to one factor over `keep`.

    Factors occupy numbered slots, whose scopes are in `scopes`. The leaves come first: the `factors`, a likelihood
    vector for each `weighted` variable, and a factor of ones if the plan is batched or has no other leaf. The result
    of each of the `steps` follows. `families` holds the leaves' scopes before they are reduced by the evidence.

    Parameters
    ----------
    sizes
        Each variable's number of states. A variable is a position in this sequence.
    observed, weighted
        The variables with hard evidence, which are indexed out of the leaves, and those with soft evidence.
    rows
        Roughly how many rows a batched plan will serve, or 0 for a single query with no batch axis.
    maximised, order
        The variables to maximise over after all others are summed out, and those to eliminate first, in that order.
    ranks
        Each variable's position in a default order, which is followed wherever its products are small.
        It cannot be combined with `rows`, `maximised` or `order`.
    pairwise, stepwise
        Multiply even small factors two at a time. `stepwise` also sums out each variable in a step of its own.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        sizes: Sequence[int],
        keep: Scope = (),
        observed: Set[int] = frozenset(),
        weighted: Iterable[int] = (),
        *,
        rows: int = 0,
        maximised: Scope = (),
        order: Scope = (),
        ranks: Sequence[int] | None = None,
        pairwise: bool = False,
        stepwise: bool = False,
    ):
        self.tables, self.weighted = [factor.table for factor in factors], sorted(weighted)
        self.keep, self.observed, self.maximised, self.rows = keep, frozenset(observed), frozenset(maximised), rows
        self.sizes = (*sizes, _NOMINAL_BATCH_SIZE)
        self._get_size, self._stepwise = self.sizes.__getitem__, stepwise
        self._max_small = 0 if rows or pairwise or stepwise else MAX_SMALL_PRODUCT
        self.families = [factor.scope for factor in factors] + [(variable,) for variable in self.weighted]
        batch = (BATCH_AXIS,) if rows else ()
        self.scopes: list[Scope] = []
        self.reduced_leaves: list[int] = []  # those with an observed variable
        for slot, family in enumerate(self.families):
            if observed.isdisjoint(family):
                self.scopes.append(family if slot < len(factors) else family + batch)
            else:
                self.scopes.append((*filterfalse(observed.__contains__, family), *batch))
                self.reduced_leaves.append(slot)
        if rows or not self.scopes:
            self.scopes.append(batch)
        self.n_leaves = len(self.scopes)
        self.steps: list[Contraction] = []
        slots: Sequence[int] = range(self.n_leaves)
        if ranks is not None:
            default_order = sorted(set().union(*self.scopes).difference(keep), key=ranks.__getitem__)
            slots = self._eliminate(slots, default_order, keep, _MAX_RANKED_PRODUCT)
        if slots:
            self._eliminate(slots, self._find_order(slots, order), keep + batch, math.inf)

    def size(self, variables: Iterable[int]) -> int:
        """Return the number of joint states of the variables."""
        return math.prod(map(self._get_size, variables))

    @cached_property
    def factor_sizes(self) -> list[int]:
        """The number of entries in each slot's factor, for one row."""
        get_size = (*self.sizes[:-1], 1).__getitem__
        return [math.prod(map(get_size, scope)) for scope in self.scopes]

    @cached_property
    def product_sizes(self) -> list[int]:
        """The number of entries in each step's full product, for one row. It measures the step's work."""
        results = zip(self.steps, self.factor_sizes[self.n_leaves :], strict=True)
        return [math.prod(map(self.sizes.__getitem__, step.summed), start=size) for step, size in results]

    @cached_property
    def memory(self) -> int:
        """The bytes needed for one row: every result and its gradient, and workspace for the largest factor."""
        return 8 * (2 * sum(self.factor_sizes[self.n_leaves :]) + 2 * max(self.factor_sizes))

    @cached_property
    def product_memory(self) -> int:
        """The bytes needed for one row where products are built in full, as for max-product or in logarithms."""
        return 24 * max(self.product_sizes, default=0)

    def _find_order(self, slots: Sequence[int], first: Scope) -> list[int]:
        scopes = [scope[:-1] if BATCH_AXIS in scope else scope for scope in map(self.scopes.__getitem__, slots)]
        rest = set().union(*scopes).difference(self.keep, first)
        phases = [*([variable] for variable in first), sorted(rest - self.maximised), sorted(rest & self.maximised)]
        order = find_elimination_order(scopes, self.sizes, phases, self.rows or 1)
        if order is None:
            raise too_large_error("a factor over more variables than any memory holds")
        return order if self._stepwise else hoist_sums(order, scopes, self.maximised)

    def _eliminate(self, slots: Sequence[int], order: list[int], result: Scope, max_product: float) -> list[int]:
        """Add the steps of bucket elimination, which puts each factor in the bucket of its earliest variable.

        A bucket whose product exceeds `max_product` entries is deferred, with all later buckets of its variables.
        Return the slots of the factors that then remain, or an empty list if the plan is complete.
        """
        get_size, scopes = self._get_size, self.scopes
        get_rank = self._get_rank = dict(zip([*order, *result], count())).__getitem__
        root = _Bucket()
        buckets = [_Bucket() for _ in order] + [root] * len(result)
        for slot in slots:
            scope = scopes[slot]
            bucket = buckets[min(map(get_rank, scope))] if scope else root
            bucket.inputs.append(slot)
            bucket.scope.update(scope)
        deferred: set[int] = set()
        for variable, bucket in zip(order, buckets, strict=False):
            members = bucket.scope
            bucket.size = math.prod(map(get_size, members))
            if bucket.size > max_product or variable in deferred:
                deferred |= members
                root.inputs += bucket.inputs
                root.children += bucket.children
                continue
            members.remove(variable)
            bucket.summed, bucket.summed_size = (variable,), get_size(variable)
            if bucket.children:
                self._absorb_children(bucket)
            parent = buckets[min(map(get_rank, members))] if members else root
            parent.children.append(bucket)
            parent.scope |= members
        if deferred:
            return [*root.inputs, *map(self._contract_bucket, root.children)]
        root.scope, root.summed, root.size, root.summed_size = set(result), (), self.size(result), 1
        self._absorb_children(root)
        self._contract_bucket(root)
        return []

    def _absorb_children(self, bucket: _Bucket) -> None:
        """Add each child's result to the bucket, or merge the child into it where that saves a step at no cost."""
        inputs = bucket.inputs
        is_only_input = not inputs and len(bucket.children) == 1
        for child in bucket.children:
            size = bucket.size * child.summed_size
            if (
                (is_only_input or (size <= self._max_small and len(inputs) + len(child.inputs) <= _MAX_OPERANDS))
                and len(bucket.scope) + len(summed := bucket.summed + child.summed) <= _MAX_AXES
                and not self._stepwise
                # A maximum and a sum cannot share a step.
                and (
                    not self.maximised
                    or self.maximised.isdisjoint(bucket.summed) == self.maximised.isdisjoint(child.summed)
                )
            ):
                inputs += child.inputs
                bucket.summed, bucket.size = summed, size
                bucket.summed_size *= child.summed_size
            else:
                inputs.append(self._contract_bucket(child))

    def _contract_bucket(self, bucket: _Bucket) -> int:
        """Add the steps for a bucket, and return the slot of its result."""
        inputs, summed = bucket.inputs, bucket.summed
        # One axis order for all factors lets NumPy merge neighbouring axes into one loop.
        result = tuple(sorted(bucket.scope, key=self._get_rank))
        if len(result) + len(summed) > _MAX_AXES:
            raise too_large_error("a factor over more variables than any memory holds")
        if bucket.size <= self._max_small:
            while len(inputs) > _MAX_OPERANDS:
                inputs.append(self._add_product([inputs.pop() for _ in range(_MAX_OPERANDS)]))
        else:
            inputs, summed = self._contract_pairs(inputs, summed)
        if len(inputs) == 1 and self.scopes[inputs[0]] == result:
            return inputs[0]
        return self._add_step(inputs, summed, result)

    def _contract_pairs(self, slots: list[int], summed: Scope) -> tuple[list[int], Scope]:
        """Multiply factors two at a time, cheapest first. Return the one slot left, and the variables still to sum."""
        scopes = self.scopes
        if len(slots) > 2:
            slots.sort(key=self._slot_size, reverse=True)
        while len(slots) > 1:
            is_few = 2 < len(slots) <= _MAX_FACTORS_TO_SEARCH
            if is_few and (self.rows or self._slot_size(slots[0]) > _MIN_ENTRIES_TO_SEARCH):
                pair = min(combinations(slots, 2), key=self._pair_size)
                slots = [slot for slot in slots if slot not in pair]
            else:
                pair = (slots.pop(-2), slots.pop())
            # A matrix product can sum out only the variables that are in both operands.
            shared = set() if self._stepwise else set(summed).intersection(scopes[pair[0]], scopes[pair[1]])
            for slot in slots:
                shared.difference_update(scopes[slot])
                if not shared:
                    break
            slots.append(self._add_product(pair, shared))
            summed = tuple(filterfalse(shared.__contains__, summed))
        return slots, summed

    def _add_product(self, inputs: Sequence[int], summed: Set[int] = frozenset()) -> int:
        result = set().union(*[self.scopes[slot] for slot in inputs]) - summed
        return self._add_step(inputs, tuple(summed), tuple(sorted(result, key=self._get_rank)))

    def _add_step(self, inputs: Sequence[int], summed: Scope, result: Scope) -> int:
        scopes = tuple(map(self.scopes.__getitem__, inputs))
        self.steps.append(Contraction(tuple(inputs), summed, build_subscripts(scopes, result, summed)))
        self.scopes.append(result)
        return len(self.scopes) - 1

    def _slot_size(self, slot: int) -> int:
        return self.size(self.scopes[slot])

    def _pair_size(self, pair: tuple[int, int]) -> int:
        return self.size({*self.scopes[pair[0]], *self.scopes[pair[1]]})


@lru_cache(maxsize=16384)
def build_subscripts(scopes: tuple[Scope, ...], result: Scope, summed: Scope | None = None) -> str:
    """Return the np.einsum subscripts that multiply factors over `scopes` and marginalise onto `result`.

    Letters go to the variables of `result` and then to those of `summed`, which defaults to all the others.
    """
    variables = dict.fromkeys(chain(result, *scopes)) if summed is None else result + summed
    letter = dict(zip(variables, ascii_letters, strict=False)).__getitem__
    return f"{','.join([''.join(map(letter, scope)) for scope in scopes])}->{ascii_letters[: len(result)]}"


def too_large_error(need: str) -> TooLargeError:
    return TooLargeError(f"An exact answer needs {need}. Use `estimate` to sample one instead.")


def check_memory(needed: float, limit: float) -> None:
    if needed > limit:
        raise too_large_error(f"{needed / 1e6:,.4g} MB, and the network's memory_limit is {limit / 1e6:,.4g} MB")


def fold_constants(plan: Plan, memory_limit: float) -> Plan:
    """Return a plan for the same posterior, in which small steps are precomputed for every value of the evidence.

    The plan is unchanged unless both versions fit in memory, so repeating a query never changes whether it is refused.
    """
    if plan.memory > memory_limit:
        return plan
    folded = _precompute_lookups(plan)
    return folded if max(folded.memory, folded.product_memory) <= memory_limit else plan


def _precompute_lookups(plan: Plan) -> Plan:
    if not plan.rows:  # its steps may take many factors each, and pairwise steps fold further
        factors = list(map(Factor, plan.families, plan.tables))
        plan = Plan(factors, plan.sizes[:-1], plan.keep, plan.observed, plan.weighted, pairwise=True)
    scopes = _find_lookup_scopes(plan)
    tables = dict(enumerate(plan.tables))
    for slot in _select_slots_to_fold(plan, scopes):
        inputs = plan.steps[slot - plan.n_leaves].inputs
        if all(source in tables and not _may_underflow(tables[source]) for source in inputs):
            subscripts = build_subscripts(tuple(scopes[source] for source in inputs), scopes[slot])
            tables[slot] = FLOATS.contract(subscripts, *map(tables.pop, inputs))
    # A factor over observed variables alone cancels in the posterior, unless it can be 0.
    constants = [
        Factor(scopes[slot], np.asarray(table, order="C"))
        for slot, table in tables.items()
        if not (plan.observed.issuperset(scopes[slot]) and table.all())
    ]
    return Plan(constants, plan.sizes[:-1], plan.keep, plan.observed, plan.weighted, rows=plan.rows)


def _find_lookup_scopes(plan: Plan) -> dict[int, Scope]:
    """Return the scope, with observed variables included, of each slot that can be precomputed."""
    scopes = dict(enumerate(plan.families[: len(plan.tables)]))
    for slot, step in enumerate(plan.steps, plan.n_leaves):
        if all(source in scopes for source in step.inputs):
            observed = plan.observed.intersection(member for source in step.inputs for member in scopes[source])
            # Observed axes come first, so that a lookup reads contiguous memory.
            scope = (*sorted(observed), *(member for member in plan.scopes[slot] if member != BATCH_AXIS))
            if len(scope + step.summed) <= _MAX_LOOKUP_AXES and plan.size(scope) <= _MAX_INTERMEDIATE_ENTRIES:
                scopes[slot] = scope
    return scopes


def _select_slots_to_fold(plan: Plan, scopes: dict[int, Scope]) -> list[int]:
    """Return the slots of the latest results that are small enough to store, and of every step that they depend on."""
    selected: set[int] = set()
    budget = _MAX_TOTAL_LOOKUP_ENTRIES
    for slot in reversed(range(plan.n_leaves, len(plan.scopes))):
        if slot not in selected and slot in scopes and plan.size(scopes[slot]) <= min(budget, _MAX_LOOKUP_ENTRIES):
            selected.add(slot)
            budget -= plan.size(scopes[slot])
        if slot in selected:
            selected.update(plan.steps[slot - plan.n_leaves].inputs)
    return sorted(slot for slot in selected if slot >= plan.n_leaves)


def _may_underflow(table: np.ndarray) -> bool:
    return bool(((table > 0) & (table < _MIN_SAFE_ENTRY)).any())
