"""What every worked solution of naive Bayes has: smoothed ratios, their products, and the posterior."""

import math
import operator
from collections.abc import Iterable, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.explain import Formula, Step, Sup, Table, Working
from bayeswork.model.labels import listed
from bayeswork.model.numbers import as_fraction

Term: TypeAlias = Fraction | Decimal  # a Decimal is rounded, but does not underflow as a float would

_WIDE = Context(Emin=MIN_EMIN, Emax=MAX_EMAX)
_MOST_CLASSES = 30
_LIKELIEST = 10


class Ratio(NamedTuple):
    """(seen + extra) / (total + all_extra), kept in parts so that it is shown as a text would print it."""

    seen: Fraction
    extra: Fraction
    total: Fraction
    all_extra: Fraction

    @property
    def value(self) -> Fraction:
        return (self.seen + self.extra) / (self.total + self.all_extra)


class Power(NamedTuple):
    """A factor that occurs so many `times`."""

    base: Term
    times: float = 1


def ratios(counts: Iterable[float], extras: Sequence[Fraction] | None = None) -> list[Ratio]:
    """Each count's share of them all, with these pseudo-counts or none."""
    seen = [as_fraction(plain_count(count)) for count in counts]
    if extras is None or not any(extras):
        extras = [Fraction(0 if any(seen) else 1)] * len(seen)  # even shares for 0/0, as the classifier has them
    total, all_extra = sum(seen, Fraction()), sum(extras, Fraction())
    return [Ratio(count, extra, total, all_extra) for count, extra in zip(seen, extras, strict=True)]


def plain_count(count: float | Fraction) -> int | float:
    return int(count) if count == int(count) else float(count)


def from_logarithm(log: float) -> Decimal:
    return _WIDE.exp(Decimal(log))


def _as_decimal(term: Term) -> Decimal:
    return _WIDE.divide(term.numerator, term.denominator) if isinstance(term, Fraction) else term


class WorkedProducts:
    """The common steps, for a case whose `posterior` the classifier has given.

    Of very many classes only the likeliest are worked out, unless an `exact` total needs them all.
    """

    def __init__(self, posterior: pd.Series, exact: bool):
        self.posterior, self.exact = posterior, exact
        self.places = np.arange(len(posterior))
        if len(posterior) > _MOST_CLASSES and not exact:
            self.places = np.argsort(-posterior.to_numpy(), kind="stable")[:_LIKELIEST]
        self.target, self.classes = posterior.index.name, [str(label) for label in posterior.index[self.places]]
        self.n_others = len(posterior) - len(self.places)

    def priors(self, counts: np.ndarray, extras: Sequence[Fraction] | None = None) -> list[Ratio]:
        shares = ratios(counts, extras)
        return [shares[place] for place in self.places]

    def shown(self, term: Term) -> Term | float:
        if isinstance(term, Fraction) and self.exact:
            return term
        return float(term) if term == 0 or 1e-300 < term < 1e300 else _as_decimal(term)

    def headings(self, *first: str) -> list[str]:
        """The headings of a table that ends in a column for each class."""
        return [*first, *(f"{self.target}={label}" for label in self.classes)]

    def worked(self, ratio: Ratio) -> Formula:
        seen, extra, total, all_extra = map(plain_count, ratio)
        if all_extra:
            return Formula("(", seen, " + ", extra, ")/(", total, " + ", all_extra, ") = ", self.shown(ratio.value))
        if self.exact and ratio.value.denominator == total:
            return Formula(ratio.value)
        return Formula(seen, "/", total, " = ", self.shown(ratio.value))

    def product(self, factors: Sequence[Power]) -> Term:
        if self.exact and all(isinstance(base, Fraction) and times == int(times) for base, times in factors):
            return math.prod((base ** int(times) for base, times in factors), start=Fraction(1))
        with localcontext(_WIDE):
            return math.prod((_as_decimal(base) ** Decimal(times) for base, times in factors), start=Decimal(1))

    def multiplied(self, name: str, factors: Sequence[Power]) -> Formula:
        product = self.shown(self.product(factors))
        if len(factors) < 2 and all(factor.times == 1 for factor in factors):
            return Formula(name, " = ", product)
        return Formula(name, " = ", Formula.joining(" × ", map(self._raised, factors)), " = ", product)

    def _raised(self, factor: Power) -> Formula:
        if factor.times == 1:
            return Formula(self.shown(factor.base))
        return Formula("(", self.shown(factor.base), ")", Sup(str(plain_count(factor.times))))

    def prior_step(self, title: str, text: str, priors: Sequence[Ratio], unit: str = "Rows") -> Step:
        rows = zip(self.classes, (plain_count(prior.seen) for prior in priors), map(self.worked, priors), strict=True)
        if self.n_others:
            text += f" Of the {len(self.posterior):,} classes, the {len(self.classes)} likeliest are worked out."
        return Step(title, text, tables=[Table([self.target, unit, f"P({self.target})"], rows)])

    def likelihood_step(self, title: str, factors: Sequence[Sequence[Power]], unit: str = "features") -> Step:
        """`factors` holds those of each class."""
        by_class = dict(zip(self.classes, factors, strict=True))
        formulas = [self.multiplied(f"P(X | {label})", own) for label, own in by_class.items()]
        text = f"Given the class, the {unit} are taken to be independent, so their factors multiply."
        if ruled_out := [label for label, own in by_class.items() if any(factor.base == 0 for factor in own)]:
            text += f" One zero rules out {listed(ruled_out)}, whatever the other {unit} say."
        return Step(title, text, formulas)

    def _odds_of_others(self) -> float:
        probabilities = self.posterior.to_numpy()
        return np.delete(probabilities, self.places).sum() / probabilities[self.places].sum()

    def concluded(
        self, title: str, steps: Sequence[Step], factors: Sequence[Sequence[Power]], priors: Sequence[Ratio]
    ) -> Working:
        """The solution: these steps, and then those from the likelihoods to the posterior."""
        scores, products = [], []
        for label, own, prior in zip(self.classes, factors, priors, strict=True):
            pair = [Power(self.product(own)), Power(prior.value)]
            scores.append(self.product(pair))
            products.append(self.multiplied(f"P(X | {label}) P({label})", pair))
        shown = [self.shown(score) for score in scores]
        terms: list = list(shown)
        with localcontext(_WIDE):
            total = reduce(operator.add, scores)
            if self.n_others:
                others = _as_decimal(total) * Decimal(self._odds_of_others())
                terms.append(Formula(self.shown(others), f" (the other {self.n_others:,})"))
                total = _as_decimal(total) + others
        result = self.posterior
        if isinstance(total, Fraction):
            result = pd.Series([Fraction(score) / total for score in scores], result.index, name=result.name)
        added = Formula("P(X) = ", Formula.joining(" + ", terms), " = ", self.shown(total))
        headings = [self.target, f"P(X, {self.target})", f"P({self.target} | X)"]
        table = Table(headings, zip(self.classes, shown, result.iloc[self.places], strict=True))
        best = self.posterior.idxmax()
        last_steps = [
            Step("Multiply by the prior", formulas=products),
            Step("Normalise", f"Divide by the total. The most probable class is {best}.", [added], [table]),
        ]
        return Working(title, [*steps, *last_steps], result)
