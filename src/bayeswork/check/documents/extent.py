r"""Finding where a claim's printed value starts and ends in a document.

A mark is the annotation that declares a claim, and a `Site` is its location. LaTeX's `\bw{QUESTION}{0.3}` encloses the
value. Markdown's `0.3<!--bw QUESTION-->` only follows it, so the value is sought at the end of the mark's prefix: the
text before it. A mark may instead quote its value, which is then sought in its paragraph.

A value found in a prefix is accepted only after a known kind of predecessor, such as a word or an equals sign. Where
the text may mean another value, as in "(see Table 2)", the mark is an error, whether or not the value is right.

A site's `prose` is its text with questions and comments overwritten by HIDDEN. Like `mask_markup`, that keeps offsets.
"""

import math
import re
from contextlib import suppress
from fractions import Fraction

from bayeswork.check.claims import Site
from bayeswork.check.cross_check import Values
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
from bayeswork.check.documents.sentences import (
    ARROW,
    CONTEXT_LENGTH,
    EQUALS,
    cut_sentence,
    find_numbers,
    find_relation,
    is_equated,
    is_stated,
)
from bayeswork.core.errors import BayesworkError
from bayeswork.notation.syntax import Calculation, ParsedQuestion

_QUOTE_IT = 'move the mark, or quote the value in it, as in <!--bw QUESTION; printed = "0.3"-->'
# Thai, Chinese, Japanese and Korean put no space before a number.
_UNSPACED = r"[\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af]"
# All that may come before a value: the start of a line or cell, a relation, a word, punctuation, or a dash.
_PREDECESSOR = re.compile(
    rf"""(?: (?:\A|\n)[\s>\#]*+(?:[-+*]\s)? | [|&•☀-➿\U0001f300-\U0001faff\ufe0f] | {EQUALS} | {ARROW}
           | \\(?:equiv|doteq|colon|item|hline) | {_UNSPACED} | (?<![\\\w])\w++\s | [.,:;!?%)\]}}'’]\s
           | (?<![0-9])[,:;'‘«„] | — | -- | (?:[^\W\d_]{{2}}|[.,:])\s+-\s )\s*\Z""",
    re.VERBOSE,
)
# A word that changes the number after it, such as ln or minus, or a URL that the number is part of.
_OPERATOR_OR_URL = re.compile(
    r"(?:\b(?:ln|log|exp|sqrt|minus|negative|(?<!au )moins|per)|分之|负)\s*\Z"
    r"|(?:://|www\.)[!-~]*\Z"
)
_SCALE_WORD = re.compile(
    r"[\s{}]*(?:(?:hundred|thousand|tausend|(?:[mb]|tr)illi(?:on|ard)\w*|mio|mrd"
    r"|(?:per |pro)?mille|against)\b|[‰万亿億])",
    re.IGNORECASE,
)
# A number that could label a table or a section: 2 and 2.1, but not 0.3 or 30%.
_LABEL_SHAPE = re.compile(r"[0-9]+\.?|[1-9][0-9]*(?:\.[0-9]+)+\.?")
# Text after which such a number may be an amount instead, such as a preposition or a lower-case word.
_AMOUNT_PREDECESSOR = re.compile(
    rf"(?:\b(?P<preposition>to|at|of|about|auf|von|à|de)\s|(?:\b[a-zß-ÿ]+|,)\s|(?![表图第式例]){_UNSPACED})\s*\Z"
)
_YEAR = re.compile(r"(?!2000)(?:19|20)[0-9]{2}\.?")
_BRACKET = re.compile(rf"(?P<opening>{OPENING}|\{{)|{CLOSING}|\}}")
_NEGATION = re.compile(r"(?:\b(?:not|never|nicht|pas)|n['’]t|不是?)\s*\Z")
_EMPTY_SET = re.compile(r"(?:\\?\{\s*\\?\}|∅|\\emptyset|\\varnothing|\bnone|\bnothing)(?=[\s$*_.]*\Z)", re.IGNORECASE)


def locate_printed_value(site: Site, printed: str, values: Values, question: ParsedQuestion) -> slice:
    """Return the span of a mark's value in its passage. Raise BayesworkError unless it is certain."""
    if site.is_quoted:
        span = find_quotations(site, printed)[-1]
    elif site.is_exact:
        span = site.span
    else:
        local = _find_last_numbers(site, values) if values.numbers else _find_last_names(site, values)
        span = slice(site.span.start + local.start, site.span.start + local.stop)
    if len(values.numbers) == 1:
        _check_whole(site, span, values.numbers[0], _is_scaled(question))
        if not site.is_quoted:
            _check_relation(site, span, values)
    return span


