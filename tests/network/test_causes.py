"""Identification: an intervention on a learnt network is answered only if every equivalent graph agrees."""

import itertools
from contextlib import suppress

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from equivalence import equivalent_graphs

import bayeswork as bw
from bayeswork.network.model import Provenance

# Charig, Webb, Payne and Wickham (1986), comparing treatments of kidney stones.
STONES = pd.DataFrame(
    itertools.product(["small", "large"], ["open", "keyhole"], ["yes", "no"]), columns=["Size", "Treatment", "Success"]
).assign(n=[81, 6, 234, 36, 192, 71, 55, 25])
CAUSES = [("Size", "Treatment"), ("Size", "Success"), ("Treatment", "Success")]
EFFECT = "P(Success=yes | do(Treatment=open)) - P(Success=yes | do(Treatment=keyhole))"
TRUE_EFFECT = 357 / 700 * (81 / 87 - 234 / 270) + 343 / 700 * (192 / 263 - 55 / 80)


def network(edges, names, hidden=(), seed=0):
    """Return a network of binary variables with random CPTs."""
    random, nodes = np.random.default_rng(seed), []
    for name in names:
        parents = [parent for parent, child in edges if child == name]
        nodes.append(bw.Node(name, ["y", "n"], random.dirichlet([1, 1], [2] * len(parents)), parents))
    return bw.Network(nodes, provenance=Provenance(hidden=list(hidden)))


def test_simpsons_paradox_on_the_kidney_stones():
    net = bw.learn(STONES, CAUSES, 0, weights="n")
    assert net.ask(
        EFFECT.replace("do(Treatment=open)", "Treatment=open").replace("do(Treatment=keyhole)", "Treatment=keyhole")
    ) == pytest.approx(-16 / 350)
    assert net.ask(EFFECT) == pytest.approx(TRUE_EFFECT)
    assert (net.unsettled, net.adjustment_set("Treatment", "Success")) == ([], ["Size"])


@pytest.mark.parametrize("columns", list(itertools.permutations(["Size", "Treatment", "Success"])))
def test_a_searched_graph_refuses_in_any_order_of_columns(columns, tmp_path):
    bw.learn(STONES[list(columns)], weights=STONES["n"]).save(tmp_path / "net.toml")
    net = bw.load(tmp_path / "net.toml")
    for attempt in (
        lambda: net.do({"Treatment": "open"}),
        lambda: net.ask(EFFECT),
        lambda: net.update(STONES[list(columns)]).ask(EFFECT),
        lambda: net.replace(bw.Decision("Treatment", net.states("Treatment"))),
        lambda: net.adjustment_set("Treatment", "Success"),
    ):
        with pytest.raises(bw.ModelError, match=r"whether Treatment → Size or Size → Treatment.*tiers"):
            attempt()


def test_tiers_settle_it():
    net = bw.learn(STONES, smoothing=0, weights="n", tiers=["Size", "Treatment", "Success"], required=CAUSES[2:])
    assert net.ask(EFFECT) == pytest.approx(TRUE_EFFECT)
    forced = net.do({"Treatment": "open"})
    assert forced.ask("P(Success=yes)") == pytest.approx(357 / 700 * 81 / 87 + 343 / 700 * 192 / 263)


def test_new_tables_do_not_settle_a_searched_graph():
    searched = bw.learn(STONES, weights="n")
    assert bw.learn(STONES, searched, weights="n").unsettled == searched.unsettled == searched.edges


def test_a_limit_on_parents_settles_no_direction():
    """With two parents at most, the search turns an edge into D round and makes colliders that are not there."""
    truth = network([("A", "D"), ("B", "D"), ("C", "D"), ("D", "E")], "ABCDE", seed=1)
    joint = truth.query(truth.variables).reset_index()
    net = bw.learn(joint[truth.variables], weights=joint["probability"] * 1e5, max_parents=2)
    assert set(net.edges) - set(truth.edges)
    assert set(net.edges) - set(net.unsettled) <= set(truth.edges)


@pytest.mark.parametrize("structure", [None, "pc", "ges"])
def test_a_copied_column_loses_no_edge_and_is_not_taken_for_an_effect(structure):
    truth = network([("A", "C"), ("B", "C"), ("C", "D")], "ABCD")
    cases = truth.sample(5000, seed=0)
    net = bw.learn(cases.assign(Copy=cases["C"].map({"y": "u", "n": "v"})), structure)
    assert set(net.edges) == {*truth.edges, ("C", "Copy")}
    assert net.unsettled == [("C", "Copy")]
    with pytest.raises(bw.ModelError, match="whether Copy → C or C → Copy"):
        net.ask("P(D=y | do(Copy=u))")


