"""Bayes' rule, expected utility and Bayesian search over one set of hypotheses, without a network."""

import heapq
import math
from collections.abc import Hashable, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, ModelError, check_count
from bayeswork.core.labels import Labels, format_list
from bayeswork.core.numbers import ROW_TOLERANCE, as_fraction, as_number
from bayeswork.inference.semirings import logarithm, snap_to_zero, to_relative_weights
from bayeswork.render.steps import Formula, Number, Step
from bayeswork.render.working import Working

Scalar: TypeAlias = float | Fraction | str
Numbers: TypeAlias = Mapping[Any, Scalar] | Iterable[Scalar]
Grid: TypeAlias = pd.DataFrame | Iterable[Iterable[Scalar]]


def bayes(
    prior: Numbers | Scalar,
    likelihood: Numbers | Scalar,
    evidence: Scalar | None = None,
    *,
    explain: bool = False,
    exact: bool = False,
) -> pd.Series | float | Working:
    """Return the posterior probability of each hypothesis, by Bayes' rule.

    Parameters
    ----------
    prior : mapping, Series, list or number
        The probability of each hypothesis. They exclude one another.
    likelihood : mapping, Series, list or number
        P(evidence | hypothesis) for each hypothesis. A list follows the order of `prior`.
    evidence : number, optional
        P(evidence), if it is given. The hypotheses then need not be exhaustive, so one will do.
    explain : bool, default False
        Return the worked solution, whose `result` is the posterior.
    exact : bool, default False
        Write the worked solution in fractions.

    Returns
    -------
    Series of probabilities by hypothesis, or a float if the prior is one number; or a Working

    Raises
    ------
    ModelError
        If a hypothesis has no likelihood, the prior does not sum to 1 and there is no `evidence`, or the other numbers
        rule that `evidence` out.
    ImpossibleEvidenceError
        If the evidence has probability 0.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.bayes({"one": 0.5, "two": 0.5}, {"one": 0.75, "two": 0.5}).round(3).to_dict()
    {'one': 0.6, 'two': 0.4}
    >>> bw.bayes(1 / 40, 1 / 2, evidence=0.1)
    0.125
    """
    if exact and not explain:
        raise BayesworkError("exact writes a worked solution in fractions, so it needs explain=True")
    is_single = isinstance(prior, str) or not isinstance(prior, Iterable)
    if is_single and evidence is None:
        raise ModelError("One prior is not enough: give evidence=P(evidence), or a prior for every hypothesis")
    priors = _to_series({"H": prior} if is_single else prior, "The prior")
    likelihoods = _align_to_index(priors.index, likelihood, "The likelihood")
    given = None if evidence is None else float(as_number(evidence, "P(evidence)"))
    posterior = _normalise_joint(priors, likelihoods) if given is None else _divide_joint(priors, likelihoods, given)
    result = float(posterior[0]) if is_single else pd.Series(posterior, priors.index, name="probability")
    return Working("Bayes' rule", _explain_bayes(priors, likelihoods, given, exact), result) if explain else result


def _normalise_joint(priors: pd.Series, likelihoods: pd.Series) -> np.ndarray:
    priors = _normalise_distribution(priors, "The prior")
    _check_range(likelihoods, "The likelihood")
    joint = to_relative_weights(logarithm(priors.to_numpy()) + logarithm(likelihoods.to_numpy()))
    if not joint.any():
        raise ImpossibleEvidenceError("The evidence has probability 0 under every hypothesis that the prior allows")
    return joint / joint.sum()


def _divide_joint(priors: pd.Series, likelihoods: pd.Series, evidence: float) -> np.ndarray:
    """Divide by a given P(evidence), which some likelihood for the remaining hypotheses must be able to produce."""
    _check_range(priors, "The prior", maximum=1)
    _check_range(likelihoods, "The likelihood", maximum=1)
    if priors.sum() > 1 + ROW_TOLERANCE + 1e-12:
        raise ModelError(f"The prior sums to {priors.sum():.6g}, over 1; if the hypotheses overlap, give one at a time")
    if evidence == 0:
        raise ImpossibleEvidenceError("The evidence has probability 0")
    joint = (priors * likelihoods).to_numpy()
    low, high = joint.sum(), joint.sum() + max(1 - priors.sum(), 0)
    if not low * (1 - ROW_TOLERANCE) <= evidence <= min(high * (1 + ROW_TOLERANCE), 1):
        allowed = f"{low:.6g}" if math.isclose(low, high) else f"between {low:.6g} and {high:.6g}"
        raise ModelError(f"P(evidence) is given as {evidence:.6g}, but the prior and likelihood make it {allowed}")
    # A rounded P(evidence) must not lift the posteriors over 1. Dividing first keeps tiny products from underflowing.
    return (priors / max(evidence, low) * likelihoods).to_numpy()


