"""Finding and opening the files that hold claims.

`bw.check`: the command in Python.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from bayeswork.check.claims import ClaimsFile, MarkIdentity, read_claims
from bayeswork.check.documents.document import read_document
from bayeswork.check.documents.fix import fix_printed_values
from bayeswork.check.file_types import is_another_tools, is_latex, is_named_as_claims, is_text, may_hold_marks
from bayeswork.check.report import Report
from bayeswork.check.verdicts import Result, check_claim
from bayeswork.core.errors import BayesworkError, describe_error
from bayeswork.core.labels import format_list

if TYPE_CHECKING:
    pass


_PACKAGE = Path(__file__).parent.parent
_CHECKOUT = _PACKAGE.parent.parent
# A wheel carries the folder inside the package; a checkout keeps it beside src.
DATASETS = _PACKAGE / "datasets" if (_PACKAGE / "datasets").is_dir() else _CHECKOUT / "datasets"

_SIGN_OF_OURS = re.compile(r"\\bwmodel\b|\\bw\s*\{\s*(?:P|\\Pr)\s*\(")


def files_in(paths: list[Path]) -> list[tuple[Path, bool]]:
    """Each file once, and whether it was named or only found in a folder."""
    named = {path.resolve() for path in paths}
    found: dict[Path, Path] = {}
    for path in paths:
        files = sorted(_files_below(path)) if path.is_dir() else [path]
        if not files:
            raise BayesworkError(f"There is no claims.toml, *.claims.toml or text with marks in {path}")
        for file in [file for file in files if not is_another_tools(file)] or files:
            found.setdefault(file.resolve(), file)
    return [(file, real in named) for real, file in found.items()]


def _files_below(folder: Path) -> Iterator[Path]:
    """The claims files, and the texts that may hold marks, in or below a folder. Hidden folders are skipped."""
    for parent, below, names in os.walk(folder):
        # An environment holds other people's claims, the lecture examples among them.
        below[:] = [name for name in below if name[0] != "." and not Path(parent, name, "pyvenv.cfg").exists()]
        paths = (Path(parent, name) for name in names)
        yield from (path for path in paths if is_named_as_claims(path) or may_hold_marks(path))


def open_claims(path: Path, *, is_named: bool) -> ClaimsFile:
    """The claims in a file. A text that was found, and not named, leaves those of its inputs to be found too."""
    if not is_text(path):
        return read_claims(path)
    file = read_document(path, with_inputs=is_named)
    if is_named or file.models or not is_latex(path):
        return file
    # Many a paper has a \bw of its own, for a bold w.
    is_ours = any(claim.site and _SIGN_OF_OURS.search(claim.site.passage.text) for claim in file.claims)
    return file if is_ours else replace(file, claims=[])


def check(*paths: str | PathLike[str], fix: bool = False) -> Report:
    """Check the numbers that a text prints, as `bayeswork check` does.

    Parameters
    ----------
    paths : str or path
        LaTeX, Markdown or Quarto texts, notebooks, claims files, or folders that hold them. By default, the lectures.
    fix : bool, default False
        Rewrite each wrong print in its text, at the same precision and in the same style.

    Returns
    -------
    Report
        It prints as the command does. `ok`, which is also its truth, says that every claim was checked and is as
        declared. `results` has each claim's `id`, `printed`, `computed`, `library` and `verdict`; `mismatches` has
        those that are wrong, `problems` a message for each that could not be checked, and `fixes` what was rewritten.

    Raises
    ------
    BayesworkError
        If there is no claim that can be checked.

    Examples
    --------
    >>> import bayeswork as bw
    >>> from pathlib import Path
    >>> bw.example("traffic").network.save("traffic.toml")
    >>> _ = Path("notes.md").write_text('<!--bw-model network = "traffic.toml"-->\\nIt rains 20%<!--bw P(Rain=yes)-->.')
    >>> report = bw.check("notes.md")
    >>> report.ok, report.results
    (False, [<Result notes.md:2: mismatch>])
    >>> bw.check("notes.md", fix=True).fixes
    [Fix(place='notes.md:2', old='20%', new='10%')]
    """
    report = check_paths([Path(path) for path in paths], fix)
    if not report.results:
        raise BayesworkError("\n".join(report.problems))
    return report


def check_paths(paths: list[Path], fix: bool) -> Report:
    """The report, in which a file or a claim that is bad input is one of the problems."""
    paths = paths or [DATASETS]
    report = _check(paths)
    if not report.results and not report.problems:
        raise BayesworkError(f"There are no claims in {format_list(paths)}")
    if not fix:
        return report
    fixes, problems = fix_printed_values(report.results)
    if fixes:
        report = _check(paths)  # the report is of the texts as they now stand
    return replace(report, fixes=fixes, problems=report.problems + problems)


def _check(paths: list[Path]) -> Report:
    files, results, problems = [], [], []
    seen: set[MarkIdentity] = set()
    for path, is_named in files_in(paths):
        try:
            file = _without_repeats(open_claims(path, is_named=is_named), seen)
        except (BayesworkError, OSError) as error:
            problems.append(describe_error(error))
            continue
        own = [check_claim(file, claim) for claim in file.claims]
        results += [result for result in own if result.verdict]
        problems += _problems(result for result in own if not result.verdict)
        if file.claims or file.models:
            files.append(file)
    uses = Counter(result.id for result in results)  # two files may share a folder, or two folders a name
    results = [r if uses[r.id] == 1 else replace(r, id=f"{r.file.path}/{r.claim.id}") for r in results]
    return Report(files, results, problems)


def _without_repeats(file: ClaimsFile, seen: set[MarkIdentity]) -> ClaimsFile:
    """A chapter may be reached both by its own name and through its book."""
    claims = [claim for claim in file.claims if not claim.site or claim.site.identity not in seen]
    seen.update(claim.site.identity for claim in claims if claim.site)
    return replace(file, claims=claims)


def _problems(unchecked: Iterable[Result]) -> Iterator[str]:
    """One message for each cause, since a faulty model stops all of its claims."""
    by_reason: dict[str, dict[str, Result]] = {}
    for result in unchecked:
        by_reason.setdefault(result.reason, {})[result.claim.id] = result
    for reason, by_id in by_reason.items():
        first, *others = by_id.values()
        if not others:
            yield str(first.failure)
        elif first.claim.site:
            yield f"{format_list(result.claim.site.place for result in by_id.values() if result.claim.site)}: {reason}"
        else:
            yield f"{first.file.path}: claims {format_list(by_id)}: {reason}"
