"""LaTeX's spellings of a question, turned into the plain ones."""

import re
from html.entities import html5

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
