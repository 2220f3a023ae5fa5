"""Pictures of networks, cluster trees and paths."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from small_networks import star

import bayeswork as bw
from bayeswork.network.model import Provenance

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
    names = ["a" * length for length in range(1, 41)]
    [node] = labels(bw.Network([bw.Node("A", names, [0.01] * 39 + [0.61])]).draw())
    assert node[-3:] == [names[-1], "61.0%", "28 less probable not shown"]


def test_no_bin_is_left_out():
    def draw_bins(count):
        return bw.Network([bw.Node("A", table=[1 / count] * count, cuts=range(1, count))]).draw()

    assert labels(draw_bins(20))[0][2::2] == ["5.0%"] * 20
    assert "includes its lower edge" in draw_bins(20).to_svg()
    [node] = labels(draw_bins(100))
    assert (node[1], node[-2], node[2::2]) == ("below 1 … 1 to 2", "98 to 99 … 99 or more", ["2.0%"] * 50)


def names_drawn(picture):
    return sorted(node[0] for node in labels(picture))


def test_a_part_has_the_beliefs_of_the_whole_and_names_the_evidence_outside_it(burglary):
    part = burglary.draw(CALLS, around=["burglary"])
    assert labels(part) == [node for node in labels(burglary.draw(CALLS)) if node[0] in ("Burglary", "Alarm")]
    assert len(groups(part, "edge")) == 1
    assert "2 of 5 nodes, around Burglary" in part.dot
    assert "also given: JohnCalls = yes, MaryCalls = yes" in part.dot
    assert "also given: do(MaryCalls = no)" in burglary.do({"MaryCalls": "no"}).draw(around="Burglary").dot
    for show in ("tables", "graph"):
        part = burglary.draw(show=show, around={"JohnCalls", "Earthquake"})
        assert names_drawn(part) == ["Alarm", "Earthquake", "JohnCalls"]


@pytest.mark.parametrize(("around", "message"), [([], "at least one"), (["Alarn"], "'Alarn' is not a variable")])
def test_a_part_needs_real_names(burglary, around, message):
    with pytest.raises(bw.BayesworkError, match=message):
        burglary.draw(around=around)


def test_a_part_of_a_mixed_network():
    net = bw.MixedNetwork(
        [
            bw.Node("Sex", ["f", "m"], 0.5),
            bw.GaussianNode("Height", by="Sex", intercept={"f": 165, "m": 178}, sd=6),
            bw.GaussianNode("Weight", intercept=-80, sd=4, parents={"Height": 0.9}),
        ]
    )
    part = net.draw({"Weight": 70.5}, around="Sex")
    assert labels(part) == labels(net.draw({"Weight": 70.5}))[:2]
    assert "also given: Weight = 70.5" in part.dot
    assert "also given: do(Sex = m)" in net.do({"Sex": "m"}).draw(around="Weight").dot


def test_a_part_of_a_temporal_network_reaches_the_next_step():
    rain = bw.Node("Rain", ["yes", "no"], {"yes": 0.7, "no": 0.3}, parents=[bw.Previous("Rain")])
    umbrella = bw.Node("Umbrella", ["yes", "no"], {"yes": 0.9, "no": 0.2}, parents="Rain")
    net = bw.TemporalNetwork([rain, umbrella], start=[bw.Node("Rain", ["yes", "no"], 0.5)])
    part = net.draw({"Umbrella[1]": "yes"}, around="Rain[3]")
    assert names_drawn(part) == ["Rain[2]", "Rain[3]", "Rain[4]", "Umbrella[3]"]
    assert labels(part)[0][2] == f"{0.3 + 0.4 * 9 / 11:.1%}"
    assert "data-probability" in part.to_html()
    assert names_drawn(net.draw(around="Umbrella")) == names_drawn(net.draw())


def test_a_part_of_a_markov_network_has_its_factors(burglary):
    field = burglary.to_markov()
    part = field.draw(CALLS, around="Burglary")
    assert sorted(labels(part)) == sorted(labels(burglary.draw(CALLS))[:3])
    factors = field.draw(show="factors", around="MaryCalls")
    assert (names_drawn(factors), len(groups(factors, "edge"))) == (["Alarm", "MaryCalls", "φ5"], 2)


def test_a_part_may_name_a_plate_or_one_copy():
    roll = bw.Node("Roll", ["x", "y"], {"a": 0.1, "b": 0.5}, parents="Die", repeats=3)
    net = bw.Network([bw.Node("Die", ["a", "b"], 0.5), roll, bw.Node("Other", ["a", "b"], 0.5)])
    assert names_drawn(net.draw(around="Roll")) == ["Die", "Roll"]
    assert names_drawn(net.draw(around="Roll[2]")) == ["Die", "Roll[2]"]
    assert names_drawn(net.draw({"Roll[1]": "x"}, around="Roll")) == ["Die", "Roll[1]", "Roll[2]", "Roll[3]"]
    assert "repeats" not in net.draw(around="Other").dot


def test_a_very_wide_graph_is_turned():
    causes = [bw.Node(f"Cause{n}", ["x", "y"], 0.5) for n in range(18)]
    effects = [bw.Node(f"Effect{n}", ["x", "y"], {"x": 0.1, "y": 0.2}, f"Cause{n}") for n in range(18)]
    width, height = map(float, bw.Network(causes + effects).draw().laid_out()["bb"].split(",")[2:])
    assert width < height < 2000


def test_a_graph_without_tables_is_drawn_plain():
    net = bw.Network([bw.Node("A", ["x", "y"]), bw.Node("B", parents=["A"])])
    for show in ("beliefs", "tables", "graph"):
        assert labels(net.draw({"A": "y"}, show)) == [["A = y"], ["B"]]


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


def test_small_probabilities_are_told_apart():
    [node] = labels(bw.Network([bw.Node("A", list("wxyz"), [4e-4, 2e-6, 4e-7, 1 - 4.024e-4])]).draw())
    assert node[2::2] == ["0.04%", "0.0002%", "0.00004%", "99.96%"]


@pytest.mark.parametrize(
    "states",
    [
        [-3, 2, 10],
        ["-1.5", "2", "10"],
        ["<5", "5-10", "10-20", "20+"],
        ["(-inf, -2]", "(-2,400]", "(400, inf)"],
        ["under 18", "18 to 64", "65 or more"],
        ["900 g", "1,000 g", "over 1,000 g"],
    ],
)
def test_numbers_and_ranges_are_in_numeric_order(states):
    net = bw.Network([bw.Node("A", states[::-1], [1] + [0] * (len(states) - 1))])
    [node] = labels(net.draw())
    assert node[1::2] == list(map(str, states))
    assert node[-1] == "100%"


@pytest.mark.parametrize("states", [["2 kg", "500 g", "1 t"], ["3", "none", "1"], [True, False]])
def test_other_states_keep_their_order(states):
    [node] = labels(bw.Network([bw.Node("A", states, [1] + [0] * (len(states) - 1))]).draw())
    assert node[1::2] == list(map(str, states))


def test_tables_and_the_bare_graph_give_no_answer_away():
    traffic = bw.example("traffic").network
    assert labels(traffic.draw({"Late": "yes"}, "graph")) == [["Rain"], ["Traffic"], ["Late = yes"]]
    picture = traffic.draw(show="tables", target="Traffic", title="Why <late>?")
    assert labels(picture)[1] == ["Traffic", "target", "Rain", "yes", "no", "yes", "0.8", "0.2", "no", "0.1", "0.9"]
    assert "Why &lt;late&gt;?" in picture.to_svg()
    assert "data-probability" not in picture.to_html()
    assert "<title>Why &lt;late&gt;?</title>" in picture.to_html()


def test_a_table_keeps_its_fractions():
    net = bw.Network([bw.Node("A", ["x", "y"], ["1/3", "2/3"])])
    assert labels(net.draw(show="tables")) == [["A", "x", "y", "1/3", "2/3"]]


def test_a_wide_fan_is_drawn_in_several_rows():
    nodes = star(12, [0.2, 0.7]).draw().laid_out()["objects"]
    assert len({node["pos"].split(",")[1] for node in nodes}) == 4


def test_a_forced_variable_looks_forced(burglary):
    forced = burglary.do({"Alarm": "yes"})
    assert ["Alarm", "forced", "yes", "100%", "no", "0%"] in labels(forced.draw())
    assert ["do(Alarm = yes)"] in labels(forced.draw(show="graph"))


def test_a_decision_is_a_box_and_a_utility_a_diamond():
    values = {("yes", "yes"): 70, ("yes", "no"): 20, ("no", "yes"): 0, ("no", "no"): 100}
    nodes = [bw.Node("Rain", ["yes", "no"], 0.3), bw.Decision("Take", ["yes", "no"], sees=["Rain"])]
    net = bw.Network([*nodes, bw.Utility("Comfort", values, parents=["Take", "Rain"])])
    assert [node.get("shape") for node in net.draw(show="graph").laid_out()["objects"]] == [None, "box", "diamond"]
    assert labels(net.draw())[1:] == [["Take", "decision", "yes", "30.0%", "no", "70.0%"], ["Comfort", "91"]]
    assert "best policy" in net.draw().to_svg()
    assert "best policy" not in net.draw({"Take": "no"}).to_svg() + net.draw(show="graph").to_svg()


def test_edges_show_their_strength_and_whether_they_are_settled():
    nodes = bw.example("traffic").network.nodes
    provenance = Provenance([("Rain", "Traffic")], strengths=[("Traffic", "Rain", 1, 0.5), ("Traffic", "Late", 0.6, 1)])
    strong, weak = bw.Network(nodes, provenance=provenance).draw().laid_out()["edges"]
    assert float(strong["penwidth"]) > 2 * float(weak["penwidth"])
    assert (strong.get("arrowhead"), weak.get("arrowhead")) == ("empty", None)


def test_a_letter_that_no_font_has_is_named(tmp_path):
    picture = bw.Network([bw.Node("A\U00018b01")]).draw()  # in the Khitan small script
    with pytest.raises(bw.FormatError, match="No font has \U00018b01"):
        picture.save(tmp_path / "net.png")
    assert list(tmp_path.iterdir()) == []


def test_a_long_name_wraps_at_underscores_and_between_chinese_characters():
    names = ["Number_of_previous_hospital_admissions", "患者是否在过去十四天内到过疫情高风险地区"]
    svg = bw.Network([bw.Node(name) for name in names]).draw(show="graph").to_svg()
    for line in ["Number_of_previous_", "hospital_admissions", names[1][:13], names[1][13:]]:
        assert f">{line}<" in svg


def test_without_fonts_saving_says_so_and_other_threads_keep_their_log_lines(tmp_path):
    """Both need a process in which Graphviz has not yet looked for fonts."""
    (tmp_path / "fonts.conf").write_text("<fontconfig></fontconfig>")
    script = """
import itertools, logging, threading, bayeswork as bw
picture, done = bw.Network([bw.Node("A")]).draw(), threading.Event()
def log():
    for number in itertools.count(1):
        logging.warning("line")
        if done.wait(0.0001):
            return print(number)
(thread := threading.Thread(target=log)).start()
try:
    picture.save("net.pdf")
except bw.FormatError as error:
    print(error)
done.set()
"""
    environment = os.environ | {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    message, logged = done.stdout.splitlines()
    assert "No font is installed" in message
    assert done.stderr.splitlines() == ["WARNING:root:line"] * int(logged)
