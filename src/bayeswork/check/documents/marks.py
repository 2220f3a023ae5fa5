"""Passages of prose, and the marks in them that declare claims, models and inputs.

A passage is a whole LaTeX or Markdown file, or one cell of a Jupyter notebook. Each mark records the `offset`
in its passage at which it starts.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

import msgspec

from bayeswork.core.errors import FormatError
from bayeswork.core.files import NOT_UTF8, read_bytes

HIDDEN = "\0"
BLANK_LINE = re.compile(r"\n[ \t>]*\r?\n")

_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"(?P<colon>\s*:)?')
# One decoded character of a JSON string: a surrogate pair, another escape, or a literal.
_JSON_CHARACTER = re.compile(r'\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.|[^"]')


class ClaimMark(NamedTuple):
    """A claim. The span `printed` is exactly its printed value if `is_exact`, and otherwise ends with that value."""

    offset: int
    end: int
    question: str
    printed: slice
    is_exact: bool


class ModelMark(NamedTuple):
    """The model for the claims that follow, with its specification as TOML in `keys`."""

    offset: int
    keys: str


class InputMark(NamedTuple):
    """Another file included at this point. One that is not required may be missing, as TeX's own files are.

    `folder` is that of LaTeX's import package: it holds the file, and is searched first for the file's own inputs.
    """

    offset: int
    name: str
    is_required: bool = True
    folder: str | None = None


class SkippedMark(NamedTuple):
    """A mark in code or a comment, which is counted but not checked."""

    offset: int


class InvalidMark(NamedTuple):
    offset: int
    reason: str
    is_model: bool = False


Mark: TypeAlias = ClaimMark | ModelMark | InputMark | SkippedMark | InvalidMark


class Scan(NamedTuple):
    """A passage's marks in order, and its `prose`: its text with questions and comments overwritten by HIDDEN."""

    marks: list[Mark]
    prose: str


def hide_spans(text: str, spans: Iterable[tuple[int, int]], filler: str = HIDDEN) -> str:
    """Overwrite spans with a character, so that every other character keeps its offset."""
    characters = list(text)
    for start, end in spans:
        characters[start:end] = filler * (end - start)
    return "".join(characters)


@dataclass(frozen=True, eq=False)
class Passage:
    """The `text` of a passage, and the `content` of the whole file that holds it.

    A notebook cell also has its number, from 1, and the offsets in `content` of the JSON strings of its source.
    """

    path: Path
    content: str
    text: str
    cell: int | None = None
    string_offsets: tuple[int, ...] = ()
    is_code: bool = False

    @cached_property
    def real_path(self) -> Path:
        return self.path.resolve()

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(line_end.end() for line_end in re.finditer("\n", self.text))]

    def format_line(self, offset: int) -> str:
        """Return the line number of an offset, as "12", or as "cell 3:12" in a notebook."""
        line = bisect_right(self._line_starts, offset)
        return f"cell {self.cell}:{line}" if self.cell else str(line)

    @cached_property
    def _character_spans(self) -> list[tuple[int, int]]:
        """The span in the file of each character of a notebook cell."""
        spans = []
        for start in self.string_offsets:
            end = json.JSONDecoder().raw_decode(self.content, start)[1]
            spans += [character.span() for character in _JSON_CHARACTER.finditer(self.content, start + 1, end - 1)]
        return spans

    def to_file_span(self, start: int, end: int) -> tuple[int, int]:
        """Convert a span within one line of the passage to a span in the file."""
        if self.cell is None:
            return start, end
        return self._character_spans[start][0], self._character_spans[end - 1][1]

    def escape(self, text: str) -> str:
        """Return new text as the file would store it, which in a notebook is with JSON escapes."""
        return text if self.cell is None else json.dumps(text, ensure_ascii=self.content.isascii())[1:-1]


class _Cell(msgspec.Struct):
    """A notebook cell in which each string has been replaced by its offset in the file."""

    cell_type: int
    source: int | list[int] = []


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def read_file_text(path: Path) -> str:
    """Return a file's text. Bytes that are not UTF-8, as in old LaTeX, are escaped so that they round-trip."""
    data = read_bytes(path)
    if b"\0" in data:
        raise FormatError(NOT_UTF8, path)
    return data.decode("utf-8", "surrogateescape")


def read_passages(path: Path) -> list[Passage]:
    content = read_file_text(path)
    if path.suffix.lower() == ".ipynb":
        return _read_cells(path, content)
    return [Passage(path, content, re.sub("\r(?!\n)", "\n", content))]


def _read_cells(path: Path, content: str) -> list[Passage]:
    def decode_string(offset: int) -> str:
        return json.JSONDecoder().raw_decode(content, offset)[0]

    # JSON parsers report no positions, so replace each string value with its offset before parsing.
    offsets_json = _JSON_STRING.sub(lambda string: string[0] if string["colon"] else str(string.start()), content)
    passages = []
    try:
        notebook = msgspec.convert(json.loads(offsets_json.removeprefix("\ufeff")), _Notebook)
        for number, cell in enumerate(notebook.cells, 1):
            offsets = tuple(cell.source) if isinstance(cell.source, list) else (cell.source,)
            is_code = decode_string(cell.cell_type) != "markdown"
            passages.append(Passage(path, content, "".join(map(decode_string, offsets)), number, offsets, is_code))
    except json.JSONDecodeError as error:
        raise FormatError(f"this is not a valid notebook: {error.msg}", path, error.lineno) from None
    except (ValueError, TypeError, RecursionError):
        raise FormatError("this is not a notebook of format 4, with a list of cells", path) from None
    return passages
