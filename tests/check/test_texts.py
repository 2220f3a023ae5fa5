"""Claims in LaTeX, Markdown, Quarto and notebooks."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import bayeswork as bw

GUIDE = (Path(__file__).parents[2] / "docs" / "authors.md").read_text(encoding="utf-8")
TEX = '\\bwmodel{network = "network.toml"}\n'
MD = '<!--bw-model network = "network.toml"-->\n\n'
WRONG_TEX, WRONG_MD = r"\bw{P(Wet=yes)}{0.9}", "0.9<!--bw P(Wet=yes)-->"
RIGHT_TEX, RIGHT_MD = r"\bw{P(Wet=yes)}{0.3}", "0.3<!--bw P(Wet=yes)-->"

CHAPTER = r"""\bwmodel{network = "odd_names.toml"}
\section{It is \bw{P(Wet_grass=50\%)}{0.3}}
So $P(r \mid w) = \bw{P(Rain=yes \mid Wet\_grass=50\%)}{\frac{3}{5}}$, or \bw{P(Rain=yes | Wet_grass=50\%)}{60\%}.
\begin{tabular}{ll} \bw{Rain _|_ Wet_grass}{false} & \textbf{\bw{P(Rain=yes)}{0.20}} \\ \end{tabular}
\bwmodel{edges = [["A_1", "B"], ["C", "B"]],  % a collider
         order = ["A_1", "C", "B"]}
\bw{A_1 \perp
    C}% the parents
   {true}
