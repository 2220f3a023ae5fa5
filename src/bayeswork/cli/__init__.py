"""The command line, built with Typer. A command's docstring is its `--help` text.

`--help`, `--version` and `bayeswork spam` must start quickly, without NumPy, pandas, scikit-learn or pgmpy. So the
commands import inside their functions, or use the public names of `bayeswork`, which load on first use.
"""
