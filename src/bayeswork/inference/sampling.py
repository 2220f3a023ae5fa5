"""A rough posterior that can be sampled: variable elimination, with each product that is too large cut into parts.

Explanations of the findings may compete, or need many rare causes together. No guide to one variable at a time
finds those. Elimination does, and it stays exact wherever the network is narrow.

Drawing samples with the findings fixed, and weighing them.

Gibbs sampling, with many chains side by side.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bayeswork.core.codes import Columns, code_type, indicator
from bayeswork.core.errors import BayesworkError
from bayeswork.inference.elimination import Factor, Scope
from bayeswork.inference.execution import flat_position, observed_part
from bayeswork.inference.semirings import aligned, from_logs, logarithm, normalised
from bayeswork.network.evidence import Evidence
from bayeswork.network.model import Model

Seed: TypeAlias = int | np.random.Generator | None


def generator(seed: Seed) -> np.random.Generator:
    """A private source of random numbers."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise BayesworkError(f"A seed is a whole number from 0 up, or a NumPy Generator, not {seed!r}") from None


def draw(weights: np.ndarray, rows: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """A code for each sample, in proportion to its row of `weights`, which is taken flat."""
    size = weights.shape[-1]
    cumulative = weights.reshape(-1, size).cumsum(axis=1)
    with np.errstate(invalid="ignore"):  # a row of zeros is never drawn from
        cumulative /= cumulative[:, -1:]
    uniform = rng.random(count)
    start = rows * size
    codes = np.zeros(count, code_type(size))
    # A binary search of all the rows at once, for the first running total above the uniform number.
    while size > 1:
        half = size // 2
        beyond = cumulative.ravel()[half - 1 :].take(start) <= uniform
        step = beyond * codes.dtype.type(half)
        codes += step
        size -= half
        if size > 1:
            start = start + step
    return codes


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


# Of the samples of an exploring proposal: from the tables, flatter ones, uniform ones, and two guided sets.
_EXPLORING_SHARES = np.array([0.3, 0.1, 0.1, 0.4, 0.1])
_ROUGH_SHARE = 0.3  # of all the samples, where some come from a rough posterior


class Problem:
    """`variables` are the targets, the findings and their ancestors, parents first."""

    def __init__(self, model: Model, evidence: Evidence, variables: Sequence[int]):
        self.model, self.evidence, self.variables = model, evidence, variables
        self.unobserved = [variable for variable in variables if variable not in evidence.hard]
        self._findings = self.log_factors(evidence.hard)

    def log_factors(self, owners: Iterable[int]) -> dict[Scope, np.ndarray]:
        """The logarithms of these variables' tables and of the soft evidence, added up by their unobserved scope."""
        model, hard = self.model, self.evidence.hard
        pieces = [Factor((variable,), likelihoods) for variable, likelihoods in self.evidence.soft.items()]
        pieces += [Factor(model.families[owner], model.tables[owner]) for owner in owners]
        logs: dict[Scope, np.ndarray] = {}
        for family, table in pieces:
            scope = tuple(member for member in family if member not in hard)
            logs[scope] = logs.get(scope, 0) + logarithm(table[observed_part(family, hard)])
        return logs

    def log_likelihoods(self, codes: Columns) -> np.ndarray:
        """The probability of the findings given each sample: its weight in a textbook."""
        total = np.zeros(len(next(iter(codes.values()))))
        for scope, logs in self._findings.items():
            total += logs.take(flat_position(scope, self.model.sizes, codes))
        return total


class Proposal:
    """A mixture of sets of tables, of which the first is the network's own. Each sample uses one set.

    If there is a `rough` posterior, a share of the samples comes from it instead.
    """

    def __init__(
        self, problem: Problem, shares: np.ndarray, tables: dict[int, np.ndarray], rough: MiniBuckets | None = None
    ):
        self._problem, self._shares, self._rough = problem, shares, rough
        self._tables = tables  # each has an axis over the sets, then those of the variable's own table
        self._logs = {variable: logarithm(sets).reshape(len(shares), -1) for variable, sets in tables.items()}

    @classmethod
    def plain(cls, problem: Problem) -> "Proposal":
        """The network's tables alone, as a textbook's likelihood weighting uses them."""
        return cls(problem, np.ones(1), {v: problem.model.tables[v][None] for v in problem.unobserved})

    @classmethod
    def exploring(cls, problem: Problem, *, thorough: bool) -> "Proposal":
        """Tables that also reach rare explanations of the findings.

        Plain samples may never draw a rare cause, and then their weights look even while the answer is wrong.
        So some tables are moved towards uniform, and some towards the states that would explain the findings.
        A `thorough` proposal also finds explanations that only show when variables are taken together.
        """
        model = problem.model
        uniform_beliefs = {variable: normalised(np.ones(model.sizes[variable])) for variable in problem.variables}
        guides = [_support(problem, _prior_beliefs(problem)), _support(problem, uniform_beliefs)]
        surprise = 2 / (len(problem.unobserved) + 2)  # a couple of surprises in each sample
        tables = {}
        for variable in problem.unobserved:
            table = model.tables[variable]
            uniform = normalised((table > 0).astype(float))
            guided = [normalised(from_logs(logarithm(table) + guide[variable])) for guide in guides]
            tables[variable] = np.stack([table, (1 - surprise) * table + surprise * uniform, uniform, *guided])
        rough = MiniBuckets(problem.log_factors(problem.variables), model.sizes) if thorough else None
        return cls(problem, _EXPLORING_SHARES, tables, rough)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Columns, np.ndarray]:
        """The samples, and which set of tables each came from."""
        model, evidence = self._problem.model, self._problem.evidence
        source = draw(self._shares, 0, count, rng).astype(np.intp)
        codes: Columns = {}
        for variable in self._problem.variables:
            if variable in evidence.hard:
                codes[variable] = np.full(count, evidence.hard[variable], code_type(model.sizes[variable]))
            else:
                parents = model.parents[variable]
                rows = source * model.size(parents) + flat_position(parents, model.sizes, codes)
                codes[variable] = draw(self._tables[variable], rows, count, rng)
        if self._rough:
            replaced = np.flatnonzero(rng.random(count) < _ROUGH_SHARE)
            source[replaced] = len(self._shares)
            for variable, column in self._rough.draw(len(replaced), rng).items():
                codes[variable][replaced] = column
        return codes, source

    def log_weights(self, codes: Columns) -> np.ndarray:
        """Each sample's probability with the findings, over its probability in the mixture."""
        model = self._problem.model
        by_set = np.zeros((len(self._shares), len(next(iter(codes.values())))))
        for variable, logs in self._logs.items():
            by_set += logs.take(flat_position(model.families[variable], model.sizes, codes), axis=1)
        mixture = np.logaddexp.reduce(np.log(self._shares)[:, None] + by_set)
        if self._rough:
            rough = self._rough.log_probabilities(codes, len(mixture))
            mixture = np.logaddexp(np.log(1 - _ROUGH_SHARE) + mixture, np.log(_ROUGH_SHARE) + rough)
        return by_set[0] - mixture + self._problem.log_likelihoods(codes)


