"""Problem sheets: a network's picture and CPTs, followed by questions with or without their solutions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.kinds.evaluator import Evaluator, Term
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.query import format_conditional
from bayeswork.network.model import Model
from bayeswork.network.pictures import Scene, draw_network
from bayeswork.render.formatter import DisplayLimits, Section
from bayeswork.render.steps import Formula, Number, Step, Table
from bayeswork.render.working import Working

_MAX_ENTRIES = 50_000  # CPTs are printed whole, so a higher limit allows a longer handout
_TABLE_DIGITS = 6  # fewer are easier to read, but may not reproduce the solutions' four digits


class Exercise(NamedTuple):
    """A question in the notation, its wording if the teacher gave one, and its solution if that is handed out."""

    question: str
    wording: str
    solution: Working | None

    def to_step(self, number: int) -> Step:
        paragraph = " ".join(str(self.wording).split())
        # Translating a pairs question into notation is part of the exercise.
        formulas = [Formula(self.question)] if self.solution or not self.wording else []
        return Step(f"Question {number}", paragraph, formulas, steps=self.solution.steps if self.solution else ())


def make_exercises(
    evaluator: Evaluator[Any], questions: str | Iterable[str] | Mapping[str, str], solutions: bool, **options: Any
) -> list[Exercise]:
    """Check that each question has an answer and, with `solutions`, work it out. The options are as for `explain`."""
    if isinstance(questions, Mapping):
        pairs = list(questions.items())
    else:
        pairs = [("", text) for text in ([questions] if isinstance(questions, str) else questions or ())]
    exercises = []
    for number, (wording, text) in enumerate(pairs, 1):
        try:
            evaluator.ask(text)
        except BayesworkError as error:
            raise type(error)(f"Question {number}, {text!r}: {error}") from None
        question, solution = evaluator.parse(text), evaluator.explain(text, **options) if solutions else None
        exercises.append(Exercise(str(question) if isinstance(question, Term) else text, wording, solution))
    return exercises


class Handout(Working):
    """A problem sheet. Its steps are unnumbered sections, and the network's CPTs and utilities are never truncated."""

    def __init__(self, model: Model, title: str, exercises: Sequence[Exercise], exact: bool):
        steps = [Step("The tables", tables=_tabulate_network(model, exact))] if model.has_cpts else []
        steps += [exercise.to_step(number) for number, exercise in enumerate(exercises, 1)]
        answers = [exercise.solution.result for exercise in exercises if exercise.solution]
        super().__init__(title, steps, answers or None, draw_network(Scene(model, Evidence({}, {}))))

    def _iter_sections(self, limits: DisplayLimits) -> Iterator[Section]:
        for step in self.steps:
            if step.tables:
                yield Section(step.title, step, [], 0, _TABLE_DIGITS)
            else:
                yield limits.truncate_step(step.title, step)
                yield from limits.number_steps(step.steps, depth=1)


def _tabulate_network(model: Model, exact: bool) -> list[Table]:
    n_entries = sum(cpt.size for cpt in model.cpts) + sum(utility.values.size for utility in model.utilities)
    if n_entries > _MAX_ENTRIES:
        raise TooLargeError(f"A handout can print {_MAX_ENTRIES:,} table entries, and this network has {n_entries:,}")
    tables = []
    for variable, node in enumerate(model.nodes):
        if variable not in model.sees:
            parents = model.parents[variable]
            caption = format_conditional(str(node.name), *map(str, model.get_names(parents)))
            headings = [f"{node.name}={state}" for state in node.states]
            values = model.expand_exact_cpt(variable) if exact else model.expand_given_cpt(variable)
            tables.append(_tabulate(model, parents, headings, values, caption))
    for utility in model.utilities:
        tables.append(_tabulate(model, utility.parents, ["Utility"], utility.values, str(utility.node.name)))
    return tables


def _tabulate(model: Model, parents: Sequence[int], headings: list[str], values: np.ndarray, caption: str) -> Table:
    keys = product(*(map(str, model.nodes[parent].states) for parent in parents))
    numbers: list[list[Number]] = values.reshape(-1, len(headings)).tolist()
    rows = [[*key, *row] for key, row in zip(keys, numbers, strict=True)]
    return Table([*map(str, model.get_names(parents)), *headings], rows, Formula(caption))
