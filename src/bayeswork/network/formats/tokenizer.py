"""The tokenizer of the two brace formats, BIF and NET."""

import re
from functools import cache

from bayeswork.core.errors import FormatError
from bayeswork.core.files import NOT_UTF8, line_at

# A string with no closing quote runs to the end of the file, so that no search starts over inside it.
STRING = r'"(?:[^"\\]++|\\[\s\S]?)*+"?'

_TOKEN = re.compile(rf'\s*+({STRING}|[(){{}}\[\];=]|[^\s"(){{}}\[\];=]++|)')
_NAME = re.compile(rf'{STRING}|[^\s,|"]++')
_ESCAPE = re.compile(r'\\(["\\])')


class Tokens:
    """A file's text without its comments, taken a token at a time or, for speed, a stretch at a time."""

    def __init__(self, data: bytes, comment: str):
        # Bytes of another encoding are harmless in comments and labels. In a name they are refused later.
        text = data.decode("utf-8-sig", "surrogateescape")
        if "\0" in text:
            raise FormatError(NOT_UTF8)
        self._text = re.sub(f"{STRING}|{comment}", _without_comment, text)
        self._position = 0
        self.line = 1

    def take(self) -> str:
        """The next token, or "" at the end of the file."""
        return self._advance(_TOKEN)

    def expect(self, *wanted: str) -> str:
        if (token := self.take()) not in wanted:
            raise self.unexpected(token, " or ".join(map(repr, filter(None, wanted))))
        return token

    def until(self, mark: str) -> str:
        """The text before the next `mark` outside quotes, which is passed too."""
        line = self.line
        text = self._advance(_stretch(mark))
        if self._position == len(self._text):
            raise FormatError(f"the file ends before the {mark!r} that should follow this", line=line)
        self._position += 1
        return text

    def unexpected(self, token: str, wanted: str) -> FormatError:
        found = repr(token[:40]) if token else "the end of the file"
        return FormatError(f"expected {wanted}, not {found}", line=self.line)

    def _advance(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self._position)
        assert match  # every pattern here can match nothing
        self.line += match[0].count("\n")
        self._position = match.end()
        return match[1]


@cache
def _stretch(mark: str) -> re.Pattern[str]:
    return re.compile(rf'((?:[^"{re.escape(mark)}]++|{STRING})*+)')


def _without_comment(match: re.Match[str]) -> str:
    if match[0].startswith('"'):
        return match[0]
    if match[0].startswith("/*") and not match[0].endswith("*/", 2):
        raise FormatError("this comment is never closed", line=line_at(match.string, match.start()))
    return " " + "\n" * match[0].count("\n")


def split(text: str, mark: str) -> list[str]:
    """The stretches between each `mark` outside quotes."""
    if '"' not in text:
        return text.split(mark)
    return re.findall(_stretch(mark).pattern + re.escape(mark), text + mark)


def names(text: str) -> list[str]:
    """The words and quoted strings in a list that blanks, commas or bars separate."""
    if '"' not in text:
        return text.replace(",", " ").replace("|", " ").split()
    return [unquoted(name) for name in _NAME.findall(text)]


def unquoted(token: str) -> str:
    return _ESCAPE.sub(r"\1", token[1:-1]) if token.startswith('"') else token
