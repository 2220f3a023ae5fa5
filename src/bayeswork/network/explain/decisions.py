"""Worked solutions for influence diagrams, by backward induction on expected utility."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from bayeswork.inference.elimination import Factor, Scope
from bayeswork.inference.execution import index_observed
from bayeswork.network.engine import Engine
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.query import (
    MAX_TABLE_ROWS,
    format_conditional,
    join_names,
    join_with_and,
    note_empty_rows,
)
from bayeswork.network.influence_diagrams import InfluenceDiagram, Solution, Stage, UtilityFactor, subtract_utilities
from bayeswork.network.model import Model
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working

_MAX_OUTCOMES = 12  # a sum with more terms is unreadable, so it is abbreviated to E[utility]


def explain_strategy(diagram: InfluenceDiagram) -> Working:
    """Work out the optimal policies. The result is the maximum expected utility."""
    solution = diagram.solve()
    title = "The best policy" if solution.stages else "Expected utility"
    policies = [_tabulate_policy(diagram.model, stage) for stage in reversed(solution.stages.values())]
    answer = Step("Answer", formulas=[Formula("Expected utility = ", solution.utility)], tables=policies)
    return Working(title, backward_induction_steps(diagram, solution), solution.utility, answer=answer)


def _tabulate_policy(model: Model, stage: Stage) -> Table:
    """Tabulate a decision's best option in each situation that can arise."""
    expected = stage.expected
    choices = expected.choose_options()
    best = [codes for codes in _iter_possible(expected.possible) if choices[codes[:-1]] == codes[-1]]
    *observed, decision = map(str, model.get_names(expected.scope))
    rows = [_format_states(model, expected.scope, codes) for codes in best]
    return Table([*observed, f"Best {decision}"], rows, omitted=int(expected.possible.any(axis=-1).sum()) - len(rows))


def explain_decision(engine: Engine, decision: int, evidence: Evidence, exact: bool = False) -> Working:
    """Work out the expected utility of each option of the next decision, as `expected_utility` returns it."""
    diagram = InfluenceDiagram(engine, evidence, exact)
    solution = diagram.evaluate_options(decision)
    title = f"The expected utility of each option of {engine.model.names[decision]}"
    options = solution.tabulate_options(engine.model)
    best = options.index[int(solution.total.expected.choose_options())]
    table = Table([str(options.index.name), "Expected utility"], zip(map(str, options.index), options, strict=True))
    answer = Step("Answer", f"Choose {best}.", tables=[table])
    return Working(title, backward_induction_steps(diagram, solution), options, answer=answer)


def explain_vpi(title: str, diagram: InfluenceDiagram, decision: int, observed: Scope) -> Working:
    """Work out the value of perfect information: what the observations add to the maximum expected utility."""
    names = _format_names(diagram.model, observed)
    informed, uninformed = diagram.solve_observing(decision, observed), diagram.solve()
    value = subtract_utilities(informed, uninformed)
    difference = Formula(informed.utility, " − ", _bracket_negative(uninformed.utility), " = ", value)
    steps = [
        Step("Decide as things are", steps=backward_induction_steps(diagram, uninformed)),
        Step(f"Decide after seeing {names}", steps=backward_induction_steps(diagram, informed)),
        Step("Subtract", f"Seeing {names} is worth what it adds to the best expected utility.", [difference]),
    ]
    return Working(title, steps, value)


def backward_induction_steps(diagram: InfluenceDiagram, solution: Solution) -> list[Step]:
    """Return a step for each decision, from the last to the first, and one for the total expected utility."""
    steps = _explain_setting(diagram, solution)
    steps += [_explain_stage(diagram, stage, is_total=False) for stage in solution.stages.values()]
    if solution.total.known:  # the total is for each option of a decision, as from `evaluate_options`
        return [*steps, _explain_stage(diagram, solution.total, is_total=True)]
    return [*steps, _explain_total(diagram, solution)]


def _explain_total(diagram: InfluenceDiagram, solution: Solution) -> Step:
    lotteries = [_Lottery.from_utility(diagram, utility, ()) for utility in solution.total.utilities]
    text = f"The total is {_format_utility_names(solution.total)}."
    if len(lotteries) == 1 and not lotteries[0].unobserved:
        return Step("Add up", text, [Formula("Expected utility = ", solution.utility)])
    formula = Formula("Expected utility = ", _format_expectation(lotteries, {}), " = ", solution.utility)
    tables = _tabulate_distributions(diagram, lotteries)
    return Step("Add up", f"{text} Weigh each outcome by its probability.", [formula], tables)


def _explain_setting(diagram: InfluenceDiagram, solution: Solution) -> list[Step]:
    """Return the steps that name any empty rows and evidence, and what each of several decisions knows."""
    model, observed = diagram.model, diagram.evidence.hard
    used = model.ancestors([*observed, *(parent for utility in model.utilities for parent in utility.parents)])
    steps = note_empty_rows(model, used, observed)
    if evidence := diagram.evidence.describe(model):
        steps.append(Step("Name the evidence", f"Write e for the evidence: {join_with_and(evidence)}."))
    stages = [stage for stage in (solution.total, *reversed(solution.stages.values())) if stage.known]
    if len(stages) > 1:
        rows = [
            [_format_names(model, stage.known[-1:]), _format_names(model, stage.known[:-1]) or "nothing"]
            for stage in stages
        ]
        text = "A decision remembers the earlier ones and all that they saw. Work from the last back to the first."
        steps.append(Step("Order the decisions", text, tables=[Table(["Decision", "Knows"], rows)]))
    return steps


