"""The LALR(1) grammar of questions such as `P(Rain=yes | Late=yes)`, and its lexer.

Lark parses the tokens, but the lexer is ours, because a name or state may contain any character and no fixed pattern
can find its end. Text that the model knows as a name or state is taken as one, in preference to any operator.
LaTeX is first rewritten as plain text. A question is only ever parsed into a tree, never run as code.
"""

import re
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cache
from html.entities import html5
from typing import ClassVar, NamedTuple, TypeAlias

from lark import Lark, Token, UnexpectedToken

from bayeswork.core.errors import BayesworkError, UnknownNameError
from bayeswork.core.labels import Labels
from bayeswork.core.numbers import NUMERAL
from bayeswork.notation.syntax import ALIASES, KEYWORDS, MATHS_FUNCTIONS, Call, ParsedQuestion
from bayeswork.notation.transformer import ParseError, TreeBuilder, Variable

# Maps a name to its variable's states, which are empty for a numeric variable, or to None if the name is unknown.
Vocabulary: TypeAlias = Callable[[str], Labels | None]

_MAX_STACK_DEPTH = 150  # of the parser; deeper nesting could take a walk over the tree past Python's recursion limit
_MAX_LABEL_LENGTH = 200  # if unquoted and with a comma, bar or bracket in it; higher costs more lookups

_INDEPENDENT = r"_\|_|⊥⊥|[⊥⟂⫫]"
_COMPLEMENT = r"\^[cC]\b|\^\([cC]\)|ᶜ"

_QUOTED = re.compile(r""""(?:[^"]|"")*"|'(?:[^']|'')*'""")
_AFTER_STATE = r"[,，|｜∣)）\]}∧∨∩∪]|(?<=\s)(?:or|and|OR|AND|&)(?![^\s(¬])|\Z"
_AFTER_NAME = rf"{_AFTER_STATE}|{_INDEPENDENT}|{_COMPLEMENT}|[=＝<>≤≥≠~∼∈]|!=|(?<=\s)in\s*\{{"

_RULES = """
?question: sum | sum SIGN sum -> comparison
?sum: product | product (ADD product)+ -> calculation
?product: signed | signed (MULTIPLY signed | implicit_factor)+ -> calculation
?signed: power | ADD signed -> negative
?power: atom | atom POWER signed -> calculation
?atom: call | NUMBER -> number | _OPEN sum _CLOSE
     | FUNCTION _OPEN sum _CLOSE -> maths_function | FUNCTION call -> unbracketed_function
implicit_factor: power
call: KEYWORD [_OPEN_INDEX NAME _CLOSE_INDEX] [_OPEN events [_BAR evidence] _CLOSE]

events: event (_COMMA event)*
evidence: condition (_COMMA condition)* -> events
?condition: event | NAME _TILDE LIKELIHOODS -> soft_evidence | _DO events _CLOSE -> intervention
?event: disjunct | disjunct (_OR disjunct)+ -> disjunction
?disjunct: conjunct | conjunct (_AND conjunct)+ -> conjunction
?conjunct: NAME -> variable | NAME SIGN STATE -> relation | BOUND SIGN NAME [SIGN STATE] -> interval
         | NAME _IN _OPEN_SET STATE (_COMMA STATE)* _CLOSE_SET -> membership
         | _NOT conjunct -> negation | complement | _OPEN events _CLOSE -> group
complement: NAME _COMPLEMENT

?independence: separation | _OPEN separation _CLOSE
separation: names _INDEPENDENT names [_BAR names]
names: NAME (_COMMA NAME)* | _OPEN_SET NAME (_COMMA NAME)* _CLOSE_SET
"""

