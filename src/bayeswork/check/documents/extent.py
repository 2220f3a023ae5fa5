"""Finding the extent of a mark's printed value in its text, by a list of what may stand around it.

An extent is certain, doubtful or refused. It is doubtful where the text may mean another value, as in "(see Table 2)".
A doubtful value passes if it is right, but is never called wrong or rewritten.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from bayeswork.check.claims import Site
from bayeswork.check.documents.marks import BLANK_LINE, HIDDEN
from bayeswork.check.documents.printed_values import (
    APPROXIMATELY,
    BETWEEN_NAMES,
    BETWEEN_NUMBERS,
    CLOSING,
    ENDING,
    NUMBER,
    OPENING,
    mask_markup,
    read_names,
)
from bayeswork.check.values import Values
from bayeswork.core.errors import BayesworkError
from bayeswork.notation.syntax import Calculation, ParsedQuestion

# Characters read on each side of a value. More would see longer formulas, but slow long paragraphs.
CONTEXT_LENGTH = 300

_QUOTE_IT = 'move the mark, or quote the value in it, as in <!--bw QUESTION; printed = "0.3"-->'
# Chinese, Japanese, Korean and Thai put no space before a number. In 百分之30, it is a numerator.
_UNSPACED = r"(?!之)[\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af]"
_WORD_END = r"(?<![\\\w])[^\W\d_]\w*+"
# What plainly states the value that follows: a line's start, a table's cell, a relation, an arrow or a colon.
_STATES = rf"""
      (?:\A|\n)[\s>\#]*+(?:(?:[-+*]|[0-9]+[.)])\s)? | [|&] | (?<![0-9]):  | :\s
    | (?<![<>!/])(?<!\\not)= | {APPROXIMATELY} | [-=]> | [←-⇿•☀-➿\U0001f300-\U0001faff]\ufe0f?
    | \\(?:to|[rR]ightarrow|[lL]ongrightarrow|mapsto|implies|equiv|doteq|colon|item|hline|therefore)
"""
_VERBS = (
    r"\b(?:is|are|was|were|be|has|have|equals?|gives?|namely|only|just|exactly|about|contains|includes|consists\ of)\s"
)
_STATEMENT = re.compile(rf"(?:{_STATES}|{_VERBS})[\s{{(\[]*\Z", re.VERBOSE | re.IGNORECASE)
# Everything that may come before a value: a statement, a word, punctuation, or a dash that does not subtract.
_LEAD = re.compile(
    rf"""(?: {_STATES} | {_UNSPACED} | {_WORD_END}\s | [.,;!?)\]}}'’]\s | (?<![0-9])[,;'‘«„] | — | --
           | (?:[^\W\d_]{{2}}|[.,:])\s+-\s )\s*\Z""",
    re.VERBOSE,
)
# A name within a sentence, an abbreviation, or a numbered part of a text.
_LABEL_WORD = re.compile(
    r"""(?: [a-z,]\ [A-Z][a-z]+ | \b(?i:table|figure|section|chapter|page|equation|step|example|exercise|theorem
                                  |line|row|column|version)s? | \b(?i:fig|eq|sec|ch|pp?|no|vol)\. )\s+\Z""",
    re.VERBOSE,
)
_AFTER_NUMBER = re.compile(r"[0-9%](?P<gap>\s+)\Z")
_OPERATOR = re.compile(r"\s*(?:[-+×·⋅÷*]|\\times|\\cdot)?\s*")
_OPERATOR_WORD = re.compile(r"(?:\b(?:ln|log|exp|sqrt|minus|plus|times|per)|[0-9]\s+(?:in|out of|x))\s+\Z")
_HEDGE = re.compile(rf"(?:[\s{{=,]|{APPROXIMATELY}|or|about|roughly|approximately|i\.e\.|that is)*")
_BRACKET = re.compile(rf"(?P<opening>{OPENING}|\{{)|{CLOSING}|\}}")
_URL = re.compile(r"(?:://|www\.)[!-~]*\Z")
_SENTENCE_END = re.compile(r"[.!?]\s+(?=[A-Z])|[。|]|\n\s*(?:[-+*]|[0-9]+[.)])\s")
_EQUATION_REST = re.compile(rf"(?:\\[a-zA-Z]+|[\W\d_])*(?:=|{APPROXIMATELY})[\s{{&]*")
_SCALE_WORD = re.compile(r"[\s{}]*(?:(?:hundred|thousand|[mb]illion|trillion|per mille|against)\b|[‰万亿億])")
_NEGATION = re.compile(r"(?:\bnot|n['’]t|\bnever)\s+\Z")
_EMPTY_SET = re.compile(r"(?:\\?\{\s*\\?\}|∅|\\emptyset|\\varnothing|\bnone|\bnothing)(?=[\s$*_.]*\Z)", re.IGNORECASE)


class Extent(NamedTuple):
    """The span of a printed value and, if the text may mean another, the reason for doubt."""

    span: slice
    doubt: str = ""


def locate_printed_value(site: Site, printed: str, values: Values, question: ParsedQuestion) -> Extent:
    """Return the extent of a mark's value in its passage. Raise BayesworkError if nothing there can be the value."""
    if site.is_quoted:
        extent = Extent(find_quotations(site, printed)[-1])
    elif site.is_exact:
        extent = Extent(site.span)
    else:
        prefix = site.passage.text[site.span]
        if values.numbers:
            local, doubt = _find_last_numbers(prefix, values, site.prose.endswith(HIDDEN, 0, site.span.start))
        else:
            is_list = isinstance(values.computed, frozenset) or len(values.names) > 1
            local, doubt = _find_last_names(prefix, values.known_names, is_list)
        span = slice(site.span.start + local.start, site.span.start + local.stop)
        extent = Extent(span, doubt and f"'{prefix[local]}' {doubt}; {_QUOTE_IT}")
    if len(values.numbers) == 1 and (doubt := _check_continuation(site, extent.span, question)):
        return Extent(extent.span, doubt)
    return extent


