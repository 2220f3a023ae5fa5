"""`bw.check`: the command in Python."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

from bayeswork.claims.claims_file import ClaimsFile, MarkIdentity
from bayeswork.claims.examples import DATASETS
from bayeswork.claims.finding import files_in, open_claims
from bayeswork.claims.fixing import fix_prints
from bayeswork.claims.report import Report
from bayeswork.claims.results import Result, check_claim
from bayeswork.model.errors import BayesworkError, message_of
from bayeswork.model.labels import listed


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
        raise BayesworkError(f"There are no claims in {listed(paths)}")
    if not fix:
        return report
    fixes, problems = fix_prints(report.results)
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
            problems.append(message_of(error))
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
            yield f"{listed(result.claim.site.place for result in by_id.values() if result.claim.site)}: {reason}"
        else:
            yield f"{first.file.path}: claims {listed(by_id)}: {reason}"
