"""Elimination, enumeration and Bayes' rule: the lectures' tables, and agreement with brute force."""

import itertools
import math
import pickle
import random
from decimal import Decimal
from fractions import Fraction

import pytest
from brute_force import mass, random_findings, random_nodes, worlds
from pandas.testing import assert_series_equal

import bayeswork as bw

METHODS = ["elimination", "enumeration", "bayes", "junction-tree"]
YES_NO = ["yes", "no"]


@pytest.fixture(scope="module")
def traffic():
    return bw.example("traffic").network


def columns(working):
    """The last column of every table, in the order shown."""
    return [[row[-1] for row in table.rows] for step in working.steps for table in step.tables]


def assert_in_order(working, *expected):
    remaining = iter(columns(working))
    for numbers in expected:
        assert any(found == pytest.approx(numbers) for found in remaining), numbers


def column_named(working, heading):
    [*_, table] = (t for step in working.steps for t in step.tables if getattr(t.columns[-1], "parts", 0) == (heading,))
    return [row[-1] for row in table.rows]


def test_traffic_has_the_lectures_tables_in_the_lectures_order(traffic):
    assert_in_order(
        traffic.explain("Late"),
        *([0.1, 0.9], [0.8, 0.2, 0.1, 0.9], [0.3, 0.7, 0.1, 0.9]),
        *([0.08, 0.02, 0.09, 0.81], [0.17, 0.83], [0.051, 0.119, 0.083, 0.747], [0.134, 0.866]),
    )
    given_rain = traffic.explain("Late", {"Rain": "yes"})
    assert_in_order(given_rain, [0.1], [0.8, 0.2], [0.3, 0.7, 0.1, 0.9], [0.026, 0.074], [0.26, 0.74])


def test_fire_alarm_eliminates_barren_and_observed_variables_in_view():
    order = ["Smoke", "Fire", "Leaving", "Alarm"]
    working = bw.example("fire-alarm").network.explain("Tampering", {"Leaving": "yes"}, order=[*order, "Tampering"])
    assert working.order == order
    assert_in_order(
        working,
        *([1, 0], [1, 1], [0.8465, 0.1535, 0.009999, 0.990001], [0.88, 0.001], [0.7450735, 0.009789121]),
        *([0.01490147, 0.00959333858], [0.6083521719, 0.3916478281]),
    )
    assert "δ(Leaving=yes)" in str(working)
    assert "Leave out Report" in str(working)


def test_factors_can_be_looked_up(traffic):
    working = traffic.explain("Late", order=["Rain"], exact=True)
    assert working.joined("Rain").entry({"Traffic": "yes", "rain": "no"}) == Fraction(9, 100)
    assert working.summed("Rain").entry({"Traffic": "no"}) == Fraction(83, 100)
    with pytest.raises(bw.BayesworkError, match="a state for each of: Rain, Traffic"):
        working.joined("Rain").entry({"Rain": "yes"})
    with pytest.raises(bw.BayesworkError, match="Late is not eliminated"):
        working.summed("Late")


def test_the_order_sets_the_cost(traffic):
    def cost(order):
        return traffic.explain("Late", order=order).steps[-2].tables[0].rows

    assert cost(["Rain", "Traffic"]) == (("Elimination", 4 + 4, 2 + 2, 4), ("Enumeration", 2 * 8, 8 - 2, 8))
    assert cost(["Traffic", "Rain"])[0] == ("Elimination", 8 + 4, 4 + 2, 8)


def test_pruning_is_explained_and_a_scaled_total_is_not_called_a_probability(traffic):
    text = str(traffic.explain("Late", {"Traffic": "yes"}))
    assert "Leave out the tables of Rain and Traffic" in text
    assert "Z = 0.3 + 0.7 = 1" in text
    assert "P(Traffic=yes) =" not in text


def test_enumeration_writes_out_every_term(traffic):
    working = traffic.explain("Late", method="enumeration")
    assert_in_order(working, [0.024, 0.002, 0.027, 0.081, 0.056, 0.018, 0.063, 0.729], [0.134, 0.866])
    assert "P(Late) = Σ_{Rain, Traffic} P(Rain) × P(Traffic | Rain) × P(Late | Traffic)" in str(working)
    assert "0.1 × 0.8 × 0.3" in str(working)


def test_bayes_rule_on_the_candy_bowls():
    working = bw.example("candy-bowls").network.explain("Bowl", {"Sweet": "fruit"}, "bayes", exact=True)
    titles = [step.title for step in working.steps[1:]]
    assert titles == ["Prior", "Likelihood", "Multiply", "Total probability", "Posterior"]
    expected = [["1/2", "1/2"], ["3/4", "1/2"], ["3/8", "1/4"], ["3/5", "2/5"]]
    assert columns(working) == [list(map(Fraction, column)) for column in expected]
    assert "P(Sweet=fruit) = 3/8 + 1/4 = 5/8" in str(working)


def test_a_hypothesis_with_no_prior_keeps_its_likelihood():
    net = bw.Network([bw.Node("H", YES_NO, 0), bw.Node("E", YES_NO, {"yes": 0.9, "no": 0.2}, ["H"])])
    assert column_named(net.explain("H", {"E": "yes"}, "bayes"), "P(E=yes | H)") == pytest.approx([0.9, 0.2])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(40))