def _explain_stage(diagram: InfluenceDiagram, stage: Stage, is_total: bool) -> Step:
    """Return the step that compares a decision's options in each observed state, and marks the best."""
    model, expected = diagram.model, stage.expected
    name, observed = _format_names(model, expected.scope[-1:]), expected.scope[:-1]
    if not stage.utilities:
        return Step(f"Decide {name}", f"{name} changes no utility, so its first option is as good as any.")
    lotteries = [_Lottery.from_utility(diagram, utility, stage.known) for utility in stage.utilities]
    choices = expected.choose_options()
    rows: list[list[str | Formula | float]] = []
    for codes in _iter_possible(expected.possible):
        terms = _format_expectation(lotteries, dict(zip(expected.scope, codes, strict=True)))
        mark = "best" if choices[codes[:-1]] == codes[-1] else ""
        rows.append([*_format_states(model, expected.scope, codes), terms, expected.utility.item(codes), mark])
    headings = [*map(str, model.get_names(expected.scope)), "Sum", "Expected utility", "Choice"]
    options = Table(headings, rows, omitted=int(expected.possible.sum()) - len(rows))

    sentences = [f"{'The total is' if is_total else f'{name} can change'} {_format_utility_names(stage)}."]
    if observed:
        sentences.append(f"Of what {name} knows, {_format_names(model, observed)} can make a difference.")
    sentences.append("Weigh each outcome by its probability, and take the option with the largest sum.")
    if not is_total:
        sentences.append(f"From here on, that sum is the worth of {name}.")
    return Step(f"Decide {name}", " ".join(sentences), tables=[*_tabulate_distributions(diagram, lotteries), options])


class _Lottery(NamedTuple):
    """A utility function restricted to the evidence, and the distribution of its `unobserved` variables.

    The distribution is None if there are no such variables, or if they have too many joint states to show.
    """

    utility: UtilityFactor
    unobserved: Scope
    distribution: Factor | None

    @classmethod
    def from_utility(cls, diagram: InfluenceDiagram, utility: UtilityFactor, known: Scope) -> "_Lottery":
        evidence = diagram.evidence.hard
        scope = tuple(variable for variable in utility.scope if variable not in evidence)
        values = utility.values[(*index_observed(utility.scope, evidence), ...)]
        unobserved = tuple(variable for variable in scope if variable not in known)
        is_shown = len(unobserved) > 0 and diagram.model.size(unobserved) <= _MAX_OUTCOMES
        distribution = diagram.conditioned.conditional_distribution(unobserved, known) if is_shown else None
        return cls(UtilityFactor(utility.name, scope, values), unobserved, distribution)

    def format_terms(self, codes: Mapping[int, int]) -> list[Formula]:
        values = np.ravel(self.utility.values[index_observed(self.utility.scope, codes)]).tolist()
        if not self.unobserved:
            return [_bracket_negative(values[0])]
        if self.distribution is None:
            return [Formula(f"E[{self.utility.name}]")]
        probabilities = self.distribution.table[index_observed(self.distribution.scope, codes)].ravel().tolist()
        return [Formula(p, " × ", _bracket_negative(u)) for p, u in zip(probabilities, values, strict=True) if p]


def _tabulate_distributions(diagram: InfluenceDiagram, lotteries: list[_Lottery]) -> list[Table]:
    """Tabulate the distribution of each set of unobserved variables, with a row for each observed state."""
    model, tables = diagram.model, []
    for unobserved, distribution in {lottery.unobserved: lottery.distribution for lottery in lotteries}.items():
        if distribution is None:
            continue
        observed = distribution.scope[: -len(unobserved)]
        by_row = distribution.table.reshape(*distribution.table.shape[: len(observed)], -1)
        possible = np.asarray((by_row > 0).any(axis=-1))
        rows = [
            [*_format_states(model, observed, codes), *by_row[codes].tolist()] for codes in _iter_possible(possible)
        ]
        headings = list(map(str, model.get_names(observed)))
        given = [*headings, "e"] if diagram.evidence.hard or diagram.evidence.soft else headings
        caption = format_conditional(join_names(model, unobserved), *given)
        outcomes = np.ndindex(distribution.table.shape[len(observed) :])
        headings += [", ".join(_format_states(model, unobserved, codes)) for codes in outcomes]
        tables.append(Table(headings, rows, caption, omitted=int(possible.sum()) - len(rows)))
    return tables


def _iter_possible(possible: np.ndarray) -> Iterator[tuple[int, ...]]:
    """Return the codes of the possible joint states, as many as a table shows."""
    return map(tuple, islice(np.argwhere(possible), MAX_TABLE_ROWS))


def _format_expectation(lotteries: list[_Lottery], codes: Mapping[int, int]) -> Formula:
    return Formula.joining(" + ", [term for lottery in lotteries for term in lottery.format_terms(codes)])


def _bracket_negative(number: float) -> Formula:
    return Formula("(", number, ")") if number < 0 else Formula(number)


def _format_states(model: Model, variables: Scope, codes: tuple[int, ...]) -> list[str]:
    return [str(model.nodes[variable].states[code]) for variable, code in zip(variables, codes, strict=True)]


def _format_names(model: Model, variables: Scope) -> str:
    return join_with_and(model.get_names(variables))


def _format_utility_names(stage: Stage) -> str:
    return join_with_and(utility.name for utility in stage.utilities)
