import numpy as np
import pandas as pd
import pytest

import bayeswork as bw

STREETS = {
    "Bloor": {"ice cream": 0.5, "donuts": 0.4, "music": 0.1},
    "Queen": {"music": 0.7, "ice cream": 0.2, "donuts": 0.1},
}
UTILITY = {"ice cream": 10, "donuts": 5, "music": 20}


@pytest.mark.parametrize("likelihood", [{"two": 0.5, "ONE": "3/4"}, [0.75, 0.5], [3e-320, 2e-320]])
def test_bayes_gives_the_candy_bowl_posterior(likelihood):
    posterior = bw.bayes({"one": 0.5, "two": 0.5}, likelihood)
    assert posterior.to_dict() == pytest.approx({"one": 0.6, "two": 0.4})


@pytest.mark.parametrize(
    ("prior", "likelihood", "error", "message"),
    [
        ({"a": 0.5, "b": 0.4}, [1, 1], bw.ModelError, "sum to 0.9"),
        ({"a": 0.5, "b": 0.5}, {"a": 1}, bw.ModelError, "no value for b"),
        ({"a": 0.5, "b": 0.5}, {"a": 0.1, "A": 0.9, "b": 0.1}, bw.ModelError, "one label twice"),
        ({"a": 0.5, "b": 0.5}, {"a": 1, "c": 1}, bw.UnknownNameError, "'c'"),
        ({"a": 0.5, "b": 0.5}, [1, -1], bw.ModelError, "-1.0 for b"),
        ({"a": 0.5, "b": 0.5}, [1, 1, 1], bw.ModelError, "3 values"),
        ({"a": 1, "b": 0}, [0, 1], bw.ImpossibleEvidenceError, "probability 0"),
    ],
)
def test_bayes_names_bad_input(prior, likelihood, error, message):
    with pytest.raises(error, match=message):
        bw.bayes(prior, likelihood)


def test_bayes_from_a_given_probability_of_the_evidence():
    assert bw.bayes("1/40", "1/2", evidence="1/10") == pytest.approx(1 / 8)
    assert bw.bayes({"burglary": 2 / 7300}, [0.9], evidence=3 / 7).round(5).to_dict() == {"burglary": 0.00058}
    assert bw.bayes([0.1, 0.2], [0.5, 0.5], evidence=0.5).tolist() == pytest.approx([0.1, 0.2])
    assert bw.bayes(1 / 3, 1, evidence=0.3333) == 1


@pytest.mark.parametrize(
    ("prior", "likelihood", "evidence", "message"),
    [
        (0.5, 0.5, 0.1, "between 0.25 and 0.75"),
        (0.5, 0.5, 0.8, "between 0.25 and 0.75"),
        (0.5, 0.5, np.nan, "given as nan"),
        ([0.5, 0.5], [0.75, 0.5], 0.7, "make it 0.625"),
        ([0.6, 0.6], [0.1, 0.1], 0.2, "sums to 1.2"),
        (0.1, 5, 0.6, "out of range"),
        (0.5, 0, 0, "probability 0"),
        (0.5, 0.5, None, "give evidence="),
    ],
)
def test_bayes_refuses_numbers_that_no_distribution_has(prior, likelihood, evidence, message):
    with pytest.raises(bw.BayesworkError, match=message):
        bw.bayes(prior, likelihood, evidence)


def test_bayes_shows_its_working():
    flu = bw.bayes({"flu": 1 / 40}, [0.5], 0.1, explain=True, exact=True)
    assert "P(flu | E) = 1/80 ÷ 1/10 = 1/8" in str(flu)
    assert flu.result["flu"] == pytest.approx(1 / 8)
    bowls = str(bw.bayes({"one": 0.5, "two": 0.5}, [0.75, 0.5], explain=True))
    assert "P(E) = 0.375 + 0.25 = 0.625" in bowls
    assert "P(one | E) = 0.375 ÷ 0.625 = 0.6" in bowls


@pytest.mark.parametrize("outcomes", [STREETS, pd.DataFrame(STREETS), pd.DataFrame(STREETS).T])
def test_expected_utility_gives_the_lecture_values(outcomes):
    assert bw.expected_utility(outcomes, UTILITY).to_dict() == pytest.approx({"Bloor": 9, "Queen": 16.5})


def test_a_fair_bet_is_worth_exactly_nothing():
    assert bw.expected_utility({"bet": [0.3, 1 - 0.3]}, [7, -3])["bet"] == 0
    assert bw.expected_utility({"bet": [0.1, 0.2, 0.7]}, [1, 1, -3 / 7])["bet"] == 0


def test_an_omitted_outcome_cannot_happen():
    assert bw.expected_utility({"stay": {"loss": 1}}, {"gain": 5, "loss": -2})["stay"] == -2


@pytest.mark.parametrize("seed", range(5))
def test_search_follows_bayes_rule_on_a_grid(seed):
    rng = np.random.default_rng(seed)
    belief, detection = rng.dirichlet(np.ones(12)).reshape(3, 4), rng.uniform(0.1, 0.9, (3, 4))
    search = bw.Search(belief, detection)
    for cell in search.plan(20):
        assert cell == search.best() == np.unravel_index((belief * detection).argmax(), belief.shape)
        search.miss(cell)
        belief[cell] *= 1 - detection[cell]
        belief /= belief.sum()
        assert search.belief.unstack().to_numpy() == pytest.approx(belief)


def test_a_long_search_does_not_underflow():
    search = bw.Search({"a": 0.75, "b": 0.25}, 0.9)
    for _ in range(400):
        search.miss("a").miss("b")
    assert list(search.belief) == pytest.approx([0.75, 0.25])


def test_a_certain_search_ends_and_cannot_miss():
    search = bw.Search({"a": 0.25, "b": 0.75}, 1)
    assert search.plan(5) == ["b", "a"]
    with pytest.raises(bw.ImpossibleEvidenceError):
        search.miss("b").miss("a")
    assert list(search.belief) == [1, 0]
