"""The renderers: numbers, layout, shortening, and users' text staying text."""

import json
import re
from decimal import Decimal
from fractions import Fraction
from html.parser import HTMLParser
from itertools import pairwise

import numpy as np
import pytest
from markdown_it import MarkdownIt

import bayeswork as bw
from bayeswork.render.steps import Formula, Step, Sub, Sup, Table
from bayeswork.render.working import Working

AWKWARD = [
    '<b>x</b> &amp; "y"',
    "50%_of|it [a](b) {c}",
    "*it's* #1 $x^2$ ~~z~~ `q`",
    r"\input{x} \\ a--b",
    "[0, 5)",
    "1. _first_",
    "- 2",
    "# é",
]
SMALL = Working(
    "P(Rain)",
    [
        Step("Sum", "Add up.", [Formula("f", Sub("1"), " = Σ", Sub("Wind"), " g = ", Fraction(2, 27))]),
        Step("Read", tables=[Table(["Rain", "P"], [["下雨", 0.25], ["dry", 1.66e-7]], "Result")]),
    ],
    None,
)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


def everywhere(text):
    return Working(text, [Step(text, text, [text], [Table([text, "n"], [[text, 1], [text, 2]], text)])], None)


def awkward_network(names):
    nodes = [bw.Node(names[0], names[:2], 0.3)]
    for parent, name in pairwise(names):
        nodes.append(bw.Node(name, [name, parent], dict(zip(nodes[-1].states, [0.2, 1e-7], strict=True)), [parent]))
    return bw.Network(nodes)


def test_text_aligns_chinese_by_its_width():
    assert str(SMALL).splitlines() == [
        "P(Rain)",
        "=======",
        "",
        "1. Sum",
        "   Add up.",
        "",
        "   f₁ = Σ_Wind g = 2/27",
        "",
        "2. Read",
        "   Result",
        "   Rain        P",
        "   ────  ───────",
        "   下雨     0.25",
        "   dry   1.66e-7",
    ]


def test_markdown():
    assert SMALL.to_markdown().split("\n\n") == [
        "## P(Rain)",
        "### 1. Sum",
        "Add up.",
        "f₁ = Σ<sub>Wind</sub> g = 2/27",
        "### 2. Read",
        "**Result**",
        "| Rain |       P |\n| ---- | ------: |\n| 下雨 |    0.25 |\n| dry  | 1.66e-7 |\n",
    ]


def test_latex_and_html_typeset_numbers_and_come_whole_or_as_fragments():
    for whole, part in [(SMALL.to_latex(), SMALL.to_latex(False)), (SMALL.to_html(), SMALL.to_html(False))]:
        assert whole.startswith(("% !TeX program = xelatex\n\\documentclass", "<!DOCTYPE html>"))
        assert part in whole
        assert "documentclass" not in part and "<html" not in part
    assert r"$f_{1}= \sum _{\mathit{Wind}}\penalty2000 \ g= \frac{2}{27}$" in SMALL.to_latex()
    assert r"dry & $1.66\times10^{-7}$ \\" in SMALL.to_latex()
    assert "1.66×10<sup>−7</sup>" in SMALL._repr_html_()


def test_a_power_is_raised():
    working = Working("", [Step("", formulas=[Formula("(", 0.5, ")", Sup("12"))])], None)
    assert str(working).endswith("(0.5)^12")
    assert "(0.5)<sup>12</sup>" in working.to_html()
    assert "$( 0.5) ^{12}$" in working.to_latex()


def test_a_number_in_brackets_is_part_of_its_calculation():
    formula = Formula(5 / 24, " × ", "(", -70, ")", " + ", 0.375, " × ", 50, " + ", 5 / 12, " × ", 200, " = ", 87.5)
    written, _ = str(Working("", [Step("", formulas=[formula])], None)).split(" = ")
    assert eval(written.strip().replace("×", "*")) == pytest.approx(87.5, abs=0.005)