def _check_relation(site: Site, span: slice, values: Values) -> None:
    """Raise if the text denies or bounds the number, unless it agrees with the answer and the text may be true."""
    before, after = cut_sentence(site.prose[: span.start], site.prose[span.stop :])
    relation = find_relation(before, after)
    if not relation:
        return
    printed, answer = site.passage.text[span], values.numbers[0]
    number = values.parse_numbers(printed)[0]
    side = "equal" if math.isclose(answer, number.value) else "below" if answer < number.value else "above"
    # After another number, as in "0.6 > 0.2", the relation is between the two.
    may_be_true = relation.lastgroup in (side, "loose", "trailing") or find_numbers(before)
    if not (number.agrees(answer) and may_be_true):
        raise BayesworkError(
            f"'{printed}' is a bound or is denied, so it cannot be compared with the answer, {answer:.6g}; "
            f'if it is meant as the answer, add printed = "{printed}" to its mark'
        )


def _find_paragraph(site: Site) -> slice:
    """Return the span of a mark's paragraph. A mark that stands alone belongs to the paragraph before it."""
    text_end = len(site.prose[: site.offset].rstrip(f"{HIDDEN} \t\r\n"))
    following = BLANK_LINE.search(site.prose, site.end)
    end = following.start() if following else len(site.prose)
    is_alone = not site.prose[site.offset : end].strip(f"{HIDDEN}{{}} \t\r\n")
    gaps = BLANK_LINE.finditer(site.prose, 0, text_end if is_alone else site.offset)
    return slice(max((gap.end() for gap in gaps), default=0), end)


def find_quotations(site: Site, quoted: str) -> list[slice]:
    """Return each place where the paragraph holds the quoted value whole, with the nearest before the mark last."""
    paragraph = _find_paragraph(site)
    words = r"\s+".join(map(re.escape, quoted.split())) or "(?!)"
    # The quotation must not be part of a longer number, by a digit, separator, exponent or minus sign beside it.
    before = r"(?<![0-9])(?<![0-9][.,/])(?<![0-9]\{,\})(?<![0-9][eE][-+])(?<!\.)(?<!(?<![0-9)%-])[-−])"
    after = r"(?![.,/]?[0-9]|\{,\}[0-9]|[eE][-+]?[0-9])"
    if not re.search(r"\d", quoted):
        before, after = r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9])"
    matches = re.compile(before + words + after).finditer(site.prose, paragraph.start, paragraph.stop)
    spans = [slice(*match.span()) for match in matches]
    if not spans:
        raise BayesworkError(f"the mark quotes '{quoted}', but its paragraph does not contain that as a whole value")
    return sorted(spans, key=lambda span: (span.start < site.end, -abs(span.start - site.offset)))


def _is_scaled(question: ParsedQuestion) -> bool:
    """Test whether the question multiplies or divides by a constant, as 100 * P(A) does for a percentage."""
    if not isinstance(question, Calculation) or not set(question.signs) <= {"*", "/"}:
        return False
    return any(isinstance(operand, Fraction | int) for operand in question.operands)


def _check_whole(site: Site, span: slice, answer: float, is_scaled: bool) -> None:
    r"""Raise if the number continues outside its span, as in \bw{..}{30}\% or \bw{..}{3} in 10."""
    printed = mask_markup(site.prose[span].replace(HIDDEN, ""))
    following = site.prose[span.stop : max(span.stop, site.end) + CONTEXT_LENGTH]
    if site.is_exact and not site.is_quoted:
        following = following[1:].partition(f"{HIDDEN}{{")[0]  # from the mark's closing brace to the next mark
    text = printed + mask_markup(following.replace(HIDDEN, "").split("\n\n")[0])
    marked = NUMBER.search(printed)  # the number within the span
    extended = marked and NUMBER.match(text, marked.start())  # the same number, read on past the span
    if not marked or not extended:
        return
    scale_word = _SCALE_WORD.match(text, extended.end())
    rest = " ".join(text[marked.end() : (scale_word or extended).end()].split()).strip("{} .")
    # NUMBER reads the ratio "3 in 10" as left, link and right. The 3 may be claimed alone, but not as odds or a share.
    if extended["right"] and not marked["right"]:
        is_odds = "odds" in site.passage.text[site.offset : site.end] and extended["right"].rstrip(".") != "1"
        is_share = not isinstance(answer, int) and 0 < answer <= 1 and extended["link"] != "to"
        is_truncated = marked[0].isdecimal() and (is_odds or is_share) and not _YEAR.fullmatch(extended["right"])
    else:
        is_truncated = bool(rest) and not is_scaled
    preceding = site.prose[: span.start].rstrip(f"{HIDDEN}{{$")
    omits_denominator = preceding.endswith("分之") and not is_scaled  # Chinese writes it first
    omits_sign = preceding.endswith(("-", "−")) and answer < 0 and not marked["sign"]
    if omits_denominator or omits_sign:
        raise BayesworkError(f"'{printed.strip()}' starts before its mark; mark the whole value, with its sign")
    if is_truncated:
        raise BayesworkError(
            f"'{printed.strip()}' continues with '{rest}'; "
            "mark the whole value, or scale the question, as in 100 * P(...)"
        )


