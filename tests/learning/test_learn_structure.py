"""Structure search. Several inputs are ones on which pgmpy's searches or scores go wrong."""

import itertools
import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from brute_force import random_nodes
from sklearn.metrics import mutual_info_score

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


def bic(cases, edges):
    total = 0
    for child in cases:
        parents = [parent for parent, other in edges if other == child]
        rows = cases.groupby(parents)[child].transform("size") if parents else len(cases)
        total += np.log(cases.groupby([*parents, child])[child].transform("size") / rows).sum()
        total -= np.log(len(cases)) / 2 * cases[parents].nunique().prod() * (cases[child].nunique() - 1)
    return total


def test_a_collider_is_found_with_its_directions():
    assert set(bw.learn(CASES).edges) == set(COLLIDER.edges)


@pytest.mark.parametrize("seed", range(2))
def test_no_single_change_improves_the_graph(seed):
    cases = bw.Network(random_nodes(seed, size=5)).sample(500, seed=seed).astype(str)
    edges = set(bw.learn(cases).edges)
    reached = bic(cases, edges)
    for edge in itertools.permutations(cases, 2):
        changed = (edges ^ {edge}) - {edge[::-1]}
        if nx.is_directed_acyclic_graph(nx.DiGraph(list(changed))):
            assert bic(cases, changed) < reached + 1e-3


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


@pytest.mark.parametrize("structure", [None, "tree"])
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
def test_blanks_neither_earn_nor_lose_edges(seed):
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
