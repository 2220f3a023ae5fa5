"""Run each page's examples in order, in an empty folder.

A `python` block is run, a `pycon` block is a doctest, a `console` block's commands must print what it shows
(`...` stands for anything), and a block marked `file=NAME` is saved under that name.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import reference_page

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def runnable_blocks(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [block for block in blocks if block[1] or block[0] in ("python", "pycon", "console")]


def run_doctest(text, names, page):
    test = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed == 0
    names.update(test.globs)


def run_command(command, cli):
    """Give what a command prints. Only one with pipes or redirection gets a shell, since a process takes seconds."""
    words = list(shlex.shlex(command, punctuation_chars=True))
    if words[0] == "bayeswork" and not {"|", "<", ">", "&&", ";"} & set(words):
        done = cli(*shlex.split(command)[1:])
        return done.out + done.err
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, shell=True, env=environment, capture_output=True, encoding="utf-8")
    return done.stdout + done.stderr


def run_commands(text, cli):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        printed = run_command(command, cli)
        assert doctest.OutputChecker().check_output(shown, printed, FLAGS), f"$ {command}\n{printed}"


@pytest.mark.parametrize("page", [page for page in PAGES if runnable_blocks(page)], ids=lambda page: page.name)
def test_examples_run_as_shown(page, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, file, text in runnable_blocks(page):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, names)
        elif language == "pycon":
            run_doctest(text, names, page)
        else:
            run_commands(text, cli)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub("`[^`]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_up_to_date():
    assert reference_page.PAGE.read_text(encoding="utf-8") == reference_page.text(), "run tests/reference_page.py"
