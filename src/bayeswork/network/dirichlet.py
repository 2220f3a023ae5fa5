"""Adding cases to the counts behind a network's tables.

One question asked again under many sets of tables, with its events read and its plans made only once.
"""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING, CodedColumns
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Name
from bayeswork.inference.elimination import Plan, Scope
from bayeswork.inference.em import EM, StoppingRule, Tables
from bayeswork.inference.semirings import normalise_rows
from bayeswork.kinds.evaluator import Evaluator
from bayeswork.network.batch import compute_expected_counts
from bayeswork.network.engine import Engine, Goal, Planner
from bayeswork.network.events import CompiledQuery, Compiler
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node, NoisyOr, Rules, Variable
from bayeswork.network.questions import QUESTIONS
from bayeswork.notation.syntax import Calculation, Call, MathsFunction, ParsedQuestion, list_variables
from bayeswork.tables.partitions import Partitions

# A learnt 0 says only that no such case was seen. With this in its place such a case can be counted, and what it
# adds to the counts of other cases is rounded away.
_UNSEEN = 1e-40
_ROUNDED_AWAY = 1e-20
_STOPPING = StoppingRule(tolerance=1e-9)


class CodedCases(NamedTuple):
    """One partition of the cases that say something, and the variables that affect any of its columns."""

    columns: CodedColumns
    rows: pd.Index
    needed: set[int]

    @classmethod
    def of(cls, model: Model, columns: CodedColumns, index: pd.Index) -> "CodedCases":
        says_something = np.logical_or.reduce([codes != MISSING for codes in columns.values()])
        columns = {variable: codes[says_something] for variable, codes in columns.items()}
        needed = model.ancestors(columns.keys() - model.decisions)
        _check_decisions(model, needed, columns, index[says_something])
        return cls(columns, index[says_something], needed)

    def observed(self) -> set[int]:
        return {variable for variable, codes in self.columns.items() if (codes != MISSING).any()}

    def is_complete(self) -> bool:
        return all(variable in self.columns and (self.columns[variable] != MISSING).all() for variable in self.needed)


def updated_nodes(engine: Engine, parts: Partitions, experience: float) -> dict[Name, Variable]:
    """The nodes about which the cases say anything, after them. A row with no count of its own has `experience`.

    Blanks are shared out as the new tables expect, which takes EM. Under the old ones, every blank would count
    as one more case in their favour.
    """
    model = engine.model
    informed = model.ancestors(set().union(*parts.gather(CodedCases.observed))).difference(model.decisions)
    before = [
        np.full(table.shape[:-1], experience) if node.counts is None else node.counts
        for node, table in zip(model.nodes, model.tables, strict=True)
    ]

    def expect(tables: Tables) -> tuple[Tables, float]:
        counts, log_likelihoods = zip(*parts.gather(partial(_expected, engine, tables)), strict=True)
        totals = [np.sum(by_part, axis=0) for by_part in zip(*counts, strict=True)]
        for variable in set(range(len(totals))) - informed:
            totals[variable] = np.zeros_like(totals[variable])
        return totals, math.fsum(log_likelihoods)

    tables = model.tables
    if not all(parts.gather(CodedCases.is_complete)):
        earlier = [count[..., None] * table for count, table in zip(before, tables, strict=True)]
        n_cases = sum(parts.gather(lambda cases: len(cases.rows)))
        tables = EM(expect, earlier, n_cases).converge(tables, _STOPPING).tables
    counts, _ = expect(tables)
    return {model.names[v]: _updated_node(model, v, counts[v], before[v]) for v in informed}


def _expected(engine: Engine, tables: Tables, cases: CodedCases) -> tuple[Tables, float]:
    model = engine.model
    tables, in_order = list(tables), {}
    # With causes before their effects, an impossible case is named at the cell that its table rules out.
    for variable in model.order:
        if variable not in cases.needed:  # it affects no column, so any one state will do, and that costs nothing
            tables[variable], in_order[variable] = np.ones_like(tables[variable]), np.zeros(len(cases.rows), np.int8)
            continue
        if model.nodes[variable].learnt:
            tables[variable] = np.maximum(tables[variable], _UNSEEN)
        if variable in cases.columns:
            in_order[variable] = cases.columns[variable]
    lenient = Engine(model.with_tables(tables), engine.memory_limit)
    return compute_expected_counts(lenient, in_order, tables, np.ones(len(cases.rows)), cases.rows)


def _check_decisions(model: Model, needed: set[int], columns: CodedColumns, index: pd.Index) -> None:
    for decision in filter(needed.__contains__, model.decisions):
        name = model.names[decision]
        if decision not in columns:
            raise BayesworkError(f"The cases depend on the decision {name}, so they need a column for it")
        if (blank := columns[decision] == MISSING).any():
            raise BayesworkError(f"Row {index[blank.argmax()]}, column {name}: a decision cannot be blank")


def _without_rounding_error(counts: np.ndarray) -> np.ndarray:
    whole = counts.round()
    return np.where(np.isclose(counts, whole, rtol=1e-13, atol=_ROUNDED_AWAY), whole, counts)