def _find_last_numbers(site: Site, values: Values) -> slice:
    """Find the number, or the list of numbers, that ends a Markdown mark's prefix."""
    prefix = site.passage.text[site.span]
    text, is_list = mask_markup(prefix), isinstance(values.computed, list)
    matches = list(NUMBER.finditer(text))
    if not matches or not ENDING.fullmatch(text, matches[-1].end()):
        raise _make_misplaced_error(prefix, "a number")
    first = last = matches.pop()
    while is_list and matches and BETWEEN_NUMBERS.fullmatch(text, matches[-1].end(), first.start()):
        first = matches.pop()
    start, end = first.start(), last.end()
    follows_mark = start == 0 and site.prose.endswith(HIDDEN, 0, site.span.start)
    if first["sign"] and (follows_mark or _is_dash(prefix, text, start)):
        start = len(text) - len(text[start + 1 :].lstrip())
    is_range = first["link"] == "to" and re.search(r"\b[fF]rom\s+\Z", text[:start])
    if is_range or (first["link"] == "to" and isinstance(values.computed, int)):
        return slice(first.start("right"), end - (text[end - 1] == "."))
    if text[end - 1] == "." and not last["dots"]:
        end -= 1
    if prefix.count("{", start, end) > prefix.count("}", start, end):  # include the brace that closes a fraction
        end = prefix.find("}", end) + 1 or end
    span = slice(start, end)
    if not follows_mark and not (_has_allowed_predecessor(text, span) and _is_one_number(prefix, first, span, values)):
        raise _make_misplaced_error(prefix, "one plain number")
    if doubt := _find_doubt(site, prefix, text, span, values):
        raise _make_doubt_error(prefix[span], doubt)
    approximately = re.search(rf"(?:{APPROXIMATELY})\s*\Z", text[:start])
    return slice(approximately.start() if approximately else start, end)


def _is_one_number(prefix: str, number: re.Match[str], span: slice, values: Values) -> bool:
    """Test that a number is not the end of "1 000" or "1 3/10", nor two numbers, as "0.3 in 2020" is."""
    if re.search(r"[0-9][ \u00a0]\Z", prefix[: span.start]) and re.match(r"[0-9]{3}\b|[0-9]+/", prefix[span]):
        return False
    return not number["link"] or not (
        isinstance(values.computed, int) or number["left"].startswith(("0.", "0,")) or _YEAR.fullmatch(number["right"])
    )


def _has_allowed_predecessor(text: str, span: slice) -> bool:
    """Test what comes before a value, and before each bracket that closes between it and its mark."""
    starts = [span.start, *(opening.start() for opening in _find_openings(text, span))]
    for start, outer in zip(starts, [*starts[1:], None], strict=True):
        if outer is not None and _BRACKET.fullmatch(text[outer:start].rstrip()):  # it opens that bracket
            continue
        before = re.sub(r"(?:[{(\[]\s*)+\Z", "", text[max(start - CONTEXT_LENGTH, 0) : start])
        if not _PREDECESSOR.search(before) or _OPERATOR_OR_URL.search(before):
            return False
    return True


