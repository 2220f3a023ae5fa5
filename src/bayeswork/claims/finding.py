"""Finding and opening the files that hold claims."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bayeswork.claims.claims_file import ClaimsFile, read_claims
from bayeswork.claims.recognising import is_another_tools, is_latex, is_named_as_claims, is_text, may_hold_marks
from bayeswork.claims.texts.documents import read_text
from bayeswork.model.errors import BayesworkError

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
    file = read_text(path, with_inputs=is_named)
    if is_named or file.models or not is_latex(path):
        return file
    # Many a paper has a \bw of its own, for a bold w.
    is_ours = any(claim.site and _SIGN_OF_OURS.search(claim.site.passage.text) for claim in file.claims)
    return file if is_ours else replace(file, claims=[])
