"""CPTs given as noisy-ORs, rules, functions, DataFrames and joint distributions, and replacing nodes."""

import itertools
import math
import pickle
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import bayeswork as bw

YES_NO = ["yes", "no"]
CAUSES = [bw.Node("Bearing", ["fine", "worn", "broken"], [0.8, 0.15, 0.05]), bw.Node("Dry", [True, False], 0.1)]
VIBRATION = bw.NoisyOr("yes", {"Bearing": {"worn": 0.85, "broken": "99/100"}, "Dry": {True: 0.6}}, leak=0.02)
TRIP = bw.Rules([({"Dry": True}, "yes"), ({"Bearing": ["worn", "broken"]}, [0.9, 0.1])], otherwise="no")


def pump(table, states=YES_NO, parents=()):
    return bw.Network([*CAUSES, bw.Node("X", states, table, parents)])


def save_and_load(net, tmp_path):
    net.save(tmp_path / "net.toml")
    return bw.load(tmp_path / "net.toml")


@pytest.mark.parametrize("states", [YES_NO, YES_NO[::-1]])
def test_a_noisy_or_fails_only_if_every_cause_and_the_leak_do(states):
    table = pump(VIBRATION, states).table("X")
    for (bearing, dry), row in table.iterrows():
        fails = 0.98 * {"fine": 1, "worn": 0.15, "broken": 0.01}[bearing] * (0.4 if dry else 1)
        assert row.to_dict() == pytest.approx({"yes": 1 - fails, "no": fails})


def test_a_noisy_or_is_exact_in_fractions_and_keeps_tiny_chances():
    worked = pump(VIBRATION).explain("X", {"Bearing": "worn", "Dry": True}, exact=True)
    assert worked.result["no"] == Fraction(98, 100) * Fraction(15, 100) * Fraction(4, 10)
    tiny = pump(bw.NoisyOr("yes", {"Dry": {True: 1e-20}}, leak=1e-20))
    assert tiny.table("X")["yes"].tolist() == pytest.approx([2e-20, 1e-20], rel=1e-12, abs=0)


@pytest.mark.parametrize("seed", range(20))
def test_the_first_rule_that_fits_wins(seed):
    rng, sizes = random.Random(seed), {"A": 2, "B": 3, "C": 4}
    rules = []
    for n in range(3):
        names = rng.sample(list(sizes), rng.randint(1, 3))
        rules.append(({name: rng.sample(range(sizes[name]), rng.randint(1, 2)) for name in names}, n))
    expected = {}
    for states in itertools.product(*map(range, sizes.values())):
        case = dict(zip(sizes, states, strict=True))
        expected[states] = next((n for when, n in rules if all(case[name] in when[name] for name in when)), 3)
    nodes = [bw.Node(name, range(size), np.full(size, 1 / size)) for name, size in sizes.items()]
    nodes.append(bw.Node("X", range(4), bw.Rules(rules, otherwise=3), list(sizes)))
    if {0, 1, 2} <= set(expected.values()):
        assert bw.Network(nodes).table("X").idxmax(axis=1).to_dict() == expected
    else:
        with pytest.raises(bw.ModelError, match="can never fire"):
            bw.Network(nodes)


def test_a_function_is_kept_as_its_rows():
    outcome = {"value": "yes"}
    net = pump(lambda bearing, dry: outcome["value"] if dry else [0.25, 0.75], parents=["Bearing", "Dry"])
    outcome["value"] = "no"
    for copy in (bw.Network(net.nodes), pickle.loads(pickle.dumps(net))):
        assert copy.probability({"X": "yes"}) == pytest.approx(0.1 + 0.9 * 0.25)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (bw.Rules([({"Dry": True}, "yes"), ({"Dry": True, "Bearing": "worn"}, "no")], "no"), "Rule 2 of X can never"),
        (bw.Rules([({"Bearing": ["fine", "worn"]}, "yes")]), "X given Bearing=broken: no rule covers it"),
        (bw.Rules([({"Bearing": []}, "yes")], "no"), "Rule 1 of X can never fire: its conditions allow no state"),
        (bw.Rules([({"Bearing": "warn"}, "yes")], "no"), "'warn' is not a state of Bearing"),
        (bw.Rules([({"Bearing": "worn"}, "yse")], "no"), "Rule 1 of X: 'yse' is not a state of X"),
        (bw.Rules([({"Bearing": "worn"}, 0.9)], "no"), "a state, or a whole row"),
        (bw.Rules([({"Bearing": "worn"}, [0.9, 0.2])], "no"), "X given Bearing=worn sums to 1.1"),
        (bw.Rules([({"Baering": "worn"}, "yes")], "no"), "'Baering' is not a variable"),
        (bw.NoisyOr("yes", {"Bearing": {"warn": 0.5}}), "'warn' is not a state of Bearing"),
        (bw.NoisyOr("on", {"Bearing": {"worn": 0.5}}), "'on' is not a state of X"),
        (bw.NoisyOr("yes", {"Bearing": {"worn": 85}}), "Bearing=worn of X holds 85"),
        (bw.NoisyOr("yes", {"Bearing": {"worn": 0.5}}, leak=math.nan), "leak of X holds nan"),
    ],
)
def test_mistakes_are_named(table, message):
    with pytest.raises(bw.ModelError, match=message):
        pump(table)


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda dry: 1.0, "a state, or a whole row"), (lambda dry: None, "gives None"), (lambda: 1, "TypeError")],
)
def test_a_function_that_gives_no_state_is_named(function, message):
    with pytest.raises(bw.ModelError, match=f"X given Dry=True.*{message}"):
        pump(function, [False, True], ["Dry"])


