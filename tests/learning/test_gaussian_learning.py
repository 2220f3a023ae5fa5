"""Learning Gaussian networks, against least squares and closed forms."""

import numpy as np
import pandas as pd
import pytest

import bayeswork as bw
from bayeswork import GaussianNode as G

TRUTH = bw.GaussianNetwork(
    [G("a", 1, 1), G("b", -2, 2), G("c", 3, 1, {"a": 1.5, "b": -0.7}), G("d", 0, 0.5, {"c": 0.8}), G("e", 5, 3)]
)
ROWS = TRUTH.sample(500, seed=0)


def learn(rows, *structure, **options):
    return bw.learn(rows, *structure, kind="gaussian", **options)


def numbers(net, name):
    [node] = [node for node in net.nodes if node.name == name]
    return [node.intercept, *node.parents.values(), node.sd]


def least_squares(rows, child, parents):
    design = np.column_stack([np.ones(len(rows)), rows[parents]])
    solution, [squares], *_ = np.linalg.lstsq(design, rows[child])
    return [*solution, np.sqrt(squares / (len(rows) - len(solution)))]


def test_given_edges_are_least_squares_and_weights_are_repeats():
    counts = np.arange(len(ROWS)) % 3
    repeated = ROWS.loc[ROWS.index.repeat(counts)]
    expected = pytest.approx(least_squares(repeated, "c", ["a", "b"]), rel=1e-10)
    assert numbers(learn(repeated, TRUTH.edges), "c") == expected
    assert numbers(learn(ROWS.assign(n=counts), TRUTH, weights="n"), "c") == expected


@pytest.mark.parametrize("method", [None, "pc", "ges"])
def test_the_search_finds_the_graph_in_any_units(method):
    rows = ROWS * [1e-9, 1e12, 1, 1e-150, 1] + [0, 0, 1e9, 0, 0]
    net = learn(rows[rows.columns[::-1]], method)
    assert set(net.edges) == set(TRUTH.edges) and net.unsettled == []
    intercept, on_a, on_b, sd = least_squares(ROWS, "c", ["a", "b"])
    answer = net.query("c", {"a": 1e-9, "b": 2e12})
    assert [answer["mean"] - 1e9, answer["sd"]] == pytest.approx([intercept + on_a + 2 * on_b, sd], abs=1e-6)


@pytest.mark.parametrize("seed", [26, 30])
def test_the_search_leaves_poor_optima_on_dense_graphs(seed):
    random, nodes = np.random.default_rng(seed), []
    for name in random.permutation([*"abcdefghij"]).tolist():
        parents = [node.name for node in nodes if random.random() < 0.35]
        nodes.append(G(name, parents={parent: random.choice([-1, 1]) * random.uniform(0.5, 1.5) for parent in parents}))
    truth = bw.GaussianNetwork(nodes)
    net = learn(truth.sample(5000, seed=0))
    assert set(map(frozenset, net.edges)) == set(map(frozenset, truth.edges))


def test_parents_that_nearly_coincide():
    rows = ROWS.assign(b=ROWS["a"] + 1e-8 * ROWS["b"])
    expected = least_squares(rows, "c", ["a", "b"])
    assert numbers(learn(rows, TRUTH.edges), "c") == pytest.approx(expected, rel=1e-5)


def test_an_exact_relation():
    net = learn(ROWS[["a", "e"]].assign(fahrenheit=32 + 1.8 * ROWS["a"]))
    assert len(net.edges) == 1
    assert net.query("a", {"fahrenheit": 50}).tolist() == pytest.approx([10, 0], abs=1e-9)


def test_pc_keeps_the_edges_of_a_column_that_is_also_given_in_other_units():
    net = learn(ROWS.assign(fahrenheit=32 + 1.8 * ROWS["c"]), "pc")
    assert set(net.edges) == {*TRUTH.edges, ("c", "fahrenheit")}
    assert ("c", "fahrenheit") in net.unsettled


