"""LaTeX's spellings of a question, turned into the plain ones.

Cutting a question into tokens, where text that names a variable or state is that name before any operator.

No fixed pattern can know a model's names, so this takes the place of Lark's lexer for names and states.

The grammar of questions, such as `P(Rain=yes | Late=yes)`. They are parsed into records, never evaluated.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from html.entities import html5
from typing import NamedTuple, TypeAlias

from lark import Lark, Token, UnexpectedToken

from bayeswork.core.errors import BayesworkError, UnknownNameError
from bayeswork.core.labels import Labels
from bayeswork.core.numbers import NUMERAL
from bayeswork.notation.syntax import FUNCTIONS, WORDS, Call, Parsed
from bayeswork.notation.transformer import Builder, Mention, Misread

_COMMANDS = {
    " | ": "mid vert given",
    "⊥": "perp Perp bot indep independent ci upmodels",
    " ¬": "neg lnot",
    " ∧ ": "land wedge cap",
    " ∨ ": "lor vee cup",
    "≤": "le leq leqslant",
    "≥": "ge geq geqslant",
    "≠": "ne neq",
    " ∈ ": "in",
    "<": "lt",
    ">": "gt",
    " × ": "times cdot",
    " / ": "div",
    " ∼ ": "sim",
    " ": "quad qquad",
    "": "left right middle big Big bigl bigr bigm Bigl Bigr Bigm displaystyle rm bf it mathbb mathbf mathrm",
    " P": "Pr P Prob",
    " ln ": "ln",
    " log": "log",
    " exp ": "exp",
}
_PLAIN = {command: plain for plain, commands in _COMMANDS.items() for command in commands.split()}
_GROUP = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
_REWRITES = [
    (r"\\(?:text(?:rm|it|bf|sf|tt|sc|normal)?|math(?:rm|it|bf|sf|tt|bb)|operatorname|mbox|emph)\s*" + _GROUP, r"{\1}"),
    (r"\\(?:overline|bar)\s*" + _GROUP, r" ¬(\1)"),
    (rf"\\[dt]?frac\s*{_GROUP}\s*{_GROUP}", r"((\1)/(\2))"),
    (r"\\[dt]?frac(\d)(\d)", r"(\1/\2)"),
    (rf"(∈|\sin)\s*{_GROUP}", r"\1 \\{\2\\}"),  # a set keeps its braces
    (rf"\\sqrt\s*{_GROUP}", r" sqrt(\1)"),
    (rf"\^\s*{_GROUP}", r"^(\1)"),
]
# A tie is a space, but not where it starts soft evidence, nor at the start of a word, where it may mean "not".
_TIE = re.compile(r"(?:(?<![\s(])~|~(?=\s))(?!\s*[\d./]+\s*:)")
_MARK = re.compile(r"\\([A-Za-z]+)|\\(.)|[{}$]", re.DOTALL)


def untypeset(text: str) -> str:
    """The text with LaTeX's commands, braces and spacing replaced by what they print."""
    text = _TIE.sub(" ", text) if "\\" in text else text.replace("~|~", "|")
    before = None
    while text != before:  # groups nest
        before = text
        for pattern, plain in _REWRITES:
            text = re.sub(pattern, plain, text)
    return re.sub(r"\blog_(?=\d)", "log", _MARK.sub(_printed, text))


def _printed(mark: re.Match[str]) -> str:
    command, escaped = mark.groups()
    if command:
        return _PLAIN.get(command, html5.get(f"{command};", mark[0]))  # HTML names Greek letters as LaTeX does
    if escaped is None or escaped == "!":
        return ""
    return " " if escaped in ",;: " else escaped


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

