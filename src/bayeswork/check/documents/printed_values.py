"""Seeing through the markup around a print.

Numbers as a text prints them, and the values that each print stands for.

States, classes and variables as a text prints them.

Finding the print in the words that lead up to a Markdown mark.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, reading
from bayeswork.core.numbers import read_decimal

# Groups are only braces here, so they count as space.
GAP = r"[\s{}]*+"
APPROXIMATELY = r"[≈≃≅∼]|\\(?:approx|simeq|sim|cong)(?![a-zA-Z])"
OPENING = r"[(\[<⟨〈]|\\langle|&lt;"
CLOSING = r"[)\]>⟩〉]|\\rangle|&gt;"
ENDING = re.compile(rf"(?:[\s{{}}.,;。]|{CLOSING})*+")

_MARKUP = re.compile(
    r"""
    \\(?:text(?:bf|it|rm|tt|sf|sc)?|math(?:bf|rm|it|sf|tt)|emph|bm|boldsymbol|boxed|underline|alert|mbox|ensuremath
        |pounds|(?:text)?euro|num|SI|qty|left|right|[bB]igg?[lr]?|q?quad|displaystyle|bfseries|itshape)(?![a-zA-Z])
    | \\(?:text)?color\{[\w!]+\} | \\(?:begin|end)\{(?:[pb]?matrix|equation|align|aligned)\*?\}
    | \\\\ | \\[()\[\];:!\ $] | \\(?=[{}]) | (?<![0-9])\\, | \\,(?![0-9])
    | </?(?:b|i|u|em|strong|mark|span|code|td|th|br|p|li|div)(?:[\s/][^<>]*)?> | &(?:nbsp|thinsp);
    | [$€£¥₹*`~"“”] | '' | (?<![\w\\}])_+ | _+(?![\w{])
    """,
    re.VERBOSE,
)


def undressed(text: str) -> str:
    """The text with spaces in place of its markup, and plain digits and signs. Every character keeps its offset."""
    return _MARKUP.sub(lambda markup: " " * len(markup[0]), "".join(map(_plain, text)))


def _plain(character: str) -> str:
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if unicodedata.east_asian_width(character) == "F":
        return unicodedata.normalize("NFKC", character)[0]
    return {"−": "-", "–": "-", "⁄": "/"}.get(character, character)


SUPERSCRIPTS, PLAIN_SCRIPTS = "⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "+-0123456789"

_FLOAT_ERROR = Fraction(1, 10**12)
_THIN_SPACE = r"\\,|[\u2009\u202f]"
_COMMA = r",|\{,\}"

# These patterns only find the parts of a print. What its digits spell is for model/numbers to say.
_NUMERAL = rf"""
    (?P<digits>\.?[0-9]++(?:(?:[.·](?!10\^|10[{SUPERSCRIPTS}])|{_COMMA}|{_THIN_SPACE})[0-9]++)*+)(?:\.(?!\.))?
    (?P<dots>{GAP}(?:…|\.\.\.|\\[lc]?dots))?
    (?:(?:[eE]|{GAP}(?:[×x·⋅]|\\times|\\cdot)?{GAP}(?<![0-9])10(?:\^{GAP}|<sup>|(?=[{SUPERSCRIPTS}])))
        (?P<power>[+-]?[0-9]++|[{SUPERSCRIPTS}]++)(?:</sup>|\^)?)?
    (?P<percent>{GAP}(?:\\?%|\\percent|per\ ?cent))?
"""
_TERM = re.sub(r"\?P<\w+>", "?:", _NUMERAL)
NUMBER = re.compile(
    rf"""(?:(?P<sign>[+-]){GAP})?
    (?: \\(?:[dts]?|nice)frac{GAP}(?P<above>(?<={{)\s*{_TERM}(?=\s*}})|[0-9]){GAP}
            (?P<below>(?<={{)\s*{_TERM}(?=\s*}})|[0-9])
      | (?P<left>{_TERM})(?:{GAP}(?:/|\\over){GAP}|\s+:\s+|:)(?P<right>{_TERM})
      | (?P<vulgar>[¼-¾⅐-⅞])
      | 10(?:\^{GAP}|(?=[{SUPERSCRIPTS}]))(?P<magnitude>[+-]?[0-9]++|[{SUPERSCRIPTS}]++)
      | {_NUMERAL})""",
    re.VERBOSE,
)
_DECIMAL_POINT = re.compile(
    rf"(?P<whole>[1-9][0-9]{{0,2}}(?:(?P<group>{_COMMA}|{_THIN_SPACE})[0-9]{{3}})+|[0-9]*)"
    rf"(?:(?P<point>[.·])(?P<places>(?:[0-9]|{_THIN_SPACE})+))?"
)
_DECIMAL_COMMA = re.compile(
    rf"(?P<whole>[1-9][0-9]{{0,2}}(?:(?P<group>\.|{_THIN_SPACE})[0-9]{{3}})+|[0-9]+)"
    rf"(?P<point>{_COMMA})(?P<places>(?:[0-9]|{_THIN_SPACE})+)"
)
BETWEEN_NUMBERS = re.compile(r"(?:[\s{},;&]|and)++")
_BEFORE = re.compile(rf"(?:[\s{{}}=]|{APPROXIMATELY}|{OPENING})*+")


@dataclass(frozen=True)
class Number:
    """A printed number, which stands for any value from `low` to `high`.

    `unit` is what its last digit counts, or 0 if it has none that is rounded. `parts` and `digits` locate it in the
    print; only a decimal has `digits`.
    """

    value: Fraction
    low: Fraction
    high: Fraction
    unit: Fraction
    parts: re.Match[str]
    digits: re.Match[str] | None = None

    def agrees(self, computed: float | Fraction, within: float = 0) -> bool:
        exact = Fraction(computed)
        slack = 0 if isinstance(computed, int) else abs(self.value) * _FLOAT_ERROR  # a count has no rounding error
        if abs(exact - self.value) <= Fraction(within) + slack:
            return True
        if self.parts["dots"] and abs(exact - self.value) >= self.unit - slack:
            return False  # 0.29… is not 0.3
        return self.low - slack <= exact <= self.high + slack


def decimal_mark(prints: Iterable[str]) -> str | None:
    """The mark that all the prints put after a leading zero, where it cannot be grouping digits."""
    marks = {mark for printed in prints for mark in re.findall(r"(?<![\d.,])0\{?([.,])\}?\d", printed)}
    return marks.pop() if len(marks) == 1 else None


def read_numbers(printed: str, computed: list[float], point: str | None) -> list[Number]:
    """The numbers in a print. Whether 1,024 has decimals is settled by `point`, or else by the computed value."""
    text = undressed(printed)
    numbers = _numbers(text, computed, point)
    if len(computed) > 1 and len(numbers) != len(computed):
        numbers = _numbers(re.sub(r"(?<!\{),", ";", text), computed, point)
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
    return numbers


def _numbers(text: str, computed: list[float], point: str | None) -> list[Number]:
    """Every number in the text, or none if it holds anything else."""
    if bool(re.search(OPENING, text)) != bool(re.search(CLOSING, text)):  # as in "< 0.5"
        return []
    numbers: list[Number] = []
    gap, end = _BEFORE, 0
    is_approximate = re.search(APPROXIMATELY, text) is not None
    for position, parts in enumerate(NUMBER.finditer(text)):
        readings = _readings(parts, is_approximate)
        if not readings or not gap.fullmatch(text, end, parts.start()):
            return []
        if point:
            readings = readings[:1] if point == "." else readings[-1:]
        near = Fraction(computed[position]) if position < len(computed) else 0
        numbers.append(min(readings, key=lambda number: abs(number.value - near)))
        gap, end = BETWEEN_NUMBERS, parts.end()
    return numbers if ENDING.fullmatch(text, end) else []


def _readings(parts: re.Match[str], is_approximate: bool) -> list[Number]:
    """What the print may mean: two things where, as in 1,024, a comma may group digits, or else start the decimals."""
    if parts["digits"]:
        readings = [_as_rounded(number, is_approximate) for number in _decimals(parts)]
    elif parts["magnitude"]:
        power = read_decimal(f"1e{_power(parts['magnitude'])}")
        readings = [] if power is None else [_exactly(Fraction(power), parts)]
    else:
        readings = _quotients(parts)
    if parts["sign"] == "-":
        return [Number(-n.value, -n.high, -n.low, n.unit, parts, n.digits) for n in readings]
    return readings


def _exactly(value: Fraction, parts: re.Match[str]) -> Number:
    return Number(value, value, value, Fraction(0), parts)


def _power(text: str | None) -> str:
    return (text or "0").translate(str.maketrans(SUPERSCRIPTS, PLAIN_SCRIPTS))


def _decimals(parts: re.Match[str]) -> list[Number]:
    readings = []
    for convention in (_DECIMAL_POINT, _DECIMAL_COMMA):
        digits = convention.fullmatch(parts.string, *parts.span("digits"))
        if digits is None:
            continue
        whole, places = (re.sub("[^0-9]", "", digits[part] or "") for part in ("whole", "places"))
        decimal = read_decimal(f"{whole}.{places}e{_power(parts['power'])}")
        if decimal is None:
            continue
        scale = Fraction(1, 100) if parts["percent"] else 1
        value = Fraction(decimal) * scale
        unit = Fraction(10) ** (int(_power(parts["power"])) - len(places)) * scale
        low = value if parts["dots"] else value - unit / 2
        readings.append(Number(value, low, low + unit, unit, parts, digits))
    return readings


def _as_rounded(number: Number, is_approximate: bool) -> Number:
    """Any probability rounds to 0 or 1, so these are exact however they are spelt, and "≈ 1" is 100%."""
    if number.unit < 1 or number.value not in (0, 1):
        return number
    margin = Fraction(1, 200) if is_approximate else 0
    return Number(number.value, number.value - margin, number.value + margin, Fraction(0), number.parts, number.digits)


def _quotients(parts: re.Match[str]) -> list[Number]:
    if parts["vulgar"]:
        return [_exactly(Fraction(unicodedata.numeric(parts["vulgar"])).limit_denominator(10), parts)]
    aboves = _terms(parts["above"] or parts["left"])
    belows = _terms(parts["below"] or parts["right"])
    return [
        Number(above.value / below.value, above.low / below.high, above.high / below.low, Fraction(0), parts)
        for above in aboves
        for below in belows
        if below.value
    ]


def _terms(text: str) -> list[Number]:
    """One side of a quotient. A decimal may have been rounded, but not to one digit, or 0.1/0.2 could be 0.9."""
    parts = NUMBER.fullmatch(text.strip())
    if parts is None or not parts["digits"]:
        return []
    terms = _decimals(parts)
    return [term if term.unit < 1 and term.value >= 10 * term.unit else _exactly(term.value, parts) for term in terms]


BETWEEN_NAMES = re.compile(r"(?:[\s{},;、]|and|or)*+")

_LETTER = r"[0-9A-Za-zÀ-ɏͰ-ӿ]"  # of the scripts that put spaces between words
_WORD = rf"-?{_LETTER}+(?:[-.'/_]{_LETTER}+)*|\S"
_NO_NAME = rf"[{{}},;、.。∅]|{OPENING}|{CLOSING}|\\emptyset|\\varnothing|(?i:and|or|none|nothing)(?!-?{_LETTER})"


class PrintedName(NamedTuple):
    """A known name as the model spells it, or else how a word reads, and its place in the print."""

    name: str
    is_known: bool
    start: int
    end: int


def read_names(printed: str, known: Sequence[str]) -> list[PrintedName]:
    """The names in a print. A known one is taken whole, though it may hold spaces, commas or "or"."""
    labels = Labels(dict.fromkeys(known), "a name")
    longest_first = sorted((name for name in labels.labels if undressed(name).strip()), key=len, reverse=True)
    spellings = "".join(f"({_spelling(name)})|" for name in longest_first)
    found = []
    for word in re.finditer(f"{spellings}(?P<nothing>{_NO_NAME})|{_WORD}", undressed(printed)):
        if word["nothing"]:
            continue
        position = labels.find(word[0])  # first, because two names may differ in case alone
        if position is not None:
            found.append(PrintedName(labels.labels[position], True, *word.span()))
        elif word.lastindex:
            found.append(PrintedName(longest_first[word.lastindex - 1], True, *word.span()))
        else:
            found.append(PrintedName(reading(word[0]), False, *word.span()))
    return found


def _spelling(name: str) -> str:
    """A pattern for the name in any case, with LaTeX's escapes and subscripts: X1 may be printed as X_{1}."""
    text = " ".join(undressed(name).split())
    pattern = ""
    for character in text:
        if pattern and character.isdigit():
            pattern += r"(?:_\{?)?"
        pattern += r"\s+" if character == " " else rf"\\?{re.escape(character)}"
        if character == "_":
            pattern += r"\{?"
    ends_a_word = rf"(?![-.'/_]?{_LETTER})" if re.match(_LETTER, text[-1]) else ""
    return f"(?i:{pattern}){ends_a_word}"


# After one of these a number is a bound, an error bar or part of a formula, and not the value itself.
_PART_OF_MORE = re.compile(
    rf"""(?: [\^_/<≤≥≠±√] | [^\s>=-][ \t]*> | &[lg]t; | \}}\s*\{{
           | \\(?:[lgn]eq?|pm|ll|gg|sqrt|[dt]?frac|over|times|cdot|div|ln|log|exp)
           | [0-9)%][ {{}}]*[-+×·⋅÷] ){GAP}\Z
       | (?<![\\A-Za-z])[A-Za-z]+\Z
       | [0-9](?:[.,]|\s+(?:in|per|out\ of)\s+)?\Z""",
    re.VERBOSE,
)
_TIMES = re.compile(r"[0-9)](?:\*| \* )\Z")  # in the text as typed, since any other asterisk is emphasis
_WHOLE_PART = re.compile(r"[0-9][ \u00a0]\Z")
_NO_NAMES = re.compile(r"(?:\\?\{\s*\\?\}|∅|\\emptyset|\\varnothing|\bnone|\bnothing)(?=[\s$*_.]*\Z)", re.IGNORECASE)


def last_numbers(lead: str, is_distribution: bool) -> slice:
    """Where the last number is, or the last run of numbers."""
    text = undressed(lead)
    found = list(NUMBER.finditer(text))
    if not found or not ENDING.fullmatch(text, found[-1].end()):
        raise _unreadable(lead, "a number")
    last = first = found.pop()
    while is_distribution and found and BETWEEN_NUMBERS.fullmatch(text, found[-1].end(), first.start()):
        first = found.pop()
    start = first.start()
    if first["sign"] and _is_dash(lead, text, start):
        start = len(text) - len(text[start + 1 :].lstrip())
    if not is_distribution and _is_part_of_more(lead, text, start):
        raise _unreadable(lead, "one plain number")
    if approximately := re.search(rf"(?:{APPROXIMATELY})\s*\Z", text[:start]):
        start = approximately.start()
    end = last.end()
    if text[end - 1] == "." and not last["dots"]:
        end -= 1
    if lead.count("{", start, end) > lead.count("}", start, end):
        end = lead.find("}", end) + 1 or end
    return slice(start, end)


def _is_dash(lead: str, text: str, at: int) -> bool:
    """Whether what looks like a sign is a bullet, a dash or a subtraction."""
    if re.search(r"(?:[0-9)\]%-]|(?<![\\A-Za-z])[A-Za-z]+)\Z", text[:at]):
        return True
    return lead[at + 1].isspace() and not re.search(rf"(?:[=$]|{APPROXIMATELY}|{OPENING})\s*\Z", lead[:at])


def _is_part_of_more(lead: str, text: str, start: int) -> bool:
    is_mixed_or_spaced = _WHOLE_PART.search(lead[:start]) and re.match(r"[0-9]{3}\b|[0-9]+/", text[start:])
    return bool(is_mixed_or_spaced or _TIMES.search(lead[:start]) or _PART_OF_MORE.search(text[:start]))


def last_names(lead: str, known: Sequence[str], is_list: bool) -> slice:
    """Where the last name is, or the last run of names."""
    if is_list and (empty := _NO_NAMES.search(lead)):
        return slice(*empty.span())
    text = undressed(lead)
    found = read_names(lead, known)
    if not found or not ENDING.fullmatch(text, found[-1].end):
        raise _unreadable(lead, "a name")
    last = first = found.pop()
    while is_list and found and found[-1].is_known and BETWEEN_NAMES.fullmatch(text, found[-1].end, first.start):
        first = found.pop()
    if re.search(r"\bnot\s+\Z", text[: first.start]):
        raise _unreadable(lead, "the answer itself")
    return slice(first.start, last.end)


def _unreadable(lead: str, wanted: str) -> BayesworkError:
    before = " ".join(lead.split())[-40:]
    return BayesworkError(f"the mark must come straight after {wanted}, but it follows {before or 'nothing'!r}")