def test_resamples_take_weights_as_repeats():
    rows, counts = ROWS.head(40), np.arange(40) % 3
    weighted, repeated = (
        learn(rows, weights=counts, resamples=5),
        learn(rows.loc[rows.index.repeat(counts)], resamples=5),
    )
    assert weighted.edge_strength.equals(repeated.edge_strength)


def test_a_gaussian_structure_gives_its_kind():
    assert numbers(bw.learn(ROWS, TRUTH), "c") == pytest.approx(least_squares(ROWS, "c", ["a", "b"]))
    with pytest.raises(bw.BayesworkError, match="give its edges"):
        bw.learn(ROWS, TRUTH, kind="discrete")


def test_missing_values_that_depend_on_another_column_leave_no_bias():
    """Anderson's closed form: c from every row, then d on c from the rows that have both."""
    rows = ROWS[["c", "d"]].assign(d=ROWS["d"].where(ROWS["c"] < 6))
    intercept, slope, _ = least_squares(rows.dropna(), "d", ["c"])
    net = learn(rows, [("d", "c")], tolerance=1e-12)
    assert net.converged and min(np.diff(net.objective)) > -1e-9
    assert net.query("d")["mean"] == pytest.approx(intercept + slope * rows["c"].mean(), rel=1e-4)
    assert net.objective[-1] == pytest.approx(net.log_likelihood(rows).sum(), abs=0.1)
    assert not learn(rows, [("d", "c")], max_iter=2).converged


def test_a_search_when_no_row_is_complete():
    rows = TRUTH.sample(1500, seed=1)
    net = learn(rows.mask(np.arange(1500)[:, None] % 5 == np.arange(5)))
    assert set(net.edges) == set(TRUTH.edges)
    assert numbers(net, "c") == pytest.approx(numbers(TRUTH, "c"), abs=0.15)


def test_an_unsettled_edge_refuses_do_until_tiers_settle_it(tmp_path):
    learn(ROWS[["c", "d", "e"]]).save(tmp_path / "net.toml")
    net = bw.load(tmp_path / "net.toml")
    for call in (lambda: net.do({"c": 1}), lambda: net.ask("mean(d | do(c=1))")):
        with pytest.raises(bw.ModelError, match="forcing c"):
            call()
    settled = learn(ROWS[["c", "d"]], tiers=["c", "d"])
    assert settled.do({"c": 1}).query("d")["mean"] == pytest.approx(sum(least_squares(ROWS, "d", ["c"])[:2]))


def test_the_options_of_a_search():
    net = learn(ROWS, required=[("e", "a")], forbidden=[("c", "d"), ("d", "c")], max_parents=1, ignore="b", score="aic")
    assert ("e", "a") in net.edges and {("c", "d"), ("d", "c")}.isdisjoint(net.edges) and "b" not in net.variables
    assert max(len(node.parents) for node in net.nodes) == 1
    strengths = learn(ROWS, resamples=10).edge_strength
    assert set(map(tuple, strengths[strengths["strength"] > 0.9][["from", "to"]].to_numpy())) == set(TRUTH.edges)
    assert "straight line" in learn(ROWS[["a", "e"]]).why_empty


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS.assign(town="Oslo"), {}, "column town: 'Oslo'.*mixed"),
        (ROWS.assign(flat=0.1), {}, "flat never varies"),
        (ROWS.assign(empty=np.nan), {}, "empty has no values"),
        (ROWS.assign(id=range(500)), {}, "as an id has"),
        (ROWS.head(3), {"structure": TRUTH}, "c needs over 3 cases"),
        (pd.DataFrame({"a": [1, 2, 4] + [None] * 3, "b": [None] * 3 + [1, 2, 4]}), {"structure": [("a", "b")]}, "both"),
        (ROWS, {"bins": 3, "smoothing": 0}, "takes no smoothing, bins"),
        (ROWS, {"structure": "tan"}, "hill-climbing, pc, ges"),
        (ROWS, {"score": "k2"}, "blend, bic, aic"),
        (ROWS, {"structure": TRUTH, "max_parents": 1}, "cannot go with a given structure"),
    ],
)
def test_bad_input_is_named(rows, options, message):
    with pytest.raises(bw.BayesworkError, match=message):
        learn(rows, **options)
