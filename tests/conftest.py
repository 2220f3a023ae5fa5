import os
from pathlib import Path
from typing import NamedTuple

import pytest

from bayeswork.cli.app import main

# Tests run side by side, so a pool of threads in each would only get in the others' way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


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


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code, *capsys.readouterr())

    return run