_RULES = """
?question: sum | sum SIGN sum -> comparison
?sum: product | product (ADD product)+ -> calculation
?product: signed | signed (MULTIPLY signed | beside)+ -> calculation
?signed: power | ADD signed -> negative
?power: atom | atom POWER signed -> calculation
?atom: call | NUMBER -> number | _OPEN sum _CLOSE
     | FUNCTION _OPEN sum _CLOSE -> applied | FUNCTION call -> unbracketed
beside: power
call: WORD [_OPEN_INDEX NAME _CLOSE_INDEX] [_OPEN events [_BAR findings] _CLOSE]

events: event (_COMMA event)*
findings: finding (_COMMA finding)* -> events
?finding: event | NAME _LIKE LIKELIHOODS -> soft | _DO events _CLOSE -> do
?event: both | both (_OR both)+ -> any_of
?both: simple | simple (_AND simple)+ -> all_of
?simple: NAME -> mention | NAME SIGN STATE -> relation | BOUND SIGN NAME [SIGN STATE] -> between
       | NAME _IN _OPEN_SET STATE (_COMMA STATE)* _CLOSE_SET -> one_of
       | _NOT simple -> negation | complement | _OPEN events _CLOSE -> group
complement: NAME _COMPLEMENT

?independence: separation | _OPEN separation _CLOSE
separation: names _INDEPENDENT names [_BAR names]
names: NAME (_COMMA NAME)* | _OPEN_SET NAME (_COMMA NAME)* _CLOSE_SET
"""

# Each mark as it is typed on Western and Chinese keyboards, or pasted from typeset text. The first that fits wins.
_MARKS = {
    "_DO": r"do\s*[(（]",
    "_OPEN_INDEX": r"\[(?=[^\]]*\]\s*[(（])",
    "_CLOSE_INDEX": r"\]",
    "_OPEN": r"[(（\[]",
    "_CLOSE": r"[)）\]]",
    "_OPEN_SET": r"\{",
    "_CLOSE_SET": r"\}",
    "_COMMA": "[,，]",
    "_INDEPENDENT": INDEPENDENT,
    "_BAR": "[|｜∣]",
    "_OR": r"[∨∪]|(?:or|OR)\b",
    "_AND": r"[∧∩&]|(?:and|AND)\b",
    "SIGN": "[<>!=]=|[=＝<>≤≥≠]",
    "_IN": r"∈|in\b",
    "_NOT": r"[¬!∼]|(?:not|NOT)(?=[\s(])",  # not ~, which is also LaTeX's space
    "_COMPLEMENT": COMPLEMENT,
    "_LIKE": "[~∼]",
    "LIKELIHOODS": rf"{NUMERAL}(?:/{NUMERAL})?(?:\s*:\s*{NUMERAL}(?:/{NUMERAL})?)+",
    "BOUND": rf"[-+−]?{NUMERAL}(?=\s*[<>≤≥])",
    "NUMBER": rf"{NUMERAL}(?:\s*%)?",
    "ADD": "[-+−]",
    "POWER": r"\^|\*\*",
    "MULTIPLY": "[*×·⋅/÷]",
    "FUNCTION": rf"(?:{'|'.join(FUNCTIONS)}|log)\b",
    "WORD": r"[^\W\d]\w*",
}
# What an error says was expected: the first of these that the grammar accepts at that place.
_EXPECTED = {
    "STATE": "a state of {name}",
    "LIKELIHOODS": "likelihoods such as 0.8:0.1",
    "NAME": "a name",
    "$END": "the end",
    "_CLOSE": "a closing bracket",
    "_CLOSE_INDEX": "]",
    "_OPEN_SET": "states in braces, such as {{1, 2}},",
    "_CLOSE_SET": "a closing brace",
    "_INDEPENDENT": "_|_",
    "WORD": "a question such as P(Rain=yes | Late=yes)",
    "SIGN": "a sign such as <",
}
_DEEPEST = 150  # of the parser's stack, which keeps every walk over a record clear of Python's limit
_SPACE = re.compile(r"\s*")
_CALL_OR_INDEPENDENT = re.compile(rf"\b(?i:Pr|{'|'.join(WORDS.labels)})\s*[(（\[]|({INDEPENDENT})")


@cache
def _parser() -> Lark:
    grammar = f"{_RULES}\n%declare NAME STATE {' '.join(_MARKS)}"
    return Lark(grammar, parser="lalr", lexer="basic", start=["question", "independence"], transformer=Builder())


