"""The working of naive Bayes for one case: counts, smoothing, densities, products and the posterior."""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.classifiers.features import CategoricalFeature, GaussianFeature
from bayeswork.explain import Formula, Step, Table, Working
from bayeswork.learning.columns import Column, named_columns
from bayeswork.model.evidence import BLANK, is_blank
from bayeswork.model.labels import listed
from bayeswork.model.numbers import as_fraction

if TYPE_CHECKING:
    from bayeswork.classifiers.naive_bayes import NaiveBayes

_MOST_VALUES = 12


class _Ratio(NamedTuple):
    """(seen + extra) / (total + all_extra), kept in parts so that it is shown as a text would print it."""

    seen: Fraction
    extra: Fraction
    total: Fraction
    all_extra: Fraction

    @property
    def value(self) -> Fraction:
        return (self.seen + self.extra) / (self.total + self.all_extra)


def _ratios(counts: Sequence[float], extras: Sequence[Fraction], smoothed: bool) -> list[_Ratio]:
    whole = [as_fraction(count) for count in counts]
    extras = extras if smoothed else [Fraction()] * len(whole)
    extras = extras if any(whole) or any(extras) else [Fraction(1)] * len(whole)  # as the classifier does for 0/0
    total, all_extra = sum(whole, Fraction()), sum(extras, Fraction())
    return [_Ratio(count, extra, total, all_extra) for count, extra in zip(whole, extras, strict=True)]


def _product(factors: Sequence[Any]) -> Any:
    """Exact if every factor is. Otherwise a Decimal, which cannot underflow as a float would."""
    if all(isinstance(factor, Fraction) for factor in factors):
        return math.prod(factors, start=Fraction(1))
    return math.prod(Decimal(f.numerator) / f.denominator if isinstance(f, Fraction) else f for f in factors)


class _Solution:
    def __init__(self, model: "NaiveBayes", case: pd.DataFrame, exact: bool):
        self.model, self.exact, self.classes = model, exact, model.classes_.tolist()
        self.findings: list[str] = []
        self.skipped: list[str] = []
        self.codes: dict[Any, int] = {}
        self.densities: dict[Any, list[Decimal]] = {}
        self.density_tables: list[Table] = []
        for column in named_columns(case, model._names):
            self._read(column, model._features.get(column.name))
        self.used = [name for name in model._names if name in self.codes or name in self.densities]

    def _read(self, column: Column, feature: Any) -> None:
        name, value = column.name, column.series.iloc[0]
        if is_blank(value):
            self.skipped.append(f"{name} is blank")
        elif isinstance(feature, GaussianFeature) and feature.constant:
            self.skipped.append(f"{name} was constant in the training data")
        elif isinstance(feature, GaussianFeature):
            self.findings.append(f"{name}={value}")
            self._add_densities(column, feature)
        elif feature is None or (code := int(column.known_codes(feature.states)[0])) == BLANK:
            self.skipped.append(f"{name}={value} is not in the training data")
        else:
            self.findings.append(f"{name}={feature.states.labels[code]}")
            self.codes[name] = code

    def _add_densities(self, column: Column, feature: GaussianFeature) -> None:
        logs = np.zeros((len(self.classes), 1))
        logs += feature.add_to(logs, column)
        self.densities[column.name] = densities = [Decimal(log).exp() for log in logs[:, 0]]
        headings = [self.model.target_, "Rows", "Mean μ", "Variance σ²", f"Density at {column.series.iloc[0]}"]
        cells = map(str, self.classes), map(_count, feature.count), feature.mean, feature.variance
        borrowed = listed(self.model.classes_[feature.floored])
        caption = f"{column.name}" + (f" (variance taken from the whole column for {borrowed})" if borrowed else "")
        self.density_tables.append(Table(headings, zip(*cells, map(self.shown, densities), strict=True), caption))

    def shown(self, number: Any) -> Any:
        if isinstance(number, Fraction) and self.exact:
            return number
        return float(number) if number == 0 or 1e-300 < number < 1e300 else _product([number, Decimal(1)])

    def worked(self, ratio: _Ratio) -> Formula:
        count, extra, total, all_extra = map(_count, ratio)
        parts = ("(", count, " + ", extra, ")/(", total, " + ", all_extra, ")") if all_extra else (count, "/", total)
        if self.exact and not all_extra and ratio.value.denominator == total:
            return Formula(ratio.value)
        return Formula(*parts, " = ", self.shown(ratio.value))

    def priors(self, smoothed: bool) -> list[_Ratio]:
        return _ratios(self.model.class_count_.tolist(), self.model._prior_pseudo_counts, smoothed)

    def prior_step(self, title: str, text: str, smoothed: bool) -> Step:
        pairs = zip(self.classes, self.priors(smoothed), strict=True)
        rows = [[str(label), _count(ratio.seen), self.worked(ratio)] for label, ratio in pairs]
        return Step(title, text, tables=[Table([self.model.target_, "Rows", f"P({self.model.target_})"], rows)])

    def conditionals(self, name: Any, smoothed: bool) -> list[list[_Ratio]]:
        feature = self.model._features[name]
        assert isinstance(feature, CategoricalFeature)
        return [_ratios(counts, feature.pseudo_counts, smoothed) for counts in feature.counts]

    def table(self, name: Any, smoothed: bool) -> Table:
        values, by_class = self.model.counts(name).columns, self.conditionals(name, smoothed)
        codes = range(len(values)) if len(values) <= _MOST_VALUES else [self.codes[name]]
        rows = [[str(values[code]), *(self.worked(ratios[code]) for ratios in by_class)] for code in codes]
        headings = [str(name), *(f"{self.model.target_}={label}" for label in self.classes)]
        return Table(headings, rows, f"P({name} | {self.model.target_})", len(values) - len(rows))

    def likelihoods(self, title: str, smoothed: bool) -> tuple[Step, list[Any]]:
        factors: dict[Any, Any] = dict(self.densities)
        factors |= {
            name: [r[code].value for r in self.conditionals(name, smoothed)] for name, code in self.codes.items()
        }
        by_class = [[factors[name][position] for name in self.used] for position in range(len(self.classes))]
        products = list(map(_product, by_class))
        formulas = [
            self.multiplied(f"P(X | {label})", own, product)
            for label, own, product in zip(self.classes, by_class, products, strict=True)
        ]
        text = "Given the class, the features are taken to be independent, so their factors multiply."
        if ruled_out := listed(label for label, own in zip(self.classes, by_class, strict=True) if 0 in own):
            text += f" One zero rules out {ruled_out}, whatever the other features say."
        return Step(title, text, formulas), products

    def multiplied(self, name: str, factors: Sequence[Any], product: Any) -> Formula:
        terms = [Formula.joining(" × ", map(self.shown, factors))] if len(factors) > 1 else []
        return Formula.joining(" = ", [name, *terms, self.shown(product)])


