"""What-if tables and one-way sensitivity analysis, against enumeration."""

import itertools
import pickle
import random
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from brute_force import mass, random_findings, random_nodes, worlds
from influence_diagrams import wildcatter
from small_networks import binary, chain, star

import bayeswork as bw


def enumerate_probability(nodes, event, given):
    """Return P(event | given), or None if the evidence is impossible."""
    joint = worlds(nodes)
    return mass(joint, event, given) / mass(joint, given) if mass(joint, given) > 1e-14 else None


@pytest.mark.parametrize("seed", range(12))
def test_what_if_equals_enumeration(seed):
    target, *by, other = nodes = random_nodes(seed, size=4, zeros=0.35)
    joint = worlds(nodes)
    given = {other.name: max(joint, key=lambda pair: pair[1])[0][other.name], by[0].name: by[0].states[0]}
    table = bw.Network(nodes).what_if(target.name, [node.name for node in by], given)
    assert table.index.tolist() == list(itertools.product(*(node.states for node in by)))
    for states, row in table.iterrows():
        evidence = given | dict(zip(table.index.names, states, strict=True))
        total = mass(joint, evidence) or np.nan
        expected = [mass(joint, evidence, {target.name: state}) / total for state in target.states]
        assert row.tolist() == pytest.approx(expected, nan_ok=True)


def test_what_if_takes_each_option_of_a_decision():
    table = wildcatter().what_if("R", by=["Oil", "T"])
    assert table.loc[("wet", "t")].tolist() == pytest.approx([0.3, 0.4, 0.3, 0])
    assert table.loc[("wet", "f")].tolist() == [0, 0, 0, 1]
    with pytest.raises(bw.ModelError, match="open decision: T"):
        wildcatter().what_if("R", by="Oil")


def test_what_if_refuses_what_has_no_answer():
    with pytest.raises(bw.ImpossibleEvidenceError):
        chain(b=(0, 0)).what_if("A", by="C", given={"B": "y"})
    with pytest.raises(bw.BayesworkError, match="cannot also be varied"):
        chain().what_if("A", by=["A", "B"])
    with pytest.raises(bw.TooLargeError):
        star(60, [0.1, 0.9]).what_if("Y", by=[f"X{n}" for n in range(60)])


def covary(row, position, value):
    """Set one entry of the row to the value, and scale the rest in proportion."""
    return [value if n == position else p * (1 - value) / (1 - row[position]) for n, p in enumerate(row)]


@pytest.mark.parametrize("seed", range(12))
def test_tornado_equals_enumeration_of_each_changed_network(seed):
    nodes = random_nodes(seed, size=4, most_parents=1)
    event, given = random_findings(nodes, seed, 1 + seed % 2), random_findings(nodes, seed + 1, 1)
    if seed % 3 == 0 or enumerate_probability(nodes, event, given) is None:
        given = {nodes[0].name: {state: random.Random(str(state)).uniform(0.1, 2) for state in nodes[0].states}}
    report, by_name = bw.Network(nodes).tornado(event, given, spread=0.15), {node.name: node for node in nodes}
    rows = [row for node in nodes for row in (node.table.values() if node.parents else [node.table])]
    assert len(report) == sum(np.count_nonzero(row) - 1 for row in rows)
    assert report["swing"].round(9).is_monotonic_decreasing
    for line in report.itertuples():
        node = by_name[line.variable]
        position = list(map(str, node.states)).index(str(line.state))
        assert sorted([line.low_at, line.high_at]) == pytest.approx(
            np.clip(line.probability + np.r_[-0.15, 0.15], 0, 1)
        )
        for value, answer in [(line.low_at, line.low), (line.high_at, line.high)]:
            if node.parents:
                key = next(key for key in node.table if line.given == f"{node.parents[0]}={key[0]}")
                table = {**node.table, key: covary(node.table[key], position, value)}
            else:
                table = covary(node.table, position, value)
            expected = enumerate_probability(
                [node.changed(table=table) if n is node else n for n in nodes], event, given
            )
            assert answer == pytest.approx(enumerate_probability(nodes, event, given) if expected is None else expected)
        assert line.low <= line.high


def pump(worn=0.85, cracked=0.95, dry=0.6, leak=0.02, hot=0.9, otherwise=0.05):
    causes = {"Bearing": {"worn": worn, "cracked": cracked}, "Dry": {"y": dry}}
    rules = [({"Dry": "y", "Bearing": "cracked"}, "y"), ({"Vibration": "y"}, [1 - hot, hot])]
    return bw.Network(
        [
            bw.Node("Bearing", ["good", "worn", "cracked"], [0.7, 0.2, 0.1]),
            binary("Dry", 0.3),
            bw.Node("Vibration", ["n", "y"], bw.NoisyOr("y", causes, leak)),
            bw.Node("Trip", ["n", "y"], bw.Rules(rules, otherwise=[1 - otherwise, otherwise])),
        ]
    )


