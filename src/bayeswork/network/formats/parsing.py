"""The syntax beneath the network formats: a tokenizer for BIF and NET, and an element tree for XMLBIF and XDSL.

Both track line numbers, so that an error can say where it is.
"""

import re
from collections.abc import Collection
from functools import cache
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ErrorString

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from bayeswork.core.errors import FormatError
from bayeswork.core.files import MAX_NESTING, NOT_UTF8, TOO_DEEP, find_line_number

# An unclosed string matches to the end of the file, so that no search restarts inside it.
STRING = r'"(?:[^"\\]++|\\[\s\S]?)*+"?'

_TOKEN = re.compile(rf'\s*+({STRING}|[(){{}}\[\];=]|[^\s"(){{}}\[\];=]++|)')
_NAME = re.compile(rf'{STRING}|[^\s,|"]++')
_ESCAPE = re.compile(r'\\(["\\])')
_UPPER_CASE_DECLARATION = re.compile(rb"\A(?:\xef\xbb\xbf)?<\?XML[^>\n]*>")  # begins XMLBIF 0.2, but is invalid XML


class Tokenizer:
    """A cursor over a file's text, with comments removed. It reads one token or, for speed, up to a delimiter."""

    def __init__(self, data: bytes, comment_pattern: str):
        # Bytes that are not UTF-8 are harmless in comments and captions. `build_nodes` refuses them in names.
        text = data.decode("utf-8-sig", "surrogateescape")
        if "\0" in text:
            raise FormatError(NOT_UTF8)
        self._text = re.sub(f"{STRING}|{comment_pattern}", _erase_comment, text)
        self._position = 0
        self.line = 1

    def take(self) -> str:
        """Return the next token, or "" at the end of the file."""
        return self._advance(_TOKEN)

    def expect(self, *expected: str) -> str:
        if (token := self.take()) not in expected:
            raise self.make_error(token, " or ".join(map(repr, filter(None, expected))))
        return token

    def take_until(self, delimiter: str) -> str:
        """Return the text before the next `delimiter` outside quotes, and move past the delimiter."""
        line = self.line
        text = self._advance(_compile_text_before(delimiter))
        if self._position == len(self._text):
            raise FormatError(f"the file ends before the {delimiter!r} that should follow this", line=line)
        self._position += 1
        return text

    def make_error(self, token: str, expected: str) -> FormatError:
        actual = repr(token[:40]) if token else "the end of the file"
        return FormatError(f"expected {expected}, not {actual}", line=self.line)

    def _advance(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self._position)
        assert match  # every pattern here matches the empty string
        self.line += match[0].count("\n")
        self._position = match.end()
        return match[1]


@cache
def _compile_text_before(delimiter: str) -> re.Pattern[str]:
    return re.compile(rf'((?:[^"{re.escape(delimiter)}]++|{STRING})*+)')


def _erase_comment(match: re.Match[str]) -> str:
    """Replace a comment with white space, keeping its line breaks. A quoted string is left as it is."""
    if match[0].startswith('"'):
        return match[0]
    if match[0].startswith("/*") and not match[0].endswith("*/", 2):
        raise FormatError("this comment is never closed", line=find_line_number(match.string, match.start()))
    return " " + "\n" * match[0].count("\n")


def split_outside_quotes(text: str, delimiter: str) -> list[str]:
    if '"' not in text:
        return text.split(delimiter)
    return re.findall(_compile_text_before(delimiter).pattern + re.escape(delimiter), text + delimiter)


def split_names(text: str) -> list[str]:
    """Return the words and quoted strings in a list separated by white space, commas or bars."""
    if '"' not in text:
        return text.replace(",", " ").replace("|", " ").split()
    return [unquote_token(name) for name in _NAME.findall(text)]


def unquote_token(token: str) -> str:
    return _ESCAPE.sub(r"\1", token[1:-1]) if token.startswith('"') else token


def parse_numbers(text: str, line: int) -> np.ndarray:
    """Parse a whitespace-separated list of finite numbers."""
    words = text.split()
    if (values := _parse_floats(words)) is None or "_" in text:  # Python would read 0_9 as 9
        invalid = next(word for word in words if "_" in word or _parse_floats([word]) is None)
        raise FormatError(f"expected a number, not {invalid[:40]!r}", line=line)
    return values


def _parse_floats(words: list[str]) -> np.ndarray | None:
    try:
        values = np.array(words, dtype=float)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


class Element:
    """An XML element with its line number. Tag and attribute names are lower-cased; the tag loses its namespace."""

    def __init__(self, tag: str, attributes: dict[str, str], line: int):
        self.tag = tag.rpartition("}")[2].lower()
        self.attributes = {name.lower(): value for name, value in attributes.items()}
        self.line = line
        self.children: list[Element] = []
        self.text_chunks: list[str] = []

    @property
    def text(self) -> str:
        self.check_children(())
        return "".join(self.text_chunks).strip()

    def find_all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def find_one(self, tag: str) -> "Element":
        if len(matches := self.find_all(tag)) != 1:
            raise FormatError(f"<{self.tag}> needs one <{tag}>, but has {len(matches)}", line=self.line)
        return matches[0]

    def find_text(self, tag: str) -> str | None:
        return self.find_one(tag).text if self.find_all(tag) else None

    def check_children(self, tags: Collection[str]) -> None:
        """Raise FormatError for a child with any other tag, since ignoring it might change the probabilities."""
        for child in self.children:
            if child.tag not in tags:
                raise FormatError(f"bayeswork does not read <{child.tag}> inside <{self.tag}>", line=child.line)


class _TreeBuilder:
    """A parser target like ElementTree's `TreeBuilder`, which also records lines and limits nesting."""

    def __init__(self) -> None:
        self.stack = [Element("file", {}, 1)]
        self.parser = DefusedXMLParser(target=self)
        self.expat: Any = self.parser.parser
        self.expat.specified_attributes = True  # otherwise a DTD's defaults are copied into every element

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, self.expat.CurrentLineNumber)
        if len(self.stack) > MAX_NESTING:
            raise FormatError(TOO_DEEP, line=element.line)
        self.stack[-1].children.append(element)
        self.stack.append(element)

    def data(self, text: str) -> None:
        self.stack[-1].text_chunks.append(text)

    def end(self, tag: str) -> None:
        self.stack.pop()

    def close(self) -> Element:
        return self.stack[0].children[0]


def parse_xml(data: bytes, root_tag: str, title: str) -> Element:
    """Return the root element, which must have `root_tag`. Entities are refused rather than expanded."""
    builder = _TreeBuilder()
    try:
        builder.parser.feed(_UPPER_CASE_DECLARATION.sub(b"", data))
        root = builder.parser.close()
    except ParseError as error:
        raise FormatError(f"this is not valid XML: {ErrorString(error.code)}", line=error.position[0]) from None
    except DefusedXmlException:
        raise FormatError("XML entities are not expanded", line=builder.expat.CurrentLineNumber) from None
    except FormatError:
        raise
    except (LookupError, ValueError):
        raise FormatError("the declared encoding cannot be read; save the file as UTF-8", line=1) from None
    if root.tag != root_tag:
        raise FormatError(f"this is not {title}, which begins with <{root_tag}>, not <{root.tag}>", line=root.line)
    return root
