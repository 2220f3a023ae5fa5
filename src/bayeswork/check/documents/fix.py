"""Rewriting wrong printed values in their documents, for `check --fix` and `--diff`.

A value is rewritten only if the correction reads back as the answer, its sentence plainly states it, and every other
number in that sentence is a label, a premise, a marked value or part of a calculation that gives the answer.
"""

import difflib
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bayeswork.check.claims import Site
from bayeswork.check.cross_check import Values
from bayeswork.check.diagnoses import METHOD_ADVICE
from bayeswork.check.documents.corrections import Edit, apply_edits, correct_value
from bayeswork.check.documents.extent import find_quotations
from bayeswork.check.documents.markdown import is_in_maths
from bayeswork.check.documents.marks import Passage, hide_spans, read_file_text
from bayeswork.check.documents.printed_values import APPROXIMATELY, PrintedNumber, to_plain_text
from bayeswork.check.documents.sentences import (
    CONTEXT_LENGTH,
    EQUALS,
    MARKED,
    PREMISE,
    cut_sentence,
    find_numbers,
    is_equated,
    is_plain_statement,
)
from bayeswork.check.file_types import is_latex
from bayeswork.check.verdicts import AGREES, MISMATCH, Result
from bayeswork.core.errors import BayesworkError, FormatError, describe_error
from bayeswork.core.files import write_atomically
from bayeswork.notation.arithmetic import calculate
from bayeswork.notation.grammar import parse

# An answer this many times the printed value suggests a unit, such as "1.2 M". Less would leave more real errors.
_MIN_UNIT_FACTOR = 500
_ARITHMETIC = re.compile(
    rf"((?:[-+*/×·÷−^(){{}}.%0-9\s]|\\(?:times|cdot|frac|left|right))+)(?:\\\\)?[\s&]*{EQUALS}[\s&{{]*\Z"
)


class Fix(NamedTuple):
    """A printed value that was rewritten."""

    place: str
    old: str
    new: str


@dataclass
class Outcome:
    """The values rewritten, a message for each one left and for each file not written, and the diff of a dry run."""

    fixes: list[Fix] = field(default_factory=list)
    unfixed: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    diff: str = ""


class _Proposal(NamedTuple):
    """The edits for one claim, with offsets relative to its printed value, or the reason that there are none."""

    site: Site
    edits: list[Edit]
    obstacle: str = ""


def fix_printed_values(results: Sequence[Result], *, write: bool) -> Outcome:
    """Rewrite the wrong values that can safely be rewritten or, unless `write`, only say what would change."""
    outcome = Outcome()
    by_file: dict[Path, list[_Proposal]] = defaultdict(list)
    for proposal in _propose_fixes(results):
        if proposal.obstacle:
            outcome.unfixed.append(f"{proposal.site.place}: {proposal.obstacle}")
        elif proposal.edits:
            by_file[proposal.site.passage.real_path].append(proposal)
    for proposals in by_file.values():
        passage = proposals[0].site.passage
        content = apply_edits(passage.content, [edit for proposal in proposals for edit in _to_file_edits(proposal)])
        if not write:
            outcome.diff += _format_diff(passage, content)
            continue
        try:
            _write_file(passage, content)
        except (BayesworkError, OSError) as error:
            outcome.problems.append(describe_error(error))
            continue
        for site, edits, _ in proposals:
            old = site.passage.text[site.span]
            outcome.fixes.append(Fix(site.place, old, apply_edits(old, edits)))
    return outcome