def find_paragraph(site: Site) -> slice:
    """Return the span of a mark's paragraph. A mark that stands alone belongs to the paragraph before it."""
    text_end = len(site.prose[: site.offset].rstrip(f"{HIDDEN} \t\r\n"))
    following = BLANK_LINE.search(site.prose, site.end)
    end = following.start() if following else len(site.prose)
    is_alone = not site.prose[site.offset : end].strip(f"{HIDDEN}{{}} \t\r\n")
    gaps = BLANK_LINE.finditer(site.prose, 0, text_end if is_alone else site.offset)
    return slice(max((gap.end() for gap in gaps), default=0), end)


def find_quotations(site: Site, quoted: str) -> list[slice]:
    """Return each place where the paragraph holds the quoted value whole, with the nearest before the mark last."""
    paragraph = find_paragraph(site)
    words = r"\s+".join(map(re.escape, quoted.split())) or "(?!)"
    before = r"(?<![0-9])(?<![0-9][.,/])(?<![0-9]\{,\})(?<![0-9][eE][-+])(?<!\.)(?<!(?<![0-9)%-])[-−])"
    after = r"(?![.,/]?[0-9]|\{,\}[0-9]|[eE][-+]?[0-9])"
    if not re.search(r"\d", quoted):
        before, after = r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9])"
    matches = re.compile(before + words + after).finditer(site.prose, paragraph.start, paragraph.stop)
    spans = [slice(*match.span()) for match in matches]
    if not spans:
        raise BayesworkError(f"the mark quotes '{quoted}', but its paragraph does not hold that text as a whole value")
    return sorted(spans, key=lambda span: (span.start < site.end, -abs(span.start - site.offset)))


def _check_continuation(site: Site, span: slice, question: ParsedQuestion) -> str:
    r"""Return a doubt if the number goes on past its span, and raise if that changes its scale, as in \bw{..}{30}\%."""
    printed = mask_markup(site.prose[span].replace(HIDDEN, ""))
    following = site.prose[span.stop : max(span.stop, site.end) + CONTEXT_LENGTH]
    if site.is_exact and not site.is_quoted:
        following = following[1:].partition(f"{HIDDEN}{{")[0]  # from the mark's closing brace to the next mark
    text = printed + mask_markup(following.replace(HIDDEN, "").split("\n\n")[0])
    own = NUMBER.search(printed)
    whole = own and NUMBER.match(text, own.start())
    if not own or not whole:
        return ""
    scale_word = _SCALE_WORD.match(text, whole.end())
    rest = " ".join(text[own.end() : (scale_word or whole).end()].split()).strip("{} ")
    if rest in ("", ".") or (whole["link"] and not own[0].isdecimal()) or _is_scaled(question):
        return ""
    doubt = (
        f"'{printed.strip()}' goes on with '{rest}'; mark the whole value, or scale the question, as in 100 * P(...)"
    )
    if scale_word or any(whole[part] and not own[part] for part in ("percent", "power")):
        raise BayesworkError(doubt)
    return doubt