@pytest.mark.parametrize("given", [{"Trip": "y"}, {"Vibration": "n"}, {"Vibration": "y", "Dry": "n"}])
def test_tornado_moves_the_numbers_that_were_typed(given):
    event = {"Bearing": "worn"}
    report = pump().tornado(event, given).query("variable in ['Vibration', 'Trip']").set_index("given")
    causes = {"cause Bearing=worn": "worn", "cause Bearing=cracked": "cracked", "cause Dry=y": "dry", "leak": "leak"}
    rules = {"rule 2: Vibration=y": "hot", "otherwise": "otherwise"}
    assert sorted(report.index) == sorted(causes | rules)
    for label, argument in (causes | rules).items():
        line = report.loc[label]
        for value, answer in [(line["low_at"], line["low"]), (line["high_at"], line["high"])]:
            changed = pump(**{argument: value if line["state"] == "y" else 1 - value})
            assert answer == pytest.approx(changed.probability(event, given))


def test_a_relative_spread_suits_rare_events():
    net = bw.Network([binary("Rare", 1e-15), binary("Alarm", [0, 0.9], ["Rare"])])
    report = net.tornado({"Alarm": "y"}, spread=0.5, relative=True)
    assert report["variable"].tolist() == ["Rare", "Alarm"]
    assert report["low"].tolist() == pytest.approx([0.45e-15, 0.85e-15], rel=1e-6, abs=0)
    assert report["high"].tolist() == pytest.approx([1.35e-15, 0.95e-15], rel=1e-6, abs=0)


@pytest.mark.parametrize("spread", [0, -0.1, 10, float("nan"), "0.1"])
def test_a_spread_that_is_no_probability_is_refused(spread):
    with pytest.raises(bw.BayesworkError, match="spread is a number"):
        chain().tornado({"C": "y"}, spread=spread)


def test_an_option_taken_is_neither_a_parameter_to_vary_nor_evidence_to_leave_out():
    net, given = wildcatter(), {"T": "t", "R": "no"}
    assert set(net.tornado({"Oil": "dry"}, given)["variable"]) == {"Oil", "R"}
    assert set(net.sensitivity({"Oil": "dry"}, given)["variable"]) == {"Oil", "R"}
    assert net.influence("Oil", given)["dry"].to_dict() == pytest.approx({"R": 0.5})


def test_the_picture_has_a_bar_for_each_number_that_matters(tmp_path):
    late = bw.Node("<b>Late&", ["yes", "no"], {"yes": 0.5, "no": 0.1}, parents="Rain")
    net = bw.Network([bw.Node("Rain", ["yes", "no"], 0.25), late, binary("Apart", 0.5)])
    report = pickle.loads(pickle.dumps(net.tornado({"<b>Late&": "yes"}, spread=0.1)))
    report.save(tmp_path / "tornado.svg")
    text = "".join(ET.parse(tmp_path / "tornado.svg").getroot().itertext())
    for shown in ["P(<b>Late&=yes)", "20.0%", "12.5%", "27.5%", "16.0%", "24.0%", "17.5%", "22.5%"]:
        assert shown in text
    assert "Apart" not in text
    assert "22.5%" not in report.draw(bars=2).to_svg()
    assert "No number" in net.tornado({"Rain": "yes"}, {"Rain": "yes"}).draw().to_svg()


@pytest.mark.parametrize("report", ["sensitivity", "tornado"])
def test_a_report_that_would_not_fit_in_memory_is_refused(report):
    parents = [binary(f"X{n}", 0.5) for n in range(12)]
    child = bw.Node("Y", ["n", "y"], np.full([2] * 13, 0.5), [node.name for node in parents])
    with pytest.raises(bw.TooLargeError, match="This report needs"):
        getattr(bw.Network([*parents, child], memory_limit=1e6), report)({"Y": "y"})


def test_a_rare_event_stays_rare_unless_a_spread_is_given():
    flood = bw.Network([bw.Node("Flood", ["yes", "no"], 0.0001)])
    assert flood.tornado({"Flood": "yes"}).loc[0, ["low", "high"]].tolist() == pytest.approx([0.00009, 0.00011])
    for options in ({"spread": 0.1}, {"relative": False}):
        assert flood.tornado({"Flood": "yes"}, **options).loc[0, "high"] == pytest.approx(0.1001)


def test_a_printed_tornado_escapes_control_characters():
    printed = str(bw.Network([bw.Node("A\x1b[2J", ["yes", "no"], 0.3)]).tornado({"A\x1b[2J": "yes"}))
    assert "[2J" in printed
    assert "\x1b" not in printed
