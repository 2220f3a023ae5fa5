"""The results of a check as a self-contained HTML page: what is wrong, a key, and every claim's worked solution."""

import math
import re
from collections import Counter
from fractions import Fraction
from importlib.metadata import version
from typing import NamedTuple

from bayeswork.check.checking import DATASETS
from bayeswork.check.claims import DEFAULT_MODEL, ClaimsFile
from bayeswork.check.cross_check import CrossCheck, format_value
from bayeswork.check.documents.corrections import apply_edits, correct_value
from bayeswork.check.documents.printed_values import PrintedNumber, to_plain_text
from bayeswork.check.report import Report, describe_counts, describe_skipped, get_category
from bayeswork.check.verdicts import AGREES, CARRIED, ERRATUM, MISMATCH, Result
from bayeswork.core.errors import BayesworkError, describe_error
from bayeswork.core.labels import pluralise
from bayeswork.render.html import render
from bayeswork.render.working import Working

_WRONG = (MISMATCH, ERRATUM, CARRIED)
_MAX_DIGITS = 12  # more would follow a longer printed value, but show floating-point error
_MAX_SETTING_LENGTH = 100  # a longer value of a model's key is elided; more would spell out whole tables


class _Row(NamedTuple):
    """A claim on the page. `working` is its worked solution as HTML, or else `remark` says why it has none."""

    result: Result
    anchor: str
    question: str
    category: str
    model: str
    printed: str
    computed: str
    causes: list[str]
    working: str
    remark: str


class _Article(NamedTuple):
    """A file on the page. `models` maps a label to the model's keys, and `pictures` an SVG to its models' labels."""

    file: ClaimsFile
    anchor: str
    rows: list[_Row]
    counts: list[str]
    models: dict[str, str]
    pictures: dict[str, list[str]]
    remarks: list[str]


def render_page(report: Report) -> str:
    """Return the page. Each claim that is wrong is listed at the top, with a link to its worked solution."""
    articles = [
        _build_article(file, [result for result in report.results if result.file is file], f"file-{number}")
        for number, file in enumerate(report.files, 1)
    ]
    libraries = Counter(result.library_name for result in report.results if result.library_name)
    return render(
        "check/report.html",
        title=_state_conclusion(report),
        report=report,
        articles=articles,
        rows=[row for article in articles for row in article.rows],
        sources=list(dict.fromkeys(result.claim.source for result in report.results)),
        source_noun="lecture" if all(file.path.is_relative_to(DATASETS) for file in report.files) else "source",
        names_sources=any(result.claim.source != result.file.name for result in report.results),
        counts=Counter(map(get_category, report.results)),
        libraries={f"{name} {version(name)}": count for name, count in libraries.most_common()},
        skipped=describe_skipped(report.skipped) if report.skipped else "",
        wrong=_WRONG,
        format_value=format_value,
    )


def _state_conclusion(report: Report) -> str:
    results, claims = report.results, pluralise(len(report.results), "claim")
    if not results:
        return "No claim could be checked"
    if found := describe_counts(results, [MISMATCH, ERRATUM]):
        conclusion = f"{' and '.join(found)} in {claims}"
    elif any(result.verdict == CARRIED for result in results):
        conclusion = f"Only rounding is wrong in {claims}"
    elif len(results) > 1 and all(get_category(result) == AGREES for result in results):
        conclusion = f"All {claims} agree"
    else:
        conclusion = f"No mismatch in {claims}"
    return f"{conclusion}; others could not be checked" if report.problems else conclusion


def _build_article(file: ClaimsFile, results: list[Result], anchor: str) -> _Article:
    rows = [_build_row(result, f"{anchor}-claim-{number}") for number, result in enumerate(results, 1)]
    article = _Article(file, anchor, rows, describe_counts(results), {}, {}, [])
    for name, model in file.models.items():
        label = _label_model(file, name)
        if model.spec.keys != {"network": label}:
            article.models[label] = ", ".join(_format_setting(key, value) for key, value in model.spec.keys.items())
        try:
            if (network := model.spec.network_to_draw) is not None:
                article.pictures.setdefault(network.draw().to_svg(), []).append(label)
        except (BayesworkError, OSError) as error:
            article.remarks.append(f"The model {label} is not drawn: {describe_error(error)}")
    return article