@cache
def _any_mark(kinds: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{kind}>{mark})" for kind, mark in _MARKS.items() if kind in kinds) or "(?!)")


def parse(text: str, vocabulary: Vocabulary) -> Parsed:
    """The record for a question, or an error that says what was expected and where."""
    reading = _TokenFeed(text, vocabulary)
    try:
        if not re.search(r"[\\{$~]", text):
            return reading.run()
        with suppress(Misread, UnknownNameError):  # what looks like LaTeX may be part of a name
            question = reading.run()
            if reading.knows_every_name:
                return question
        return _TokenFeed(untypeset(text), vocabulary).run()
    except Misread as problem:
        raise BayesworkError(f"Cannot read '{text[:200]}': {problem}") from None


def parse_findings(text: str, vocabulary: Vocabulary) -> Call:
    """Findings as they are written after a question's bar, in a Call that has nothing before it."""
    try:
        question = parse(f'best("?" | {text})', vocabulary)
    except BayesworkError:
        question = None
    if not isinstance(question, Call):
        raise BayesworkError(f"Give one state for each variable, such as Late=yes, not {text!r}")
    return question


class _TokenFeed:
    """One pass over a text, which asks the parser what may come next and hands it that token."""

    def __init__(self, text: str, vocabulary: Vocabulary):
        self.text, self.vocabulary = text, vocabulary
        self.position = 0
        self.last = Mention("", None)
        self.knows_every_name = True

    def run(self) -> Parsed:
        parser = _parser().parse_interactive(start="independence" if self._is_independence() else "question")
        while True:
            if len(parser.parser_state.state_stack) > _DEEPEST:
                raise Misread("it is nested too deeply")
            start = self.position = _SPACE.match(self.text, self.position).end()  # type: ignore[union-attr]
            token = self._token(tuple(parser.choices()))
            with suppress(UnexpectedToken):
                if token is not None:
                    question = parser.feed_token(token)
                    if token.type == "$END":
                        return question
                    continue
            accepted = parser.accepts()
            expected = next(words for kind, words in _EXPECTED.items() if kind in accepted)
            place = f"'{self.text[start : start + 30].strip()}'" if start < len(self.text) else "the end"
            raise Misread(f"expected {expected.format(name=self.last.name)} at {place}")

    def _is_independence(self) -> bool:
        """Its sign comes before any call, unless what looks like a call is a name, as `Weight (kg)` may be."""
        found = list(_CALL_OR_INDEPENDENT.finditer(self.text))
        if not any(mark[1] for mark in found):
            return False
        return bool(found[0][1] or NAMES.known_label(self.text.lstrip(), 0, self.vocabulary))

    def _known_state(self, start: int) -> Label | None:
        """A state of the variable that was named last."""
        return STATES.known_label(self.text, start, self.last.states.find if self.last.states else lambda _: None)

    def _token(self, kinds: tuple[str, ...]) -> Token | None:
        text, start = self.text, self.position
        if start == len(text):
            return Token("$END", "")
        is_state = "STATE" in kinds
        label = None
        if is_state:
            label = self._known_state(start)
        elif "NAME" in kinds:
            label = NAMES.known_label(text, start, self.vocabulary)
        if label is None and (mark := _any_mark(kinds).match(text, start)):
            self.position = mark.end()
            if mark.lastgroup == "WORD" and mark[0] != "Pr":
                WORDS.position(mark[0])  # an unknown word is named before whatever follows it
            if mark[0] == "==" and self._known_state(start + 1):  # the state starts with =
                self.position -= 1
            return Token(str(mark.lastgroup), mark[0])
        if label is None and (is_state or "NAME" in kinds):
            label = (STATES if is_state else NAMES).unknown_label(text, start)
            self.knows_every_name = False
        if label is None:
            return None
        if not label.text.strip():
            raise Misread(f"a state of {self.last.name} is blank" if is_state else "a name is blank")
        self.position = label.end
        if is_state:
            return Token("STATE", label.text)
        self.last = Mention(label.text, self.vocabulary(label.text))
        return Token("NAME", self.last)