"""


def verdicts(*paths):
    report = bw.check(*paths)
    assert report.problems == []
    return {result.id: result.verdict for result in report.results}


@pytest.fixture
def odd_names(chapter):
    wet = bw.Node("Wet_grass", ["50%", "dry"], {"yes": 0.9, "no": 0.15}, parents=["Rain"])
    bw.Network([bw.Node("Rain", ["yes", "no"], 0.2), wet]).save("odd_names.toml")


def test_a_chapter_is_reported_by_line(text, odd_names):
    lines = ["2", "3", "3#2", "4", "4#2", "7"]
    assert verdicts(text("chapter.tex", CHAPTER)) == {f"chapter.tex:{line}": "agrees" for line in lines}


@pytest.mark.skipif(not shutil.which("pdflatex") or not shutil.which("pdftotext"), reason="needs TeX and poppler")
def test_the_macros_compile_and_show_only_the_printed_values(text):
    macros = re.findall(r"^\\newcommand.*\n", GUIDE, re.MULTILINE)[:2]
    text("chapter.tex", CHAPTER)
    body = r"\pagestyle{empty}\begin{document}\input{chapter}\end{document}"
    text("book.tex", "".join([r"\documentclass{article}\usepackage{hyperref}", *macros, body]))
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "book"], check=True, capture_output=True)
    page = subprocess.run(["pdftotext", "book.pdf", "-"], check=True, capture_output=True, encoding="utf-8").stdout
    assert re.findall(r"[a-z]{2,}|0\.\d+|60%", page.lower()) == [
        "it", "is", "0.3", "so", "or", "60%", "false", "0.20", "true",
    ]  # fmt: skip


def test_the_markdown_marks_are_invisible():
    [marked] = re.findall(r"^```markdown file=\S+\n(.*?)^```$", GUIDE, re.MULTILINE | re.DOTALL)
    renderer = MarkdownIt("commonmark").enable("table")

    def seen(markdown):
        return re.sub("<!--.*?-->", "", renderer.render(markdown), flags=re.DOTALL).split()

    assert marked.count("<!--bw") > 3
    assert seen(marked) == seen(re.sub("<!--.*?-->", "", marked, flags=re.DOTALL))


def test_the_command_names_the_line_and_the_diagnosis(cli, text):
    run = cli("check", text("chapter.tex", TEX + "\n" * 210 + r"$\bw{P(Wet=yes)}{0.70}$"))
    assert run.code == 1
    assert "Mismatch in chapter.tex:212: P(Wet=yes): printed 0.70, computed 0.3. Likely slip: the complement" in run.out


@pytest.mark.parametrize(
    "dead",
    [
        "% @",
        r"100\\% @",
        "\\begin{verbatim}\n@\n\\end{verbatim}",
        "\\begin{lstlisting}[language=TeX]\n\\iffalse @ \\end{document}\n\\end{lstlisting}",
        "\\begin{comment}\n@\n\\end{comment}",
        r"\verb|@| \verb*+@+ \lstinline!@! \mintinline{tex}|@| \lstinline{@}",
        "\\iffalse @ \\ifx ab $a \\iff b$ \\else @ \\fi % \\fi\n @ \\fi",
        r"\newcommand{\bw}[2]{#2} \providecommand\bwmodel[1]{} \def\bw#1#2{#2} \let\old\bw \let\ifdraft\iffalse",
        r"\bwide a\\bw",
    ],
)
def test_dead_latex_is_no_claim(text, dead):
    path = text("a.tex", f"{TEX}{dead.replace('@', WRONG_TEX)}\n{RIGHT_TEX}")
    assert list(verdicts(path).values()) == ["agrees"]
    assert len(bw.check(path).skipped) == dead.count("@")


@pytest.mark.parametrize(
    "live",
    [
        r"50\% @",
        r"\url{a.org/b%20c} @",
        r"\verb|%| @",
        r"\def\stop{\end{document}} @",
        r"\iffalse \else @ \fi",
        "% \\begin{verbatim}\n@",
    ],
)
def test_what_only_looks_dead_is_a_claim(text, live):
    content = TEX + live.replace("@", WRONG_TEX) + "\n\\end{document}\n" + RIGHT_TEX
    assert list(verdicts(text("a.tex", content)).values()) == ["mismatch"]


@pytest.mark.parametrize(
    "dead",
    [
        "```\n@\n```",
        "````{python}\n```\n@\n````",
        "~~~\n@\n~~~",
        "- item\n\n  ```\n  @\n  ```",
        "> ```\n> @\n> ```",
        "    @",
        "Write `@`, or ``a ` @``.",
        "<!-- an old draft:\n\n@",
        r"0.9\<!--bw P(Wet=yes)-->",
        "0.9<!--bwa is an aligner-->",
    ],
)
def test_code_and_comments_in_markdown_are_no_claims(text, dead):
    path = text("a.md", f"{MD}{dead.replace('@', WRONG_MD)}\n\n{RIGHT_MD}")
    assert list(verdicts(path).values()) == ["agrees"]
    assert len(bw.check(path).skipped) == dead.count("@") + dead.count("<!--bw ")


def test_the_report_counts_the_marks_that_it_skips(cli, text):
    assert (
        "Skipped 1 mark in code or comments: a.md:3." in cli("check", text("a.md", f"{MD}`{WRONG_MD}` {RIGHT_MD}")).out
    )
    assert "Skipped 1 mark in code or comments: a.md:1." in cli("check", text("a.md", f"`{WRONG_MD}`")).err


@pytest.mark.parametrize(
    "opening",
    [
        "(a) One",
        "(@) One",
        "(@ex) One",
        "iv. One",
        "#.  One",
        "Term\n\n:   One",
        "[^1]: One",
        '!!! note "A"',
        "???+ tip",
    ],
)
def test_an_indented_paragraph_is_prose_and_what_is_indented_within_it_is_code(text, opening):
    report = bw.check(text("a.qmd", f"{MD}{opening}\n\n    So {WRONG_MD}\n\n        {RIGHT_MD}"))
    assert (len(report.results), len(report.mismatches), len(report.skipped)) == (1, 1, 1)


@pytest.mark.parametrize("kind", ["{note}", "{admonition} Title", "{prf:example}", '{example, name="Rain"}'])
def test_a_fenced_note_is_prose(text, kind):
    report = bw.check(text("a.md", f"{MD}````{kind}\nSo {WRONG_MD}\n```\n{RIGHT_MD}\n```\n````"))
    assert (len(report.results), len(report.mismatches), len(report.skipped)) == (1, 1, 1)


@pytest.mark.parametrize(
    ("line", "ask", "printed"),
    [
        ("In 2020 it was 30%@.", "P(Wet=yes)", "30%"),
        ("It is **0.30**@, so", "P(Wet=yes)", "0.30"),
        ("It is _0.30_ @", "P(Wet=yes)", "0.30"),
        ("It is <b>0.30</b>@", "P(Wet=yes)", "0.30"),
        ("It is `0.30`@", "P(Wet=yes)", "0.30"),
        ("It is 0.30.@", "P(Wet=yes)", "0.30"),
        ("It is (0.30)@", "P(Wet=yes)", "0.30"),
        ("It is\n0.30\n@", "P(Wet=yes)", "0.30"),
        ("Step 2: 0.30@", "P(Wet=yes)", "0.30"),
        ("Rain -> 0.30@", "P(Wet=yes)", "0.30"),
        ("Wet<br/>0.30@", "P(Wet=yes)", "0.30"),
        ("Odds of 3 : 2@", "odds(Rain=yes | Wet=yes)", "3 : 2"),
        ("- 0.30@", "P(Wet=yes)", "0.30"),
        ("> 0.30@", "P(Wet=yes)", "0.30"),
        ("- 0.2\n- 0.30@", "P(Wet=yes)", "0.30"),
        ("At 0.5 each, it costs -£1,500@", "-5000 P(Wet=yes)", "-£1,500"),
        ("Mit 3 Knoten braucht man 5@ Parameter", "parameters", "5"),
        ("Es sind 30 Prozent@", "P(Wet=yes)", "30 Prozent"),
        ("0.2<!-- -->–0.3@", "P(Wet=yes)", "0.3"),
        ("Sie umfasst Rain und Slip@", "blanket(Wet)", "Rain und Slip"),
        ("Rain (20%) and wet grass (30%)@", "P(Wet=yes)", "30%"),
        ("(a) 5@", "parameters", "5"),
        ("It pays 1500 €@", "5000 P(Wet=yes)", "1500"),
        ("概率是0.30@。", "P(Wet=yes)", "0.30"),
        ("| a | b |\n|---|---|\n| 0.1 | 0.6@ |", r"P(Rain=yes \| Wet=yes)", "0.6"),
        (r"$P(r \mid s) \approx 0.471$@", "P(Rain=yes |\n  Slip=yes)", r"\approx 0.471"),
        (r"$P(r \mid s)\approx0.4709\ldots$@", "P(Rain=yes | Slip=yes)", r"\approx0.4709\ldots"),
        ("$$\nP(w) = 0.18 + 0.12 = \\frac{3}{10}.\n$$@", "P(Wet=yes)", r"\frac{3}{10}"),
        (r"\(3.0 \times 10^{-1}\)@", "P(Wet=yes)", r"3.0 \times 10^{-1}"),
        ("3 × 10<sup>-1</sup>@", "P(Wet=yes)", "3 × 10<sup>-1</sup>"),
        (r"$\mathbf{30\%}$@", "P(Wet=yes)", r"30\%"),
        ("It is 3 times in 10@", "P(Wet=yes)", "3 times in 10"),
        ("It is 30&#37;@", "P(Wet=yes)", "30&#37;"),
        ("It rises from 0.2 to 0.6@", "P(Rain=yes | Wet=yes)", "0.6"),
        ("It falls from 7 to 5@", "parameters", "5"),
        ("Of the 60 days, 18 (30%)@", "P(Wet=yes)", "30%"),
        ("It is rare (about 0.3)@", "P(Wet=yes)", "0.3"),
        ("It costs $30@, not $20 or $x$", "100 P(Wet=yes)", "30"),
        ("On 30@% of days", "100 * P(Wet=yes)", "30"),
        ("So 0.18/0.3@", "P(Rain=yes | Wet=yes)", "0.18/0.3"),
        ("It falls by −0.1@", "P(Rain=yes) - P(Wet=yes)", "−0.1"),
        ("$d = - 0.1$@", "P(Rain=yes) - P(Wet=yes)", "- 0.1"),
        (r"At step 2, $\langle 0.6, 0.4 \rangle$@", "P(Rain | Wet=yes)", "0.6, 0.4"),
        ("It is <0.6, 0.4>@", "P(Rain | Wet=yes)", "0.6, 0.4"),
        ("Yes or no? *No*@.", "Rain _|_ Slip", "No"),
        ("So, yes, no@.", "best(Wet, Slip | Rain=yes)", "yes, no"),
        ("Its blanket is $Slip$ and $Rain$@.", "blanket(Wet)", "Slip$ and $Rain"),
        (r"It reaches $\emptyset$@.", "reachable(Rain | Wet)", r"\emptyset"),
    ],
)
def test_the_printed_value_is_what_comes_before_the_mark(text, line, ask, printed):
    [result] = bw.check(text("a.qmd", MD + line.replace("@", f"<!--bw {ask}-->"))).results
    assert (result.printed, result.verdict) == (printed, "agrees")


def test_a_state_before_a_mark_is_read_whole(text):
    bw.Network([bw.Node("Mail", ["spam", "not spam"], 0.7)]).save("mail.toml")
    [result] = bw.check(text("a.md", '<!--bw-model network="mail.toml"-->\nIt is not spam<!--bw best(Mail)-->')).results
    assert result.reason == "printed not spam, computed spam"


@pytest.mark.parametrize(
    ("name", "bad", "message"),
    [
        ("a.tex", r"\bw{P(Wet=yes)} 0.3", "must be followed by {question}{value}"),
        ("a.tex", r"\bw{P(Wet=yes)}{30%}", r"write a percent sign as \%"),
        ("a.tex", r"\bw{}{0.3}", "needs a question"),
        ("a.tex", r"\bw{P(Wet=yes)}{\result}", "is not a number"),
        ("a.tex", r"\bw{P(Wett=yes)}{0.3}", "'Wett' is not a variable"),
        ("a.tex", r"\bw{P(Wet=yes); within = lots}{0.3}", "not valid TOML"),
        ("a.tex", r"\bwmodel{netwrok = 'network.toml'}", "'netwrok' is not a key"),
        ("a.tex", r"\input{gone}", "the input file gone was not found"),
        ("a.tex", r"\input{a}", "inputs itself"),
        ("a.tex", r"\iffalse", r"has no \fi"),
        ("a.tex", r"\begin{verbatim}", "never ends"),
        ("a.md", "0.3<!--bw P(Wet=yes)", "not closed"),
        ("a.md", "0.3<!--bw-claim P(Wet=yes)-->", "is not a mark"),
        ("a.md", "0.3<!--BW P(Wet=yes)-->", "is not a mark"),
        ("a.md", '<!--bwmodel network = "network.toml"-->', "is not a mark"),
        ("a.md", "0.3 of the time<!--bw P(Wet=yes)-->", "straight after a number"),
        ("a.md", "<!--bw P(Wet=yes)-->0.3", "straight after a number"),
        ("a.md", "$p < 0.3$<!--bw P(Wet=yes)-->", "one plain number"),
        ("a.md", "0.5 ± 0.3<!--bw P(Wet=yes)-->", "one plain number"),
        ("a.md", "$e^{0.3}$<!--bw P(Wet=yes)-->", "one plain number"),
        ("a.md", r"$\frac{a + b}{0.3}$<!--bw P(Wet=yes)-->", "one plain number"),
        *[
            ("a.md", f"{lead}0.3<!--bw P(Wet=yes)-->", "one plain number")
            for lead in ["1 - ", "0.2-", "0.1 + ", "2 × ", "2 * ", r"2 \cdot ", r"\ln ", r"p \neq ", "1 per "]
        ],
        ("a.md", "It is not no<!--bw best(Rain)-->", "the answer itself"),
        ("a.md", '0.35 and 10.3<!--bw P(Wet=yes); printed = "0.3"-->', "its paragraph does not contain"),
        ("a.md", 'Not above<!--bw P(Wet=yes); printed = "0.3"-->', "its paragraph does not contain"),
        ("a.md", '0.3%<!--bw P(Wet=yes); printed = "0.3"-->', "continues with '%'"),
        ("a.tex", r"\bw{P(Wet=yes)}{0.3}\%", "continues with"),
        ("a.tex", r"$-\bw{P(Rain=yes) - P(Wet=yes)}{0.1}$", "starts before its mark"),
        *[
            ("a.md", formula.replace("@", RIGHT_MD), "inside a formula")
            for formula in ["$$x = @$$", "$x = @$", r"\[x = @\]", r"\begin{equation} x = @ \end{equation}"]
        ],
        ("a.md", "1 3/10<!--bw P(Wet=yes)-->", "one plain number"),
    ],
)
def test_a_mark_that_cannot_be_read_is_an_error(cli, text, name, bad, message):
    start = f"{TEX}\n{RIGHT_TEX}\n\n" if name == "a.tex" else f"{MD}{RIGHT_MD}\n\n"
    run = cli("check", text(name, start + bad))
    assert run.code == 2 and "1 agrees" in run.out
    assert run.err.startswith(f"Error: {name}:5: ") and message in run.err


def test_a_claim_needs_the_model_line_before_it_to_be_sound(cli, text):
    run = cli("check", text("a.md", f"{RIGHT_MD}\n\n{MD}<!--bw-model network = -->\n\n{RIGHT_MD}"))
    assert run.out == ""
    assert "a.md:1: no model" in run.err and "a.md:7: the model at a.md:5 cannot be read" in run.err


def test_a_mark_takes_a_claims_keys(text):
    marks = [
        r"\bw{P(Wet=yes); correct = 0.3}{0.4}",
        r'\bw{P(Wet=yes); correct = "3/10", cause = "rounding"; id = "wet"}{0.31}',
        r"\bw{P(Wet=yes); within = 0.02}{0.3127}",
        r"\bw{P(Wet=yes); correct = 0.3}{0.3}",
    ]
    found = verdicts(text("a.tex", TEX + "\n".join(marks)))
    assert found == {"a.tex:2": "erratum", "wet": "carried-rounding", "a.tex:4": "agrees", "a.tex:5": "mismatch"}


@pytest.fixture
def book(text):
    """The model comes from the main file, until the second chapter gives one from its own folder."""
    text("parts/one.tex", f"{RIGHT_TEX}\n\\input parts/table\n\\endinput\n{WRONG_TEX}")
    text("parts/table.tex", WRONG_TEX)
    text("parts/two.tex", '\\bwmodel{network = "two.toml"}\n\\bw{P(Wet=yes)}{0.8}')
    bw.Network([bw.Node("Wet", ["yes", "no"], 0.8)]).save("parts/two.toml")
    body = "\\include{parts/one}\n% \\include{gone}\n\\import{parts/}{two.tex}\n\\bw{P(Wet=yes)}{0.8}"
    return text("book.tex", f"\\input{{glyphtounicode}}{TEX}\\begin{{document}}\n{body}\n\\end{{document}}")


@pytest.mark.parametrize("paths", [["book.tex"], ["."], ["parts/one.tex", "book.tex", "parts"]])
def test_a_books_claims_are_each_checked_once(book, paths):
    assert verdicts(*paths) == {
        "parts/one.tex:1": "agrees",
        "parts/table.tex:1": "mismatch",
        "parts/two.tex:2": "agrees",
        "book.tex:6": "agrees",
    }


def test_a_chapter_alone_takes_its_model_from_the_book(book, monkeypatch):
    monkeypatch.chdir("parts")
    assert list(verdicts("one.tex").values()) == ["agrees", "mismatch"]


def test_quarto_includes_are_followed(text):
    text("_part.qmd", WRONG_MD)
    assert verdicts(text("a.qmd", MD + "{{< include _part.qmd >}}")) == {"_part.qmd:1": "mismatch"}


@pytest.mark.parametrize("path", ["book.tex", "."])
@pytest.mark.parametrize("command", [r"\subimport{ch1/}{main}", r"\import{ch1}{main}", r"\subfile{ch1/main}"])
def test_an_imported_file_inputs_from_its_own_folder_first(text, command, path):
    text("book.tex", TEX + command + r"\input{intro}")
    text("ch1/main.tex", r"\input{intro}")
    text("ch1/intro.tex", WRONG_TEX)
    text("intro.tex", RIGHT_TEX)
    assert verdicts(path) == {"ch1/intro.tex:1": "mismatch", "intro.tex:1": "agrees"}


@pytest.mark.parametrize("path", ["parts/deep/a.qmd", "."])
def test_a_quarto_path_with_a_slash_starts_at_the_project(text, path):
    text("_quarto.yml", "")
    text("_a.qmd", WRONG_MD)
    text("parts/deep/_a.qmd", "Another file.")
    text("parts/deep/a.qmd", MD.replace("network.", "../../network.") + "{{< include /_a.qmd >}}")
    assert verdicts(path) == {"_a.qmd:1": "mismatch"}


@pytest.mark.parametrize(
    ("name", "content", "part"),
    [
        ("a.tex", TEX + r"\InputIfFileExists{gone}{}{} \InputIfFileExists{b}{}{}", "b.tex"),
        ("a.Rnw", TEX + r"\SweaveInput{b.Rnw}", "b.Rnw"),
        ("a.tex", TEX + r"\input{b.tikz}", "b.tikz"),
        ("a.md", MD + "```{include} b.md\n```", "b.md"),
        ("a.Rmd", MD + '```{r, child = "b.Rmd"}\n```', "b.Rmd"),
    ],
)
def test_other_ways_to_input_are_followed(text, name, content, part):
    text(part, WRONG_MD if name.endswith("md") else WRONG_TEX)
    assert verdicts(text(name, content)) == verdicts(".") == {f"{part}:1": "mismatch"}


def test_paths_are_also_tried_from_the_folder_that_was_checked(text):
    text("book/main.tex", r"\newcommand{\chap}[1]{\input{parts/#1/text}} \chap{one}")
    text("book/parts/one/text.tex", TEX.replace("network.", "../../../network.") + r"\input{parts/one/table}")
    text("book/parts/one/table.tex", WRONG_TEX)
    assert verdicts("book") == {"book/parts/one/table.tex:1": "mismatch"}


def test_a_folders_other_texts_are_left_alone(text):
    text("paper.tex", r"\newcommand{\bw}[1]{\mathbf{w}_{#1}} $\bw{1} + \bw{2}$ \input{gone}")
    text("README.md", f"```\n{WRONG_MD}\n```")
    text("broken.ipynb", "{")
    text("notes.md", MD + RIGHT_MD)
    assert verdicts(".") == {"notes.md:3": "agrees"}


def test_a_notebook_is_reported_by_cell_and_line(text):
    cells = [
        {"cell_type": "markdown", "source": MD},
        {"cell_type": "code", "source": [f"# {WRONG_MD}"], "outputs": [{"text": [WRONG_MD]}]},
        {"cell_type": "markdown", "source": ["```\n", "never closed"]},
        {"source": ["# Title\n", f"{RIGHT_MD}\n", WRONG_MD], "cell_type": "markdown"},
    ]
    found = verdicts(text("a.ipynb", json.dumps({"cells": cells})))
    assert found == {"a.ipynb:cell 4:2": "agrees", "a.ipynb:cell 4:3": "mismatch"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ipynb", '{\n"cells": [}', "line 2: this is not a valid notebook"),
        ("a.ipynb", '{"worksheets": []}', "not a notebook of format 4"),
        ("a.tex", (TEX + RIGHT_TEX).encode("utf-16"), "save the file as UTF-8"),
        ("a.md", "No marks.", "There are no claims in a.md"),
    ],
)
def test_a_text_that_cannot_be_checked_is_an_error(text, name, content, message):
    with pytest.raises(bw.BayesworkError, match=message):
        bw.check(text(name, content))


def test_a_report_is_true_only_if_all_is_well(text):
    assert bw.check(text("a.md", MD + RIGHT_MD))
    assert not bw.check(text("a.md", MD + WRONG_MD))
    assert not bw.check(text("a.md", MD + RIGHT_MD + " and<!--bw P(Wet=yes)-->"))
