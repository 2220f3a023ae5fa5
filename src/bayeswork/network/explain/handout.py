"""Problem sheets: a network's picture and CPTs, followed by questions with or without solutions; and their keys."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.kinds.evaluator import Evaluator, Term, format_answer
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.query import MAX_TABLE_ROWS, format_conditional
from bayeswork.network.model import Model
from bayeswork.network.pictures import Scene, draw_network
from bayeswork.render.formatter import DisplayLimits, Formatter, Section
from bayeswork.render.rounding import is_number
from bayeswork.render.steps import Formula, Number, Step, Table
from bayeswork.render.tables import fits_page
from bayeswork.render.working import Working

_MAX_ENTRIES = 50_000  # CPTs are printed whole, so a higher limit allows a longer handout
_TABLE_DIGITS = 6  # fewer are easier to read, but may not reproduce the solutions' four digits


class Exercise(NamedTuple):
    """A question in the notation, the teacher's wording if any, and its answer and solution if they are handed out."""

    question: str
    wording: str
    answer: Any = None
    solution: Working | None = None

    def format_answer(self) -> Formula:
        """Write the question and its answer on one line."""
        if isinstance(self.answer, bool):
            return Formula(self.question, f" is {format_answer(self.answer)}")
        if not isinstance(self.answer, pd.Series):
            return Formula(self.question, " = ", self.answer if is_number(self.answer) else format_answer(self.answer))
        entries: list[str | Formula] = []
        for states, value in self.answer.iloc[:MAX_TABLE_ROWS].items():
            label = f"({', '.join(map(str, states))})" if isinstance(states, tuple) else str(states)
            entries += [", ", Formula(f"{label}: ", value)]
        if len(self.answer) > MAX_TABLE_ROWS:
            entries.append(f", … ({len(self.answer) - MAX_TABLE_ROWS:,} more)")
        return Formula(self.question, " = ⟨", *entries[1:], "⟩")

    def to_step(self, number: int) -> Step:
        paragraph = " ".join(str(self.wording).split())
        # Translating a worded question into notation is part of the exercise.
        formulas = [Formula(self.question)] if self.solution or not self.wording else []
        steps = list(self.solution.steps) if self.solution else []
        if steps and not steps[-1].is_answer:
            steps.append(Step("Answer", formulas=[self.format_answer()]))
        return Step(f"Question {number}", paragraph, formulas, steps=steps)


def make_exercises(
    evaluator: Evaluator[Any],
    questions: str | Iterable[str] | Mapping[str, str],
    solutions: bool | str,
    **options: Any,
) -> list[Exercise]:
    """Check that each question has an answer, and keep what `solutions` asks for. The options are as for `explain`."""
    if isinstance(solutions, str) and solutions != "answers":
        raise BayesworkError(f"solutions is True, False or 'answers', not {solutions!r}")
    if isinstance(questions, Mapping):
        pairs = list(questions.items())
    else:
        pairs = [("", text) for text in ([questions] if isinstance(questions, str) else questions or ())]
    if solutions == "answers" and not pairs:
        raise BayesworkError("An answer key needs at least one question")
    exercises = []
    for number, (wording, text) in enumerate(pairs, 1):
        try:
            answer = evaluator.ask(text)
        except BayesworkError as error:
            raise type(error)(f"Question {number}, {text!r}: {error}") from None
        parsed = evaluator.parse(text)
        question = str(parsed) if isinstance(parsed, Term) else text
        if solutions == "answers":
            answer = evaluator.explain(text, exact=True).result if options.get("exact") else answer
            exercises.append(Exercise(question, wording, answer))
        elif solutions:
            solution = evaluator.explain(text, **options)
            exercises.append(Exercise(question, wording, solution.result, solution))
        else:
            exercises.append(Exercise(question, wording))
    return exercises


class Handout(Working):
    """A problem sheet, or only its key. Its steps are unnumbered, and the key and the CPTs are never cut short."""

    def __init__(self, model: Model, title: str, exercises: Sequence[Exercise], exact: bool):
        answers = [exercise.answer for exercise in exercises if exercise.answer is not None]
        lines = [Formula(f"{n}. ", exercise.format_answer()) for n, exercise in enumerate(exercises, 1) if answers]
        self._key = Step("Answers", formulas=lines) if answers else None
        if self._key and not exercises[0].solution:
            super().__init__(title, [self._key], answers)
            return
        steps = [Step("The tables", tables=_tabulate_network(model, exact))] if model.has_cpts else []
        steps += [exercise.to_step(number) for number, exercise in enumerate(exercises, 1)]
        super().__init__(title, steps, answers or None, draw_network(Scene(model, Evidence({}, {}))))

    def _find_answer(self) -> None:
        """Return nothing, since the key is a section of its own in every format."""

    def _iter_sections(self, limits: DisplayLimits) -> Iterator[Section]:
        if self._key:
            yield Section("" if self.steps == (self._key,) else self._key.title, self._key, [], 0)
        for step in self.steps:
            if step.tables:
                yield Section(step.title, step, [], 0, _TABLE_DIGITS)
            elif step is not self._key:
                yield limits.truncate_step(step.title, step)
                yield from limits.number_steps(step.steps, depth=1)


def _tabulate_network(model: Model, exact: bool) -> list[Table]:
    n_entries = sum(cpt.size for cpt in model.cpts) + sum(utility.values.size for utility in model.utilities)
    if n_entries > _MAX_ENTRIES:
        raise TooLargeError(
            f"A handout can print {_MAX_ENTRIES:,} CPT and utility entries, and this network has {n_entries:,}"
        )
    tables = [_tabulate_cpt(model, v, exact) for v in range(len(model.nodes)) if v not in model.sees]
    for utility in model.utilities:
        tables.append(_tabulate(model, utility.parents, ["Utility"], utility.values, str(utility.node.name)))
    return tables


def _tabulate_cpt(model: Model, variable: int, exact: bool) -> Table:
    """Give each state a column. Where that is too wide, only the caption names the variable, or a prior runs down."""
    node, parents = model.nodes[variable], model.parents[variable]
    caption = format_conditional(str(node.name), *map(str, model.get_names(parents)))
    values = model.expand_exact_cpt(variable) if exact else model.expand_given_cpt(variable)
    table = _tabulate(model, parents, [f"{node.name}={state}" for state in node.states], values, caption)
    if fits_page(table, Formatter()):
        return table
    if parents:
        return _tabulate(model, parents, list(map(str, node.states)), values, caption)
    return _tabulate(model, [variable], ["Probability"], values, caption)


def _tabulate(model: Model, parents: Sequence[int], headings: list[str], values: np.ndarray, caption: str) -> Table:
    keys = product(*(map(str, model.nodes[parent].states) for parent in parents))
    numbers: list[list[Number]] = values.reshape(-1, len(headings)).tolist()
    rows = [[*key, *row] for key, row in zip(keys, numbers, strict=True)]
    return Table([*map(str, model.get_names(parents)), *headings], rows, Formula(caption))
