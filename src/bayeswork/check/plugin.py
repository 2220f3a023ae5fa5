"""The pytest plugin, which makes a test of each claim in a claims file or a document.

pytest loads it in every project, so the checker and its libraries are imported only once there are claims to check.
"""

import os
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from bayeswork.check.file_types import has_our_keys, is_named_as_claims, may_have_marks, may_input_others
from bayeswork.core.errors import BayesworkError, describe_error
from bayeswork.core.terminal import escape_controls

if TYPE_CHECKING:
    from bayeswork.check.claims import Claim, ClaimsFile

_SKIPPED = pytest.StashKey[dict[Hashable, str]]()  # the place of each mark in code or a comment


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "ClaimsTests | None":
    if is_named_as_claims(file_path):
        is_ours = has_our_keys(file_path)
    else:  # a book's main file may have no marks of its own
        is_ours = may_have_marks(file_path) or (parent.session.isinitpath(file_path) and may_input_others(file_path))
    return ClaimsTests.from_parent(parent, path=file_path) if is_ours else None


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if places := config.stash.get(_SKIPPED, None):
        from bayeswork.check.report import describe_skipped

        terminalreporter.write_line(escape_controls(f"bayeswork: {describe_skipped(list(places.values()))}"))


class ClaimsTests(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from bayeswork.check.checking import open_claims

        try:
            # The nearest path that pytest was given is this file, or the folder in which it was found.
            given = next(filter(self.session.isinitpath, [self.path, *self.path.parents]), self.config.rootpath)
            file = open_claims(self.path, None if given == self.path else given)
        except (BayesworkError, OSError) as error:
            # Report it as a failing test: a collection error would stop the project's other tests.
            yield UnreadableFile.from_parent(self, name="file", message=describe_error(error))
            return
        self.config.stash.setdefault(_SKIPPED, {}).update({site.identity: site.place for site in file.skipped})
        for claim in file.claims:
            name = claim.id.removeprefix(f"{self.path}:").removeprefix(f"{self.path.parent}{os.sep}")
            yield ClaimTest.from_parent(self, name=name, file=file, claim=claim)


class UnreadableFile(pytest.Item):
    def __init__(self, *, message: str, **options: Any):
        super().__init__(**options)
        self.message = message

    def runtest(self) -> None:
        pytest.fail(escape_controls(self.message), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, "claims"


class ClaimTest(pytest.Item):
    def __init__(self, *, file: "ClaimsFile", claim: "Claim", **options: Any):
        super().__init__(**options)
        self.file, self.claim = file, claim

    def runtest(self) -> None:
        from bayeswork.check.verdicts import check_claim

        if failure := check_claim(self.file, self.claim).failure:
            pytest.fail(escape_controls(failure), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"claim {self.name}"
