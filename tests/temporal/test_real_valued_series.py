"""Series of numbers, against enumeration, hmmlearn, statsmodels and a simulated truth."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import GaussianHMM
from scipy.stats import multivariate_normal
from statsmodels.datasets import nile
from statsmodels.tsa.statespace.structural import UnobservedComponents

import bayeswork as bw
from bayeswork import GaussianNode, Previous
from bayeswork.check.cross_check import CrossCheck

MOVES, START = np.array([[0.8, 0.2], [0.3, 0.7]]), np.array([0.6, 0.4])
FLOWS = nile.load_pandas().data.rename(columns={"volume": "Flow"})


def regimes(*readings, start=()):
    return bw.TemporalNetwork(
        [bw.Node("S", [0, 1], MOVES, [Previous("S")]), *readings], [bw.Node("S", table=START), *start]
    )


def by_state(*values):
    return dict(enumerate(values))


def correlated():
    x = GaussianNode("X", by_state(0, 3), by_state(1, 2), by="S")
    return regimes(x, GaussianNode("Y", by_state(1, -1), by_state(0.5, 1), {"X": by_state(0.8, -0.5)}, by="S"))


def local_level(unit=1, prior_sd=1000):
    level = GaussianNode("Level", 0, 38 * unit, {Previous("Level"): 1})
    flow = GaussianNode("Flow", 0, 123 * unit, {"Level": 1})
    return bw.TemporalNetwork([level, flow], [GaussianNode("Level", 1000 * unit, prior_sd * unit)])


def enumerate_paths(net, series, length):
    """Yield each path of S with its joint density, and the numbers' posterior means and variances given it."""
    names = [node.name for node in net.nodes[1:]]
    cells = {(name, t): i for i, (t, name) in enumerate(itertools.product(range(length), names))}
    values = series.reindex(range(length), columns=names).to_numpy().ravel()
    seen = ~np.isnan(values)
    for path in itertools.product([0, 1], repeat=length):
        intercepts, sds, slopes = np.zeros(len(cells)), np.zeros(len(cells)), np.zeros((len(cells),) * 2)
        for (name, t), i in cells.items():
            node = next(node for node in [*net.start * (t == 0), *net.nodes] if node.name == name)
            key = tuple(path[t - (parent != "S")] for parent in node.by)
            numbers = [node.intercept, node.sd, *node.parents.values()]
            numbers = [x if isinstance(x, float) else x[key if len(key) > 1 else key[0]] for x in numbers]
            intercepts[i], sds[i] = numbers[:2]
            slopes[i, [cells[parent[0], t - (len(parent) > 1)] for parent in node.parents]] = numbers[2:]
        inverse = np.linalg.inv(np.eye(len(cells)) - slopes)
        mean, covariance = inverse @ intercepts, (inverse * sds**2) @ inverse.T
        gain = covariance[:, seen] @ np.linalg.inv(covariance[seen][:, seen])
        density = multivariate_normal.pdf(values[seen], mean[seen], covariance[seen][:, seen])
        moments = mean + gain @ (values - mean)[seen], (covariance - gain @ covariance[seen]).diagonal()
        weight = START[path[0]] * MOVES[path[:-1], path[1:]].prod() * density
        yield path, weight, *(part.reshape(length, -1) for part in moments)


def summarise(net, series, length):
    paths, weights, means, variances = map(np.array, zip(*enumerate_paths(net, series, length), strict=True))
    mean, best = np.average(means, 0, weights), weights.argmax()
    sd = np.sqrt(np.average(variances + (means - mean) ** 2, 0, weights).clip(0))
    return np.average(paths, 0, weights), np.stack([mean, sd], -1), math.log(weights.sum()), paths[best], means[best]


def switching_autoregression():
    pairs = {(0, 0): 0, (0, 1): 2, (1, 0): -1, (1, 1): 1}
    x = GaussianNode("X", pairs, 1.5, {Previous("X"): 0.5}, by=[Previous("S"), "S"])
    z = GaussianNode("Z", 0, 1, {"X": 1})
    y = GaussianNode("Y", 1, by_state(1, 2), {"Z": by_state(1, -1)}, by="S")
    return regimes(x, z, y, start=[GaussianNode("X", by_state(0, 1), 2, by="S")])


