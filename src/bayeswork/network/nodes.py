"""Copies of users' tables that nobody can change afterwards.

Tables that an expert can type in a few numbers.

The nodes of a network, as they were typed.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from fractions import Fraction
from itertools import repeat
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.core.codes import checked_cuts, checked_typical
from bayeswork.core.errors import ModelError
from bayeswork.core.labels import Name, Names, State, listed


class FrozenMapping(Mapping[Any, Any]):
    """A read-only dict. The standard library's own cannot be pickled."""

    def __init__(self, items: Iterable[tuple[Any, Any]]):
        self._items = dict(items)

    def __getitem__(self, key: Any) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


def frozen(value: Any) -> Any:
    """A read-only copy, all the way down: a Series becomes a mapping, and a list a tuple."""
    if isinstance(value, np.ndarray):
        return read_only(np.array(value))
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return value
    if hasattr(value, "items"):
        return FrozenMapping((key, frozen(item)) for key, item in value.items())
    if isinstance(value, Set):
        return frozenset(value)
    return tuple(map(frozen, value))


def read_only(array: np.ndarray) -> np.ndarray:
    array.setflags(write=False)
    return array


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


Parents: TypeAlias = Iterable[Name] | Name
TypedTable: TypeAlias = (
    Entry | Row | Mapping[Any, Entry | Row] | np.ndarray | pd.DataFrame | NoisyOr | Rules | Callable[..., Outcome]
)

_NO_LISTS = (str, set, frozenset)
_SHORT_TABLES = (NoisyOr, Rules)
_PANDAS_TABLES = (pd.DataFrame, pd.Series)


class _Typed:
    def changed(self, **fields: object) -> Self:
        """A copy with some fields replaced.

        Parameters
        ----------
        **fields
            Any of the arguments that the node was built with.

        Returns
        -------
        A node of the same kind.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.Node("Rain", ["yes", "no"], 0.1).changed(table=0.3).table
        0.3
        """
        if isinstance(self, Node) and "table" in fields and "counts" not in fields:
            fields = {"counts": None, "learnt": False} | fields  # the old cases are not behind the new table
        return type(self)(**(vars(self) | fields))

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(frozen(fields))  # an array comes out of a pickle writeable


@dataclass(frozen=True, init=False, eq=False)
class Node(_Typed):
    """A chance variable, with its states, its parents and its table. It never changes.

    Parameters
    ----------
    name : str or int
    states : list of str, int or bool
        A DataFrame's columns supply them.
    table : optional
        Without parents, one row. With parents, `{parent state: row}`, with a tuple of states for several; an
        array with an axis for each parent and the node's own axis last; the DataFrame that `Network.table`
        gives; a `NoisyOr`; `Rules`; or a function of the parents' states that gives a state or a whole row.
        A row is a list or `{state: probability}`, and with two states the first probability is enough.
        Entries are numbers, Fractions or text such as "1/3". A node with no table serves graph questions only.
    parents : name or list of names
        A `NoisyOr`, `Rules` or DataFrame supplies them.
    cuts : list of float, optional
        Makes the states bins of a number. A value at a cut belongs to the bin above.
    typical : list of float, optional
        A number that stands for each bin, for means and imputed values.
    counts : float, mapping or array, optional
        How many cases stand behind each row of the table, for `Network.update` and `Network.interval`.
    learnt : bool
        Whether the table came from cases alone. A 0 in it then means "not seen yet", and not "impossible".

    Raises
    ------
    ModelError
        For a blank or repeated name or state, or cuts that do not fit. `Network` checks the table.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.Node("Traffic", ["yes", "no"], {"yes": 0.8, "no": 0.1}, parents=["Rain"]).parents
    ('Rain',)
    """

    name: Name
    states: tuple[State, ...]
    table: Any
    parents: tuple[Name, ...]
    cuts: tuple[float, ...] | None
    typical: tuple[float, ...] | None
    counts: Any
    learnt: bool

    def __init__(
        self,
        name: Name,
        states: Iterable[State] = (),
        table: TypedTable | None = None,
        parents: Parents = (),
        cuts: Iterable[float] | None = None,
        *,
        typical: Iterable[float] | None = None,
        counts: float | Mapping[Any, float] | np.ndarray | None = None,
        learnt: bool = False,
    ):
        name = checked_label(name, "A variable's name")
        own_states = checked_labels(states, f"state of {name}")
        if not own_states and isinstance(table, pd.DataFrame):
            own_states = checked_labels(table.columns, f"state of {name}")
        own_parents = _parents(parents, name)
        if isinstance(table, pd.Series) and table.index.nlevels == 1 and not own_parents:
            table = frozen(table)  # one row, by the node's own states
        own_table, own_parents = _table_and_parents(name, table, own_parents)
        own_cuts = None if cuts is None else checked_cuts(cuts, name, own_states)
        own_typical = None if typical is None else checked_typical(typical, name, own_cuts)
        vars(self).update(name=name, states=own_states, table=own_table, parents=own_parents)
        vars(self).update(cuts=own_cuts, typical=own_typical, counts=frozen(counts), learnt=bool(learnt))


