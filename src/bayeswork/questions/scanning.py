"""Cutting a question into tokens, where text that names a variable or state is that name before any operator.

No fixed pattern can know a model's names, so this takes the place of Lark's lexer for names and states.
"""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from bayeswork.model.labels import Labels

# The states of the variable that a text names, or None if it names none. A number has no states.
Vocabulary: TypeAlias = Callable[[str], Labels | None]

INDEPENDENT = r"_\|_|⊥⊥|[⊥⟂⫫]"
COMPLEMENT = r"\^[cC]\b|\^\([cC]\)|ᶜ"
_LONGEST_ODD_NAME = 200  # characters, in a name that holds a comma, a bar or a bracket and has no quotes

_QUOTED = re.compile(r""""(?:[^"]|"")*"|'(?:[^']|'')*'""")
_AFTER_STATE = r"[,，|｜∣)）\]}∧∨∩∪]|(?<=\s)(?:or|and|OR|AND|&)(?![^\s(¬])|\Z"
_AFTER_NAME = rf"{_AFTER_STATE}|{INDEPENDENT}|{COMPLEMENT}|[=＝<>≤≥≠~∼∈]|!=|(?<=\s)in\s*\{{"


class Label(NamedTuple):
    """A name or state, and the position just after it."""

    text: str
    end: int


class Scanner(NamedTuple):
    """Finds where a name, or a state, ends."""

    plain: re.Pattern[str]  # the usual extent: up to the first comma, bar or bracket
    end: re.Pattern[str]  # where else it may end
    unknown: re.Pattern[str]  # its extent if the model does not know it

    def known_label(self, text: str, start: int, find: Callable[[str], object]) -> Label | None:
        """The label that starts here, if it is in quotes or `find` knows it."""
        if quoted := _QUOTED.match(text, start):
            mark = quoted[0][0]
            return Label(quoted[0][1:-1].replace(mark * 2, mark), quoted.end())
        plain = self.plain.match(text, start)
        assert plain is not None
        if find(label := plain[0].strip()) is not None:
            return Label(label, plain.end())
        ends = [found.start() for found in self.end.finditer(text, start + 1, start + _LONGEST_ODD_NAME)]
        for end in reversed(ends):
            if find(label := text[start:end].strip()) is not None:
                return Label(label, end)
        return None

    def unknown_label(self, text: str, start: int) -> Label | None:
        """The text up to the next operator: a number, or a misspelling for the model to name."""
        found = self.unknown.match(text, start)
        return Label(found[0].strip(), found.end()) if found else None


NAMES = Scanner(
    re.compile(r"(?:(?!_\|_)[^)）,，|｜∣=＝⊥⟂⫫])*"),
    re.compile(f"(?={_AFTER_NAME})"),
    re.compile(rf"""(?!["'])(?:\[[^\]]*\]|(?!{_AFTER_NAME})[^(（\[])+"""),
)
STATES = Scanner(
    re.compile(r"(?:[^)）,，|｜∣]|[,，](?![^)）,，|｜∣]*[=＝]))*"),  # a comma ends it only before another finding
    re.compile(f"(?={_AFTER_STATE})"),
    re.compile(rf"""(?!["'])(?:(?!{_AFTER_STATE})[^(（])+"""),
)
