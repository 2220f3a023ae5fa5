"""The junction tree: the lecture's tables, any tree and schedule, and the traps that other libraries fall into."""

import itertools
import os
import random
import subprocess
import sys
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from brute_force import mass, random_findings, random_nodes, worlds

import bayeswork as bw

YES_NO = ["yes", "no"]
FIRST, SECOND = ["David", "Cleaner", "Office"], ["David", "Computer"]


def network(edges, lone="", prior=0.3):
    """One-letter variables, each likelier to be yes the more of its parents are."""
    nodes = []
    for name in sorted({*"".join(edges.split()), *lone}):
        parents = [edge[0] for edge in edges.split() if edge[1] == name]
        table = {key: 0.1 + 0.4 * key.count("yes") for key in itertools.product(YES_NO, repeat=len(parents))}
        nodes.append(bw.Node(name, YES_NO, table if parents else prior, parents))
    return bw.Network(nodes)


def solve(net, target, given=None, **options):
    return net.explain(target, given, "junction-tree", **options)


def entries(factor):
    return [row[-1] for row in factor.table().rows]


@pytest.fixture(scope="module")
def office():
    return bw.example("office").network


@pytest.mark.parametrize(
    ("clusters", "messages"),
    [
        (None, None),
        (None, [(FIRST, SECOND), (set(SECOND), "Office, David, Cleaner")]),
        ([FIRST, SECOND], [(1, 2), (2, 1)]),
        ([FIRST, SECOND], [[0, 1], [1, 0]]),
        (["David Cleaner Office", "David, Computer"], ["C1 -> C2", "2 → 1"]),
        ({tuple(FIRST): ["Cleaner", "Office"], tuple(SECOND): ["David", "Computer"]}, None),
        ([(FIRST, ["Office"]), (SECOND, ["David"])], "1 -> 2"),
        ({"door": FIRST, "desk": {"variables": SECOND, "tables": ["David"]}}, [{"from": "door", "to": "desk"}]),
    ],
)
def test_office_has_the_lectures_tables_in_the_lectures_order(office, clusters, messages):
    working = solve(office, "Office", clusters=clusters, messages=messages)
    shown = [[row[-1] for row in table.rows] for step in working.steps[-5:] for table in step.tables]
    assert shown[0] == pytest.approx([0.01, 0.09, 0.18, 0.72, 0.001, 0.099, 0.891, 0.009])
    assert shown[1] == pytest.approx([0.04, 0.01, 0.0095, 0.9405])
    assert shown[2] == pytest.approx([1, 1])
    assert shown[3] == pytest.approx([0.05, 0.95])
    assert shown[4] == pytest.approx([0.0005, 0.0045, 0.009, 0.036, 0.00095, 0.09405, 0.84645, 0.00855])
    assert shown[-1] == pytest.approx([0.8569, 0.1431])
    assert "It is unchanged" in working.steps[-4].text


def test_any_table_can_be_looked_up_after_any_message(office):
    working = solve(office, "Office", exact=True)
    entry = {"David": "in", "Cleaner": "unlocked", "Office": "locked"}
    expected = [Fraction("0.01"), Fraction("0.01"), Fraction("0.0005")]
    assert [working.cluster(FIRST, after).entry(entry) for after in range(3)] == expected
    assert [working.separator(1, 2, after).entry({"David": "out"}) for after in range(3)] == [1, 1, Fraction("0.95")]
    with pytest.raises(bw.BayesworkError, match="no message 3"):
        working.cluster(1, after=3)


def test_a_table_goes_where_it_is_told(office):
    working = solve(office, "Office", clusters={tuple(FIRST): ["David"], tuple(SECOND): []})
    assert entries(working.cluster(SECOND, after=0)) == pytest.approx([0.8, 0.2, 0.01, 0.99])


def test_the_five_variable_tree_is_the_lectures():
    working = solve(network("AB AC CD CE"), "E")
    assert working.clusters == [tuple(pair) for pair in ("AB", "AC", "CD", "CE")]
    assert sorted(working.separators.values()) == [("A",), ("C",), ("C",)]


def test_the_joint_is_the_clusters_over_the_separator():
    working = solve(network("AB AC"), ["A", "B", "C"], clusters=["BA", "CA"], messages=[("CA", "BA")])
    assert "P(A, B, C) = φ_C1 × φ_C2 ÷ S(A)" in str(working)
    assert working.steps[-1].tables[0].rows[1][-1] == pytest.approx(0.3 * 0.5 * 0.5)
    assert working.messages == [(2, 1), (1, 2)]
    assert "this message is added" in working.steps[-3].text


@pytest.mark.parametrize("seed", range(40))
def test_every_cluster_ends_as_its_marginal_whatever_the_schedule(seed):
    rng, nodes = random.Random(seed), random_nodes(seed, size=7, zeros=0.1, most_parents=2)
    net, joint, given = bw.Network(nodes), worlds(nodes), random_findings(nodes, seed, seed % 3)
    given = given if mass(joint, given) else {}
    automatic = solve(net, "V0", order=rng.sample(net.variables, seed % 5))
    messages = rng.choices(automatic.messages, k=seed % 12) if automatic.messages else []
    working = solve(net, "V0", given, clusters=automatic.clusters, messages=messages)
    assert working.messages[: len(messages)] == messages
    assert not any(set(a) <= set(b) for a, b in itertools.permutations(working.clusters, 2))
    for number, names in enumerate(working.clusters, 1):
        table = np.array(entries(working.cluster(number)))
        events = [dict(zip(names, key, strict=True)) for key in itertools.product(*map(net.states, names))]
        for place in rng.choices(range(len(events)), k=3):
            assert table[place] / table.sum() == pytest.approx(mass(joint, given, events[place]) / mass(joint, given))
    beliefs = next(step for step in working.steps if "beliefs" in step.title).tables[0]
    assert [row[-1] for row in beliefs.rows] == pytest.approx(list(net.marginals(given)))


