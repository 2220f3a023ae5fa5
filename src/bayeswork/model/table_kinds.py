"""Tables that an expert can type in a few numbers."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from bayeswork.model.errors import ModelError
from bayeswork.model.frozen import frozen
from bayeswork.model.labels import Name, State

Entry: TypeAlias = float | Fraction | str
Row: TypeAlias = Sequence[Entry] | Mapping[State, Entry]
Outcome: TypeAlias = State | Row | float
Conditions: TypeAlias = Mapping[Name, State | Iterable[State]]


@dataclass(frozen=True, init=False)
class NoisyOr:
    """The table of an effect that any of several causes can bring about, each on its own.

    Parameters
    ----------
    state : state
        The one of the node's two states that the causes bring about.
    causes : mapping
        `{parent: {state: probability}}`: the chance that this state of the parent is enough by itself.
        A state that is left out causes nothing. These are the node's parents.
    leak : float
        The chance of the effect when no cause is present.

    Raises
    ------
    ModelError
        If `causes` has another shape. Names and numbers are checked when the network is built.

    Examples
    --------
    >>> import bayeswork as bw
    >>> fever = bw.Node("Fever", ["yes", "no"], bw.NoisyOr("yes", {"Flu": {"yes": 0.8}, "Cold": {"yes": 0.4}}))
    >>> net = bw.Network([bw.Node("Flu", ["yes", "no"], 0.1), bw.Node("Cold", ["yes", "no"], 0.3), fever])
    >>> round(net.ask("P(Fever=yes | Flu=yes, Cold=yes)"), 2)
    0.88
    """

    state: State
    causes: Mapping[Name, Mapping[State, Entry]]
    leak: Entry

    def __init__(self, state: State, causes: Mapping[Name, Mapping[State, Entry]], leak: Entry = 0.0):
        own = frozen(causes)
        if not isinstance(own, Mapping) or not all(isinstance(chances, Mapping) for chances in own.values()):
            raise ModelError(f"Give the causes of a NoisyOr as {{parent: {{state: probability}}}}, not as {causes!r}")
        vars(self).update(state=state, causes=own, leak=leak)

    @property
    def parents(self) -> tuple[Name, ...]:
        """The causes' names.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.NoisyOr("yes", {"Flu": {"yes": 0.8}}).parents
        ('Flu',)
        """
        return tuple(self.causes)


class Rule(NamedTuple):
    conditions: Conditions
    outcome: Outcome

    def choices(self) -> dict[Name, list[State]]:
        """The states that each condition allows."""
        return {name: _as_list(states) for name, states in self.conditions.items()}


@dataclass(frozen=True, init=False)
class Rules:
    """A table as a list of rules, of which the first that fits wins.

    Parameters
    ----------
    rules : list of (conditions, outcome)
        Conditions are `{parent: state}` or `{parent: [states]}`, and name the node's parents. An outcome is
        a state or a whole row of probabilities, or a number in a `Utility`.
    otherwise : outcome, optional
        The outcome where no rule fits.

    Raises
    ------
    ModelError
        If a rule has another shape. A rule that can never fire, a combination that no rule covers and a
        misspelt state are named when the network is built.

    Examples
    --------
    >>> import bayeswork as bw
    >>> trip = bw.Node("Trip", ["yes", "no"], bw.Rules([({"Heat": ["high", "peak"]}, [0.9, 0.1])], otherwise="no"))
    >>> net = bw.Network([bw.Node("Heat", ["low", "high", "peak"], [0.8, 0.1, 0.1]), trip])
    >>> round(net.ask("P(Trip=yes)"), 2)
    0.18
    """

    rules: tuple[Rule, ...]
    otherwise: Outcome | None

    def __init__(self, rules: Iterable[tuple[Conditions, Outcome]], otherwise: Outcome | None = None):
        pairs = frozen(rules)
        if not isinstance(pairs, tuple) or not all(map(_is_rule, pairs)):
            raise ModelError(f"Give Rules a list of pairs such as ({{'Power': 'off'}}, 'yes'), not {rules!r}")
        vars(self).update(rules=tuple(Rule(*pair) for pair in pairs), otherwise=frozen(otherwise))

    @property
    def parents(self) -> tuple[Name, ...]:
        """The names in the conditions, in the order in which they first appear.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.Rules([({"Power": "off"}, "yes"), ({"Heat": "high"}, "yes")], otherwise="no").parents
        ('Power', 'Heat')
        """
        return tuple(dict.fromkeys(name for rule in self.rules for name in rule.conditions))


def _as_list(states: State | Iterable[State]) -> list[State]:
    if isinstance(states, str) or not isinstance(states, Iterable):
        return [states]
    return sorted(states, key=str) if isinstance(states, Set) else list(states)


def _is_rule(pair: object) -> bool:
    return isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], Mapping)
