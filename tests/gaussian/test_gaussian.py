"""Gaussian networks, against closed forms and linear algebra in exact fractions."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeswork as bw
from bayeswork import GaussianNode as G

BODY = bw.GaussianNetwork([G("Weight", intercept=-80, sd=3, parents={"Height": 0.9}), G("Height", 170, 10)])


def close(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0)


def exact_posterior(nodes, evidence):
    """Means and covariances in fractions, by one observation at a time. The nodes have parents first."""
    means, covariance = {}, {}
    for node in nodes:
        slopes = {parent: Fraction(slope) for parent, slope in node.parents.items()}
        for other in means:
            shared = sum(slope * covariance[parent, other] for parent, slope in slopes.items())
            covariance[node.name, other] = covariance[other, node.name] = shared
        explained = sum(slope * covariance[parent, node.name] for parent, slope in slopes.items())
        covariance[node.name, node.name] = explained + Fraction(node.sd) ** 2
        means[node.name] = Fraction(node.intercept) + sum(slope * means[parent] for parent, slope in slopes.items())
    for name, value in evidence.items():
        gains = {other: covariance[other, name] / covariance[name, name] for other in means}
        means = {other: mean + gains[other] * (Fraction(value) - means[name]) for other, mean in means.items()}
        covariance = {(a, b): shared - gains[a] * covariance[name, b] for (a, b), shared in covariance.items()}
    return means, covariance


def random_nodes(random, units, noises, size=6):
    """Units span so many powers of ten either way, and each noise is up to `noises` powers below its unit."""
    scales, nodes = 10 ** random.uniform(-units, units, size), []
    for child, scale in enumerate(scales):
        parents = {p: random.normal() * scale / scales[p] for p in range(child) if random.random() < 0.5}
        nodes.append(G(child, random.normal() * scale, scale * 10 ** random.uniform(-noises, 0), parents))
    return nodes


@pytest.mark.parametrize(("units", "noises"), [(0, 0.5), (12, 0.5), (100, 3), (12, 9)])
@pytest.mark.parametrize("seed", range(4))
def test_queries_and_cases_with_missing_values_match_exact_algebra(units, noises, seed):
    random = np.random.default_rng(seed)
    nodes = random_nodes(random, units, noises)
    net = bw.GaussianNetwork(nodes[::-1])
    cases = net.sample(8, seed=seed).mask(random.random((8, 6)) < 0.5)
    filled, predicted = net.impute(cases), net.predict_proba(cases, 2)
    for row, case in cases.iterrows():
        evidence = case.dropna().to_dict()
        means, covariance = exact_posterior(nodes, evidence)
        for name, (mean, sd) in net.query(net.variables, case).iterrows():
            assert sd == close(math.sqrt(covariance[name, name]))
            assert [mean, filled.loc[row, name]] == pytest.approx([means[name]] * 2, rel=1e-11, abs=1e-9 * sd)
        means, covariance = exact_posterior(nodes, {name: value for name, value in evidence.items() if name != 2})
        assert predicted.loc[row].tolist() == close([means[2], math.sqrt(covariance[2, 2])])


def test_covariance_samples_and_densities_match_exact_algebra():
    nodes = random_nodes(np.random.default_rng(0), 0, 0.5, size=4)
    net = bw.GaussianNetwork(nodes)
    means, covariance = exact_posterior(nodes, {3: 1.5})
    matrix = np.array([[float(covariance[a, b]) for b in range(4)] for a in range(4)])
    assert net.covariance({3: 1.5}).to_numpy() == pytest.approx(matrix, abs=1e-12)
    drawn = net.sample(50_000, {3: 1.5}, seed=0)
    assert drawn.cov().to_numpy() == pytest.approx(matrix, abs=0.02)
    assert drawn.mean().tolist() == pytest.approx(list(means.values()), abs=0.02)
    assert drawn.equals(net.sample(50_000, {3: 1.5}, seed=0))
    means, covariance = exact_posterior(nodes, {})
    pair = stats.multivariate_normal(
        [float(means[1]), float(means[3])], [[float(covariance[a, b]) for b in (1, 3)] for a in (1, 3)]
    )
    assert net.log_likelihood(pd.DataFrame({1: [0.2], 3: [1.5]}))[0] == close(pair.logpdf([0.2, 1.5]))
    assert net.ask("density(1=0.2, 3=1.5)") == close(pair.pdf([0.2, 1.5]))


def test_units_that_pgmpy_rounds_away():
    net = bw.GaussianNetwork([G("a", 1e-9, 2e-6), G("b", 0, 1e-6, {"a": 2}), G("far", 1e12, 1e11)])
    assert net.query("b").tolist() == close([2e-9, math.sqrt(17e-12)])
    assert net.query("a", {"b": 2e-9 + 17e-6}).tolist() == close([1e-9 + 8e-6, math.sqrt(4e-12 / 17)])


def test_a_large_offset():
    net = bw.GaussianNetwork([G("Clock", 1e9, 1), G("Reading", 0, 1, {"Clock": 1})])
    assert net.query("Clock", {"Reading": 1e9 + 2}).tolist() == close([1e9 + 1, math.sqrt(0.5)], rel=1e-15)
    assert net.ask("P(Clock>1000000001)") == close(stats.norm.sf(1))


def test_a_vague_prior_gives_way_to_precise_readings():
    readings = [G(name, 0, 1e-9, {"x": 1}) for name in "ab"]
    net = bw.GaussianNetwork([G("x", 1e12, 1e12), *readings])
    assert net.query("x", {"a": 1e-9, "b": 3e-9}).tolist() == close([2e-9, 1e-9 / math.sqrt(2)])


def test_an_exact_sum():
    net = bw.GaussianNetwork([G("a", 0, 3), G("b", 0, 4), G("total", 0, 0, {"a": 1, "b": 1})])
    assert net.query("a", {"total": 25}).tolist() == close([9, 2.4])
    assert net.query("a", {"total": 25, "b": 5}).tolist() == [20, 0]
    assert net.ask("P(total=0.3 | a=0.1, b=0.2)") == 1
    assert net.ask("P(a>0, b>0, total<0)") == pytest.approx(0, abs=1e-15)
    with pytest.raises(bw.ImpossibleEvidenceError, match="a=1, b=1, total=3"):
        net.query("a", {"a": 1, "b": 1, "total": 3})
    with pytest.raises(bw.ImpossibleEvidenceError, match="Row 1"):
        net.impute(pd.DataFrame({"a": 1, "b": 1, "total": [2, 3]}))


WEIGHT_SD = math.sqrt(90)
ORTHANT = 0.25 + math.asin(9 / WEIGHT_SD) / (2 * math.pi)  # Sheppard's formula


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("P(Weight>81 | Height=180)", stats.norm.sf(-1 / 3)),
        ("P(160<Height<=190)", stats.norm.cdf(2) - stats.norm.cdf(-1)),
        ("P(Height<160 or not Height<190)", stats.norm.cdf(-1) + stats.norm.sf(2)),
        ("P(Height>470)", stats.norm.sf(30)),
        ("P(Height>380 | Height>370)", stats.norm.sf(21) / stats.norm.sf(20)),
        ("P(Height>170, Weight>73)", ORTHANT),
        ("P(Height>170 or Weight>73)", 1 - ORTHANT),
        ("P(Height>170 | Weight<73)", 1 - 2 * ORTHANT),
        ("P(Height>170 | Height=180)", 1),
        ("odds(Height>100)", stats.norm.cdf(7) / stats.norm.sf(7)),
        ("mean(Weight | Height>170)", 73 + 9 * math.sqrt(2 / math.pi)),
        ("variance(Weight | Height>170)", 9 + 81 * (1 - 2 / math.pi)),
        ("sd(Height | 180<Height<200)", stats.truncnorm(1, 3, scale=10).std()),
        ("density(Height=180 | Height>170)", 2 * stats.norm(170, 10).pdf(180)),
        ("mean(Weight | do(Height=181)) - mean(Weight | do(Height=180))", 0.9),
        ("mean(Height | do(Weight=100))", 170),
        ("parameters", 5),
    ],
)
def test_questions_match_closed_forms(question, expected):
    assert BODY.ask(question) == close(expected)


def test_ranges_on_three_variables_and_on_a_close_pair():
    chain = bw.GaussianNetwork([G("a"), G("b", parents={"a": 1}), G("c", parents={"b": 1}), G("d", 0, 1e-7, {"a": 1})])
    angles = sum(math.asin(math.sqrt(share)) for share in (1 / 2, 1 / 3, 2 / 3))
    assert chain.ask("P(a>0, b>0, c>0)") == close(1 / 8 + angles / (4 * math.pi))
    assert chain.ask("P(a>0, 1<d<1.0001)") == close(stats.norm.cdf(1.0001) - stats.norm.cdf(1), rel=1e-7)
    assert chain.ask("a _|_ c | b") and chain.ask("blanket(c)") == ["b"]
    with pytest.raises(bw.TooLargeError, match="sample"):
        chain.ask("P(a>0, b>0, c>0, d>0)")


def test_do_cuts_a_confounder_and_survives_a_save(tmp_path):
    net = bw.GaussianNetwork([G("z"), G("x", parents={"z": 1}), G("y", parents={"x": 2, "z": 4})])
    assert net.query("y", {"x": 1})["mean"] == close(4)
    net.do({"x": 1}).save(tmp_path / "forced.toml")
    forced = bw.load(tmp_path / "forced.toml")
    assert forced.query("y").tolist() == forced.query("y", {"x": 1}).tolist() == close([2, math.sqrt(17)])
    assert "forced" in forced.draw().dot
    with pytest.raises(bw.ImpossibleEvidenceError):
        forced.query("y", {"x": 2})


def test_every_copy_is_the_same_network(tmp_path):
    nodes = [G(7, 1e-300, "1/3"), G('a "b".c', 1e9 + 0.1, 1e-9, {7: -2.5}), G("体重", parents={'a "b".c': 1, 7: 0})]
    net = bw.GaussianNetwork(nodes)
    net.ask("mean(7)")
    net.save(tmp_path / "net.toml.gz")
    copies = bw.load(tmp_path / "net.toml.gz"), pickle.loads(pickle.dumps(net)), net.from_pgmpy(net.to_pgmpy())
    for copy in copies:
        assert [vars(node) for node in copy.nodes] == [vars(node) for node in nodes]
    with pytest.raises(TypeError):
        nodes[1].parents[7] = 0
    with pytest.raises(AttributeError):
        nodes[1].sd = 0


def test_the_picture_shows_means_to_the_precision_of_their_sd():
    net = bw.GaussianNetwork([G("<b>Clock", 1e9 + 0.25, 1), G("Reading", 0, 1, {"<b>Clock": 1})])
    assert "1,000,000,000.25" in net.draw().to_svg() and "&lt;b&gt;Clock" in net.draw(show="tables").to_svg()
    assert "Reading = 3" in net.draw({"Reading": 3}, show="graph").to_svg()


def test_other_kinds_of_table():
    dask, polars = pytest.importorskip("dask.dataframe"), pytest.importorskip("polars")
    cases = pd.DataFrame({"height": [180, None, 160], "note": ["a", "b", "c"]})
    lazy = BODY.predict(dask.from_pandas(cases, npartitions=2), "Weight").compute(scheduler="sync")
    assert lazy.tolist() == BODY.predict(polars.from_pandas(cases), "Weight").tolist() == close([82, 73, 64])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: G("a", sd=-1), "sd of a cannot be negative"),
        (lambda: G("a", math.nan), "intercept of a must be a finite number"),
        (lambda: G("a", parents=["b"]), "{parent: slope}"),
        (lambda: bw.GaussianNetwork([G("a", parents={"b": 1})]), "Among the parents of a"),
        (lambda: bw.GaussianNetwork([G("a", parents={"a": 1})]), "cycle"),
        (lambda: bw.GaussianNetwork([bw.Node("a")]), "GaussianNodes"),
        (lambda: BODY.query("Weight", {"Height": "tall"}), "value of Height must be a finite number"),
        (lambda: BODY.do({"Height": None}), "a number for each"),
        (lambda: BODY.ask("P(Weight=80)"), "Give a range"),
        (lambda: BODY.ask("P(Weight>80 | Height>180, Height<170)"), "probability 0"),
        (lambda: BODY.ask("P(Wait>80)"), "'Wait' is not a variable"),
        (lambda: BODY.ask("ln(P(Height>1000))"), "too small"),
        (lambda: BODY.predict(pd.DataFrame({"Height": [180, "tall"]}), "Weight"), "Row 1, column Height"),
        (lambda: BODY.predict(pd.DataFrame({"height_cm": [180]}), "Weight"), "rename height_cm"),
        (lambda: BODY.save("body.bif"), "only TOML"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bw.BayesworkError, match=message):
        call()


def test_rows_with_scattered_missing_values_agree_with_the_covariance_matrix():
    rng, size = np.random.default_rng(0), 12
    slopes, sds = np.tril(rng.normal(0, 0.5, (size, size)), -1), rng.uniform(0.5, 2, size)
    net = bw.GaussianNetwork([bw.GaussianNode(n, 3, sds[n], dict(enumerate(slopes[n, :n]))) for n in range(size)])
    effects = np.linalg.inv(np.eye(size) - slopes)
    means, covariance = 3 * effects.sum(axis=1), (effects * sds**2) @ effects.T
    cases = net.sample(60, seed=0).mask(rng.random((60, size)) < 0.2)
    for row, filled, log in zip(cases.to_numpy(), net.impute(cases).to_numpy(), net.log_likelihood(cases), strict=True):
        seen = ~np.isnan(row)
        block, deviations = covariance[np.ix_(seen, seen)], (row - means)[seen]
        scaled = np.linalg.solve(block, deviations)
        np.testing.assert_allclose(filled, means + covariance[:, seen] @ scaled)
        assert -2 * log == pytest.approx(deviations @ scaled + np.linalg.slogdet(2 * np.pi * block)[1])
