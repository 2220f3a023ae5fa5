"""Comparing a computed value with what a text prints, at the precision that it prints.

Checking one claim.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

from bayeswork.check.claims import Claim, ClaimsFile
from bayeswork.check.diagnoses import candidate_slips, slips_of_the_pen
from bayeswork.check.documents.printed_values import find_last_names, find_last_numbers, read_names
from bayeswork.check.values import Computed, Values, as_computed, shown
from bayeswork.core.errors import BayesworkError, describe_error
from bayeswork.core.labels import BOOLEAN_WORDS

AGREES, CARRIED, ERRATUM, UNANSWERED, MISMATCH = "agrees", "carried-rounding", "erratum", "unanswered", "mismatch"

_CORRECT_TOLERANCE = Fraction(1, 10**6)


def judge(claim: Claim, values: Values) -> tuple[str, str]:
    """The verdict and, for a mismatch, the reason."""
    computed = shown(values.computed)
    if claim.within and not values.numbers:
        raise BayesworkError(f"within is for numbers, but the answer is {computed}")
    print_holds = claim.printed is not None and holds(claim.printed, values, claim.within)
    correct_holds = claim.correct is not None and _is_correct(claim.correct, values)
    if values.library_differs:
        return MISMATCH, f"computed {computed}, but the library gives {shown(values.library)}"
    if claim.correct is None:
        if print_holds:
            return AGREES, ""
        tolerance = f" within {claim.within:g}" if claim.within else ""
        return MISMATCH, f"printed {claim.printed}{tolerance}, computed {computed}"
    if print_holds:
        return MISMATCH, f"declared wrong, but the printed {claim.printed} agrees with {computed}"
    if not correct_holds:
        return MISMATCH, f"correct is given as {claim.correct}, computed {computed}"
    if claim.printed is None:
        return UNANSWERED, ""
    return (CARRIED if claim.cause else ERRATUM), ""


def holds(printed: str, values: Values, within: float = 0) -> bool:
    """Whether the print is right. One that is not of the value's kind is an error."""
    if values.numbers:
        numbers = values.numbers_in(printed)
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
    if values.also and values.also(tuple(names)):
        return True
    return names == values.names if isinstance(values.computed, tuple) else sorted(names) == sorted(values.names)


def _is_correct(correct: str, values: Values) -> bool:
    if not values.numbers or isinstance(values.computed, int):
        return holds(correct, values)
    given = [number.value for number in values.numbers_in(correct)]
    return len(given) == len(values.numbers) and all(
        abs(Fraction(value) - number) <= abs(number) * _CORRECT_TOLERANCE
        for number, value in zip(given, values.numbers, strict=True)
    )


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
        return f"<Result {self.id}: {self.verdict or self.reason}>"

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
    def slip_text(self) -> str:
        return f"Likely slip: {', or '.join(self.slips)}." if self.slips else ""

    @property
    def failure(self) -> str | None:
        """What is wrong and where, unless the claim is as declared."""
        if not self.reason:
            return None
        parts = [self.claim.site.place] if self.claim.site else [str(self.file.path), f"claim {self.claim.id}"]
        if self.claim.ask and (self.claim.site or self.claim.id.startswith("#")):  # there is no name to know it by
            parts.append(self.claim.ask)
        parts.append(f"{self.reason}. {self.slip_text}" if self.slips else self.reason)
        return ": ".join(parts)


def check_claim(file: ClaimsFile, claim: Claim) -> Result:
    result_id = claim.id if claim.site else f"{file.name}/{claim.id}"
    if claim.fault:
        return Result(result_id, file, claim, reason=claim.fault)
    try:
        values = file.model(claim.model).answer(claim.ask)._replace(point=file.decimal_mark)
        claim = _with_its_print(claim, values)
        verdict, reason = judge(claim, values)
        slips = _slips(file, claim, values) if verdict in (MISMATCH, ERRATUM) else []
    except (BayesworkError, OSError) as error:
        return Result(result_id, file, claim, reason=describe_error(error))
    return Result(result_id, file, claim, values, verdict, reason, tuple(slips))


def _slips(file: ClaimsFile, claim: Claim, values: Values) -> list[str]:
    """Each slip, in the working or in the digits, that gives the print."""
    if claim.printed is None or holds(claim.printed, values, claim.within):  # the mismatch lies elsewhere
        return []
    slips = []
    model = file.model(claim.model)
    for label, value in candidate_slips(model, model.ours.parse(claim.ask)):
        slipped = values._replace(computed=as_computed(value), also=None)
        if all(map(math.isfinite, slipped.numbers)) and holds(claim.printed, slipped, claim.within):
            slips.append(label)
    if len(values.numbers) == 1:
        slips += slips_of_the_pen(claim.printed, values)
    return list(dict.fromkeys(slips))


def _with_its_print(claim: Claim, values: Values) -> Claim:
    """A Markdown mark does not say where its print starts. The kind of answer does."""
    site = claim.site
    if site is None or site.is_exact:
        return claim
    lead = site.passage.text[site.span]
    if values.numbers:
        found = find_last_numbers(lead, isinstance(values.computed, list))
    else:
        is_list = isinstance(values.computed, frozenset) or len(values.names) > 1
        found = find_last_names(lead, values.known_names, is_list)
    span = slice(site.span.start + found.start, site.span.start + found.stop)
    return replace(claim, printed=" ".join(lead[found].split()), site=site._replace(span=span, is_exact=True))
