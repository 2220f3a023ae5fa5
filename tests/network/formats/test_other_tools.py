"""Influence diagrams, bins and odd spellings in other tools' formats."""

import itertools
import tomllib
import warnings

import numpy as np
import pandas as pd
import pytest

import bayeswork as bw

DIAGRAMS = {
    "walk.net": """
        node Rain { states = ("yes" "no"); }
        decision Walk { states = ("yes" "no"); }
        utility Joy { label = "Joy"; }
        potential (Rain) { data = (0.3 0.7); }
        potential (Walk | Rain) { }
        potential (Joy | Walk Rain) { data = ((-10 5) (0 1)); }
    """,
    "walk.xml": """<BIF VERSION="0.3"><NETWORK>
        <VARIABLE TYPE="nature"><NAME>Rain</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME><OBS>yes</OBS></VARIABLE>
        <VARIABLE TYPE="decision"><NAME>Walk</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
        <VARIABLE TYPE="utility"><NAME>Joy</NAME><OUTCOME>0</OUTCOME></VARIABLE>
        <DEFINITION><FOR>Rain</FOR><TABLE>0.3 0.7</TABLE></DEFINITION>
        <DEFINITION><FOR>Walk</FOR><GIVEN>Rain</GIVEN></DEFINITION>
        <DEFINITION><FOR>Joy</FOR><GIVEN>Walk</GIVEN><GIVEN>Rain</GIVEN><TABLE>-10 5 0 1</TABLE></DEFINITION>
    </NETWORK></BIF>""",
    "walk.xdsl": """<smile><nodes>
        <cpt id="Rain"><state id="yes"/><state id="no"/><probabilities>0.3 0.7</probabilities></cpt>
        <decision id="Walk"><state id="yes"/><state id="no"/><parents>Rain</parents></decision>
        <utility id="Joy"><parents>Walk Rain</parents><utilities>-20 10 0 2</utilities></utility>
        <mau id="Part"><parents>Joy</parents><weights>0.25</weights></mau>
        <mau id="Total"><parents>Part</parents><weights>2</weights></mau>
    </nodes></smile>""",
}


def as_toml(net, tmp_path, *omitted):
    """Return all that a network holds, less some keys of its nodes."""
    net.save(tmp_path / "all.toml")
    document = tomllib.loads((tmp_path / "all.toml").read_text())
    for node, key in itertools.product(document["nodes"].values(), omitted):
        del node[key]
    return document | {"provenance": {k: v is True or sorted(v) for k, v in document.get("provenance", {}).items()}}


def load_text(tmp_path, name, text, **options):
    (tmp_path / name).write_text(text)
    return bw.load(tmp_path / name, **options)


@pytest.mark.parametrize("name", DIAGRAMS)
@pytest.mark.parametrize("through", [".toml", ".xdsl"])
def test_an_influence_diagram_is_read_and_saved(name, through, tmp_path):
    load_text(tmp_path, name, DIAGRAMS[name]).save(tmp_path / f"copy{through}")
    net = bw.load(tmp_path / f"copy{through}")
    assert [type(node) for node in net.nodes] == [bw.Node, bw.Decision, bw.Utility]
    assert net.edges == [("Rain", "Walk"), ("Walk", "Joy"), ("Rain", "Joy")]
    assert net.table("Joy")["utility"].tolist() == [-10, 5, 0, 1]
    assert net.probability({"Rain": "yes"}) == pytest.approx(0.3)


@pytest.mark.parametrize("suffix", [".bif", ".net"])
def test_a_format_without_decisions_says_so(suffix, tmp_path):
    with pytest.raises(bw.FormatError, match="cannot hold the decision Walk"):
        load_text(tmp_path, "walk.net", DIAGRAMS["walk.net"]).save(tmp_path / f"copy{suffix}")


def test_a_utility_given_by_a_formula_is_refused(tmp_path):
    text = DIAGRAMS["walk.xdsl"].replace("<weights>2</weights>", "<expressions><expr>Part^2</expr></expressions>")
    with pytest.raises(bw.FormatError, match="expressions"):
        load_text(tmp_path, "walk.xdsl", text)


