"""Binomial CPTs, decimal states, and the moments of discrete variables."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayeswork as bw
from bayeswork.check.cross_check import CrossCheck

CHANCES = [Fraction(k, 10) for k in range(1, 10)]
PRIOR = [Fraction(52 if p == Fraction(1, 2) else 6, 100) for p in CHANCES]
WEIGHTS = [prior * math.comb(20, 4) * p**4 * (1 - p) ** 16 for prior, p in zip(PRIOR, CHANCES, strict=True)]
POSTERIOR = [weight / sum(WEIGHTS) for weight in WEIGHTS]
MEAN = sum(p * weight for p, weight in zip(CHANCES, POSTERIOR, strict=True))
VARIANCE = sum(p * p * weight for p, weight in zip(CHANCES, POSTERIOR, strict=True)) - MEAN**2


@pytest.fixture(scope="module")
def trial():
    return bw.Network([bw.Node("p", np.linspace(0.1, 0.9, 9), PRIOR), bw.Node("K", range(21), bw.Binomial(20, "p"))])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("P(p=0.3 | K=4)", POSTERIOR[2]),
        ("P(p=.30 | K=4)", POSTERIOR[2]),
        ("P(p<0.5 | K=4)", sum(POSTERIOR[:4])),
        ("mean(p | K=4)", MEAN),
        ("E[p | K=4]", MEAN),
        ("E(p | K=4)", MEAN),
        (r"\mathbb{E}[p \mid K=4]", MEAN),
        (r"\E\left[p \mid K=4\right]", MEAN),
        ("Var[p | K=4]", VARIANCE),
        (r"\operatorname{Var}(p \mid K=4)", VARIANCE),
        ("E[K | do(p=0.3)] - E[K | p=0.1]", 4),
        ("variance(K | p=0.3)", Fraction(21, 5)),
    ],
)
def test_answers_solutions_and_the_reference_equal_the_formula(trial, tmp_path, question, expected):
    trial.save(tmp_path / "trial.toml")
    answer = CrossCheck({"network": "trial.toml"}, tmp_path).answer(question)
    assert [trial.ask(question), answer.computed, answer.library] == pytest.approx([float(expected)] * 3)
    assert trial.explain(question, exact=True).result == expected


def test_the_worked_solution_of_an_sd_shows_each_sum():
    net = bw.Network([bw.Node("X", [-1, 3], [0.75, 0.25])])
    text = str(net.explain("sd(X)"))
    assert "mean(X) = (−1) × 0.75 + 3 × 0.25 = 0" in text
    assert "= 3" in text and net.explain("sd(X)").result == pytest.approx(math.sqrt(3))


def test_decimal_states_are_evidence_and_data(trial):
    assert bw.Node("x", np.linspace(-1, 1, 201)).states == tuple(k / 100 for k in range(-100, 101))
    assert trial.mean("K", {"p": 0.1 + 0.2}) == pytest.approx(6)
    assert trial.mean("K", pd.DataFrame({"p": [0.1 + 0.2, 0.5]})).tolist() == pytest.approx([6, 10])
    assert trial.predict(pd.DataFrame({"K": [4, 18]}), "p").tolist() == [0.2, 0.9]
    cases = trial.sample(2000, seed=0, numbers=True)
    assert cases["p"].mean() == pytest.approx(0.5, abs=0.02)
    assert bw.learn(cases, trial).ask("E[K | p=0.5]") == pytest.approx(10, abs=0.3)
    doubled = trial.replace(bw.Node("Twice", [0.2, 1.0], lambda p: 0.2 if p == 0.1 else 1.0, "p"))
    assert doubled.ask("P(Twice=0.2)") == pytest.approx(0.06)


def test_a_binomial_is_saved_as_typed(tmp_path):
    bw.Network([bw.Node("Sixes", table=bw.Binomial(3, "1/6"))]).save(tmp_path / "dice.toml")
    net = bw.load(tmp_path / "dice.toml")
    assert net.nodes[0].table == bw.Binomial(3, "1/6")
    assert net.explain("P(Sixes=2)", exact=True).result == Fraction(15, 216)
    with pytest.raises(bw.ModelError, match="cannot vary the p"):
        net.tornado({"Sixes": 2})


def test_a_fraction_names_a_decimal_state(tmp_path):
    bw.Network([bw.Node("p", [1 / 3, 2 / 3], 0.5), bw.Node("K", table=bw.Binomial(3, "p"))]).save(tmp_path / "net.toml")
    answer = CrossCheck({"network": "net.toml"}, tmp_path).answer("P(p=1/3 | K=0)")
    assert [answer.computed, answer.library] == pytest.approx([8 / 9] * 2)


def test_a_tornado_ignores_a_binomial_that_cannot_matter():
    net = bw.Network([bw.Node("Sixes", table=bw.Binomial(3, "1/6")), bw.Node("Rain", ["yes", "no"], 0.2)])
    assert net.tornado({"Rain": "yes"})["variable"].tolist() == ["Rain"]


def test_a_count_too_unlikely_for_a_float_keeps_its_logarithm():
    net = bw.Network([bw.Node("K", table=bw.Binomial(2000, 0.5))])
    expected = math.log(math.comb(2000, 3)) - 2000 * math.log(2)
    assert net.ask("ln(P(K=3))") == pytest.approx(expected)
    assert net.log_likelihood(pd.DataFrame({"K": [3]})).sum() == pytest.approx(expected)
    assert net.ask("P(K=3 | K<=3)") == pytest.approx(math.comb(2000, 3) / sum(math.comb(2000, k) for k in range(4)))


def test_an_edit_keeps_the_tail_of_a_binomial_or_is_refused():
    chance = bw.Node("p", [0.3, 0.5], {"a": 0.9, "b": 0.1}, parents="Coin")
    net = bw.Network([bw.Node("Coin", ["a", "b"], 0.5), chance, bw.Node("K", table=bw.Binomial(2000, "p"))])
    assert net.reorder(["p", "Coin", "K"]).ask("ln(P(K=2000))") == pytest.approx(2001 * math.log(0.5))
    assert net.remove("Coin").ask("ln(P(K=2000))") == pytest.approx(2001 * math.log(0.5))
    for edit in (lambda: net.remove("p"), lambda: net.reorder(["K", "p", "Coin"])):
        with pytest.raises(bw.ModelError, match="smallest probabilities of the Binomial of K"):
            edit()
    few = net.replace(bw.Node("K", table=bw.Binomial(3, "p")))
    assert few.remove("p").ask("P(K=3)") == pytest.approx((0.3**3 + 0.5**3) / 2)


def test_conflicting_counts_give_the_true_posterior():
    # The first count underflows at p = 0.3 alone, and the others make up for it.
    counts, chances = {"K[1]": 1500, "K[2]": 600, "K[3]": 600, "K[4]": 600, "K[5]": 671}, np.array([0.3, 0.5])
    total = sum(counts.values())
    expected = special.softmax(total * np.log(chances) + (10_000 - total) * np.log1p(-chances))
    assert 0.1 < expected[0] < 0.9
    nodes = [bw.Node("p", chances, 0.5), bw.Node("K", table=bw.Binomial(2000, "p"), repeats=5)]
    net = bw.Network(nodes)
    for _ in range(7):  # a query that recurs is planned anew
        assert net.query("p", counts).to_numpy() == pytest.approx(expected)
    assert net.predict_proba(pd.DataFrame([counts]), "p").to_numpy()[0] == pytest.approx(expected)
    mixed = bw.MixedNetwork([*nodes, bw.GaussianNode("X", by="p", intercept={0.3: 1, 0.5: 0}, sd=1)])
    assert mixed.query("p", counts | {"X": 0.5}).to_numpy() == pytest.approx(expected)
    bet = bw.Utility("Prize", bw.Rules([({"Bet": "yes", "p": 0.3}, 1)], otherwise=0))
    assert net.replace(bw.Decision("Bet", ["yes", "no"]), bet).solve(counts).utility == pytest.approx(expected[0])
    with pytest.raises(bw.BayesworkError, match="too unlikely for the method loopy"):
        net.marginals(counts, method="loopy")
    with pytest.raises(bw.ModelError, match="too small for a factor"):
        net.to_markov()
    assert net.explain("p", counts).result.to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("seen", [["p", "K"], ["K"]])
def test_an_update_learns_the_chance_and_keeps_the_binomial(seen):
    net = bw.Network([bw.Node("p", [0.3, 0.5], 0.5), bw.Node("K", table=bw.Binomial(2000, "p"))])
    updated = net.update(pd.DataFrame({"p": [0.3, 0.3, 0.5], "K": [600, 3, 1000]})[seen], experience=2)
    assert updated.nodes[1].table == bw.Binomial(2000, "p")
    assert updated.ask("P(p=0.3)") == pytest.approx((1 + 2) / (2 + 3))


def test_a_tornado_varies_the_prior_and_not_the_binomial(trial):
    assert set(trial.tornado({"K": 4})["variable"]) == {"p"}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bw.Binomial(2.5, 0.5), "whole number"),
        (lambda: bw.Binomial(10**9, 0.5), "at most 100,000"),
        (lambda: bw.Binomial(2, 1.5), "a probability or the name"),
        (lambda: bw.Network([bw.Node("K", range(20), bw.Binomial(20, 0.5))]), "states 0 to 20"),
        (lambda: bw.Network([bw.Node("p", [1, 2], 0.5), bw.Node("K", table=bw.Binomial(2, "p"))]), "from 0 to 1"),
        (lambda: bw.Node("p", [0.5, math.nan]), "finite number"),
        (lambda: bw.Network([bw.Node("A", ["a", "b"], 0.5)]).ask("E[A]"), "are not numbers"),
    ],
)
def test_bad_input_is_refused(build, message):
    with pytest.raises(bw.BayesworkError, match=message):
        build()


def test_moments_of_bins_and_of_a_small_spread():
    age = bw.Node("Age", table=[0.25, 0.75], cuts=[18], typical=[10, 50])
    net = bw.Network([age, bw.Node("Far", [10**15, 10**15 + 2], 0.5)])
    assert [net.ask(question) for question in ("E[Age]", "Var[Age]", "sd(Far)")] == [40, 300, 1]


def test_a_variable_named_e_stays_a_variable():
    net = bw.Network([bw.Node("A", [0, 1], 0.5), bw.Node("E", [0, 1], {0: 0.9, 1: 0.2}, "A", repeats=2)])
    assert net.ask("E[1] _|_ E[2] | A") and net.ask("P(E[1]=0)") == pytest.approx(0.55)
    assert net.ask("E[E[2] | A=1]") == pytest.approx(0.8)


def test_moments_over_time_and_beside_numbers(tmp_path):
    level = bw.Node("N", [0, 2], {0: 0.5, 2: 0.25}, bw.Previous("N"))
    bw.TemporalNetwork([level], [bw.Node("N", table=[1, 0])]).save(tmp_path / "chain.toml")
    reading = bw.GaussianNode("X", by="N", intercept={0: 0, 2.5: 2})
    bw.MixedNetwork([bw.Node("N", [0, 2.5], 0.5), reading]).save(tmp_path / "mixed.toml")
    for file, question, expected in [("chain.toml", "E[N[3]]", 1.25), ("mixed.toml", "sd(N | X=1)", 1.25)]:
        answer = CrossCheck({"network": file}, tmp_path).answer(question)
        assert [answer.computed, answer.library] == pytest.approx([expected] * 2)
