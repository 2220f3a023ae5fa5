"""Worked solutions of naive Bayes, for a row of a data set or for a text.

The steps are a textbook's: the prior, each P(x_i | class) as a ratio of counts or a normal density, their product, and
normalisation. The counts are those of the fitted classifier. Products are exact fractions on request, and otherwise
Decimals, which do not underflow as a long product of floats would.
"""

import math
import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from bayeswork.core.codes import is_missing
from bayeswork.core.labels import format_list
from bayeswork.core.numbers import as_fraction
from bayeswork.inference.semirings import logarithm
from bayeswork.naive_bayes.features import CategoricalFeature, Features, GaussianFeature
from bayeswork.naive_bayes.word_counts import WordCounts
from bayeswork.render.steps import Cell, Formula, Step, Sup, Table
from bayeswork.render.working import Working
from bayeswork.text.words import Text, normalise_text, tokenise_terms

Number: TypeAlias = Fraction | Decimal

_WIDE_RANGE = Context(Emin=MIN_EMIN, Emax=MAX_EMAX)

# Larger limits make a worked solution more complete, and smaller ones keep it short enough to read.
_MAX_CLASSES = 30  # with more, only the top classes are worked out
_N_TOP_CLASSES = 10
_MAX_VALUES = 12  # with more, a feature's table shows only the observed value
_MAX_ABSENT_WORDS = 12  # with more, the Bernoulli model's absent words share one row


class Ratio(NamedTuple):
    """A smoothed relative frequency, held in parts so that it can be shown as (2 + 1)/(9 + 3)."""

    observed: Fraction
    pseudo_count: Fraction
    total: Fraction
    pseudo_total: Fraction

    @property
    def value(self) -> Fraction:
        return (self.observed + self.pseudo_count) / (self.total + self.pseudo_total)


class Power(NamedTuple):
    """One factor of a product. The exponent is a word's count in the multinomial model, and otherwise 1."""

    base: Number
    exponent: float = 1