# Each terminal as entered on Western and Chinese keyboards, or pasted from typeset text. The first match wins.
_TERMINALS = {
    "_DO": r"do\s*[(（]",
    "_OPEN_INDEX": r"\[(?=[^\]]*\]\s*[(（])",
    "_CLOSE_INDEX": r"\]",
    "_OPEN": r"[(（\[]",
    "_CLOSE": r"[)）\]]",
    "_OPEN_SET": r"\{",
    "_CLOSE_SET": r"\}",
    "_COMMA": "[,，]",
    "_INDEPENDENT": _INDEPENDENT,
    "_BAR": "[|｜∣]",
    "_OR": r"[∨∪]|(?:or|OR)\b",
    "_AND": r"[∧∩&]|(?:and|AND)\b",
    "SIGN": "[<>!=]=|[=＝<>≤≥≠]",
    "_IN": r"∈|in\b",
    "_NOT": r"[¬!∼]|(?:not|NOT)(?=[\s(])",  # not ~, which is also LaTeX's space
    "_COMPLEMENT": _COMPLEMENT,
    "_TILDE": "[~∼]",
    "LIKELIHOODS": rf"{NUMERAL}(?:/{NUMERAL})?(?:\s*:\s*{NUMERAL}(?:/{NUMERAL})?)+",
    "BOUND": rf"[-+−]?{NUMERAL}(?=\s*[<>≤≥])",
    "NUMBER": rf"{NUMERAL}(?:\s*%)?",
    "ADD": "[-+−]",
    "POWER": r"\^|\*\*",
    "MULTIPLY": "[*×·⋅/÷]",
    "FUNCTION": rf"(?:{'|'.join(MATHS_FUNCTIONS)}|log)\b",
    "KEYWORD": r"[^\W\d]\w*",
}
# A syntax error names the first of these terminals that the parser would have accepted.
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
    "KEYWORD": "a question such as P(Rain=yes | Late=yes)",
    "SIGN": "a sign such as <",
}
_SPACE = re.compile(r"\s*")
# Z takes no arguments, so Z[1] is a name. So is E[1], beside ⊥.
_CALL = re.compile(rf"\b(?i:Pr|(?!Z)(?:{'|'.join(KEYWORDS.labels)}))\s*[(（\[]")

# The plain text for each of these LaTeX commands.
_LATEX_COMMANDS = {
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
    " E": "E",
    " Var": "Var var",
    " ln ": "ln",
    " log": "log",
    " exp ": "exp",
}
_LATEX_TO_PLAIN = {command: plain for plain, commands in _LATEX_COMMANDS.items() for command in commands.split()}
_BRACED = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
_LATEX_REWRITES = [
    (r"\\(?:text(?:rm|it|bf|sf|tt|sc|normal)?|math(?:rm|it|bf|sf|tt|bb)|operatorname|mbox|emph)\s*" + _BRACED, r"{\1}"),
    (r"\\(?:overline|bar)\s*" + _BRACED, r" ¬(\1)"),
    (rf"\\[dt]?frac\s*{_BRACED}\s*{_BRACED}", r"((\1)/(\2))"),
    (r"\\[dt]?frac(\d)(\d)", r"(\1/\2)"),
    (rf"(∈|\sin)\s*{_BRACED}", r"\1 \\{\2\\}"),  # a set keeps its braces
    (rf"\\sqrt\s*{_BRACED}", r" sqrt(\1)"),
    (rf"\^\s*{_BRACED}", r"^(\1)"),
]
# LaTeX's ~ is a space, except where it starts soft evidence, or starts a word and so may mean "not".
_LATEX_TIE = re.compile(r"(?:(?<![\s(])~|~(?=\s))(?!\s*[\d./]+\s*:)")
_LATEX_MARKUP = re.compile(r"\\([A-Za-z]+)|\\(.)|[{}$]", re.DOTALL)


def parse(text: str, vocabulary: Vocabulary) -> ParsedQuestion:
    """Return the syntax tree of a question, or raise an error that says what was expected and where."""
    parser = _Parser(text, vocabulary)
    try:
        if not re.search(r"[\\{$~]", text):
            return parser.parse()
        with suppress(ParseError, UnknownNameError):  # what looks like LaTeX may be part of a name
            question = parser.parse()
            if parser.knows_every_label:
                return question
        return _Parser(_strip_latex(text), vocabulary).parse()
    except ParseError as problem:
        raise BayesworkError(f"Cannot read '{text[:200]}': {problem}") from None


