"""Wildcards in file names, which the shells of Windows leave to the program."""

import glob
from pathlib import Path


def expand_wildcards(paths: list[Path] | None) -> list[Path]:
    """Replace each path that has * or ? by its matches, unless a file has that very name or none matches."""
    expanded: list[Path] = []
    for path in paths or []:
        pattern = str(path).replace("[", "[[]")  # brackets are common in names, and no wildcard on Windows
        matches = [] if path.exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207 (it may be absolute)
        expanded += sorted(map(Path, matches)) or [path]
    return expanded
