"""`bw.check`: finding the files that hold claims, checking each claim once, and fixing wrong printed values."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

from bayeswork.check.claims import ClaimsFile, identify_claim, read_claims
from bayeswork.check.documents.document import read_document
from bayeswork.check.documents.fix import fix_printed_values
from bayeswork.check.file_types import (
    is_document,
    is_foreign_claims_file,
    is_latex,
    is_named_as_claims,
    may_have_marks,
    walk_files,
)
from bayeswork.check.report import Report, describe_skipped
from bayeswork.check.verdicts import Result, check_claim
from bayeswork.core.errors import BayesworkError, describe_error
from bayeswork.core.labels import format_list

_PACKAGE = Path(__file__).parent.parent
_CHECKOUT = _PACKAGE.parent.parent
# A wheel carries the folder inside the package; a checkout keeps it beside src.
DATASETS = _PACKAGE / "datasets" if (_PACKAGE / "datasets").is_dir() else _CHECKOUT / "datasets"

# Many papers define their own \bw, for a bold w. Only ours comes with a model or a question.
_UNAMBIGUOUS_MARK = re.compile(r"\\bwmodel\b|\\bw\s*\{[^{}]*(?:[a-zA-Z\]]\s*\(|_\|_|\\perp|parameters)")


def check(*paths: str | PathLike[str], fix: bool = False, diff: bool = False) -> Report:
    """Check the numbers that a text prints, as `bayeswork check` does.

    Parameters
    ----------
    paths : str or path
        LaTeX, Markdown or Quarto texts, notebooks, claims files, or folders that hold them. By default, the lectures.
    fix : bool, default False
        Rewrite each wrong printed value in its text, at the same precision and in the same style.
    diff : bool, default False
        Write nothing, and give the changes that `fix` would make as a unified diff, in the report's `diff`.

    Returns
    -------
    Report
        It prints as the command does. `ok`, its truth value, says that every claim was checked and none is a
        mismatch. `results` has each claim's `id`, `printed`, `computed`, `library` and `verdict`; `mismatches` has
        those that are wrong, `problems` a message for each that could not be checked, and `fixes` what was rewritten.
        `skipped` has the place of each mark that stands in code or a comment.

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
    report = check_paths([Path(path) for path in paths], fix, diff)
    if not report.results:
        raise BayesworkError("\n".join(report.problems))
    return report


def check_paths(paths: list[Path], fix: bool, diff: bool) -> Report:
    """Check the claims under the paths. An invalid file or claim is listed in the report's `problems`."""
    paths = paths or [DATASETS]
    report = _build_report(paths)
    if not report.results and not report.problems:
        skipped = f". {describe_skipped(report.skipped)}" if report.skipped else ""
        raise BayesworkError(f"There are no claims in {format_list(paths)}{skipped}")
    if not fix and not diff:
        return report
    outcome = fix_printed_values(report.results, write=not diff)
    if outcome.fixes:
        report = _build_report(paths)  # report on the corrected documents
    problems = report.problems + outcome.problems
    return replace(report, fixes=outcome.fixes, unfixed=outcome.unfixed, diff=outcome.diff, problems=problems)


def open_claims(path: Path, searched: Path | None) -> ClaimsFile:
    """Read the claims of a file that was found in the folder `searched`, or that the user named if that is None."""
    if not is_document(path):
        return read_claims(path)
    file = read_document(path, searched)
    if searched is None or file.models or not is_latex(path):
        return file
    sites = [*file.skipped, *(claim.site for claim in file.claims if claim.site)]
    is_ours = any(_UNAMBIGUOUS_MARK.search(passage.text) for passage in {site.passage for site in sites})
    return file if is_ours else replace(file, claims=[], skipped=[])


def _build_report(paths: list[Path]) -> Report:
    files, results, problems = [], [], []
    seen: set[Hashable] = set()  # a chapter may be reached both directly and through its book
    skipped: dict[Hashable, str] = {}
    for path, searched in _find_files(paths):
        try:
            file = open_claims(path, searched)
        except (BayesworkError, OSError) as error:
            problems.append(describe_error(error))
            continue
        if is_document(path):
            by_identity = {identify_claim(claim, file.models): claim for claim in file.claims}
            file = replace(file, claims=[claim for identity, claim in by_identity.items() if identity not in seen])
            seen.update(by_identity)
            skipped |= {site.identity: site.place for site in file.skipped}
        file_results = [check_claim(file, claim) for claim in file.claims]
        results += [result for result in file_results if result.verdict]
        problems += _describe_problems(result for result in file_results if not result.verdict)
        if file.claims or file.models:
            files.append(file)
    id_counts = Counter(result.id for result in results)  # two files may share a folder, or two folders a name
    results = [r if id_counts[r.id] == 1 else replace(r, id=f"{r.file.path}/{r.claim.id}") for r in results]
    return Report(files, results, problems, list(skipped.values()))


def _find_files(paths: list[Path]) -> list[tuple[Path, Path | None]]:
    """List each file once, with the folder that was searched for it, or None if the user named it."""
    named = {path.resolve() for path in paths}
    by_real_path: dict[Path, tuple[Path, Path | None]] = {}
    for path in paths:
        files = [path]
        if path.is_dir():
            files = sorted(file for file in walk_files(path) if is_named_as_claims(file) or may_have_marks(file))
        if not files:
            raise BayesworkError(f"There is no claims.toml, *.claims.toml or text with marks in {path}")
        for file in [file for file in files if not is_foreign_claims_file(file)] or files:
            by_real_path.setdefault(file.resolve(), (file, None if file.resolve() in named else path))
    return list(by_real_path.values())


def _describe_problems(unchecked: Iterable[Result]) -> Iterator[str]:
    """Yield one message for each cause, since an invalid model fails all its claims in the same way."""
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
