"""Dirichlet updating, against enumeration."""

import random

import numpy as np
import pandas as pd
import pytest
from brute_force import mass, random_nodes, worlds
from influence_diagrams import wildcatter
from small_networks import binary, chain, grid

import bayeswork as bw


def draw_cases(nodes, seed, count, missing=0.0):
    rng, joint = random.Random(seed), worlds(nodes)
    cases = rng.choices([world for world, _ in joint], [chance for _, chance in joint], k=count)
    partial = [{name: state for name, state in case.items() if rng.random() >= missing} for case in cases]
    return [case for case in partial if case]


def copy_cpt(net, node):
    rows = net.table(node.name).to_numpy().tolist()
    return node.changed(table=dict(zip(node.table, rows, strict=True)) if node.parents else rows[0])


def to_frame(cases):
    return pd.DataFrame(cases, dtype=object)


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("seed", range(6))
def test_each_row_is_the_posterior_mean_under_its_expected_counts(seed, missing):
    nodes = random_nodes(seed, size=4, most_parents=2)
    cases = draw_cases(nodes, seed, 8, missing)
    updated = bw.Network(nodes).update(to_frame(cases), experience=3)
    joint = worlds([copy_cpt(updated, node) for node in nodes])
    for node in nodes:
        rows = node.table if node.parents else {(): node.table}
        for (key, row), found in zip(rows.items(), updated.table(node.name).to_numpy(), strict=True):
            parents = dict(zip(node.parents, key, strict=True))
            seen = [sum(mass(joint, c, parents, {node.name: s}) / mass(joint, c) for c in cases) for s in node.states]
            assert found == pytest.approx((3 * np.array(row) + seen) / (3 + sum(seen)), abs=1e-4 if missing else 1e-12)
            assert (found == 0).tolist() == [entry == 0 for entry in row]


