"""Worked solutions for decisions: each option's expected utility, from the last decision back to the first."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from bayeswork.inference.elimination import Factor, Scope
from bayeswork.inference.execution import observed_part
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.query import in_prose
from bayeswork.network.influence_diagrams import Payoff, Rollback, Solved, Stage
from bayeswork.network.model import Model
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working

_ROWS_KEPT = 256
_MOST_OUTCOMES = 12  # of a payoff whose terms are written out


def explain_strategy(rollback: Rollback) -> Working:
    """The best policies. The result is their expected utility."""
    solved = rollback.solve()
    return Working("The best policy" if solved.stages else "Expected utility", _steps(rollback, solved), solved.utility)


def explain_decision(engine: Engine, decision: int, evidence: Evidence, exact: bool = False) -> Working:
    """The next decision's options. The result is what `expected_utility` gives."""
    rollback = Rollback(engine, evidence, exact)
    solved = rollback.weigh(decision)
    title = f"The expected utility of each option of {engine.model.names[decision]}"
    return Working(title, _steps(rollback, solved), solved.by_option(engine.model))


def _steps(rollback: Rollback, solved: Solved) -> list[Step]:
    steps = _opening(rollback, solved)
    steps += [_choosing(rollback, stage, is_total=False) for stage in solved.stages.values()]
    if solved.total.known:
        return [*steps, _choosing(rollback, solved.total, is_total=True)]
    return [*steps, _adding_up(rollback, solved)]


def _adding_up(rollback: Rollback, solved: Solved) -> Step:
    outcomes = [_Outcomes.of(rollback, payoff, ()) for payoff in solved.total.payoffs]
    text = f"The total is {_names_of(solved.total)}."
    if len(outcomes) == 1 and not outcomes[0].unknown:
        return Step("Add up", text, [Formula("Expected utility = ", solved.utility)])
    formula = Formula("Expected utility = ", _written(outcomes, {}), " = ", solved.utility)
    return Step(
        "Add up", f"{text} Weigh each outcome by its probability.", [formula], _chance_tables(rollback, outcomes)
    )


def _opening(rollback: Rollback, solved: Solved) -> list[Step]:
    model, steps = rollback.model, []
    if findings := rollback.evidence.describe(model):
        steps.append(Step("Name the evidence", f"Write e for the evidence: {in_prose(findings)}."))
    stages = [stage for stage in (solved.total, *reversed(solved.stages.values())) if stage.known]
    if len(stages) > 1:
        rows = [[_names(model, stage.known[-1:]), _names(model, stage.known[:-1]) or "nothing"] for stage in stages]
        text = "A decision remembers the earlier ones and all that they saw. Work from the last back to the first."
        steps.append(Step("Order the decisions", text, tables=[Table(["Decision", "Knows"], rows)]))
    return steps


def _choosing(rollback: Rollback, stage: Stage, is_total: bool) -> Step:
    """The step that weighs a decision's options in each situation, and picks the best."""
    model, prospect = rollback.model, stage.prospect
    name, situation = _names(model, prospect.scope[-1:]), prospect.scope[:-1]
    if not stage.payoffs:
        return Step(f"Decide {name}", f"{name} changes no utility, so its first option is as good as any.")
    outcomes = [_Outcomes.of(rollback, payoff, stage.known) for payoff in stage.payoffs]
    choices = prospect.choices()
    rows: list[list[str | Formula | float]] = []
    for codes in _rows_of(prospect.possible):
        terms = _written(outcomes, dict(zip(prospect.scope, codes, strict=True)))
        mark = "best" if choices[codes[:-1]] == codes[-1] else ""
        rows.append([*_states(model, prospect.scope, codes), terms, prospect.utility.item(codes), mark])
    headings = [*(str(model.names[variable]) for variable in prospect.scope), "Sum", "Expected utility", "Choice"]
    options = Table(headings, rows, omitted=int(prospect.possible.sum()) - len(rows))

    sentences = [f"{'The total is' if is_total else f'{name} can change'} {_names_of(stage)}."]
    if situation:
        sentences.append(f"Of what {name} knows, {_names(model, situation)} can make a difference.")
    sentences.append("Weigh each outcome by its probability, and take the option with the largest sum.")
    if not is_total:
        sentences.append(f"From here on, that sum is the worth of {name}.")
    return Step(f"Decide {name}", " ".join(sentences), tables=[*_chance_tables(rollback, outcomes), options])


