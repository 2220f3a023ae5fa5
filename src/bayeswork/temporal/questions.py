"""The answers that a network over time gives: most of them on as many of its steps as the question reaches.

Worked solutions for the questions that a network over time answers.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name
from bayeswork.kinds.evaluator import Answerer, Tutor, answer_step
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import read_event, read_evidence
from bayeswork.network.explain.elimination import chain_rule
from bayeswork.network.model import Model
from bayeswork.network.questions import NetworkAnswerer, NetworkTutor
from bayeswork.notation.syntax import Call, Separation, mentioned
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working
from bayeswork.temporal.explain import PASSES, worked_pass
from bayeswork.temporal.series import SeriesTable
from bayeswork.temporal.slices import Moment, Slices
from bayeswork.temporal.stationary import Balance, state_name, stationary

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


_MOST_STATES_SHOWN = 12


class TemporalTutor(Tutor):
    answerer: TemporalAnswerer

    def work(self, call: Call | Separation, **options: Any) -> Working:
        if PASSES.find(options.get("method")) is not None and call.function != "odds":
            return self._along_the_findings(call, **options)
        if call.function in UNROLLED_FORMS and call.function != "odds":
            return NetworkTutor(self.answerer.unrolled_for(call)).work(call, **options)
        return super().work(call, **options)

    def _along_the_findings(
        self, call: Call | Separation, method: str, exact: bool = False, brief: bool = False, **options: Any
    ) -> Working:
        """The textbook's table for the series that the call's findings make, and the call's answer."""
        slices, method = self.answerer.slices, PASSES.match(method)
        forms = ("best", "viterbi") if method == "viterbi" else ("probability", "distribution")
        if not isinstance(call, Call) or call.function not in forms or options:
            raise BayesworkError(
                "forward and forward-backward work out P(...), and viterbi works out best(...) and viterbi(...). "
                "They take no order, samples or seed"
            )
        unrolled = self.answerer.unrolled_for(call)
        event = unrolled.situation(call).event
        asked = [slices.moment(name) for name in call.targets or call.event]
        series = pd.DataFrame(None, range(steps_reached(slices, call)), slices.variables.labels, dtype=object)
        for name, state in call.given.items():
            variable, step = slices.moment(name)
            series.iloc[step, variable] = state
        series.index += slices.first
        if problem := _misfit(method, call.function, asked, series):
            raise BayesworkError(f"{problem}; the method elimination works out any question")
        targets, step = tuple(dict.fromkeys(moment.variable for moment in asked)), asked[0].step
        table = SeriesTable(slices.opening, series)
        working = worked_pass(slices, table, targets, method, exact, brief, self.answerer.memory_limit)
        if method == "viterbi":
            return Working(working.title, working.steps, self.work(call, exact=exact).result)
        variables = unrolled.model.positions(call.targets or call.event)
        chances = working.result.to_numpy()[step].reshape([unrolled.model.sizes[v] for v in variables])
        if call.targets:
            return Working(working.title, working.steps, unrolled.model.distribution(variables, chances))
        return Working(working.title, working.steps, chances.item(*event.values()))

    def work_viterbi(self, call: Call, exact: bool = False, **options: Any) -> Working:
        path = self.answerer.best_path(call)
        if not path:
            step = Step("Find the best path", "No path leads to this state with these findings.")
            return Working(str(call), [step], Fraction(0) if exact else 0.0)
        unrolled = self.answerer.unrolled_for(call)
        nodes = unrolled.model.nodes
        rows = [[str(nodes[variable].name), str(nodes[variable].states[code])] for variable, code in path.items()]
        text = "Of all the ways to reach this state with these findings, this one is the most probable."
        product = chain_rule(unrolled.engine, path, exact)
        step = Step("Find the best path", text, tables=[Table(["Variable", "State"], rows)])
        return Working(str(call), [step, *product.steps], product.result)

    def work_stationary(self, call: Call, exact: bool = False, **options: Any) -> Working:
        balance, answer = self.answerer.balance(call, exact)
        steps = []
        if 1 < len(balance.shares) <= _MOST_STATES_SHOWN:
            names = [state_name(self.answerer.slices, balance.drift.variables, s) for s in range(len(balance.shares))]
            rows = [[name, *row] for name, row in zip(names, balance.drift.moves.tolist(), strict=True)]
            equations = []
            for name, column in zip(names, balance.drift.moves.T.tolist(), strict=True):
                terms = [Formula(move, f" × π({origin})") for origin, move in zip(names, column, strict=True) if move]
                equations.append(Formula(f"π({name}) = ", Formula.joining(" + ", terms or ["0"])))
            moves = Table(["From", *(f"To {name}" for name in names)], rows)
            shares = Table(["State", "π"], zip(names, balance.shares.tolist(), strict=True))
            steps = [
                Step(
                    "Balance",
                    "In the long run, one more step leaves each state's share π as it is.",
                    equations,
                    [moves],
                ),
                Step("Solve", "The shares also add up to 1.", tables=[shares]),
            ]
        if isinstance(answer, pd.Series):
            steps.append(answer_step(str(call), answer))
        return Working(str(call), steps, answer)


def _misfit(method: str, function: str, asked: list[Moment], series: pd.DataFrame) -> str | None:
    """Why the method's table would not hold the answer, if it would not."""
    steps, last = {moment.step for moment in asked}, len(series) - 1
    hidden = {Moment(variable, step) for step, variable in np.argwhere(series.isna()).tolist()}
    if function == "best":
        return None if hidden <= set(asked) else "viterbi finds the best states of all that is unobserved together"
    if len(steps) > 1:
        return f"{method} deals with one step's variables at a time"
    if method != "forward-backward" and steps != {last}:
        return f"{method} does not use findings from later steps"
    if method == "viterbi" and not {moment.variable for moment in hidden} <= {moment.variable for moment in asked}:
        return "viterbi's table needs a finding for every other variable at every step"
    return None
