"""The claims notation, such as `P(Rain=yes | Late=yes)`, parsed into plain records. Nothing is evaluated.

Names and states stay text here; a model matches them to its own.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeAlias

from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Labels


@dataclass(frozen=True)
class Call:
    """`function[index](targets or event | given)`. `P(Rain)` has targets; `P(Rain=yes)` has an event."""

    function: str
    targets: tuple[str, ...]
    event: dict[str, str]
    given: dict[str, str]
    index: str | None = None


@dataclass(frozen=True)
class Comparison:
    left: Call
    sign: str
    right: Call | float


@dataclass(frozen=True)
class Independence:
    x: tuple[str, ...]
    y: tuple[str, ...]
    given: tuple[str, ...]


Question: TypeAlias = Call | Comparison | Independence


class _Form(NamedTuple):
    example: str
    shape: str  # a pattern over: i for an index, t per target, e per part of the event, g per finding
    number: bool = True


_FORMS = {
    "P": _Form("P(Rain=yes | Late=yes) or P(Rain | Late=yes)", "(t+|e+)g*"),
    "best": _Form("best(Rain | Late=yes)", "tg*", number=False),
    "parameters": _Form("parameters", ""),
    "joint_parameters": _Form("joint_parameters", ""),
    "mean": _Form("mean(Weight | Infected=no)", "tg"),
    "variance": _Form("variance(Weight | Infected=no)", "tg"),
    "density": _Form("density(Weight=77 | Infected=no)", "e+g"),
    "utility": _Form("utility(Street=Queen)", "e+g*"),
    "decide": _Form("decide(Street)", "tg*", number=False),
    "product": _Form("product[Rain](Rain=yes, Traffic=no)", "ie+"),
    "sum": _Form("sum[Rain](Traffic=no)", "ie+"),
    "cluster": _Form("cluster[0](David=in, Computer=on)", "ie+"),
    "separator": _Form("separator[1](David=in)", "ie+"),
    "author": _Form("author(Disputed)", "t", number=False),
}
_FUNCTIONS = Labels(_FORMS, "a kind of question")

# Each mark, as it is typed on Western and Chinese keyboards and pasted from typeset text.
_OPEN, _CLOSE, _COMMA, _BAR, _EQUALS = "[(（]", "[)）]", "[,，]", "[|｜∣]", "[=＝]"
_INDEPENDENT = r"_\|_|⊥⊥|[⊥⟂⫫]"
_SIGNS = {"<=": "<=", "≤": "<=", ">=": ">=", "≥": ">=", "!=": "!=", "≠": "!=", "==": "=", "=": "=", "<": "<", ">": ">"}
_QUOTED = "|".join(f"{mark}(?:[^{mark}]|{mark}{mark})*{mark}" for mark in "\"'")  # a mark inside is doubled
_BARE_NAME = r"""(?!["'])(?:(?!_\|_)[^()（）,，|｜∣=＝⊥⟂⫫\[\]])+"""
_BARE_STATE = r"""(?!["'])[^()（）,，|｜∣]+"""
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?"


def parse(text: str) -> Question:
    """The record for a question, or an error that says what was expected and where."""
    if not isinstance(text, str):
        raise BayesworkError(f"A question is text such as 'P(Rain=yes | Late=yes)', not {text!r}")
    reader = _Reader(text)
    is_call = re.match(r"\s*\w+\s*[(（\[]", text) or not re.search(_INDEPENDENT, text)
    question = reader.call_or_comparison() if is_call else reader.independence()
    reader.expect(r"\Z", "the end")
    return question


def answer(question: Question, ask: Callable[[Call | Independence], Any]) -> Any:
    """The answer, from a function that answers everything but comparisons, or None where that has none."""
    if not isinstance(question, Comparison):
        return ask(question)
    left, right = ask(question.left), ask(question.right) if isinstance(question.right, Call) else question.right
    if left is None or right is None:
        return None
    # A difference that is only rounding error counts as none.
    found = "=" if math.isclose(left, right, rel_tol=1e-12) else "<" if left < right else ">"
    return found != "=" if question.sign == "!=" else found in question.sign


def is_distribution(question: Question) -> bool:
    """Whether the question is like `P(Rain | Late=yes)`, whose answer is a number for each state."""
    return isinstance(question, Call) and question.function == "P" and bool(question.targets)


class _Reader:
    def __init__(self, text: str):
        self.text, self.position = text, 0

    def fail(self, problem: str) -> NoReturn:
        raise BayesworkError(f"Cannot read {self.text[:200]!r}: {problem}")

    def take(self, pattern: str) -> str | None:
        match = re.compile(rf"\s*+({pattern})").match(self.text, self.position)
        if match is None:
            return None
        self.position = match.end()
        return match[1]

    def expect(self, pattern: str, what: str) -> str:
        if (found := self.take(pattern)) is None:
            rest = self.text[self.position :].strip()
            self.fail(f"expected {what} " + (f"at {rest[:30]!r}" if rest else "at the end"))
        return found

    def label(self, bare: str = _BARE_NAME, what: str = "a name") -> str:
        quoted = self.take(_QUOTED)
        label = quoted[1:-1].replace(quoted[0] * 2, quoted[0]) if quoted else self.expect(bare, what).strip()
        if not label.strip():
            self.fail(f"{what} is blank")
        return label

    def names(self) -> tuple[str, ...]:
        names = [self.label()]
        while self.take(_COMMA):
            names.append(self.label())
        return tuple(names)

    def terms(self) -> tuple[tuple[str, ...], dict[str, str]]:
        """The names that stand alone, and those that are given a state."""
        terms: dict[str, str | None] = {}
        while not terms or self.take(_COMMA):
            if (name := self.label()) in terms:
                self.fail(f"{name} is named twice")
            terms[name] = self.label(_BARE_STATE, f"a state of {name}") if self.take(_EQUALS) else None
        with_state = {name: state for name, state in terms.items() if state is not None}
        return tuple(name for name in terms if name not in with_state), with_state

    def findings(self) -> dict[str, str]:
        stateless, findings = self.terms()
        if stateless:
            self.fail(f"each variable that is given needs a state, as in {stateless[0]}=yes")
        return findings

    def independence(self) -> Independence:
        x = self.names()
        self.expect(_INDEPENDENT, "_|_")
        return Independence(x, self.names(), self.names() if self.take(_BAR) else ())

    def call(self) -> Call:
        word = self.expect(r"\w+", "a question such as P(Rain=yes | Late=yes)")
        function = _FUNCTIONS.match("P" if word == "Pr" else word)
        index = None
        if self.take(r"\["):
            index = self.label()
            self.expect(r"\]", "]")
        opened = self.take(_OPEN)
        targets, event = self.terms() if opened else ((), {})
        given = self.findings() if opened and self.take(_BAR) else {}
        if opened:
            self.expect(_CLOSE, "a closing bracket")
        shape = "i" * (index is not None) + "t" * len(targets) + "e" * len(event) + "g" * len(given)
        if not re.fullmatch(_FORMS[function].shape, shape):
            self.fail(f"write it like {_FORMS[function].example}")
        return Call(function, targets, event, given, index)

    def call_or_comparison(self) -> Call | Comparison:
        left = self.call()
        if not (sign := self.take("|".join(_SIGNS))):
            return left
        right = float(number) if (number := self.take(_NUMBER)) else self.call()
        for side in (left, right):
            if isinstance(side, Call) and (is_distribution(side) or not _FORMS[side.function].number):
                self.fail("each side of a comparison must be one number, such as P(Rain=yes)")
        return Comparison(left, _SIGNS[sign], right)
