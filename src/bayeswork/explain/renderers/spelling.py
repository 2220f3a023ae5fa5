"""Turning a cell into text. Each format says how it writes the pieces."""

import re
from fractions import Fraction
from numbers import Integral

from bayeswork.explain.records import Formula, Number, Sub, Sup
from bayeswork.explain.renderers.digits import Digits, is_number
from bayeswork.io.terminal import printable

_LONGEST_FRACTION = 10**30
_LONGEST_INTEGER = 10**12
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")

# X_1, Rain_t and X_{t-1} have an index; bill_length is only a name.
INDEXED = re.compile(r"\b([^\W\d_]|[A-Z][A-Za-z]+)_(?:([0-9]+|[ijknt])\b|\{([\w+-]+)\})")
# In a formula, a word is a name unless it is one of the functions.
NAME = re.compile(r"(?<![\w.])(?!(?:ln|log2?|exp|min|max|argmax|Σ|Π)(?![^\W_]))[^\W\d]\w*")


class Spelling:
    """Cells as plain text. Other formats override the pieces that they write differently."""

    def __init__(self, digits: Digits | None = None):
        self.digits = digits or Digits(4)

    def __call__(self, cell: object) -> str:
        if cell is None:
            return ""
        if isinstance(cell, str):
            return self.prose(printable(cell))
        if isinstance(cell, Formula):
            return self.formula(cell)
        return self.number(cell) if is_number(cell) else self.prose(printable(cell))

    def prose(self, text: str) -> str:
        return text

    def symbols(self, text: str) -> str:
        """The text in a formula."""
        return self.prose(text)

    def subscript(self, text: str) -> str:
        if text.isascii() and text.isdigit():
            return text.translate(_LOWERED)
        return self.word_subscript(text)

    def word_subscript(self, text: str) -> str:
        return f"_{{{text}}}" if " " in text else f"_{text}"

    def superscript(self, spelt: str) -> str:
        return f"^{spelt}"

    def fraction(self, value: Fraction) -> str:
        return str(value)

    def scientific(self, mantissa: str, exponent: int) -> str:
        return f"{mantissa}e{exponent}"

    def formula(self, formula: Formula) -> str:
        return "".join(map(self._part, formula.parts))

    def _part(self, part: str | Number | Sub | Sup) -> str:
        if isinstance(part, str):
            return self.symbols(printable(part))
        if isinstance(part, Sub):
            return self.subscript(printable(part.text))
        if isinstance(part, Sup):
            return self.superscript(self.symbols(printable(part.text)))
        return self.number(part) if is_number(part) else self.symbols(printable(part))

    def number(self, number: Number) -> str:
        if isinstance(number, float):
            return self._decimal(number)
        if isinstance(number, Integral) and abs(int(number)) < _LONGEST_INTEGER:
            return f"{number:,}"
        if not isinstance(number, Fraction):
            return self._decimal(number)
        if max(abs(number.numerator), number.denominator) >= _LONGEST_FRACTION:
            return self.prose("≈") + self._decimal(number)
        return str(number) if number.denominator == 1 else self.fraction(number)

    def _decimal(self, number: Number) -> str:
        shown = self.digits.shown(number)
        if not shown.is_finite():
            return str(float(shown))
        if -5 <= shown.adjusted() < 6:
            return f"{shown:f}"
        mantissa, _, exponent = f"{shown:e}".partition("e")
        return self.scientific(mantissa, int(exponent))


class Typesetting(Spelling):
    """What HTML and LaTeX share: an index is lowered, and a name in a formula is in italics."""

    def escaped(self, text: str) -> str:
        raise NotImplementedError

    def italic(self, name: str) -> str:
        raise NotImplementedError

    def operators(self, text: str) -> str:
        """What stands between the names in a formula."""
        return self.escaped(text)

    def lowered(self, typeset: str) -> str:
        raise NotImplementedError

    def prose(self, text: str) -> str:
        pieces, start = [], 0
        for match in INDEXED.finditer(text):
            pieces += [self.escaped(text[start : match.start()]), self.formula(Formula(match[0]))]
            start = match.end()
        return "".join([*pieces, self.escaped(text[start:])])

    def symbols(self, text: str) -> str:
        pieces, start = [], 0
        while name := NAME.search(text, start):
            pieces.append(self.operators(text[start : name.start()]))
            if indexed := INDEXED.match(text, name.start()):
                pieces += [self.italic(indexed[1]), self.subscript(indexed[2] or indexed[3])]
            else:
                pieces.append(self.italic(name[0]))
            start = (indexed or name).end()
        return "".join([*pieces, self.operators(text[start:])])

    def subscript(self, text: str) -> str:
        return self.lowered(self.symbols(text))