def parse_evidence(text: str, vocabulary: Vocabulary) -> Call:
    """Parse evidence as it is written after the bar. Only the evidence in the returned Call is meaningful."""
    try:
        question = parse(f'best("?" | {text})', vocabulary)
    except BayesworkError:
        question = None
    if not isinstance(question, Call):
        raise BayesworkError(f"Give one state for each variable, such as Late=yes, not {text!r}")
    return question


def _strip_latex(text: str) -> str:
    """Replace LaTeX's commands, braces and spacing with the plain text that they print."""
    text = _LATEX_TIE.sub(" ", text) if "\\" in text else text.replace("~|~", "|")
    previous = None
    while text != previous:  # groups nest
        previous = text
        for pattern, plain in _LATEX_REWRITES:
            text = re.sub(pattern, plain, text)
    return re.sub(r"\blog_(?=\d)", "log", _LATEX_MARKUP.sub(_replace_markup, text))


def _replace_markup(match: re.Match[str]) -> str:
    command, escaped = match.groups()
    if command:
        # HTML's entities name the Greek letters as LaTeX does.
        return _LATEX_TO_PLAIN.get(command, html5.get(f"{command};", match[0]))
    if escaped is None or escaped == "!":
        return ""
    return " " if escaped in ",;: " else escaped


class _Label(NamedTuple):
    """A name or state in the text, and the position just after it."""

    text: str
    end: int


class _LabelScanner(NamedTuple):
    """The patterns that find the end of a name, or of a state."""

    usual: re.Pattern[str]  # the usual extent, up to the first comma, bar or bracket
    end: re.Pattern[str]  # every other position at which it may end
    unknown: re.Pattern[str]  # its extent, if the model does not know it

    def match_known(self, text: str, start: int, find: Callable[[str], object]) -> _Label | None:
        """Match a quoted label, or one that `find` knows: of the usual extent if possible, else the longest."""
        if quoted := _QUOTED.match(text, start):
            quote = quoted[0][0]
            return _Label(quoted[0][1:-1].replace(quote * 2, quote), quoted.end())
        usual = self.usual.match(text, start)
        assert usual is not None
        if find(label := usual[0].strip()) is not None:
            return _Label(label, usual.end())
        ends = [match.start() for match in self.end.finditer(text, start + 1, start + _MAX_LABEL_LENGTH)]
        for end in reversed(ends):
            if find(label := text[start:end].strip()) is not None:
                return _Label(label, end)
        return None

    def match_unknown(self, text: str, start: int) -> _Label | None:
        """Match the text up to the next operator: a number, or a misspelling that the model will report."""
        match = self.unknown.match(text, start)
        return _Label(match[0].strip(), match.end()) if match else None


_NAME_SCANNER = _LabelScanner(
    re.compile(r"(?:(?!_\|_)[^)）,，|｜∣=＝⊥⟂⫫])*"),
    re.compile(f"(?={_AFTER_NAME})"),
    re.compile(rf"""(?!["'])(?:\[[^\]]*\]|(?!{_AFTER_NAME})[^(（\[])+"""),
)
_STATE_SCANNER = _LabelScanner(
    re.compile(r"(?:[^)）,，|｜∣]|[,，](?![^)）,，|｜∣]*[=＝]))*"),  # a comma ends it only before another name=state
    re.compile(f"(?={_AFTER_STATE})"),
    re.compile(rf"""(?!["'])(?:(?!{_AFTER_STATE})[^(（])+"""),
)


@cache
def _build_lark() -> Lark:
    grammar = f"{_RULES}\n%declare NAME STATE {' '.join(_TERMINALS)}"
    return Lark(grammar, parser="lalr", lexer="basic", start=["question", "independence"], transformer=TreeBuilder())


