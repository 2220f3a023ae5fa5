"""Claims, their verdicts, and the lecture examples."""

from pathlib import Path


def is_claims_file(path: Path) -> bool:
    """Here, because pytest asks it of every file in every project and should load nothing else to do so."""
    name = path.name.lower()
    return not name.startswith(".") and (name == "claims.toml" or name.endswith(".claims.toml"))