class _Outcomes(NamedTuple):
    """A payoff under the findings, and the chances of its `unknown` variables, unless there are too many to show."""

    payoff: Payoff
    unknown: Scope
    chances: Factor | None

    @classmethod
    def of(cls, rollback: Rollback, payoff: Payoff, known: Scope) -> "_Outcomes":
        findings = rollback.evidence.hard
        scope = tuple(variable for variable in payoff.scope if variable not in findings)
        values = payoff.values[(*observed_part(payoff.scope, findings), ...)]
        unknown = tuple(variable for variable in scope if variable not in known)
        is_shown = len(unknown) > 0 and rollback.model.size(unknown) <= _MOST_OUTCOMES
        chances = rollback.outlook.chances(unknown, known) if is_shown else None
        return cls(Payoff(payoff.name, scope, values), unknown, chances)

    def terms(self, codes: Mapping[int, int]) -> list[Formula]:
        values = np.ravel(self.payoff.values[observed_part(self.payoff.scope, codes)]).tolist()
        if not self.unknown:
            return [_signed(values[0])]
        if self.chances is None:
            return [Formula(f"E[{self.payoff.name}]")]
        chances = self.chances.table[observed_part(self.chances.scope, codes)].ravel().tolist()
        return [Formula(chance, " × ", _signed(value)) for chance, value in zip(chances, values, strict=True) if chance]


def _chance_tables(rollback: Rollback, outcomes: list[_Outcomes]) -> list[Table]:
    """For each set of unknown variables, a row of their probabilities in each situation."""
    model, tables = rollback.model, []
    for unknown, chances in {outcome.unknown: outcome.chances for outcome in outcomes}.items():
        if chances is None:
            continue
        situation = chances.scope[: -len(unknown)]
        by_situation = chances.table.reshape(*chances.table.shape[: len(situation)], -1)
        possible = np.asarray((by_situation > 0).any(axis=-1))
        rows = [[*_states(model, situation, codes), *by_situation[codes].tolist()] for codes in _rows_of(possible)]
        headings = [str(model.names[variable]) for variable in situation]
        asked = ", ".join(str(model.names[variable]) for variable in unknown)
        given = ", ".join([*headings, "e"] if rollback.evidence.hard or rollback.evidence.soft else headings)
        caption = f"P({asked} | {given})" if given else f"P({asked})"
        every = np.ndindex(chances.table.shape[len(situation) :])
        headings += [", ".join(_states(model, unknown, codes)) for codes in every]
        tables.append(Table(headings, rows, caption, omitted=int(possible.sum()) - len(rows)))
    return tables


def _rows_of(possible: np.ndarray) -> Iterator[tuple[int, ...]]:
    """The codes of the first combinations that can occur."""
    return map(tuple, islice(np.argwhere(possible), _ROWS_KEPT))


def _written(outcomes: list[_Outcomes], codes: Mapping[int, int]) -> Formula:
    return Formula.joining(" + ", [term for outcome in outcomes for term in outcome.terms(codes)])


def _signed(number: float) -> Formula:
    return Formula("(", number, ")") if number < 0 else Formula(number)


def _states(model: Model, variables: Scope, codes: tuple[int, ...]) -> list[str]:
    return [str(model.nodes[variable].states[code]) for variable, code in zip(variables, codes, strict=True)]


def _names(model: Model, variables: Scope) -> str:
    return in_prose(model.names[variable] for variable in variables)


def _names_of(stage: Stage) -> str:
    return in_prose(payoff.name for payoff in stage.payoffs)
