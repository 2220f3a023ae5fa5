"""Bins in other tools' files: states that every tool accepts, and properties from which we get the bins back."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote, unquote

from bayeswork.model.nodes import Variable

CUTS, TYPICAL, LABELS = "bayeswork_cuts", "bayeswork_typical", "bayeswork_labels"


def identifiers(labels: Sequence[str]) -> list[str]:
    """Each bin's label in ASCII letters, digits and underscores, made distinct by the bin's number."""
    return [
        re.sub("[^A-Za-z0-9]+", "_", f"bin{n} {label.replace('-', ' minus ')}") for n, label in enumerate(labels, 1)
    ]


def bin_properties(node: Variable) -> dict[str, str]:
    if node.cuts is None:
        return {}
    properties = {CUTS: " ".join(map(repr, node.cuts)), LABELS: " ".join(quote(str(state)) for state in node.states)}
    if node.typical is not None:
        properties[TYPICAL] = " ".join(map(repr, node.typical))
    return properties


def restored_labels(states: list[str], properties: Mapping[str, str]) -> list[str]:
    """The labels that the states stand for, unless someone has renamed them since."""
    labels = list(map(unquote, properties.get(LABELS, "").split()))
    return labels if identifiers(labels) == states else states
