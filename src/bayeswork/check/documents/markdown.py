"""A scanner for the <!--bw-->, <!--bw-model--> and include marks in Markdown and Quarto.

A claim's mark follows its printed value without enclosing it, so the scanner records the mark's prefix: the text
before it, which ends with that value.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt

from bayeswork.check.documents.marks import (
    BLANK_LINE,
    ClaimMark,
    InputMark,
    InvalidMark,
    Mark,
    ModelMark,
    Scan,
    SkippedMark,
    hide_spans,
)

_OPENING = re.compile(
    r"""(?<!\\)<!--
      | \{\{<\s*include\s++(?P<file>[^<>\n]++)>\}\}
      | (?m:^)(?:```+|:::+)\{include\}\ +(?P<myst>\S+)
      | (?m:^)```+\ *\{r\b[^\n]*?\bchild\s*=\s*["'](?P<child>[^"'\n]+)["']""",
    re.VERBOSE,
)
_MARK = re.compile(r"<!--+\s*(?P<kind>(?i:bw-?model)[\w-]*|(?i:bw)(?![a-z0-9])[\w-]*)")
# What opens indented prose outside CommonMark: Pandoc's lists, definitions and footnotes, and MkDocs' notes.
_CONTAINER = re.compile(
    r"""^(?P<indent>[ \t>]*)
    (?: \(?(?:[a-zA-Z\#]|[ivxlc]+|[IVXLC]+|@[\w-]*)[.)] | \([0-9]+\) | [:~] | \[\^[^\]\n]+\]:
      | !!! | \?\?\?\+? | ===[+!]?(?=\ +") )(?:[ \t]+|(?=\r?$))""",
    re.VERBOSE | re.MULTILINE,
)
# Fenced blocks that hold prose: MyST's directives, and bookdown's theorems and blocks.
_PROSE_FENCE = re.compile(
    r"""\{(?: admonition|attention|caution|danger|error|hint|important|note|seealso|tip|warning|margin|sidebar|topic
            | dropdown|toggle|card|grid|tab|epigraph|figure|table|list-table|div|exercise|solution|prf:\w+|theorem|lemma
            | corollary|proposition|conjecture|definition|example|hypothesis|proof|remark|block2?|asis )\b""",
    re.VERBOSE,
)
# As Pandoc reads it, so that two prices are no formula. Code comes first, so that its dollar signs are skipped.
_MATHS = re.compile(
    r"""(?P<code>(?P<ticks>`++).*?(?P=ticks) | \\[\\$])
      | \$\$.*?\$\$ | \$(?!\s)(?:[^$\\`]|\\.)++(?<!\s)\$(?![0-9]) | \\\[.*?\\\] | \\\(.*?\\\)
      | \\begin\{(?P<name>(?:equation|align|alignat|gather|multline|eqnarray|displaymath)\*?)\}.*?\\end\{(?P=name)\}""",
    re.VERBOSE | re.DOTALL,
)
_IN_MATHS = (
    "this mark is inside a formula, where it would be typeset; put it after the formula, "
    'and quote the value if it is not at the end, as in <!--bw QUESTION; printed = "0.3"-->'
)
_TAG = "\ue000"  # a private-use character
# Characters searched for the printed value before a mark. More would allow longer lists, but slow long paragraphs.
_MAX_PREFIX_LENGTH = 4_000


def scan_markdown(text: str, is_code: bool = False) -> Scan:
    """Find the marks in prose, and those that stand in code or in another comment."""
    marks, comments = ([], []) if is_code else _find_live_marks(text)
    prose = hide_spans(text, comments)
    in_maths = {offset for formula in _find_formulas(prose) for offset in range(*formula)}
    marks = [
        InvalidMark(mark.offset, _IN_MATHS) if isinstance(mark, ClaimMark) and mark.offset in in_maths else mark
        for mark in marks
    ]
    reached = {mark.offset for mark in marks}
    marks += [SkippedMark(mark.start()) for mark in _MARK.finditer(text) if mark.start() not in reached]
    return Scan(marks, prose)


def is_in_maths(prose: str, offset: int) -> bool:
    return any(start <= offset < end for start, end in _find_formulas(prose))


def _find_formulas(prose: str) -> Iterator[tuple[int, int]]:
    gaps = [0, *(gap.end() for gap in BLANK_LINE.finditer(prose)), len(prose)]
    for start, end in pairwise(gaps):
        yield from (maths.span() for maths in _MATHS.finditer(prose, start, end) if not maths["code"])


def _find_live_marks(text: str) -> tuple[list[Mark], list[tuple[int, int]]]:
    """Return the marks outside code and other comments, and the span of every comment."""
    # markdown-it reports no offsets, so each opening is tagged with its offset before parsing.
    tagged = _OPENING.sub(lambda opening: f"{opening[0]}{_TAG}{opening.start()}{_TAG}", text)
    code = " ".join(_find_code(_CONTAINER.sub(r"\g<indent>-   ", tagged.removeprefix("\ufeff"))))
    in_code = set(map(int, re.findall(f"{_TAG}([0-9]{{1,10}}){_TAG}", code)))
    marks: list[Mark] = []
    comments = []
    scanned_to = 0
    for opening in _OPENING.finditer(text):
        start = opening.start()
        if start < scanned_to or start in in_code:
            continue
        if name := opening["file"] or opening["myst"] or opening["child"]:
            marks.append(InputMark(start, name.strip(" \t\"'")))
            continue
        end = _find_comment_end(text, start)
        if mark := _MARK.match(text, start):
            marks.append(_parse_mark(mark, end, _find_prefix(text, scanned_to, start)))
        scanned_to = opening.end() if end is None else end + len("-->")
        comments.append((start, scanned_to))
    return marks, comments


def _find_code(text: str) -> Iterator[str]:
    for block in MarkdownIt("commonmark").parse(text):
        if block.type == "fence" and _PROSE_FENCE.match(block.info.strip()):
            yield from _find_code(block.content)
        elif block.type in ("fence", "code_block"):
            yield block.content
        else:
            yield from (token.content for token in block.children or [] if token.type == "code_inline")


def _find_comment_end(text: str, start: int) -> int | None:
    """Return the offset of the comment's -->, or None. Only a comment that starts a line may span paragraphs."""
    end = text.find("-->", start + len("<!"))
    if end < 0:
        return None
    if BLANK_LINE.search(text, start, end) and text[text.rfind("\n", 0, start) + 1 : start].strip(" \t\ufeff"):
        return None
    return end


def _find_prefix(text: str, earliest: int, end: int) -> slice:
    """Return the span before a mark, back to the previous comment or the start of the paragraph."""
    start = max(earliest, end - _MAX_PREFIX_LENGTH)
    return slice(max([start, *(gap.end() for gap in BLANK_LINE.finditer(text, start, end))]), end)


def _parse_mark(mark: re.Match[str], end: int | None, prefix: slice) -> Mark:
    start, kind = mark.start(), mark["kind"]
    is_model = "mod" in kind.lower()
    if end is None or "<!--" in mark.string[mark.end() : end]:
        return InvalidMark(start, "this mark is not closed by -->", is_model)
    body = re.sub(r"\n[ \t]*>[ \t>]*", "\n", mark.string[mark.end() : end])  # strip block quote markers
    if kind == "bw-model":
        return ModelMark(start, body)
    if kind == "bw":
        question = body.replace("\\|", "|")  # table cells escape the bar
        return ClaimMark(start, end + len("-->"), question, prefix, is_exact=False)
    return InvalidMark(start, f"<!--{kind} is not a mark; write <!--bw QUESTION--> or <!--bw-model KEYS-->", is_model)
