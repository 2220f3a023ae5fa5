"""The results as one self-contained page: each file's pictures, its claims, and the working behind each, folded."""

from typing import NamedTuple

from bayeswork.claims.claims_file import ClaimsFile
from bayeswork.claims.report import STAND_IN_MEANS, Report, tallies
from bayeswork.claims.results import Result
from bayeswork.claims.values import shown
from bayeswork.explain.templating import render
from bayeswork.model.errors import BayesworkError, message_of


class _Row(NamedTuple):
    """A claim. A working that several share is in the first one's `workings`, and the others have it in `see`."""

    result: Result
    anchor: str
    workings: list[str]
    see: list["_Row"]
    remarks: list[str]


class _Article(NamedTuple):
    """A file. `pictures` has the names of the models that each SVG shows."""

    file: ClaimsFile
    pictures: dict[str, list[str]]
    remarks: list[str]
    rows: list[_Row]


def as_page(report: Report) -> str:
    articles = []
    for number, file in enumerate(report.files):
        results = [result for result in report.results if result.file is file]
        articles.append(_article(file, _rows(results, f"claim-{number}")))
    return render(
        "claims/claims_page.html",
        title="Checked claims",
        report=report,
        tallies=tallies(report.results),
        stand_in_means=STAND_IN_MEANS,
        articles=articles,
        shown=shown,
    )


def _article(file: ClaimsFile, rows: list[_Row]) -> _Article:
    article = _Article(file, {}, [], rows)
    for name, subject in file.models.items():
        try:
            if subject.picture is not None:
                article.pictures.setdefault(subject.picture.draw().to_svg(), []).append(name)
        except (BayesworkError, OSError) as error:
            article.remarks.append(f"The model {name} is not drawn: {message_of(error)}")
    return article


def _rows(results: list[Result], prefix: str) -> list[_Row]:
    rows = []
    first_shown: dict[str, _Row] = {}
    for number, result in enumerate(results):
        row = _Row(result, f"{prefix}-{number}", [], [], [])
        rows.append(row)
        try:
            workings = result.file.model(result.claim.model).workings(result.claim.ask)
            for working in workings:
                working.picture = None  # the file's pictures are above its claims
            fragments = [working.to_html(standalone=False) for working in workings]
        except BayesworkError as error:
            row.remarks.append(f"The working is not shown: {error}")
            continue
        for fragment in dict.fromkeys(fragments):
            if fragment in first_shown:
                row.see.append(first_shown[fragment])
            else:
                first_shown[fragment] = row
                row.workings.append(fragment)
    return rows
