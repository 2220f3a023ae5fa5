"""Rewriting wrong prints in the texts that hold them."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from bayeswork.claims.claims_file import MarkIdentity, Site
from bayeswork.claims.prints.reprinting import Edit, corrections, edited
from bayeswork.claims.recognising import is_latex
from bayeswork.claims.results import Result
from bayeswork.claims.texts.passages import read_content
from bayeswork.claims.verdicts import MISMATCH
from bayeswork.io.atomic import write_atomically
from bayeswork.model.errors import BayesworkError, FormatError, message_of


class Fix(NamedTuple):
    """A print that was rewritten."""

    place: str
    old: str
    new: str


class _Proposal(NamedTuple):
    site: Site
    edits: list[Edit]


def fix_prints(results: Iterable[Result]) -> tuple[list[Fix], list[str]]:
    """Rewrite what can be. Gives the fixes, and a message for each file that could not be written."""
    by_mark: dict[MarkIdentity, list[_Proposal]] = defaultdict(list)
    for result in results:
        if site := result.claim.site:
            by_mark[site.identity].append(_Proposal(site, _edits(result, site)))
    by_file: dict[Path, list[_Proposal]] = defaultdict(list)
    for mark, (first, *repeats) in by_mark.items():
        # A file that is input twice, under different models, has no one right print.
        if first.edits and all(repeat.edits == first.edits for repeat in repeats):
            by_file[mark.path].append(first)
    fixes, problems = [], []
    for proposals in by_file.values():
        try:
            fixes += _fix_file(proposals)
        except (BayesworkError, OSError) as error:
            problems.append(message_of(error))
    return fixes, problems


def _edits(result: Result, site: Site) -> list[Edit]:
    """None for a declared erratum, for a simulated number, or where the library doubts our value."""
    claim, values = result.claim, result.values
    if values is None or values.library_differs or result.verdict != MISMATCH:
        return []
    if claim.correct is not None or claim.within:
        return []
    printed = site.passage.text[site.span]
    edits = corrections(printed, values, is_latex(site.passage.path))
    return [] if any("\n" in printed[edit.start : edit.end] for edit in edits) else edits


def _fix_file(proposals: list[_Proposal]) -> list[Fix]:
    fixes, file_edits = [], []
    for site, edits in proposals:
        passage, offset = site.passage, site.span.start
        old = passage.text[site.span]
        fixes.append(Fix(site.place, old, edited(old, edits)))
        for edit in edits:
            start, end = passage.in_file(offset + edit.start, offset + edit.end)
            file_edits.append(Edit(start, end, passage.as_stored(edit.text)))
    if read_content(passage.path) != passage.content:
        raise FormatError("this changed while it was being checked, so nothing in it was fixed", passage.path)
    write_atomically(passage.path, edited(passage.content, file_edits).encode("utf-8", "surrogateescape"))
    return fixes