def _explain_bayes(priors: pd.Series, likelihoods: pd.Series, given: float | None, exact: bool) -> list[Step]:
    def show(number: Fraction) -> Number:
        return number if exact else Decimal(number.numerator) / number.denominator

    names = [str(name) for name in priors.index]
    factors = [(as_fraction(p), as_fraction(q)) for p, q in zip(priors, likelihoods, strict=True)]
    joint = [p * q for p, q in factors]
    total = sum(joint, Fraction(0))
    if given is None:
        terms = Formula.joining(" + ", map(show, joint))
        divisor = Step("Total probability", "Add up the products.", [Formula("P(E) = ", terms, " = ", show(total))])
    else:
        total = max(as_fraction(given), total)
        text = "It is given, so no other hypothesis is needed."
        divisor = Step("The probability of the evidence", text, [Formula("P(E) = ", show(total))])
    products = [
        Formula(f"P({name}) × P(E | {name}) = ", show(p), " × ", show(q), " = ", show(p * q))
        for name, (p, q) in zip(names, factors, strict=True)
    ]
    quotients = [
        Formula(f"P({name} | E) = ", show(product), " ÷ ", show(total), " = ", show(product / total))
        for name, product in zip(names, joint, strict=True)
    ]
    return [
        Step("State the rule", "H is a hypothesis, and E the evidence.", ["P(H | E) = P(H) × P(E | H) ÷ P(E)"]),
        Step("Multiply", "Weigh each prior by its likelihood.", products),
        divisor,
        Step("Posterior", "Divide each product by P(E).", quotients),
    ]


def expected_utility(outcomes: Mapping[Any, Numbers] | pd.DataFrame, utility: Numbers) -> pd.Series:
    """Return the expected utility of each action in a single decision. `Network.solve` handles sequential ones.

    Parameters
    ----------
    outcomes : mapping or DataFrame
        `{action: {outcome: probability}}`. An outcome that an action omits has probability 0. A DataFrame may
        have the actions on either axis.
    utility : mapping, Series or list
        The utility of each outcome.

    Returns
    -------
    Series of floats by action

    Raises
    ------
    ModelError
        If an action's probabilities do not sum to 1.
    UnknownNameError
        If an outcome has no utility.

    Examples
    --------
    >>> import bayeswork as bw
    >>> outcomes = {"walk": {"dry": 0.7, "wet": 0.3}, "bus": {"dry": 1}}
    >>> bw.expected_utility(outcomes, {"dry": 5, "wet": -10}).to_dict()
    {'walk': 0.5, 'bus': 5.0}
    """
    utilities = _to_series(utility, "The utility")
    if isinstance(outcomes, pd.DataFrame) and set(outcomes.columns) <= set(utilities.index):
        outcomes = outcomes.T
    if not hasattr(outcomes, "items") or not all(isinstance(row, Iterable) for _, row in outcomes.items()):
        raise BayesworkError("Give the outcomes as {action: {outcome: probability}}")
    expected = {}
    for action, row in outcomes.items():
        what = f"The action {action}"
        terms = _normalise_distribution(_align_to_index(utilities.index, row, what, default=0), what) * utilities
        expected[action] = float(snap_to_zero(terms.sum(), terms.abs().sum()))
    return pd.Series(expected, dtype=float, name="expected utility")