def _propose_fixes(results: Sequence[Result]) -> Iterator[_Proposal]:
    """Yield one proposal for each printed value, however many marks and models claim it."""
    passages: dict[Hashable, dict[int, list[tuple[Result, Site]]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        if site := result.claim.site:
            passages[site.passage.real_path, site.passage.cell][site.span.stop].append((result, site))
    for by_value in passages.values():
        # A value that stays wrong counts as an unmarked number in its sentence, so repeat until no more are left.
        pending = [claims for claims in by_value.values() if all(r.verdict in (AGREES, MISMATCH) for r, _ in claims)]
        while pending:
            sites = [site for (_, site), *_ in pending]
            unmarked = hide_spans(sites[0].prose, [(site.span.start, site.span.stop) for site in sites], MARKED)
            proposals = [_merge_proposals([_propose_fix(*claim, unmarked) for claim in claims]) for claims in pending]
            left = [proposal for proposal in proposals if proposal.obstacle]
            yield from left or proposals
            pending = [claims for claims, p in zip(pending, proposals, strict=True) if left and not p.obstacle]


def _merge_proposals(proposals: list[_Proposal]) -> _Proposal:
    first, *others = proposals
    is_shared = any(other.edits != first.edits or other.site.offset != first.site.offset for other in others)
    if is_shared and any(proposal.edits for proposal in proposals):
        return _Proposal(first.site, [], "another mark or model also claims this value")
    return next((proposal for proposal in proposals if proposal.obstacle), first)


def _propose_fix(result: Result, site: Site, unmarked: str) -> _Proposal:
    claim, values = result.claim, result.values
    if values is None or result.verdict != MISMATCH:
        return _Proposal(site, [])
    printed = site.passage.text[site.span]
    in_latex = is_latex(site.passage.path) or ("^" in printed and is_in_maths(site.prose, site.span.start))
    edits = correct_value(printed, values, in_latex)
    if values.library_differs:
        obstacle = f"{values.library_name} and bayeswork disagree on the answer"
    elif claim.correct is not None or claim.within:
        obstacle = "its mark has correct or within"
    elif METHOD_ADVICE.keys() & result.slips:
        obstacle = "it follows from the text's own rounding, smoothing or variance divisor"
    elif not edits or any("\n" in printed[edit.start : edit.end] for edit in edits) or not _keeps_formulas(site, edits):
        obstacle = "the answer cannot be written in the style of the printed value"
    elif site.is_quoted and (len(find_quotations(site, printed)) > 1 or _find_quotation_in_mark(site) is None):
        obstacle = "it is not clear which text its mark quotes"
    else:
        obstacle = _find_obstacle(result, values, site, unmarked, apply_edits(printed, edits))
    return _Proposal(site, [] if obstacle else edits, obstacle)


def _keeps_formulas(site: Site, edits: list[Edit]) -> bool:
    """Test that the edits leave no empty formula, as removing a sign from between two dollar signs would."""
    start = max(site.span.start - 1, 0)
    old = site.passage.text[start : site.span.stop]
    new = site.passage.text[start : site.span.start] + apply_edits(site.passage.text[site.span], edits)
    return new.count("$$") == old.count("$$")


def _find_obstacle(result: Result, values: Values, site: Site, unmarked: str, new: str) -> str:
    """Return why the sentence might be false with the new value, or nothing if it is safe."""
    old = site.passage.text[site.span]
    before, after = cut_sentence(unmarked[: site.span.start], unmarked[site.span.stop :])
    ask = result.claim.ask
    if values.numbers:
        inputs = set(re.findall(r"[0-9]+(?:\.[0-9]+)?", ask)) - {old}
        equation = f"{before}=" if re.match(APPROXIMATELY, old) else before
        premises = "" if _works_out(equation, values.parse_numbers(new)[0]) else PREMISE.sub("", before)
        for other in find_numbers(premises) + find_numbers(after):
            shown = to_plain_text(other[0].strip()).rstrip(".")
            if shown not in inputs or is_equated(other):
                return f"its sentence also has {shown}, which is unmarked or still wrong, and may depend on it"
    if len(values.numbers) > 1:  # here "<" is a bracket
        before = before.rstrip().removesuffix("<")
    nearby = unmarked[max(site.span.start - CONTEXT_LENGTH, 0) : site.span.stop + CONTEXT_LENGTH]
    if not is_plain_statement(before, old, after, ask, nearby):
        return "its sentence does not plainly state it, as 'is 0.3' or '= 0.3' would, so it may be a bound or a range"
    for number, value in zip(values.parse_numbers(old) if values.numbers else [], values.numbers, strict=False):
        is_bare = number.digits and not number.parts["percent"] and not number.parts["power"]
        if is_bare and number.value > 1 and (0 <= value < 1 or value > number.value * _MIN_UNIT_FACTOR):
            return "it is so far from the answer that it may be in other units"
        if (number.parts["link"] == "to" or ":" in number.parts[0]) and "odds" not in ask:
            return "it is written as odds, but its question is not"
    return ""


def _works_out(before: str, number: PrintedNumber) -> bool:
    """Test whether a text ends with arithmetic that gives the number, as "0.18 + 0.12 =" does for 0.3."""
    arithmetic = _ARITHMETIC.search(before)
    try:
        return bool(arithmetic and number.agrees(calculate(parse(arithmetic[1], lambda _: None), lambda _: None)))
    except BayesworkError:
        return False


def _find_quotation_in_mark(site: Site) -> int | None:
    """Return the offset of the quoted value in its mark, unless it is spelt there with escapes or other spacing."""
    old = re.escape(site.passage.text[site.span])
    quotation = re.compile(rf"""printed\s*=\s*(?:'(?={old}')|"(?!.*\\)(?={old}"))""")
    found = quotation.search(site.passage.text, site.offset, site.end)
    return found.end() if found else None


def _to_file_edits(proposal: _Proposal) -> Iterator[Edit]:
    site, passage = proposal.site, proposal.site.passage
    quotation = _find_quotation_in_mark(site) if site.is_quoted else None
    for offset in [site.span.start] if quotation is None else [site.span.start, quotation]:
        for edit in proposal.edits:
            yield Edit(*passage.to_file_span(offset + edit.start, offset + edit.end), passage.escape(edit.text))


def _write_file(passage: Passage, content: str) -> None:
    if read_file_text(passage.path) != passage.content:
        raise FormatError("this changed while it was being checked, so nothing in it was fixed", passage.path)
    write_atomically(passage.path, content.encode("utf-8", "surrogateescape"))


def _format_diff(passage: Passage, content: str) -> str:
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (passage.content, content))
    lines = difflib.unified_diff(old, new, str(passage.path), str(passage.path))
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