@pytest.mark.parametrize(
    ("net", "xs"), [(correlated(), [0.5, None, 2.5, None]), (switching_autoregression(), [0.5, 2, 1, -1])]
)
@pytest.mark.usefixtures("each_exact_method")
def test_gaussian_emissions_agree_with_enumeration(net, xs):
    series = pd.DataFrame({"X": xs, "Y": [1.0, -2, None, 0]}, dtype=float)
    states, moments, log_likelihood, path, filled = summarise(net, series, 4)
    assert np.allclose(net.smooth(series, "S")[1], states)
    assert np.allclose(net.explain(series, "S", "forward-backward").result[1], states)
    assert net.log_likelihood(series) == pytest.approx(log_likelihood)
    best = net.most_likely(series)
    assert best["S"].tolist() == path.tolist() and np.allclose(best[net.variables[1:]], filled)
    assert net.explain(series, method="viterbi").result.equals(best)
    early_states, early, *_ = summarise(net, series[:3], 5)
    assert np.allclose(net.forecast(series[:3], "S", 2)[1], early_states[3:])
    for column, name in enumerate(net.variables[1:]):
        assert np.allclose(net.smooth(series, name), moments[:, column], atol=1e-6)
        assert np.allclose(net.filter(series, name).loc[2], early[2, column], atol=1e-6)
        assert np.allclose(net.forecast(series[:3], name, 2), early[3:, column])
        estimate = net.filter(series, name, method="particle", samples=20_000, seed=0)
        assert np.allclose(estimate, net.filter(series, name), atol=0.1)


def test_a_partly_observed_state_is_evidence():
    net, series = correlated(), pd.DataFrame({"S": [None, 0, None], "X": [3.0, 4, 1]})
    given, unrolled = {"X[1]": 3, "X[2]": 4, "X[3]": 1, "S[2]": 0}, net.unroll(3)
    assert np.allclose(net.smooth(series, "S"), [unrolled.query(f"S[{t}]", given) for t in (1, 2, 3)])


def test_baum_welch_agrees_with_hmmlearn():
    net, lengths = correlated(), [400, 1, 30] + [3] * 20
    series = pd.concat([net.sample(n, seed)[["X", "Y"]].assign(id=seed) for seed, n in enumerate(lengths)])
    peer = GaussianHMM(2, "full", init_params="", n_iter=1, covars_prior=0, min_covar=0)
    peer.startprob_, peer.transmat_, peer.means_ = START, MOVES, np.array([[0, 1], [3, -2.5]])
    peer.covars_ = [[[1, 0.8], [0.8, 0.89]], [[4, -2], [-2, 2]]]
    values = series[["X", "Y"]].to_numpy()
    assert np.allclose(net.smooth(series, "S", "id"), peer.predict_proba(values, lengths))
    fitted = net.fit(series, "id", smoothing=0, steps=1)
    assert fitted.log_likelihood(series, "id") == pytest.approx(peer.fit(values, lengths).score(values, lengths))
    assert np.allclose(fitted.table("X")["intercept"], peer.means_[:, 0])
    assert net.n_parameters == 13


def test_em_recovers_an_autoregression_with_a_known_shift_and_blanks():
    def build(slopes, shift, noise):
        x = GaussianNode("X", by_state(0, 2), 1, {Previous("X"): by_state(*slopes)}, by="S", shifts={"D": {1: shift}})
        y = GaussianNode("Y", 0, noise, {"X": 2})
        return regimes(bw.Node("D", [0, 1], 0.5), x, y, start=[GaussianNode("X", 0, 3)])

    series = build([0.7, -0.3], 1.5, 0.5).sample(3000, seed=0).drop(columns="S")
    series.loc[::3, "Y"] = np.nan
    guess = build([0.5, -0.5], 1, 2)
    fitted = guess.fit(series, fixed="S")
    assert fitted.converged and np.diff(fitted.objective).min() > -1e-6
    x, y = fitted.nodes[2:]
    found = [*x.parents["X[t-1]"].values(), x.shifts["D"][1] - x.shifts["D"][0], x.sd, y.sd]
    assert found == pytest.approx([0.7, -0.3, 1.5, 1, 0.5], abs=0.08)
    assert fitted.table("S").equals(guess.table("S")) and fitted.start[1].sd == 3


