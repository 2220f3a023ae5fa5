"""Events, interventions and the other forms, against enumeration."""

import math
import pickle
import random

import pytest
from brute_force import mass, random_findings, random_nodes, worlds
from random_questions import random_question

import bayeswork as bw


@pytest.mark.parametrize("seed", range(25))
def test_events_equal_enumeration(seed):
    nodes, text, expected = random_question(seed)
    net = bw.Network(nodes)
    if expected is None:
        with pytest.raises(bw.ImpossibleEvidenceError):
            net.ask(text)
    else:
        assert net.ask(text) == pytest.approx(expected)
        assert net.explain(text).result == pytest.approx(expected)


def chain(length, stay):
    rows = {"yes": stay, "no": 1 - stay}
    later = [bw.Node(f"X{n}", ["yes", "no"], rows, [f"X{n - 1}"]) for n in range(1, length)]
    return bw.Network([bw.Node("X0", ["yes", "no"], 0.5), *later])


def test_an_event_may_mention_hundreds_of_variables_in_any_order():
    names = [f"X{n}" for n in range(200)]
    random.Random(0).shuffle(names)
    assert chain(200, 0.99).ask(f"P({' or '.join(names)})") == pytest.approx(1 - 0.5 * 0.99**199)


def test_logs_and_odds_hold_where_probabilities_round_to_0_or_1():
    net, event = chain(60, 1e-9), ", ".join(f"X{n}=yes" for n in range(60))
    assert net.ask(f"log10 P({event})") == pytest.approx(math.log10(0.5) - 9 * 59)
    assert net.ask("odds(X1=no | X0=yes, X2=yes)") == pytest.approx(1e18, rel=1e-6)


def test_ranges_on_numbers_and_on_bins():
    age = bw.Node("Age", ["young", "middle", "old"], [0.2, 0.5, 0.3], cuts=[18, 65])
    net = bw.Network([age, bw.Node("Roll", range(1, 11), [0.1] * 10)])
    asked = ["Roll>6", "Roll≤2.5", "2<Roll<=5", "Roll>2, Roll<5", "Roll>10", "Age>=65", "18 <= Age < 65", "Age!=old"]
    assert [net.ask(f"P({event})") for event in asked] == pytest.approx([0.4, 0.2, 0.3, 0.2, 0, 0.3, 0.5, 0.7])
    for event in ["Age>65", "Age<=18", "Age>=40", "Age!=40", "Age<old"]:
        with pytest.raises(bw.BayesworkError, match="use >= or < at a bin edge: 18, 65"):
            net.ask(f"P({event})")
    with pytest.raises(bw.BayesworkError, match="expected = and a value after Age: one of young, middle, old"):
        net.ask("P(Roll | Age)")


@pytest.mark.parametrize("seed", range(10))
def test_several_variables_at_their_best(seed):
    nodes = random_nodes(seed, size=5, zeros=0)
    names, given = [node.name for node in nodes[:3]], random_findings(nodes[3:], seed, 1)
    joint, [(name, state)] = worlds(nodes), given.items()
    best = max({tuple(w[n] for n in names) for w, _ in joint}, key=lambda s: mass(joint, dict(zip(names, s)), given))  # noqa: B905
    assert bw.Network(nodes).ask(f"best({', '.join(names)} | {name}={state})") == best


@pytest.mark.parametrize("kind", [list, set, tuple])
def test_several_states_in_given_mean_one_of_them(kind):
    nodes = random_nodes(3, zeros=0)
    seen, target = max(nodes, key=lambda node: len(node.states)), nodes[0]
    one_of = {seen.name: {state: state in seen.states[:2] for state in seen.states}}
    joint, net = worlds(nodes), bw.Network(nodes)
    expected = [mass(joint, {target.name: state}, one_of) / mass(joint, one_of) for state in target.states]
    assert net.query(target.name, {seen.name: kind(seen.states[:2])}).tolist() == pytest.approx(expected)
    with pytest.raises(bw.ImpossibleEvidenceError, match="an empty list of states"):
        net.query(target.name, {seen.name: kind()})


def test_do_is_refused_where_a_learnt_graph_cannot_tell():
    net = bw.learn(bw.example("traffic").network.sample(2000, seed=0))
    assert net.unsettled
    for text in ["P(Late=yes | do(Traffic=yes))", "1 - P(Late or Rain | do(Traffic))", "backdoor(Traffic, Late)"]:
        for answer in (net.ask, net.explain):
            with pytest.raises(bw.ModelError, match="cannot give the effect of forcing Traffic"):
                answer(text)


def test_graph_questions_give_names_in_the_networks_order():
    net = bw.example("burglary").network
    assert net.ask("blanket(Burglary)") == ["Earthquake", "Alarm"]
    assert net.ask("reachable(Burglary | Alarm)") == ["Earthquake"]
    assert net.ask("reachable(Burglary)") == ["Alarm", "JohnCalls", "MaryCalls"]
    assert net.ask("backdoor(JohnCalls, MaryCalls)") == ["Alarm"]
    assert pickle.loads(pickle.dumps(net)).ask("parameters") == 10