def test_missing_values_do_not_count_in_favour_of_the_prior():
    net = bw.Network([bw.Node("Leak", ["yes", "no"], 0.2), bw.Node("Day", ["yes", "no"], 0.5)])
    cases = pd.DataFrame({"Leak": ["yes"] * 84 + ["no"] * 56 + [None] * 600, "Day": "yes"})
    assert net.update(cases).probability({"Leak": "yes"}) == pytest.approx((2 + 84) / (10 + 140), abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_two_updates_equal_one_across_a_save(seed, tmp_path):
    nodes = random_nodes(seed, size=5)
    net, cases = bw.Network(nodes), to_frame(draw_cases(nodes, seed, 40))
    net.update(cases[:7]).save(tmp_path / "january.toml")
    twice, once = bw.load(tmp_path / "january.toml").update(cases[7:]), net.update(cases)
    for name in net.variables:
        pd.testing.assert_frame_equal(twice.table(name), once.table(name), rtol=1e-12)


@pytest.mark.parametrize("smoothing", [0, 1])
def test_updating_a_learnt_network_equals_learning_from_all_the_cases(smoothing):
    cases = pd.DataFrame({"A": list("aabbcbac"), "B": list("xyxxxyyy")})
    first, whole = (bw.learn(rows, [("A", "B")], smoothing=smoothing) for rows in (cases[:5], cases))
    pd.testing.assert_frame_equal(first.update(cases[5:6]).update(cases[6:]).table("B"), whole.table("B"))


def expert():
    alarm = bw.Node("Alarm", ["n", "y"], bw.NoisyOr("y", {"A": {"y": 0.8}, "B": {"y": 0.5}}))
    either = bw.Node("Either", ["n", "y"], bw.Rules([({"A": "n", "B": "n"}, "n")], otherwise="y"))
    return bw.Network([either, alarm, binary("A", 0.3), binary("B", 0.1)])


def get_cpt_types(net):
    return {node.name: type(node.table) for node in net.nodes}


def test_a_typed_table_keeps_its_form_until_it_changes():
    net = expert()
    unobserved = net.update(pd.DataFrame({"A": ["y", "n"], "Either": "y", "Alarm": None}))
    assert (get_cpt_types(unobserved)["Alarm"], get_cpt_types(unobserved)["Either"]) == (bw.NoisyOr, bw.Rules)
    assert unobserved.nodes[1].counts is None

    changed = net.update(pd.DataFrame({"A": ["y"] * 10, "B": "n", "Alarm": "n", "Either": "y"}))
    assert get_cpt_types(changed)["Either"] is bw.Rules
    assert changed.table("Alarm").loc[("y", "n"), "y"] == pytest.approx(0.4)
    assert changed.table("Alarm").drop(("y", "n")).equals(net.table("Alarm").drop(("y", "n")))
    assert changed.nodes[1].counts.tolist() == [[10, 10], [20, 10]]


def test_a_case_against_a_structural_zero_is_named_even_after_an_update():
    cases = pd.DataFrame({"Alarm": ["n", "y"], "A": "n", "B": "n"}, index=["May", "June"])
    updated = expert().update(pd.DataFrame({"Alarm": ["y"], "A": "y", "B": "n"}))
    for net in (expert(), updated):
        with pytest.raises(bw.ImpossibleEvidenceError, match="Row June, column Alarm: 'y'"):
            net.update(cases)


def test_empty_cases_change_nothing():
    cases = pd.DataFrame({"A": ["y", None, None], "B": ["n", None, None]})
    assert chain().update(cases).table("B").equals(chain().update(cases[:1]).table("B"))
    assert chain().update(pd.DataFrame({"A": [], "B": []})).table("B").equals(chain().table("B"))


def test_unknown_values_and_ignored_columns_are_missing():
    cases = pd.DataFrame({"A": ["y", "y", "?"], "B": "y"})
    with pytest.raises(bw.UnknownNameError, match=r"'\?'"):
        chain().update(cases)
    blank = chain().update(cases.replace("?", None)).table("A")
    assert chain().update(cases, unknown="blank").table("A").equals(blank)
    assert chain().update(cases, ignore="A").table("A").equals(chain().update(cases[["B"]]).table("A"))


def test_partitions_give_what_one_table_does():
    dask = pytest.importorskip("dask.dataframe")
    cases = pd.DataFrame({"A": list("ynyn"), "C": [None, None, "y", "n"]})
    in_parts = chain().update(dask.from_pandas(cases, npartitions=2))
    pd.testing.assert_frame_equal(in_parts.table("C"), chain().update(cases).table("C"))


def test_cases_give_the_decisions_that_they_depend_on():
    net, cases = wildcatter(), pd.DataFrame({"Oil": ["dry"] * 10, "T": "t", "R": "no"})
    assert net.update(cases).table("R").loc[("t", "dry"), "no"] == pytest.approx(0.8)
    assert net.update(cases[["Oil"]]).expected_utility("T")["f"] == 0
    with pytest.raises(bw.BayesworkError, match="depend on the decision T"):
        net.update(cases[["Oil", "R"]])
    with pytest.raises(bw.BayesworkError, match="Row 9, column T"):
        net.update(cases.assign(T=["t"] * 9 + [None]))


@pytest.mark.parametrize("experience", [0, -1, float("inf"), "10", True])
def test_experience_is_a_number_of_cases(experience):
    with pytest.raises(bw.BayesworkError, match="experience is a number"):
        chain().update(pd.DataFrame({"A": ["y"]}), experience)


def test_barren_variables_cost_nothing():
    net = grid(12)
    net.memory_limit = 100_000
    [typed] = net.table("0,0")["y"]
    updated = net.update(pd.DataFrame({"0,0": ["y", "y"]}), experience=2)
    assert updated.table("0,0")["y"].item() == pytest.approx((2 * typed + 2) / 4)


def test_only_observed_cases_count_as_experience():
    net = bw.Network([bw.Node("Worn", ["yes", "no"], 0.1), binary("Dry", 0.5)])
    january = net.update(pd.DataFrame({"Worn": ["no"] + [None] * 999, "Dry": "n"}))
    assert january.nodes[0].counts == 11
    assert january.update(pd.DataFrame({"Worn": ["yes"] * 50})).ask("P(Worn=yes)") == pytest.approx(51 / 61, abs=1e-3)


def test_a_typed_row_is_worth_the_cases_in_which_its_rarest_entry_occurs_once():
    net, quiet = bw.Network([bw.Node("Flood", ["yes", "no"], 1e-4)]), pd.DataFrame({"Flood": ["no"] * 30})
    assert net.update(quiet).ask("P(Flood=yes)") == pytest.approx(1 / 10_030)
    assert net.update(quiet, experience=10).ask("P(Flood=yes)") == pytest.approx(1e-4 / 4)


@pytest.mark.parametrize("counts", [None, 10])
def test_updates_with_no_column_for_a_cause_add_up_until_it_is_observed(counts, tmp_path):
    net = bw.Network([binary("Worn", 0.1), bw.Node("Noise", ["y", "n"], {"y": 0.9, "n": 0.1}, ["Worn"])])
    net = bw.Network([node.changed(counts=counts) for node in net.nodes])
    net.update(pd.DataFrame({"Noise": ["y"] * 3000 + ["n"] * 2000})).save(tmp_path / "year.toml")
    year = bw.load(tmp_path / "year.toml")
    assert year.update(pd.DataFrame({"Noise": ["n"] * 10})).ask("P(Noise=y)") == pytest.approx(3000 / 5010, abs=0.005)
    with pytest.raises(bw.ModelError, match="hidden Worn"):
        year.interval("P(Worn=y)")
    inspected = year.update(pd.DataFrame({"Worn": ["y"] * 50}))
    assert inspected.ask("P(Worn=y)") == pytest.approx((10 * year.ask("P(Worn=y)") + 50) / 60)


def test_cases_that_observe_no_effect_of_a_cause_lend_it_no_weight():
    noise = bw.Node("Noise", ["y", "n"], {"y": 1, "n": 0}, ["Worn"])
    net = bw.Network([binary("Worn", 0.1), noise, binary("Dry", 0.5)])
    january = net.update(pd.DataFrame({"Noise": ["n"] + [None] * 999, "Dry": "n"}))
    assert january.update(pd.DataFrame({"Noise": ["y"] * 50})).ask("P(Worn=y)") == pytest.approx(51 / 61, abs=1e-3)


def test_a_learnt_zero_beside_a_typed_one_still_gives_way(tmp_path):
    typed = bw.Network([binary("A", 0.5), bw.Node("B", ["y", "n"], {"y": 0.5, "n": 0}, ["A"])])
    bw.learn(pd.DataFrame({"A": ["y"] * 5, "B": "n"}), typed, smoothing=0).save(tmp_path / "learnt.toml")
    net = bw.load(tmp_path / "learnt.toml")
    for cases in ({"A": ["y"], "B": "y"}, {"A": ["y", "y"], "B": ["y", None]}):
        assert net.update(pd.DataFrame(cases)).ask("P(B=y | A=y)") == pytest.approx(1 / 6, abs=1e-4)
    with pytest.raises(bw.ImpossibleEvidenceError, match="column B"):
        net.update(pd.DataFrame({"A": ["n"], "B": "y"}))
