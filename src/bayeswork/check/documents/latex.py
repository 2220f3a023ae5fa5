r"""Finding the marks in LaTeX.

A scanner of our own, because what is commented out depends on \iffalse, \url and \endinput, which a parser of
LaTeX's groups does not know, and because nothing else in a chapter should have to parse.
"""

import re
from collections.abc import Iterator

from bayeswork.check.documents.marks import ClaimMark, FaultyMark, InputMark, Mark, ModelMark

_VERBATIM = r"[BL]?[vV]erbatim|lstlisting|minted|comment|filecontents|tcblisting|Sinput|Soutput"
_INLINE_CODE = r"(?:lstinline(?:\[[^\[\]\n]*\])?|mint(?:inline)?(?:\[[^\[\]\n]*\])?\{\w+\})"
_TOKEN = re.compile(
    rf"""
      %[^\n]*
    | \\begin\s*\{{(?P<environment>(?:{_VERBATIM})\*?)\}}(?s:.*?)(?:\\end\s*\{{(?P=environment)\}}|(?P<unended>\Z))
    | \\(?:url|href|path|{_INLINE_CODE})\{{(?:[^{{}}\n]|\{{[^{{}}\n]*\}})*+\}}
    | \\(?:[vV]erb\*?+|{_INLINE_CODE})(?P<fence>[^a-zA-Z\s])[^\n]*?(?P=fence)
    | \\let\s*\\[a-zA-Z@]+\s*+=?\s*+\\[a-zA-Z@]+
    | \\(?:[gex]?def|newif|(?:re)?newcommand|providecommand|Declare[a-zA-Z]+|[a-zA-Z]+DocumentCommand)
        \*?\s*+\{{?\s*+\\[a-zA-Z@]+
    | \\(?P<begin>begin\s*\{{document\}})
    | (?m:^)[ \t]*+\\(?P<end>end\s*\{{document\}}|endinput)  # within a line, it may be part of a definition
    | \\(?P<command>[a-zA-Z]+)
    | \\.
    """,
    re.VERBOSE,
)
_COMMENT = r"%[^\n]*\n?[ \t]*"
_GROUP_START = re.compile(rf"(?:\s|{_COMMENT})*+\{{")
_IN_GROUP = re.compile(rf"(?P<mark>\\bw(?:model)?\b)|\\.|{_COMMENT}|[{{}}]")
_FILE = re.compile(r"\*?\s*\{(?P<first>[^{}]*)\}(?:\{(?P<second>[^{}]*)\})?|[ \t]+(?P<bare>[^\s{}%\\]+)")
_INPUTS = ("input", "include", "subfile")
_IMPORTS = ("import", "subimport", "inputfrom", "subinputfrom", "includefrom", "subincludefrom")
_UNREADABLE = "must be followed by {}; check its braces, and write a percent sign as \\%"


def latex_marks(text: str) -> Iterator[Mark]:
    """The marks that TeX would reach, in order."""
    tokens = list(_live_tokens(text))
    body = next((token.start() for token in tokens if token["begin"]), 0)
    for token in tokens:
        command = token["command"]
        if command == "bw":
            yield _claim(text, token)
        elif command == "bwmodel":
            yield _model(text, token)
        elif command in _INPUTS + _IMPORTS:
            yield from _input(text, token, is_required=token.start() >= body)
        elif token["unended"] is not None:
            yield FaultyMark(token.start(), f"this {token['environment']} never ends, so the rest cannot be read")
        elif command == "iffalse":
            yield FaultyMark(token.start(), "this \\iffalse has no \\fi, so the rest cannot be read")


def _live_tokens(text: str) -> Iterator[re.Match[str]]:
    """The tokens outside \\iffalse, and last any \\iffalse that is left open."""
    opened: list[re.Match[str]] = []  # an \iffalse, and the conditionals inside it
    for token in _TOKEN.finditer(text):
        command = token["command"] or ""
        if command == "iffalse" or (opened and _is_conditional(token)):
            opened.append(token)
        elif opened:
            if command == "fi" or (command == "else" and len(opened) == 1):
                opened.pop()
        elif token["end"]:
            return
        else:
            yield token
    yield from opened[:1]


def _is_conditional(token: re.Match[str]) -> bool:
    """Whether a \\fi will close it. \\iff is a symbol, and \\ifthenelse and its like take groups."""
    command = token["command"] or ""
    return command.startswith("if") and command != "iff" and not token.string.startswith("{", token.end())


def _claim(text: str, token: re.Match[str]) -> Mark:
    question = _group(text, token.end())
    printed = question and _group(text, question.stop + 1)
    if not question or not printed:
        return FaultyMark(token.start(), "\\bw " + _UNREADABLE.format("{question}{print}"))
    return ClaimMark(token.start(), _as_typed(text[question]), printed, is_exact=True)


def _model(text: str, token: re.Match[str]) -> Mark:
    keys = _group(text, token.end())
    if not keys:
        return FaultyMark(token.start(), "\\bwmodel " + _UNREADABLE.format("{keys}"), is_model=True)
    return ModelMark(token.start(), _as_typed(text[keys]))


def _input(text: str, token: re.Match[str], is_required: bool) -> Iterator[Mark]:
    file = _FILE.match(text, token.end())
    if file is None:
        return
    name = (file["first"] or file["bare"] or "").strip(' "')
    if token["command"] in _IMPORTS:
        name = f"{name or '.'}/{file['second']}"
    if "#" not in name:  # a macro's parameter
        yield InputMark(token.start(), name, is_required)


def _group(text: str, start: int) -> slice | None:
    """Where the inside of the group at `start` is, or None if there is no whole group."""
    opening = _GROUP_START.match(text, start)
    if opening is None:
        return None
    depth = 1
    for token in _IN_GROUP.finditer(text, opening.end()):
        if token["mark"]:  # marks do not nest
            break
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return slice(opening.end(), token.start())
    return None


def _as_typed(argument: str) -> str:
    """The argument without its comments, and without the backslashes that LaTeX wants before %, _, # and &."""
    return re.sub(rf"\\([%_#&])|(\\.)|{_COMMENT}", r"\1\2", argument)
