"""What every worked solution of naive Bayes has: smoothed ratios, their products, and the posterior.

The working of naive Bayes for one row of a table: counts, smoothing and densities.

The working of naive Bayes for one text.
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

from bayeswork.core.codes import is_blank
from bayeswork.core.labels import listed
from bayeswork.core.numbers import as_fraction
from bayeswork.inference.semirings import logarithm
from bayeswork.naive_bayes.features import CategoricalFeature, GaussianFeature
from bayeswork.naive_bayes.word_counts import WordCounts
from bayeswork.render.steps import Cell, Formula, Step, Sup, Table
from bayeswork.render.working import Working
from bayeswork.text.words import Text, folded, terms_of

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


_MOST_VALUES = 12


class WorkedFeatures(WorkedProducts):
    """The steps for the `findings` of one case: first as counted, and then again with any smoothing."""

    def __init__(
        self,
        posterior: pd.Series,
        exact: bool,
        features: Mapping[Hashable, CategoricalFeature | GaussianFeature],
        findings: Mapping[Hashable, object],
    ):
        super().__init__(posterior, exact)
        self.features, self.findings = features, findings
        used = {name: features[name] for name in findings}
        self.counted = {name: own for name, own in used.items() if isinstance(own, CategoricalFeature)}
        self.measured = {name: own for name, own in used.items() if isinstance(own, GaussianFeature)}
        self.densities: dict[Hashable, list[Term]] = {
            name: [from_logarithm(log) for log in feature.log_densities(np.array([findings[name]]))[self.places, 0]]
            for name, feature in self.measured.items()
        }

    def working(
        self, cells: Mapping[Hashable, object], class_count: np.ndarray, prior_extras: Sequence[Fraction], ddof: float
    ) -> Working:
        """`cells` is the whole case, as it was given."""
        text = "The prior is each class's share of the rows."
        steps = [self.prior_step("Count the classes", text, self.priors(class_count))]
        if skipped := [self._why_skipped(name, cell) for name, cell in cells.items() if name not in self.findings]:
            steps.append(Step("Skip what cannot be used", "; ".join(skipped) + "."))
        tables, factors = self._conditionals(smoothed=False)
        if tables:
            steps.append(Step("Count each feature's values within each class", tables=tables))
        if self.measured:
            steps.append(self._density_step(cells, ddof))
        steps.append(self.likelihood_step("Multiply the likelihoods", factors))
        priors = self.priors(class_count, prior_extras)
        if any(prior_extras):
            steps.append(self.prior_step("Smooth the prior", "Add the pseudo-counts to the classes.", priors))
        if any(any(feature.pseudo_counts) for feature in self.counted.values()):
            tables, factors = self._conditionals(smoothed=True)
            text = "Add a pseudo-count to each value's count, and all of them to the total."
            steps.append(Step("Smooth the counts", text, tables=tables))
            steps.append(self.likelihood_step("Multiply the smoothed likelihoods", factors))
        shown = {name: cells[name] if name in self.measured else value for name, value in self.findings.items()}
        case = listed(f"{name}={value}" for name, value in shown.items())
        return self.concluded(f"Naive Bayes: P({self.target} | X) for X = ({case})", steps, factors, priors)

    def _why_skipped(self, name: Hashable, cell: object) -> str:
        feature = self.features.get(name)
        if is_blank(cell):
            return f"{name} is blank"
        if isinstance(feature, GaussianFeature) and feature.constant:
            return f"{name} was constant in the training data"
        return f"{name}={cell} is not in the training data"

    def _conditionals(self, smoothed: bool) -> tuple[list[Table], list[list[Power]]]:
        """The table of each categorical feature, and each class's factors from all the findings."""
        tables, terms = [], dict(self.densities)
        for name, feature in self.counted.items():
            extras = feature.pseudo_counts if smoothed else None
            by_class = [ratios(counts, extras) for counts in feature.counts[self.places]]
            code = feature.states.position(self.findings[name])
            tables.append(self._table(name, by_class, code))
            terms[name] = [own[code].value for own in by_class]
        return tables, [[Power(terms[name][place]) for name in self.findings] for place in range(len(self.classes))]

    def _table(self, name: Hashable, by_class: list[list[Ratio]], found: int) -> Table:
        values = self.counted[name].states.labels
        codes = range(len(values)) if len(values) <= _MOST_VALUES else [found]
        rows: list[list[Cell]] = [[str(values[code]), *(self.worked(own[code]) for own in by_class)] for code in codes]
        return Table(self.headings(str(name)), rows, f"P({name} | {self.target})", len(values) - len(rows))

    def _density_step(self, cells: Mapping[Hashable, object], ddof: float) -> Step:
        tables = []
        for name, feature in self.measured.items():
            headings = [self.target, "Rows", "Mean μ", "Variance σ²", f"Density at {cells[name]}"]
            counts, densities = map(plain_count, feature.fit.count[self.places]), map(self.shown, self.densities[name])
            means, variances = feature.mean[self.places], feature.variance[self.places]
            rows = zip(self.classes, counts, means, variances, densities, strict=True)
            caption = str(name)
            if feature.stated:
                caption += " (with the means and variances that were stated)"
            elif feature.floored.any():
                floored = listed(self.posterior.index[feature.floored])
                caption += f" (variance taken from the whole column for {floored})"
            tables.append(Table(headings, rows, caption))
        divisor = f"n − {ddof}" if ddof else "n"
        text = f"The variance is the sum of squared deviations over {divisor} rows."
        if self.exact:
            text += " A density is no fraction, so what follows from it is rounded."
        formula = "density = exp(−(x − μ)² / (2σ²)) / √(2πσ²)"
        return Step("Fit a normal curve to each number", text, [formula], tables)


