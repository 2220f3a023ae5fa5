"""Pictures of networks, cluster trees and paths."""

import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

import bayeswork as bw

SVG = "{http://www.w3.org/2000/svg}"
CALLS = {"JohnCalls": "yes", "MaryCalls": "yes"}


@pytest.fixture(scope="module")
def burglary():
    return bw.example("burglary").network


def groups(picture, kind):
    return [group for group in ElementTree.fromstring(picture.to_svg()).iter(f"{SVG}g") if group.get("class") == kind]


def labels(picture):
    return [[text.text for text in node.iter(f"{SVG}text")] for node in groups(picture, "node")]


def test_each_state_has_its_belief_and_the_evidence_is_marked(burglary):
    picture = burglary.draw(CALLS)
    assert ["Burglary", "yes", "28.4%", "no", "71.6%"] in labels(picture)
    assert ["JohnCalls", "observed", "yes", "100%", "no", "0%"] in labels(picture)
    assert len(groups(picture, "edge")) == 4
    assert any("soft evidence" in node for node in labels(burglary.draw({"Alarm": {"yes": 3, "no": 1}})))


def test_bars_are_as_long_as_the_beliefs():
    [node] = groups(bw.Network([bw.Node("A", ["x", "y"], 0.25)]).draw(), "node")
    _, *bars, _ = (
        [float(x) for x in re.findall(r"(\S+),", p.get("points"))] for p in node.findall(f"{SVG}polygon")[1:]
    )
    filled, empty, *second = (max(xs) - min(xs) for xs in bars)
    assert (empty, second) == (3 * filled, [3 * filled, filled])


def test_only_a_certainty_reads_as_one():
    assert labels(bw.Network([bw.Node("A", ["x", "y"], 1e-9)]).draw()) == [["A", "x", "1e-7%", "y", ">99.9999%"]]


def test_of_many_states_the_most_probable_are_shown():
    [node] = labels(bw.Network([bw.Node("A", range(40), [0.01] * 39 + [0.61])]).draw())
    assert node[-3:] == ["39", "61.0%", "28 less probable not shown"]


def test_a_graph_without_tables_is_drawn_plain():
    net = bw.Network([bw.Node("A", ["x", "y"]), bw.Node("B", parents=["A"])])
    assert labels(net.draw({"A": "y"})) == [["A = y"], ["B"]]


@pytest.mark.parametrize(
    "name", ['<b>"x"</b>', "a&amp;b &#65;", "50%_|{y}", "[it's]", r"\N \G\\", "交通状况", "a-->b", "x>] 0 -> 0 [", 7]
)
def test_names_stay_text(name):
    net = bw.Network([bw.Node(name, [name, "no"], 0.5), bw.Node("B", ["x", "y"], {name: 0.1, "no": 0.2}, [name])])
    assert labels(net.draw())[0][:2] == [str(name), str(name)]
    assert labels(net.explain_independence(name, "B").draw()) == [[str(name)], ["B"]]
    assert labels(net.explain("B", method="junction-tree").draw()) == [["C1", f"{name}, B"]]


def test_characters_that_xml_forbids_are_spelt_out():
    assert labels(bw.Network([bw.Node("a\x00\n\uffff")]).draw()) == [[r"a\x00\n\uffff"]]


@pytest.mark.parametrize(
    ("suffix", "start"), [("svg", b"<svg"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")]
)
def test_saving_needs_no_program_and_prints_nothing(burglary, suffix, start, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PATH", "")
    burglary.draw().save(tmp_path / f"net.{suffix}")
    assert (tmp_path / f"net.{suffix}").read_bytes().startswith(start)
    assert capfd.readouterr() == ("", "")


def test_an_unknown_suffix_leaves_the_file_alone(burglary, tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(bw.FormatError, match=r"\.svg, \.png, \.pdf"):
        burglary.draw().save(path)
    assert path.read_text() == "mine"


def test_too_many_nodes_are_refused():
    with pytest.raises(bw.TooLargeError, match="2,500 nodes"):
        bw.Network([bw.Node(number) for number in range(2501)]).draw().to_svg()


def test_a_solutions_pictures_are_in_its_page(burglary):
    tree = bw.example("office").network.explain("Office", method="junction-tree")
    assert sorted(labels(tree.draw())) == [["C1", "David, Cleaner, Office"], ["C2", "David, Computer"], ["David"]]
    ball = burglary.explain_independence("Burglary", "JohnCalls")
    widths = [edge.find(f"{SVG}path").get("stroke-width") for edge in groups(ball.draw(), "edge")]
    assert widths.count(max(widths)) == 2
    for working in (tree, ball):
        assert working.draw().to_svg() in working.to_html()
        assert not re.search(r"\b(id|src|href)=", working.to_html())
    with pytest.raises(bw.BayesworkError, match="no picture"):
        burglary.explain("Alarm").draw()


def test_threads_can_draw_at_once(burglary):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: burglary.draw(CALLS)._repr_svg_(), range(12)))) == 1
