import re
import shutil
import subprocess

import pytest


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
