"""One question asked again under many sets of tables, with its events read and its plans made only once."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import cast

import numpy as np

from bayeswork.inference.engine import Engine, Goal, Planner
from bayeswork.inference.plan import Plan, Scope
from bayeswork.model.model import Model
from bayeswork.questions.choices import DecisionAnswerer
from bayeswork.questions.events import Situation, situation
from bayeswork.questions.syntax import Applied, Calculation, Call, Parsed, mentioned


class Replay(DecisionAnswerer):
    """Answers for a network as if some of its tables were others."""

    def __init__(self, engine: Engine):
        super().__init__(engine)
        self._tables: Mapping[int, np.ndarray] = {}
        self._situations = cache(lambda call: situation(engine, call))
        self._engines = cache(_Replaying)
        self._unforced = self._engines(engine)

    def under(self, tables: Mapping[int, np.ndarray], question: Parsed) -> float:
        self._tables = tables
        self.model = self._unforced.take(tables).model
        return cast("float", self.evaluate(question))

    def situation(self, call: Call) -> Situation:
        engine, event, evidence = self._situations(call)
        return Situation(self._engines(engine).take(self._tables), event, evidence)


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


def variables_behind(model: Model, question: Parsed) -> set[int]:
    """The variables whose tables can bear on the answer."""
    if model.decisions or model.utilities:
        return set(range(len(model.nodes)))
    return model.ancestors(model.positions(_names_in(question)))


def _names_in(question: Parsed) -> Iterator[str]:
    if isinstance(question, Call):
        yield from mentioned(*question.events, *question.conditions)
        yield from (soft.name for soft in question.soft)
    elif isinstance(question, Applied):
        yield from _names_in(question.operand)
    elif isinstance(question, Calculation):
        for operand in question.operands:
            yield from _names_in(operand)
