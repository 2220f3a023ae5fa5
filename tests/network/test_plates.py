"""Plates, against the same networks typed copy by copy."""

import pickle

import pandas as pd
import pytest
from scipy import stats

import bayeswork as bw
from bayeswork.check.cross_check import CrossCheck

YES_NO = ["yes", "no"]
TABLES = {
    "rows": lambda parent: {"yes": 0.9, "no": 0.2},
    "function": lambda parent: lambda state: [0.9, 0.1] if state else [0.2, 0.8],
    "rules": lambda parent: bw.Rules([({parent: "yes"}, [0.9, 0.1])], otherwise=[0.2, 0.8]),
    "noisy-or": lambda parent: bw.NoisyOr("yes", {parent: 0.875}, leak=0.2),
}


def build(table=TABLES["rows"], heads=0.8):
    toss = bw.Node("Toss", YES_NO, {"yes": heads, "no": 0.5}, "Bent", repeats=3)
    return bw.Network([bw.Node("Bent", YES_NO, 0.3), toss, bw.Node("Call", YES_NO, table("Toss"), "Toss", repeats=3)])


@pytest.fixture(scope="module")
def by_hand():
    nodes = [bw.Node("Bent", YES_NO, 0.3)]
    nodes += [bw.Node(f"Toss[{i}]", YES_NO, {"yes": 0.8, "no": 0.5}, "Bent") for i in (1, 2, 3)]
    nodes += [bw.Node(f"Call[{i}]", YES_NO, {"yes": 0.9, "no": 0.2}, f"Toss[{i}]") for i in (1, 2, 3)]
    return bw.Network(nodes)


@pytest.mark.parametrize("form", TABLES)
def test_a_plate_equals_its_copies_and_is_saved_as_typed(by_hand, tmp_path, form):
    net = pickle.loads(pickle.dumps(build(TABLES[form])))
    assert (net.variables, net.edges) == (by_hand.variables, by_hand.edges)
    assert net.children("Toss[2]") == ["Call[2]"] and net.parents("Call") == ["Toss"]
    assert list(net.sample(2, seed=0)) == by_hand.variables
    net.save(tmp_path / "net.toml")
    assert "[1]" not in (tmp_path / "net.toml").read_text()
    assert [node.repeats for node in bw.load(tmp_path / "net.toml").nodes] == [None, 3, 3]
    check, question = CrossCheck({"network": "net.toml"}, tmp_path), "P(Toss[3]=yes | Call[1]=yes, Call[3]=no)"
    answer = check.answer(question)
    assert [answer.computed, answer.library] == pytest.approx([by_hand.ask(question)] * 2)
    assert net.explain(question, exact=True).result == by_hand.explain(question, exact=True).result
    assert net.n_parameters == check.answer("parameters").library == 5


def test_an_intervention_sets_one_copy_and_leaves_the_others_tied(by_hand, tmp_path):
    build().do({"Toss[2]": "no"}).save(tmp_path / "net.toml")
    net = bw.load(tmp_path / "net.toml")
    pd.testing.assert_series_equal(net.marginals(), by_hand.do({"Toss[2]": "no"}).marginals())
    assert CrossCheck({"network": "net.toml"}, tmp_path).answer("P(Call[2]=yes)").library == pytest.approx(0.2)
    edited = net.replace(bw.Node("Toss", YES_NO, 0.25, repeats=3))
    assert [edited.ask(f"P(Toss[{i}]=yes)") for i in (1, 2, 3)] == pytest.approx([0.25, 0, 0.25])


def test_edits_keep_a_plate():
    net = build()
    cpt = net.table("Call")
    cpt.loc["no"] = [0.9, 0.1]
    assert net.replace(bw.Node("Call", table=cpt, repeats=3)).ask("P(Call[3]=yes)") == pytest.approx(0.9)
    assert [node.repeats for node in net.remove("Call").nodes] == [None, 3]
    bet = bw.Utility("Prize", bw.Rules([({"Bet": "yes", "Toss[2]": "yes"}, 1)], otherwise=0))
    solved = net.replace(bw.Decision("Bet", YES_NO), bet).solve()
    assert solved.utility == pytest.approx(0.59) and solved.network.nodes[1].repeats == 3


def test_a_derivative_moves_every_copy():
    event, given = {"Bent": "yes"}, {"Call[1]": "yes", "Call[2]": "yes", "Toss[3]": "no"}
    report = build().sensitivity(event, given).set_index(["variable", "state", "given"])
    low, high = (build(heads=0.8 + step).probability(event, given) for step in (-1e-6, 1e-6))
    assert report["derivative"]["Toss", "yes", "Bent=yes"] == pytest.approx((high - low) / 2e-6, rel=1e-6)


