"""Worked solutions by the forward, forward-backward and Viterbi algorithms, and by the Kalman filter and smoother.

The tables are unscaled, as a textbook prints them, and are computed in Fractions or Decimals, which do not underflow.
"""

from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Any

import numpy as np

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import Labels
from bayeswork.inference.elimination import Scope
from bayeswork.render.rounding import DECIMAL_CONTEXT, as_decimal
from bayeswork.render.steps import Formula, Step, Sub, Table
from bayeswork.render.working import Working
from bayeswork.temporal.inference import complete_path
from bayeswork.temporal.interface_algorithm import Interface, SliceEvidence, SliceFactor
from bayeswork.temporal.kalman import Beliefs, StateSpace
from bayeswork.temporal.series import EncodedSeries
from bayeswork.temporal.slices import Slices

SERIES_METHODS = Labels(["forward", "forward-backward", "viterbi"], "a method")

# Higher limits admit longer series, but every product is a slow Python operation, and Fractions grow at each step.
_MAX_PRODUCTS = 200_000
_MAX_EXACT_PRODUCTS = 50_000
_MAX_DIGITS = 1000  # in a denominator
_MAX_LINES = 32  # of arithmetic for one recursion; more would only repeat what its table shows
_MAX_KALMAN_STEPS = 10_000


def explain_series(
    slices: Slices, series: EncodedSeries, targets: Scope, method: str, exact: bool, brief: bool, memory_limit: float
) -> Working:
    """Work through one sequence. The result is that of `filter`, `smooth` or `most_likely`, according to the method."""
    method = SERIES_METHODS.match(method)
    if not len(series.frame):
        raise BayesworkError("The series has no rows to work through")
    if exact and slices.numeric:
        raise BayesworkError("A normal density is not a fraction, so a Gaussian node cannot be explained exactly")
    if slices.is_linear_gaussian:
        return _explain_kalman(series, targets, method, brief, memory_limit)
    if numbers := set(targets).intersection(slices.numeric):
        raise BayesworkError(f"The {method} algorithm works out discrete variables, not {slices.format_names(numbers)}")
    with localcontext(DECIMAL_CONTEXT):
        is_viterbi = method == "viterbi"
        interface = Interface(slices, series.sequences, memory_limit, (), targets, is_viterbi)
        trellis = _Trellis(interface, exact, brief)
        names = slices.format_names(targets)
        if method == "viterbi":
            steps, path = trellis.explain_viterbi()
            result = series.fill_missing(complete_path(interface, path))
            return Working(f"The most probable path of {names} by the Viterbi algorithm", steps, result)
        explain = trellis.explain_forward if method == "forward" else trellis.explain_forward_backward
        steps, posteriors = explain(targets)
    result = series.to_frame(targets, posteriors.T if exact else posteriors.T.astype(float))
    return Working(f"{names} at each step by the {method} algorithm", steps, result)