class Explainer:
    """The steps that all naive Bayes models share, for a case with the given `posterior`.

    With many classes only the most probable are worked out, unless an `exact` total needs them all.
    """

    def __init__(self, posterior: pd.Series, exact: bool):
        self.posterior, self.exact = posterior, exact
        self.class_codes = np.arange(len(posterior))
        if len(posterior) > _MAX_CLASSES and not exact:
            self.class_codes = np.argsort(-posterior.to_numpy(), kind="stable")[:_N_TOP_CLASSES]
        self.target = posterior.index.name
        self.classes = [str(label) for label in posterior.index[self.class_codes]]
        self.n_omitted = len(posterior) - len(self.class_codes)

    def estimate_priors(self, counts: np.ndarray, pseudo_counts: Sequence[Fraction] | None = None) -> list[Ratio]:
        priors = _to_ratios(counts, pseudo_counts)
        return [priors[code] for code in self.class_codes]

    def multiply(self, factors: Sequence[Power]) -> Number:
        if self.exact and all(isinstance(base, Fraction) and n == int(n) for base, n in factors):
            return math.prod((base ** int(n) for base, n in factors), start=Fraction(1))
        with localcontext(_WIDE_RANGE):
            return math.prod((_as_decimal(base) ** Decimal(n) for base, n in factors), start=Decimal(1))

    def to_display(self, number: Number) -> Number | float:
        """Convert to a float, unless the number is to be shown exactly or a float could not hold it."""
        if isinstance(number, Fraction) and self.exact:
            return number
        return float(number) if number == 0 or 1e-300 < number < 1e300 else _as_decimal(number)

    def make_headings(self, *first: str) -> list[str]:
        """Return the `first` headings, followed by one for each class."""
        return [*first, *(f"{self.target}={label}" for label in self.classes)]

    def format_ratio(self, ratio: Ratio) -> Formula:
        count, pseudo_count, total, pseudo_total = map(_as_count, ratio)
        value = self.to_display(ratio.value)
        if pseudo_total:
            return Formula("(", count, " + ", pseudo_count, ")/(", total, " + ", pseudo_total, ") = ", value)
        if self.exact and ratio.value.denominator == total:  # already in lowest terms
            return Formula(value)
        return Formula(count, "/", total, " = ", value)

    def _format_product(self, name: str, factors: Sequence[Power]) -> Formula:
        product = self.to_display(self.multiply(factors))
        if len(factors) < 2 and all(factor.exponent == 1 for factor in factors):
            return Formula(name, " = ", product)
        return Formula(name, " = ", Formula.joining(" × ", map(self._format_power, factors)), " = ", product)

    def _format_power(self, factor: Power) -> Formula:
        if factor.exponent == 1:
            return Formula(self.to_display(factor.base))
        return Formula("(", self.to_display(factor.base), ")", Sup(str(_as_count(factor.exponent))))

    def explain_prior(self, title: str, text: str, priors: Sequence[Ratio], unit: str = "Rows") -> Step:
        counts = (_as_count(prior.observed) for prior in priors)
        rows = zip(self.classes, counts, map(self.format_ratio, priors), strict=True)
        if self.n_omitted:
            text += f" Of the {len(self.posterior):,} classes, the {len(self.classes)} likeliest are worked out."
        return Step(title, text, tables=[Table([self.target, unit, f"P({self.target})"], rows)])

    def explain_likelihood(self, title: str, factors: Sequence[Sequence[Power]], unit: str = "features") -> Step:
        """Return the step that multiplies each class's list of `factors` to give P(X | class)."""
        by_class = dict(zip(self.classes, factors, strict=True))
        formulas = [self._format_product(f"P(X | {label})", powers) for label, powers in by_class.items()]
        text = f"Given the class, the {unit} are taken to be independent, so their factors multiply."
        if ruled_out := [label for label, powers in by_class.items() if any(power.base == 0 for power in powers)]:
            text += f" One zero rules out {format_list(ruled_out)}, whatever the other {unit} say."
        return Step(title, text, formulas)

    def conclude(
        self, title: str, steps: Sequence[Step], factors: Sequence[Sequence[Power]], priors: Sequence[Ratio]
    ) -> Working:
        """Complete the solution by Bayes' rule: after `steps`, multiply by the prior and normalise."""
        joints, products = [], []
        for label, powers, prior in zip(self.classes, factors, priors, strict=True):
            likelihood_and_prior = [Power(self.multiply(powers)), Power(prior.value)]
            joints.append(self.multiply(likelihood_and_prior))
            products.append(self._format_product(f"P(X | {label}) P({label})", likelihood_and_prior))
        shown_joints = [self.to_display(joint) for joint in joints]
        summands: list = list(shown_joints)
        with localcontext(_WIDE_RANGE):
            total = reduce(operator.add, joints)
            if self.n_omitted:  # their part of P(X) follows from their posterior odds against the classes shown
                probabilities = self.posterior.to_numpy()
                odds = np.delete(probabilities, self.class_codes).sum() / probabilities[self.class_codes].sum()
                omitted = _as_decimal(total) * Decimal(odds)
                summands.append(Formula(self.to_display(omitted), f" (the other {self.n_omitted:,})"))
                total = _as_decimal(total) + omitted
        result = self.posterior
        if isinstance(total, Fraction):
            result = pd.Series([Fraction(joint) / total for joint in joints], result.index, name=result.name)
        marginal = Formula("P(X) = ", Formula.joining(" + ", summands), " = ", self.to_display(total))
        headings = [self.target, f"P(X, {self.target})", f"P({self.target} | X)"]
        table = Table(headings, zip(self.classes, shown_joints, result.iloc[self.class_codes], strict=True))
        best = self.posterior.idxmax()
        last_steps = [
            Step("Multiply by the prior", formulas=products),
            Step("Normalise", f"Divide by the total. The most probable class is {best}.", [marginal], [table]),
        ]
        posterior = Table(headings[::2], [row[::2] for row in table.rows], omitted=self.n_omitted)
        answer = Step("Answer", f"The most probable class is {best}.", tables=[posterior])
        return Working(title, [*steps, *last_steps], result, answer=answer)