class _Parser:
    """One pass over a question. A contextual lexer reads only the tokens that Lark can accept next."""

    # For each LALR state met so far, one pattern for all the terminals that it accepts.
    _patterns: ClassVar[dict[int, re.Pattern[str]]] = {}

    def __init__(self, text: str, vocabulary: Vocabulary):
        self.text, self.vocabulary = text, vocabulary
        self.position = 0
        self.last_variable = Variable("", None)
        self.knows_every_label = True

    def parse(self) -> ParsedQuestion:
        lark = _build_lark().parse_interactive(start="independence" if self._is_independence() else "question")
        stack = lark.parser_state.state_stack
        while len(stack) <= _MAX_STACK_DEPTH:
            start = self.position = _SPACE.match(self.text, self.position).end()  # type: ignore[union-attr]
            token = self._read_token(stack[-1], lark.choices())
            if token is None:
                raise self._make_error(start, lark.accepts())
            try:
                question = lark.feed_token(token)
            except UnexpectedToken:
                raise self._make_error(start, lark.accepts()) from None
            if token.type == "$END":
                return question
        raise ParseError("it is nested too deeply")

    def _make_error(self, start: int, accepted: Container[str]) -> ParseError:
        expected = next(description for terminal, description in _EXPECTED.items() if terminal in accepted)
        place = f"'{self.text[start : start + 30].strip()}'" if start < len(self.text) else "the end"
        return ParseError(f"expected {expected.format(name=self.last_variable.name)} at {place}")

    def _is_independence(self) -> bool:
        """Return whether ⊥ comes before any call. A known name, such as `Weight (kg)`, does not count as a call."""
        sign = re.search(_INDEPENDENT, self.text)
        if sign is None:
            return False
        if not _CALL.search(self.text, 0, sign.start()):
            return True
        return _NAME_SCANNER.match_known(self.text.lstrip(), 0, self.vocabulary) is not None

    def _match_state(self, start: int) -> _Label | None:
        """Match a state of the variable that was named last."""
        states = self.last_variable.states
        return _STATE_SCANNER.match_known(self.text, start, states.find if states else lambda _: None)

    def _match_terminal(self, lalr_state: int, choices: Container[str]) -> re.Match[str] | None:
        if lalr_state not in self._patterns:
            groups = [f"(?P<{terminal}>{pattern})" for terminal, pattern in _TERMINALS.items() if terminal in choices]
            self._patterns[lalr_state] = re.compile("|".join(groups) or "(?!)")
        return self._patterns[lalr_state].match(self.text, self.position)

    def _read_token(self, lalr_state: int, choices: Container[str]) -> Token | None:
        """Read a label that the model knows, else a fixed terminal, else an unknown label. Return None if none fits."""
        text, start = self.text, self.position
        if start == len(text):
            return Token("$END", "")
        is_state = "STATE" in choices
        label = None
        if is_state:
            label = self._match_state(start)
        elif "NAME" in choices:
            label = _NAME_SCANNER.match_known(text, start, self.vocabulary)
        if label is None and (match := self._match_terminal(lalr_state, choices)):
            self.position = match.end()
            if match.lastgroup == "KEYWORD" and match[0] not in ALIASES:
                KEYWORDS.position(match[0])  # report an unknown keyword before any later error
            if match[0] == "==" and self._match_state(start + 1):  # the second = belongs to the state
                self.position -= 1
            return Token(str(match.lastgroup), match[0])
        if label is None and (is_state or "NAME" in choices):
            label = (_STATE_SCANNER if is_state else _NAME_SCANNER).match_unknown(text, start)
            self.knows_every_label = False
        if label is None:
            return None
        if not label.text.strip():
            raise ParseError(f"a state of {self.last_variable.name} is empty" if is_state else "a name is empty")
        self.position = label.end
        if is_state:
            return Token("STATE", label.text)
        self.last_variable = Variable(label.text, self.vocabulary(label.text))
        return Token("NAME", self.last_variable)
