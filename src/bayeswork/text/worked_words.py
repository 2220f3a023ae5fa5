"""The working of naive Bayes for one text."""

import numpy as np
import pandas as pd
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from bayeswork.classifiers.worked_products import Power, Ratio, WorkedProducts, from_logarithm, plain_count
from bayeswork.explain import Step, Table, Working
from bayeswork.explain.records import Cell
from bayeswork.inference.arithmetic import logarithm
from bayeswork.model.labels import listed
from bayeswork.model.numbers import as_fraction
from bayeswork.text.word_counts import WordCounts
from bayeswork.text.words import Text, folded, terms_of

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
