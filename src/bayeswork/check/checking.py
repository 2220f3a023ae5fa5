"""`bw.check`: finding the files that hold claims, checking each claim once, and fixing wrong printed values."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

from bayeswork.check.claims import ClaimsFile, read_claims
from bayeswork.check.documents.document import read_document
from bayeswork.check.documents.fix import fix_printed_values
from bayeswork.check.file_types import is_document, is_foreign_claims_file, is_latex, is_named_as_claims, may_have_marks
from bayeswork.check.report import Report
from bayeswork.check.verdicts import Result, check_claim
from bayeswork.core.errors import BayesworkError, describe_error
from bayeswork.core.labels import format_list

_PACKAGE = Path(__file__).parent.parent
_CHECKOUT = _PACKAGE.parent.parent
# A wheel carries the folder inside the package; a checkout keeps it beside src.
DATASETS = _PACKAGE / "datasets" if (_PACKAGE / "datasets").is_dir() else _CHECKOUT / "datasets"

# Many papers define their own \bw, for a bold w. Only ours comes with a model or a probability.
_UNAMBIGUOUS_MARK = re.compile(r"\\bwmodel\b|\\bw\s*\{\s*(?:P|\\Pr)\s*\(")


def check(*paths: str | PathLike[str], fix: bool = False) -> Report:
    """Check the numbers that a text prints, as `bayeswork check` does.

    Parameters
    ----------
    paths : str or path
        LaTeX, Markdown or Quarto texts, notebooks, claims files, or folders that hold them. By default, the lectures.
    fix : bool, default False
        Rewrite each wrong printed value in its text, at the same precision and in the same style.

    Returns
    -------
    Report
        It prints as the command does. `ok`, its truth value, says that every claim was checked and none is a
        mismatch. `results` has each claim's `id`, `printed`, `computed`, `library` and `verdict`; `mismatches` has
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
    """Check the claims under the paths. An invalid file or claim is listed in the report's `problems`."""
    paths = paths or [DATASETS]
    report = _build_report(paths)
    if not report.results and not report.problems:
        raise BayesworkError(f"There are no claims in {format_list(paths)}")
    if not fix:
        return report
    fixes, problems = fix_printed_values(report.results)
    if fixes:
        report = _build_report(paths)  # report on the corrected documents
    return replace(report, fixes=fixes, problems=report.problems + problems)


def open_claims(path: Path, *, is_named: bool) -> ClaimsFile:
    """Read a file's claims. Its inputs are included only if the user named it, since a search finds them anyway."""
    if not is_document(path):
        return read_claims(path)
    file = read_document(path, with_inputs=is_named)
    if is_named or file.models or not is_latex(path):
        return file
    is_ours = any(claim.site and _UNAMBIGUOUS_MARK.search(claim.site.passage.text) for claim in file.claims)
    return file if is_ours else replace(file, claims=[])


def _build_report(paths: list[Path]) -> Report:
    files, results, problems = [], [], []
    seen: set[Hashable] = set()  # a chapter may be reached both directly and through its book
    for path, is_named in _find_files(paths):
        try:
            file = open_claims(path, is_named=is_named)
        except (BayesworkError, OSError) as error:
            problems.append(describe_error(error))
            continue
        file = replace(file, claims=[c for c in file.claims if not c.site or c.site.identity not in seen])
        seen.update(claim.site.identity for claim in file.claims if claim.site)
        file_results = [check_claim(file, claim) for claim in file.claims]
        results += [result for result in file_results if result.verdict]
        problems += _describe_problems(result for result in file_results if not result.verdict)
        if file.claims or file.models:
            files.append(file)
    id_counts = Counter(result.id for result in results)  # two files may share a folder, or two folders a name
    results = [r if id_counts[r.id] == 1 else replace(r, id=f"{r.file.path}/{r.claim.id}") for r in results]
    return Report(files, results, problems)


def _find_files(paths: list[Path]) -> list[tuple[Path, bool]]:
    """List each file once, with whether the user named it rather than its folder."""
    named = {path.resolve() for path in paths}
    by_real_path: dict[Path, Path] = {}
    for path in paths:
        files = sorted(_search_folder(path)) if path.is_dir() else [path]
        if not files:
            raise BayesworkError(f"There is no claims.toml, *.claims.toml or text with marks in {path}")
        for file in [file for file in files if not is_foreign_claims_file(file)] or files:
            by_real_path.setdefault(file.resolve(), file)
    return [(file, real_path in named) for real_path, file in by_real_path.items()]


def _search_folder(folder: Path) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder):
        # Skip hidden folders, and virtual environments, which hold other packages' claims and our own examples.
        subfolders[:] = [sub for sub in subfolders if sub[0] != "." and not Path(parent, sub, "pyvenv.cfg").exists()]
        paths = (Path(parent, name) for name in names)
        yield from (path for path in paths if is_named_as_claims(path) or may_have_marks(path))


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
