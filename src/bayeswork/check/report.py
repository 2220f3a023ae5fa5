"""The results of a check as terminal text and as JSON."""

import json
import math
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bayeswork.check.claims import ClaimsFile
from bayeswork.check.cross_check import Computed, format_value
from bayeswork.check.documents.fix import Fix
from bayeswork.check.verdicts import AGREES, CARRIED, ERRATUM, MISMATCH, UNANSWERED, Result
from bayeswork.core.labels import format_list, pluralise
from bayeswork.core.terminal import escape_controls

_STAND_IN_NOTE = "A stand-in's model is not the text's own, or was built from the printed value."

_LINE_WIDTH = 100  # wider text wraps less, but fits fewer terminals
# An example with more claims lists only those that do not agree. A higher limit shows more, but buries the errata.
_MAX_LISTED_CLAIMS = 12
# An example's provenance has one of these words if part of the example is not from the slides.
_NOT_FROM_SLIDES = re.compile(r"\b(?:ours?|lost)\b")
STAND_IN = "stand-in"
_CATEGORIES = (AGREES, STAND_IN, UNANSWERED, CARRIED, ERRATUM, MISMATCH)
_PLURALS = {AGREES: "agree", ERRATUM: "errata", MISMATCH: "mismatches", "claim": "claims"}


def get_category(result: Result) -> str:
    """Return the verdict under which a claim is counted. A stand-in is no evidence that the text is right."""
    return STAND_IN if result.claim.stand_in and result.verdict in (AGREES, UNANSWERED) else str(result.verdict)


def describe_counts(results: Sequence[Result], categories: Iterable[str] = _CATEGORIES) -> list[str]:
    """Count the claims in each category that has any, as in "2 errata"."""
    counts = Counter(map(get_category, results))
    return [_format_count(counts[category], category) for category in categories if counts[category]]


def _summarise_by_source(results: Sequence[Result]) -> dict[str, str]:
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        groups[result.claim.source].append(result)
    if len(groups) > 1:
        groups["All together"] = list(results)
    return {source: ", ".join(describe_counts(group)) for source, group in groups.items()}


def _format_count(count: int, word: str) -> str:
    return f"{count} {word if count == 1 else _PLURALS.get(word, word)}"


def describe_skipped(places: Sequence[str]) -> str:
    return f"Skipped {pluralise(len(places), 'mark')} in code or comments: {format_list(places)}."


@dataclass(frozen=True, repr=False)
class Report:
    """The outcome of a check. It prints as the command does, and is true if it has no mismatch or problem."""

    files: list[ClaimsFile]
    results: list[Result]
    problems: list[str]
    skipped: list[str] = field(default_factory=list)
    fixes: list[Fix] = field(default_factory=list)
    unfixed: list[str] = field(default_factory=list)
    diff: str = ""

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
        """The summary's last line. Scripts may read its sentence "Checked ...", so that wording does not change."""
        [mismatches] = describe_counts(self.results, [MISMATCH]) or ["no mismatch"]
        sentences = [f"Checked {_format_count(len(self.results), 'claim')}: {mismatches}."]
        if self.fixes:
            sentences.insert(0, f"Fixed {pluralise(len(self.fixes), 'printed value')}.")
        if self.problems:
            sentences.append("Others could not be checked; see the errors.")
        return " ".join(sentences)

    def to_text(self, detail: bool = False) -> str:
        """Return the summary, after every claim's values if `detail` is set."""
        paragraphs = [_describe_in_detail(result) for result in self.results if detail]
        summaries = _summarise_by_source(self.results)
        paragraphs.append([line for source, summary in summaries.items() for line in (source, f"  {summary}")])
        if errata := [result for result in self.results if result.verdict == ERRATUM]:
            lines = [f"  {r.id}: printed {r.printed}, computed {format_value(r.computed)}" for r in errata]
            paragraphs.append(["Errata", *lines])
        paragraphs.append([f"Fixed {fix.place}: {fix.old} is now {fix.new}" for fix in self.fixes])
        paragraphs.append([f"Mismatch in {result.failure}" for result in self.mismatches])
        paragraphs.append([f"Not fixed: {message}" for message in self.unfixed])
        closing = [_STAND_IN_NOTE] if self.has_stand_ins else []
        if self.skipped:
            closing.append(describe_skipped(self.skipped))
        if declared := describe_counts(self.results, [ERRATUM, CARRIED]):
            closing.append(f"Wrong as declared, so not mismatches: {' and '.join(declared)}.")
        paragraphs.append([*closing, self.conclusion])
        texts = ["\n".join(map(escape_controls, lines)) for lines in paragraphs if lines]
        # A diff keeps its tabs and line ends, so that it can be applied.
        diff = re.sub(r"(?:[^\t\r\n]|\r(?!\n))+", lambda run: escape_controls(run[0]), self.diff)
        return (f"{diff}\n" if diff else "") + "\n\n".join(texts)

    def to_json(self) -> str:
        rows = [
            {
                "id": result.id,
                "printed": result.printed,
                "computed": _to_json_value(result.computed),
                "library": _to_json_value(result.library),
                "verdict": result.verdict,
                "stand_in": result.claim.stand_in,
            }
            for result in self.results
        ]
        return json.dumps(rows, indent=2)


def _to_json_value(value: Computed | None) -> object:
    if isinstance(value, list):
        return list(map(_to_json_value, value))
    if isinstance(value, tuple | frozenset) or (isinstance(value, float) and not math.isfinite(value)):
        return format_value(value)
    return value


def _describe_in_detail(result: Result) -> list[str]:
    values = {"printed": result.printed, "computed": result.computed, result.library_name: result.library}
    compared = ", ".join(f"{name} {format_value(value)}" for name, value in values.items() if value is not None)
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
            lines += [textwrap.indent(textwrap.fill(self.provenance, _LINE_WIDTH), "  "), ""]
        elif _NOT_FROM_SLIDES.search(self.provenance):
            lines.append("  Not all of this example is from the slides; check(detail=True) says what is.")
        for result in self.results:
            if self.detail or len(self.results) <= _MAX_LISTED_CLAIMS or result.verdict not in (AGREES, CARRIED):
                lines += self._describe_claim(result)
        lines += [f"  {source}: {summary}." for source, summary in _summarise_by_source(self.results).items()]
        return "\n".join(lines).rstrip()

    def _describe_claim(self, result: Result) -> list[str]:
        claim = result.claim
        remark = "not printed" if claim.printed is None else f"printed {claim.printed}, {result.verdict}"
        if claim.stand_in:
            remark += ", stand-in"
        cause = result.reason or (claim.note if self.detail else "")
        explanation = textwrap.wrap(cause, _LINE_WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6)
        return [f"  {claim.ask}: {format_value(result.computed)} ({remark})", *explanation]
