"""What other tools' formats have no place for, kept in a node's properties: its bins and its provenance."""

import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote, unquote

from bayeswork.model.nodes import Variable

CUTS, TYPICAL, LABELS = "bayeswork_cuts", "bayeswork_typical", "bayeswork_labels"
UNSETTLED, HIDDEN = "bayeswork_unsettled", "bayeswork_hidden"


def identifiers(labels: Sequence[str]) -> list[str]:
    """Each bin's label in ASCII letters, digits and underscores, made distinct by the bin's number."""
    return [
        re.sub("[^A-Za-z0-9]+", "_", f"bin{n} {label.replace('-', ' minus ')}") for n, label in enumerate(labels, 1)
    ]


def as_words(labels: Iterable[object]) -> str:
    """Labels of any text as one list that needs no escape in any format."""
    return " ".join(quote(str(label)) for label in labels)


def from_words(text: str) -> list[str]:
    return list(map(unquote, text.split()))


def bin_properties(node: Variable) -> dict[str, str]:
    if node.cuts is None:
        return {}
    properties = {CUTS: " ".join(map(repr, node.cuts)), LABELS: as_words(node.states)}
    if node.typical is not None:
        properties[TYPICAL] = " ".join(map(repr, node.typical))
    return properties


def restored_labels(states: list[str], properties: Mapping[str, str]) -> list[str]:
    """The labels that the states stand for, unless someone has renamed them since."""
    labels = from_words(properties.get(LABELS, ""))
    return labels if identifiers(labels) == states else states
