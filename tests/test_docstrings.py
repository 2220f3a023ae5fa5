"""Every public name describes and types its parameters, and each example in a docstring runs."""

import doctest
import inspect
import re

import pytest
import reference_page

PUBLIC = reference_page.public_names()
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def members(name):
    """The object of this name, and its own methods and properties."""
    owner = PUBLIC[name]
    return {name: owner} | {f"{name}.{key}": member for key, member in reference_page.members(owner).items()}


def parameters(member):
    if isinstance(member, property) or (inspect.isclass(member) and not reference_page.is_ours(member.__init__)):
        return []
    return [parameter for parameter in inspect.signature(member).parameters.values() if parameter.name != "self"]


@pytest.mark.parametrize("name", PUBLIC)
def test_each_parameter_is_typed_and_described(name):
    faults = []
    for title, member in members(name).items():
        text = inspect.getdoc(member) or ""
        described = re.findall(r"^([*\w, ]+?)(?: :.*)?$", text.partition("Parameters\n---")[2], re.MULTILINE)
        for parameter in parameters(member):
            if parameter.name not in re.findall(r"\w+", " ".join(described)):
                faults.append(f"{title} does not describe {parameter.name}")
            if parameter.annotation is parameter.empty or str(parameter.annotation) in ("Any", "typing.Any"):
                faults.append(f"{title} has no real type for {parameter.name}")
    assert faults == []


@pytest.mark.parametrize("name", PUBLIC)
def test_each_example_runs_as_shown(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    faults = []
    for title, member in members(name).items():
        test = doctest.DocTestParser().get_doctest(inspect.getdoc(member) or "", {}, title, title, 0)
        if doctest.DocTestRunner(optionflags=FLAGS).run(test).failed:
            faults.append(f"the example of {title} fails")
    assert faults == []