@pytest.mark.parametrize("table", [VIBRATION, TRIP])
def test_short_tables_stay_short_in_toml(table, tmp_path):
    net = pump(table)
    back = save_and_load(net, tmp_path)
    assert type(back.nodes[-1].table) is type(table)
    pd.testing.assert_frame_equal(back.table("X"), net.table("X"))


def test_short_tables_are_typed_in_toml(tmp_path):
    (tmp_path / "typed.toml").write_text("""
        [nodes.Dry]
        states = [true, false]
        table = 0.1
        counts = 40
        [nodes.Noise]
        states = ["yes", "no"]
        noisy_or = { state = "yes", causes = { Dry = { true = 0.5 } }, leak = 0.2 }
        [nodes.Stop]
        kind = "decision"
        states = ["yes", "no"]
        sees = ["Noise"]
        [nodes.Cost]
        kind = "utility"
        rules = [{ when = { Stop = "yes" }, then = -5 }, { when = { Dry = true }, then = "-100/3" }]
        otherwise = 0
    """)
    for net in (bw.load(tmp_path / "typed.toml"), save_and_load(bw.load(tmp_path / "typed.toml"), tmp_path)):
        assert net.probability({"Noise": "yes"}) == pytest.approx(0.1 * 0.6 + 0.9 * 0.2)
        assert net.table("Cost")["utility"].tolist() == pytest.approx([-5, -5, -100 / 3, 0])
        assert net.edges == [("Dry", "Noise"), ("Noise", "Stop"), ("Stop", "Cost"), ("Dry", "Cost")]
        assert net.nodes[0].counts == 40


def test_counts_and_typical_numbers_survive_a_save(tmp_path):
    age = bw.Node("Age", ["young", "old"], 0.6, cuts=[40], typical=[28.5, 61], counts=12, learnt=True)
    ill = bw.Node("Ill", YES_NO, {"young": 0.1, "old": 0.3}, "Age", counts={"old": 5, "young": 7})
    age, ill = save_and_load(bw.Network([age, ill]), tmp_path).nodes
    assert (age.typical, age.counts, age.learnt, ill.counts.tolist(), ill.learnt) == (
        (28.5, 61),
        12,
        True,
        [7, 5],
        False,
    )


def test_a_network_never_changes():
    rows, array = {"yes": [0.8, 0.2], "no": [0.1, 0.9]}, np.array([0.5, 0.5])
    net = bw.Network([bw.Node("A", YES_NO, array), bw.Node("B", YES_NO, rows, "A")])
    rows["yes"][0] = array[0] = 0.3
    for node in [*net.nodes, *pickle.loads(pickle.dumps(net)).nodes]:
        with pytest.raises((TypeError, ValueError)):
            node.table["yes" if node.parents else 0] = 0.3
        with pytest.raises(AttributeError):
            node.table = 0.3
    assert net.do({"A": "yes"}).query("B")["yes"] == net.query("B", {"A": "yes"})["yes"] == pytest.approx(0.8)


@pytest.mark.parametrize("name", ["Bearing", "X"])
def test_a_node_takes_the_table_that_a_network_gives(name):
    net = pump(VIBRATION)
    shuffled = net.table(name).iloc[::-1, ::-1]
    pd.testing.assert_frame_equal(net.replace(bw.Node(name, net.states(name), shuffled)).table(name), net.table(name))