@pytest.mark.parametrize("suffix", [".bif", ".net", ".xdsl"])
def test_learnt_bins_open_elsewhere_and_come_back(suffix, tmp_path):
    heat = np.random.default_rng(0).normal(0, 20, 400)
    net = bw.learn(pd.DataFrame({"heat": heat, "ice": np.where(heat < 0, "yes", "no")}), [("heat", "ice")])
    net.save(path := str(tmp_path / f"bins{suffix}"))
    back = bw.load(path)
    assert as_toml(back, tmp_path, "table") == as_toml(net, tmp_path, "table")
    with warnings.catch_warnings(action="ignore"):
        import pyagrum
        from pgmpy.readwrite import BIFReader, NETReader, XDSLReader

        theirs = {".bif": BIFReader, ".net": NETReader, ".xdsl": XDSLReader}[suffix](path).get_model().get_cpds("ice")
    assert pytest.approx(net.table("ice").to_numpy()) == theirs.get_values().T
    assert all(state.isidentifier() and state.isascii() for state in theirs.state_names["heat"])
    if suffix != ".xdsl":
        assert pyagrum.loadBN(path).cpt("ice").toarray() == pytest.approx(net.table("ice").to_numpy(), abs=1e-6)


@pytest.mark.parametrize("bins", [["(0,40]", "(40,Inf]"], ["[0, 4.5)", "[4.5, 9]"], ["low (0,1)", "high (1,2)"]])
def test_bif_with_bare_intervals_and_braced_properties(bins, tmp_path):
    low, high = bins
    text = f"""
        network n {{ property set = {{1,2}}; }}
        variable Age {{ type discrete [ 2 ] {{ {low}, {high} }}; property set = {{1,2}}; }}
        variable Ill {{ type discrete [ 2 ] {{ yes, no }}; }}
        probability ( Age ) {{ property set = {{1,2}}; table 0.6, 0.4; }}
        probability ( Ill | Age ) {{ ({high}) 0.3, 0.7; ( {low} ) 0.1, 0.9; }}
    """
    assert load_text(tmp_path, "age.bif", text).table("Ill")["yes"].to_dict() == {low: 0.1, high: 0.3}


def test_a_rounded_row_opens_by_the_option_that_the_error_names(tmp_path, cli):
    text = DIAGRAMS["walk.xdsl"].replace("0.3 0.7", "0.29808 0.7")
    with pytest.raises(bw.ModelError, match=r"sums to 0\.99808.*rescale=True.*--rescale"):
        load_text(tmp_path, "walk.xdsl", text)
    assert cli("convert", tmp_path / "walk.xdsl", tmp_path / "walk.toml", "--rescale").code == 0
    assert bw.load(tmp_path / "walk.toml").probability({"Rain": "no"}) == pytest.approx(0.7 / 0.99808)


@pytest.mark.parametrize("suffix", [".bif", ".net", ".xdsl"])
def test_what_the_data_left_open_is_still_refused_after_a_save(suffix, tmp_path):
    cases = bw.example("burglary").network.sample(300, given={"Alarm": "yes"}, seed=0)[["MaryCalls"]]
    cases = cases.assign(Echo=cases["MaryCalls"])
    start = bw.Network([bw.Node("Mood", ["a", "b"], 0.4), bw.Node("Echo", ["yes", "no"], {"a": 0.7, "b": 0.2}, "Mood")])
    for net, forced in [(bw.learn(cases), {"Echo": "yes"}), (bw.learn(cases[["Echo"]], start), {"Mood": "a"})]:
        net.save(path := str(tmp_path / f"open{suffix}"))
        assert bw.load(path).unsettled == net.unsettled
        with pytest.raises(bw.ModelError, match=r"chosen to fit|hidden"):
            bw.load(path).do(forced)
        with warnings.catch_warnings(action="ignore"):
            import pyagrum
            from pgmpy.readwrite import BIFReader, NETReader, XDSLReader

            theirs = {".bif": BIFReader, ".net": NETReader, ".xdsl": XDSLReader}[suffix](path).get_model()
        assert list(theirs.edges) == net.edges
        if suffix != ".xdsl":
            assert pyagrum.loadBN(path).sizeArcs() == 1


@pytest.mark.parametrize("suffix", [".bif", ".net", ".xdsl"])
def test_a_saved_network_remembers_its_cases(suffix, tmp_path):
    bw.learn(pd.DataFrame({"ok": ["yes"] * 900 + ["no"] * 100}), smoothing=0).save(path := tmp_path / f"a{suffix}")
    updated = bw.load(path).update(pd.DataFrame({"ok": ["no"] * 10}))
    assert updated.probability({"ok": "yes"}) == pytest.approx(900 / 1010)


PROVENANCE = """
[nodes]
A = { states = ["u", "v"], table = 0.5, learnt = true }
B = { states = ["p", "q"], cuts = [1e22], table = 0.25, counts = 4, pseudo_counts = 0.5 }
[nodes.C]
states = ["y", "n"]
parents = ["A", "B"]
table = [["u", "p", 0.5], ["u", "q", 0.5], ["v", "p", 0.5], ["v", "q", 0.5]]
counts = [["u", "p", 10], ["u", "q", 20], ["v", "p", 30], ["v", "q", 0]]
pseudo_counts = [["u", "p", 1, 2], ["u", "q", 3, 4], ["v", "p", 5, 6], ["v", "q", 0, 0]]
[provenance]
unsettled = [["A", "C"]]
strengths = [["A", "C", 0.9, 0.6], ["B", "C", 0.7, 1.0], ["A", "B", 0.1, 0.5]]
hidden = ["A"]
forced = ["B"]
binned = ["B"]
noncausal = true
"""