@pytest.mark.parametrize(
    ("clusters", "messages", "error"),
    [
        (["AB", "BC"], None, "No cluster can take the CPT of D"),
        ({("A", "B"): ["C"], ("B", "C"): [], ("C", "D"): []}, None, "Cluster C1 cannot take the CPT of C"),
        ({("A", "B"): ["A"], ("A", "B", "C", "D"): ["A"]}, None, "CPT of A is given to two clusters"),
        (["AB", "BC", "CD", "AD"], None, "running-intersection"),
        (["AB", "BC", "BCD"], [(1, 2), (1, 3)], "running-intersection property: C is in C2, C3"),
        (["AB", "BC", "BCD"], [(1, 2), (2, 3), (3, 1)], "round a loop"),
        (None, [(1, 3)], "No message can go from C1 to C3"),
        (None, [(1, 1)], "No message can go from C1 to C1"),
        (None, [(1, 9)], "no cluster 9"),
        (None, [("AC", "AB")], r"'AC' is not a cluster; choose from C1 \(A, B\)"),
        (None, [(1, 2, 3)], "A message is a pair"),
        (None, 5, "A message is a pair"),
        ([["A", "Q"]], None, "'Q' is not a variable"),
        ([[], "ABCD"], None, "at least one variable"),
        ([{"variable": "ABCD"}], None, "not a part of a cluster"),
        ("ABCD", None, "list of lists"),
    ],
)
def test_a_bad_tree_or_schedule_is_named(clusters, messages, error):
    with pytest.raises(bw.BayesworkError, match=error):
        solve(network("AB BC CD"), "D", clusters=clusters, messages=messages)


def test_a_chordal_graph_gets_no_chords():
    """The bridge X has the smallest cluster, yet removing it first would add a link."""
    many = list(range(6))
    uniform = np.full((6, 6), 1 / 6)
    nodes = [bw.Node("X", YES_NO, 0.5)]
    nodes += [bw.Node(name, YES_NO, {"yes": 0.1, "no": 0.2}, ["X"]) for name in "LR"]
    nodes += [bw.Node(name * 2, many, uniform[:2], [name]) for name in "LR"]
    assert max(map(len, solve(bw.Network(nodes), "X").clusters)) == 2


@pytest.mark.parametrize(
    ("edges", "lone"), [("AB CD", ""), ("AB", "C"), ("AB BD DE AC CE", "Z")], ids=["J1", "J1", "J2"]
)
def test_each_unconnected_part_gets_its_own_tree(edges, lone):
    net = network(edges, lone)
    working = solve(net, ["A", net.variables[-1]], {"B": "yes"}, exact=True)
    forest = nx.Graph(list(working.separators))
    forest.add_nodes_from(range(1, len(working.clusters) + 1))
    assert nx.is_forest(forest)
    assert nx.number_connected_components(forest) == 2
    other = Fraction("0.3") if lone else Fraction("0.22")
    assert working.result["yes", "yes"] == Fraction(15, 22) * other


def test_j3_a_failed_query_damages_nothing():
    net = network("AB BC")
    with pytest.raises(bw.UnknownNameError):
        solve(net, "A", {"B": "yse"})
    assert solve(net, "C", exact=True).result["yes"] == Fraction("0.188")


def test_j4_no_tree_goes_stale():
    table = [0.3, 0.7]
    before = bw.Network([bw.Node("A", YES_NO, table)])
    assert solve(before, "A", exact=True).result["yes"] == Fraction("0.3")
    table[:] = [0.9, 0.1]
    assert solve(bw.Network([bw.Node("A", YES_NO, table)]), "A", exact=True).result["yes"] == Fraction("0.9")
    assert solve(before, "A", exact=True).result["yes"] == Fraction("0.3")


def test_j5_the_cliques_are_small_and_the_same_under_any_hash_seed(tmp_path):
    net = network("AB BD DE AC CE")
    working = solve(net, "E")
    assert max(map(len, working.clusters)) == 3
    net.save(tmp_path / "loop.toml")
    command = [sys.executable, "-m", "bayeswork", "query", tmp_path / "loop.toml", "P(E)", "--method", "junction-tree"]
    other_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    done = subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": other_seed}, capture_output=True, check=True)
    assert done.stdout.decode().splitlines() == str(working).splitlines()


@pytest.mark.parametrize("name", ["alarm", "hailfinder", "win95pts"])
def test_beliefs_on_published_networks(corpora, name):
    net = bw.load(corpora / "bnlearn" / f"{name}.bif.gz")
    given = net.sample(1, seed=0).iloc[0, -5:].to_dict()
    [beliefs] = next(step for step in solve(net, net.variables[0], given).steps if "beliefs" in step.title).tables
    assert [row[-1] for row in beliefs.rows] == pytest.approx(list(net.marginals(given)))