@dataclass(frozen=True, init=False, eq=False)
class Decision(_Typed):
    """A choice among options, made after seeing some variables.

    Parameters
    ----------
    name : str or int
    states : list of str, int or bool
        The options.
    sees : name or list of names
        What is known when the choice is made. Earlier decisions, and all that they saw, are remembered.

    Raises
    ------
    ModelError
        If there are no options, or one is blank or repeated.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.Decision("Drill", ["yes", "no"], sees=["Test", "Result"]).sees
    ('Test', 'Result')
    """

    name: Name
    states: tuple[State, ...]
    sees: tuple[Name, ...]

    # So that a decision can stand wherever a variable does.
    table: ClassVar[None] = None
    cuts: ClassVar[None] = None
    typical: ClassVar[None] = None
    counts: ClassVar[None] = None
    learnt: ClassVar[bool] = False

    def __init__(self, name: Name, states: Iterable[State], sees: Parents = ()):
        name = checked_label(name, "A decision's name")
        options = checked_labels(states, f"choice for {name}")
        if not options:
            raise ModelError(f"The decision {name} has no options")
        vars(self).update(name=name, states=options, sees=_parents(sees, name))

    @property
    def parents(self) -> tuple[Name, ...]:
        """The same as `sees`: the variables from which an edge leads here.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.Decision("Drill", ["yes", "no"], sees="Result").parents
        ('Result',)
        """
        return self.sees


@dataclass(frozen=True, init=False, eq=False)
class Utility(_Typed):
    """A gain or a cost that depends on some variables and decisions. A network's utilities add up.

    Parameters
    ----------
    name : str or int
    table : mapping, array, DataFrame, Rules or function
        A number for each combination of the parents' states, in any form that a `Node` takes. A DataFrame has
        one column, or a column for each state of the last parent.
    parents : name or list of names
        `Rules` or a DataFrame supplies them.

    Raises
    ------
    ModelError
        For a blank name or a repeated parent. `Network` checks the table.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.Utility("Cost", {"yes": -10, "no": 0}, parents=["Test"]).table["yes"]
    -10
    """

    name: Name
    table: Any
    parents: tuple[Name, ...]

    def __init__(self, name: Name, table: TypedTable, parents: Parents = ()):
        name = checked_label(name, "A utility's name")
        if isinstance(table, pd.DataFrame):
            table = table.squeeze(axis="columns") if table.shape[1] == 1 else table.stack(future_stack=True)
        own_table, own_parents = _table_and_parents(name, table, _parents(parents, name))
        vars(self).update(name=name, table=own_table, parents=own_parents)


Variable: TypeAlias = Node | Decision
AnyNode: TypeAlias = Node | Decision | Utility


def checked_label(value: object, what: str) -> State:
    label = value.item() if isinstance(value, np.generic) else value
    if (isinstance(label, str) and label.strip()) or isinstance(label, int):
        return label
    raise ModelError(f"{what} must be non-blank text, an integer or a boolean, not {label!r}")


def checked_labels(values: object, what: str) -> tuple[State, ...]:
    if isinstance(values, _NO_LISTS) or not isinstance(values, Iterable):
        raise ModelError(f"Give each {what} in a list, not as {values!r}")
    labels = tuple(map(checked_label, values, repeat(f"A {what}")))
    if len(set(labels)) < len(labels):
        raise ModelError(f"{Counter(labels).most_common(1)[0][0]!r} is listed twice as a {what}")
    return labels


def _parents(names: Parents, child: Name) -> tuple[Name, ...]:
    return checked_labels([names] if isinstance(names, Name) else names, f"parent of {child}")


def _table_and_parents(name: Name, table: Any, parents: tuple[Name, ...]) -> tuple[Any, tuple[Name, ...]]:
    """The table as it is kept, and the parents as given or else as the table names them."""
    if isinstance(table, _SHORT_TABLES):
        return table, parents or _parents(table.parents, name)
    if isinstance(table, _PANDAS_TABLES):
        return _labelled_table(name, table, parents)
    return frozen(table), parents


def _labelled_table(name: Name, table: pd.DataFrame | pd.Series, parents: tuple[Name, ...]) -> tuple[Any, Any]:
    """A pandas table as a mapping. If its index has names, they say which parent each level is."""
    if table.index.has_duplicates:
        raise ModelError(f"The table of {name} has two rows for {table.index[table.index.duplicated()][0]}")
    levels = [level for level in table.index.names if level is not None]
    if levels and not parents:
        parents = _parents(levels, name)
    elif levels:
        order = list(map(Names(levels, "a level").find, parents))
        if len(levels) != len(parents) or None in order:
            raise ModelError(f"The table of {name} is by {listed(levels)}, but its parents are {listed(parents)}")
        table = table.reorder_levels(order) if len(order) > 1 else table
    rows = table.to_dict("index") if isinstance(table, pd.DataFrame) else table.to_dict()
    if not parents and len(rows) == 1:
        [rows] = rows.values()
    return frozen(rows), parents
