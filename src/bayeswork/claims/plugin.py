"""The pytest plugin: each claim in a claims.toml or *.claims.toml is a test."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from bayeswork.claims import is_claims_file
from bayeswork.model.errors import BayesworkError, message_of

if TYPE_CHECKING:
    from bayeswork.claims.claims_file import Claim
    from bayeswork.claims.results import Checker


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "ClaimsTests | None":
    return ClaimsTests.from_parent(parent, path=file_path) if is_claims_file(file_path) else None


class ClaimsTests(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from bayeswork.claims.claims_file import Claim, read_claims
        from bayeswork.claims.results import Checker

        try:
            checker = Checker(read_claims(self.path))
        except (BayesworkError, OSError) as error:
            # A failing test, because an error in collecting would stop all the project's other tests.
            yield ClaimTest.from_parent(self, name="file", checker=None, claim=Claim("", fault=message_of(error)))
            return
        for claim in checker.file.claims:
            yield ClaimTest.from_parent(self, name=claim.id, checker=checker, claim=claim)


class ClaimTest(pytest.Item):
    def __init__(self, *, checker: "Checker | None", claim: "Claim", **arguments: Any):
        super().__init__(**arguments)
        self.checker, self.claim = checker, claim

    def runtest(self) -> None:
        from bayeswork.io.terminal import printable

        if failure := self.checker.check(self.claim).failure if self.checker else self.claim.fault:
            pytest.fail(printable(failure), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"claim {self.name}"