@pytest.mark.parametrize("seed", [5, 6])
def test_pc_does_not_settle_a_weak_chain_as_a_collider(seed):
    truth = network([("A", "C"), ("B", "C"), ("C", "D")], "ABCD", seed=seed)
    net = bw.learn(truth.sample(5000, seed=0), "pc")
    assert set(net.edges) - set(net.unsettled) == {("A", "C"), ("B", "C")}


def test_a_mediator_is_no_adjustment_set():
    """pgmpy's minimal adjustment set here is {M}, which would hide the whole effect."""
    net = network([("U", "X"), ("U", "M"), ("X", "M"), ("M", "Y")], "UXMY", hidden="U")
    with pytest.raises(bw.ModelError, match="No set"):
        net.adjustment_set("X", "Y")


def test_linked_parents_do_not_settle_a_third():
    """With Y → W ← Z and Y beside Z, pgmpy's third Meek rule also directs X → W. But W → X fits as well."""
    edges = list(itertools.combinations("XYZW", 2))
    joint = network(edges, "XYZW").query([*"XYZW"]).reset_index()
    net = bw.learn(joint[[*"XYZW"]], weights=joint["probability"] * 1e6, required=[("Y", "W"), ("Z", "W")])
    assert set(map(frozenset, net.unsettled)) == set(map(frozenset, ["XY", "XZ", "YZ", "XW"]))


def intervene(joint, names, graph, forced):
    """Return the truncated factorisation: the joint without the forced variable's CPT, at its first state."""
    axes = [names.index(parent) for parent, child in graph if child == forced]
    others = tuple(axis for axis in range(len(names)) if axis not in (*axes, names.index(forced)))
    family = joint.sum(others, keepdims=True)
    return (joint / family * family.sum(names.index(forced), keepdims=True)).take([0], names.index(forced))


@pytest.mark.parametrize("seed", range(8))
def test_a_question_is_answered_only_if_all_equivalent_graphs_agree(seed):
    random, names = np.random.default_rng(seed), list("ABCDE")
    edges = [edge for edge in itertools.combinations(names, 2) if random.random() < 0.55]
    known = {edge for edge in edges if random.random() < 0.15}
    graphs = [graph for graph in equivalent_graphs(edges) if known <= set(graph)]
    unsettled = [edge for edge in edges if any(edge not in graph for graph in graphs)]
    net = bw.Network(network(edges, names, seed=seed).nodes, provenance=Provenance(unsettled))
    joint = net.query(names).to_numpy().reshape([2] * 5)
    for forced, target, seen in itertools.permutations(names, 3):
        tables = [intervene(joint, names, graph, forced) for graph in graphs]
        given = [table.take([0], names.index(seen)) for table in tables]
        for rest, worlds in (("", tables), (f", {seen}=y", given)):
            answers = [table.take([0], names.index(target)).sum() / table.sum() for table in worlds]
            try:
                answer = net.ask(f"P({target}=y | do({forced}=y){rest})")
            except bw.ModelError:
                # With evidence and a user's directions together, a few harmless questions are refused too.
                assert np.ptp(answers) > 1e-9 or (known and rest)
            else:
                assert answers == pytest.approx([answer] * len(answers))