def test_the_tables_shown_reach_the_brute_force_answer(method, seed):
    rng, nodes = random.Random(seed), random_nodes(seed, size=5)
    net, joint, exact = bw.Network(nodes), worlds(nodes), seed % 3 == 0
    targets = rng.sample(nodes, rng.randint(1, 3))
    names = [node.name for node in targets]
    given = random_findings(nodes, seed + 1, rng.randint(0, 3))
    if seed % 2:
        soft = rng.choice(nodes)
        given[soft.name] = {state: rng.choice([0.25, 1, 30]) for state in soft.states}
    order = None if method == "bayes" else [n.name for n in rng.sample(nodes, seed % 4) if n not in targets]
    if mass(joint, given) == 0:
        with pytest.raises(bw.ImpossibleEvidenceError):
            net.explain(names, given, method, order, exact)
        return
    working = net.explain(names, given, method, order, exact)
    events = [dict(zip(names, key, strict=True)) for key in itertools.product(*(node.states for node in targets))]
    expected = [mass(joint, given, event) / mass(joint, given) for event in events]
    assert column_named(working, working.title.partition(" by ")[0]) == pytest.approx(expected)
    assert_series_equal(working.result.astype(float), net.query(names, given))
    assert all(isinstance(value, Fraction) == exact for value in working.result)
    for formula in (formula for step in working.steps for formula in step.formulas):
        if given and formula.parts[0] == f"P({working.title.partition(' | ')[2].partition(') by ')[0]})":
            scale = max(1, *given[soft.name].values()) if seed % 2 else 1
            assert formula.parts[-1] == pytest.approx(mass(joint, given) / scale)
    if exact:
        assert not any(isinstance(cell, float) for column in columns(working) for cell in column)
    assert "nan" not in str(working).split()


@pytest.fixture(scope="module")
def many_findings():
    """Each pair of findings cancels, so only the last one moves the prior."""
    rows = [{"yes": 0.01, "no": 0.02}, {"yes": 0.02, "no": 0.01}]
    children = [bw.Node(f"F{number}", YES_NO, rows[number % 2], ["Class"]) for number in range(2001)]
    return bw.Network([bw.Node("Class", YES_NO, 0.5), *children]), {child.name: "yes" for child in children}


@pytest.mark.parametrize("method", METHODS)
def test_2000_findings_neither_underflow_nor_flood(many_findings, method):
    net, given = many_findings
    working = net.explain("Class", given, method)
    assert column_named(working, "P(Class | e)") == pytest.approx([1 / 3, 2 / 3])
    joint = column_named(working, "P(Class, e)")[0]
    assert float(joint / (Decimal("0.005") * Decimal("0.0002") ** 1000)) == pytest.approx(1)
    assert len(str(working)) < 40_000
    assert "more" in str(working)


def test_fractions_too_long_to_read_are_exact_but_shown_rounded(many_findings):
    net, given = many_findings
    working = net.explain("Class", given, exact=True)
    assert list(working.result) == [Fraction(1, 3), Fraction(2, 3)]
    assert "≈5.358e-3702" in str(working)


@pytest.mark.parametrize("method", METHODS)
def test_impossible_evidence_is_refused_even_if_it_has_no_bearing(method):
    net = bw.Network([bw.Node("A", YES_NO, 0.3), bw.Node("B", YES_NO, 0)])
    with pytest.raises(bw.ImpossibleEvidenceError, match="B=yes"):
        net.explain("A", {"B": "yes"}, method)


def star(n_children):
    children = [bw.Node(f"F{number}", YES_NO, {"yes": 0.3, "no": 0.6}, ["Hub"]) for number in range(n_children)]
    return bw.Network([bw.Node("Hub", YES_NO, 0.5), *children]), [child.name for child in children]


@pytest.mark.parametrize("method", ["elimination", "enumeration", "junction-tree"])
@pytest.mark.parametrize(("n_children", "exact"), [(22, True), (35, False), (70, False)])
def test_a_ruinous_order_is_refused_before_it_runs(method, n_children, exact):
    net, children = star(n_children)
    with pytest.raises(bw.TooLargeError):
        net.explain("F0", method=method, order=["Hub", *children[1:]], exact=exact)


def test_the_networks_memory_limit_applies():
    net, children = star(12)
    net.memory_limit = 50_000
    assert net.explain("F0").result["yes"] == pytest.approx(0.45)
    with pytest.raises(bw.TooLargeError, match="memory_limit"):
        net.explain("F0", order=["Hub", *children[1:]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "not a method; choose from elimination"),
        ({"order": ["Rian"]}, "'Rian' is not a variable"),
        ({"order": ["Late", "Rain"]}, "Late is a target"),
        ({"order": ["Rain"], "method": "bayes"}, "order has no effect"),
        ({"messages": [(1, 2)]}, "applies to junction-tree"),
    ],
)
def test_bad_options_are_named(traffic, options, message):
    with pytest.raises(bw.BayesworkError, match=message):
        traffic.explain("Late", **options)


def test_a_graph_without_tables_is_refused():
    with pytest.raises(bw.ModelError, match="graph questions only"):
        bw.Network([bw.Node("A", YES_NO)]).explain("A")


@pytest.mark.parametrize("method", METHODS)
def test_a_solution_can_be_pickled(traffic, method):
    working = traffic.explain("Rain", {"Late": "yes"}, method)
    assert str(pickle.loads(pickle.dumps(working))) == str(working)


def test_a_pickled_solution_still_looks_up_probabilities(traffic):
    working = pickle.loads(pickle.dumps(traffic.explain("Late")))
    assert math.isclose(working.summed("Rain").entry({"Traffic": "yes"}), 0.17)
