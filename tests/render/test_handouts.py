"""Handouts, and the commands that write them and pictures."""

import re
from fractions import Fraction

import pytest

import bayeswork as bw

QUESTIONS = {"How likely is the cause?": "P(X_1=a | X_2=a)", "Are they linked?": "X_1 _|_ X_2"}


@pytest.fixture(scope="module")
def net():
    return bw.Network([bw.Node("X_1", ["a", "b"], 0.3), bw.Node("X_2", ["a", "b"], {"a": 0.9, "b": 0.2}, ["X_1"])])


def test_a_sheet_without_solutions_has_the_tables_and_questions_and_no_answer(net):
    sheet = net.handout({"How likely is the cause?": "P(X_1=a | X_2=a)", "": "X_1 _|_ X_2"}, solutions=False)
    assert str(sheet).splitlines() == [
        "Exercises",
        "=========",
        "",
        "The tables",
        "   P(X_1)           P(X_2 | X_1)",
        "   X_1=a  X_1=b     X_1  X_2=a  X_2=b",
        "   ─────  ─────     ───  ─────  ─────",
        "     0.3    0.7     a      0.9    0.1",
        "                    b      0.2    0.8",
        "",
        "Question 1",
        "   How likely is the cause?",
        "",
        "Question 2",
        "   X_1 ⊥ X_2",
    ]
    assert sheet.result is None
    assert "<svg" in sheet.to_html()
    assert not re.search(r"0\.6585|65\.9%|41\.0%", sheet.to_html() + sheet.to_latex())


def test_solutions_follow_their_questions(net):
    sheet = net.handout(QUESTIONS, exact=True)
    assert sheet.result == [Fraction(27, 41), False]
    _, first, second = str(sheet).split("\nQuestion ")
    assert first.startswith("1\n   How likely is the cause?\n\n   P(X_1=a | X_2=a)\n")
    assert "27/100 + 7/50 = 41/100" in first
    assert "Nothing can block a direct edge" in second
    assert sheet.to_records()[1]["steps"][-1]["formulas"] == ["P(X_1=a | X_2=a) = 27/41"]


def test_a_key_has_one_line_a_question_and_opens_the_solutions(net):
    questions = ["P(X_1=a | X_2=a)", "X_1 _|_ X_2", "P(X_1, X_2)", "best(X_2)"]
    lines = [
        "1. P(X_1=a | X_2=a) = 0.6585",
        "2. X_1 ⊥ X_2 is false",
        "3. P(X_1, X_2) = ⟨(a, a): 0.27, (a, b): 0.03, (b, a): 0.14, (b, b): 0.56⟩",
        "4. best(X_2) = b",
    ]
    assert str(net.handout(questions, "answers")).splitlines() == ["Answers", "=======", "", *lines]
    assert [line.strip() for line in str(net.handout(questions)).splitlines()[4:8]] == lines
    assert net.handout(QUESTIONS, "answers", exact=True).result == [Fraction(27, 41), False]
    assert str(net.handout(["P(X_1=a)"] * 50, "answers")).endswith("\n50. P(X_1=a) = 0.3")
    with pytest.raises(bw.BayesworkError, match="True, False or 'answers'"):
        net.handout(questions, "key")


def test_an_index_is_a_subscript_and_a_plain_underscore_is_not(net):
    sheet = net.handout(QUESTIONS)
    assert r"$P( X_{2}\mid\penalty2000  X_{1}) $" in sheet.to_latex()
    assert "<var>P</var>(<var>X</var><sub>2</sub> | <var>X</var><sub>1</sub>)" in sheet.to_html()
    assert "X_" not in sheet.to_html()
    plain = bw.Network([bw.Node("bill_length", ["a_b", "c"], 0.5)]).handout("P(bill_length=a_b)")
    assert "<var>bill_length</var>=<var>a_b</var>" in plain.to_html()


@pytest.mark.parametrize("solutions", [True, False])
def test_a_bad_question_is_named(net, solutions):
    with pytest.raises(bw.BayesworkError, match=r"Question 2, 'P\(X_3\)': 'X_3' is not a variable"):
        net.handout(["P(X_1)", "P(X_3)"], solutions)


def test_the_sheet_has_the_entries_as_typed_and_the_wording_as_a_paragraph():
    net = bw.Network([bw.Node("A", ["a", "b"], 0.1359084)])
    sheet = str(net.handout({"How likely\n    is it?": "P(A=a)"}, solutions=False))
    assert "0.1359084  0.8640916" in sheet
    assert "How likely is it?" in sheet


def test_a_long_name_is_not_repeated_over_each_of_many_states():
    name, states = "Number_of_previous_hospital_admissions", [f"s{number}" for number in range(6)]
    root = bw.Node(name, states, [0.5, 0.1, 0.1, 0.1, 0.1, 0.1])
    child = bw.Node(name.upper(), states, lambda state: state, [name])
    prior, conditional = bw.Network([root, child]).handout([]).steps[0].tables
    assert [list(row) for row in prior.rows[:2]] == [["s0", 0.5], ["s1", 0.1]]
    assert list(conditional.columns) == [name, *states]


def test_the_tables_are_never_cut_short():
    nodes = [bw.Node("Size", range(50), [0.02] * 50), bw.Node("Big", ["y", "n"], lambda size: [0.5, 0.5], ["Size"])]
    nodes += [bw.Node(f"N{number}", ["y", "n"], 0.5) for number in range(30)]
    text = str(bw.Network(nodes).handout())
    assert "P(N29)" in text
    assert "not shown" not in text


def test_the_latex_compiles_alone_with_its_picture_and_its_body_needs_no_tikz(net, compiled):
    sheet = net.handout(QUESTIONS)
    assert sheet.to_latex().partition("The tables")[0].count(" ellipse ") == 2
    preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,adjustbox,booktabs}"
    own = rf"{preamble}\begin{{document}}{sheet.to_latex(False)}\end{{document}}"
    for source in (sheet.to_latex(), own):
        assert "0.6585" in compiled("pdflatex", source)


def test_steps_inside_a_step_carry_its_number():
    sheet = bw.example("traffic").network.handout("P(Rain | Late=yes)", method="bayes")
    assert "\n   3. Likelihood\n" in str(sheet)
    assert "\n      3.1. Eliminate Traffic\n" in str(sheet)


def test_the_handout_command_is_the_librarys(cli, tmp_path):
    traffic = bw.example("traffic").network
    assert cli("handout", "traffic", "P(Late)", "--brief").out == f"{traffic.handout('P(Late)', brief=True)}\n"
    assert cli("handout", "traffic", "P(Late)", "--no-solutions", "-o", tmp_path / "sheet.html").code == 0
    assert (tmp_path / "sheet.html").read_text("utf-8") == traffic.handout("P(Late)", solutions=False).to_html()
    assert cli("handout", "traffic", "P(Late=yes)", "--answers").out.endswith("\n1. P(Late=yes) = 0.134\n")
    assert "must end in one of .html, .tex" in cli("handout", "traffic", "-o", tmp_path / "sheet.pdf").err


def test_the_draw_command_is_the_librarys(cli, tmp_path):
    traffic, path = bw.example("traffic").network, tmp_path / "page.html"
    assert cli("draw", "traffic", "-o", path, "--given", "Late=yes", "--target", "Rain", "--title", "Why?").code == 0
    assert path.read_text("utf-8") == traffic.draw({"Late": "yes"}, target="Rain", title="Why?").to_html()
    assert "choose from beliefs, tables, graph" in cli("draw", "traffic", "-o", path, "--show", "bars").err
