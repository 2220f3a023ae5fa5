"""Learning mixed networks and `NetworkRegressor`, against simulated truths, least squares and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression
from sklearn.metrics import adjusted_rand_score, r2_score
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import check_estimator

import bayeswork as bw

TRUTH = bw.MixedNetwork(
    [
        bw.Node("Sex", ["f", "m"], 0.4),
        bw.Node("Town", ["a", "b", "c"], {"f": [0.6, 0.3, 0.1], "m": [0.1, 0.3, 0.6]}, ["Sex"]),
        bw.GaussianNode("X", {"f": 0, "m": 4}, 1, by="Sex"),
        bw.GaussianNode("Y", 0, {"f": 1, "m": 2}, {"X": {"f": 1, "m": -1}}, by="Sex", shifts={"Town": {"c": 3}}),
        bw.GaussianNode("Noise"),
    ]
)
CASES = TRUTH.sample(1500, seed=0)
FEATURES, TARGET = CASES.drop(columns="Y"), CASES["Y"]


def blank(frame, share=0.2):
    return frame.mask(np.random.default_rng(0).random(frame.shape) < share)


def get_node(network, name):
    return network.nodes[network.variables.index(name)]


@pytest.mark.parametrize("cases", [CASES, blank(CASES)], ids=["complete", "missing"])
def test_a_search_recovers_the_graph_and_the_equations(cases):
    net = bw.learn(cases, kind="mixed")
    assert set(map(frozenset, net.edges)) == set(map(frozenset, TRUTH.edges))
    assert net.converged
    for given in [{"Sex": "f", "Town": "a", "X": 1}, {"Sex": "m", "Town": "c", "X": 3}, {}]:
        assert net.query("Y", given).tolist() == pytest.approx(TRUTH.query("Y", given).tolist(), abs=0.3)
    with pytest.raises(bw.ModelError, match="forcing Sex"):
        net.do({"Sex": "f"})


def test_ample_groups_get_least_squares_and_weights_count_as_rows():
    edges, weights = [("Sex", "Y"), ("X", "Y")], np.arange(len(CASES)) % 3
    node = get_node(bw.learn(CASES, edges, kind="mixed", weights=weights), "Y")
    for sex, rows in CASES.loc[CASES.index.repeat(weights)].groupby("Sex", observed=True):
        (slope, intercept), [squares], *_ = np.polyfit(rows["X"], rows["Y"], 1, full=True)
        expected = [slope, intercept, (squares / (len(rows) - 2)) ** 0.5]
        assert [node.parents["X"][sex], node.intercept[sex], node.sd[sex]] == pytest.approx(expected)


def test_a_given_network_keeps_its_form_and_names_its_hidden_states():
    net = bw.learn(CASES.drop(columns="Sex"), TRUTH)
    assert isinstance(get_node(net, "X").sd, float)
    assert dict(get_node(net, "Y").parents["X"]) == pytest.approx({"f": 1, "m": -1}, abs=0.15)


def test_columns_become_states_or_stay_numbers():
    cases = CASES.assign(Flag=(CASES["X"] > 2).astype(int), Count=CASES["X"].round(), Code=CASES["Y"].round() % 3)
    net = bw.learn(cases, [], kind="mixed", categorical="Code")
    assert [name for name in net.variables if net.states(name)] == ["Sex", "Town", "Flag", "Code"]


def test_tiers_settle_causes():
    net = bw.learn(CASES[["Sex", "X"]], kind="mixed", tiers=["Sex", "X"])
    assert net.ask("mean(X | do(Sex=m))") == pytest.approx(4, abs=0.1)


def test_latent_classes_are_a_gaussian_mixture():
    numbers = CASES[["X", "Y"]].head(600)
    peer = GaussianMixture(2, tol=1e-8, random_state=0).fit(numbers)
    net = bw.learn(numbers, kind="mixed", hidden={"H": 2})
    assert net.log_likelihood(numbers).mean() == pytest.approx(peer.score(numbers), abs=1e-4)
    cases = blank(CASES[["X", "Y", "Town"]].head(600), 0.1)
    classes = bw.learn(cases, kind="mixed", hidden={"H": 2}).predict(cases, "H")
    assert adjusted_rand_score(CASES["Sex"].head(600), classes) > 0.75


def test_a_column_of_few_values_does_not_capture_a_latent_class():
    random, groups = np.random.default_rng(0), np.arange(300) % 2
    cases = pd.DataFrame(random.normal(size=(300, 2)) + 3 * groups[:, None], columns=["a", "b"])
    cases["noise"] = random.integers(1, 3, 300)
    classes = bw.learn(cases, kind="mixed", hidden={"H": 2}).predict(cases, "H")
    assert adjusted_rand_score(groups, classes) > 0.85


def test_a_constant_group_and_a_repeated_column():
    cases = CASES.assign(Y=CASES["Y"].where(CASES["Sex"] == "m", 7), Copy=CASES["X"])
    net = bw.learn(cases, kind="mixed")
    assert net.query("Y", {"Sex": "f", "X": 1}).tolist() == pytest.approx([7, 0], abs=1e-3)
    assert net.query("Sex", {"Y": 7})["f"] > 0.999
    assert net.query("Copy", {"X": 1.5}).tolist() == pytest.approx([1.5, 0], abs=1e-3)


def test_em_converges_where_a_category_fixes_a_number():
    cases = blank(CASES[["Town"]].assign(Size=CASES["Town"].cat.codes * 3.5))
    net = bw.learn(cases, [("Town", "Size")], kind="mixed")
    assert net.converged
    assert net.query("Size", {"Town": "c"}).tolist() == pytest.approx([7, 0], abs=1e-4)


def test_a_search_keeps_strong_parents_however_many_their_combinations():
    random = np.random.default_rng(0)
    codes = random.integers(8, size=(1000, 6))
    cases = ("s" + pd.DataFrame(codes).astype(str)).add_prefix("c").assign(Y=codes.sum(axis=1) + CASES["Noise"][:1000])
    assert r2_score(codes.sum(axis=1), bw.learn(cases, kind="mixed").predict(cases, "Y")) > 0.99


def test_a_wild_value_is_far_less_likely_than_any_other():
    logs = bw.learn(CASES[["Sex", "X"]], kind="mixed").log_likelihood(pd.DataFrame({"X": [3, 99_999]}))
    assert logs[0] > -3
    assert logs[1] < -1e6


def test_groups_that_lie_far_apart_keep_their_own_small_sd():
    net = bw.learn(CASES.assign(X=CASES["X"] + 1e8 * CASES["Sex"].cat.codes.astype(int)), [("Sex", "X")], kind="mixed")
    assert net.query("X", {"Sex": "m"})["sd"] == pytest.approx(1, abs=0.06)


def test_a_thin_group_borrows_the_others_slope_and_sd():
    cases = pd.concat([CASES, pd.DataFrame({"Sex": "x", "X": [1, 1.001], "Y": [0, 1]})])
    rare = bw.learn(cases, [("Sex", "Y"), ("X", "Y")], kind="mixed").query("Y", {"Sex": "x", "X": 2})
    assert abs(rare["mean"]) < 2
    assert 1 < rare["sd"] < 4


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        (CASES, {"structure": [("X", "Sex")]}, "the number X cannot be its parent"),
        (CASES, {"tiers": ["X", "Sex"]}, "put the number X before Sex"),
        (CASES, {"structure": "pc"}, "a structure search for mixed networks"),
        (CASES, {"bins": 3}, "takes no bins"),
        (CASES.assign(X=2.5), {}, "Column X never varies"),
        (CASES[["X"]].head(9).join(CASES[["Y"]].tail(9), how="outer"), {"structure": [("X", "Y")]}, "both X and Y"),
        (CASES.drop(columns="X"), {"structure": TRUTH}, "No column is named X"),
        (CASES[["X", "Y"]].replace(CASES["X"][5], 2000), {"hidden": {"H": 2}}, "row 5, column X"),
        (CASES[["X"]].assign(Flag=np.arange(1500) % 2), {"kind": "gaussian"}, 'Column Flag is a yes/no.*kind="mixed"'),
        (CASES[["X"]].assign(Flag=CASES["Y"] > 0), {"kind": "gaussian"}, 'column Flag.*kind="mixed"'),
    ],
)
def test_what_cannot_be_learnt_is_refused(cases, options, message):
    with pytest.raises(bw.BayesworkError, match=message):
        bw.learn(cases, **{"kind": "mixed"} | options)


def test_the_commands_learn_and_predict(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    CASES.head(400).to_csv("cases.csv", index=False)
    cli("learn", "cases.csv", "--kind", "mixed", "-o", "net.toml")
    assert float(cli("query", "net.toml", "mean(X | Sex=m)").out) == pytest.approx(4, abs=0.2)
    for target in ("Sex", "Y"):
        cli("predict", "net.toml", "cases.csv", "--target", target, "-o", f"{target}.csv")
    assert (pd.read_csv("Sex.csv")["predicted Sex"] == CASES["Sex"].head(400).astype(str)).mean() > 0.95
    assert pd.read_csv("Y.csv")["sd(Y)"].between(0.8, 2.3).all()


# The regressor


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_regressor_passes_the_estimator_checks():
    check_estimator(bw.NetworkRegressor())


def test_without_a_change_of_slope_the_regressor_is_least_squares():
    X = FEATURES.assign(Copy=FEATURES["X"], Constant=3.5, Row=range(1500))
    y = FEATURES["X"] + FEATURES["Town"].cat.codes ** 2 + np.random.default_rng(0).normal(size=1500)
    X.loc[0, "Noise"] = 1000
    dummies = pd.get_dummies(X, dtype=float)
    peer = LinearRegression(tol=1e-12).fit(dummies, y).predict(dummies)
    assert bw.NetworkRegressor().fit(X, y).predict(X) == pytest.approx(peer, abs=1e-6)
    assert bw.NetworkRegressor().fit(X, y, np.full(1500, 1 / 1500)).predict(X) == pytest.approx(peer, abs=1e-6)


def test_the_regressor_nears_the_truth_with_missing_values():
    model, rows = bw.NetworkRegressor().fit(blank(FEATURES), TARGET), TRUTH.sample(3000, seed=1)
    X = blank(rows.drop(columns="Y"))
    means, sds = model.predict(X, return_std=True)
    assert r2_score(rows["Y"], means) > r2_score(rows["Y"], TRUTH.predict(X, "Y")) - 0.01
    assert np.mean(np.abs(rows["Y"] - means) < 1.645 * sds) == pytest.approx(0.9, abs=0.02)
    assert model.network_.predict(X, "Y").to_numpy() == pytest.approx(means)
    assert set(model.network_.parents("Y")) == set(X.columns)
    with pytest.raises(bw.ModelError, match="forcing X"):
        model.network_.do({"X": 0})


@pytest.mark.parametrize("effect", [0, 3])
def test_many_thin_categories_are_shrunk_and_may_all_be_missing(effect):
    random = np.random.default_rng(0)
    codes = random.integers(30, size=(1600, 8))
    signal = effect * random.normal(size=(8, 30))[np.arange(8), codes].sum(axis=1)
    X, y = blank("s" + pd.DataFrame(codes).astype(str).add_prefix("c"), 0.05), signal + random.normal(size=1600)
    model = bw.NetworkRegressor().fit(X[:400], y[:400])
    means, sds = model.predict(X[400:], return_std=True)
    assert r2_score(y[400:], means) > (0.6 if effect else -0.1)
    assert np.mean(np.abs(y[400:] - means) < 1.645 * sds) == pytest.approx(0.9, abs=0.05)
    [mean], [sd] = model.predict(pd.DataFrame("unseen", [0], X.columns), return_std=True)
    assert [mean, sd] == pytest.approx([y.mean(), y.std()], abs=0.2 * y.std())


def test_the_sd_widens_far_from_the_training_rows_as_a_prediction_interval_does():
    X = FEATURES[["X", "Noise"]].head(200)
    y, far = X["X"] + np.random.default_rng(0).normal(size=200), pd.DataFrame({"X": [30, 0], "Noise": [0, -500]})
    peer = sm.OLS(y, sm.add_constant(X)).fit().get_prediction(sm.add_constant(far))
    assert bw.NetworkRegressor().fit(X, y).predict(far, return_std=True)[1] == pytest.approx(peer.se_obs, rel=0.02)


@pytest.mark.parametrize("slope", [0, 100])
def test_with_few_rows_for_each_column_only_weak_slopes_are_shrunk(slope):
    random = np.random.default_rng(0)
    X = random.normal(size=(1030, 15))
    y = slope * X.sum(axis=1) + random.normal(size=1030)
    ours, theirs = (m.fit(X[:30], y[:30]).predict(X[30:]) for m in (bw.NetworkRegressor(), LinearRegression()))
    assert np.mean((ours - y[30:]) ** 2) < (1.02 if slope else 0.8) * np.mean((theirs - y[30:]) ** 2)


def test_the_regressor_names_bad_input():
    with pytest.raises(bw.BayesworkError, match="Row 2, column y: the target is missing"):
        bw.NetworkRegressor().fit(FEATURES, TARGET.mask(TARGET.index == 2))
    with pytest.raises(bw.BayesworkError, match="'Town' is not a column"):
        bw.NetworkRegressor().fit(FEATURES, TARGET).predict(FEATURES.drop(columns="Town"))
