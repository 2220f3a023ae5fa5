"""Structure search. Several inputs are ones on which pgmpy's searches or scores go wrong."""

import collections
import functools
import itertools
import math
import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from brute_force import random_nodes
from equivalence import equivalent_graphs
from sklearn.metrics import mutual_info_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

import bayeswork as bw

COLLIDER = bw.Network(
    [
        bw.Node("A", ["y", "n"], 0.4),
        bw.Node("B", ["y", "n"], 0.6),
        bw.Node("C", ["y", "n"], np.array([[[0.9, 0.1], [0.6, 0.4]], [[0.5, 0.5], [0.1, 0.9]]]), ["A", "B"]),
        bw.Node("D", ["y", "n"], {"y": 0.8, "n": 0.2}, "C"),
    ]
)
CASES = COLLIDER.sample(4000, seed=0)


def links(edges):
    return set(map(frozenset, edges))


def family_score(cases, child, parents, score):
    """The score from its published formula."""
    states, n_rows = sorted(set(cases[child])), math.prod(len(set(cases[parent])) for parent in parents)
    groups = collections.defaultdict(collections.Counter)
    for *given, state in zip(*(cases[name] for name in [*parents, child]), strict=True):
        groups[tuple(given)][state] += 1
    if score in ("bic", "aic"):
        fit = sum(n * math.log(n / group.total()) for group in groups.values() for n in group.values())
        return fit - n_rows * (len(states) - 1) * {"bic": math.log(len(cases[child])) / 2, "aic": 1}[score]
    prior, total = {"bdeu": 10 / (n_rows * len(states)), "k2": 1}[score], 0
    for group in groups.values():
        total += math.lgamma(prior * len(states)) - math.lgamma(prior * len(states) + group.total())
        total += sum(math.lgamma(prior + n) - math.lgamma(prior) for n in group.values())
    return total


def test_a_collider_is_found_with_its_directions():
    assert set(bw.learn(CASES).edges) == set(COLLIDER.edges)


@pytest.mark.parametrize("score", ["bic", "aic", "bdeu", "k2"])
@pytest.mark.parametrize("seed", range(2))
def test_no_single_change_improves_the_graph(seed, score):
    cases = bw.Network(random_nodes(seed, size=5)).sample(500, seed=seed).astype(str)
    edges, cells = set(bw.learn(cases, score=score).edges), cases.to_dict("list")
    family = functools.cache(lambda child, parents: family_score(cells, child, parents, score))

    def total(graph):
        return sum(family(child, frozenset(a for a, b in graph if b == child)) for child in cases)

    for edge in itertools.permutations(cases, 2):
        changed = (edges ^ {edge}) - {edge[::-1]}
        if nx.is_directed_acyclic_graph(nx.DiGraph(list(changed))):
            assert total(changed) < total(edges) + 1e-3


def test_integer_columns_are_states_and_a_constant_is_left_alone():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=900)
    cases = pd.DataFrame({"X": x, "Y": (x == 1) ^ (rng.random(900) < 0.05), "Z": rng.integers(2, size=900), "K": 1})
    assert links(bw.learn(cases).edges) == links(["XY"])


def test_unseen_parent_states_earn_no_edges():
    rng = np.random.default_rng(0)
    chain = np.cumsum(rng.integers(5, size=(300, 6)) * (rng.random((300, 6)) < [1, *[0.3] * 5]), axis=1) % 5
    assert links(bw.learn(pd.DataFrame(chain)).edges) == links(itertools.pairwise(range(6)))


@pytest.mark.parametrize("order", ["ABJ", "JAB", "AJB", "BJA"])
def test_the_search_leaves_a_poor_optimum(order):
    a, b = np.random.default_rng(0).integers(4, size=(2, 3000))
    assert set(bw.learn(pd.DataFrame({"A": a, "B": b, "J": a * b})[list(order)]).edges) == {("A", "J"), ("B", "J")}


@pytest.mark.parametrize("structure", [None, "tree", "pc", "ges"])
def test_constraints_hold(structure):
    required, forbidden = [("b", "A"), ("D", "C")], [("A", "C"), ("C", "A")]
    edges = bw.learn(CASES, structure, required=required, forbidden=forbidden).edges
    assert {("B", "A"), ("D", "C")} <= set(edges)
    assert not set(edges) & set(forbidden)
    assert ("C", "D") in bw.learn(CASES, structure, forbidden=[("D", "C")]).edges
    for most in (0, 1):
        net = bw.learn(CASES, structure, max_parents=most)
        assert max(len(net.parents(name)) for name in net.variables) == most


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forbidden": [("A", "Sea")]}, "'Sea' is not a column"),
        ({"required": [("A", "B"), ("B", "A")]}, "cycle"),
        ({"required": [("A", "B")], "forbidden": [("A", "B")]}, "both required and forbidden"),
        ({"required": COLLIDER.edges, "max_parents": 1}, "A, B are required"),
        ({"max_parents": -1}, "max_parents"),
        ({"tiers": ["B", "A"], "required": [("A", "B")]}, "from a later tier"),
        ({"tiers": [["A", "B"], ["B"]]}, "B is in two tiers"),
        ({"tiers": [["A"]]}, "two tiers or more"),
        ({"tiers": [["A"], ["Sea"]]}, "'Sea' is not a column"),
        ({"structure": "tan", "target": "D", "tiers": [..., "D"]}, "structure=None"),
        ({"structure": "tree", "required": COLLIDER.edges}, "A, B are required"),
        ({"structure": "pc", "weights": [0.5] * 4000}, "whole numbers"),
    ],
)
def test_impossible_constraints_are_named(options, message):
    with pytest.raises(bw.BayesworkError, match=message):
        bw.learn(CASES, **options)


