import math
import random
from fractions import Fraction

import pandas as pd
import pytest

import bayeswork as bw


def test_word_probability_is_the_lectures():
    assert bw.word_probability(0.05, 0.0005) == pytest.approx(100 / 101)
    assert bw.word_probability(0.05, 0) == pytest.approx(5 / 6)
    assert bw.word_probability(0, 0.05) == pytest.approx(1 / 6)
    assert bw.word_probability(0, 0) == 0.5
    assert bw.word_probability(0.05, 0, unseen=0) == 1


@pytest.mark.parametrize("seed", range(20))
def test_graham_is_the_naive_bayes_posterior_at_any_prior(seed):
    rng = random.Random(seed)
    prior, *rates = (Fraction(rng.randint(1, 99), 100) for _ in range(21))
    in_spam, in_ham = rates[:10], rates[10:]
    spam, ham = prior * math.prod(in_spam), (1 - prior) * math.prod(in_ham)
    assert bw.graham(map(bw.word_probability, in_spam, in_ham), prior) == pytest.approx(spam / (spam + ham))


def test_graham_keeps_the_farthest_from_half_whatever_the_order():
    assert bw.graham([0.6, 0.05, 0.9, 0.7], keep=2) == pytest.approx(0.045 / (0.045 + 0.095))
    assert bw.graham([0.99, 0.01], keep=1) == bw.graham([0.01, 0.99], keep=1) == pytest.approx(0.01)
    assert bw.graham([0.6] * 20) == pytest.approx(1.5**15 / (1 + 1.5**15))


def test_graham_does_not_underflow():
    assert bw.graham([0.001, 0.999] * 2000 + [0.8], keep=None) == pytest.approx(0.8)
    assert bw.graham([0.001] * 2000, keep=None) == 0


def test_graham_takes_words_with_values_and_certainties():
    values = {"a": 0.9, "b": 0.8}
    assert bw.graham(values) == bw.graham(pd.Series(values)) == pytest.approx(72 / 74)
    assert bw.graham([], prior=0.2) == pytest.approx(0.2)
    assert (bw.graham([1, 0.1]), bw.graham([0, 0.9])) == (1, 0)


@pytest.mark.parametrize("options", [{"probabilities": [0, 1]}, {"probabilities": [0, 1], "keep": 1}, {"prior": 0}])
def test_contradictory_certainties_are_impossible(options):
    with pytest.raises(bw.ImpossibleEvidenceError):
        bw.graham(**{"probabilities": [1]} | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bw.graham([1.2]), "not 1.2"),
        (lambda: bw.graham([math.nan]), "not nan"),
        (lambda: bw.graham(0.9), "list"),
        (lambda: bw.graham([0.5], prior=-1), "prior"),
        (lambda: bw.graham([0.5], keep=0), "keep"),
        (lambda: bw.word_probability(200, 2), "in_spam"),
        (lambda: bw.word_probability(0, 0, unseen=0), "neither"),
    ],
)
def test_bad_values_are_named(call, message):
    with pytest.raises(bw.BayesworkError, match=message):
        call()