class Search:
    """A Bayesian search for an object that lies in one of several cells.

    Parameters
    ----------
    prior : mapping, Series, list or grid
        The probability of each cell. The cells of a grid are (row, column).
    detection : number, or one for each cell
        The probability that a search of the object's cell finds it.

    Raises
    ------
    ModelError
        If the prior does not sum to 1, or a detection is not a probability.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.Search([[0.1, 0.2], [0.4, 0.3]], detection=0.8).best()
    (1, 0)
    >>> search = bw.Search({"west": 0.6, "east": 0.4}, detection=0.5)
    >>> search.plan(3)
    ['west', 'east', 'west']
    >>> search.miss("west").belief.round(3).to_dict()
    {'west': 0.429, 'east': 0.571}
    """

    def __init__(self, prior: Numbers | Grid, detection: Scalar | Numbers | Grid):
        priors = _normalise_distribution(_to_series(prior, "The prior"), "The prior")
        if isinstance(detection, str) or not isinstance(detection, Iterable):
            detection = [detection] * len(priors)
        detections = _align_to_index(priors.index, detection, "The detection")
        _check_range(detections, "The detection", maximum=1)
        self._detection = detections.to_numpy()
        self._index = priors.index
        self._cells = Labels(priors.index.tolist(), "a cell")
        self._log_belief = logarithm(priors.to_numpy())  # unnormalised, and in logs so that no search underflows

    @property
    def belief(self) -> pd.Series:
        """The posterior probability of each cell, given the misses so far. For a grid, `.unstack()` gives the map."""
        unnormalised = to_relative_weights(self._log_belief)
        return pd.Series(unnormalised / unnormalised.sum(), self._index, name="probability")

    def best(self) -> Hashable:
        """Return the cell whose search is most likely to succeed, which maximises belief × detection."""
        return self.plan(1)[0]

    def miss(self, cell: Hashable) -> Self:
        """Update the belief by Bayes' rule after a search of a cell has failed.

        Parameters
        ----------
        cell : label

        Returns
        -------
        Search
            This object, updated in place, so that calls can be chained.

        Raises
        ------
        ImpossibleEvidenceError
            If that search was certain to succeed.
        """
        position = self._cells.position(cell)
        updated = self._log_belief.copy()
        updated[position] += logarithm(1 - self._detection[position])
        if updated.max() == -np.inf:
            raise ImpossibleEvidenceError(f"A search of {cell} cannot miss: the object can be nowhere else")
        self._log_belief = updated
        return self

    def plan(self, n: int) -> list[Hashable]:
        """Return the `n` best cells to search next, assuming that each search misses. The belief is unchanged.

        Parameters
        ----------
        n : int

        Returns
        -------
        list of cells
            It is shorter if success is certain before then.

        Raises
        ------
        BayesworkError
            If no search can succeed.
        """
        check_count(n, "The number of searches", minimum=0)
        log_success = self._log_belief + logarithm(self._detection)
        if log_success.max() == -np.inf:
            raise BayesworkError("No search can succeed: detection is 0 wherever the object may be")
        log_miss = logarithm(1 - self._detection).tolist()
        # A miss lowers only that cell's unnormalised belief, so a heap on -log P(success) yields the greedy order.
        queue = [(-log_probability, position) for position, log_probability in enumerate(log_success.tolist())]
        heapq.heapify(queue)
        cells: list[Hashable] = []
        while len(cells) < n and queue[0][0] < math.inf:
            cost, position = queue[0]
            heapq.heapreplace(queue, (cost - log_miss[position], position))
            cells.append(self._cells.labels[position])
        return cells


def _is_grid(values: Scalar | Numbers | Grid) -> bool:
    return np.asarray(values, dtype=object).ndim == 2


def _to_series(values: Scalar | Numbers | Grid, what: str) -> pd.Series:
    """Return the values as finite floats, indexed by their labels or else by position."""
    entries = pd.DataFrame(values).stack(future_stack=True) if _is_grid(values) else pd.Series(values, dtype=object)
    if entries.empty:
        raise ModelError(f"{what} is empty")
    numbers = pd.Series([float(as_number(value, what)) for value in entries], entries.index)
    _check_range(numbers, what, minimum=-math.inf)
    return numbers


def _align_to_index(
    index: pd.Index, values: Scalar | Numbers | Grid, what: str, default: float | None = None
) -> pd.Series:
    """Return one number for each label of the index, matched by label if the values have labels or else in order."""
    numbers = _to_series(values, what)
    if not (_is_grid(values) or hasattr(values, "items")):
        if len(numbers) != len(index):
            raise ModelError(f"{what} has {len(numbers)} values, but needs one for each of {format_list(index)}")
        return numbers.set_axis(index)
    labels = Labels(index.tolist(), f"expected in {what[0].lower()}{what[1:]}")
    by_position = {labels.position(label): number for label, number in numbers.items()}
    if len(by_position) < len(numbers):
        raise ModelError(f"{what} gives one label twice, among {format_list(numbers.index)}")
    missing = [label for position, label in enumerate(index) if position not in by_position]
    if missing and default is None:
        raise ModelError(f"{what} has no value for {format_list(missing)}")
    return pd.Series([by_position.get(position, default) for position in range(len(index))], index)


def _check_range(numbers: pd.Series, what: str, minimum: float = 0, maximum: float = math.inf) -> None:
    out_of_range = numbers[~(np.isfinite(numbers) & numbers.between(minimum, maximum))]
    if not out_of_range.empty:
        raise ModelError(f"{what} has {out_of_range.iloc[0]} for {out_of_range.index[0]}, which is out of range")


def _normalise_distribution(numbers: pd.Series, what: str) -> pd.Series:
    _check_range(numbers, what)
    if abs(numbers.sum() - 1) > ROW_TOLERANCE + 1e-12:
        raise ModelError(f"{what} has probabilities that sum to {numbers.sum():.6g}, not 1")
    return numbers / numbers.sum()