def _label_model(file: ClaimsFile, name: str) -> str:
    """Name a model by its file. Where it has none or shares it, the model's own name or line tells it apart."""

    def get_path(model: CrossCheck) -> str | None:
        keys = model.spec.keys
        return next((keys[key] for key in ("network", "data") if isinstance(keys.get(key), str)), None)

    if (path := get_path(file.model(name))) is None:
        return name
    is_shared = list(map(get_path, file.models.values())).count(path) > 1
    return f"{path} ({name})" if is_shared and name != DEFAULT_MODEL else path


def _format_setting(key: str, value: object) -> str:
    text = str(value).replace("'", "")
    return f"{key} = {text if len(text) <= _MAX_SETTING_LENGTH else '…'}"


def _build_row(result: Result, anchor: str) -> _Row:
    claim, digits, working, remark = result.claim, _count_digits(result), "", ""
    question = re.sub(r"\\mid\b", "|", claim.ask)
    try:
        solution = result.file.model(claim.model).explain(question)
        solution.digits, solution.picture = digits, None  # the file's pictures are above its claims
        working = solution.to_html(standalone=False)
    except BayesworkError as error:
        remark = f"There is no worked solution: {error}"
    category, model, causes = get_category(result), _label_model(result.file, claim.model), _list_causes(result)
    printed, computed = to_plain_text(claim.printed or "–"), _format_computed(result, digits)
    return _Row(result, anchor, question, category, model, printed, computed, causes, working, remark)


def _read_printed_numbers(result: Result) -> list[tuple[PrintedNumber, float]]:
    """Pair each printed number with the computed one."""
    if not (result.values and result.values.numbers and result.printed):
        return []
    return list(zip(result.values.parse_numbers(result.printed), result.values.numbers, strict=False))


def _count_digits(result: Result) -> int:
    """Count the significant digits down to the last printed place, or to a fraction's error; one more if wrong."""
    digits, is_wrong = [Working.digits], result.verdict in _WRONG
    for printed, computed in _read_printed_numbers(result):
        place = printed.unit or is_wrong * (printed.value - Fraction(computed))
        if place and computed:
            digits.append(_find_exponent(Fraction(computed)) - _find_exponent(place) + 1 + is_wrong)
    return min(max(digits), _MAX_DIGITS)


def _find_exponent(number: Fraction) -> int:
    """Return the power of ten of the first digit, even of a printed number that no float can hold."""
    return math.floor(math.log10(abs(number.numerator)) - math.log10(number.denominator) + 1e-12)


def _format_computed(result: Result, digits: int) -> str:
    """Write the computed value to these digits, and like the printed one: as a percentage, a fraction, or yes or no."""
    printed, numbers = result.printed or "", [number for number, _ in _read_printed_numbers(result)]
    scale, unit = (100, "%") if any(number.parts["percent"] for number in numbers) else (1, "")

    def format_number(number: float) -> str:
        whole_digits = min(len(f"{abs(number * scale):.0f}"), _MAX_DIGITS)
        return f"{number * scale:.{max(digits, whole_digits)}g}{unit}".replace("e-0", "e-")

    match result.computed:
        case bool(is_true) if to_plain_text(printed).lower() in ("yes", "no"):
            return "yes" if is_true else "no"
        case list(distribution):
            return f"⟨{', '.join(map(format_number, distribution))}⟩"
        case float(number):
            is_fraction = numbers and not numbers[0].digits
            if is_fraction and result.values and (edits := correct_value(printed, result.values, in_latex=False)):
                return f"{to_plain_text(apply_edits(printed, edits))} = {format_number(number)}"
            return format_number(number)
    return format_value(result.computed)


def _list_causes(result: Result) -> list[str]:
    """Say why a value is wrong. For a declared error, the claim's own note comes before any diagnosis of ours."""
    claim = result.claim
    if result.verdict == MISMATCH:
        is_plain = claim.correct is None and not (result.values and result.values.library_differs)
        causes = [] if is_plain else [f"{result.reason[0].upper()}{result.reason[1:]}."]
        return [text for text in (*causes, result.slip_text) if text] or ["No common mistake gives the printed value."]
    default = "An earlier value was rounded." if claim.cause else "No cause is given."
    return [claim.note or result.slip_text or default] if result.verdict in _WRONG else []
