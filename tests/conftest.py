import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from bayeswork.cli.app import main

# Tests run side by side, so a pool of threads in each would only get in the others' way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Run(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def corpora():
    """The folder of public corpora and networks, which the project does not ship."""
    folder = os.environ.get("BAYESWORK_DATA")
    if not folder:
        pytest.skip("BAYESWORK_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. It lasts for one module, since Playwright keeps an event loop running in this thread."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def compiled(tmp_path):
    """Run LaTeX and give the PDF's text. The test is skipped where a program, a package or a font is missing."""

    def output(*command):
        if not shutil.which(command[0]):
            pytest.skip(f"{command[0]} is not installed")
        return subprocess.run(command, cwd=tmp_path, capture_output=True, input="", encoding="utf-8", errors="replace")

    def run(program, source):
        for font in re.findall(r"IfFontExistsTF\{(.*?)\}", source):
            if not output("fc-list", font).stdout:
                pytest.skip(f"the font {font} is not installed")
        (tmp_path / "document.tex").write_text(source, encoding="utf-8")
        done = output(program, "-halt-on-error", "document")
        if missing := re.search(r"File `(.*\.sty)' not found", done.stdout):
            pytest.skip(f"{missing[1]} is not installed")
        assert done.returncode == 0, done.stdout[-1500:]
        assert "Overfull" not in done.stdout
        return output("pdftotext", "document.pdf", "-").stdout

    return run