def _updated_node(model: Model, variable: int, cases: np.ndarray, before: np.ndarray) -> Variable:
    """The variable's node after cases with these counts, when its rows had `before` behind them."""
    node, table = model.nodes[variable], model.tables[variable]
    cases = _without_rounding_error(cases)
    added = _without_rounding_error(cases.sum(axis=-1))
    touched = added > 0
    is_logic = not node.learnt and (np.count_nonzero(table, axis=-1) == 1)[touched].all()
    if is_logic or not touched.any():
        return node
    after = before + added
    blended = (before[..., None] * table + cases) / np.where(touched, after, 1)[..., None]
    if isinstance(node.table, NoisyOr | Rules) and np.allclose(blended, table, 1e-12, 0):
        return node.changed(counts=after)
    return node.changed(table=np.where(touched[..., None], blended, model.expand_typed_cpt(variable)), counts=after)


class Replay(Compiler):
    """Answers for a network as if some of its tables were others."""

    def __init__(self, engine: Engine):
        super().__init__(engine)
        self._tables: Mapping[int, np.ndarray] = {}
        self._situations = cache(super().compile)
        self._engines = cache(_Replaying)
        self._unforced = self._engines(engine)
        self._evaluator = Evaluator(QUESTIONS, self)

    def under(self, tables: Mapping[int, np.ndarray], question: ParsedQuestion) -> float:
        self._tables = tables
        self.model = self._unforced.take(tables).model
        return cast("float", self._evaluator.evaluate(question))

    def compile(self, call: Call) -> CompiledQuery:
        engine, event, evidence = self._situations(call)
        return CompiledQuery(self._engines(engine).take(self._tables), event, evidence)


class _Replaying(Engine):
    """An engine whose plans run on the tables that it took last. A forced variable keeps its own."""

    def __init__(self, engine: Engine):
        super().__init__(engine.model, engine.memory_limit)
        self._original, self._plans = engine.model, cache(Planner(engine.model).plan)
        self._forced = set(engine.model.positions(engine.model.provenance.forced))
        self._by_family: dict[Scope, np.ndarray] = {}

    def take(self, tables: Mapping[int, np.ndarray]) -> "_Replaying":
        original, taken = self._original, list(self._original.tables)
        for variable in tables.keys() - self._forced:
            taken[variable] = self._by_family[original.families[variable]] = tables[variable]
        self.model = original.with_tables(taken)
        return self

    def plan(self, goal: Goal, targets: Scope, observed: Iterable[int], weighted: Iterable[int], rows: int) -> Plan:
        plan = copy.copy(self._plans(goal, targets, frozenset(observed), frozenset(weighted), rows, self.memory_limit))
        plan.tables = list(map(self._by_family.get, plan.families, plan.tables))
        return plan


def variables_behind(model: Model, question: ParsedQuestion) -> set[int]:
    """The variables whose tables can bear on the answer."""
    if model.decisions or model.utilities:
        return set(range(len(model.nodes)))
    return model.ancestors(model.positions(_names_in(question)))


def _names_in(question: ParsedQuestion) -> Iterator[str]:
    if isinstance(question, Call):
        yield from list_variables(*question.events, *question.conditions)
        yield from (soft.name for soft in question.soft)
    elif isinstance(question, MathsFunction):
        yield from _names_in(question.operand)
    elif isinstance(question, Calculation):
        for operand in question.operands:
            yield from _names_in(operand)


_DRAWS = 1000
_LEAST_COUNT = 0.5  # Jeffreys' prior: what no case has shown may still occur
_ENTRIES_AT_ONCE = 2_000_000


def _smoothed_counts(node: Node, table: np.ndarray) -> np.ndarray:
    """The count behind each entry. A typed 0 is logic and stays, but a counted 0 is only what has not been seen."""
    counts = table * np.asarray(node.counts)[..., None]
    return np.maximum(counts, _LEAST_COUNT) if node.learnt else counts


def _bare_counts(node: Node, table: np.ndarray) -> np.ndarray:
    """The same without Laplace's one, which over many sparse rows adds up to a bias that the cases do not bear out."""
    counts = table * np.asarray(node.counts)[..., None]
    if not node.learnt:
        return counts
    bare = (counts - np.minimum(counts.min(axis=-1, keepdims=True), 1)).round(6)
    return np.where(bare.any(axis=-1, keepdims=True), bare, _LEAST_COUNT)


def _drawn(counted: dict[int, np.ndarray], random: np.random.Generator) -> Iterator[dict[int, np.ndarray]]:
    """Sets of tables whose rows are drawn from the Dirichlet distributions of their counts."""
    at_once = _ENTRIES_AT_ONCE // (1 + sum(counts.size for counts in counted.values())) + 1
    for done in range(0, _DRAWS, at_once):
        size = min(at_once, _DRAWS - done)
        draws = {v: normalise_rows(random.gamma(counts, size=(size, *counts.shape))) for v, counts in counted.items()}
        for position in range(size):
            yield {variable: tables[position] for variable, tables in draws.items()}
