"""Checking the claims of a file."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bayeswork.claims.claims_file import Claim, ClaimsFile, find_claims_files, read_claims
from bayeswork.claims.models import Subjects
from bayeswork.claims.slips import likely_slips
from bayeswork.claims.verdicts import ERRATUM, MISMATCH, judge
from bayeswork.model import notation
from bayeswork.model.errors import BayesworkError, message_of
from bayeswork.model.labels import listed


@dataclass(frozen=True)
class Result:
    """A claim's values and verdict. One that could not be checked has no verdict, and `reason` says why."""

    id: str
    file: ClaimsFile
    claim: Claim
    computed: Any = None
    library: Any = None
    verdict: str | None = None
    reason: str = ""
    slips: tuple[str, ...] = ()

    @property
    def slip_text(self) -> str:
        return f"Likely slip: {', or '.join(self.slips)}." if self.slips else ""

    @property
    def failure(self) -> str | None:
        """What is wrong and where, unless the claim is as declared."""
        reason = ". ".join(filter(None, [self.reason, self.slip_text]))
        return f"{self.file.path}: claim {self.claim.id}: {reason}" if self.reason else None


class Checker:
    """Answers the claims of one file, building each model once."""

    def __init__(self, file: ClaimsFile):
        self.file, self.subjects = file, Subjects(file)
        self.answers = cache(self._answers)

    def _answers(self, model: str) -> tuple[Any, Any]:
        """What answers questions on the model: ours, then the library's. Each loads only when a claim needs it."""
        subject = self.subjects[model]
        if subject.is_network:
            from bayeswork.claims.network_answers import NetworkAnswers
            from bayeswork.claims.pgmpy_answers import PgmpyAnswers

            return NetworkAnswers(subject), PgmpyAnswers(subject)
        from bayeswork.claims import classifier_answers as kinds

        if subject.kind == "authorship":
            return kinds.AuthorAnswers(subject), kinds.MultinomialAnswers(subject)
        return kinds.ClassifierAnswers(subject), kinds.ScikitLearnAnswers(subject)

    def check(self, claim: Claim) -> Result:
        unchecked = Result(f"{self.file.name}/{claim.id}", self.file, claim)
        if claim.fault:
            return replace(unchecked, reason=claim.fault)
        try:
            with np.errstate(all="ignore"):  # an unsmoothed count of 0 has no logarithm
                return replace(unchecked, **self._outcome(claim))
        except (BayesworkError, OSError) as error:
            return replace(unchecked, reason=message_of(error))

    def _outcome(self, claim: Claim) -> dict[str, Any]:
        question = notation.parse(claim.ask)
        if notation.is_distribution(question):
            raise BayesworkError("a claim is one value, so give each variable a state, as in P(Rain=yes)")
        ours, theirs = self.answers(claim.model)
        computed = notation.answer(question, ours.ask)
        if isinstance(computed, float) and not math.isfinite(computed):
            raise BayesworkError(f"the answer is {computed}")
        library = notation.answer(question, theirs.ask)
        verdict, reason = judge(claim, computed, library)
        slips: Iterable[str] = ()
        if verdict in (MISMATCH, ERRATUM) and claim.printed and type(computed) in (int, float):
            assert isinstance(question, notation.Call)
            slips = likely_slips(claim.printed, computed, question, ours.ask)
        return {"computed": computed, "library": library, "verdict": verdict, "reason": reason, "slips": tuple(slips)}


def check_paths(paths: Iterable[Path]) -> tuple[list[tuple[Checker, list[Result]]], list[str]]:
    """The results of each claims file in the paths, and a message for each file or claim that is bad input."""
    checked, problems = [], []
    for path in find_claims_files(paths):
        try:
            checker = Checker(read_claims(path))
        except (BayesworkError, OSError) as error:
            problems.append(message_of(error))
            continue
        results = [checker.check(claim) for claim in checker.file.claims]
        problems += _problems([result for result in results if result.verdict is None])
        checked.append((checker, [result for result in results if result.verdict]))
    uses = Counter(result.id for _, results in checked for result in results)
    for _, results in checked:  # two files may share a folder, or two folders a name
        results[:] = [r if uses[r.id] == 1 else replace(r, id=f"{r.file.path}/{r.claim.id}") for r in results]
    return checked, problems


def _problems(unchecked: list[Result]) -> list[str]:
    """One message for each cause, since a faulty model stops all of its claims."""
    ids: dict[tuple[Path, str], dict[str, None]] = {}
    for result in unchecked:
        ids.setdefault((result.file.path, result.reason), {})[result.claim.id] = None
    return [f"{path}: claim{'s' * (len(own) > 1)} {listed(own)}: {reason}" for (path, reason), own in ids.items()]
