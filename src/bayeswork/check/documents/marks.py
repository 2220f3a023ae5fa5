"""The marks that a text can hold. Each starts at an `offset` in its text.

The stretches of prose in a file: all of a chapter, or each Markdown cell of a notebook.
"""

import json
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

import msgspec

from bayeswork.core.errors import FormatError
from bayeswork.core.files import NOT_UTF8, read_bytes


class ClaimMark(NamedTuple):
    """`printed` holds the print: exactly, or else at its end."""

    offset: int
    question: str
    printed: slice
    is_exact: bool


class ModelMark(NamedTuple):
    offset: int
    keys: str


class InputMark(NamedTuple):
    """Another file, read at this point. One that is not required may belong to TeX itself."""

    offset: int
    name: str
    is_required: bool = True


class FaultyMark(NamedTuple):
    offset: int
    reason: str
    is_model: bool = False


Mark: TypeAlias = ClaimMark | ModelMark | InputMark | FaultyMark

_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"(?P<colon>\s*:)?')
_JSON_CHARACTER = re.compile(r'\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.|[^"]')


@dataclass(frozen=True, eq=False)
class Passage:
    """`content` is the whole file. A notebook's cell has its number, and the offsets of its JSON strings."""

    path: Path
    content: str
    text: str
    cell: int | None = None
    strings: tuple[int, ...] = ()

    @cached_property
    def real_path(self) -> Path:
        return self.path.resolve()

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(line_end.end() for line_end in re.finditer("\n", self.text))]

    def place(self, offset: int) -> str:
        """The line, after any cell."""
        line = bisect_right(self._line_starts, offset)
        return f"cell {self.cell}:{line}" if self.cell else str(line)

    @cached_property
    def _characters(self) -> list[tuple[int, int]]:
        """Where in the file each character of a cell starts and ends."""
        spans = []
        for start in self.strings:
            end = json.JSONDecoder().raw_decode(self.content, start)[1]
            spans += [character.span() for character in _JSON_CHARACTER.finditer(self.content, start + 1, end - 1)]
        return spans

    def in_file(self, start: int, end: int) -> tuple[int, int]:
        """Where in the file a part of one line of the text is."""
        if self.cell is None:
            return start, end
        return self._characters[start][0], self._characters[end - 1][1]

    def as_stored(self, text: str) -> str:
        """New text as the file would spell it."""
        return text if self.cell is None else json.dumps(text, ensure_ascii=self.content.isascii())[1:-1]


class _Cell(msgspec.Struct):
    cell_type: int
    source: int | list[int] = []


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def read_content(path: Path) -> str:
    """The file's text. Bytes that are not UTF-8, as in old LaTeX, are carried along so that they can be put back."""
    data = read_bytes(path)
    if b"\0" in data:
        raise FormatError(NOT_UTF8, path)
    return data.decode("utf-8", "surrogateescape")


def read_passages(path: Path) -> list[Passage]:
    content = read_content(path)
    if path.suffix.lower() == ".ipynb":
        return _markdown_cells(path, content)
    return [Passage(path, content, re.sub("\r(?!\n)", "\n", content))]


def _markdown_cells(path: Path, content: str) -> list[Passage]:
    def string_at(offset: int) -> str:
        return json.JSONDecoder().raw_decode(content, offset)[0]

    # No JSON parser says where a string was, so each one that is not a key is parsed as its own offset.
    outline = _JSON_STRING.sub(lambda string: string[0] if string["colon"] else str(string.start()), content)
    passages = []
    try:
        notebook = msgspec.convert(json.loads(outline.removeprefix("\ufeff")), _Notebook)
        for number, cell in enumerate(notebook.cells, 1):
            if string_at(cell.cell_type) == "markdown":
                strings = tuple(cell.source) if isinstance(cell.source, list) else (cell.source,)
                passages.append(Passage(path, content, "".join(map(string_at, strings)), number, strings))
    except json.JSONDecodeError as error:
        raise FormatError(f"this is not a valid notebook: {error.msg}", path, error.lineno) from None
    except (ValueError, TypeError, RecursionError):
        raise FormatError("this is not a notebook of format 4, with a list of cells", path) from None
    return passages