@pytest.mark.parametrize("unit", [1, 1e-7, 1e9])
@pytest.mark.parametrize("prior_sd", [1000, 1e5])
def test_the_nile_agrees_with_statsmodels_in_any_unit(unit, prior_sd):
    flows = FLOWS["Flow"].mask(FLOWS.index.isin([0, *range(20, 40)]))
    peer = UnobservedComponents(flows.to_numpy(), "llevel", loglikelihood_burn=0)
    peer.ssm.initialize_known([1000], [[prior_sd**2]])
    expected, net, series = peer.smooth([123**2, 38**2]), local_level(unit, prior_sd), FLOWS.assign(Flow=flows * unit)
    for found, means, variances in [
        (net.smooth(series, "Level"), expected.smoothed_state, expected.smoothed_state_cov),
        (net.filter(series, "Level"), expected.filtered_state, expected.filtered_state_cov),
    ]:
        assert np.allclose(found / unit, np.column_stack([means[0], np.sqrt(variances[0, 0])]))
    ahead = expected.get_forecast(3)
    assert np.allclose(net.forecast(series, "Flow", 3) / unit, np.column_stack([ahead.predicted_mean, ahead.se_mean]))
    assert net.log_likelihood(series) == pytest.approx(expected.llf_obs.sum() - flows.count() * math.log(unit))


@pytest.mark.parametrize("prior_sd", [3, 1e7])
def test_a_trend_with_two_sensors_agrees_with_the_unrolled_network(prior_sd):
    nodes = [
        GaussianNode("A", 1, 0.5, {"Level": 2}),
        GaussianNode("Level", 0, 0, {Previous("Level"): 1, Previous("Trend"): 1}),
        GaussianNode("Trend", 0.1, 0.3, {Previous("Trend"): 0.9}),
        GaussianNode("B", 0, 4, {"Level": 1, "Trend": -1}),
    ]
    net = bw.TemporalNetwork(nodes, [GaussianNode("Level", 5, prior_sd), GaussianNode("Trend", 0, prior_sd)])
    rows = pd.DataFrame({"A": [None, 3, None, 8, 9], "B": [1, 2, None, None, 5]})
    given = {f"{name}[{t + 1}]": cell for (t, name), cell in rows.stack().dropna().items()}
    series, unrolled = pd.concat([rows.assign(id=1), rows[:2].assign(id=2), rows.assign(id=3)]), net.unroll(5)
    for name in ("Level", "Trend", "B"):
        expected = [unrolled.query(f"{name}[{t}]", given) for t in range(1, 6)]
        assert np.allclose(net.smooth(series, name, "id")[-5:], expected, atol=1e-6)
        assert np.allclose(net.filter(series, name, "id")[-1:], expected[-1], atol=1e-6)
    assert net.log_likelihood(rows) == pytest.approx(unrolled.log_likelihood(pd.DataFrame([given])).sum())
    assert np.allclose(net.explain(rows, "Trend", "forward-backward").result, net.smooth(rows, "Trend"))


def test_fitting_the_nile_finds_the_published_variances():
    """Durbin and Koopman (2012, §2.10.3) give 1,469.1 and 15,099, under a diffuse prior."""
    unit = 1e-7
    net, flows = local_level(unit, 1e6), FLOWS["Flow"] * unit
    guess = bw.TemporalNetwork([node.changed(sd=300 * unit) for node in net.nodes], net.start)
    fitted = guess.fit(flows)
    assert [(node.sd / unit) ** 2 for node in fitted.nodes] == pytest.approx([1469.1, 15099], rel=0.005)
    assert fitted.table("Level").iloc[0, :2].tolist() == [0, 1]
    assert fitted.start[0].sd == net.start[0].sd
    assert guess.fit(flows, fixed=["Level"], steps=1).nodes[0].sd == 300 * unit


def test_fitting_a_steep_trend_keeps_the_noise_and_names_a_repeated_sensor():
    def build(level_sd, sd):
        level = GaussianNode("Level", 1e6, level_sd, {Previous("Level"): 1})
        sensors = [GaussianNode(name, 0, sd, {"Level": 1}) for name in "AB"]
        return bw.TemporalNetwork([level, *sensors], [GaussianNode("Level", 0, 100)])

    series = build(1, 2).sample(300, seed=0)[["A", "B"]]
    assert [node.sd for node in build(4, 4).fit(series).nodes] == pytest.approx([1, 2, 2], rel=0.2)
    with pytest.raises(bw.BayesworkError, match="B repeats A"):
        build(4, 4).fit(series.assign(B=series["A"]))