def _prior_beliefs(problem: Problem) -> dict[int, np.ndarray]:
    """Each variable's distribution given the findings above it, as if its parents were independent."""
    model, evidence, variables = problem.model, problem.evidence, problem.variables
    beliefs: dict[int, np.ndarray] = {}
    for variable in variables:
        if variable in evidence.hard:
            beliefs[variable] = indicator(model.sizes[variable], evidence.hard[variable])
        else:
            parents = [beliefs[parent] for parent in model.parents[variable]]
            beliefs[variable] = normalised(_averaged(model.tables[variable], parents))
    return beliefs


def _support(problem: Problem, beliefs: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """Roughly, the log likelihood of the findings below each state, with other parents held at their beliefs."""
    model, evidence, variables = problem.model, problem.evidence, problem.variables
    support = {variable: np.zeros(model.sizes[variable]) for variable in variables}
    support |= {variable: logarithm(likelihoods) for variable, likelihoods in evidence.soft.items()}
    known = {variable: indicator(model.sizes[variable], code) for variable, code in evidence.hard.items()}
    for variable in reversed(variables):
        by_parents = model.tables[variable] @ known.get(variable, from_logs(support[variable]))
        parents = model.parents[variable]
        for axis, parent in enumerate(parents):
            others = [known.get(other, beliefs[other]) for other in parents if other != parent]
            support[parent] = support[parent] + logarithm(_averaged(np.moveaxis(by_parents, axis, -1), others))
    return support


def _averaged(table: np.ndarray, weights: Sequence[np.ndarray]) -> np.ndarray:
    """The table with each of its first axes summed out under some weights."""
    for vector in weights:
        table = np.tensordot(vector, table, 1)
    return table


_OFFERS_A_SWEEP = 20


def sweeps_from(start: Columns, problem: Problem, proposal: Proposal, rng: np.random.Generator) -> Iterator[Columns]:
    """Every chain's state after each sweep, without end.

    Zeros and near-zeros in the tables would trap a chain that changes one variable at a time. So each sweep
    ends with a chance to jump to a fresh sample, which leaves the posterior as it is.
    """
    blankets, codes = _blankets(problem), dict(start)
    chains = len(next(iter(codes.values())))
    while True:
        for variable, factors in blankets.items():
            scores = rng.gumbel(size=(chains, problem.model.sizes[variable]))  # the largest sum is an exact draw
            for others, logs in factors:
                scores += logs[tuple([codes[other] for other in others])]
            codes[variable] = scores.argmax(axis=1)
        codes = _after_jump(codes, chains, proposal, rng)
        yield dict(codes)


def _after_jump(codes: Columns, chains: int, proposal: Proposal, rng: np.random.Generator) -> Columns:
    """Each chain picks, in proportion to their weights, among its own state and some fresh samples."""
    offers, _ = proposal.draw(chains * _OFFERS_A_SWEEP, rng)
    candidates = {variable: np.concatenate([codes[variable], offers[variable]]) for variable in codes}
    log_weights = proposal.log_weights(candidates).reshape(-1, chains)
    picks = (log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=0) * chains + np.arange(chains)
    return {variable: column[picks] for variable, column in candidates.items()}


def _blankets(problem: Problem) -> dict[int, list[Factor]]:
    """For each unobserved variable, the log factors that hold it: their other variables, and its axis last."""
    blankets: dict[int, list[Factor]] = {variable: [] for variable in problem.unobserved}
    for scope, logs in problem.log_factors(problem.variables).items():
        for axis, variable in enumerate(scope):
            blankets[variable].append(Factor(scope[:axis] + scope[axis + 1 :], np.moveaxis(logs, axis, -1)))
    return blankets
