"""Every public name explains itself: its parameters, their types, and an example that runs."""

import doctest
import inspect
import re

import pytest

import bayeswork as bw

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def is_ours(member):
    function = member.fget if isinstance(member, property) else member
    return getattr(function, "__module__", "").startswith("bayeswork") and callable(function)


def members(name):
    """The object of this name, and the public methods and properties that we wrote for it."""
    owner = getattr(bw, name)
    found = {name: owner}
    if inspect.isclass(owner):
        public = [(key, member) for key, member in inspect.getmembers(owner) if not key.startswith("_")]
        found |= {f"{name}.{key}": member for key, member in public if is_ours(member)}
    return found


def parameters(member):
    if isinstance(member, property) or (inspect.isclass(member) and not is_ours(member.__init__)):
        return []
    return [parameter for parameter in inspect.signature(member).parameters.values() if parameter.name != "self"]


@pytest.mark.parametrize("name", bw.__all__)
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


@pytest.mark.parametrize("name", bw.__all__)
def test_each_example_runs_as_shown(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    faults = []
    for title, member in members(name).items():
        test = doctest.DocTestParser().get_doctest(inspect.getdoc(member) or "", {}, title, title, 0)
        if not test.examples:
            faults.append(f"{title} has no example")
        elif doctest.DocTestRunner(optionflags=FLAGS).run(test).failed:
            faults.append(f"the example of {title} fails")
    assert faults == []