class TableExplainer(Explainer):
    """The worked solution for one row's `evidence`: first from the raw counts, and then again with any smoothing."""

    def __init__(self, posterior: pd.Series, exact: bool, features: Features, evidence: Mapping[Hashable, object]):
        super().__init__(posterior, exact)
        self.features, self.evidence = features, evidence
        observed = [(name, features[name]) for name in evidence]
        self.categorical = {name: feature for name, feature in observed if isinstance(feature, CategoricalFeature)}
        self.numeric = {name: feature for name, feature in observed if isinstance(feature, GaussianFeature)}
        self.densities: dict[Hashable, list[Number]] = {
            name: list(map(_exp, feature.log_densities(np.array([evidence[name]]))[self.class_codes, 0]))
            for name, feature in self.numeric.items()
        }

    def explain(
        self, case: Mapping[Hashable, object], class_count: np.ndarray, pseudo_counts: Sequence[Fraction], ddof: float
    ) -> Working:
        """Return the solution. `case` holds every value as given, evidence or not. `pseudo_counts` are the prior's."""
        text = "The prior is each class's share of the rows."
        steps = [self.explain_prior("Count the classes", text, self.estimate_priors(class_count))]
        if skipped := [self._explain_skip(name, value) for name, value in case.items() if name not in self.evidence]:
            steps.append(Step("Skip what cannot be used", "; ".join(skipped) + "."))
        tables, factors = self._estimate_conditionals(smoothed=False)
        if tables:
            steps.append(Step("Count each feature's values within each class", tables=tables))
        if self.numeric:
            steps.append(self._explain_densities(case, ddof))
        steps.append(self.explain_likelihood("Multiply the likelihoods", factors))
        priors = self.estimate_priors(class_count, pseudo_counts)
        if any(pseudo_counts):
            steps.append(self.explain_prior("Smooth the prior", "Add the pseudo-counts to the classes.", priors))
        if any(any(feature.pseudo_counts) for feature in self.categorical.values()):
            tables, factors = self._estimate_conditionals(smoothed=True)
            text = "Add a pseudo-count to each value's count, and all of them to the total."
            steps.append(Step("Smooth the counts", text, tables=tables))
            steps.append(self.explain_likelihood("Multiply the smoothed likelihoods", factors))
        shown = {name: case[name] if name in self.numeric else value for name, value in self.evidence.items()}
        assignments = format_list(f"{name}={value}" for name, value in shown.items())
        return self.conclude(f"Naive Bayes: P({self.target} | X) for X = ({assignments})", steps, factors, priors)

    def _explain_skip(self, name: Hashable, value: object) -> str:
        feature = self.features.get(name)
        if is_missing(value):
            return f"{name} is blank"
        if isinstance(feature, GaussianFeature) and feature.is_constant:
            return f"{name} was constant in the training data"
        return f"{name}={value} is not in the training data"

    def _estimate_conditionals(self, smoothed: bool) -> tuple[list[Table], list[list[Power]]]:
        """Return the CPT of each categorical feature, and for each class the factors P(x_i | class) of all features."""
        tables, likelihoods = [], dict(self.densities)
        for name, feature in self.categorical.items():
            pseudo_counts = feature.pseudo_counts if smoothed else None
            cpt = [_to_ratios(counts, pseudo_counts) for counts in feature.counts[self.class_codes]]
            code = feature.states.position(self.evidence[name])
            tables.append(self._format_cpt(name, cpt, code))
            likelihoods[name] = [row[code].value for row in cpt]
        return tables, [[Power(likelihoods[name][i]) for name in self.evidence] for i in range(len(self.classes))]

    def _format_cpt(self, name: Hashable, cpt: list[list[Ratio]], observed_code: int) -> Table:
        values = self.categorical[name].states.labels
        codes = range(len(values)) if len(values) <= _MAX_VALUES else [observed_code]
        rows: list[list[Cell]] = [[str(values[j]), *(self.format_ratio(row[j]) for row in cpt)] for j in codes]
        return Table(self.make_headings(str(name)), rows, f"P({name} | {self.target})", len(values) - len(rows))

    def _explain_densities(self, case: Mapping[Hashable, object], ddof: float) -> Step:
        tables = []
        for name, feature in self.numeric.items():
            headings = [self.target, "Rows", "Mean μ", "Variance σ²", f"Density at {case[name]}"]
            counts = map(_as_count, feature.count[self.class_codes])
            means, variances = feature.mean[self.class_codes], feature.variance[self.class_codes]
            densities = map(self.to_display, self.densities[name])
            rows = zip(self.classes, counts, means, variances, densities, strict=True)
            caption = str(name)
            if feature.is_overridden:
                caption += " (with the means and variances that were stated)"
            elif feature.is_floored.any():
                floored = format_list(self.posterior.index[feature.is_floored])
                caption += f" (variance taken from the whole column for {floored})"
            tables.append(Table(headings, rows, caption))
        divisor = f"n − {ddof}" if ddof else "n"
        text = f"The variance is the sum of squared deviations over {divisor} rows."
        if self.exact:
            text += " A density is no fraction, so what follows from it is rounded."
        formula = "density = exp(−(x − μ)² / (2σ²)) / √(2πσ²)"
        return Step("Fit a normal curve to each number", text, [formula], tables)