def test_em_recovers_a_hidden_autoregression_from_many_sequences():
    def build(slope, sd, start):
        nodes = [GaussianNode("X", 1, sd, {Previous("X"): slope}), GaussianNode("Y", 0, sd / 2, {"X": 1})]
        return bw.TemporalNetwork(nodes, [GaussianNode("X", start, sd)])

    truth, rng = build(0.8, 2, 20), np.random.default_rng(0)
    series = pd.concat(truth.sample(25, rng)[["Y"]].assign(id=number) for number in range(80))
    fitted = build(0.3, 5, 0).fit(series, "id", tolerance=1e-5)
    found = [fitted.nodes[0].parents["X[t-1]"], fitted.nodes[0].sd, fitted.nodes[1].sd, fitted.start[0].intercept]
    assert found == pytest.approx([0.8, 2, 1, 20], rel=0.2)
    assert fitted.log_likelihood(series, "id") > truth.log_likelihood(series, "id")


def test_learning_with_no_guess_finds_the_regimes():
    truth = correlated()
    series = truth.sample(400, seed=0).assign(day=range(400), Note=["a", "b"] * 200)
    series.loc[::9, "X"] = np.nan
    net = bw.learn(series.drop(columns="S"), kind="temporal", hidden={"Regime": 2})
    assert net.variables == ["Regime", "X", "Y", "Note"] and net.converged
    assert (net.most_likely(series)["Regime"] == series["S"].astype(int)).mean() > 0.95
    assert net.log_likelihood(series[["X", "Y"]]) > truth.log_likelihood(series[["X", "Y"]])
    with pytest.raises(bw.BayesworkError, match="Z follows exactly from its parents, as a repeated column"):
        bw.learn(series[["Y"]].assign(Z=series["Y"]), kind="temporal", hidden={"Regime": 2})
    runs = pd.DataFrame({"Note": list("xxxxyyyy") * 8})
    assert bw.learn(runs, kind="temporal", hidden={"H": 2}).table("Note").max(axis=None) > 0.9
    with pytest.raises(bw.BayesworkError, match="Name one hidden chain"):
        bw.learn(series, kind="temporal")


def test_the_kalman_working_has_the_textbooks_steps():
    net = bw.TemporalNetwork(
        [GaussianNode("X", 0, 2, {Previous("X"): 1}), GaussianNode("Z", 0, 1, {"X": 1})], [GaussianNode("X", 0, 3)]
    )
    text = str(net.explain(pd.DataFrame({"Z": [2.5, None, 1]})))
    for line in ["K₁ = 9 ÷ (9 + 1) = 0.9", "m₁ = 0 + 0.9 × (2.5) = 2.25", "P′₂ = 0.9 + 4 = 4.9"]:
        assert line in text
    assert net.ask("mean(X[2] | Z[1]=2.5)") == pytest.approx(2.25)


def test_a_noiseless_reading_must_agree():
    net = bw.TemporalNetwork([GaussianNode("A"), GaussianNode("B", 0, 0, {"A": 2})])
    assert net.smooth(pd.DataFrame({"A": [1, None], "B": [2, 5]}), "A")["mean"].tolist() == pytest.approx([1, 2.5])
    with pytest.raises(bw.ImpossibleEvidenceError, match="Row 1"):
        net.smooth(pd.DataFrame({"A": [1, 1], "B": [2, 5]}), "A")


def test_the_particle_filter_converges_and_names_what_it_cannot_explain():
    net = local_level()
    exact = net.filter(FLOWS, "Level")
    errors = [(net.filter(FLOWS, "Level", method="particle", samples=n, seed=0) - exact).std() for n in (100, 10_000)]
    assert (errors[1] < errors[0] / 4).all() and errors[1].max() < 3
    with pytest.raises(bw.BayesworkError, match="Row 5: no particle explains Flow=123000"):
        net.filter(FLOWS.assign(Flow=FLOWS["Flow"].mask(FLOWS.index == 5, 123_000)), "Level", method="particle")
    level = net.nodes[0].changed(sd=by_state(38, 38), by="S")
    switching = regimes(level, net.nodes[1], start=net.start)
    with pytest.raises(bw.ModelError, match='method="particle"'):
        switching.smooth(FLOWS, "Level")
    assert np.allclose(switching.filter(FLOWS[:20], "Level", method="particle", seed=0), exact[:20], atol=10)