def _find_doubt(site: Site, prefix: str, text: str, span: slice, values: Values) -> str:
    """Return why the mark may be meant for something other than the value before it, or nothing."""
    before, after = cut_sentence(prefix[: span.start], site.prose[site.end : site.end + CONTEXT_LENGTH])
    earlier_numbers = [number[0] for number in find_numbers(before) if not is_equated(number)]
    is_bracketed = any(opening[0] in "([" for opening in _find_openings(text, span))
    if len(values.numbers) > 1:
        is_citation = all(number[0].isdecimal() for number in NUMBER.finditer(text[span]))
        is_remark = is_bracketed and earlier_numbers and not before.rstrip().endswith(("(", "["))
        return "may be a citation or a remark" if is_remark or (is_citation and not is_stated(before)) else ""
    printed, answer = values.parse_numbers(prefix[span])[0], values.numbers[0]
    has_unit = before.endswith(tuple("$€£¥₹")) or re.match(r"\s?(?:[€£¥₹]|\\?%)", prefix[span.stop :] + after)
    if _LABEL_SHAPE.fullmatch(text[span]) and not has_unit:
        if is_bracketed:
            is_amount = not earlier_numbers and is_stated(before) and not before.rstrip().endswith(("(", "["))
        elif is_stated(before):
            is_amount = True
        else:  # it must follow a preposition, count the next word or be alone, and not be a year or the 3 of "one in 3"
            predecessor = _AMOUNT_PREDECESSOR.search(mask_markup(before))
            counts_word = re.match(r"\s*[^\W\d]", after) and "." not in prefix[span.stop :]
            is_likely = (abs(answer) > 1 or printed.value in (0, 1)) and not _YEAR.fullmatch(text[span])
            has_cue = predecessor and (predecessor["preposition"] or counts_word or not earlier_numbers)
            is_amount = bool(has_cue and is_likely)
        if not is_amount:
            return "may be a label, a year or part of a phrase"
    for earlier in earlier_numbers:
        with suppress(BayesworkError):
            other = values.parse_numbers(earlier)[0]
            if other.agrees(answer) and not printed.agrees(answer):
                return f"comes after {earlier}, which is the answer and may be the value that is meant"
            is_restated = other.agrees(printed.value) or printed.agrees(other.value)
            if is_bracketed and not (is_restated or earlier.isdecimal() or f"({earlier})" in before):
                return f"is in brackets after {earlier}, which may be the value that is meant"
    return ""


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


def _find_last_names(site: Site, values: Values) -> slice:
    """Find the name, or the list of names, that ends a Markdown mark's prefix."""
    prefix = site.passage.text[site.span]
    is_list = isinstance(values.computed, frozenset) or len(values.names) > 1
    if is_list and (empty := _EMPTY_SET.search(prefix)):
        return slice(*empty.span())
    text, names = mask_markup(prefix), read_names(prefix, values.known_names)
    if not names or not ENDING.fullmatch(text, names[-1].end):
        raise _make_misplaced_error(prefix, "a name")
    last = first = names.pop()
    while names and names[-1].is_known and BETWEEN_NAMES.fullmatch(text, names[-1].end, first.start):
        first = names.pop()
    span = slice(first.start, last.end)
    before, _ = cut_sentence(prefix[: first.start])
    if _NEGATION.search(mask_markup(before)) or not _has_allowed_predecessor(text, span):
        raise _make_misplaced_error(prefix, "the answer itself")
    if not last.is_known:
        raise _make_doubt_error(prefix[last.start : last.end], "is not one of the possible answers")
    if not is_list and first != last:
        raise _make_doubt_error(prefix[last.start : last.end], "follows another name")
    if is_list and not is_stated(before) and not re.search(rf"(?:{OPENING}|\{{)\s*\Z", mask_markup(before)):
        # The list may start later, as in "Given Wet, Rain", or earlier, as in "Rain as well as Slip".
        question = site.passage.text[site.offset : site.end]
        earlier = [word for word in read_names(before, values.known_names) if word.is_known]
        if text[first.end : last.start].lstrip().startswith(",") or any(word.name not in question for word in earlier):
            raise _make_doubt_error(prefix[span], "has no clear start, such as a colon, a brace or 'is'")
    return span


def _make_misplaced_error(prefix: str, expected: str) -> BayesworkError:
    before = " ".join(prefix.split())[-40:]
    return BayesworkError(
        f"the mark must come straight after {expected}, but it follows {before or 'nothing'!r}; {_QUOTE_IT}"
    )


def _make_doubt_error(printed: str, doubt: str) -> BayesworkError:
    return BayesworkError(f"'{printed}' {doubt}; {_QUOTE_IT}")
