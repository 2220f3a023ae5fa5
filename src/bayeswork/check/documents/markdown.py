"""A scanner for the <!--bw-->, <!--bw-model--> and include marks in Markdown and Quarto.

A claim's mark follows its printed value without enclosing it, so the scanner records the mark's prefix: the text
before it, which ends with that value.
"""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from bayeswork.check.documents.marks import ClaimMark, InputMark, InvalidMark, Mark, ModelMark

_OPENING = re.compile(r"(?<!\\)<!--|\{\{<\s*include\s++(?P<file>[^<>\n]++)>\}\}")
_MARK = re.compile(r"<!--+\s*(?P<kind>(?i:bw-?model)[\w-]*|(?i:bw)(?![a-z0-9])[\w-]*)")
_BLANK_LINE = re.compile(r"\n[ \t>]*\r?\n")
_TAG = "\ue000"  # a private-use character
# Characters searched for the printed value before a mark. More would allow longer lists, but slow long paragraphs.
_MAX_PREFIX_LENGTH = 4_000


def find_markdown_marks(text: str) -> Iterator[Mark]:
    """Yield the marks outside code and other comments, in order."""
    in_code = _find_openings_in_code(text)
    scanned_to = 0
    for opening in _OPENING.finditer(text):
        start = opening.start()
        if start < scanned_to or start in in_code:
            continue
        if opening["file"]:
            yield InputMark(start, opening["file"].strip(" \t\"'"))
            continue
        end = _find_comment_end(text, start)
        if mark := _MARK.match(text, start):
            yield _parse_mark(mark, end, _find_prefix(text, scanned_to, start))
        scanned_to = opening.end() if end is None else end + len("-->")


def _find_openings_in_code(text: str) -> set[int]:
    """Return the offsets of the comment and include openings that lie inside code.

    markdown-it reports no offsets, so each opening is tagged with its offset before parsing.
    """
    tagged = _OPENING.sub(lambda opening: f"{opening[0]}{_TAG}{opening.start()}{_TAG}", text)
    blocks = MarkdownIt("commonmark").parse(tagged.removeprefix("\ufeff"))
    tokens = blocks + [token for block in blocks for token in block.children or []]
    code = " ".join(token.content for token in tokens if token.type in ("fence", "code_block", "code_inline"))
    return set(map(int, re.findall(f"{_TAG}([0-9]{{1,10}}){_TAG}", code)))


def _find_comment_end(text: str, start: int) -> int | None:
    """Return the offset of the comment's -->, or None. Only a comment that starts a line may span paragraphs."""
    end = text.find("-->", start + len("<!"))
    if end < 0:
        return None
    if _BLANK_LINE.search(text, start, end) and text[text.rfind("\n", 0, start) + 1 : start].strip(" \t\ufeff"):
        return None
    return end


def _find_prefix(text: str, earliest: int, end: int) -> slice:
    """Return the span before a mark, back to the previous comment or the start of the paragraph."""
    start = max(earliest, end - _MAX_PREFIX_LENGTH)
    return slice(max([start, *(gap.end() for gap in _BLANK_LINE.finditer(text, start, end))]), end)


def _parse_mark(mark: re.Match[str], end: int | None, prefix: slice) -> Mark:
    start, kind = mark.start(), mark["kind"]
    is_model = "mod" in kind.lower()
    if end is None or "<!--" in mark.string[mark.end() : end]:
        return InvalidMark(start, "this mark is not closed by -->", is_model)
    body = re.sub(r"\n[ \t]*>[ \t>]*", "\n", mark.string[mark.end() : end])  # strip block quote markers
    if kind == "bw-model":
        return ModelMark(start, body)
    if kind == "bw":
        return ClaimMark(start, body.replace("\\|", "|"), prefix, is_exact=False)  # table cells escape |
    return InvalidMark(start, f"<!--{kind} is not a mark; write <!--bw QUESTION--> or <!--bw-model KEYS-->", is_model)
