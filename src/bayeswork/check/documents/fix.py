"""Rewriting wrong printed values in their documents, for `check --fix` and `--diff`.

A value is rewritten only if the correction reads back as the answer, and nothing around it rests on the old value.
"""

import difflib
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from bayeswork.check.claims import Site
from bayeswork.check.diagnoses import WORKING_ADVICE
from bayeswork.check.documents.corrections import Edit, apply_edits, correct_value
from bayeswork.check.documents.extent import CONTEXT_LENGTH, find_quotations
from bayeswork.check.documents.markdown import is_in_maths
from bayeswork.check.documents.marks import BLANK_LINE, HIDDEN, Passage, hide_spans, read_file_text
from bayeswork.check.documents.printed_values import APPROXIMATELY, BETWEEN_NAMES, NUMBER, mask_markup, read_names
from bayeswork.check.file_types import is_latex
from bayeswork.check.values import Values
from bayeswork.check.verdicts import AGREES, MISMATCH, Result, matches_printed
from bayeswork.core.errors import BayesworkError, FormatError, describe_error
from bayeswork.core.files import write_atomically

# An answer this many times the printed value suggests a unit, such as "1.2 M". Less would leave more true slips.
_MIN_UNIT_FACTOR = 500

_EQUALS = rf"(?:=|{APPROXIMATELY})"
_INEQUALITY = r"(?<![-=])[<>≤≥≠]|&[lg]t;|\\(?:[lgn]eq?(?:slant)?|[lg]t|ll|gg)(?![a-zA-Z])"
_RESTATES = r"\b(?:or|that\ is|which\ is|i\.e\.)"
# A formula ends at a word, at punctuation, or with its cell, row or item, unless a relation carries it on.
_FORMULA_END = re.compile(
    rf"""(?P<goes_on>,?\s*{_RESTATES},? | (?:\\\\|\\begin\{{\w+\}}|[&\s])*{_EQUALS}\s*&?
                    | \b(?:times|plus|minus|equals)\b | (?<=[0-9])\s+(?:in|of|out\ of|to)\s+(?=[0-9]))
      | \\\\ | \\q?quad | (?P<command>\\[a-zA-Z]+|\\.)
      | [^\W\d_]{{2,}} | [.,;:!?](?=\s|\Z) | [&|。，；] | \n[\s>]*[-+*]\s""",
    re.VERBOSE,
)
# Digits that are no operand: those in P(X=1), \text{Bowl 1}, x_2, X1 or Rain[2].
_NOT_OPERAND = re.compile(
    r"[A-Za-z]\s?\((?:[^()]|\([^()]*\))*\)|^[^(]*\)|^[^{]*\}|_\{[^{}]*\}|[A-Za-z_][0-9]+|\[[0-9]+\]"
)
_NOT_ARITHMETIC = re.compile(rf"\\(?:begin|end|tag|label)\{{[^{{}}]*\}}|[&@{HIDDEN}]|\(\\#.*|\{{#.*")
_OPERATION = re.compile(rf"{_EQUALS}|[-+*/×·⋅÷^]|\\(?:[dt]?frac|times|cdot|div|over)|times|plus|minus|equals")
_BOUND = re.compile(
    rf"""(?: \b(?:than|least|most|over|under|above|below|beyond|exceeds?|up\ to|within|between|not|almost|nearly
                 |twice|double|half(?:\ of)?|times|plus|minus|divided\ by)
           | \bbetween\s+\S+\s+and | [0-9%][\s}}]+to | {_INEQUALITY} | ± | \\pm )(?:\s+(?:about|an?))?[\s{{(]*\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_BOUND_AFTER = re.compile(
    rf"""[\s}})]*(?: (?:or|and)\s(?:more|less|fewer|higher|lower|above|below|over|under)\b
                  | (?:to|(?:,\s*which\s+)?(?:is\s+)?(?:\w+\s+than|above|below|over|under))\s+[0-9] )
       | [ }})]*(?:{_INEQUALITY}|-+\ *[0-9])""",
    re.VERBOSE,
)
_ADJOINING = re.compile(r"(?:[0-9]\.?|[-+%]|分之)\Z")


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
        # Values that are right or being fixed cannot make a sentence false. One that is left may hold back others.
        pending = [claims for claims in by_value.values() if all(r.verdict in (AGREES, MISMATCH) for r, _ in claims)]
        while pending:
            sites = [site for (_, site), *_ in pending]
            unmarked = hide_spans(sites[0].prose, [(site.span.start, site.span.stop) for site in sites])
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
        obstacle = "the library gives another value"
    elif claim.correct is not None or claim.within:
        obstacle = "its mark has correct or within"
    elif WORKING_ADVICE.keys() & result.slips:
        obstacle = "it follows from the text's own working"
    elif not edits or any("\n" in printed[edit.start : edit.end] for edit in edits) or not _is_whole(site, edits):
        obstacle = "the answer cannot be written in its style"
    elif site.is_quoted and (len(find_quotations(site, printed)) > 1 or _find_quotation_in_mark(site) is None):
        obstacle = "it is not clear which text its mark quotes"
    else:
        obstacle = _find_obstacle(result, values, site, unmarked, apply_edits(printed, edits))
    return _Proposal(site, [] if obstacle else edits, obstacle)


def _is_whole(site: Site, edits: list[Edit]) -> bool:
    """Test that the edits leave no empty formula, as removing a sign from between two dollar signs would."""
    start = max(site.span.start - 1, 0)
    old = site.passage.text[start : site.span.stop]
    new = site.passage.text[start : site.span.start] + apply_edits(site.passage.text[site.span], edits)
    return new.count("$$") == old.count("$$")


def _find_obstacle(result: Result, values: Values, site: Site, unmarked: str, new: str) -> str:
    """Return why the sentence might be false with the new value, or nothing if it is safe."""
    old = site.passage.text[site.span]
    before, after = _get_context(unmarked, site)
    if not values.numbers:
        following = read_names(after, values.known_names)[:1]
        goes_on = any(
            name.is_known and BETWEEN_NAMES.fullmatch(mask_markup(after), 0, name.start) for name in following
        )
        return "other words qualify it" if goes_on or re.search(r"\bnot[\s{]*\Z", mask_markup(before)) else ""
    if len(values.numbers) == 1:
        plain_before = mask_markup(re.sub(r"\n[\s>]*", "\n", f"\n{before}"))
        if _BOUND.search(plain_before) or _BOUND_AFTER.match(mask_markup(after)):
            return "it is a bound, the end of a range or part of a calculation"
        if _ADJOINING.search(before.rstrip("{$")):
            return "a sign or digits stand outside its mark"
    for number, value in zip(values.parse_numbers(old), values.numbers, strict=False):
        is_plain = number.digits and not number.parts["percent"] and not number.parts["power"]
        if is_plain and number.value > 1 and (0 <= value < 1 or value > number.value * _MIN_UNIT_FACTOR):
            return "it is so far from the answer that it may be in other units"
        if (number.parts["link"] == "to" or ":" in number.parts[0]) and "odds" not in result.claim.ask:
            return "it is written as odds, but its question is not"
    return _check_formula(result, values, _cut_formula(before, after), old, new)


def _get_context(unmarked: str, site: Site) -> tuple[str, str]:
    """Return the text on each side of a value in its paragraph. Each other marked value or comment is one HIDDEN."""
    start, end = site.span.start, site.span.stop
    if not site.is_quoted:  # leave out the value's own mark
        before = unmarked[max(start - 10 * CONTEXT_LENGTH, 0) : min(start, site.offset)]
        after = unmarked[end : site.offset] + unmarked[site.end : site.end + 10 * CONTEXT_LENGTH]
    else:
        before, after = unmarked[max(start - 10 * CONTEXT_LENGTH, 0) : start], unmarked[end : end + 10 * CONTEXT_LENGTH]
    before, after = (re.sub(f"{HIDDEN}+", HIDDEN, side) for side in (before, after))
    return BLANK_LINE.split(before)[-1][-CONTEXT_LENGTH:], BLANK_LINE.split(after)[0][:CONTEXT_LENGTH]


def _cut_formula(before: str, after: str) -> tuple[str, str]:
    """Return the parts of the value's formula that come before it and after it."""
    text, start, end = f"{before}0{after}", 0, len(before) + 1 + len(after)
    for token in _FORMULA_END.finditer(text):
        if token["goes_on"] or token["command"]:
            continue
        if token.start() > len(before):
            end = token.start()
            break
        start = min(token.end(), len(before))
    return before[start:], text[len(before) + 1 : end]


