"""Influence diagrams, bins and odd spellings in other tools' formats."""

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
    for field in ("states", "cuts", "typical"):
        assert getattr(back.nodes[0], field) == getattr(net.nodes[0], field)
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
        with pytest.raises(bw.ModelError, match=r"settle|hidden"):
            bw.load(path).do(forced)
        with warnings.catch_warnings(action="ignore"):
            import pyagrum
            from pgmpy.readwrite import BIFReader, NETReader, XDSLReader

            theirs = {".bif": BIFReader, ".net": NETReader, ".xdsl": XDSLReader}[suffix](path).get_model()
        assert list(theirs.edges) == net.edges
        if suffix != ".xdsl":
            assert pyagrum.loadBN(path).sizeArcs() == 1
