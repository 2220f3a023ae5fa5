"""Control characters in users' names never reach a terminal."""

import json
import re

import pandas as pd
import pytest

import bayeswork as bw

CAUSE, EFFECT, OTHER, STATE = "Rain\x1b[2J", "Wet\x9b2J", "Cold\x07", "on\x1b]0;title\x07\u202e"
STATES = [STATE, "off"]
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture(scope="module")
def net():
    effect = bw.Node(EFFECT, STATES, {STATE: 0.9, "off": 0.2}, parents=[CAUSE])
    return bw.Network([bw.Node(CAUSE, STATES, 0.3), effect, bw.Node(OTHER, STATES, 0.5)])


def test_objects_print_names_escaped(net):
    cases = pd.DataFrame({CAUSE: STATES * 10, EFFECT: STATES * 10})
    diagram = bw.Network([bw.Decision(CAUSE, STATES), bw.Utility(OTHER, {STATE: 1, "off": 0}, parents=[CAUSE])])
    working = net.explain(CAUSE, method="junction-tree")
    objects = [
        *(net, net.nodes, net.independencies(), working, net.handout([f'P("{CAUSE}")'])),
        *(net.explain_independence(CAUSE, EFFECT), net.explain(EFFECT).joined(CAUSE), diagram.solve()),
        bw.GaussianNetwork([bw.GaussianNode(CAUSE, intercept=0, sd=1)]),
        bw.TemporalNetwork([bw.Node(CAUSE, STATES, 0.3)]),
        bw.learn(cases),
        bw.NaiveBayes().fit(cases[[CAUSE]], cases[EFFECT]).explain({CAUSE: STATE}),
    ]
    for text in [*map(str, objects), *map(repr, objects)]:
        assert not CONTROL.search(text)
        assert r"Rain\x1b[2J" in text


def test_errors_print_names_escaped(net):
    with pytest.raises(bw.UnknownNameError, match=r"is not a state of Wet\\x9b2J; choose from on\\x1b"):
        net.query(CAUSE, {EFFECT: "maybe"})


@pytest.mark.parametrize(
    "arguments",
    [
        ["query", "net.toml", f'P("{CAUSE}")'],
        ["query", "net.toml", f'P("{CAUSE}")', "--format", "json"],
        ["query", "net.toml", f'P("{CAUSE}")', "--explain", "--format", "json"],
        ["query", "net.toml", f'P("{CAUSE}")', "--explain", "--format", "markdown"],
        ["query", "net.toml", f'P("{CAUSE}")', "--explain", "--format", "latex"],
        ["query", "net.toml", f'P("{CAUSE}")', "--explain", "--format", "html"],
        ["query", "net.toml", f'blanket("{CAUSE}")'],
        ["query", "net.toml", "P(Snow)"],
        ["query", f"{CAUSE}.toml", "P(Snow)"],
    ],
)
def test_commands_print_names_escaped(arguments, net, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net.save("net.toml")
    _, out, err = cli(*arguments)
    assert not CONTROL.search(out + err)
    assert re.search("1b|9b", out + err)


def test_json_reads_back_with_the_names_as_given(net, cli, tmp_path):
    net.save(tmp_path / "net.toml")
    printed = cli("query", tmp_path / "net.toml", f'P("{CAUSE}")', "--format", "json").out
    assert list(json.loads(printed)["answer"]) == STATES