def _is_scaled(question: ParsedQuestion) -> bool:
    """Test whether the question multiplies or divides by a constant, as 100 * P(A) does for a percentage."""
    if not isinstance(question, Calculation) or not set(question.signs) <= {"*", "/"}:
        return False
    return any(isinstance(operand, Fraction | int) for operand in question.operands)


def _find_last_numbers(prefix: str, values: Values, follows_comment: bool) -> Extent:
    """Find the number, or the list of numbers, that ends a Markdown mark's prefix."""
    text, is_list = mask_markup(prefix), isinstance(values.computed, list)
    matches = list(NUMBER.finditer(text))
    if not matches or not ENDING.fullmatch(text, matches[-1].end()):
        raise _make_misplaced_error(prefix, "a number")
    numbers = [matches.pop()]
    while is_list and matches and BETWEEN_NUMBERS.fullmatch(text, matches[-1].end(), numbers[0].start()):
        numbers.insert(0, matches.pop())
    first, last = numbers[0], numbers[-1]
    start, end = first.start(), last.end()
    if first["sign"] and _is_dash(prefix, text, start):
        start = len(text) - len(text[start + 1 :].lstrip())
    is_range = first["link"] == "to" and re.search(r"\b[fF]rom\s+\Z", text[:start])
    if is_range or (first["link"] in ("to", "of") and isinstance(values.computed, int)):
        return Extent(slice(first.start("right"), last.end("right")), "may be the end of a ratio")
    is_whole = all(number[0].strip("+-. ").isdecimal() for number in numbers)
    if text[end - 1] == "." and not last["dots"]:
        end -= 1
    if prefix.count("{", start, end) > prefix.count("}", start, end):  # include the brace that closes a fraction
        end = prefix.find("}", end) + 1 or end

    doubt = _check_lead(prefix, text, slice(start, end), is_whole, is_list)
    if follows_comment and _OPERATOR.fullmatch(text, 0, start) and text[:start].strip() and "\n" not in text[:start]:
        doubt = "may be part of a formula"
    if doubt is None:
        raise _make_misplaced_error(prefix, "one plain number")
    if first["link"] and (re.fullmatch("(19|20)[0-9]{2}", first["right"]) or first["left"].startswith("0")):
        doubt = "may be a value and a year, or a range"
    if not doubt and _may_be_label(prefix, text, slice(start, end), is_whole, values):
        doubt = "may be a label, a year or part of a phrase"
    if not doubt and not is_list and _has_answer_before(text[:start], values):
        doubt = "follows the answer in its sentence, and that may be the one that is meant"
    approximately = re.search(rf"(?:{APPROXIMATELY})\s*\Z", text[:start])
    return Extent(slice(approximately.start() if approximately else start, end), doubt)


def _may_be_label(prefix: str, text: str, span: slice, is_whole: bool, values: Values) -> bool:
    """Test whether a number may name something, as in "Table 2.1" or "in 2019", rather than state a value."""
    before = text[max(span.start - CONTEXT_LENGTH, 0) : span.start]
    if _LABEL_WORD.search(before):
        return not text[span].endswith("%")
    is_price = re.search(r"[$€£¥₹]\Z", prefix[: span.start]) or re.match(r"\s?[€£¥₹]", prefix[span.stop :])
    if not is_whole or is_price or _STATEMENT.search(before):
        return False
    follows_plain_word = re.search(r"(?<![\w-])(?!in\b|and\b)[a-z]+\s+\Z", before)
    return not follows_plain_word or any(abs(number) <= 1 for number in values.numbers)


def _has_answer_before(before: str, values: Values) -> bool:
    """Test whether the sentence has already given the answer, other than on one side of the same equation."""
    sentence = _SENTENCE_END.split(before)[-1]
    for number in NUMBER.finditer(sentence):
        with suppress(BayesworkError):
            is_apart = not _EQUATION_REST.fullmatch(sentence, number.end())
            if is_apart and values.parse_numbers(number[0])[0].agrees(values.numbers[0]):
                return True
    return False


