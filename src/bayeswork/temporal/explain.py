"""The forward, forward-backward and Viterbi tables, unscaled, as a textbook prints them.

They are worked in Fractions or in Decimals, neither of which underflows.
"""

from decimal import localcontext
from fractions import Fraction
from typing import Any

import numpy as np

from bayeswork.core.codes import BLANK
from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import Labels, listed
from bayeswork.inference.elimination import Scope
from bayeswork.render.rounding import DECIMALS, as_decimal
from bayeswork.render.steps import Formula, Step, Sub, Table
from bayeswork.render.working import Working
from bayeswork.temporal.inference import completed, impossible_row
from bayeswork.temporal.interface_algorithm import Crossing, StepFindings, StepPart
from bayeswork.temporal.series import SeriesTable
from bayeswork.temporal.slices import Slices
from bayeswork.temporal.stationary import state_name

PASSES = Labels(["forward", "forward-backward", "viterbi"], "a method")

_MOST_PRODUCTS = 200_000
_MOST_DIGITS = 1000
_MOST_EXACT_PRODUCTS = 50_000
_MOST_LINES = 32


def worked_pass(
    slices: Slices, table: SeriesTable, targets: Scope, method: str, exact: bool, brief: bool, memory_limit: float
) -> Working:
    """One of the PASSES along a single sequence. Its result is that of `filter`, `smooth` or `most_likely`."""
    method = PASSES.match(method)
    if not len(table.frame):
        raise BayesworkError("The series has no rows to work through")
    with localcontext(DECIMALS):
        board = _Board(
            Crossing(slices, table.sequences, kept=targets, best=method == "viterbi"), exact, brief, memory_limit
        )
        names = listed(slices.nodes[variable].name for variable in targets)
        if method == "viterbi":
            steps, path = board.viterbi()
            result = table.filled_in(completed(board.crossing, path, memory_limit))
            return Working(f"The most probable path of {names} by the Viterbi algorithm", steps, result)
        steps, beliefs = board.forward(targets) if method == "forward" else board.forward_backward(targets)
    result = table.distributions(targets, beliefs.T if exact else beliefs.T.astype(float))
    return Working(f"{names} at each step by the {method} algorithm", steps, result)


