"""Dirichlet updating of CPTs from data, and Monte Carlo credible intervals.

Each row of a CPT is the mean of a Dirichlet distribution, whose parameters are the row times its equivalent sample
size. A node keeps these sizes as its `counts`, and the part that no case supplied as its `pseudo_counts`.
"""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from operator import methodcaller
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING, CodedColumns
from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.numbers import is_real
from bayeswork.inference.elimination import Plan, Scope
from bayeswork.inference.em import EM, StoppingRule, Tables
from bayeswork.inference.execution import tabulate
from bayeswork.inference.sampling import Seed, make_rng
from bayeswork.inference.semirings import normalise_rows
from bayeswork.kinds.evaluator import Evaluator
from bayeswork.network.batch import compute_expected_counts
from bayeswork.network.cases import Ignored, read_cases
from bayeswork.network.causal import get_hidden_variables
from bayeswork.network.engine import Engine, Goal, Planner
from bayeswork.network.events import CompiledQuery, Compiler
from bayeswork.network.model import Model
from bayeswork.network.nodes import AnyNode, Binomial, CompactCPT, Node, Variable
from bayeswork.network.questions import QUESTIONS
from bayeswork.network.typed_rows import compute_sample_sizes, find_structural_zeros, is_uncounted
from bayeswork.notation.syntax import Call, ParsedQuestion, gives_number, iter_calls, list_variables
from bayeswork.smoothing import RegressionPrior, has_thin_row
from bayeswork.tables.columns import Unknown
from bayeswork.tables.partitions import Frame, Partitions, as_dataframe

_MIN_LEARNT_PROBABILITY = 1e-40  # stands in for a learnt 0, so that a case of a kind not yet seen can be counted
_NEGLIGIBLE_COUNT = 1e-20  # less is rounded to 0, which removes what that stand-in adds to other counts
_STOPPING = StoppingRule(tolerance=1e-9)  # a looser tolerance saves EM steps, and loses digits
_N_DRAWS = 1000  # more draws give steadier quantiles, and each costs a query
_MAX_BATCH_ENTRIES = 2_000_000  # drawing more entries at once saves calls, and costs memory
_JEFFREYS_COUNT = 0.5  # Jeffreys' prior, which lets a state that no case has shown still occur


# Updating


class _Partition(NamedTuple):
    """A partition's cases that observe anything, its columns' ancestors, and whether those are complete."""

    columns: CodedColumns
    index: pd.Index
    ancestors: set[int]
    is_complete: bool

    def find_observed(self) -> set[int]:
        return {variable for variable, codes in self.columns.items() if (codes != MISSING).any()}

    def count_available(self, model: Model) -> Tables:
        """Return the counts of each CPT, among the cases that observe its whole family."""
        return [tabulate(family, model.sizes, self.columns) for family in model.families]

    def count_observing(self, variables: set[int]) -> int:
        """Return the number of cases that observe any of the variables."""
        return int(np.any([self.columns[v] != MISSING for v in variables & self.columns.keys()], axis=0).sum())