@pytest.mark.parametrize("suffix", [".bif", ".net", ".xdsl"])
def test_counts_and_provenance_come_back_whole(suffix, tmp_path):
    net = load_text(tmp_path, "a.toml", PROVENANCE)
    net.save(path := tmp_path / f"a{suffix}")
    assert as_toml(bw.load(path), tmp_path) == as_toml(bw.load(path, rescale=True), tmp_path) == as_toml(net, tmp_path)


def test_counts_follow_parents_that_another_tool_reordered_and_go_if_it_removed_one(tmp_path):
    load_text(tmp_path, "a.toml", PROVENANCE).save(tmp_path / "a.net")
    text = (tmp_path / "a.net").read_text()
    reordered = load_text(tmp_path, "b.net", text.replace("C | A B", "C | B A")).nodes[2]
    assert reordered.counts.tolist() == [[10, 30], [20, 0]]
    assert reordered.pseudo_counts[0, 1].tolist() == [5, 6]
    cut = text[: text.index("potential (C")] + "potential (C | B) { data = ((0.5 0.5) (0.5 0.5)); }"
    assert load_text(tmp_path, "c.net", cut).nodes[2].counts is None


def test_a_decisions_parents_may_be_stated_twice_alike(tmp_path):
    once = "<DEFINITION><FOR>Walk</FOR><GIVEN>Rain</GIVEN></DEFINITION>"
    for twice in (once * 2, once.replace("<GIVEN>Rain</GIVEN>", "<GIVEN>Rain</GIVEN>" * 2)):
        net = load_text(tmp_path, "walk.xml", DIAGRAMS["walk.xml"].replace(once, twice))
        assert net.solve().policy("Walk").to_dict() == {"yes": "no", "no": "yes"}
    with pytest.raises(bw.FormatError, match="two different lists of parents"):
        load_text(tmp_path, "walk.net", DIAGRAMS["walk.net"] + "potential (Walk) { }")


@pytest.mark.parametrize("rescale", [False, True])
def test_a_row_of_zeros_is_read_only_where_its_case_cannot_occur(rescale, tmp_path):
    text = f"""{DIAGRAMS["walk.net"]}
        node Out {{ states = ("yes" "no"); }}
        node Wet {{ states = ("yes" "no"); }}
        potential (Out | Walk) {{ data = ((0.8 0.2) (0 1)); }}
        potential (Wet | Walk Out) {{ data = (((0.5 0.5) (0 1)) ((0 0) (0 1))); }}
    """
    net = load_text(tmp_path, "a.net", text, rescale=rescale)
    assert net.probability({"Wet": "yes"}, {"Walk": "yes"}) == pytest.approx(0.4)
    assert net.ask("P(Wet=yes | do(Walk=yes))") == pytest.approx(0.4)
    net.save(tmp_path / "saved.toml")
    for padded in (net, bw.load(tmp_path / "saved.toml")):
        with pytest.raises(bw.ModelError, match="gave Wet only a row of zeros"):
            padded.ask("P(Wet=yes | do(Out=yes), Walk=no)")
    filled = net.replace(bw.Node("Wet", ["yes", "no"], np.tile([0.3, 0.7], (2, 2, 1)), ["Walk", "Out"]))
    assert filled.ask("P(Wet=yes | do(Out=yes), Walk=no)") == pytest.approx(0.3)
    with pytest.raises(bw.ModelError, match=r"Wet given Walk=no, Out=yes is a row of zeros.* the row$"):
        load_text(tmp_path, "a.net", text.replace("(0.8 0.2) (0 1)", "(0.8 0.2) (0.1 0.9)"), rescale=rescale)


@pytest.mark.parametrize("name", ["walk.xml", "walk.xdsl", "rain.toml"])
def test_percentages_open_by_the_option_that_the_error_names(name, tmp_path):
    text = DIAGRAMS.get(name, '[nodes.Rain]\nstates = ["yes", "no"]\ntable = [30, 70]').replace("0.3 0.7", "30 70")
    with pytest.raises(bw.ModelError, match=r"holds 30.*rescale=True"):
        load_text(tmp_path, name, text)
    assert load_text(tmp_path, name, text, rescale=True).probability({"Rain": "yes"}) == pytest.approx(0.3)
