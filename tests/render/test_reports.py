"""The pages of `check --html` and `classify --html`, in a real browser."""

import re
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction

import pytest
from sklearn.datasets import load_iris

import bayeswork as bw
from bayeswork.check.report_page import render_page
from bayeswork.cli.app import main

CHAPTER = rf"""\bwmodel{{network = "traffic.toml"}}
\bw{{P(Rain=yes)}}{{10\%}} \bw{{P(Late=yes \mid Rain=no)}}{{12.0000001\%}} \bw{{P(Snow=yes)}}{{0.1}}
\bw{{P(Late=no); correct = 0.866, note = "{"long" * 40}"}}{{0.886}}
"""
# Whatever is shown outside the page or overflows its own box, and any value that is broken over two lines.
FIND_CLIPPED = """() => {
  const page = document.body.getBoundingClientRect();
  return [...document.querySelectorAll("h1, td, th, p, dd, li, svg, .tables, .row > *")].filter(element => {
    const box = element.getBoundingClientRect(), text = document.createRange();
    text.selectNodeContents(element);
    const isBroken = element.matches("[data-label]") && /^[\\d.e%-]+$/.test(element.textContent)
      && text.getClientRects().length > 1;
    const overflows = element.scrollWidth > element.clientWidth + 1;
    return box.width && (box.left < page.left - 1 || box.right > page.right + 1 || overflows || isBroken);
  }).map(element => element.textContent.slice(0, 80));
}"""


@pytest.fixture(scope="module")
def pages(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    bw.example("traffic").network.save(folder / "traffic.toml")
    (folder / "chapter.tex").write_text(CHAPTER)
    load_iris(as_frame=True).frame.assign(id=range(150)).to_csv(folder / "iris.csv", index=False)
    lectures = bw.check(
        *(bw.example(name).folder for name in ["burglary", "infection", "office", "student", "traffic"])
    )
    wrong = [result for result in lectures.results if result.claim.correct and result.printed]
    (folder / "lectures.html").write_text(render_page(replace(lectures, results=wrong)), encoding="utf-8")
    for name, command in [
        ("chapter", ["check", str(folder / "chapter.tex")]),
        ("scores", ["classify", str(folder / "iris.csv"), "--target", "target", "--ignore", "id"]),
    ]:
        with pytest.raises(SystemExit):
            main([*command, "--html", str(folder / f"{name}.html")])
    pages = {name: browser.new_page() for name in ("lectures", "chapter", "scores")}
    for name, page in pages.items():
        page.goto((folder / f"{name}.html").as_uri())
    return pages


def test_each_page_opens_with_its_conclusion(pages):
    lectures, chapter, scores = (page.locator("h1").inner_text() for page in pages.values())
    assert lectures.startswith("16 errata in ")
    assert chapter == "1 mismatch and 1 erratum in 3 claims; others could not be checked"
    assert scores.startswith("Neither model is clearly better")


def test_the_report_names_models_and_libraries_and_has_a_key(pages):
    text = pages["lectures"].inner_text("body")
    assert re.search(r"pgmpy [\d.]+ answered", text) and re.search(r"scikit-learn [\d.]+ answered", text)
    assert "density-no-slide-params · model: data.csv (slide)" in text and "density-no · model: data.csv\n" in text
    key = pages["lectures"].locator("#key + table .verdict").all_text_contents()
    assert set(pages["lectures"].locator("summary .verdict").all_text_contents()) <= set(key)


def test_each_erratum_has_its_printed_and_right_value_its_cause_and_its_lecture(pages):
    table = pages["lectures"].locator("#erratum + p + table")
    assert table.locator("th").all_text_contents() == ["Claim", "Printed", "Right", "Cause", "Lecture"]
    _, *cells = table.locator("tr:has-text('negative-mislabelled') td").all_text_contents()
    assert cells[:2] == ["1/3", "6/7 = 0.8571"] and "listed under" in cells[2]
    assert cells[3] == "Uncertain knowledge representation and reasoning"


def test_the_scores_name_their_data(pages):
    text = pages["scores"].inner_text("body")
    assert "iris.csv, with 150 rows" in text and "sepal length (cm), sepal width (cm)" in text
    assert re.search(r"Not used\s+id", text)


def test_each_erratum_links_to_its_own_working_which_reaches_the_disputed_digit(pages):
    rows = pages["lectures"].eval_on_selector_all(
        "#erratum + p + table tr:has(a)",
        """rows => rows.map(row => {
          const claim = document.querySelector(row.querySelector("a").hash);
          const steps = [...claim.querySelectorAll(".step:not(.answer)")].map(step => step.textContent).join(" ");
          return [row.cells[1].textContent, row.cells[2].textContent.split(" = ").pop(), steps];
        })""",
    )
    assert len(rows) == 16
    for printed, right, steps in rows:
        if right == "no":
            assert "The most probable class is no" in steps
            continue
        digits, printed_digits = (re.sub(r"^[0.]+|e.*|\.", "", number) for number in (right, printed))
        assert digits in steps.replace(".", ""), printed
        assert Fraction(right) != Fraction(printed)
        assert len(digits) > len(printed_digits) or right in ("0.0005", "0.9", "0.00063", "0.866")  # these are exact


def test_the_keyboard_reaches_every_claim_and_a_link_unfolds_its_working(pages):
    page = pages["chapter"]
    reached = []
    for _ in range(page.locator("a, summary").count()):
        page.keyboard.press("Tab")
        reached.append(page.evaluate("document.activeElement.tagName"))
    assert reached == ["A"] * 4 + ["SUMMARY"] * 3
    page.keyboard.press("Enter")
    assert page.locator(".working").last.is_visible()
    page.locator(".findings a").first.press("Enter")
    page.locator(".working").nth(1).wait_for()
    assert "P(Late=yes | Rain=no) = 0.12" in page.locator(":target").inner_text()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
def test_paper_has_the_working_of_the_wrong_values_only(pages):
    pages["chapter"].reload()
    text = subprocess.run(["pdftotext", "-", "-"], input=pages["chapter"].pdf(), capture_output=True, check=True).stdout
    assert re.findall(rb"bayeswork gives ([\d.]+)", text) == [b"0.12", b"0.866"]


@pytest.mark.parametrize(("width", "media"), [(390, "screen"), (1280, "screen"), (672, "print")])  # A4, less margins
def test_nothing_is_clipped(pages, width, media):
    for page in pages.values():
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        page.eval_on_selector_all("details", "all => all.forEach(claim => claim.open = true)")
        assert page.evaluate(FIND_CLIPPED) == []