_MOST_ABSENT = 12


class WorkedWords(WorkedProducts):
    """The steps for the `counts` of one text, from what the fitted `model` counted."""

    def __init__(self, posterior: pd.Series, exact: bool, model: MultinomialNB | BernoulliNB, counts: WordCounts):
        super().__init__(posterior, exact)
        self.model, self.words, self.times = model, counts.words, counts.matrix.toarray()[0].tolist()
        self.alpha = as_fraction(model.alpha)
        self.counts = model.feature_count_[self.places]

    def working(self, text: Text | None) -> Working:
        """`text` is None if it was given as counts."""
        priors = self.priors(self.model.class_count_)
        steps = [self.prior_step("Count the classes", "The prior is each class's share of the texts.", priors, "Texts")]
        used = [place for place, times in enumerate(self.times) if times]
        if text is not None:
            places = {folded(str(word)): place for place, word in enumerate(self.words)}
            written = dict.fromkeys(terms_of(text))
            used = [places[word] for word in written if word in places]
            if unknown := [word for word in written if word not in places]:
                steps.append(Step("Skip what cannot be used", f"No training text has {listed(unknown)}."))
        multinomial = isinstance(self.model, MultinomialNB)
        step, factors = self._word_rates(used) if multinomial else self._text_rates(used)
        steps += [step, self.likelihood_step("Multiply the likelihoods", factors, "words")]
        kind = "Multinomial" if multinomial else "Bernoulli"
        title = f"{kind} naive Bayes: P({self.target} | X) for X = ({listed(self.words[place] for place in used)})"
        return self.concluded(title, steps, factors, priors)

    def _rates(self, counts: np.ndarray, totals: np.ndarray, n_outcomes: int) -> list[Ratio]:
        """Each class's smoothed share, where the smoothing is added to so many outcomes."""
        return [
            Ratio(as_fraction(count), self.alpha, as_fraction(total), n_outcomes * self.alpha)
            for count, total in zip(counts, totals, strict=True)
        ]

    def _word_rates(self, used: list[int]) -> tuple[Step, list[list[Power]]]:
        """The multinomial model: each word's share of a class's words, once for each time that it is used."""
        totals = self.counts.sum(axis=1)
        rows: list[list[Cell]] = []
        factors: list[list[Power]] = [[] for _ in self.classes]
        for place in used:
            rates = self._rates(self.counts[:, place], totals, len(self.words))
            rows.append([str(self.words[place]), plain_count(self.times[place]), *map(self.worked, rates)])
            for own, rate in zip(factors, rates, strict=True):
                own.append(Power(rate.value, self.times[place]))
        text = "A word's probability is its share of all the words in that class's texts."
        if self.alpha:
            text += f" Add {plain_count(self.alpha)} to the count of each of the {len(self.words):,} known words."
        table = Table(self.headings("Word", "Times"), rows, f"P(word | {self.target})")
        return Step("Count the words within each class", text, tables=[table]), factors

    def _text_rates(self, used: list[int]) -> tuple[Step, list[list[Power]]]:
        """The Bernoulli model: for every known word, the share of a class's texts that agree with this one."""
        absent = [place for place, times in enumerate(self.times) if not times]
        listed_absent = absent if len(absent) <= _MOST_ABSENT else []
        totals = self.model.class_count_[self.places]
        agreeing = np.where(self.times, self.counts, totals[:, None] - self.counts)
        rows: list[list[Cell]] = []
        factors: list[list[Power]] = [[] for _ in self.classes]
        for place in [*used, *listed_absent]:
            rates = self._rates(agreeing[:, place], totals, n_outcomes=2)
            rows.append([str(self.words[place]), "yes" if self.times[place] else "no", *map(self.worked, rates)])
            for own, ratio in zip(factors, rates, strict=True):
                own.append(Power(ratio.value))
        if len(absent) > _MOST_ABSENT:
            logs = logarithm(1 - np.exp(self.model.feature_log_prob_[self.places][:, absent])).sum(axis=1)
            for own, log in zip(factors, logs, strict=True):
                own.append(Power(from_logarithm(log)))
            rows.append([f"{len(absent):,} others, multiplied", "no", *(self.shown(own[-1].base) for own in factors)])
        text = "Every known word is evidence. Its factor is the share of that class's texts which, like this one, "
        text += "have the word or lack it."
        if self.alpha:
            text += f" Add {plain_count(self.alpha)} to the texts that have it, and as many to those that do not."
        table = Table(self.headings("Word", "Present"), rows, f"P(present or absent | {self.target})")
        return Step("Count the texts within each class", text, tables=[table]), factors
