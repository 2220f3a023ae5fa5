r"""A scanner for the \bw, \bwmodel and \input marks in LaTeX.

A general LaTeX parser would not do. It does not know what \iffalse, \url and \endinput comment out, and it would
require the rest of a chapter to parse.
"""

import re
from collections.abc import Iterator

from bayeswork.check.documents.marks import (
    ClaimMark,
    InputMark,
    InvalidMark,
    Mark,
    ModelMark,
    Scan,
    SkippedMark,
    hide_spans,
)

_VERBATIM = r"[BL]?[vV]erbatim|lstlisting|minted|comment|filecontents|tcblisting|Sinput|Soutput"
_INLINE_CODE = r"(?:lstinline(?:\[[^\[\]\n]*\])?|mint(?:inline)?(?:\[[^\[\]\n]*\])?\{\w+\})"
# Comments, verbatim text, URLs and the names of macros being defined are matched first, so that they are skipped.
_TOKEN = re.compile(
    rf"""
      (?P<comment>%[^\n]*)
    | (?m:^)<<[^\n]*>>=(?s:.*?)\n@  # a chunk of R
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
_MARK = re.compile(r"(?<!\\def)(?<!command)\\bw(?:model)?\s*[{%]")
_COMMENT = r"%[^\n]*\n?[ \t]*"
_GROUP_START = re.compile(rf"(?:\s|{_COMMENT})*+\{{")
_GROUP_TOKEN = re.compile(rf"(?P<mark>\\bw(?:model)?\b)|\\.|{_COMMENT}|[{{}}]")
_FILE_ARGUMENT = re.compile(r"\*?\s*\{(?P<first>[^{}]*)\}(?:\s*\{(?P<second>[^{}]*)\})?|[ \t]+(?P<bare>[^\s{}%\\]+)")
_INPUT_COMMANDS = ("input", "include", "InputIfFileExists", "SweaveInput", "subfile", "subfileinclude")
_IMPORT_COMMANDS = ("import", "subimport", "inputfrom", "subinputfrom", "includefrom", "subincludefrom")
_MISSING_ARGUMENTS = "must be followed by {}; check its braces, and write a percent sign as \\%"


def scan_latex(text: str) -> Scan:
    """Find the marks that TeX would reach, and those that it would skip."""
    tokens = list(_scan_active_tokens(text))
    marks = list(_parse_marks(text, tokens))
    reached = {mark.offset for mark in marks}
    marks += [SkippedMark(mark.start()) for mark in _MARK.finditer(text) if mark.start() not in reached]
    comments = [token.span() for token in tokens if token["comment"]]
    questions = [(mark.offset, mark.printed.start - 1) for mark in marks if isinstance(mark, ClaimMark)]
    return Scan(marks, hide_spans(text, comments + questions))


def _parse_marks(text: str, tokens: list[re.Match[str]]) -> Iterator[Mark]:
    body_start = next((token.start() for token in tokens if token["begin"]), 0)
    for token in tokens:
        command = token["command"]
        if command == "bw":
            yield _parse_claim(text, token)
        elif command == "bwmodel":
            yield _parse_model(text, token)
        elif command in _INPUT_COMMANDS + _IMPORT_COMMANDS:
            yield from _parse_input(text, token, token.start() >= body_start and command != "InputIfFileExists")
        elif token["unended"] is not None:
            yield InvalidMark(token.start(), f"this {token['environment']} never ends, so the rest cannot be read")
        elif command == "iffalse":
            yield InvalidMark(token.start(), "this \\iffalse has no \\fi, so the rest cannot be read")


def _scan_active_tokens(text: str) -> Iterator[re.Match[str]]:
    r"""Yield the tokens outside \iffalse blocks, and finally any \iffalse that is never closed."""
    conditionals: list[re.Match[str]] = []  # an \iffalse, and the conditionals inside it
    for token in _TOKEN.finditer(text):
        command = token["command"] or ""
        if command == "iffalse" or (conditionals and _is_conditional(token)):
            conditionals.append(token)
        elif conditionals:
            if command == "fi" or (command == "else" and len(conditionals) == 1):
                conditionals.pop()
        elif token["end"]:
            return
        else:
            yield token
    yield from conditionals[:1]


def _is_conditional(token: re.Match[str]) -> bool:
    r"""Return whether the command is closed by \fi. \iff is a symbol, and \ifthenelse and its like take groups."""
    command = token["command"] or ""
    return command.startswith("if") and command != "iff" and not token.string.startswith("{", token.end())


def _parse_claim(text: str, token: re.Match[str]) -> Mark:
    question = _find_group(text, token.end())
    printed = question and _find_group(text, question.stop + 1)
    if not question or not printed:
        return InvalidMark(token.start(), "\\bw " + _MISSING_ARGUMENTS.format("{question}{value}"))
    return ClaimMark(token.start(), printed.stop + 1, _unescape_argument(text[question]), printed, is_exact=True)


def _parse_model(text: str, token: re.Match[str]) -> Mark:
    keys = _find_group(text, token.end())
    if not keys:
        return InvalidMark(token.start(), "\\bwmodel " + _MISSING_ARGUMENTS.format("{keys}"), is_model=True)
    return ModelMark(token.start(), _unescape_argument(text[keys]))


def _parse_input(text: str, token: re.Match[str], is_required: bool) -> Iterator[Mark]:
    file = _FILE_ARGUMENT.match(text, token.end())
    if file is None:
        return
    name = (file["first"] or file["bare"] or "").strip(' "')
    folder = None
    if token["command"] in _IMPORT_COMMANDS:
        folder, name = name, (file["second"] or "").strip(' "')
    elif token["command"].startswith("subfile"):
        folder, _, name = name.rpartition("/")
    if "#" not in f"{folder}{name}":  # a name with a macro's parameter cannot be resolved
        yield InputMark(token.start(), name, is_required, folder)


def _find_group(text: str, start: int) -> slice | None:
    """Return the span inside the brace group at `start`, or None if there is no complete group."""
    opening = _GROUP_START.match(text, start)
    if opening is None:
        return None
    depth = 1
    for token in _GROUP_TOKEN.finditer(text, opening.end()):
        if token["mark"]:  # marks do not nest
            break
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return slice(opening.end(), token.start())
    return None


def _unescape_argument(argument: str) -> str:
    """Remove an argument's comments, and the backslashes that LaTeX requires before %, _, # and &."""
    return re.sub(rf"\\([%_#&])|(\\.)|{_COMMENT}", r"\1\2", argument)