@pytest.mark.parametrize(
    ("edges", "question", "answered"),
    [
        ("UX UY XY", "P(Y | do(X=y))", False),
        ("ZX UX UY XY", "P(Y | do(X=y))", False),  # an instrument does not identify a table
        ("ZX UX UY XY", "P(Y | do(Z=y))", True),
        ("ZX UX UY XY", "P(Z | do(X=y))", True),
        ("UX UY", "P(Y | do(X=y))", True),
        ("UX UY", "P(Y | do(U=y))", False),
        ("UX UZ ZY XY", "P(Y | do(X=y))", True),  # back door
        ("UX UZ ZY XY", "P(Y | do(X=y), Z=y)", True),
        ("UX UY XM MY", "P(Y | do(X=y))", True),  # front door
        ("UX UY XM MY", "P(Y | do(X=y), U=y)", False),
        ("UX UY XM MY XY", "P(Y | do(X=y))", False),
        ("UX UY XM MY XY", "P(M | do(X=y))", True),
        ("UX UY XM MY XY", "P(M | do(X=y), Y=y)", False),
        ("UX UM XM MY", "P(Y | do(X=y))", False),
        ("UX UM XM MY", "P(Y | do(X=y), M=y)", True),
        ("UX UM XM MY", "P(Y | do(X=y), M ~ 0.8:0.1)", False),
        ("UX UM XM MY", "P(Y | do(X=y, M=y))", True),
        ("UV VX UY XY", "P(Y | do(X=y))", False),
        ("UX UZ VZ VY XY", "P(Y | do(X=y))", True),  # Z is a collider, and must not be adjusted for
        ("UX UZ VZ VY XY", "P(Y | do(X=y), Z=y)", False),
        ("WZ ZX XY UW UX VW VY", "P(Y | do(X=y))", True),  # Pearl's napkin
    ],
)
def test_hidden_variables(edges, question, answered):
    edges = [tuple(edge) for edge in edges.split()]
    names = sorted({name for edge in edges for name in edge})
    net = network(edges, names, hidden=sorted({"U", "V"} & set(names)))
    if answered:
        assert net.ask(question).tolist() == network(edges, names).ask(question).tolist()
    else:
        with pytest.raises(bw.ModelError, match=r"depends on the hidden [UV].*measure"):
            net.ask(question)


FRONT_DOOR = [("U", "X"), ("U", "Y"), ("X", "M"), ("M", "Y")]


def test_the_front_door_recovers_an_effect_from_cases(tmp_path):
    truth = network(FRONT_DOOR, "UXMY", seed=2)
    seen = truth.query(["X", "M", "Y"]).reset_index()
    bw.learn(seen[["X", "M", "Y"]], FRONT_DOOR, hidden={"U": 2}, weights=seen["probability"] * 1e5).save(
        tmp_path / "net.toml"
    )
    net, question = bw.load(tmp_path / "net.toml"), "P(Y=y | do(X=y))"
    assert net.ask(question) == pytest.approx(truth.ask(question), abs=0.003)
    assert abs(truth.ask("P(Y=y | X=y)") - truth.ask(question)) > 0.01
    working = net.explain(question)
    assert "front-door" in working.title
    assert working.result == pytest.approx(net.ask(question))
    with pytest.raises(bw.ModelError, match="hidden U"):
        net.do({"X": "y"})
    with pytest.raises(bw.ModelError, match=r"hidden U.* front door, M"):
        net.adjustment_set("X", "Y")


@pytest.mark.parametrize("seed", range(10))
def test_adjustment_sets_are_valid_minimal_and_found_if_any_exists(seed):
    random, names = np.random.default_rng(seed), list("UVABCD")
    edges = [edge for edge in itertools.combinations(names, 2) if random.random() < 0.5]
    net, graph = network(edges, names, "UV", seed), nx.DiGraph(edges)
    graph.add_nodes_from(names)
    for treatment, outcome in itertools.permutations("ABCD", 2):
        back_doors = nx.DiGraph(graph)
        back_doors.remove_edges_from(graph.out_edges(treatment))
        usable = sorted(set("ABCD") - {treatment, outcome} - nx.descendants(graph, treatment))
        subsets = [set(subset) for size in range(3) for subset in itertools.combinations(usable, size)]
        valid = [subset for subset in subsets if nx.is_d_separator(back_doors, treatment, outcome, subset)]
        if valid:
            found = set(net.adjustment_set(treatment, outcome))
            assert found in valid
            assert not any(subset < found for subset in valid)
        else:
            with pytest.raises(bw.ModelError, match="No set"):
                net.adjustment_set(treatment, outcome)
        question = f"P({outcome}=y | do({treatment}=y))"
        with suppress(*([] if valid else [bw.ModelError])):
            assert net.explain(question).result == pytest.approx(net.ask(question))


def test_the_worked_adjustment_shows_each_group():
    working = bw.learn(STONES, CAUSES, 0, weights="n").explain("P(Success=yes | do(Treatment=open))")
    [table] = working.steps[1].tables
    assert [row[0] for row in table.rows] == ["Size=large", "Size=small"]
    expected = [[343 / 700, 71 / 263, 192 / 263], [357 / 700, 6 / 87, 81 / 87]]
    assert np.array([row[1:] for row in table.rows]) == pytest.approx(np.array(expected))
    assert "P(Success=yes | do(Treatment=open)) = 0.7300 × 0.49 + 0.9310 × 0.51 = 0.8325" in str(working)
