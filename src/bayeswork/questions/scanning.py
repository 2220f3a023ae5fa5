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


class _Kind(NamedTuple):
    plain: re.Pattern[str]  # the usual extent: up to the first mark that only quotes used to allow
    end: re.Pattern[str]  # where else it may end
    unknown: re.Pattern[str]  # its extent if the model does not know it


_NAME = _Kind(
    re.compile(r"(?:(?!_\|_)[^)）,，|｜∣=＝⊥⟂⫫])*"),
    re.compile(f"(?={_AFTER_NAME})"),
    re.compile(rf"""(?!["'])(?:\[[^\]]*\]|(?!{_AFTER_NAME})[^(（\[])+"""),
)
_STATE = _Kind(
    re.compile(r"(?:[^)）,，|｜∣]|[,，](?![^)）,，|｜∣]*[=＝]))*"),  # a comma ends it only before another finding
    re.compile(f"(?={_AFTER_STATE})"),
    re.compile(rf"""(?!["'])(?:(?!{_AFTER_STATE})[^(（])+"""),
)


class Label(NamedTuple):
    """A name or state, and the position just after it."""

    text: str
    end: int


def known_name(text: str, start: int, vocabulary: Vocabulary) -> Label | None:
    """The name that starts here, if it is in quotes or names a variable."""
    return _known(_NAME, text, start, vocabulary)


def known_state(text: str, start: int, states: Labels | None) -> Label | None:
    """The state that starts here, if it is in quotes or is one of the states."""
    return _known(_STATE, text, start, states.find if states else lambda _: None)


def _known(kind: _Kind, text: str, start: int, find: Callable[[str], object]) -> Label | None:
    if quoted := _QUOTED.match(text, start):
        mark = quoted[0][0]
        return Label(quoted[0][1:-1].replace(mark * 2, mark), quoted.end())
    plain = kind.plain.match(text, start)
    assert plain is not None
    if find(label := plain[0].strip()) is not None:
        return Label(label, plain.end())
    ends = [found.start() for found in kind.end.finditer(text, start + 1, start + _LONGEST_ODD_NAME)]
    for end in reversed(ends):
        if find(label := text[start:end].strip()) is not None:
            return Label(label, end)
    return None


def unknown_label(text: str, start: int, is_state: bool) -> Label | None:
    """The text up to the next operator: a number, or a misspelling for the model to name."""
    found = (_STATE if is_state else _NAME).unknown.match(text, start)
    return Label(found[0].strip(), found.end()) if found else None