def update_nodes(
    engine: Engine, cases: Frame, experience: float | None, unknown: Unknown, ignore: Ignored
) -> list[AnyNode]:
    """Return the nodes with their posterior mean CPTs. `experience` is the sample size of a row that has none.

    Missing values need EM: under the prior CPTs, each would count as one more case in the prior's favour. The copies
    of a plate pool their counts, so EM's tables are the distinct CPTs. A Binomial has no free rows, so it stays.
    """
    is_positive = is_real(experience) and not isinstance(experience, bool) and 0 < cast(float, experience) < math.inf
    if experience is not None and not is_positive:
        raise BayesworkError(f"experience is a number of cases above 0, such as 10, not {experience!r}")
    model = engine.model
    parts = Partitions.from_frame(partial(_read_partition, model, unknown, ignore), as_dataframe(cases)).persist()
    affected = model.ancestors(set().union(*parts.gather(_Partition.find_observed))).difference(model.decisions)
    available = model.pool_copies(_add_tables(parts.gather(lambda part: part.count_available(model))))
    priors = {v: model.cpts[v] for v in available if not isinstance(model.nodes[v].table, Binomial)}
    sizes = {v: compute_sample_sizes(model.nodes[v], cpt, experience) for v, cpt in priors.items()}
    # Earlier expected counts weigh against new ones, but never against a case that observes the whole family.
    weights = sizes | {
        v: _sum_pseudo_counts(model.nodes[v], cpt, sizes[v])
        for v, cpt in priors.items()
        if not available[v].any() and is_uncounted(model.nodes[v], cpt)
    }
    n_cases = sum(parts.gather(lambda part: len(part.index)))

    copies: dict[int, list[int]] = {}  # the affected variables, under the first that shares their CPT
    for variable in affected:
        copies.setdefault(model.first_copies[variable], []).append(variable)

    def e_step(tables: Tables) -> tuple[Tables, float]:
        by_first = dict(zip(priors, tables, strict=True))
        cpts = [by_first.get(first, cpt) for first, cpt in zip(model.first_copies, model.cpts, strict=True)]
        counts, log_likelihoods = zip(*parts.gather(partial(_count_partition, engine, cpts)), strict=True)
        pooled = model.pool_copies([table * (v in affected) for v, table in enumerate(_add_tables(counts))])
        return [pooled[v] for v in priors], math.fsum(log_likelihoods)

    if not priors or all(parts.gather(lambda part: part.is_complete)):
        counts = available
        if any(counts[v][find_structural_zeros(model.nodes[v], model.cpts[v])].any() for v in copies):
            e_step(list(priors.values()))  # raises the error that names the case
    else:
        prior_counts = [weights[v][..., None] * cpt for v, cpt in priors.items()]
        expected, _ = e_step(EM(e_step, prior_counts, n_cases).converge(list(priors.values()), _STOPPING).tables)
        counts = dict(zip(priors, map(_snap_to_integers, expected), strict=True))

    updated = {}
    for v in copies.keys() & priors.keys():
        node, tied, share = model.nodes[v], copies[v], None
        if not available[v].any() and not node.learnt:  # a typed CPT that only EM informs
            n_informative = sum(
                sum(parts.gather(methodcaller("count_observing", model.descendants([u])))) for u in tied
            )
            if node.counts is None or is_uncounted(node, model.cpts[v]) or n_informative > node.counts.sum():
                share = n_informative / (n_cases * len(tied))
        node = _update_node(model, v, counts[v], weights[v], sizes[v] + available[v].sum(axis=-1), share)
        updated[node.name] = node
    return [updated.get(node.name, node) for node in model.typed_nodes]


def _add_tables(by_partition: Iterable[Tables]) -> Tables:
    return [sum(tables[1:], tables[0]) for tables in zip(*by_partition, strict=True)]


