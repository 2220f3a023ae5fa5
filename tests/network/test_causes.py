"""Identification: an intervention is answered only if someone vouches for the graph and the bins."""

import itertools
import pickle
from contextlib import suppress

import networkx as nx
import numpy as np
import pandas as pd
import pytest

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


@pytest.mark.parametrize("columns", [["Size", "Treatment", "Success"], ["Success", "Treatment", "Size"]])
def test_a_searched_graph_refuses_in_any_order_of_columns(columns, tmp_path):
    bw.learn(STONES[columns], weights=STONES["n"]).save(tmp_path / "net.toml")
    with pytest.raises(bw.ModelError, match=r"forcing Treatment.*bw\.effect"):
        bw.load(tmp_path / "net.toml").ask(EFFECT)


def simulate_confounding(n=1500):
    """Return cases in which Age drives both X and Y, X does nothing, and Noise is unrelated."""
    random = np.random.default_rng(0)
    age = random.normal(50, 10, n)
    x, y = (np.where(random.logistic(50, 5, n) < age, "y", "n") for _ in "XY")
    return pd.DataFrame({"Age": age, "X": x, "Y": y, "Noise": random.choice(["y", "n"], n)})


CASES = simulate_confounding()
CONFOUNDED = [("Age", "X"), ("Age", "Y"), ("X", "Y")]
QUESTION = "P(Y=y | do(X=y))"


@pytest.fixture(scope="module", params=["searched", "binned"])
def unvouched(request):
    """A network that cannot give the effect of X, and the way on that its refusal offers."""
    if request.param == "binned":
        return bw.learn(CASES, CONFOUNDED), r"bins=\{'Age': cuts\}"
    net = bw.learn(CASES, tiers=["Noise", "Age", "X", "Y"], required=CONFOUNDED, bins={"Age": [45, 55]})
    assert not net.unsettled
    return net, r"learn\(data, edges\)"


@pytest.mark.parametrize(
    "attempt",
    [
        lambda net: net.do({"X": "y"}),
        lambda net: net.ask(QUESTION),
        lambda net: net.ask("P(Y=y | do(X=y), Age=50)"),
        lambda net: net.ask("backdoor(X, Y)"),
        lambda net: net.explain(QUESTION),
        lambda net: net.interval(QUESTION),
        lambda net: net.handout(QUESTION),
        lambda net: net.adjustment_set("X", "Y"),
        lambda net: net.replace(bw.Decision("X", net.states("X"))),
        lambda net: net.replace(bw.Utility("U", {"y": 1, "n": 0}, "Y")).ask("decide(X)"),
        lambda net: net.replace(bw.Utility("U", {"y": 1, "n": 0}, "Y")).solve().network.ask(QUESTION),
        lambda net: net.replace(bw.Node("Age", table=net.table("Age"))).ask(QUESTION),
        lambda net: net.update(CASES).ask(QUESTION),
        lambda net: net.reorder([name for name in ["Noise", "Age", "X", "Y"] if name in net.variables]).ask(QUESTION),
        lambda net: bw.learn(CASES, net).ask(QUESTION),
        lambda net: pickle.loads(pickle.dumps(net)).ask(QUESTION),
    ],
)
def test_every_route_to_an_effect_is_refused(unvouched, attempt):
    net, advice = unvouched
    with pytest.raises(bw.ModelError, match=rf"forcing X.*bw\.effect.*{advice}"):
        attempt(net)


@pytest.mark.parametrize("suffix", ["toml", "bif", "net", "xdsl"])
def test_the_refusal_is_saved_in_every_format(unvouched, suffix, tmp_path, cli):
    unvouched[0].save(tmp_path / f"net.{suffix}")
    assert "forcing X" in cli("query", tmp_path / f"net.{suffix}", QUESTION).err


def test_a_gaussian_search_does_not_vouch_either():
    random = np.random.default_rng(0)
    cases = pd.DataFrame(random.normal(size=(300, 3)), columns=[*"ZXY"]).eval("Y = Y + 2 * X")
    searched = bw.learn(cases, kind="gaussian", tiers=[*"ZXY"])
    for net in (searched, bw.learn(cases, searched)):
        with pytest.raises(bw.ModelError, match="forcing X"):
            net.ask("mean(Y | do(X=1))")
        with pytest.raises(bw.ModelError, match="forcing X"):
            net.do({"X": 1})
    assert bw.learn(cases, searched.edges, kind="gaussian").ask("mean(Y | do(X=1))") == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(
    ("edges", "options", "is_confounder"),
    [
        (CONFOUNDED, {"bins": 4}, True),
        (CONFOUNDED, {"bins": {"age": 4}}, True),
        (CONFOUNDED, {"bins": {"age": [45, 55]}}, False),
        ([("Age", "Noise"), ("Noise", "X"), ("Age", "Y"), ("X", "Y")], {}, True),
        ([("Noise", "Age"), ("Noise", "X"), ("Age", "Y"), ("X", "Y")], {}, True),
        ([("Age", "X"), ("X", "Y")], {}, False),
        ([("Age", "Y"), ("X", "Y")], {}, False),
        ([("X", "Age"), ("Age", "Y"), ("Noise", "X"), ("Noise", "Age")], {}, False),
    ],
)
def test_only_a_confounder_that_learn_cut_is_refused(edges, options, is_confounder):
    net = bw.learn(CASES, edges, **options)
    for attempt in (lambda net: net.ask(QUESTION), lambda net: net.do({"X": "y"}).ask("P(Y=y)")):
        if is_confounder:
            with pytest.raises(bw.ModelError, match="cut Age into bins"):
                attempt(net)
        else:
            assert attempt(net) == attempt(bw.Network(net.nodes))


