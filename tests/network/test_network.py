"""Building networks, matching names and states, immutability, pickling and memory use."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from brute_force import mass, random_findings, random_nodes, worlds
from small_networks import binary, chain, grid

import bayeswork as bw

RAIN = bw.Node("Rain", ["yes", "no"], [0.1, 0.9])


def traffic(table, parents=("Rain",)):
    return bw.Network([bw.Node("Traffic", ["yes", "no"], table, parents), RAIN])


@pytest.mark.parametrize(
    "table",
    [
        {"yes": [0.8, 0.2], "no": [0.1, 0.9]},
        {"no": 0.1, "yes": 0.8},
        {("YES ",): "4/5", ("no",): Fraction(1, 10)},
        {"yes": {"no": 0.2, "yes": 0.8}, "no": ["0.1", "9/10"]},
        {"yes": [0.8008, 0.2002], "no": [0.0999, 0.8991]},
        np.array([[0.8, 0.2], [0.1, 0.9]]),
    ],
)
def test_every_way_to_type_a_table_gives_the_same_network(table):
    net = traffic(table)
    assert net.table("Traffic").loc["yes"].to_dict() == pytest.approx({"yes": 0.8, "no": 0.2})
    assert net.probability({"Traffic": "yes"}) == pytest.approx(0.17)
    assert (net.variables, net.edges, net.n_parameters) == (["Traffic", "Rain"], [("Rain", "Traffic")], 3)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"yes": 0.8}, "no row for Traffic given Rain=no"),
        ({"yes": [0.5, 0.491], "no": 0.1}, "Traffic given Rain=yes sums to 0.991, not 1"),
        ({"yes": [0.5, 0.3, 0.2], "no": 0.1}, "Rain=yes has 3 probabilities for 2 states"),
        ({"yes": [1.2, -0.2], "no": 0.1}, "Rain=yes holds 1.2"),
        ({"yes": float("nan"), "no": 0.1}, "Rain=yes holds nan"),
        ({"yes": "1/0", "no": 0.1}, "Rain=yes holds '1/0'"),
        ({"yes": "1e999", "no": 0.1}, "Rain=yes holds"),
        ({"yes": 10**400, "no": 0.1}, "Rain=yes holds"),
        ({"yes": 0.8, "Yes": 0.7, "no": 0.1}, "two rows for Traffic given Rain=yes"),
        ({"yes": 0.8, "nope": 0.1}, "'nope' is not a state of Rain; choose from yes, no"),
        ({("yes", "no"): 0.8}, "must name a state of each"),
        ([0.8, 0.1], "maps their states to rows"),
        (np.ones((2, 3)) / 3, r"shape \(2, 3\), but needs \(2, 2\)"),
    ],
)
def test_a_bad_table_is_named(table, message):
    with pytest.raises(bw.ModelError, match=message):
        traffic(table)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: [bw.Node("A", parents=["B"]), bw.Node("B", parents=["A"])], "cycle: A → B → A"),
        (lambda: [bw.Node("A", parents=["A"])], "cycle: A → A"),
        (lambda: [bw.Node("A", parents=["Rian"]), RAIN], "parents of A, 'Rian' is not a variable"),
        (lambda: [RAIN, RAIN], "2 nodes are named Rain"),
        (lambda: [bw.Node("A", ["x", "x"])], "'x' is listed twice"),
        (lambda: [bw.Node("A", "xy")], "in a list"),
        (lambda: [bw.Node("A", [None, 1.5])], "not None"),
        (lambda: [bw.Node("A", ["low", "high"], cuts=[1, 2])], "needs 1 cuts"),
        (lambda: [bw.Node("A", [1, 2, 3], cuts=[3, 6])], "state 2 of A is also a number in another"),
        (lambda: RAIN, "one or more Nodes"),
        (list, "one or more Nodes"),
    ],
)
def test_a_bad_graph_is_named(build, message):
    with pytest.raises(bw.ModelError, match=message):
        bw.Network(build())


def test_a_huge_table_is_refused_before_its_rows_are_read():
    parents = [binary(f"P{n}", 0.5) for n in range(30)]
    with pytest.raises(bw.TooLargeError, match="30 parents"):
        bw.Network([*parents, bw.Node("Child", ["n", "y"], {}, [parent.name for parent in parents])])


def test_a_graph_without_tables_refuses_numbers():
    net = bw.Network([bw.Node(1), bw.Node(0, parents=[1]), bw.Node(2, parents=[0])])
    assert net.independent(1, 2, given=0)
    assert not net.independent(1, 2)
    assert [str(statement) for statement in net.independencies()] == ["2 ⊥ 1 | 0"]
    assert net.reorder([2, 1, 0]).edges == [(2, 1), (2, 0), (1, 0)]
    for call in (lambda: net.query(1), net.marginals, lambda: net.sample(1), lambda: net.estimate(1), net.most_likely):
        with pytest.raises(bw.ModelError, match="no CPT for 1, 0, 2"):
            call()
    with pytest.raises(bw.ModelError, match="No states"):
        _ = net.n_parameters


@pytest.mark.parametrize(
    ("states", "value"),
    [
        (["1", "0"], 1),
        ([1, 0], "1.0"),
        ([1, 2], 1.0),
        (["True", "False"], True),
        ([True, False], " true"),
        ([1, 0], True),
    ],
)
def test_a_value_matches_the_state_that_reads_the_same(states, value):
    net = bw.Network([binary("A", 0.5), bw.Node("B", states, {"n": 0.9, "y": 0.1}, ["A"])])
    assert net.query("a", {"B": value})["n"] == pytest.approx(0.9)
    assert net.most_likely({"B": value}) == {"A": "n"}


@pytest.mark.parametrize(
    ("states", "value"), [([1, 2, 3], 0), ([1, 2, 3], -1), (["ab", "AB", "b"], "Ab"), (["a", "b", "c"], 1)]
)
def test_a_value_is_never_a_position_or_a_guess(states, value):
    net = bw.Network([bw.Node("B", states, [0.2, 0.3, 0.5])])
    with pytest.raises(bw.UnknownNameError, match="not a state of B"):
        net.most_likely({"B": value})


def test_a_misspelt_name_gets_the_nearest_and_harms_nothing():
    net = bw.Network([*(binary(f"Other{n}", 0.5) for n in range(20)), RAIN])
    for call in (
        lambda: net.query("Rian"),
        lambda: net.independent("Other1", "Rian"),
        lambda: net.markov_blanket("Rian"),
    ):
        with pytest.raises(bw.UnknownNameError, match="did you mean Rain"):
            call()
    assert net.query("Rain")["yes"] == pytest.approx(0.1)


def test_integer_states_keep_their_labels_beside_booleans():
    net = bw.Network([bw.Node("A", [True, False], 0.3), bw.Node("B", {0: 0.2, 1: 0.8}.keys(), iter([0.2, 0.8]))])
    assert str(net.marginals()["B"].round(9).to_dict()) == "{0: 0.2, 1: 0.8}"
    assert net.marginals()["A", True] == pytest.approx(0.3)


def test_evidence_means_the_same_to_every_call():
    net = chain()
    assert net.independent("A", "C", pd.Series({"B": "y"}))
    assert not net.independent("A", "C", {"B": None})
    assert net.do(pd.Series({"B": "y"})).query("C")["y"] == pytest.approx(0.7)
    with pytest.raises(bw.UnknownNameError):
        net.independent("A", "C", {"B": "zz"})
    with pytest.raises(bw.BayesworkError, match="not as a DataFrame"):
        net.query("A", pd.DataFrame({"B": ["y", "y"]}))


def test_a_number_falls_in_its_bin():
    net = bw.Network([bw.Node("Age", ["young", "old"], 0.25, cuts=[40])])
    assert [net.query("Age", {"Age": age})["young"] for age in (39.9, 40, "41", "young")] == [1, 0, 0, 1]


def test_nothing_that_the_caller_holds_can_change_a_network():
    rows = {"yes": [0.8, 0.2], "no": [0.1, 0.9]}
    net = traffic(rows)
    rows["yes"].reverse()
    net.to_pgmpy().get_cpds("Rain").values[:] = 0.5
    table = net.table("Rain")
    table.iloc[0, 0] = 1
    for _ in range(8):
        answer = net.query("Traffic")
        assert (answer.index.name, answer["yes"]) == ("Traffic", pytest.approx(0.17))
        answer.iloc[0], answer.index.name = 9, "changed"
    assert bw.Network(net.nodes).query("Traffic")["yes"] == pytest.approx(0.17)


def test_from_pgmpy_lines_parent_states_up_by_name():
    model = traffic({"yes": 0.8, "no": 0.1}).to_pgmpy()
    cpd = model.get_cpds("Traffic")
    cpd.state_names["Rain"].reverse()
    cpd.values = cpd.values[:, ::-1]
    assert bw.Network.from_pgmpy(model).query("Traffic")["yes"] == pytest.approx(0.17)
    cpd.state_names["Traffic"].append("maybe")
    with pytest.raises(bw.ModelError, match="does not fit the states of Traffic"):
        bw.Network.from_pgmpy(model)


def test_a_pickled_network_serves_many_threads():
    nodes = random_nodes(3, zeros=0)
    net, joint, target = pickle.loads(pickle.dumps(bw.Network(nodes))), worlds(nodes), nodes[0]
    queries = [random_findings(nodes[1:], seed, 2) for seed in range(300)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda given: net.query(target.name, given).iloc[0], queries))
    first = {target.name: target.states[0]}
    assert answers == pytest.approx([mass(joint, given, first) / mass(joint, given) for given in queries])


def test_the_cache_of_plans_is_bounded():
    net = bw.Network([binary(f"V{n}", 0.5) for n in range(40)])
    questions = [(x, {y: "y"}) for x in net.variables for y in net.variables]
    tracemalloc.start()
    try:
        sizes = []
        for half in (questions[:400], questions[400:]):
            for question in half:
                net.probability({question[0]: "y"}, question[1])
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[1] < 2 * sizes[0]


@pytest.mark.parametrize("side", [26, 36])
def test_a_wide_network_is_refused_and_can_be_estimated(side):
    net, corner = grid(side), f"{side - 1},{side - 1}"
    with pytest.raises(bw.TooLargeError, match="estimate"):
        net.query(corner)
    assert net.estimate(corner, samples=500, seed=0)["stderr"].max() < 0.05


def test_the_memory_limit_can_be_set():
    net = chain()
    net.memory_limit = 16
    with pytest.raises(bw.TooLargeError, match="memory_limit"):
        net.marginals()
    with pytest.raises(bw.BayesworkError, match="number of bytes"):
        net.memory_limit = "2GB"
    net.memory_limit = 1e6
    assert net.marginals()["B", "y"] == pytest.approx(0.41)


def test_bic_is_the_log_likelihood_less_half_of_ln_n_for_each_parameter():
    net = bw.example("traffic").network
    cases = pd.DataFrame({"Rain": ["yes", "no", "no"], "Traffic": ["yes", "no", "?!"], "Late": ["no", None, None]})
    expected = np.log([0.1 * 0.8 * 0.7, 0.9 * 0.9, 0.9]).sum() - 5 * np.log(3) / 2
    assert net.bic(cases, unknown="blank") == pytest.approx(expected)
    padded = pd.concat([cases, pd.DataFrame({"Rain": [None, " "], "Note": ["lost", "torn"]})], ignore_index=True)
    for weights in (None, [1, 1, 1, 5, 5]):
        assert net.bic(padded, unknown="blank", weights=weights) == pytest.approx(expected)
    with pytest.raises(bw.BayesworkError, match="at least one case"):
        net.bic(cases[:0])


PRICED = bw.Network(
    [RAIN, bw.Node("price", table={"yes": [0.3, 0.4, 0.3], "no": [0.1, 0.2, 0.7]}, parents="Rain", cuts=[-1, 1.5])]
)


def test_cuts_alone_name_their_bins():
    assert PRICED.states("price") == ["below -1", "-1 to 1.5", "1.5 or more"]
    assert PRICED.ask('P(price="-1 to 1.5")') == pytest.approx(0.22)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: PRICED.ask("P(price=1)"),
        lambda: PRICED.ask("P(price in {1, 7} | Rain)"),
        lambda: PRICED.ask("odds(price=1 or Rain)"),
        lambda: PRICED.ask("P(Rain | not price=1)"),
        lambda: PRICED.probability({"price": 1}),
        lambda: PRICED.probability({"price": [1]}),
        lambda: PRICED.explain({"price": 1}),
        lambda: PRICED.tornado({"price": 1}),
    ],
)
def test_one_number_does_not_get_the_probability_of_its_bin(attempt):
    with pytest.raises(bw.BayesworkError, match=r'price is discretised.*price="-1 to 1.5"'):
        attempt()


def test_a_number_stands_for_its_bin_as_evidence():
    assert PRICED.ask("P(Rain=yes | price=1)") == pytest.approx(0.04 / 0.22)
    assert PRICED.ask("P(Rain=yes | price in {1, -7})") == pytest.approx(0.07 / 0.34)
    assert PRICED.do({"price": 1}).ask("P(price<1.5)") == PRICED.ask("P(price<1.5 | do(price=1))") == 1


def test_a_range_off_the_cuts_is_told_how_to_get_others():
    with pytest.raises(bw.BayesworkError, match=r"bins=\{'price'"):
        PRICED.ask("P(price>0)")


def test_children_are_the_inverse_of_parents():
    net = PRICED.replace(bw.Decision("Buy", ["yes", "no"], sees="Rain"), bw.Utility("Joy", {"yes": 0, "no": 1}, "Rain"))
    assert (net.children("rain"), net.children("price")) == (["price", "Buy", "Joy"], [])
    with pytest.raises(bw.UnknownNameError, match="Snow"):
        net.children("Snow")
    assert bw.GaussianNetwork([bw.GaussianNode("A"), bw.GaussianNode("B", parents={"A": 1})]).children("A") == ["B"]


def test_removal_is_refused_where_a_decision_or_a_utility_needs_the_variable():
    net = PRICED.replace(bw.Decision("Buy", ["yes", "no"], sees="Rain"), bw.Utility("Joy", {"yes": 0, "no": 1}, "Buy"))
    for name, dependant in [("Rain", "Buy"), ("Buy", "Joy")]:
        with pytest.raises(bw.ModelError, match=f"{name} cannot be summed out of {dependant}"):
            net.remove(name)
    assert net.remove("Rain", "Joy", "Buy").ask("P(price<-1)") == pytest.approx(0.12)


@pytest.mark.parametrize("others", [[], [bw.Decision("Buy", ["yes", "no"])]])
def test_removal_keeps_the_sample_size_behind_a_child(others):
    cases = pd.DataFrame({"A": [*"aabb"] * 25, "B": [*"xxxy"] * 25})
    net = bw.learn(cases, [("A", "B")], smoothing=0).replace(*others).remove("A")
    assert net.update(pd.DataFrame({"B": ["y"] * 100})).ask("P(B=y)") == pytest.approx(125 / 200)


def test_reordering_keeps_the_sample_size():
    net = bw.learn(pd.DataFrame({"A": [*"aabb"] * 25, "B": [*"xxxy"] * 25}), [("A", "B")], smoothing=0)
    updated = net.reorder(["B", "A"]).update(pd.DataFrame({"A": "a", "B": ["y"] * 100}))
    assert updated.ask("P(A=a | B=y)") == pytest.approx(100 / 125)


def test_a_graph_without_cpts_loses_a_variable_too():
    graph = bw.Network([bw.Node("A"), bw.Node("B", parents="A"), bw.Node("C", parents="B")])
    assert graph.remove("B").edges == [("A", "C")]


def test_the_mean_for_each_case():
    net = PRICED.replace(PRICED.nodes[1].changed(typical=[-2, 0, 2]))
    means = net.mean("price", pd.DataFrame({"Rain": ["yes", "no", None], "price": 9}, index=[5, 6, 7]))
    assert means.name == "price"
    assert means.to_dict() == pytest.approx({5: 0, 6: 1.2, 7: 1.08})
    assert net.mean("price", pd.Series({"Rain": "no"})) == pytest.approx(1.2)


def test_a_notebook_shows_the_picture_and_any_doubt_about_the_fit():
    assert PRICED._repr_svg_() == PRICED.draw().to_svg()
    assert "no edges" in bw.learn(pd.DataFrame({"A": [*"aabb"], "B": [*"xyxy"]}))._repr_svg_()
    assert bw.Network(bw.Node(name) for name in range(500))._repr_svg_() is None
