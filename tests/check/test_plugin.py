"""The pytest plugin, in a project of the user's own."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

NETWORK = Path(__file__).parents[1] / "fixtures" / "claims" / "version-1" / "network.toml"
CLAIMS = """
network = "network.toml"
claims = [
    { id = "right", ask = "P(Wet=yes)", printed = "0.3" },
    { id = "declared", ask = "P(Wet=yes)", printed = "0.4", correct = "0.3" },
    { id = "wrong", ask = "P(Wet=yes)", printed = "0.7" },
    { id = "bad", ask = "P(Wett=yes)", printed = "0.3" },
]
"""


def run_pytest(folder):
    command = [sys.executable, "-m", "pytest", "-v", "-W", "error", "-p", "no:cacheprovider"]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")


def test_each_claim_is_a_test(tmp_path):
    shutil.copy(NETWORK, tmp_path)
    (tmp_path / "claims.toml").write_text(CLAIMS)
    (tmp_path / "broken.claims.toml").write_text("network =")
    (tmp_path / "disclaims.toml").write_text("not for us")
    (tmp_path / "book.tex").write_text('\\bwmodel{network = "network.toml"}\n\\input{one}')
    (tmp_path / "one.tex").write_text(r"\bw{P(Wet=yes)}{0.3} \bw{P(Wet=yes)}{0.9}")
    (tmp_path / "notes.md").write_text('<!--bw-model network = "network.toml"-->\n30%<!--bw P(Wet=yes)-->')
    cell = {"cell_type": "markdown", "source": (tmp_path / "notes.md").read_text()}
    (tmp_path / "notes.ipynb").write_text(json.dumps({"cells": [cell]}))
    (tmp_path / "README.md").write_text("Write `30%<!--bw P(Wet=yes)-->`.")
    out = run_pytest(tmp_path).stdout
    for outcome in ("right PASSED", "declared PASSED", "wrong FAILED", "bad FAILED"):
        assert f"claims.toml::{outcome}" in out
    assert "claim wrong: printed 0.7, computed 0.3. Likely slip: the complement." in out
    assert "claim bad: 'Wett' is not a variable" in out
    assert "broken.claims.toml, line 1" in out
    for outcome in ("one.tex::1 PASSED", "one.tex::1#2 FAILED", "notes.md::2 PASSED", "notes.ipynb::cell 1:2 PASSED"):
        assert outcome in out
    assert "one.tex:1: P(Wet=yes): printed 0.9, computed 0.3" in out
    assert "Skipped 1 mark in code or comments" in out and "README.md:1." in out
    assert "4 failed, 5 passed" in out and "Traceback" not in out


def test_another_projects_files_are_not_collected_and_nothing_heavy_loads(tmp_path):
    others = {
        "pyproject.toml": "",
        "claims.toml": 'network = "in-network"\n[[claims]]\nid = "A-17"\namount = 120.5',
        "jwt.claims.toml": '[claims]\nsub = "1234"',
        "template.claims.toml": "{{ claims }}",
        "README.md": "<!-- bwa is an aligner -->",
        "paper.tex": r"\def\bw{\mathbf{w}} \newcommand{\bwide}{} $\bw^T x$ \input{gone}",
        "broken.ipynb": "{",
    }
    for name, content in others.items():
        (tmp_path / name).write_text(content)
    (tmp_path / "test_light.py").write_text(
        "import sys\n\n"
        "def test_light():\n"
        "    assert 'bayeswork.check.plugin' in sys.modules\n"
        "    assert not {'numpy', 'pandas', 'bayeswork.check.claims'} & sys.modules.keys()\n"
    )
    done = run_pytest(tmp_path)
    assert done.returncode == 0 and "collected 1 item" in done.stdout, done.stdout