class TextExplainer(Explainer):
    """The worked solution for the word `counts` of one text, under a fitted multinomial or Bernoulli `model`."""

    def __init__(self, posterior: pd.Series, exact: bool, model: MultinomialNB | BernoulliNB, counts: WordCounts):
        super().__init__(posterior, exact)
        self.model, self.words, self.occurrences = model, counts.words, counts.matrix.toarray()[0].tolist()
        self.alpha = as_fraction(model.alpha)
        self.training_counts = model.feature_count_[self.class_codes]

    def explain(self, text: Text | None) -> Working:
        """Return the solution, with the words in the order of `text`, which is None if only counts were given."""
        priors = self.estimate_priors(self.model.class_count_)
        rule = "The prior is each class's share of the texts."
        steps = [self.explain_prior("Count the classes", rule, priors, "Texts")]
        present = [code for code, count in enumerate(self.occurrences) if count]
        if text is not None:
            codes = {normalise_text(str(word)): code for code, word in enumerate(self.words)}
            tokens = dict.fromkeys(tokenise_terms(text))
            present = [codes[token] for token in tokens if token in codes]
            if unknown := [token for token in tokens if token not in codes]:
                steps.append(Step("Skip what cannot be used", f"No training text has {format_list(unknown)}."))
        multinomial = isinstance(self.model, MultinomialNB)
        step, by_word = self._explain_multinomial(present) if multinomial else self._explain_bernoulli(present)
        factors = [[powers[i] for powers in by_word] for i in range(len(self.classes))]
        steps += [step, self.explain_likelihood("Multiply the likelihoods", factors, "words")]
        kind = "Multinomial" if multinomial else "Bernoulli"
        words = format_list(self.words[code] for code in present)
        return self.conclude(f"{kind} naive Bayes: P({self.target} | X) for X = ({words})", steps, factors, priors)

    def _smooth(self, counts: np.ndarray, totals: np.ndarray, n_outcomes: int) -> list[Ratio]:
        """Return (count + α) / (total + n_outcomes α) for each class."""
        return [
            Ratio(as_fraction(count), self.alpha, as_fraction(total), n_outcomes * self.alpha)
            for count, total in zip(counts, totals, strict=True)
        ]

    def _explain_multinomial(self, present: list[int]) -> tuple[Step, list[list[Power]]]:
        """Return the step and each word's factor by class: P(word | class) to the power of its count in the text."""
        totals = self.training_counts.sum(axis=1)
        rows: list[list[Cell]] = []
        powers = []
        for code in present:
            ratios = self._smooth(self.training_counts[:, code], totals, len(self.words))
            rows.append([str(self.words[code]), _as_count(self.occurrences[code]), *map(self.format_ratio, ratios)])
            powers.append([Power(ratio.value, self.occurrences[code]) for ratio in ratios])
        text = "A word's probability is its share of all the words in that class's texts."
        if self.alpha:
            text += f" Add {_as_count(self.alpha)} to the count of each of the {len(self.words):,} known words."
        table = Table(self.make_headings("Word", "Times"), rows, f"P(word | {self.target})")
        return Step("Count the words within each class", text, tables=[table]), powers

    def _explain_bernoulli(self, present: list[int]) -> tuple[Step, list[list[Power]]]:
        """Return the step and each known word's factor by class: P(present | class) or P(absent | class)."""
        absent = [code for code, count in enumerate(self.occurrences) if not count]
        merge_absent = len(absent) > _MAX_ABSENT_WORDS
        totals = self.model.class_count_[self.class_codes]
        matching = np.where(self.occurrences, self.training_counts, totals[:, None] - self.training_counts)
        rows: list[list[Cell]] = []
        powers = []
        for code in present if merge_absent else present + absent:
            ratios = self._smooth(matching[:, code], totals, n_outcomes=2)
            presence = "yes" if self.occurrences[code] else "no"
            rows.append([str(self.words[code]), presence, *map(self.format_ratio, ratios)])
            powers.append([Power(ratio.value) for ratio in ratios])
        if merge_absent:
            log_absent = logarithm(1 - np.exp(self.model.feature_log_prob_[self.class_codes][:, absent]))
            products = list(map(_exp, log_absent.sum(axis=1)))
            rows.append([f"{len(absent):,} others, multiplied", "no", *map(self.to_display, products)])
            powers.append([Power(product) for product in products])
        text = "Every known word is evidence. Its factor is the share of that class's texts which, like this one, "
        text += "have the word or lack it."
        if self.alpha:
            text += f" Add {_as_count(self.alpha)} to the texts that have it, and as many to those that do not."
        table = Table(self.make_headings("Word", "Present"), rows, f"P(present or absent | {self.target})")
        return Step("Count the texts within each class", text, tables=[table]), powers


def _to_ratios(counts: Iterable[float], pseudo_counts: Sequence[Fraction] | None = None) -> list[Ratio]:
    """Return the relative frequency of each count, smoothed by any pseudo-counts."""
    observed = [as_fraction(_as_count(count)) for count in counts]
    if pseudo_counts is None or not any(pseudo_counts):
        pseudo_counts = [Fraction(0 if any(observed) else 1)] * len(observed)  # 0/0 is uniform, as in the classifier
    total, pseudo_total = sum(observed, Fraction()), sum(pseudo_counts, Fraction())
    return [Ratio(count, pseudo, total, pseudo_total) for count, pseudo in zip(observed, pseudo_counts, strict=True)]


def _as_count(count: float | Fraction) -> int | float:
    """Convert a whole count to an int, so that it prints without a decimal point."""
    return int(count) if count == int(count) else float(count)


def _as_decimal(number: Number) -> Decimal:
    return _WIDE_RANGE.divide(number.numerator, number.denominator) if isinstance(number, Fraction) else number


def _exp(log: float) -> Decimal:
    return _WIDE_RANGE.exp(Decimal(log))
