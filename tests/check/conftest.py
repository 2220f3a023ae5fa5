import json
import shutil
from pathlib import Path

import pytest

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "claims" / "version-1"


@pytest.fixture
def chapter(tmp_path, monkeypatch):
    """The working folder, with the models of the version 1 file.

    In network.toml, P(Rain=yes) is 0.2, P(Wet=yes) 0.3, P(Rain=yes | Wet=yes) 0.6, P(Slip=yes) 0.155 and
    P(Rain=yes | Slip=yes) 73/155, or 0.470967...
    """
    folder = shutil.copytree(VERSION_1, tmp_path / "chapter", ignore=shutil.ignore_patterns("claims.toml"))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def claims_file(chapter):
    """Write a claims file in the chapter's folder. A claim is a dict of its keys."""

    def write(*claims, top='network = "network.toml"', name="claims.toml"):
        lines = [top]
        for claim in claims:
            lines += ["[[claims]]", *(f"{key} = {json.dumps(value)}" for key, value in claim.items())]
        (chapter / name).write_text("\n".join(lines), encoding="utf-8")
        return Path(name)

    return write


@pytest.fixture
def text(chapter):
    """Write a text in the chapter's folder, byte for byte."""

    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