def _sum_pseudo_counts(node: Variable, cpt: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return each row's total pseudo-count, or its sample size if that is more."""
    return np.maximum(sizes, np.broadcast_to(np.asarray(node.pseudo_counts), cpt.shape).sum(axis=-1))


def _read_partition(model: Model, unknown: Unknown, ignore: Ignored, frame: pd.DataFrame) -> _Partition:
    columns = read_cases(model, frame, (), ignore, unknown)
    has_value = np.logical_or.reduce([codes != MISSING for codes in columns.values()])
    columns, index = {variable: codes[has_value] for variable, codes in columns.items()}, frame.index[has_value]
    ancestors = model.ancestors(columns.keys() - model.decisions)
    for decision in filter(ancestors.__contains__, model.decisions):
        name = model.names[decision]
        if decision not in columns:
            raise BayesworkError(f"The cases depend on the decision {name}, so they need a column for it")
        if (missing := columns[decision] == MISSING).any():
            raise BayesworkError(f"Row {index[missing.argmax()]}, column {name}: a decision cannot be missing")
    complete = {variable for variable, codes in columns.items() if (codes != MISSING).all()}
    return _Partition(columns, index, ancestors, ancestors <= complete)


def _count_partition(engine: Engine, cpts: Tables, part: _Partition) -> tuple[Tables, float]:
    """Return the partition's expected counts and log-likelihood under the CPTs."""
    model, cpts, columns = engine.model, list(cpts), {}
    # In topological order, the error for an impossible case names the value that its CPT rules out.
    for variable in model.order:
        if variable not in part.ancestors:  # it is barren, so fixing it at any state spares summing it out
            cpts[variable], columns[variable] = np.ones_like(cpts[variable]), np.zeros(len(part.index), np.int8)
            continue
        if (node := model.nodes[variable]).learnt or node.pseudo_counts is not None:
            is_possible = ~find_structural_zeros(node, model.cpts[variable])
            cpts[variable] = np.maximum(cpts[variable], _MIN_LEARNT_PROBABILITY * is_possible)
        if variable in part.columns:
            columns[variable] = part.columns[variable]
    trial = Engine(model.with_cpts(cpts), engine.memory_limit)
    return compute_expected_counts(trial, columns, cpts, np.ones(len(part.index)), part.index)


def _update_node(
    model: Model, variable: int, counts: np.ndarray, weights: np.ndarray, sizes: np.ndarray, share: float | None
) -> Variable:
    """Set each row that has data to (weight · prior row + counts) / (weight + Σ counts), and its sample size.

    `share` is given for a typed CPT that rests mainly on EM. It is the share of the cases that observe the variable
    or a descendant, and so much of the expected `counts` is kept as pseudo-counts, which give no credible interval.
    """
    node, cpt = model.nodes[variable], model.cpts[variable]
    if node.name in model.plate_of:
        node = model.plates[model.plate_of[node.name]].node
    totals = counts.sum(axis=-1)
    has_data = totals > 0
    if ((~find_structural_zeros(node, cpt)).sum(axis=-1) == 1)[has_data].all():
        return node  # no row that has data can change
    means = (weights[..., None] * cpt + counts) / np.where(has_data, weights + totals, 1)[..., None]
    if node.counts is not None and not node.learnt:
        sizes = np.where(has_data, sizes, node.counts)  # a typed row with no count stays so until a case touches it
    pseudo_counts = node.pseudo_counts
    if share is not None:
        pseudo_counts = (weights + share * totals)[..., None] * np.where(has_data[..., None], means, cpt)
    elif not node.learnt and is_uncounted(node, cpt):
        pseudo_counts = None
    if isinstance(node.table, CompactCPT) and np.allclose(means, cpt, rtol=1e-12, atol=0):
        return node.changed(counts=sizes, pseudo_counts=pseudo_counts)
    table = means if has_data.all() else np.where(has_data[..., None], means, model.expand_given_cpt(variable))
    return node.changed(table=table, counts=sizes, pseudo_counts=pseudo_counts)


def _snap_to_integers(counts: np.ndarray) -> np.ndarray:
    rounded = counts.round()
    return np.where(np.isclose(counts, rounded, rtol=1e-13, atol=_NEGLIGIBLE_COUNT), rounded, counts)


# Credible intervals


def compute_interval(evaluator: Evaluator[Compiler], text: str, level: float, seed: Seed) -> tuple[float, float]:
    """Return the span of the equal-tailed credible intervals under the CPTs' own smoothing, and under none.

    Smoothing biases a sum over many thin rows, but the bare counts of such rows understate their error. So if a CPT
    has a thin row, the span takes in a third interval, under the regression prior.
    """
    if not (is_real(level) and 0 < level < 1):
        raise BayesworkError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    model, rng = evaluator.context.model, make_rng(0 if seed is None else seed)
    question = evaluator.parse(text)
    if not gives_number(question):
        raise BayesworkError("An interval needs a question whose answer is one number, such as P(A=a | B=b)")
    nodes = {v: node for v, node in enumerate(model.nodes) if isinstance(node, Node) and node.counts is not None}
    if not nodes:
        raise ModelError("An interval needs the counts behind the CPTs, which `learn` and `update` keep")
    answer = cast(float, evaluator.evaluate(question))
    compiler, named = _SubstitutingCompiler(evaluator.context.engine), _find_named(model, question)
    relevant = range(len(model.nodes)) if model.decisions or model.utilities else model.ancestors(named)
    firsts = {model.first_copies[variable] for variable in relevant}
    nodes = {variable: node for variable, node in nodes.items() if variable in firsts}

    _check_counted(model, nodes, partial(compiler.evaluate, question), answer, rng)

    posteriors = {
        v: _Posteriors(node, model.cpts[v], model.size(set(model.parents[v]) - named)) for v, node in nodes.items()
    }
    samplers = [_Posteriors.draw_smoothed, _Posteriors.draw_unsmoothed]
    if any(posterior.regression for posterior in posteriors.values()):
        samplers.append(_Posteriors.draw_regressed)
    ends: list[float] = []
    for sampler in samplers:
        answers = []
        for cpts in _draw_cpts(posteriors, sampler, rng):
            with suppress(BayesworkError):  # without pseudo-counts, the evidence may be impossible or a divisor 0
                answers.append(compiler.evaluate(question, cpts))
        if answers:
            ends.extend(np.quantile(answers, [(1 - level) / 2, (1 + level) / 2], method="nearest"))
    return float(min(ends)), float(max(ends))


def _find_named(model: Model, question: ParsedQuestion) -> set[int]:
    calls = [term for term in iter_calls(question) if isinstance(term, Call)]
    names = [name for call in calls for name in list_variables(*call.events, *call.conditions, *call.forced)]
    names += [soft.name for call in calls for soft in call.soft]
    return {variable for variable in map(model.variables.find, names) if variable is not None}


def _check_counted(
    model: Model,
    nodes: Mapping[int, Node],
    evaluate: Callable[[Mapping[int, np.ndarray]], float],
    answer: float,
    rng: np.random.Generator,
) -> None:
    """Refuse an answer that depends on a CPT fitted to expected counts alone, which say nothing of its error."""
    hidden = get_hidden_variables(model)
    uncounted = {v for v, node in nodes.items() if is_uncounted(node, model.cpts[v]) or hidden & set(model.families[v])}
    perturbed = {v: normalise_rows(rng.exponential(size=model.cpts[v].shape)) for v in sorted(uncounted)}
    if uncounted and not np.isclose(evaluate(perturbed), answer, rtol=1e-9, atol=1e-12):
        unobserved = hidden or {v for v in uncounted if uncounted.isdisjoint(model.parents[v])}
        raise ModelError(
            f"This answer depends on CPTs of the hidden {model.format_names(unobserved)}, which have no observed "
            "counts. For an interval, bootstrap: fit a network to each resample of the rows, and ask each one"
        )


class _Posteriors:
    """The Dirichlet posteriors of one CPT's rows under three priors. The question sums over `n_summed` of the rows."""

    def __init__(self, node: Node, cpt: np.ndarray, n_summed: int):
        self.size = cpt.size
        self._smoothed = self._unsmoothed = cpt * compute_sample_sizes(node, cpt)[..., None]
        self.regression: RegressionPrior | None = None
        if not node.learnt and node.pseudo_counts is None:
            return  # an expert's experience is no smoothing
        pseudo_counts = node.pseudo_counts
        if pseudo_counts is None:  # a file of format 2 does not say, so take it for add-α with α up to 1
            pseudo_counts = np.minimum(self._smoothed.min(axis=-1, keepdims=True), 1)
        self._unsmoothed = (self._smoothed - pseudo_counts).clip(0).round(6)
        self._is_possible = ~find_structural_zeros(node, cpt)
        # Jeffreys' count goes to the question as a whole, since one for each row would add up to a bias.
        self._floor = self._is_possible * _JEFFREYS_COUNT / n_summed
        self._smoothed = np.maximum(self._smoothed, self._floor)
        if has_thin_row(self._unsmoothed):
            self.regression = RegressionPrior(self._unsmoothed)

    def draw_smoothed(self, rng: np.random.Generator, size: int) -> np.ndarray:
        return _draw_dirichlet(self._smoothed, rng, (size, *self._smoothed.shape))

    def draw_unsmoothed(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Draw from the bare counts. A row that has none falls back on what the others predict."""
        fallback = self.regression.pseudo_counts * self._is_possible if self.regression else self._smoothed
        alphas = np.where(self._unsmoothed.any(axis=-1, keepdims=True), self._unsmoothed, fallback)
        return _draw_dirichlet(alphas, rng, (size, *alphas.shape))

    def draw_regressed(self, rng: np.random.Generator, size: int) -> np.ndarray:
        if not self.regression:
            return self.draw_smoothed(rng, size)
        alphas = np.maximum(self._unsmoothed + self.regression.draw(rng, size) * self._is_possible, self._floor)
        return _draw_dirichlet(alphas, rng, alphas.shape)


def _draw_dirichlet(alphas: np.ndarray, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Draw each row by normalising gamma variates. One whose variates all underflow takes its mean."""
    variates = rng.gamma(alphas, size=shape)
    return normalise_rows(np.where(variates.any(axis=-1, keepdims=True), variates, alphas))


def _draw_cpts(
    posteriors: Mapping[int, _Posteriors],
    sampler: Callable[[_Posteriors, np.random.Generator, int], np.ndarray],
    rng: np.random.Generator,
) -> Iterator[dict[int, np.ndarray]]:
    """Yield sets of CPTs, which are drawn in batches."""
    batch_size = _MAX_BATCH_ENTRIES // (1 + sum(posterior.size for posterior in posteriors.values())) + 1
    for start in range(0, _N_DRAWS, batch_size):
        size = min(batch_size, _N_DRAWS - start)
        draws = {variable: sampler(posterior, rng, size) for variable, posterior in posteriors.items()}
        for position in range(size):
            yield {variable: cpts[position] for variable, cpts in draws.items()}


class _SubstitutingCompiler(Compiler):
    """A compiler for asking one question under many sets of CPTs. Each call is compiled and planned only once."""

    def __init__(self, engine: Engine):
        super().__init__(engine)
        self._cpts: Mapping[int, np.ndarray] = {}
        self._compile_once, self._wrap_once = cache(super().compile), cache(_SubstitutingEngine)
        self._evaluator = Evaluator(QUESTIONS, self)

    def evaluate(self, question: ParsedQuestion, cpts: Mapping[int, np.ndarray]) -> float:
        self._cpts = {v: cpts[first] for v, first in enumerate(self.engine.model.first_copies) if first in cpts}
        self.model = self._wrap_once(self.engine).substitute(self._cpts).model
        return cast(float, self._evaluator.evaluate(question))

    def compile(self, call: Call) -> CompiledQuery:
        engine, event, evidence = self._compile_once(call)
        return CompiledQuery(self._wrap_once(engine).substitute(self._cpts), event, evidence)


class _SubstitutingEngine(Engine):
    """An engine whose plans run on the CPTs last substituted. A forced variable keeps its point mass."""

    def __init__(self, engine: Engine):
        super().__init__(engine.model, engine.memory_limit)
        self._original, self._plan_once = engine.model, cache(Planner(engine.model).plan)
        self._forced = set(engine.model.positions(engine.model.provenance.forced))
        self._by_family: dict[Scope, np.ndarray] = {}

    def substitute(self, cpts: Mapping[int, np.ndarray]) -> "_SubstitutingEngine":
        merged = list(self._original.cpts)
        for variable in cpts.keys() - self._forced:
            merged[variable] = self._by_family[self._original.families[variable]] = cpts[variable]
        self.model = self._original.with_cpts(merged)
        return self

    def plan(self, goal: Goal, targets: Scope, observed: Iterable[int], weighted: Iterable[int], rows: int) -> Plan:
        plan = self._plan_once(goal, targets, frozenset(observed), frozenset(weighted), rows, self.memory_limit)
        plan = copy.copy(plan)
        plan.tables = list(map(self._by_family.get, plan.families, plan.tables))
        return plan
