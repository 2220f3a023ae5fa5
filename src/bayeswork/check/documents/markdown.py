"""Finding the marks in Markdown and Quarto."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from bayeswork.check.documents.marks import ClaimMark, FaultyMark, InputMark, Mark, ModelMark

_OPENING = re.compile(r"(?<!\\)<!--|\{\{<\s*include\s++(?P<file>[^<>\n]++)>\}\}")
_MARK = re.compile(r"<!--+\s*(?P<kind>(?i:bw-?model)[\w-]*|(?i:bw)(?![a-z0-9])[\w-]*)")
_BLANK_LINE = re.compile(r"\n[ \t>]*\r?\n")
_TAG = "\ue000"  # a private-use character
_LONGEST_LEAD = 4_000


def markdown_marks(text: str) -> Iterator[Mark]:
    """The marks outside code and other comments, in order."""
    in_code = _offsets_in_code(text)
    read_to = 0
    for opening in _OPENING.finditer(text):
        start = opening.start()
        if start < read_to or start in in_code:
            continue
        if opening["file"]:
            yield InputMark(start, opening["file"].strip(" \t\"'"))
            continue
        end = _comment_end(text, start)
        if mark := _MARK.match(text, start):
            yield _mark(mark, end, _lead(text, read_to, start))
        read_to = opening.end() if end is None else end + len("-->")


def _offsets_in_code(text: str) -> set[int]:
    """The offsets of the openings that are code. The parser gives no offsets, so each is tagged with its own."""
    tagged = _OPENING.sub(lambda opening: f"{opening[0]}{_TAG}{opening.start()}{_TAG}", text)
    blocks = MarkdownIt("commonmark").parse(tagged.removeprefix("\ufeff"))
    tokens = blocks + [token for block in blocks for token in block.children or []]
    code = " ".join(token.content for token in tokens if token.type in ("fence", "code_block", "code_inline"))
    return set(map(int, re.findall(f"{_TAG}([0-9]{{1,10}}){_TAG}", code)))


def _comment_end(text: str, start: int) -> int | None:
    """Where the comment's --> is. Only a comment that starts a line can run on past its paragraph."""
    end = text.find("-->", start + len("<!"))
    if end < 0:
        return None
    if _BLANK_LINE.search(text, start, end) and text[text.rfind("\n", 0, start) + 1 : start].strip(" \t\ufeff"):
        return None
    return end


def _lead(text: str, earliest: int, end: int) -> slice:
    """What comes before a mark, back to the last comment or the start of the paragraph."""
    start = max(earliest, end - _LONGEST_LEAD)
    return slice(max([start, *(blank.end() for blank in _BLANK_LINE.finditer(text, start, end))]), end)


def _mark(mark: re.Match[str], end: int | None, lead: slice) -> Mark:
    start, kind = mark.start(), mark["kind"]
    is_model = "mod" in kind.lower()
    if end is None or "<!--" in mark.string[mark.end() : end]:
        return FaultyMark(start, "this mark is not closed by -->", is_model)
    inside = re.sub(r"\n[ \t]*>[ \t>]*", "\n", mark.string[mark.end() : end])  # a quotation's margin
    if kind == "bw-model":
        return ModelMark(start, inside)
    if kind == "bw":
        return ClaimMark(start, inside.replace("\\|", "|"), lead, is_exact=False)  # a table's cell needs \|
    return FaultyMark(start, f"<!--{kind} is not a mark; write <!--bw QUESTION--> or <!--bw-model KEYS-->", is_model)
