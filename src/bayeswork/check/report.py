"""The results as terminal text and as JSON.

The results as one self-contained page: each file's pictures, its claims, and the working behind each, folded.
"""

import json
import math
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bayeswork.check.claims import ClaimsFile
from bayeswork.check.documents.fix import Fix
from bayeswork.check.values import Computed, shown
from bayeswork.check.verdicts import AGREES, CARRIED, ERRATUM, MISMATCH, UNANSWERED, Result
from bayeswork.core.errors import BayesworkError, describe_error
from bayeswork.core.labels import escape_controls
from bayeswork.render.html import render

STAND_IN_MEANS = "A stand-in is circular or rests on a model that is not the text's own."

_WIDTH = 100
_MOST_SHOWN_WHOLE = 12
# The words with which the examples' provenances own up to a stand-in.
_NOT_THE_LECTURES = re.compile(r"\b(?:ours?|lost)\b")
_KINDS = {
    AGREES: ["verified"],
    "stand-in": ["stand-in"],
    UNANSWERED: ["unanswered"],
    CARRIED: ["carried-rounding"],
    ERRATUM: ["erratum", "errata"],
    MISMATCH: ["mismatched"],
}


def tallies(results: Sequence[Result]) -> dict[str, str]:
    """Each source's claims, counted by kind. A stand-in never counts as verified."""
    counts: dict[str, Counter[str | None]] = defaultdict(Counter)
    for result in results:
        is_stand_in = result.claim.stand_in and result.verdict in (AGREES, UNANSWERED)
        counts[result.claim.source]["stand-in" if is_stand_in else result.verdict] += 1
    if len(counts) > 1:
        counts["All together"] = sum(counts.values(), Counter())
    return {source: _tally(count) for source, count in counts.items()}


def _tally(count: Counter[str | None]) -> str:
    return ", ".join(_counted(count[kind], *words) for kind, words in _KINDS.items() if count[kind])


def _counted(count: int, one: str, several: str | None = None) -> str:
    return f"{count} {several if several and count != 1 else one}"


@dataclass(frozen=True, repr=False)
class Report:
    """What a check found. It prints as the command does, and is true if all is as declared."""

    files: list[ClaimsFile]
    results: list[Result]
    problems: list[str]
    fixes: list[Fix] = field(default_factory=list)

    @property
    def mismatches(self) -> list[Result]:
        return [result for result in self.results if result.verdict == MISMATCH]

    @property
    def ok(self) -> bool:
        return not self.mismatches and not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join([self.to_text(), *(f"Error: {escape_controls(problem)}" for problem in self.problems)])

    @property
    def has_stand_ins(self) -> bool:
        return any(result.claim.stand_in for result in self.results)

    @property
    def conclusion(self) -> str:
        checked = _counted(len(self.results), "claim", "claims")
        found = _counted(len(self.mismatches), "mismatch", "mismatches") if self.mismatches else "no mismatch"
        sentences = [f"Checked {checked}: {found}."]
        if self.fixes:
            sentences.insert(0, f"Fixed {_counted(len(self.fixes), 'print', 'prints')}.")
        if self.problems:
            sentences.append("Others could not be checked; see the errors.")
        return " ".join(sentences)

    def to_text(self, detail: bool = False) -> str:
        """The summary, after every claim's values if `detail` is set."""
        paragraphs = [_in_detail(result) for result in self.results if detail]
        paragraphs.append([line for source, tally in tallies(self.results).items() for line in (source, f"  {tally}")])
        if errata := [result for result in self.results if result.verdict == ERRATUM]:
            lines = [f"  {r.id}: printed {r.printed}, computed {shown(r.computed)}" for r in errata]
            paragraphs.append(["Errata", *lines])
        paragraphs.append([f"Fixed {fix.place}: {fix.old} is now {fix.new}" for fix in self.fixes])
        paragraphs.append([f"Mismatch in {result.failure}" for result in self.mismatches])
        paragraphs.append([STAND_IN_MEANS, self.conclusion] if self.has_stand_ins else [self.conclusion])
        return "\n\n".join("\n".join(map(escape_controls, lines)) for lines in paragraphs if lines)

    def to_json(self) -> str:
        rows = [
            {
                "id": result.id,
                "printed": result.printed,
                "computed": _for_json(result.computed),
                "library": _for_json(result.library),
                "verdict": result.verdict,
                "stand_in": result.claim.stand_in,
            }
            for result in self.results
        ]
        return json.dumps(rows, indent=2)


def _for_json(value: Computed | None) -> object:
    if isinstance(value, list):
        return list(map(_for_json, value))
    if isinstance(value, tuple | frozenset) or (isinstance(value, float) and not math.isfinite(value)):
        return shown(value)
    return value


def _in_detail(result: Result) -> list[str]:
    values = {"printed": result.printed, "computed": result.computed, "library": result.library}
    compared = ", ".join(f"{name} {shown(value)}" for name, value in values.items() if value is not None)
    lines = [result.claim.ask, compared, result.slip_text, result.claim.note]
    verdict = f"{result.verdict} (stand-in)" if result.claim.stand_in else result.verdict
    return [f"{result.id}: {verdict}", *(f"    {line}" for line in lines if line)]


@dataclass(frozen=True, repr=False)
class SlideReport:
    """An example's checked claims in `results`. It prints as a comparison with the slides."""

    provenance: str
    results: list[Result]
    detail: bool

    def __repr__(self) -> str:
        lines = ["", "Against the lecture"]
        if self.detail:
            lines += [textwrap.indent(textwrap.fill(self.provenance, _WIDTH), "  "), ""]
        elif _NOT_THE_LECTURES.search(self.provenance):
            lines.append("  Not all of this example is from the slides; check(detail=True) says what is.")
        for result in self.results:
            if self.detail or len(self.results) <= _MOST_SHOWN_WHOLE or result.verdict not in (AGREES, CARRIED):
                lines += self._against_slide(result)
        lines += [f"  {source}: {tally}." for source, tally in tallies(self.results).items()]
        return "\n".join(lines).rstrip()

    def _against_slide(self, result: Result) -> list[str]:
        claim = result.claim
        remark = "not printed" if claim.printed is None else f"printed {claim.printed}, {result.verdict}"
        if claim.stand_in:
            remark += ", stand-in"
        cause = result.reason or (claim.note if self.detail else "")
        explanation = textwrap.wrap(cause, _WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6)
        return [f"  {claim.ask}: {shown(result.computed)} ({remark})", *explanation]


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
        "check/report.html",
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
            if subject.spec.network_to_draw is not None:
                article.pictures.setdefault(subject.spec.network_to_draw.draw().to_svg(), []).append(name)
        except (BayesworkError, OSError) as error:
            article.remarks.append(f"The model {name} is not drawn: {describe_error(error)}")
    return article


def _rows(results: list[Result], prefix: str) -> list[_Row]:
    rows = []
    first_shown: dict[str, _Row] = {}
    for number, result in enumerate(results):
        row = _Row(result, f"{prefix}-{number}", [], [], [])
        rows.append(row)
        try:
            workings = result.file.model(result.claim.model).explain(result.claim.ask)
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
