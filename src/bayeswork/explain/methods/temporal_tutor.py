"""Worked solutions for the questions that a network over time answers."""

from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.explain import Formula, Step, Table, Working
from bayeswork.explain.methods.direct import chain_rule
from bayeswork.explain.methods.network_tutor import NetworkTutor
from bayeswork.explain.methods.trellis_tables import PASSES, worked_pass
from bayeswork.explain.methods.worked_questions import Tutor, answer_step
from bayeswork.inference.long_run import state_name
from bayeswork.model.errors import BayesworkError
from bayeswork.model.series import SeriesTable
from bayeswork.model.slices import Moment
from bayeswork.questions.over_time import UNROLLED_FORMS, TemporalAnswerer, steps_reached
from bayeswork.questions.syntax import Call, Separation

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
