"""Checking one claim: comparing its printed value with the computed one, at the printed precision."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

from bayeswork.check.claims import Claim, ClaimsFile, Site
from bayeswork.check.cross_check import Computed, Values, format_value, to_computed
from bayeswork.check.diagnoses import METHOD_ADVICE, diagnose_digits
from bayeswork.check.documents.extent import locate_printed_value
from bayeswork.check.documents.printed_values import read_names
from bayeswork.core.errors import BayesworkError, describe_error
from bayeswork.core.labels import BOOLEAN_WORDS
from bayeswork.core.terminal import escape_controls
from bayeswork.notation.syntax import ParsedQuestion

AGREES, CARRIED, ERRATUM, UNANSWERED, MISMATCH = "agrees", "carried-rounding", "erratum", "unanswered", "mismatch"

# The relative error allowed in the key `correct`. Less makes authors type more digits; more could pass a wrong value.
_CORRECT_TOLERANCE = Fraction(1, 10**6)


@dataclass(frozen=True, repr=False)
class Result:
    """A claim's values and verdict. One that could not be checked has no verdict, and `reason` says why."""

    id: str
    file: ClaimsFile
    claim: Claim
    values: Values | None = None
    verdict: str | None = None
    reason: str = ""
    slips: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return escape_controls(f"<Result {self.id}: {self.verdict or self.reason}>")

    @property
    def printed(self) -> str | None:
        return self.claim.printed

    @property
    def computed(self) -> Computed | None:
        return self.values.computed if self.values else None

    @property
    def library(self) -> Computed | None:
        return self.values.library if self.values else None

    @property
    def library_name(self) -> str:
        return self.values.library_name if self.values and self.library is not None else ""

    @property
    def slip_text(self) -> str:
        advice = [METHOD_ADVICE[slip] for slip in self.slips if slip in METHOD_ADVICE and self.verdict == MISMATCH]
        return " ".join([f"Likely slip: {', or '.join(self.slips)}.", *advice[:1]]) if self.slips else ""

    @property
    def failure(self) -> str | None:
        """A message that says what is wrong and where, or None if the claim passes."""
        if not self.reason:
            return None
        parts = [self.claim.site.place] if self.claim.site else [str(self.file.path), f"claim {self.claim.id}"]
        if self.claim.ask and (self.claim.site or self.claim.id.startswith("#")):  # it has no descriptive id
            parts.append(self.claim.ask)
        parts.append(f"{self.reason}. {self.slip_text}" if self.slips else self.reason)
        return ": ".join(parts)


def check_claim(file: ClaimsFile, claim: Claim) -> Result:
    result_id = claim.id if claim.site else f"{file.name}/{claim.id}"
    if claim.fault:
        return Result(result_id, file, claim, reason=claim.fault)
    try:
        values = replace(file.model(claim.model).answer(claim.ask), decimal_mark=file.decimal_mark)
        if claim.site:
            claim = _read_printed_value(claim, claim.site, values, file.model(claim.model).ours.parse(claim.ask))
        verdict, reason = _decide_verdict(claim, values)
        diagnoses = _diagnose(file, claim, values) if verdict in (MISMATCH, ERRATUM) else []
    except (BayesworkError, OSError) as error:
        return Result(result_id, file, claim, reason=describe_error(error))
    return Result(result_id, file, claim, values, verdict, reason, tuple(diagnoses))


def _read_printed_value(claim: Claim, site: Site, values: Values, question: ParsedQuestion) -> Claim:
    span = locate_printed_value(site, str(claim.printed), values, question)
    printed = claim.printed if site.is_exact or site.is_quoted else " ".join(site.passage.text[span].split())
    return replace(claim, printed=printed, site=site._replace(span=span, is_exact=True))


def _decide_verdict(claim: Claim, values: Values) -> tuple[str, str]:
    """Return the verdict and, for a mismatch, the reason."""
    computed = format_value(values.computed)
    if claim.within and not values.numbers:
        raise BayesworkError(f"within is for numbers, but the answer is {computed}")
    printed_matches = claim.printed is not None and matches_printed(claim.printed, values, claim.within)
    correct_matches = claim.correct is not None and _matches_correct(claim.correct, values)
    if values.library_differs:
        return MISMATCH, f"computed {computed}, but {values.library_name} gives {format_value(values.library)}"
    if claim.correct is None:
        if printed_matches:
            return AGREES, ""
        tolerance = f" within {claim.within:g}" if claim.within else ""
        return MISMATCH, f"printed {claim.printed}{tolerance}, computed {computed}"
    if printed_matches:
        return MISMATCH, f"declared wrong, but the printed {claim.printed} agrees with {computed}"
    if not correct_matches:
        is_rounded = matches_printed(claim.correct, values)
        advice = "; correct needs seven significant digits or a fraction" if is_rounded else ""
        return MISMATCH, f"correct is given as {claim.correct}, computed {computed}{advice}"
    if claim.printed is None:
        return UNANSWERED, ""
    return (CARRIED if claim.cause else ERRATUM), ""


def matches_printed(printed: str, values: Values, within: float = 0) -> bool:
    """Test whether a printed value is the answer. One of the wrong type, such as a name for a number, is an error."""
    if values.numbers:
        numbers = values.parse_numbers(printed)
        if len(numbers) != len(values.numbers):
            return False
        return all(number.agrees(value, within) for number, value in zip(numbers, values.numbers, strict=True))
    if printed.strip() == values.computed:
        return True
    names = [word.name for word in read_names(printed, values.known_names)]
    if isinstance(values.computed, bool):
        if len(names) != 1 or names[0] not in BOOLEAN_WORDS:
            raise BayesworkError(f"'{printed}' is not true or false; choose from {', '.join(BOOLEAN_WORDS)}")
        return BOOLEAN_WORDS[names[0]] == values.computed
    if values.is_also_right and values.is_also_right(tuple(names)):
        return True
    return names == values.names if isinstance(values.computed, tuple) else sorted(names) == sorted(values.names)


def _matches_correct(correct: str, values: Values) -> bool:
    if not values.numbers or isinstance(values.computed, int):
        return matches_printed(correct, values)
    given = [number.value for number in values.parse_numbers(correct)]
    return len(given) == len(values.numbers) and all(
        abs(Fraction(value) - number) <= abs(number) * _CORRECT_TOLERANCE
        for number, value in zip(given, values.numbers, strict=True)
    )


def _diagnose(file: ClaimsFile, claim: Claim, values: Values) -> list[str]:
    """Name each mistake, in the calculation or in copying its digits, that gives the printed value."""
    if claim.printed is None or matches_printed(claim.printed, values, claim.within):  # the mismatch lies elsewhere
        return []
    diagnoses = []
    for name, answer in file.diagnosers[file.model(claim.model)].simulate_mistakes(claim.ask):
        mistaken = replace(values, computed=to_computed(answer), is_also_right=None)
        if all(map(math.isfinite, mistaken.numbers)) and matches_printed(claim.printed, mistaken, claim.within):
            diagnoses.append(name)
    if len(values.numbers) == 1:
        diagnoses += diagnose_digits(claim.printed, values)
    return list(dict.fromkeys(diagnoses))