def _check_formula(result: Result, values: Values, formula: tuple[str, str], old: str, new: str) -> str:
    """Return an obstacle if unmarked numbers in the value's formula restate the old value, or do not give the new."""
    before, after = (mask_markup(_NOT_ARITHMETIC.sub(" ", part)) for part in formula)
    # "@" stands for the value. A clause in brackets, or after "or", may say the same in another form.
    clauses = re.split(rf"{_RESTATES}|(?<=[0-9%@])[\s}}]+\((?=[^()]*\))", f"{before}@{after}", flags=re.VERBOSE)
    for clause in clauses:
        if "@" not in clause:
            if _is_restated(clause.strip(" ,()\n"), old, values):
                return "the text restates it"
        elif _OPERATION.search(clause) and _has_operand(clause):
            sides = re.split(rf"{_EQUALS}|equals", clause)
            others = [side for side in sides if _has_operand(side) and "@" not in side]
            is_alone = not any(_has_operand(side) or _OPERATION.search(side) for side in sides if "@" in side)
            if not is_alone or not all(_gives(result, side, new, values) for side in others):
                return "it is in an equation with numbers that have no mark"
    return ""


def _has_operand(text: str) -> bool:
    return NUMBER.search(_NOT_OPERAND.sub(" ", text)) is not None


def _is_restated(text: str, old: str, values: Values) -> bool:
    """Test whether the text is a number that the old value could be rounded from, or to."""
    with suppress(BayesworkError):
        pairs = (
            zip(values.parse_numbers(text), values.parse_numbers(old), strict=True) if len(values.numbers) == 1 else ()
        )
        return any(first.agrees(second.value) or second.agrees(first.value) for first, second in pairs)
    return False


def _gives(result: Result, arithmetic: str, printed: str, values: Values) -> bool:
    """Test whether one side of an equation works out to the printed value."""
    with suppress(BayesworkError):
        answer = result.file.model(result.claim.model).ours.ask(arithmetic.lstrip("}) \r\n").strip(" ,.\r\n"))
        return isinstance(answer, float) and matches_printed(printed, replace(values, computed=answer))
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