@pytest.mark.parametrize("seed", range(3))
def test_the_tree_has_the_most_mutual_information(seed):
    cases = bw.Network(random_nodes(seed)).sample(300, seed=seed).astype(str)
    graph = nx.Graph(
        (a, b, {"weight": mutual_info_score(cases[a], cases[b])}) for a, b in itertools.combinations(cases, 2)
    )
    net = bw.learn(cases, "tree")
    found = sum(graph.edges[edge]["weight"] for edge in net.edges)
    assert found == pytest.approx(nx.maximum_spanning_tree(graph).size("weight"))
    assert all(len(net.parents(name)) <= 1 for name in net.variables)


def test_the_tree_keeps_a_variable_that_is_related_to_nothing():
    net = bw.learn(pd.DataFrame({"C": list("uvuv"), "A": list("aabb"), "B": list("aabb")}), "tree")
    assert (net.variables, net.edges) == (["C", "A", "B"], [("A", "B")])


@pytest.mark.parametrize("seed", range(3))
def test_missing_values_neither_earn_nor_lose_edges(seed):
    rng = np.random.default_rng(seed)
    cases = CASES.mask(rng.random(CASES.shape) < 0.15).assign(Noise=rng.choice(["u", "v", None, None], len(CASES)))
    assert links(bw.learn(cases).edges) == links(COLLIDER.edges)


def test_the_graph_is_the_same_under_any_hash_seed(tmp_path):
    cases = bw.Network(random_nodes(1, size=10)).sample(500, seed=0).astype(str)
    cases.to_pickle(tmp_path / "cases.pickle")
    script = "import sys, bayeswork, pandas; print(bayeswork.learn(pandas.read_pickle(sys.argv[1])).edges)"
    command = [sys.executable, "-W", "error", "-c", script, tmp_path / "cases.pickle"]
    done = subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "7"}, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{bw.learn(cases).edges}\n", "")


@pytest.mark.parametrize("structure", ["pc", "ges"])
def test_pgmpys_searches_take_codes_as_states_and_leave_a_constant_alone(structure):
    counted = CASES.value_counts().reset_index().assign(K=1)
    net = bw.learn(counted, structure, weights="count")
    assert (set(net.edges), net.unsettled) == (set(COLLIDER.edges), [])
    chain = bw.learn(CASES[["A", "C", "D"]], structure)
    assert (links(chain.edges), chain.unsettled) == (links(["AC", "CD"]), chain.edges)
    assert bw.learn(CASES[["A", "C", "D"]], structure, tiers=["D", "C"]).edges == [("C", "A"), ("D", "C")]


@pytest.mark.parametrize("options", [{}, {"structure": "tree"}, {"target": "C"}, {"resamples": 5}, {"structure": "pc"}])
def test_tiers_hold(options):
    edges = bw.learn(CASES, tiers=["D", ..., ["A"]], **options).edges
    assert ("D", "C") in edges
    assert not [edge for edge in edges if edge[0] == "A" or edge[1] == "D"]


@pytest.mark.parametrize("options", [{}, {"structure": "tree"}, {"target": "V0"}, {"resamples": 3}])
def test_the_order_of_columns_and_rows_does_not_matter(options):
    cases = bw.Network(random_nodes(3, size=7)).sample(300, seed=0)
    cases = cases.mask(np.random.default_rng(0).random(cases.shape) < 0.02)
    net, other = bw.learn(cases, **options), bw.learn(cases.iloc[::-1, ::-1], **options)
    assert net.edges
    assert (set(net.edges), set(net.unsettled)) == (set(other.edges), set(other.unsettled))


@pytest.mark.parametrize("seed", range(15))
def test_unsettled_edges_are_those_on_which_equivalent_graphs_differ(seed):
    random = np.random.default_rng(seed)
    truth = [edge for edge in itertools.combinations("ABCDE", 2) if random.random() < 0.7]
    cases = pd.DataFrame(random.integers(2, size=(3000, 5)), columns=[*"ABCDE"])
    for parent, child in truth:
        cases[child] |= cases[parent] & (random.random(3000) < 0.6)
    forbidden = [edge[::-1] for edge in truth if random.random() < 0.15]
    net = bw.learn(cases, forbidden=forbidden, score="aic")
    graphs = [set(graph) for graph in equivalent_graphs(net.edges) if not set(graph) & set(forbidden)]
    assert set(net.unsettled) == set(net.edges) - set.intersection(*graphs)


