import re
import subprocess
import sys

import pytest


@pytest.mark.parametrize("arguments", ["--help", "--version", "learn --help", "spam train --db spam.db --ham -"])
def test_quick_commands_load_no_heavy_library(arguments, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "bayeswork", *arguments.split()]
    run = subprocess.run(command, input="Subject: hi\n\nLunch?\n", cwd=tmp_path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in run.stderr.splitlines()}
    assert run.returncode == 0
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "pgmpy"}


def test_help_lists_the_commands_in_order(cli):
    listed = " ".join(re.findall(r"^  ([a-z]+) ", cli("--help").out, re.MULTILINE))
    expected = "check examples query draw handout decide learn effect update predict track fit classify convert spam"
    assert listed == expected
