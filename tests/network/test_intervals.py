"""Credible intervals, against the Beta distribution and by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeswork as bw

TRUTH = bw.Network([bw.Node("A", ["y", "n"], 0.3), bw.Node("B", ["y", "n"], {"y": 0.8, "n": 0.25}, "A")])


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_one_entry_has_its_beta_interval_also_after_saving(level, tmp_path):
    bw.learn(pd.DataFrame({"A": ["y", "n"]}), weights=[120, 280]).save(tmp_path / "net.toml")
    net = bw.load(tmp_path / "net.toml")
    assert net.interval("P(A=y)", level) == pytest.approx(stats.beta(121, 281).interval(level), abs=0.005)


def test_the_seed_alone_changes_an_interval(monkeypatch):
    monkeypatch.setattr("bayeswork.network.dirichlet._N_DRAWS", 25)
    net = bw.learn(TRUTH.sample(50, seed=0), TRUTH)
    assert net.interval("P(A=y)") == net.interval("P(A=y)") != net.interval("P(A=y)", seed=1)


@pytest.mark.parametrize("question", ["P(B=y | A=y)", "P(B=y | do(A=y))", "1 - P(B=n | A=y)", "P(B=y or A=n | A=y)"])
def test_every_form_of_question_sees_the_drawn_tables(question, monkeypatch):
    monkeypatch.setattr("bayeswork.network.dirichlet._N_DRAWS", 200)
    cases = pd.DataFrame({"A": [*"yynn"], "B": [*"ynyn"]})
    net = bw.learn(cases, TRUTH, weights=[30, 10, 20, 40])
    assert net.interval(question) == pytest.approx(stats.beta(31, 11).interval(0.95), abs=0.04)


@pytest.mark.parametrize("blank", [0, 0.3])
def test_intervals_cover_as_often_as_they_say(blank, monkeypatch):
    monkeypatch.setattr("bayeswork.network.dirichlet._N_DRAWS", 25)
    question, covered = "P(A=y | B=y)", []
    for seed in range(100):
        cases = TRUTH.sample(300, seed=seed)
        cases = cases.mask(np.random.default_rng([seed, 1]).random(cases.shape) < blank)
        low, high = bw.learn(cases, TRUTH, tolerance=1e-4).interval(question, 0.8, seed)
        covered.append(low <= TRUTH.ask(question) <= high)
    assert 0.68 <= np.mean(covered) <= 0.92


def test_a_forced_root_keeps_its_state_and_an_effect_shares_its_draws():
    net = bw.learn(pd.DataFrame({"A": [*"yynn"], "B": [*"ynyn"]}), TRUTH, weights=[30, 10, 20, 40])
    assert net.interval("P(B=y | do(A=y)) - P(B=y | A=y)") == pytest.approx((0, 0))


def test_an_expected_utility_has_an_interval(monkeypatch):
    monkeypatch.setattr("bayeswork.network.dirichlet._N_DRAWS", 300)
    net = bw.learn(pd.DataFrame({"A": ["y", "n"]}), weights=[120, 280])
    plan = net.replace(bw.Decision("Bet", ["y", "n"]), bw.Utility("Won", lambda a, bet: 10 * (a == bet), ["A", "Bet"]))
    assert plan.interval("meu") == pytest.approx(stats.beta(281, 121, scale=10).interval(0.95), abs=0.1)


def test_a_learnt_zero_is_uncertain_and_a_typed_one_is_not():
    counted = bw.learn(pd.DataFrame({"A": ["n"] * 10}), bw.Network([bw.Node("A", ["y", "n"])]), smoothing=0)
    assert counted.interval("P(A=y)") == (0, pytest.approx(stats.beta(0.5, 10).ppf(0.975), abs=0.03))
    assert bw.Network([bw.Node("A", ["y", "n"], 0, counts=10)]).interval("P(A=y)") == (0, 0)


def test_expected_counts_of_a_hidden_variable_give_no_interval():
    cases = TRUTH.sample(100, seed=0).rename(columns={"A": "C"})
    net = bw.learn(cases, [("H", "B"), ("C", "B")], hidden={"H": 2}, max_iter=3)
    with pytest.raises(bw.ModelError, match="hidden H"):
        net.interval("P(B=y)")
    share = (cases["C"] == "y").sum()
    assert net.interval("P(C=y)") == pytest.approx(stats.beta(share + 1, 101 - share).interval(0.95), abs=0.015)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["P(A=y)"], "needs the counts"),
        (["P(A)"], "one number"),
        (["A _|_ B"], "one number"),
        (["P(A=y)", 95], "level"),
    ],
)
def test_what_has_no_interval_is_named(arguments, message):
    with pytest.raises(bw.BayesworkError, match=message):
        TRUTH.interval(*arguments)


@pytest.mark.parametrize("smoothing", ["auto", 1, 20, bw.BDeu(500), bw.MEstimate(30, {"B": {1: 0.9}})])
def test_smoothing_does_not_push_an_interval_off_the_truth(smoothing, monkeypatch, tmp_path):
    monkeypatch.setattr("bayeswork.network.dirichlet._N_DRAWS", 20)
    states = list(range(10))
    cases = pd.DataFrame({"A": states, "B": 0}).assign(n=10)
    graph = bw.Network([bw.Node("A", states), bw.Node("B", [0, 1], parents="A")])
    bw.learn(cases, graph, smoothing, weights="n").save(tmp_path / "net.toml")
    net = bw.load(tmp_path / "net.toml").update(cases[["A", "B"]])
    low, high = net.interval("P(B=1)")
    assert low == 0 < net.ask("P(B=1)") < high


def test_a_row_in_which_an_event_never_occurred_leaves_room_for_it(monkeypatch):
    monkeypatch.setattr("bayeswork.network.dirichlet._N_DRAWS", 300)
    net = bw.learn(pd.DataFrame({"A": [*"yn"], "B": [*"yn"]}), [("A", "B")], weights=[15, 500])
    assert net.interval("P(B=n | A=y)") == (0, pytest.approx(stats.beta(0.5, 15).ppf(0.975), abs=0.05))


def test_an_update_with_no_column_for_a_variable_gives_no_interval_until_one_has(monkeypatch):
    monkeypatch.setattr("bayeswork.network.dirichlet._N_DRAWS", 100)
    cases = TRUTH.sample(200, seed=0)
    net = TRUTH.update(cases[["B"]]).update(cases[["B"]])
    with pytest.raises(bw.ModelError, match="hidden A"):
        net.interval("P(A=y)")
    low, high = net.update(cases).interval("P(A=y)")
    assert high - low == pytest.approx(2 * 1.96 * (0.3 * 0.7 / 210) ** 0.5, abs=0.03)