def test_a_tree_or_a_target_compels_no_direction_of_its_own():
    assert bw.learn(CASES, "tree", required=[("A", "C")]).unsettled == [("C", "B"), ("C", "D")]
    net = bw.learn(CASES, target="C")
    assert set(net.edges) - set(net.unsettled) <= set(COLLIDER.edges)
    assert links(net.edges) >= links(COLLIDER.edges)


def test_a_target_takes_the_parents_that_predict_it_and_bins_to_suit():
    random = np.random.default_rng(0)
    cases = pd.DataFrame(random.random((1000, 3)), columns=["x", "z", "noise"])
    cases["y"] = ((cases["x"] > 0.9) | (cases["z"] < 0.13)) ^ (random.random(1000) < 0.02)
    net = bw.learn(cases, target="y", tiers=[..., "y"])
    assert net.edges == [("x", "y"), ("z", "y")]
    assert [node.cuts for node in net.nodes[:2]] == [pytest.approx([0.9], abs=0.01), pytest.approx([0.13], abs=0.01)]


def test_income_is_predicted_from_its_parents_alone(corpora):
    cases = pd.read_csv(corpora / "tables" / "adult.csv", nrows=3000)
    areas = []
    for train, test in StratifiedKFold(3).split(cases, cases["income"]):
        net = bw.learn(cases.iloc[train], target="income", tiers=[..., "income"], tolerance=1e-3)
        chances = net.predict_proba(cases.iloc[test], "income", unknown="blank")
        areas.append(roc_auc_score(cases["income"].iloc[test], chances.iloc[:, 1]))
    assert np.mean(areas) >= 0.86


@pytest.mark.parametrize(("correlation", "n_rows"), [(0.7, 60), (0.5, 200)])
def test_a_chain_of_numbers_is_found_in_few_rows(correlation, n_rows):
    covariance = correlation ** np.abs(np.subtract.outer(range(10), range(10)))
    samples = np.random.default_rng(0).multivariate_normal(np.zeros(10), covariance, (5, n_rows))
    found = [links(bw.learn(pd.DataFrame(sample)).edges) for sample in samples]
    chain = links(itertools.pairwise(range(10)))
    assert np.mean([len(edges & chain) for edges in found]) >= 7
    assert np.mean([len(edges - chain) for edges in found]) < 2


@pytest.mark.parametrize(("n_rows", "n_states"), [(30, 5), (100, 8), (300, 3)])
def test_noise_earns_no_edges_and_the_reason_is_given(n_rows, n_states):
    net = bw.learn(pd.DataFrame(np.random.default_rng(0).integers(n_states, size=(n_rows, 6))))
    assert not net.edges
    assert f"in {n_rows} rows, no two columns are related strongly enough" in repr(net)


def test_the_reason_for_an_empty_graph_fits_its_cause():
    assert "rule out every edge" in bw.learn(CASES, max_parents=0).why_empty
    assert "only one column" in bw.learn(CASES[["A"]]).why_empty
    assert "half of the resamples" in bw.learn(CASES[["A", "B"]][:200], resamples=100).why_empty
    assert bw.learn(CASES).why_empty is None


def test_the_bootstrap_tells_a_strong_edge_from_a_chance_one(tmp_path):
    lines = []
    cases = CASES[:1500].assign(Noise=np.random.default_rng(0).integers(2, size=1500))
    bw.learn(cases, resamples=40, progress=lines.append).save(tmp_path / "net.toml")
    net = bw.load(tmp_path / "net.toml")
    assert (set(net.edges), net.unsettled) == (set(COLLIDER.edges), [])
    strong, weak = net.edge_strength[:3], net.edge_strength[3:]
    assert set(zip(strong["from"], strong["to"], strict=True)) == set(COLLIDER.edges)
    assert strong["strength"].min() == 1 > 0.3 > weak["strength"].max()
    assert strong["direction"].min() > 0.8
    assert lines[-1].endswith("█ 40 of 40")


@pytest.mark.parametrize("seed", [1, 3])
def test_averaging_invents_no_edge_between_independent_columns(seed):
    net = bw.learn(pd.DataFrame(np.random.default_rng(seed).integers(3, size=(100, 10))), resamples=20)
    assert net.edge_strength["strength"].max() > 0.5  # a chance pattern that most resamples repeat
    assert not net.edges


def test_averaging_equivalent_graphs_adds_no_v_structure():
    net = bw.learn(CASES[["A", "D", "C"]], resamples=20)
    assert (links(net.edges), len(net.unsettled)) == (links(["AC", "CD"]), 2)
    assert len(net.parents("C")) < 2