def _check_lead(prefix: str, text: str, span: slice, is_whole: bool, is_list: bool) -> str | None:
    """Judge what comes before a value. Return None if it is not allowed, else any doubt."""
    openings = _find_openings(text, span)
    start = span.start
    for opening in openings:  # step out of the brackets that hold the value alone
        if not text[opening.end() : start].strip():
            start = opening.start()
    while (outside := re.search(r"[{(\[]\s*\Z", text[max(start - CONTEXT_LENGTH, 0) : start])) is not None:
        start -= len(outside[0])
    doubt = ""
    for position in [start, *(opening.start() for opening in openings)]:
        before = text[max(position - CONTEXT_LENGTH, 0) : position]
        if number := _AFTER_NUMBER.search(before):
            is_one_number = position == span.start and re.match(r"[0-9]{3}\b|[0-9]+/", text[position:])
            if is_one_number and prefix[position - 1] in " \u00a0" and len(number["gap"]) == 1:  # 1 000, or 1 3/10
                return None
            if position < span.start and not _HEDGE.fullmatch(text, position + 1, span.start):  # 0.5 (SD 0.3)
                return None
            if (
                position < span.start
                or number["gap"] == " "
                or "\\" in prefix[position - len(number["gap"]) : position]
            ):
                doubt = "follows another number"
        elif not _LEAD.search(before) or _URL.search(before):
            return "follows a formula" if is_list else None
        elif _OPERATOR_WORD.search(before):
            return (
                None
                if re.search(r"(?:[0-9]\s+(?:per|in|out of)|or minus)\s+\Z", before)
                else "may be part of a formula"
            )
    asides = [opening for opening in openings if opening[0] in "(["]
    if asides and NUMBER.search(_SENTENCE_END.split(text[: asides[-1].start()])[-1]):
        if is_whole and not is_list and asides[-1][0] == "[":
            return None
        if not is_list or is_whole:
            return "is in brackets after another number, which may be the one that is meant"
    if (
        is_whole
        and asides
        and not _HEDGE.fullmatch(text, asides[0].end(), span.start)
        and not _STATEMENT.search(text[: span.start])
    ):
        return doubt or "may be part of a reference"
    return doubt


def _find_openings(text: str, span: slice) -> list[re.Match[str]]:
    """Return the opening of each bracket that closes between the value and its mark, from the innermost."""
    n_closed = len(_BRACKET.findall(text, span.stop))
    openings: list[re.Match[str]] = []
    depth = 0
    for bracket in reversed(list(_BRACKET.finditer(text, 0, span.start))):
        if len(openings) == n_closed:
            break
        if not bracket["opening"]:
            depth += 1
        elif depth:
            depth -= 1
        else:
            openings.append(bracket)
    return openings


def _is_dash(prefix: str, text: str, start: int) -> bool:
    """Return whether an apparent sign is really a bullet, a dash or a subtraction."""
    if re.search(r"(?:[0-9)\]%/+-]|(?<![\\A-Za-z])[A-Za-z]+)\Z", text[:start]):
        return True
    return prefix[start + 1].isspace() and not re.search(rf"(?:[=$]|{APPROXIMATELY}|{OPENING})\s*\Z", prefix[:start])


def _find_last_names(prefix: str, known: Sequence[str], is_list: bool) -> Extent:
    """Find the name, or the list of names, that ends a Markdown mark's prefix."""
    if is_list and (empty := _EMPTY_SET.search(prefix)):
        return Extent(slice(*empty.span()))
    text = mask_markup(prefix)
    names = read_names(prefix, known)
    if not names or not ENDING.fullmatch(text, names[-1].end):
        raise _make_misplaced_error(prefix, "a name")
    last = first = names.pop()
    while names and names[-1].is_known and BETWEEN_NAMES.fullmatch(text, names[-1].end, first.start):
        if not is_list:
            return Extent(slice(last.start, last.end), "follows another name")
        first = names.pop()
    span, before = slice(first.start, last.end), text[: first.start]
    if _NEGATION.search(before):
        raise _make_misplaced_error(prefix, "the answer itself")
    if not last.is_known:
        return Extent(span, "is not one of the possible answers")
    is_opened = _STATEMENT.search(before) or re.search(rf"(?:{OPENING}|\{{)\s*\Z", before)
    if (is_list and not is_opened) or _check_lead(prefix, text, span, is_whole=False, is_list=False) is None:
        return Extent(span, "has no clear start, such as a colon, a brace or 'is'")
    return Extent(span)


def _make_misplaced_error(prefix: str, expected: str) -> BayesworkError:
    before = " ".join(prefix.split())[-40:]
    return BayesworkError(
        f"the mark must come straight after {expected}, but it follows {before or 'nothing'!r}; {_QUOTE_IT}"
    )
