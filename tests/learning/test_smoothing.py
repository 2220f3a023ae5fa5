"""The regression prior against simulated truths, and typed CPTs that meet data in `learn`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import bayeswork as bw

EFFECT = "P(Y=1 | do(T=1)) - P(Y=1 | do(T=0))"
YES_NO = ["y", "n"]


def learn_family(cases, **options):
    return bw.learn(cases, [(name, "Y") for name in cases if name != "Y"], **options)


def draw_rare_outcome(seed, n_rows=2000):
    """10% are treated, and the outcome occurs in 2% whatever else holds."""
    rng = np.random.default_rng(seed)
    columns = {name: rng.integers(size, size=n_rows) for name, size in [("Age", 5), ("BMI", 5), ("Sex", 2)]}
    return pd.DataFrame(columns | {"T": rng.binomial(1, 0.1, n_rows), "Y": rng.binomial(1, 0.02, n_rows)})


@pytest.mark.parametrize("blank", [0, 0.1])
def test_thin_rows_invent_no_effect_on_a_rare_outcome(blank):
    cases = draw_rare_outcome(0)
    cases = cases.mask(np.random.default_rng(1).random(cases.shape) < blank)
    assert abs(learn_family(cases).ask(EFFECT)) < 0.025
    assert learn_family(cases, smoothing=1).ask(EFFECT) > 0.1


@pytest.mark.parametrize("smoothing", ["auto", 1])
def test_an_effect_survives_ten_confounders(smoothing, monkeypatch):
    monkeypatch.setattr("bayeswork.network.dirichlet._N_DRAWS", 60)
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.integers(2, size=(2000, 10))).add_prefix("C")
    risk = cases.mean(axis=1)
    cases["T"] = rng.binomial(1, expit(4 * risk - 2))
    cases["Y"] = rng.binomial(1, 0.1 + 0.4 * risk + 0.3 * cases["T"])
    net = learn_family(cases, smoothing=smoothing)
    low, high = net.interval(EFFECT)
    assert low < 0.3 < high < 0.4
    assert (net.ask(EFFECT) == pytest.approx(0.3, abs=0.05)) == (smoothing == "auto")


def test_a_row_with_no_cases_is_what_logistic_regression_predicts_and_a_solution_says_so():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.integers(3, size=(20_000, 2)), columns=["A", "B"]).query("A + B < 4")
    cases["Y"] = rng.binomial(1, expit(cases["A"] - 0.4 * cases["B"]))
    regression = LogisticRegression().fit(np.hstack([np.eye(3)[cases["A"]], np.eye(3)[cases["B"]]]), cases["Y"])
    net = learn_family(cases)
    expected = regression.predict_proba([[0, 0, 1, 0, 0, 1]])[0, 1]
    assert net.ask("P(Y=1 | A=2, B=2)") == pytest.approx(expected, abs=0.02)
    for question in ["P(Y)", "P(A | Y=1)", "P(Y=1 | do(A=2))", "P(Y=1, A=2, B=2)"]:
        assert "had no cases, so its probabilities come from smoothing: Y given A=2, B=2." in str(net.explain(question))
    for question in ["P(A)", "P(Y | A=1)", "P(Y=1 | do(A=0))"]:
        assert "no cases" not in str(net.explain(question))
    assert "no cases" not in str(net.update(pd.DataFrame({"A": [2], "B": 2, "Y": 1})).explain("Y"))


def test_a_deterministic_cpt_that_no_regression_fits_stays_sharp():
    cases = pd.DataFrame(np.random.default_rng(0).integers(2, size=(100, 4))).add_prefix("C")
    cases["Y"] = cases.sum(axis=1) % 2
    right = learn_family(cases).predict_proba(cases, "Y").to_numpy()[np.arange(100), cases["Y"]]
    assert right.mean() > 0.97


def test_a_cpt_with_no_thin_row_gets_laplaces_rule():
    cases = pd.DataFrame({"A": [*"aabb"], "Y": [*"ynyn"]})
    assert learn_family(cases, weights=[30, 70, 60, 40]).table("Y")["y"].tolist() == pytest.approx([31 / 102, 61 / 102])


def test_the_cpts_depend_only_on_the_counts():
    dask = pytest.importorskip("dask.dataframe")
    cases = draw_rare_outcome(2, 300)
    expected, counts = learn_family(cases).table("Y"), cases.value_counts()
    pd.testing.assert_frame_equal(learn_family(cases[::-1]).table("Y"), expected)
    weighted = learn_family(counts.index.to_frame(index=False), weights=counts.to_numpy())
    pd.testing.assert_frame_equal(weighted.table("Y"), expected)
    pd.testing.assert_frame_equal(learn_family(dask.from_pandas(cases, npartitions=2)).table("Y"), expected)


def test_the_prior_is_not_biased_by_values_that_are_missing_at_random():
    """Y is mostly blank when its child is 1, so it is 1 in under a quarter of the available cases."""
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"A": rng.integers(20, size=2000), "Y": rng.integers(2, size=2000)})
    cases["Z"] = cases["Y"] ^ rng.binomial(1, 0.1, 2000)
    cases["Y"] = cases["Y"].mask((cases["Z"] == 1) & (rng.random(2000) < 0.9))
    assert bw.learn(cases, [("A", "Y"), ("Y", "Z")]).ask("P(Y=1)") == pytest.approx(0.5, abs=0.05)


def test_hidden_variables_with_no_structure_are_latent_classes():
    readings = [bw.Node(name, YES_NO, {"y": 0.9, "n": 0.2}, "H") for name in "ABCD"]
    cases = bw.Network([bw.Node("H", YES_NO, 0.3), *readings]).sample(1000, seed=0).drop(columns="H")
    net = bw.learn(cases, hidden={"H": 2}, tolerance=1e-4)
    assert net.edges == [("H", name) for name in "ABCD"]
    assert sorted(net.query("H")) == pytest.approx([0.3, 0.7], abs=0.05)


# Typed CPTs


def make_expert(gate=lambda a, b: "y" if a == b == "y" else "n"):
    alarm = bw.Node("Alarm", YES_NO, {"y": 0.95, "n": 0.02}, "Gate")
    inputs = [bw.Node(name, YES_NO, 0.01) for name in "AB"]
    return bw.Network([*inputs, bw.Node("Gate", YES_NO, gate, ["A", "B"]), alarm])


QUIET = pd.DataFrame("n", range(30), ["A", "B", "Gate", "Alarm"])


@pytest.mark.parametrize("smoothing", ["auto", 0, 1])
def test_untouched_rows_and_typed_zeros_stay_through_every_later_fit(smoothing, tmp_path):
    bw.learn(QUIET, make_expert(), smoothing).save(tmp_path / "net.toml")
    net = bw.load(tmp_path / "net.toml")
    for fitted in (net, net.update(QUIET), bw.learn(QUIET, net.update(QUIET), smoothing)):
        assert fitted.table("Gate")["y"].tolist() == [1, 0, 0, 0]
        assert fitted.ask("P(Alarm=y | Gate=y)" if smoothing else "P(Alarm=y | do(Gate=y))") == pytest.approx(0.95)


def test_a_touched_row_is_learnt_afresh_and_an_untouched_one_is_worth_its_experience():
    net = bw.learn(QUIET, make_expert(), 1)
    assert net.table("Alarm")["y"].tolist() == pytest.approx([0.95, 1 / 32])
    failure = pd.DataFrame({"A": ["y"], "B": "y", "Gate": "y", "Alarm": "n"})
    assert net.update(failure).table("Alarm").loc["y", "y"] == pytest.approx(19 / 21)
    assert bw.learn(failure, net, 1).table("Alarm")["y"].tolist() == pytest.approx([1 / 3, 1 / 2])


def test_missing_values_touch_no_row():
    expert = make_expert(bw.Rules([({"A": "y", "B": "y"}, [0.99, 0.01])], otherwise=[0.001, 0.999]))
    unchecked = pd.DataFrame({"A": ["y"] * 2, "B": "y"})  # these reach a row, but say nothing about it
    net = bw.learn(pd.concat([QUIET, unchecked, pd.DataFrame({"B": ["n"], "Gate": "n"})]), expert)
    assert net.table("Gate")["y"].tolist()[:3] == pytest.approx([0.99, 0.001, 0.001])
    assert bw.learn(QUIET[["A", "B"]], expert).table("Gate").equals(expert.table("Gate"))


@pytest.mark.parametrize("other_input", ["n", None])
def test_a_case_against_a_typed_zero_wins(other_input):
    surprise = pd.DataFrame({"A": ["n"], "B": other_input, "Gate": "y", "Alarm": "y"})
    net = bw.learn(pd.concat([QUIET, surprise]), make_expert(), 1)
    assert net.ask("P(Gate=y | A=n)") > 0.02
    assert net.table("Gate").loc["y", "y"].tolist() == [1, 0]
