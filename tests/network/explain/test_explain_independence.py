"""Bayes ball."""

import itertools
import random

import networkx as nx
import pytest

import bayeswork as bw


def graph(edges, lone=""):
    pairs = edges.split()
    names = sorted({*"".join(pairs), *lone})
    return bw.Network([bw.Node(name, parents=[pair[0] for pair in pairs if pair[1] == name]) for name in names])


@pytest.mark.parametrize(
    ("edges", "given", "independent", "words"),
    [
        ("XM MY", "", False, "X → M → Y chain M is not observed"),
        ("XM MY", "M", True, "X → M → Y chain at M M is observed"),
        ("MX MY", "", False, "X ← M → Y fork M is not observed"),
        ("MX MY", "M", True, "X ← M → Y fork at M M is observed"),
        ("XM YM", "", True, "X → M ← Y collider at M neither M nor a descendant is observed"),
        ("XM YM", "M", False, "X → M ← Y collider M is observed"),
        ("XM YM MC CD", "D", False, "X → M ← Y collider its descendant D is observed"),
        ("XY", "", False, "Nothing can block a direct edge"),
        ("XM YN", "", True, "No path joins them"),
    ],
)
def test_the_three_triples(edges, given, independent, words):
    working = graph(edges).explain_independence("X", "Y", list(given))
    assert working.result is independent
    assert words in " ".join(str(working).split())


@pytest.mark.parametrize("seed", range(150))
def test_the_paths_shown_are_real_and_the_verdict_is_networkxs(seed):
    rng, names = random.Random(seed), list("ABCDEFG")
    net = graph(" ".join(a + b for a, b in itertools.combinations(names, 2) if rng.random() < 0.3), names)
    rng.shuffle(names)
    x, y, given = names[: 1 + seed % 2], names[2:3], names[3 : 3 + seed % 4]
    dag = nx.DiGraph(net.edges)
    dag.add_nodes_from(names)
    working = net.explain_independence(x, y, given)
    assert working.result == nx.is_d_separator(dag, set(x), set(y), set(given))
    step = working.steps[1]
    written = [row[0] for table in step.tables for row in table.rows] if working.result else step.formulas
    paths = [tuple("".join(formula.parts).split()[::2]) for formula in written]
    every = [tuple(path) for start in x for path in nx.all_simple_paths(dag.to_undirected(), start, y[0])]
    if working.result:
        assert sorted(paths) == sorted(path for path in every if set(x).isdisjoint(path[1:]))
    else:
        [path] = paths
        assert path in every
        for before, middle, after in zip(path, path[1:], path[2:], strict=False):
            if dag.has_edge(before, middle) and dag.has_edge(after, middle):
                assert set(given) & {middle, *nx.descendants(dag, middle)}
            else:
                assert middle not in given


def test_of_very_many_paths_only_the_shortest_are_listed():
    nodes = [bw.Node(f"{side}0", parents=["X"]) for side in "LR"]
    nodes += [bw.Node(f"{side}{n}", parents=[f"L{n - 1}", f"R{n - 1}"]) for n in range(1, 40) for side in "LR"]
    working = bw.Network([bw.Node("X"), *nodes]).explain_independence("X", "L39", ["L20", "R20"])
    assert working.result is True
    assert len(working.steps[1].tables[0].rows) == 20
    assert "Only the 20 shortest paths are shown" in working.steps[1].text
