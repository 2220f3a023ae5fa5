"""The pytest plugin, in a project of the user's own."""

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
    out = run_pytest(tmp_path).stdout
    for outcome in ("right PASSED", "declared PASSED", "wrong FAILED", "bad FAILED"):
        assert f"claims.toml::{outcome}" in out
    assert "claim wrong: printed 0.7, computed 0.3. Likely slip: the complement." in out
    assert "claim bad: 'Wett' is not a variable" in out
    assert "broken.claims.toml, line 1" in out
    assert "3 failed, 2 passed" in out and "Traceback" not in out


def test_a_project_without_claims_loads_nothing_heavy(tmp_path):
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "test_light.py").write_text(
        "import sys\n\n"
        "def test_light():\n"
        "    assert 'bayeswork.claims.plugin' in sys.modules\n"
        "    assert not {'numpy', 'pandas', 'bayeswork.claims.claims_file'} & sys.modules.keys()\n"
    )
    done = run_pytest(tmp_path)
    assert done.returncode == 0, done.stdout