def test_records_are_plain_data():
    first, second = json.loads(json.dumps(SMALL.to_records()))
    assert first["formulas"] == ["f₁ = Σ_Wind g = 2/27"]
    assert second["tables"][0]["rows"] == [["下雨", 0.25], ["dry", 1.66e-7]]


@pytest.mark.parametrize(
    ("number", "shown"),
    [
        (2 / 27, "0.07407"),
        (0.1 * 0.8, "0.08"),
        (0.84645, "0.84645"),
        (0.250001234, "0.2500"),
        (0.99999912, "0.999999"),
        (0.9999999912, "0.99999999"),
        (1 - 1e-16, "1"),
        (0.0, "0"),
        (-0.0, "0"),
        (-1234.5678, "-1235"),
        (123456.789, "123457"),
        (100.0, "100"),
        (float("-inf"), "-inf"),
        (np.float32(0.5), "0.5"),
        (np.int64(12345), "12,345"),
        (2**2000, "1.148e602"),
        (Decimal("3.14159265e-5000"), "3.142e-5000"),
        (Fraction(4, 2), "2"),
        (True, "True"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_numbers(number, shown):
    assert str(Working("", [Step("", formulas=[Formula(number)])], None)).split() == [shown]


def test_what_is_left_out_is_said_in_every_format_and_can_be_put_back():
    table = Table(["n"], [[f"row{n}"] for n in range(100)], omitted=5)
    working = Working("Long", [Step(f"step{n}", tables=[table] * (20 if n == 0 else 0)) for n in range(100)], None)
    for text in (str(working), working.to_markdown(), working.to_latex(), working.to_html()):
        for words in (
            "73 more rows not shown",
            "4 more tables not shown",
            "These 60 steps are not shown",
            "100. step99",
        ):
            assert words in text
        assert "row32" not in text and "step50" not in text
    working.most_rows = working.most_steps = float("inf")
    assert "row99" in str(working) and "step50" in str(working) and " 5 more rows" in str(working)
    working.digits = 0
    with pytest.raises(bw.BayesworkError, match="digits"):
        str(working)


@pytest.mark.parametrize("text", AWKWARD)
def test_users_text_stays_text_in_html_and_markdown(text):
    working = everywhere(text)
    from_markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(working.to_markdown())
    for html in (working.to_html(standalone=False), from_markdown):
        assert Parsed(html).texts.count(text) == 8
        assert Parsed(html).tags.isdisjoint({"b", "a", "em", "s", "code", "ol", "ul", "h1"})


def test_control_characters_are_spelt_out():
    working = everywhere("a\x1b[2J\nq\u202e")
    for text in (str(working), working.to_markdown(), working.to_latex(), working.to_html()):
        assert not re.search("[\x1b\u202e]|\nq", text)


@pytest.mark.parametrize(
    ("program", "names"), [("pdflatex", AWKWARD), ("xelatex", ["下雨 <&>", "交通_50%", "[迟到]", "Дождь"])]
)
def test_latex_compiles_and_keeps_the_names(program, names, compiled):
    net, given = awkward_network(names), {names[-1]: names[-1]}
    methods = [("elimination", True), ("enumeration", False), ("bayes", False), ("junction-tree", False)]
    workings = [net.explain(names[0], given, method, exact=exact) for method, exact in methods]
    workings += [net.explain_independence(names[0], names[-1]), *map(everywhere, names)]
    tall = Table(["wide " * 12], [[row] for row in range(30)])
    workings.append(Working("", [Step("Two tall tables", "Each fills most of a page.", (), [tall, tall])], None))
    whole = Working("All", [step for working in workings for step in working.steps], None)
    whole.most_steps, whole.most_rows = 1000, 50
    source = whole.to_latex()
    assert source.startswith(f"% !TeX program = {program}")
    text = compiled(program, source)
    for name in names:
        assert "".join(name.split()) in "".join(text.replace("’", "'").split())