class _Trellis:
    """The unscaled forward recursion over one sequence, and the steps that present it.

    `transitions`, `emissions`, `predicted` and `alpha` are indexed by step, and alpha[t] = predicted[t] × emissions[t].
    If the interface maximises, `alpha` holds Viterbi's δ.
    """

    def __init__(self, interface: Interface, exact: bool, brief: bool):
        self.interface, self.slices, self.brief = interface, interface.slices, brief
        self.length, slices = len(interface.sequences.labels), interface.slices
        _check_size(interface, exact)
        to_number = np.frompyfunc(Fraction if exact else as_decimal, 1, 1)
        initial_cpts = [slices.initial.expand_exact_cpt(v) for v in range(slices.n)]
        later_cpts = [slices.two_slice.expand_exact_cpt(v) for v in range(slices.n)]
        transitions, emissions = interface.evaluate(initial_cpts, later_cpts)
        self.transitions = to_number(transitions.tables).take(transitions.indices, axis=-1).transpose(2, 0, 1)
        self.emissions = to_number(emissions.tables).take(emissions.indices, axis=-1).T
        self.is_homogeneous = len(set(interface.transition.patterns[1:])) == 1
        # The initial factor is shown as a prior times a likelihood.
        no_evidence = SliceEvidence({}, 1, frozenset())
        factor = SliceFactor(slices.initial, interface.initial.variables, interface.variables, no_evidence)
        prior = to_number(factor.evaluate(initial_cpts)[:, 0])
        self.predicted, self.alpha = [prior], [self.emissions[0].copy()]
        # Where the prior is 0, division cannot recover the likelihood, so evaluate the factor without the prior.
        without_prior = [np.ones_like(cpt) if v in interface.variables else cpt for v, cpt in enumerate(initial_cpts)]
        self.emissions[0] = to_number(interface.initial.evaluate(without_prior)[:, 0])
        np.divide(self.alpha[0], prior, out=self.emissions[0], where=prior > 0)
        if interface.gaussians:
            to_density = np.frompyfunc(lambda log: Decimal(log).exp(), 1, 1)
            for_transitions, for_emissions = interface.compute_log_densities(slices.families)
            self.emissions = self.emissions * to_density(for_emissions).T
            self.alpha[0] *= to_density(for_emissions[:, 0])
            if for_transitions is not None:
                self.transitions = self.transitions * to_density(for_transitions).transpose(2, 0, 1)
                self.is_homogeneous = False
        for step in range(1, self.length):
            products = self.alpha[-1][:, None] * self.transitions[step]
            self.predicted.append(products.max(axis=0) if interface.maximise else products.sum(axis=0))
            self.alpha.append(self.predicted[-1] * self.emissions[step])
            if exact and max(value.denominator for value in self.alpha[-1]) > 10**_MAX_DIGITS:
                raise TooLargeError(
                    f"The fractions pass {_MAX_DIGITS:,} digits after {step:,} steps. Explain fewer, or use decimals"
                )
        for step, alpha in enumerate(self.alpha):
            if not alpha.any():
                raise interface.sequences.make_impossible_error(slices, step)
        self.states = self._name_states(interface.variables)

    def _name_states(self, variables: Scope) -> list[str]:
        if len(variables) == 1:
            return list(map(str, self.slices.nodes[variables[0]].states))
        return [self.slices.format_state(variables, state) for state in range(self.slices.two_slice.size(variables))]

    def _write_symbol(self, letter: str, step: int | None, state: str) -> Formula:
        return Formula(letter, Sub("t" if step is None else str(self.slices.first + step)), f"({state})")

    def _list_headings(self, letter: str) -> list[Formula]:
        return [self._write_symbol(letter, None, state) for state in self.states]

    def _tabulate(self, headings: list[Any], *blocks: Any) -> Table:
        """Return a table with a row for each step. Each block supplies a list of cells for every row."""
        rows = []
        for step in range(self.length):
            rows.append([str(self.slices.first + step), *(cell for block in blocks for cell in block[step])])
        return Table(["t", *headings], rows)

    def _select_cells(self, steps: range) -> list[tuple[int, int]]:
        """Return the (step, state) pairs whose arithmetic is written out."""
        shown = steps[: 2 if self.brief else max(2, _MAX_LINES // len(self.states))]
        return [(step, state) for step in shown for state in range(len(self.states))]

    def _explain_parameters(self) -> Step:
        columns, names = self.interface.sequences.columns, self.slices.format_names(self.interface.variables)
        evidence = [[self.interface.sequences.format_evidence(self.slices, step)] for step in range(self.length)]
        text = f"The likelihood L is the probability of a step's findings for each state of {names}."
        if self.interface.gaussians:
            text += " A number counts by its normal density."
        others = set(range(self.slices.n)).difference(self.interface.variables, self.slices.numeric)
        if self.interface.maximise and any(v not in columns or (columns[v] == MISSING).any() for v in others):
            text += " The path includes whatever else is unobserved, so L counts that in its most probable state."
        tables = [self._tabulate(["Findings", *self._list_headings("L")], evidence, self.emissions)]
        if self.is_homogeneous:
            rows = [[state, *row] for state, row in zip(self.states, self.transitions[1], strict=True)]
            tables.insert(0, Table(["From", *(f"To {state}" for state in self.states)], rows))
        elif self.length > 1:
            text += " The moves between states depend on the findings too, so they differ from step to step."
        return Step("Set out the moves and the likelihoods", text, tables=tables)

    def _write_recursion(self, letter: str, opener: str, separator: str) -> list[Formula]:
        lines = []
        for step, state in self._select_cells(range(self.length)):
            line = Formula(self._write_symbol(letter, step, self.states[state]), " = ")
            emission = self.emissions[step][state]
            if step:
                pairs = zip(self.alpha[step - 1], self.transitions[step][:, state], strict=True)
                terms = Formula.joining(separator, [Formula(score, " × ", transition) for score, transition in pairs])
                line = Formula(line, opener, terms, ") × ", emission, " = ")
            lines.append(Formula(line, self.predicted[step][state], " × ", emission, " = ", self.alpha[step][state]))
        return lines

    def _explain_alpha(self) -> Step:
        text = (
            "α is the joint probability of a state and the findings so far. Add up the moves into the state from "
            "the step before, and multiply by its likelihood."
        )
        table = self._tabulate([*self._list_headings("α"), "Sum"], self.alpha, [[alpha.sum()] for alpha in self.alpha])
        return Step("Go forward", text, self._write_recursion("α", "(", " + "), [table])

    def _marginalise(self, joints: np.ndarray, targets: Scope, given: str) -> tuple[list[str], np.ndarray]:
        """Return column headings and the targets' posterior at each step, from joints over the interface."""
        variables, sizes = self.interface.variables, self.slices.two_slice.sizes
        shaped = joints.reshape(-1, *(sizes[variable] for variable in variables))
        ordered = np.moveaxis(shaped, [1 + variables.index(v) for v in targets], range(1, 1 + len(targets)))
        marginals = ordered.reshape(self.length, self.slices.two_slice.size(targets), -1).sum(axis=-1)
        headings = [f"P({self.slices.format_state(targets, state)} | {given})" for state in range(marginals.shape[1])]
        return headings, marginals / marginals.sum(axis=1, keepdims=True)

    def explain_forward(self, targets: Scope) -> tuple[list[Step], np.ndarray]:
        headings, posteriors = self._marginalise(np.array(self.alpha), targets, "findings so far")
        text = "Divide each α by its step's sum, which is the probability of the findings so far."
        last = Step("Normalise", text, tables=[self._tabulate(headings, posteriors)])
        return [self._explain_parameters(), self._explain_alpha(), last], posteriors

    def explain_forward_backward(self, targets: Scope) -> tuple[list[Step], np.ndarray]:
        beta = np.full((self.length, len(self.states)), 1, dtype=object)
        for step in range(self.length - 1, 0, -1):
            beta[step - 1] = self.transitions[step] @ (self.emissions[step] * beta[step])
        lines = []
        for step, state in self._select_cells(range(self.length - 1, 0, -1)):
            triples = zip(self.transitions[step][state], self.emissions[step], beta[step], strict=True)
            terms = Formula.joining(" + ", [Formula.joining(" × ", triple) for triple in triples])
            symbol = self._write_symbol("β", step - 1, self.states[state])
            lines.append(Formula(symbol, " = ", terms, " = ", beta[step - 1][state]))
        text = (
            "β is the probability of all the later findings given a state, and is 1 at the last step. For each move "
            "out of the state, multiply by the next state's likelihood and its β, and add up."
        )
        backward = Step("Go backward", text, lines, [self._tabulate(self._list_headings("β"), beta)])
        joints = np.array(self.alpha) * beta
        headings, posteriors = self._marginalise(joints, targets, "all findings")
        products = [f"αβ({state})" for state in self.states]
        total = Formula("P(all findings) = ", Formula.joining(" + ", joints[-1]), " = ", joints[-1].sum())
        text = "Multiply α by β, and divide by the sum, which is the same at every step."
        last = Step("Combine", text, [total], [self._tabulate([*products, *headings], joints, posteriors)])
        return [self._explain_parameters(), self._explain_alpha(), backward, last], posteriors

    def explain_viterbi(self) -> tuple[list[Step], np.ndarray]:
        backpointers = [
            (self.alpha[step - 1][:, None] * self.transitions[step]).argmax(axis=0) for step in range(1, self.length)
        ]
        origins = [[None] * len(self.states), *([self.states[state] for state in row] for row in backpointers)]
        text = (
            "δ is the joint probability of the best path to a state and the findings so far. Keep the best move into "
            "the state, note where it comes from, and multiply by the likelihood."
        )
        headings = [*self._list_headings("δ"), *(f"{state} is best from" for state in self.states)]
        table = self._tabulate(headings, self.alpha, origins)
        forward = Step("Keep the best path to each state", text, self._write_recursion("δ", "max(", ", "), [table])
        path = [self.alpha[-1].argmax()]
        for row in reversed(backpointers):
            path.append(row[path[-1]])
        path.reverse()
        names = self.slices.format_names(self.interface.variables)
        total = Formula("P(path, findings) = ", self.alpha[-1].max())
        table = self._tabulate([names], [[self.states[state]] for state in path])
        last = Step("Trace back", "Start from the largest δ of the last step, and follow the notes.", [total], [table])
        return [self._explain_parameters(), forward, last], np.array(path)


def _check_size(interface: Interface, exact: bool) -> None:
    length = len(interface.sequences.labels)
    max_length = (_MAX_EXACT_PRODUCTS if exact else _MAX_PRODUCTS) // interface.n_states**2
    if length > max_length:
        raise TooLargeError(
            f"With {interface.n_states:,} states a step, a worked solution can cover {max_length:,} steps, and the "
            f"series has {length:,}. Explain its first rows; filter, smooth and most_likely take any length"
        )


def _explain_kalman(series: EncodedSeries, targets: Scope, method: str, brief: bool, memory_limit: float) -> Working:
    """Show the prediction and the gain that lie between the filter's beliefs, and then any smoothing."""
    slices, sequences = series.slices, series.sequences
    if len(sequences.labels) > _MAX_KALMAN_STEPS:
        raise TooLargeError(f"A worked solution can cover {_MAX_KALMAN_STEPS:,} steps; filter and smooth have no limit")
    space = StateSpace(slices, sequences, slices.numeric if method == "viterbi" else targets, memory_limit)
    filtered, readings = space.run(smooth=False)[0], sequences.stack_numbers(space.observed).T
    names, read = slices.initial.get_names(space.state), slices.initial.get_names(space.observed)
    initial, (offset, transition, root) = space.initial, space.later
    predicted = Beliefs(
        np.vstack([initial.offset, offset + filtered.means[:-1] @ transition.T]),
        np.array(
            [initial.root @ initial.root.T, *transition @ filtered.covariances[:-1] @ transition.T + root @ root.T]
        ),
    )
    gains = np.full((len(readings), len(names), len(read)), None)
    for gain, covariance, is_read in zip(gains, predicted.covariances, ~np.isnan(readings), strict=True):
        design = space.design[is_read]
        spread = design @ covariance @ design.T + np.diag(space.sds[is_read] ** 2)
        units = np.sqrt(spread.diagonal()).clip(np.finfo(float).tiny ** 0.5)
        gain[:, is_read] = (covariance @ design.T / units) @ np.linalg.pinv(spread / np.outer(units, units)) / units

    def tabulate(headings: list[str], cells: np.ndarray) -> list[Table]:
        rows = cells.reshape(len(cells), -1).tolist()
        return [Table(["t", *headings], ([str(slices.first + t), *row] for t, row in enumerate(rows)))]

    def tabulate_beliefs(beliefs: Beliefs) -> list[Table]:
        headings = [f"{moment} of {name}" for name in names for moment in ("Mean", "Variance")]
        return tabulate(headings, np.stack([beliefs.means, beliefs.sds**2], axis=-1))

    errors = readings - space.intercepts - predicted.means @ space.design.T
    n_shown = 2 if brief else _MAX_LINES // 8
    lines = _write_scalar_kalman(space, predicted, gains, filtered, n_shown) if gains[0].size == 1 else ([], [], [])
    headings = [*(f"{name} less its forecast" for name in read), *(f"K of {a} on {b}" for a in names for b in read)]
    cells = np.column_stack([np.where(np.isnan(errors), None, errors), gains.reshape(len(gains), -1)])
    texts = [
        "Carry the last update through the equations: m′ = A m + b, and P′ = A P Aᵀ + Q, where Q is the noise's "
        "covariance. The first step begins from the prior.",
        "The gain K = P′ Hᵀ (H P′ Hᵀ + R)⁻¹ weighs the prediction against the readings, whose slopes are H and whose "
        "noise has the covariance R.",
        "Move the mean by K times each reading's distance from its forecast, and shrink the covariance to "
        "P = (1 − K H) P′. With no reading, the prediction stands.",
    ]
    tables = [tabulate_beliefs(predicted), tabulate(headings, cells), tabulate_beliefs(filtered)]
    steps = list(map(Step, ["Predict", "Find the gain", "Update"], texts, lines, tables))
    beliefs, title = filtered, f"{slices.format_names(targets)} at each step by the Kalman filter"
    if method != "forward":
        beliefs, title = space.run(smooth=True)[0], f"{title} and smoother"
        text = (
            "Go back from the last step, with J = P Aᵀ (next P′)⁻¹. Add J (next smoothed mean − next m′) to the mean, "
            "and J (next smoothed covariance − next P′) Jᵀ to the covariance."
        )
        steps.append(Step("Smooth", text, tables=tabulate_beliefs(beliefs)))
    if method == "viterbi":  # the mean of a normal distribution is also its mode
        return Working(title, steps, series.fill_missing(dict(enumerate(beliefs.means.T))))
    position = space.state.index(targets[0])
    return Working(title, steps, series.to_frame(targets, np.array([beliefs.means, beliefs.sds])[..., position]))


def _write_scalar_kalman(
    space: StateSpace, predicted: Beliefs, gains: np.ndarray, filtered: Beliefs, n_steps: int
) -> tuple[list[Formula], list[Formula], list[Formula]]:
    """Write out the first predictions, gains and updates of one number that has one reading."""
    offset, slope, sd = (part.item() for part in space.later)
    design, intercept, noise = space.design.item(), space.intercepts.item(), space.sds.item() ** 2
    priors, posteriors = (np.column_stack([b.means, b.sds**2]).tolist() for b in (predicted, filtered))
    predictions, weights, updates = [], [], []

    def multiply(factor: float, value: float) -> Formula:
        return Formula(value) if factor == 1 else Formula(factor, " × ", value)

    def add(term: Formula, constant: float) -> Formula:
        return Formula(term, " + " if constant > 0 else " − ", abs(constant)) if constant else term

    for step, reading in enumerate(space.sequences.stack_numbers(space.observed)[0, :n_steps].tolist()):
        t, (mean, variance), gain = Sub(str(space.slices.first + step)), priors[step], gains[step].item()
        if step:
            moved = add(multiply(slope, posteriors[step - 1][0]), offset)
            predictions.append(Formula("m′", t, " = ", moved, *([" = ", mean] if len(moved.parts) > 1 else [])))
            predictions.append(
                Formula("P′", t, " = ", multiply(slope**2, posteriors[step - 1][1]), " + ", sd**2, " = ", variance)
            )
        if gain is not None:
            spread = Formula(multiply(design**2, variance), " + ", noise)
            weights.append(Formula("K", t, " = ", multiply(design, variance), " ÷ (", spread, ") = ", gain))
            error = add(Formula(reading), -intercept - design * mean)
            updates.append(Formula("m", t, " = ", mean, " + ", gain, " × (", error, ") = ", posteriors[step][0]))
            updates.append(
                Formula("P", t, " = (1 − ", multiply(design, gain), ") × ", variance, " = ", posteriors[step][1])
            )
    return predictions, weights, updates
