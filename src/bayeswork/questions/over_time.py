"""The answers that a network over time gives: most of them on as many of its steps as the question reaches."""

import math
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

import pandas as pd

from bayeswork.inference.engine import Engine
from bayeswork.inference.long_run import Balance, stationary
from bayeswork.model.evidence import read_event, read_evidence
from bayeswork.model.labels import Labels, Name
from bayeswork.model.model import Model
from bayeswork.model.slices import Slices
from bayeswork.questions.answerer import Answerer
from bayeswork.questions.discrete import NetworkAnswerer
from bayeswork.questions.syntax import Call, Separation, mentioned

UNROLLED_FORMS = ("probability", "distribution", "odds", "best", "weight", "independence", "blanket")
_LENGTHS_KEPT = 8


def steps_reached(slices: Slices, call: Call | Separation) -> int:
    """How many steps the question needs."""
    if isinstance(call, Separation):
        return steps_named(slices, [*call.x, *call.y, *call.given])
    names = [*call.targets, *mentioned(*call.events, *call.conditions, *call.forced), *(s.name for s in call.soft)]
    steps = steps_named(slices, names)
    return steps + 1 if call.function == "blanket" else steps


def steps_named(slices: Slices, names: Iterable[Name]) -> int:
    """How many steps it takes to include all of some names such as "Rain[2]"."""
    return 1 + max((slices.moment(name).step for name in names), default=0)


def _unrolled(slices: Slices, memory_limit: float, steps: int) -> NetworkAnswerer:
    return NetworkAnswerer(Engine(Model(slices.unrolled(steps)), memory_limit))


class TemporalAnswerer(Answerer):
    subject = "A network over time"

    def __init__(self, slices: Slices, memory_limit: float):
        self.slices, self.memory_limit = slices, memory_limit
        self._over = lru_cache(_LENGTHS_KEPT)(partial(_unrolled, slices, memory_limit))

    def __reduce__(self) -> tuple[Any, ...]:
        return TemporalAnswerer, (self.slices, self.memory_limit)

    def states_of(self, name: str) -> Labels | None:
        variable = self.slices.variable_in(name)
        return None if variable is None else self.slices.opening.states[variable]

    def unrolled_for(self, call: Call | Separation) -> NetworkAnswerer:
        return self._over(steps_reached(self.slices, call))

    def can_answer(self, function: str) -> bool:
        return function in UNROLLED_FORMS or super().can_answer(function)

    def answer(self, call: Call | Separation) -> Any:
        return self.unrolled_for(call).answer(call) if call.function in UNROLLED_FORMS else super().answer(call)

    def choices(self, call: Call) -> tuple[Any, ...]:
        return self.unrolled_for(call).choices(call)

    def log_probability(self, call: Call) -> float:
        return self.unrolled_for(call).log_probability(call)

    def best_path(self, call: Call) -> dict[int, int]:
        """The event, the findings, and the most probable states of all that leads to them, in the unrolled model.

        It is empty if they cannot hold together.
        """
        unrolled = self.unrolled_for(call)
        model, engine = unrolled.model, unrolled.engine
        event, findings = read_event(model, call.event), read_evidence(model, call.given)
        known = findings.adding(event)
        engine.run("likelihood", findings)
        if findings.contradicts(event) or not engine.attempt("likelihood", known).possible:
            return {}
        return engine.most_likely(tuple(sorted(model.ancestors(known.hard))), known)

    def answer_viterbi(self, call: Call) -> float:
        path, model = self.best_path(call), self.unrolled_for(call).model
        entries = [model.tables[v][tuple(path[member] for member in model.families[v])] for v in path]
        return float(math.prod(entries)) if path else 0.0

    def balance(self, call: Call, exact: bool = False) -> tuple[Balance, Any]:
        """The long run of a `stationary` call's variables, and the call's answer."""
        model = self.slices.opening
        event = read_event(model, call.event) if call.events else {}
        targets = tuple(event) or model.targets(call.targets)
        balance = stationary(self.slices, targets, self.memory_limit, exact)
        table = balance.distribution.reshape([model.sizes[variable] for variable in targets])
        return balance, table.item(*event.values()) if event else model.distribution(targets, table)

    def answer_stationary(self, call: Call) -> float | pd.Series:
        return self.balance(call)[1]

    def answer_parameters(self, call: Call) -> int:
        slices = self.slices
        tables = [(slices.later, v) for v in range(slices.n)] + [(slices.opening, v) for v in slices.restarted]
        return sum(model.size(model.parents[v]) * (model.sizes[v] - 1) for model, v in tables)