def _count(count: Any) -> int | float:
    return int(count) if count == int(count) else float(count)


def explain_naive_bayes(model: "NaiveBayes", case: pd.DataFrame, exact: bool) -> Working:
    result = pd.Series(model.predict_proba(case)[0], model._class_index, name="probability")
    solution = _Solution(model, case, exact)
    steps, likelihoods = _likelihood_steps(solution)
    priors = [ratio.value for ratio in solution.priors(smoothed=True)]
    pairs = list(zip(likelihoods, priors, strict=True))
    scores = list(map(_product, pairs))
    formulas = [
        solution.multiplied(f"P(X | {label}) P({label})", pair, score)
        for label, pair, score in zip(solution.classes, pairs, scores, strict=True)
    ]
    steps.append(Step("Multiply by the prior", formulas=formulas))
    total = sum(scores)
    if exact and isinstance(total, Fraction):
        result = pd.Series([score / total for score in scores], result.index, name=result.name)
    formulas = [Formula("P(X) = ", Formula.joining(" + ", map(solution.shown, scores)), " = ", solution.shown(total))]
    rows = zip(map(str, solution.classes), map(solution.shown, scores), result, strict=True)
    table = Table([model.target_, f"P(X, {model.target_})", f"P({model.target_} | X)"], rows)
    best = solution.classes[int(np.argmax(result.to_numpy()))]
    steps.append(Step("Normalise", f"Divide by the total. The most probable class is {best}.", formulas, [table]))
    return Working(f"Naive Bayes: P({model.target_} | X) for X = ({listed(solution.findings)})", steps, result)


def _likelihood_steps(solution: _Solution) -> tuple[list[Step], list[Any]]:
    """The steps as far as the likelihoods: first as counted, then again with any smoothing."""
    model, skipped = solution.model, "; ".join(solution.skipped)
    steps = [solution.prior_step("Count the classes", "The prior is each class's share of the rows.", False)]
    if skipped:
        steps.append(Step("Skip what cannot be used", f"{skipped}."))
    if solution.codes:
        tables = [solution.table(name, smoothed=False) for name in solution.codes]
        steps.append(Step("Count each feature's values within each class", tables=tables))
    if solution.densities:
        text = f"The variance is the sum of squared deviations over n{f' − {model.ddof}' if model.ddof else ''} rows."
        text += " A density is no fraction, so what follows from it is rounded." if solution.exact else ""
        formula = "density = exp(−(x − μ)² / (2σ²)) / √(2πσ²)"
        steps.append(Step("Fit a normal curve to each number", text, [formula], solution.density_tables))
    step, likelihoods = solution.likelihoods("Multiply the likelihoods", smoothed=False)
    steps.append(step)
    if any(model._prior_pseudo_counts):
        steps.append(solution.prior_step("Smooth the prior", "Add the pseudo-counts to the classes.", True))
    if any(ratio.extra for name in solution.codes for ratio in solution.conditionals(name, True)[0]):
        tables = [solution.table(name, smoothed=True) for name in solution.codes]
        steps.append(
            Step(
                "Smooth the counts",
                "Add a pseudo-count to each value's count, and all of them to the total.",
                tables=tables,
            )
        )
        step, likelihoods = solution.likelihoods("Multiply the smoothed likelihoods", smoothed=True)
        steps.append(step)
    return steps, likelihoods