def test_a_labelled_table_is_matched_to_its_parents_by_name():
    net = pump(VIBRATION)
    swapped = net.replace(bw.Node("X", YES_NO, net.table("X"), ["Dry", "Bearing"]))
    assert swapped.probability({"X": "yes"}, {"Bearing": "worn", "Dry": False}) == pytest.approx(1 - 0.98 * 0.15)
    with pytest.raises(bw.ModelError, match="Dry"):
        bw.Node("X", YES_NO, pump({True: 0.1, False: 0.2}, parents="Dry").table("X"), "Wet")


def test_replace_keeps_a_child_true_to_reordered_states():
    child = bw.Node("B", YES_NO, np.array([[0.8, 0.2], [0.1, 0.9]]), "A", counts=np.array([3, 4]))
    net = bw.Network([bw.Node("A", YES_NO, 0.5), child])
    edited = net.replace(bw.Node("A", ["no", "yes"], [0.9, 0.1]), bw.Node("C", YES_NO, 0.5))
    assert edited.probability({"B": "yes"}) == pytest.approx(0.1 * 0.8 + 0.9 * 0.1)
    assert (edited.variables, edited.nodes[1].counts.tolist(), net.states("A")) == (["A", "B", "C"], [4, 3], YES_NO)
    with pytest.raises(bw.ModelError, match="B has no rows for A=maybe"):
        net.replace(bw.Node("A", ["yes", "maybe"], 0.5))


@pytest.mark.parametrize("seed", range(10))
def test_a_network_from_a_joint_table_has_that_joint(seed):
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product([["a", "b"], [3, 1, 2], [True, False]], names=["X", "Y", "Z"])
    joint = pd.Series(rng.random(12) * (rng.random(12) < 0.7), index)
    joint /= joint.sum()
    net = bw.Network.from_joint(joint[joint > 0].sample(frac=1, random_state=seed))
    assert net.query(["X", "Y", "Z"]).reindex(index, fill_value=0).tolist() == pytest.approx(joint.tolist())


def test_a_joint_table_in_toml_shows_its_independence(tmp_path):
    chances = [0.108, 0.012, 0.016, 0.064, 0.072, 0.008, 0.144, 0.576]
    rows = [[*states, chance] for states, chance in zip(itertools.product(YES_NO, repeat=3), chances, strict=True)]
    (tmp_path / "joint.toml").write_text(f"[joint]\nvariables = ['Toothache', 'Cavity', 'Catch']\ntable = {rows}")
    net = bw.load(tmp_path / "joint.toml")
    assert net.probability({"Cavity": "yes"}, {"Toothache": "yes"}) == pytest.approx(0.6)
    assert net.independent("Toothache", "Catch", "Cavity")


def test_a_joint_table_must_sum_to_one():
    with pytest.raises(bw.ModelError, match=r"sums to 0\.9"):
        bw.Network.from_joint(pd.Series([0.4, 0.5], pd.Index(YES_NO, name="A")))


def test_only_what_depends_on_an_open_decision_is_refused():
    wet = bw.Node("Wet", YES_NO, lambda rain, walk: "yes" if rain == walk == "yes" else "no", ["Rain", "Walk"])
    cold = bw.Node("Cold", YES_NO, {"yes": 0.5, "no": 0.1}, "Wet")
    net = bw.Network([bw.Node("Rain", YES_NO, 0.3), bw.Decision("Walk", YES_NO, sees="Rain"), wet, cold])
    assert net.probability({"Rain": "yes"}) == pytest.approx(0.3)
    assert net.probability({"Rain": "yes", "Wet": "yes"}, {"Walk": "yes"}) == pytest.approx(0.3)
    assert net.query(["Wet", "Walk"], {"Walk": "yes"}).tolist() == pytest.approx([0.3, 0, 0.7, 0])
    assert net.probability({"Walk": "yes"}, {"Walk": "yes"}) == 1
    assert net.probability({"Cold": "yes"}, {"Wet": "yes"}) == pytest.approx(0.5)
    assert net.log_likelihood(pd.DataFrame({"Walk": ["yes"], "Wet": ["yes"]})).item() == pytest.approx(math.log(0.3))
    cases = pd.DataFrame({"Walk": ["yes", None]})
    refused = [lambda: net.query("Wet"), lambda: net.query("Rain", {"Wet": "no"}), net.marginals, net.most_likely]
    for call in [*refused, lambda: net.sample(1), lambda: net.estimate("Cold"), lambda: net.predict(cases, "Wet")]:
        with pytest.raises(bw.ModelError, match="open decision: Walk"):
            call()


@pytest.mark.parametrize("value", [math.inf, "inf", True, np.True_])
def test_what_is_no_finite_number_falls_in_no_bin(value):
    with pytest.raises(bw.UnknownNameError):
        bw.Network([bw.Node("Dose", ["low", "high"], 0.5, cuts=[0.7])]).query("Dose", {"Dose": value})