class _Board:
    """Each step's matrix and vector, and the forward pass over them: with sums or, for the best path, maxima."""

    def __init__(self, crossing: Crossing, exact: bool, brief: bool, memory_limit: float):
        self.crossing, self.slices, self.brief = crossing, crossing.slices, brief
        self.length, slices = len(crossing.sequences.labels), crossing.slices
        _check_size(crossing, exact)
        number = np.frompyfunc(Fraction if exact else as_decimal, 1, 1)
        opening, later = ([model.exact_table(v) for v in range(slices.n)] for model in (slices.opening, slices.later))
        plans = crossing.plans(memory_limit)
        moves, weights = crossing.factors(plans, opening, later)
        self.moves = number(moves.tables).take(moves.which, axis=-1).transpose(2, 0, 1)
        self.weights = number(weights.tables).take(weights.which, axis=-1).T
        self.has_one_matrix = len(set(moves.which[1:])) == 1
        # The opening's factor is shown as a prior times a likelihood.
        unobserved = StepPart(
            slices.opening, crossing.opening.variables, crossing.variables, StepFindings({}, 1, frozenset())
        )
        prior = number(unobserved.reduced(unobserved.plan(), opening)[:, 0])
        self.reached, self.scores = [prior], [self.weights[0].copy()]
        # A state that the start rules out has a likelihood all the same, which shows once the prior is left out.
        priorless = [np.ones_like(own) if v in crossing.variables else own for v, own in enumerate(opening)]
        self.weights[0] = number(crossing.opening.reduced(plans.opening, priorless)[:, 0])
        np.divide(self.scores[0], prior, out=self.weights[0], where=prior > 0)
        for step in range(1, self.length):
            products = self.scores[-1][:, None] * self.moves[step]
            self.reached.append(products.max(axis=0) if crossing.best else products.sum(axis=0))
            self.scores.append(self.reached[-1] * self.weights[step])
            if exact and max(score.denominator for score in self.scores[-1]) > 10**_MOST_DIGITS:
                raise TooLargeError(
                    f"The fractions pass {_MOST_DIGITS:,} digits after {step:,} steps. Explain fewer, or use decimals"
                )
        for step, scores in enumerate(self.scores):
            if not scores.any():
                raise impossible_row(crossing, step)
        self.states = self._names(crossing.variables)

    def _names(self, variables: Scope) -> list[str]:
        if len(variables) == 1:
            return list(map(str, self.slices.nodes[variables[0]].states))
        return [state_name(self.slices, variables, state) for state in range(self.slices.later.size(variables))]

    def _symbol(self, letter: str, step: int | None, state: str) -> Formula:
        return Formula(letter, Sub("t" if step is None else str(self.slices.first + step)), f"({state})")

    def _headings(self, letter: str) -> list[Formula]:
        return [self._symbol(letter, None, state) for state in self.states]

    def _by_step(self, headings: list[Any], *blocks: Any) -> Table:
        """A table with a row for each step, from blocks that each have a list of cells for each."""
        rows = []
        for step in range(self.length):
            rows.append([str(self.slices.first + step), *(cell for block in blocks for cell in block[step])])
        return Table(["t", *headings], rows)

    def _worked(self, steps: range) -> list[tuple[int, int]]:
        """The steps and states whose lines are written out."""
        chosen = steps[: 2 if self.brief else max(2, _MOST_LINES // len(self.states))]
        return [(step, state) for step in chosen for state in range(len(self.states))]

    def _setting(self) -> Step:
        nodes, columns = self.slices.nodes, self.crossing.sequences.columns
        findings = [
            [
                listed(
                    f"{nodes[v].name}={nodes[v].states[own[step]]}" for v, own in columns.items() if own[step] != BLANK
                )
            ]
            for step in range(self.length)
        ]
        names = listed(nodes[variable].name for variable in self.crossing.variables)
        text = f"The likelihood L is the probability of a step's findings for each state of {names}."
        others = set(range(self.slices.n)).difference(self.crossing.variables)
        if self.crossing.best and any(v not in columns or (columns[v] == BLANK).any() for v in others):
            text += " The path includes whatever else is unobserved, so L counts that in its most probable state."
        tables = [self._by_step(["Findings", *self._headings("L")], findings, self.weights)]
        if self.has_one_matrix:
            rows = [[state, *row] for state, row in zip(self.states, self.moves[1], strict=True)]
            tables.insert(0, Table(["From", *(f"To {state}" for state in self.states)], rows))
        elif self.length > 1:
            text += " The moves between states depend on the findings too, so they differ from step to step."
        return Step("Set out the moves and the likelihoods", text, tables=tables)

    def _forward_lines(self, letter: str, opener: str, separator: str) -> list[Formula]:
        lines = []
        for step, state in self._worked(range(self.length)):
            line = Formula(self._symbol(letter, step, self.states[state]), " = ")
            weight = self.weights[step][state]
            if step:
                pairs = zip(self.scores[step - 1], self.moves[step][:, state], strict=True)
                terms = Formula.joining(separator, [Formula(score, " × ", move) for score, move in pairs])
                line = Formula(line, opener, terms, ") × ", weight, " = ")
            lines.append(Formula(line, self.reached[step][state], " × ", weight, " = ", self.scores[step][state]))
        return lines

    def _forward_step(self) -> Step:
        text = (
            "α is the joint probability of a state and the findings so far. Add up the moves into the state from "
            "the step before, and multiply by its likelihood."
        )
        table = self._by_step([*self._headings("α"), "Sum"], self.scores, [[own.sum()] for own in self.scores])
        return Step("Go forward", text, self._forward_lines("α", "(", " + "), [table])

    def _normalised(self, joints: np.ndarray, targets: Scope, given: str) -> tuple[list[str], np.ndarray]:
        """Headings, and the targets' distribution at each step."""
        variables, sizes = self.crossing.variables, self.slices.later.sizes
        shaped = joints.reshape(-1, *(sizes[variable] for variable in variables))
        ordered = np.moveaxis(shaped, [1 + variables.index(v) for v in targets], range(1, 1 + len(targets)))
        own = ordered.reshape(self.length, self.slices.later.size(targets), -1).sum(axis=-1)
        headings = [f"P({state_name(self.slices, targets, state)} | {given})" for state in range(own.shape[1])]
        return headings, own / own.sum(axis=1, keepdims=True)

    def forward(self, targets: Scope) -> tuple[list[Step], np.ndarray]:
        headings, beliefs = self._normalised(np.array(self.scores), targets, "findings so far")
        text = "Divide each α by its step's sum, which is the probability of the findings so far."
        last = Step("Normalise", text, tables=[self._by_step(headings, beliefs)])
        return [self._setting(), self._forward_step(), last], beliefs

    def forward_backward(self, targets: Scope) -> tuple[list[Step], np.ndarray]:
        later = np.full((self.length, len(self.states)), 1, dtype=object)
        for step in range(self.length - 1, 0, -1):
            later[step - 1] = self.moves[step] @ (self.weights[step] * later[step])
        lines = []
        for step, state in self._worked(range(self.length - 1, 0, -1)):
            triples = zip(self.moves[step][state], self.weights[step], later[step], strict=True)
            terms = Formula.joining(" + ", [Formula.joining(" × ", triple) for triple in triples])
            symbol = self._symbol("β", step - 1, self.states[state])
            lines.append(Formula(symbol, " = ", terms, " = ", later[step - 1][state]))
        text = (
            "β is the probability of all the later findings given a state, and is 1 at the last step. For each move "
            "out of the state, multiply by the next state's likelihood and its β, and add up."
        )
        backward = Step("Go backward", text, lines, [self._by_step(self._headings("β"), later)])
        joints = np.array(self.scores) * later
        headings, beliefs = self._normalised(joints, targets, "all findings")
        products = [f"αβ({state})" for state in self.states]
        total = Formula("P(all findings) = ", Formula.joining(" + ", joints[-1]), " = ", joints[-1].sum())
        text = "Multiply α by β, and divide by the sum, which is the same at every step."
        last = Step("Combine", text, [total], [self._by_step([*products, *headings], joints, beliefs)])
        return [self._setting(), self._forward_step(), backward, last], beliefs

    def viterbi(self) -> tuple[list[Step], np.ndarray]:
        pointers = [
            (self.scores[step - 1][:, None] * self.moves[step]).argmax(axis=0) for step in range(1, self.length)
        ]
        origins = [[None] * len(self.states), *([self.states[state] for state in own] for own in pointers)]
        text = (
            "δ is the joint probability of the best path to a state and the findings so far. Keep the best move into "
            "the state, note where it comes from, and multiply by the likelihood."
        )
        headings = [*self._headings("δ"), *(f"{state} is best from" for state in self.states)]
        table = self._by_step(headings, self.scores, origins)
        forward = Step("Keep the best path to each state", text, self._forward_lines("δ", "max(", ", "), [table])
        path = [self.scores[-1].argmax()]
        for own in reversed(pointers):
            path.append(own[path[-1]])
        path.reverse()
        names = listed(self.slices.nodes[variable].name for variable in self.crossing.variables)
        total = Formula("P(path, findings) = ", self.scores[-1].max())
        table = self._by_step([names], [[self.states[state]] for state in path])
        last = Step("Trace back", "Start from the largest δ of the last step, and follow the notes.", [total], [table])
        return [self._setting(), forward, last], np.array(path)


def _check_size(crossing: Crossing, exact: bool) -> None:
    length = len(crossing.sequences.labels)
    most = (_MOST_EXACT_PRODUCTS if exact else _MOST_PRODUCTS) // crossing.size**2
    if length > most:
        raise TooLargeError(
            f"With {crossing.size:,} states a step, the working can cover {most:,} steps, and the series has "
            f"{length:,}. Explain its first rows; filter, smooth and most_likely take any length"
        )