def test_other_cuts_beside_a_network_are_not_ignored():
    net = bw.learn(CASES, CONFOUNDED, 1, bins={"Age": [45, 55]})
    assert bw.learn(CASES, net, 1, bins={"Age": [45, 55]}).nodes[0].cuts == (45, 55)
    with pytest.raises(bw.ModelError, match=r"states for Age.*edges"):
        bw.learn(CASES, net, bins={"Age": [40, 60]})


def test_an_edge_that_the_user_ruled_out_was_not_left_out():
    """Noise → Y is forbidden, and Y → Noise would close a cycle."""
    chain = [("Noise", "X"), ("X", "Y")]
    net = bw.learn(CASES, ignore="Age", required=chain, forbidden=[("Noise", "Y")])
    assert net.ask(QUESTION) == pytest.approx(net.ask("P(Y=y | X=y)"))


def test_a_decision_that_the_user_adds_can_be_taken(unvouched):
    pay = bw.Utility("U", lambda d, y: int(d == y), ["D", "Y"])
    net = unvouched[0].replace(bw.Decision("D", ["y", "n"]), pay)
    assert net.do({"D": "y"}).ask("meu") == pytest.approx(net.ask("P(Y=y)"))


def test_a_reordered_or_factorised_graph_is_not_causal():
    burglary = bw.example("burglary").network
    order = ["JohnCalls", "MaryCalls", "Alarm", "Burglary", "Earthquake"]
    question = "P(Burglary=yes | do(JohnCalls=yes))"
    for net in (burglary.reorder(order), bw.Network.from_joint(burglary.query(order))):
        with pytest.raises(bw.ModelError, match=r"forcing JohnCalls.*unsettled"):
            net.ask(question)
    same_edges = burglary.reorder(["Earthquake", "Burglary", "Alarm", "MaryCalls", "JohnCalls"])
    assert same_edges.ask(question) == pytest.approx(0.001)


@pytest.mark.parametrize("seed", range(6))
def test_removing_variables_keeps_the_joint_and_any_effect_that_is_answered(seed):
    random, names = np.random.default_rng(seed), list("ABCDEF")
    truth = network([edge for edge in itertools.combinations(names, 2) if random.random() < 0.4], names, seed=seed)
    for removed in (random.choice(names, size, replace=False).tolist() for size in (1, 2, 3)):
        net = truth.remove(*removed)
        assert net.variables == [name for name in names if name not in removed]
        assert net.query(net.variables).tolist() == pytest.approx(truth.query(net.variables).tolist())
        for forced, target in itertools.permutations(net.variables, 2):
            if not any(forced in edge for edge in net.unsettled):
                question = f"P({target}=y | do({forced}=y))"
                assert net.ask(question) == pytest.approx(truth.ask(question))


def test_removing_a_mediator_with_two_children_leaves_its_causes_their_effects():
    net = bw.example("burglary").network.remove("Alarm")
    assert net.unsettled == [("JohnCalls", "MaryCalls")]
    alarm = 0.002 * 0.95 + 0.998 * 0.94
    assert net.ask("P(JohnCalls=yes | do(Burglary=yes))") == pytest.approx(alarm * 0.9 + (1 - alarm) * 0.05)


def test_removing_a_binned_confounder_does_not_lift_the_refusal():
    edges = [("Age", "Noise"), ("Noise", "X"), ("X", "Copy"), ("Copy", "Y"), ("Age", "Y")]
    with pytest.raises(bw.ModelError, match="forcing X"):
        bw.learn(CASES.assign(Copy=CASES["X"]), edges, 1).remove("Age").ask(QUESTION)


@pytest.mark.parametrize("root", ["Noise", "X"])
def test_cutting_the_path_from_a_binned_confounder_does_not_lift_the_refusal(root):
    net = bw.learn(CASES, [("Age", "Noise"), ("Noise", "X"), ("X", "Y"), ("Age", "Y")], 1)
    with pytest.raises(bw.ModelError, match="forcing X"):
        net.replace(bw.Node(root, ["y", "n"], 0.5)).ask(QUESTION)
    typed = bw.Node("Y", ["y", "n"], {"y": 0.7, "n": 0.2}, parents="X")
    assert net.replace(bw.Node(root, ["y", "n"], 0.5), typed).ask(QUESTION) == pytest.approx(0.7)


def test_an_estimate_takes_its_confounders_from_a_network_whatever_its_bins():
    low, high = bw.effect(CASES, "X", "Y", adjust=bw.learn(CASES, CONFOUNDED, 1)).interval
    assert low < 0 < high


def test_bic_counts_each_row_by_its_weight():
    """The graph is complete, so its likelihood is that of the observed shares. It has 1 + 2 + 4 parameters."""
    net, counts = bw.learn(STONES, CAUSES, 0, weights="n"), STONES["n"]
    expected = counts @ np.log(counts / 700) - 7 * np.log(700) / 2
    assert [net.bic(STONES, weights=weights) for weights in ("n", counts)] == pytest.approx([expected] * 2)
    with pytest.raises(bw.BayesworkError, match="another index"):
        net.bic(STONES, weights=counts[::-1])


def test_removing_a_confounder_unsettles_its_children_but_removing_a_mediator_does_not():
    stones = bw.learn(STONES, CAUSES, 0, weights="n")
    with pytest.raises(bw.ModelError, match="forcing Treatment"):
        stones.remove("Size").ask(EFFECT)
    assert stones.remove("Treatment").ask("P(Success=yes | do(Size=small))") == pytest.approx(315 / 357)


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
    with pytest.raises(bw.ModelError, match="forcing Copy"):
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
    with pytest.raises(bw.ModelError, match=r"hidden U.* front-door formula, through M"):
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