def test_an_outlier_is_scored_but_not_fitted():
    net = regimes(GaussianNode("X", by_state(0, 3), by_state(1, 2), by="S"))
    series = net.sample(50, seed=0)[["X"]]
    series.loc[7, "X"] = -2000
    assert net.smooth(series, "S").loc[7].tolist() == [0, 1]
    assert net.log_likelihood(series) == pytest.approx(-(2003**2) / 8, abs=200)
    with pytest.raises(bw.BayesworkError, match="Row 7: X=-2000 is an outlier"):
        net.fit(series)
    with pytest.raises(bw.BayesworkError, match="X never varies"):
        net.fit(series * 0)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (GaussianNode("X", parents={"S": 1}), "S is discrete, so it goes in `by`"),
        (GaussianNode("X", by=Previous("X")), "is a number"),
        (GaussianNode("X", parents={Previous("X"): 1}), "X has a parent in the previous step"),
        (GaussianNode("X", parents={"X": 1}), "cycle"),
    ],
)
def test_a_bad_gaussian_node_is_named(node, message):
    with pytest.raises(bw.ModelError, match=message):
        regimes(node)


def test_files_and_commands(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = switching_autoregression()
    net.save("net.toml")
    series = net.sample(5, seed=0)
    for copy in (bw.load("net.toml"), pickle.loads(pickle.dumps(net))):
        assert copy.log_likelihood(series) == net.log_likelihood(series)
    local_level().save("nile.toml")
    FLOWS.to_csv("nile.csv", index=False)
    header, first, *_ = cli("track", "nile.toml", "nile.csv", "--target", "Level", "--method", "filter").out.split("\n")
    assert header == "year,Flow,predicted Level,sd(Level)"
    assert float(first.split(",")[2]) == pytest.approx(1000 + 120 / (1 + 0.123**2))
    assert cli("fit", "nile.toml", "nile.csv", "--fixed", "Level", "-o", "fitted.toml").code == 0
    assert cli("draw", "nile.toml", "--given", "Flow[1]=1120", "-o", "nile.svg").code == 0
    for file, question in [
        ("nile.toml", "mean(Level[2] | Flow[1]=1120, Flow[2]=1160)"),
        ("net.toml", "P(S[2]=1 | X[1]=0.5, Y[2]=1)"),
        ("net.toml", "stationary(S=1)"),
    ]:
        answer = CrossCheck({"network": file}, tmp_path).answer(question)
        assert answer.computed == pytest.approx(answer.library)


@pytest.mark.parametrize(("offset", "n_blank"), [(50, 0), (-1e6, 3)])
def test_a_far_start_does_not_distort_the_fit(offset, n_blank):
    rng = np.random.default_rng(0)
    series = pd.DataFrame({"y": offset + rng.normal(0, 0.3, 150).cumsum() + rng.normal(0, 1, 150)})
    series[:n_blank] = np.nan
    nodes = [GaussianNode("level", sd=1, parents={Previous("level"): 1}), GaussianNode("y", sd=2, parents={"level": 1})]
    fitted = bw.TemporalNetwork(nodes, [GaussianNode("level", sd=1)]).fit(series)
    peer = UnobservedComponents(series["y"].to_numpy(), "llevel", use_exact_diffuse=True).fit(disp=False)
    assert [node.sd for node in fitted.nodes] == pytest.approx(np.sqrt(peer.params[::-1]), rel=0.02)
    assert fitted.smooth(series, "level").loc[0, "mean"] == pytest.approx(peer.smoothed_state[0, 0], abs=0.05)
    for sd, fixed in [(0, None), (1, "level")]:
        with pytest.raises(bw.ModelError, match="far from where start puts level"):
            bw.TemporalNetwork(nodes, [GaussianNode("level", sd=sd)]).fit(series, fixed=fixed, max_iter=10)


def test_a_far_start_does_not_flatten_an_autoregression_whose_first_row_is_blank():
    series = bw.TemporalNetwork([GaussianNode("y", 200, 1, {Previous("y"): 0.8})], [GaussianNode("y", 1000, 1)])
    series = series.sample(200, seed=0).drop(0).reindex(range(200))
    guess = bw.TemporalNetwork([GaussianNode("y", 0, 1, {Previous("y"): 0.5})], [GaussianNode("y", sd=1)])
    slope, _ = np.polyfit(series["y"][1:-1], series["y"][2:], 1)
    assert guess.fit(series).nodes[0].parents["y[t-1]"] == pytest.approx(slope, abs=0.01)


def test_an_sd_guessed_near_0_does_not_stall_the_fit():
    level, flow = local_level().nodes
    fitted = bw.TemporalNetwork([level, flow.changed(sd=0.001)], local_level().start).fit(FLOWS)
    assert [node.sd for node in fitted.nodes] == pytest.approx([38.3, 122.9], rel=0.01)  # Durbin and Koopman, §2.10