def test_a_learnt_node_can_be_repeated_and_stays_unsettled(by_hand):
    cases = by_hand.sample(300, seed=0)[["Toss[1]", "Call[1]"]].set_axis(["A", "B"], axis="columns")
    learnt = bw.learn(cases)
    [(parent, child)] = learnt.unsettled
    net = learnt.replace(*(node.changed(repeats=2) for node in learnt.nodes if node.name == child))
    assert net.unsettled == [(parent, f"{child}[1]"), (parent, f"{child}[2]")]
    assert "2 repeats" in net.draw().dot


def test_an_update_pools_the_copies_and_an_interval_draws_their_table_once():
    net = bw.Network([bw.Node("Toss", YES_NO, 0.5, repeats=3)])
    cases = pd.DataFrame({"Toss[1]": ["yes"] * 10, "Toss[2]": ["yes"] * 4 + ["no"] * 6})
    updated = net.update(cases, experience=10)
    assert updated.ask("P(Toss[3]=yes)") == pytest.approx((5 + 14) / 30) and updated.nodes[0].counts == 30
    assert updated.interval("P(Toss[3]=yes)") == pytest.approx(stats.beta(19, 11).ppf([0.025, 0.975]), abs=0.02)
    assert updated.interval("P(Toss[1]=yes) - P(Toss[2]=yes)") == pytest.approx((0, 0))


def test_em_on_a_plate_equals_em_on_its_stacked_copies():
    nodes = [bw.Node("Toss", YES_NO, 0.4), bw.Node("Call", YES_NO, TABLES["noisy-or"]("Toss"), "Toss")]
    stacked = pd.DataFrame({"Toss": ["yes", None, "no", None] * 3, "Call": ["yes", "yes", "no"] * 4})
    wide = pd.concat(
        [stacked[6 * i : 6 * i + 6].reset_index(drop=True).add_suffix(f"[{i + 1}]") for i in (0, 1)], axis=1
    )
    updated = bw.Network([node.changed(repeats=2) for node in nodes]).update(wide)
    for name in ("Toss", "Call"):
        pd.testing.assert_frame_equal(updated.table(name), bw.Network(nodes).update(stacked).table(name), rtol=1e-4)


@pytest.mark.parametrize(
    "untie",
    [
        lambda net, cases, folder: bw.learn(cases, net),
        lambda net, cases, folder: net.tornado({"Bent": "yes"}),
        lambda net, cases, folder: net.remove("Bent"),
        lambda net, cases, folder: net.remove("Call[2]"),
        lambda net, cases, folder: net.reorder(net.variables[::-1]),
        lambda net, cases, folder: net.save(folder / "net.bif"),
        lambda net, cases, folder: bw.TemporalNetwork(net.nodes),
    ],
)
def test_nothing_unties_a_plate_silently(tmp_path, untie):
    net = build()
    with pytest.raises(bw.BayesworkError, match="share one"):
        untie(net, net.sample(20, seed=0), tmp_path)


@pytest.mark.parametrize(
    ("build_node", "message"),
    [
        (lambda: bw.Node("X", repeats=0), "whole number"),
        (lambda: bw.Node("X", repeats=10_001), "at most 10,000"),
        (lambda: bw.Node("X", parents="Toss"), "needs repeats=3 too"),
        (lambda: bw.Node("X", parents="Toss", repeats=2), "needs repeats=3 too"),
        (lambda: bw.Node("X", parents="X", repeats=2), "cycle"),
        (lambda: bw.Node("Toss[2]", [0, 1], 0.5), "takes the place of a copy"),
    ],
)
def test_a_bad_plate_is_refused(build_node, message):
    with pytest.raises(bw.BayesworkError, match=message):
        bw.Network([*build().nodes, build_node()])


def test_a_plate_is_one_box_whose_copies_show_once_they_differ():
    folded, unrolled = build().draw({"Bent": "yes"}).dot, build().draw({"Call[2]": "yes"}).dot
    assert folded.count("subgraph cluster") == unrolled.count("subgraph cluster") == 1
    assert "3 repeats" in folded and "Toss[1]" not in folded and "80.0%" in folded
    assert "3 repeats" in unrolled and "Toss[3]" in unrolled


def test_a_gaussian_plate(tmp_path):
    reading = bw.GaussianNode("X", sd=2, parents={"mu": 1}, shifts={"Faulty": {"yes": 5}}, repeats=4)
    nodes = [reading, bw.GaussianNode("mu", 10, 2), bw.Node("Faulty", YES_NO, 0.1, repeats=4)]
    bw.MixedNetwork(nodes).do({"X[4]": 0}).save(tmp_path / "net.toml")
    question = "mean(mu | X[1]=12, X[2]=19, Faulty[1]=no, Faulty[2]=yes)"
    answer = CrossCheck({"network": "net.toml"}, tmp_path).answer(question)
    assert [answer.computed, answer.library] == pytest.approx([(10 + 12 + 14) / 3] * 2)
    net = bw.MixedNetwork(nodes)
    assert net.n_parameters == 4 + 2 + 1 and "4 repeats" in net.draw({"mu": 3}).dot
    with pytest.raises(bw.ModelError, match="share one"):
        bw.learn(net.sample(20, seed=0), net)
