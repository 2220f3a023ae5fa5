"""Every kind of worked solution in a real browser and in LaTeX: nothing is cut off, and the answer comes first."""

import re
import shutil
import subprocess

import pandas as pd
import pytest
from influence_diagrams import wildcatter

import bayeswork as bw
from bayeswork.render.steps import Step, Table

CALLS = {"JohnCalls": "yes", "MaryCalls": "yes"}
# Whatever lies outside the page, overflows its own box, or is a number that is broken over two lines.
FIND_CLIPPED = """() => {
  const page = document.body.getBoundingClientRect(), clipped = [];
  for (const element of document.querySelectorAll(".tables, td, th, caption span, p, svg")) {
    const box = element.getBoundingClientRect();
    const overflows = element.scrollWidth > element.clientWidth + 1;
    if (box.width && (box.left < page.left - 1 || box.right > page.right + 1 || overflows)) {
      clipped.push(element.textContent.slice(0, 80));
    }
  }
  return clipped;
}"""


@pytest.fixture(scope="module")
def solutions():
    """A solution of each kind, with something that its answer must say."""
    burglary = bw.example("burglary").network
    rain = bw.Node("Rain", ["yes", "no"], {"yes": 0.7, "no": 0.3}, [bw.Previous("Rain")])
    umbrella = bw.Node("Umbrella", ["yes", "no"], {"yes": 0.9, "no": 0.2}, ["Rain"])
    weather = bw.TemporalNetwork([rain, umbrella], start=[bw.Node("Rain", table=0.5)])
    level = bw.GaussianNode("Level", sd=1, parents={bw.Previous("Level"): 1})
    gauge = bw.GaussianNode("Gauge", sd=1, parents={"Level": 1})
    river = bw.TemporalNetwork([level, gauge], start=[bw.GaussianNode("Level", sd=1)])
    field = bw.MarkovNetwork({"A": [0, 1], "B": [0, 1]}, [bw.Factor(["A", "B"], [[30, 5], [1, 10]])])
    days = pd.DataFrame({"Outlook": ["sun", "sun", "rain"], "Wind": ["weak", "weak", "strong"]})
    classifier = bw.NaiveBayes().fit(days, ["play", "play", "stay"])
    causes = [bw.Node(f"Rather_long_name_{n}", ["present", "absent"], 0.3) for n in range(7)]
    effect = bw.Node("LongName" * 12, range(20), lambda *states: [0.05] * 20, [cause.name for cause in causes])
    wide = bw.Network([*causes, effect])
    return [
        *(
            (burglary.explain("Burglary", CALLS, method), "0.2842")
            for method in ("elimination", "enumeration", "bayes", "junction-tree")
        ),
        (burglary.explain("P(Alarm=yes | Burglary=yes)", exact=True), "47001"),
        (burglary.explain("Burglary", CALLS, "gibbs", samples=100, seed=0), "Standard error"),
        (burglary.explain_independence("Burglary", "Earthquake", "JohnCalls"), "No. One open path"),
        (wildcatter().solve().explain(), "22.5"),
        (classifier.explain({"Outlook": "sun", "Wind": "weak"}), "class is play"),
        (weather.explain(pd.DataFrame({"Umbrella": ["yes", "yes"]}), "Rain", method="forward-backward"), "0.883"),
        (river.explain(pd.DataFrame({"Gauge": [3.0, 1.0]}), "Level"), "1.5"),
        (field.explain("A"), "0.7609"),
        (field.explain("P(A=1 or B=1)"), "0.3478"),
        (wide.explain(effect.name, method="enumeration", brief=True), "0.05"),
        (burglary.handout(["P(Burglary | JohnCalls=yes, MaryCalls=yes)", "P(Alarm=yes)"]), "0.2842"),
    ]


@pytest.fixture(scope="module")
def page(browser, solutions):
    page = browser.new_page()
    first, *others = (solution for solution, _ in solutions)
    bodies = "".join(solution.to_html(standalone=False) for solution in others)
    page.set_content(first.to_html().replace("</body>", f"{bodies}</body>"))
    return page


# The last two are A4 and Letter, less their margins.
@pytest.mark.parametrize(
    ("width", "media"),
    [(320, "screen"), (390, "screen"), (700, "screen"), (1280, "screen"), (672, "print"), (695, "print")],
)
def test_nothing_is_clipped_or_needs_scrolling(page, width, media):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    assert page.evaluate(FIND_CLIPPED) == []


def test_each_solution_opens_with_its_answer(page, solutions):
    answers = page.locator(".working > h2 + .answer").all_text_contents()
    for (solution, expected), answer in zip(solutions, answers, strict=True):
        assert expected in answer, solution.title


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_no_printed_page_ends_with_a_heading(page, paper):
    page.emulate_media(media="print")
    headings = {" ".join(text.split()) for text in page.locator("h2, h3, h4, h5").all_text_contents()}
    command = ["pdftotext", "-layout", "-", "-"]
    text = subprocess.run(command, input=page.pdf(format=paper), capture_output=True, check=True).stdout.decode()
    last_lines = [" ".join(sheet.strip().rpartition("\n")[2].split()) for sheet in text.split("\f")]
    assert len(last_lines) > 10
    assert headings.isdisjoint(last_lines)
    assert "0.002 × 0.05 " in text


def test_latex_frames_each_answer_before_the_steps(solutions, compiled):
    first, *others = (solution for solution, _ in solutions)
    bodies = "".join(solution.to_latex(standalone=False) for solution in others)
    compiled("pdflatex", first.to_latex().replace(r"\end{document}", bodies + r"\end{document}"))
    for solution, expected in solutions:
        opening = re.split(r"\\subsection|\\ifdefined", solution.to_latex())[0]
        assert expected in opening.partition(r"\fbox{")[2], solution.title


def test_long_headings_wrap_so_that_their_table_stays_whole(browser):
    names = ["Number_of_previous_hospital_admissions_last_year", "患者是否在过去十四天内到过疫情高风险地区"]
    table = Table([*names, f"P({names[0]})"], [["few", "no", 0.25], ["many", "no", 0.75]])
    working = bw.Working("Long", [Step("Read", tables=[table])], None)
    assert working.to_latex().count(r"\begin{tabular}") == 1
    sheet = browser.new_page(viewport={"width": 700, "height": 800})
    sheet.set_content(working.to_html())
    assert sheet.locator("th:visible").all_inner_texts() == list(table.columns)
    assert sheet.evaluate(FIND_CLIPPED) == []


def test_a_wide_table_is_split_and_each_part_names_its_rows():
    rows = [[name, *(start + column for column in range(30))] for name, start in [("first", 100), ("second", 200)]]
    table = Table(["Name", *(f"Column{column}" for column in range(30))], rows)
    working = bw.Working("Wide", [Step("Read", tables=[table])], None)
    for text, opening in [(working.to_html(False), "<table"), (working.to_latex(False), r"\begin{tabular}")]:
        _, *parts = text.split(opening)
        assert len(parts) > 3
        assert all("first" in part and "second" in part for part in parts)
        assert sorted(map(int, re.findall(r"\b[12]\d\d\b", text))) == [*range(100, 130), *range(200, 230)]
