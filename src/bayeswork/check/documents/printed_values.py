"""Parsing printed values: the numbers and names in a document that claims are checked against.

A rounded number stands for an interval, so 0.25 agrees with any value from 0.245 to 0.255. Markup is replaced by
spaces rather than removed, so that every offset still refers to the original text and a value can be rewritten there.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, normalise_label
from bayeswork.core.numbers import read_decimal

# The floating-point error allowed in a computed value. More would pass wrong digits; less would fail on noise.
_RELATIVE_TOLERANCE = Fraction(1, 10**12)

# LaTeX's braces only group, so they count as white space.
_GAP = r"[\s{}]*+"
APPROXIMATELY = r"[≈≃≅∼]|\\(?:approx|simeq|sim|cong)(?![a-zA-Z])"
OPENING = r"[(\[<⟨〈]|\\langle|&lt;"
CLOSING = r"[)\]>⟩〉]|\\rangle|&gt;"
ENDING = re.compile(rf"(?:[\s{{}}.,;。]|{CLOSING})*+")

# Formatting in LaTeX, HTML and Markdown, with currency signs and quotation marks.
_MARKUP = re.compile(
    r"""
    \\(?:text(?:bf|it|rm|tt|sf|sc)?|math(?:bf|rm|it|sf|tt)|emph|bm|boldsymbol|boxed|underline|alert|mbox|ensuremath
        |hl|fbox|bf|it|em|rm|[lL]arge|small|dollar|textdollar
        |pounds|(?:text)?euro|num|SI|qty|left|right|[bB]igg?[lr]?|q?quad|displaystyle|bfseries|itshape)(?![a-zA-Z])
    | \\(?:text)?color\{[\w!]+\}
    | \\(?:begin|end)\{(?:[pb]?matrix|equation|align|aligned|gather|gathered|multline|split|eqnarray)\*?\}
    | \\\\ | \\[()\[\];:!\ $] | \\(?=[{}]) | (?<![0-9])\\, | \\,(?![0-9])
    | </?(?:b|i|u|em|strong|small|mark|span|code|td|th|br|p|li|dd|div|h[1-6])(?:[\s/][^<>]*)?> | &(?:nbsp|thinsp);
    | (?!(?<=[0-9A-Za-z)])\*[0-9(]|(?<=[^\s*>]\ )\*\ )\*  # an asterisk that does not multiply
    | [$€£¥₹`~"“”] | '' | (?<![\w\\}])_+ | _+(?![\w{])
    """,
    re.VERBOSE,
)

SUPERSCRIPTS, PLAIN_SCRIPTS = "⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "+-0123456789"
TO_SUPERSCRIPTS = str.maketrans(PLAIN_SCRIPTS, SUPERSCRIPTS)
_LATEX_SYMBOLS = {
    "times": "×",
    "cdot": "·",
    "over": "/",
    "percent": "%",
    "langle": "⟨",
    "rangle": "⟩",
    ",": " ",
    **dict.fromkeys(["approx", "simeq", "sim", "cong"], "≈"),
    **dict.fromkeys(["dots", "ldots", "cdots"], "…"),
    **dict.fromkeys(["emptyset", "varnothing"], "∅"),
}
_THIN_SPACE = r"\\,|[\u2009\u202f]"
_COMMA = r",|\{,\}"

# These patterns only locate the parts of a number. `read_decimal` converts its digits.
_NUMERAL = rf"""
    (?P<digits>\.?[0-9]++(?:(?:[.·](?!10\^|10[{SUPERSCRIPTS}])|{_COMMA}|{_THIN_SPACE})[0-9]++)*+)(?:\.(?!\.))?
    (?P<dots>{_GAP}(?:…|\.\.\.|\\[lc]?dots))?
    (?:(?:[eE]|{_GAP}(?:[×x·⋅*]|\\times|\\cdot)?{_GAP}(?<![0-9])10(?:\^{_GAP}|<sup>|(?=[{SUPERSCRIPTS}])))
        (?P<power>[+-]?[0-9]++|[{SUPERSCRIPTS}]++)(?:</sup>|\^)?)?
    (?P<percent>{_GAP}(?:\\?%|\\percent|&\#37;|&percnt;|(?:per|pour)\ ?cent|[Pp]rozent))?
"""
_TERM = re.sub(r"\?P<\w+>", "?:", _NUMERAL)  # the same without named groups, which cannot be repeated
# The words between the terms of "3 in 10" or "6 to 1". A whole number must follow, or "20 to 30%" would be a ratio.
_RATIO_WORDS = rf"""
    (?<=[0-9])(?:\s++(?:times\s++|chances?\s++)?|-)(?P<link>in|out\s+of|of|per|to)(?:\s++(?:every\s++)?|-)
    (?=[0-9]++(?:(?:\.|{_COMMA}|{_THIN_SPACE})[0-9]{{3}})*+(?![.,/eE]?[0-9]|{_GAP}(?:\\?%|per\ ?cent)))
"""
# A LaTeX fraction, a ratio such as 2/27, 1:3 or 3 in 10, a character such as ½, a power of ten, or a decimal.
NUMBER = re.compile(
    rf"""(?:(?P<sign>[+-]){_GAP})?
    (?: \\(?:[dts]?|nice)frac{_GAP}(?P<above>(?<={{)\s*{_TERM}(?=\s*}})|[0-9]){_GAP}
            (?P<below>(?<={{)\s*{_TERM}(?=\s*}})|[0-9])
      | (?P<left>{_TERM})(?:{_GAP}(?:/|\\over){_GAP}|\s+:\s+|:|{_RATIO_WORDS})(?P<right>{_TERM})
      | (?P<vulgar>[¼-¾⅐-⅞])
      | 10(?:\^{_GAP}|(?=[{SUPERSCRIPTS}]))(?P<magnitude>[+-]?[0-9]++|[{SUPERSCRIPTS}]++)
      | {_NUMERAL})""",
    re.VERBOSE,
)
_DECIMAL_POINT = re.compile(
    rf"(?P<whole>[1-9][0-9]{{0,2}}(?:(?P<group>{_COMMA}|{_THIN_SPACE})[0-9]{{3}})+|[0-9]*)"
    rf"(?:(?P<point>[.·])(?P<places>(?:[0-9]|{_THIN_SPACE})+))?"
)
_DECIMAL_COMMA = re.compile(
    rf"(?P<whole>[1-9][0-9]{{0,2}}(?:(?P<group>\.|{_THIN_SPACE})[0-9]{{3}})+|[0-9]+)"
    rf"(?:(?P<point>{_COMMA})(?P<places>(?:[0-9]|{_THIN_SPACE})+))?"
)
BETWEEN_NUMBERS = re.compile(r"(?:[\s{},;&、和]|and|und|et)++")
_BEFORE_NUMBERS = re.compile(rf"(?:[\s{{}}=]|{APPROXIMATELY}|{OPENING})*+")

BETWEEN_NAMES = re.compile(r"(?:[\s{},;、和或]|and|or|und|oder|et|ou)*+")
_LETTER = r"[0-9A-Za-zÀ-ɏͰ-ӿ]"  # only scripts that put spaces between words
_WORD = rf"-?{_LETTER}+(?:[-.'/_]{_LETTER}+)*|\S"
_NON_NAME = (
    rf"[{{}},;、和或.。∅]|{OPENING}|{CLOSING}|\\emptyset|\\varnothing"
    rf"|(?i:and|or|und|oder|et|ou|none|nothing)(?!-?{_LETTER})"
)


@dataclass(frozen=True)
class PrintedNumber:
    """A printed number, which stands for any value from `low` to `high`.

    `unit` is the place value of its last digit, or 0 for a fraction or an exact number. `parts` is its match of
    `NUMBER`. For a decimal, `digits` is the match of its whole part, decimal mark and places.
    """

    value: Fraction
    low: Fraction
    high: Fraction
    unit: Fraction
    parts: re.Match[str]
    digits: re.Match[str] | None = None

    def agrees(self, computed: float | Fraction, within: float = 0) -> bool:
        """Return whether a computed value lies in the interval, or at most `within` from the printed value."""
        exact = Fraction(computed)
        tolerance = 0 if isinstance(computed, int) else abs(self.value) * _RELATIVE_TOLERANCE  # counts are exact
        if abs(exact - self.value) <= Fraction(within) + tolerance:
            return True
        if self.parts["dots"] and abs(exact - self.value) >= self.unit - tolerance:
            return False  # 0.29… is not 0.3
        return self.low - tolerance <= exact <= self.high + tolerance


def infer_decimal_mark(printed_values: Sequence[str]) -> str | None:
    """Return the one decimal mark that the values use where it cannot be grouping digits, or else None."""
    after_zero, before_places = r"(?<![\d.,])0\{?([.,])\}?\d", r"([.,])\}?(?:\d{1,2}|\d{4,})\D*\Z"
    for pattern in (after_zero, before_places):
        if marks := {mark for printed in printed_values for mark in re.findall(pattern, printed)}:
            return marks.pop() if len(marks) == 1 else None
    return None


def read_numbers(printed: str, computed: list[float], decimal_mark: str | None) -> list[PrintedNumber]:
    """Parse the numbers in a printed value. One such as 1,024 needs `decimal_mark`, unless it is a count."""
    text = mask_markup(printed)
    numbers = _parse_numbers(text)
    if len(computed) > 1 and len(numbers) != len(computed):  # the commas may separate numbers, as in <0,1>
        numbers = _parse_numbers(re.sub(r"(?<!\{),", ";", text))
    if not numbers or (len(computed) == 1 and len(numbers) > 1):
        wanted = "a number such as 0.25, 2/27, 54% or 1.66e-7"
        if len(computed) > 1:
            wanted = "a distribution such as <0.7, 0.3>; for one number, give each variable a state, as in P(Rain=yes)"
        raise BayesworkError(f"'{printed}' is not {wanted}")
    if len(numbers) == 1 and len(computed) > 1:
        raise BayesworkError(
            f"the answer is a distribution of {len(computed)} numbers, but '{printed}' is one; "
            "print them all, or give each variable a state, as in P(Rain=yes)"
        )
    return [_choose_reading(readings, decimal_mark, isinstance(computed[0], int)) for readings in numbers]


def _choose_reading(readings: list[PrintedNumber], decimal_mark: str | None, is_count: bool) -> PrintedNumber:
    with_point, with_comma = readings[0], readings[-1]
    if decimal_mark == ",":
        return with_comma
    if decimal_mark or is_count or with_point.value == with_comma.value or "," not in with_point.parts[0]:
        return with_point
    raise BayesworkError(
        f"'{with_point.parts[0]}' may be {float(with_point.value):g} or {float(with_comma.value):g}, and no other "
        'printed value shows which; write it without the comma or, in a text, add decimal = "." or "," to one mark'
    )


def _parse_numbers(text: str) -> list[list[PrintedNumber]]:
    """Return the possible readings of every number in the text, or an empty list if it contains anything else."""
    if bool(re.search(OPENING, text)) != bool(re.search(CLOSING, text)):  # an inequality, such as "< 0.5"
        return []
    numbers = []
    separator, end = _BEFORE_NUMBERS, 0
    is_approximate = re.search(APPROXIMATELY, text) is not None
    for parts in NUMBER.finditer(text):
        readings = _interpret_number(parts, is_approximate)
        if not readings or not separator.fullmatch(text, end, parts.start()):
            return []
        numbers.append(readings)
        separator, end = BETWEEN_NUMBERS, parts.end()
    return numbers if ENDING.fullmatch(text, end) else []


def _interpret_number(parts: re.Match[str], is_approximate: bool) -> list[PrintedNumber]:
    """Return the possible values of a match. 1,024 has two: with a decimal point first, then a decimal comma."""
    if parts["digits"]:
        candidates = [_tighten_zero_or_one(number, is_approximate) for number in _parse_decimals(parts)]
    elif parts["magnitude"]:
        power = read_decimal(f"1e{_normalise_exponent(parts['magnitude'])}")
        candidates = [] if power is None else [_make_exact(Fraction(power), parts)]
    else:
        candidates = _parse_quotients(parts)
    if parts["sign"] == "-":
        return [PrintedNumber(-n.value, -n.high, -n.low, n.unit, parts, n.digits) for n in candidates]
    return candidates


def _make_exact(value: Fraction, parts: re.Match[str]) -> PrintedNumber:
    return PrintedNumber(value, value, value, Fraction(0), parts)


def _normalise_exponent(text: str | None) -> str:
    return (text or "0").translate(str.maketrans(SUPERSCRIPTS, PLAIN_SCRIPTS))


def _parse_decimals(parts: re.Match[str]) -> list[PrintedNumber]:
    candidates = []
    for convention in (_DECIMAL_POINT, _DECIMAL_COMMA):
        digits = convention.fullmatch(parts.string, *parts.span("digits"))
        if digits is None:
            continue
        whole, places = (re.sub("[^0-9]", "", digits[part] or "") for part in ("whole", "places"))
        decimal = read_decimal(f"{whole}.{places}e{_normalise_exponent(parts['power'])}")
        if decimal is None:
            continue
        scale = Fraction(1, 100) if parts["percent"] else 1
        value = Fraction(decimal) * scale
        unit = Fraction(10) ** (int(_normalise_exponent(parts["power"])) - len(places)) * scale
        low = value if parts["dots"] else value - unit / 2
        candidates.append(PrintedNumber(value, low, low + unit, unit, parts, digits))
    return candidates


def _tighten_zero_or_one(number: PrintedNumber, is_approximate: bool) -> PrintedNumber:
    """Treat a whole 0 or 1 as exact, since any probability rounds to one of them. After "≈", allow ±0.005."""
    if number.unit < 1 or number.value not in (0, 1):
        return number
    margin = Fraction(1, 200) if is_approximate else 0
    return replace(number, low=number.value - margin, high=number.value + margin, unit=Fraction(0))


def _parse_quotients(parts: re.Match[str]) -> list[PrintedNumber]:
    if parts["vulgar"]:
        return [_make_exact(Fraction(unicodedata.numeric(parts["vulgar"])).limit_denominator(10), parts)]
    numerators = _parse_terms(parts["above"] or parts["left"])
    denominators = _parse_terms(parts["below"] or parts["right"])
    if parts["link"]:  # the 1,000 in "1 in 1,000" is a whole number
        denominators = sorted(denominators, key=lambda term: term.value)[-1:]
    return [
        PrintedNumber(top.value / bottom.value, top.low / bottom.high, top.high / bottom.low, Fraction(0), parts)
        for top in numerators
        for bottom in denominators
        if bottom.value
    ]


def _parse_terms(text: str) -> list[PrintedNumber]:
    """Parse a numerator or denominator.

    Only a decimal with two or more significant digits counts as rounded; otherwise 0.1/0.2 would agree with 0.9.
    """
    parts = NUMBER.fullmatch(text.strip())
    if parts is None or not parts["digits"]:
        return []
    terms = _parse_decimals(parts)
    return [
        term if term.unit < 1 and term.value >= 10 * term.unit else _make_exact(term.value, parts) for term in terms
    ]


class PrintedName(NamedTuple):
    """A name and its span in the text. A known name has the model's spelling, and any other word is normalised."""

    name: str
    is_known: bool
    start: int
    end: int


def read_names(printed: str, known: Sequence[str]) -> list[PrintedName]:
    """Parse the names in a printed value. A known name is matched whole, even if it has spaces, commas or "or"."""
    labels = Labels(dict.fromkeys(known), "a name")
    longest_first = sorted((name for name in labels.labels if mask_markup(name).strip()), key=len, reverse=True)
    known_patterns = "".join(f"({_make_name_pattern(name)})|" for name in longest_first)
    names = []
    for word in re.finditer(f"{known_patterns}(?P<nothing>{_NON_NAME})|{_WORD}", mask_markup(printed)):
        if word["nothing"]:
            continue
        position = labels.find(word[0])  # tried first, because two names may differ in case alone
        if position is not None:
            names.append(PrintedName(labels.labels[position], True, *word.span()))
        elif word.lastindex:
            names.append(PrintedName(longest_first[word.lastindex - 1], True, *word.span()))
        else:
            names.append(PrintedName(normalise_label(word[0]), False, *word.span()))
    return names


def _make_name_pattern(name: str) -> str:
    """Return a case-insensitive pattern for a name that allows LaTeX escapes and subscripts, as in X_{1} for X1."""
    text = " ".join(mask_markup(name).split())
    pattern = ""
    for character in text:
        if pattern and character.isdigit():
            pattern += r"(?:_\{?)?"
        pattern += r"\s+" if character == " " else rf"\\?{re.escape(character)}"
        if character == "_":
            pattern += r"\{?"
    ends_a_word = rf"(?![-.'/_]?{_LETTER})" if re.match(_LETTER, text[-1]) else ""
    return f"(?i:{pattern}){ends_a_word}"


def mask_markup(text: str) -> str:
    """Replace markup with spaces, and digits and signs with ASCII ones. Every character keeps its offset."""
    return _MARKUP.sub(lambda markup: " " * len(markup[0]), "".join(map(_normalise_character, text)))


def to_plain_text(printed: str) -> str:
    r"""Write a value that is in LaTeX as it would be typeset, so that \frac{3}{10} becomes 3/10."""
    if not re.search(r"[\\{]", printed):
        return printed
    text = re.sub(r"\\[a-z]*frac\s*(\{.*?\}|\d)\s*(?=[{\d])", r"\1/", mask_markup(printed).replace("{,}", ","))
    text = re.sub(r"\^\{?([+-]?\d+)", lambda power: power[1].translate(TO_SUPERSCRIPTS), text)
    text = re.sub(r"\\([a-z]+|.)|[{}]", lambda token: _LATEX_SYMBOLS.get(token[1], token[1] or ""), text)
    return " ".join(text.split()).replace("⟨ ", "⟨").replace(" ⟩", "⟩") or printed


def _normalise_character(character: str) -> str:
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if unicodedata.east_asian_width(character) == "F":
        return unicodedata.normalize("NFKC", character)[0]
    return {"−": "-", "–": "-", "⁄": "/"}.get(character, character)
