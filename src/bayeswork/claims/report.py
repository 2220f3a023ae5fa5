"""The results as terminal text and as JSON."""

import json
import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bayeswork.claims.results import Result
from bayeswork.claims.verdicts import AGREES, CARRIED, ERRATUM, MISMATCH, UNANSWERED, shown
from bayeswork.io.terminal import printable

STAND_IN_MEANS = "A stand-in is circular or rests on a model that is not the text's own."

_WIDTH = 100
_MOST_AGREEING_SHOWN = 12
_KINDS = {
    AGREES: "verified",
    "stand-in": "stand-in",
    UNANSWERED: "unanswered",
    CARRIED: "carried-rounding",
    ERRATUM: "errata",
    MISMATCH: "mismatched",
}


def tallies(results: Sequence[Result]) -> dict[str, str]:
    """Each source's claims, counted by kind. A stand-in never counts as verified."""
    counts: dict[str, Counter[str | None]] = defaultdict(Counter)
    for result in results:
        is_stand_in = result.claim.stand_in and result.verdict in (AGREES, UNANSWERED)
        counts[result.claim.source]["stand-in" if is_stand_in else result.verdict] += 1
    if len(counts) > 1:
        counts["All together"] = sum(counts.values(), Counter())
    return {source: ", ".join(_counted(n[k], k) for k in _KINDS if n[k]) for source, n in counts.items()}


def _counted(count: int, kind: str) -> str:
    return f"{count} {kind if count == 1 and kind == ERRATUM else _KINDS[kind]}"


def conclusion(results: Sequence[Result], problems: Sequence[str]) -> str:
    mismatches = sum(result.verdict == MISMATCH for result in results)
    found = f"{mismatches or 'no'} {'mismatches' if mismatches > 1 else 'mismatch'}"
    bad = " Others could not be checked; see the errors." if problems else ""
    return f"Checked {len(results)} {'claim' if len(results) == 1 else 'claims'}: {found}.{bad}"


def as_text(results: Sequence[Result], problems: Sequence[str], detail: bool) -> str:
    parts = [_in_detail(result) for result in results if detail]
    parts += ["\n".join(f"{printable(source)}\n  {tally}" for source, tally in tallies(results).items())]
    if errata := [r for r in results if r.verdict == ERRATUM]:
        lines = [f"{r.id}: printed {r.claim.printed}, computed {shown(r.computed)}" for r in errata]
        parts += ["\n  ".join(["Errata", *map(printable, lines)])]
    parts += ["\n".join(f"Mismatch in {printable(result.failure)}" for result in results if result.failure)]
    stand_ins = [STAND_IN_MEANS] * any(result.claim.stand_in for result in results)
    return "\n\n".join(filter(None, [*parts, "\n".join([*stand_ins, conclusion(results, problems)])]))


def _in_detail(result: Result) -> str:
    claim = result.claim
    values = {"printed": claim.printed, "computed": result.computed, "library": result.library}
    lines = [
        f"{result.id}: {result.verdict}{' (stand-in)' * claim.stand_in}",
        claim.ask,
        ", ".join(f"{name} {shown(value)}" for name, value in values.items() if value is not None),
        result.slip_text,
        claim.note,
    ]
    return "\n    ".join(map(printable, filter(None, lines)))


@dataclass(frozen=True, repr=False)
class Comparison:
    """An example's checked claims in `results`. It prints as a comparison with the slides."""

    provenance: str
    results: list[Result]

    def __repr__(self) -> str:
        lines = ["", "Against the lecture", textwrap.indent(textwrap.fill(self.provenance, _WIDTH), "  "), ""]
        for result in self.results:
            if result.verdict != AGREES or len(self.results) <= _MOST_AGREEING_SHOWN:
                lines += _against_slide(result)
        lines += [f"  {source}: {tally}." for source, tally in tallies(self.results).items()]
        return "\n".join(lines).rstrip()


def _against_slide(result: Result) -> list[str]:
    claim = result.claim
    printed = "not printed" if claim.printed is None else f"printed {claim.printed}, {result.verdict}"
    line = f"  {claim.ask}: {shown(result.computed)} ({printed}{', stand-in' * claim.stand_in})"
    cause = result.reason or (claim.note if result.verdict in (ERRATUM, CARRIED) else "")
    return [line, *textwrap.wrap(cause, _WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6)]


def as_json(results: Sequence[Result]) -> str:
    rows = [
        {
            "id": result.id,
            "printed": result.claim.printed,
            "computed": result.computed,
            "library": _finite_or_text(result.library),
            "verdict": result.verdict,
            "stand_in": result.claim.stand_in,
        }
        for result in results
    ]
    return json.dumps(rows, indent=2)


def _finite_or_text(value: object) -> object:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value  # JSON has no NaN