def test_a_float32_at_a_cut_is_in_the_bin_above():
    net = bw.Network([bw.Node("Dose", ["low", "high"], 0.5, cuts=[0.7])])
    assert net.query("Dose", {"Dose": np.float32(0.7)})["high"] == 1


def test_marginals_tell_true_from_one():
    beliefs = bw.Network([bw.Node("A", [True, False], 0.2), bw.Node("B", [0, 1, 2], [0.1, 0.3, 0.6])]).marginals()
    assert [repr(state) for _, state in beliefs.index] == ["True", "False", "0", "1", "2"]
    assert [beliefs["A"][True], beliefs["B"].loc[1]] == pytest.approx([0.2, 0.3])
    assert [beliefs["A", True], beliefs["B", 1], pickle.loads(pickle.dumps(beliefs))["B", 0]] == pytest.approx(
        [0.2, 0.3, 0.1]
    )
    assert list(map(repr, beliefs["A"].index)) == ["True", "False"]


def test_a_table_that_a_network_gives_supplies_states_and_parents():
    net = pump(TRIP, ["no", "yes"])
    for name in ("X", "Dry"):
        pd.testing.assert_frame_equal(net.replace(bw.Node(name, table=net.table(name))).table(name), net.table(name))


def test_a_utility_takes_a_payoff_matrix_or_a_labelled_series():
    matrix = pd.DataFrame({False: [1, 2, 3], True: [4, 5, 6]}, pd.Index(["fine", "worn", "broken"], name="Bearing"))
    net = bw.Network([*CAUSES, bw.Utility("Both", matrix.rename_axis(columns="Dry")), bw.Utility("One", matrix[True])])
    assert net.table("Both")["utility"].tolist() == [4, 1, 5, 2, 6, 3]
    assert net.table("One")["utility"].to_dict() == {"fine": 4, "worn": 5, "broken": 6}


@pytest.mark.parametrize("states", [["True", "False"], ["yes", "no"], ["YES", "NO"], [True, False]])
def test_a_function_takes_the_words_no_and_false_as_false(states):
    causes = [bw.Node("A", states, 0.2), bw.Node("B", states, 0.5)]
    either = bw.Node("Either", states, lambda a, b: a or b, ["A", "B"])
    net = bw.Network([*causes, either, bw.Utility("Loss", lambda either: -100 if either else 0, "Either")])
    assert net.ask("meu") == pytest.approx(-100 * (1 - 0.8 * 0.5))


def test_a_function_cannot_take_another_word_as_true():
    with pytest.raises(bw.ModelError, match="'fine' is neither true nor false"):
        pump(lambda bearing: "yes" if bearing else "no", parents="Bearing")


@pytest.mark.parametrize(
    ("states", "true"), [(["no", "Yes"], "Yes"), (["t", "f"], "t"), ([True, False], True), ([0, 1], 1)]
)
def test_a_bare_cause_is_its_parents_true_state(states, true, tmp_path):
    net = bw.Network([bw.Node("A", states, 0.5), bw.Node("B", ["yes", "no"], bw.NoisyOr("yes", {"A": 0.8}))])
    net.save(tmp_path / "net.toml")
    assert bw.load(tmp_path / "net.toml").probability({"B": "yes"}, {"A": true}) == pytest.approx(0.8)
    assert net.ask("P(B=yes)") == pytest.approx(0.4)


def test_a_bare_cause_needs_a_parent_with_a_true_state():
    with pytest.raises(bw.ModelError, match=r"must name its state, as in \{'A': \{'good': 0.8\}\}"):
        bw.Network([bw.Node("A", ["good", "worn"], 0.5), bw.Node("B", ["yes", "no"], bw.NoisyOr("yes", {"A": 0.8}))])


@pytest.mark.parametrize(
    "table", [lambda a: a == "yes", lambda a: np.bool_(a == "yes"), bw.Rules([({"A": "yes"}, True)], False)]
)
def test_a_truth_value_names_a_state_of_a_yes_no_node(table):
    net = bw.Network([bw.Node("A", ["yes", "no"], 0.3), bw.Node("B", ["no", "yes"], table, "A")])
    assert net.ask("P(B=yes)") == pytest.approx(0.3)


def test_too_many_causes_are_told_to_group():
    causes = [bw.Node(f"C{n}", ["yes", "no"], 0.1) for n in range(25)]
    with pytest.raises(bw.TooLargeError, match="Group the causes"):
        bw.Network([*causes, bw.Node("E", ["yes", "no"], bw.NoisyOr("yes", {cause.name: 0.5 for cause in causes}))])
