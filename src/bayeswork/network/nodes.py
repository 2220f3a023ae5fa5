"""The nodes of a Bayesian network or an influence diagram: chance, decision and utility.

A node is an immutable record of what the user gave, including the compact CPTs `NoisyOr`, `Rules` and
`Binomial`. Its table is expanded and validated only when a network is built. Reading a data set imports this module,
so it must import neither pgmpy nor the network's model.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise, repeat
from numbers import Integral, Number
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.core.codes import to_finite_number, validate_bin_edges, validate_typical_values
from bayeswork.core.errors import ModelError, TooLargeError
from bayeswork.core.labels import Name, Names, State, format_list
from bayeswork.core.numbers import as_number, drop_rounding_error, read_number

Entry: TypeAlias = float | Fraction | str
Row: TypeAlias = Sequence[Entry] | Mapping[State, Entry]
Outcome: TypeAlias = State | Row | float
Conditions: TypeAlias = Mapping[Name, State | Iterable[State]]
Parents: TypeAlias = Iterable[Name] | Name

MAX_REPEATS = 10_000  # each copy is a variable, so a higher limit allows more trials and slower networks
MAX_TRIALS = 100_000  # a binomial has a state for each count, and each takes time to label and check


@dataclass(frozen=True, init=False)
class NoisyOr:
    """A noisy-OR CPT, for a binary effect that each of several causes can produce independently.

    P(no effect | parents) = (1 - leak) Π (1 - pᵢ), where pᵢ is the probability given for the state of parent i.

    Parameters
    ----------
    state : state
        Which of the node's two states is the effect.
    causes : mapping
        `{parent: {state: probability}}`: the probability that this state alone produces the effect, which is 0 for
        an omitted state. The keys are the node's parents. For a yes/no or Boolean parent, `{parent: probability}`
        is that of its "yes".
    leak : float
        The probability of the effect when no cause is present.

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
    causes: Mapping[Name, Any]  # in a network's nodes, every cause names its states
    leak: Entry

    def __init__(self, state: State, causes: Mapping[Name, Mapping[State, Entry] | Entry], leak: Entry = 0.0):
        frozen = freeze(causes)
        if not isinstance(frozen, Mapping) or not all(
            isinstance(cause, Mapping | Number | str) for cause in frozen.values()
        ):
            raise ModelError(f"Give the causes of a NoisyOr as {{parent: {{state: probability}}}}, not as {causes!r}")
        vars(self).update(state=state, causes=frozen, leak=leak)

    @property
    def parents(self) -> tuple[Name, ...]:
        """The names of the causes."""
        return tuple(self.causes)


class Rule(NamedTuple):
    """The outcome that applies where the parents meet all the conditions."""

    conditions: Conditions
    outcome: Outcome

    def choices(self) -> dict[Name, list[State]]:
        """Return the list of states that the rule allows for each parent that it names."""
        return {name: _to_list(states) for name, states in self.conditions.items()}


@dataclass(frozen=True, init=False)
class Rules:
    """A CPT or utility table given as a decision list: the first rule that matches applies.

    Parameters
    ----------
    rules : list of (conditions, outcome)
        Conditions are `{parent: state}` or `{parent: [states]}`, and name the node's parents. An outcome is
        a state or a whole row of probabilities, or a number in a `Utility`.
    otherwise : outcome, optional
        The outcome where no rule matches.

    Raises
    ------
    ModelError
        If a rule has another shape. A rule that can never fire, a combination that no rule covers and a
        misspelt state are reported when the network is built.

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
        pairs = freeze(rules)
        if not isinstance(pairs, tuple) or not all(map(_is_rule, pairs)):
            raise ModelError(f"Give Rules a list of pairs such as ({{'Power': 'off'}}, 'yes'), not {rules!r}")
        vars(self).update(rules=tuple(Rule(*pair) for pair in pairs), otherwise=freeze(otherwise))

    @property
    def parents(self) -> tuple[Name, ...]:
        """The names in the conditions, in order of first appearance."""
        return tuple(dict.fromkeys(name for rule in self.rules for name in rule.conditions))


@dataclass(frozen=True, init=False)
class Binomial:
    """A binomial CPT, for the number of successes in `n` independent trials. The node's states are 0 to `n`.

    Parameters
    ----------
    n : int
        The number of trials.
    p : float, Fraction or str
        The probability of a success: a number, text such as "1/6", or the name of a parent whose states are numbers.

    Raises
    ------
    ModelError
        If `n` is not a whole number of 1 or more, or `p` is neither a probability nor a name.
    TooLargeError
        If `n` is over 100,000.

    Examples
    --------
    >>> import bayeswork as bw
    >>> net = bw.Network([bw.Node("p", [0.5, 0.9], [0.8, 0.2]), bw.Node("Heads", range(4), bw.Binomial(3, "p"))])
    >>> round(net.ask("P(p=0.9 | Heads=3)"), 3)
    0.593
    """

    n: int
    p: Entry

    def __init__(self, n: int, p: Entry):
        vars(self).update(n=_check_size(n, "The n of a Binomial", MAX_TRIALS), p=p)
        if not self.parents and not 0 <= as_number(p, "The p of a Binomial") <= 1:
            raise ModelError(f"The p of a Binomial is a probability or the name of a parent, not {p!r}")

    @property
    def parents(self) -> tuple[Name, ...]:
        """The parent that `p` names, if it is not a number."""
        return (self.p,) if isinstance(self.p, str) and read_number(self.p) is None else ()


CompactCPT: TypeAlias = NoisyOr | Rules | Binomial
TableLike: TypeAlias = (
    Entry | Row | Mapping[Any, Entry | Row] | np.ndarray | pd.DataFrame | CompactCPT | Callable[..., Outcome]
)


def rename_parents(table: Any, new_names: Mapping[Name, Name]) -> Any:
    """Return a table for parents with new names, which are given for all. Only a compact CPT names its parents."""
    old_names = Names(new_names, "a parent")

    def rename(name: Name) -> Name:
        return name if old_names.find(name) is None else new_names[old_names.match(name)]

    if isinstance(table, NoisyOr):
        return NoisyOr(table.state, {rename(name): cause for name, cause in table.causes.items()}, table.leak)
    if isinstance(table, Rules):
        rules = [({rename(name): states for name, states in when.items()}, then) for when, then in table.rules]
        return Rules(rules, table.otherwise)
    if isinstance(table, Binomial) and table.parents:
        return Binomial(table.n, rename(table.parents[0]))
    return table


_CPT_FIELDS = {"table", "parents", "counts", "pseudo_counts", "learnt"}


class _BaseNode:
    repeats: int | None = None  # only a chance node can be repeated

    def changed(self, **fields: object) -> Self:
        """Return a copy with some fields replaced.

        Replacing the `table` of a `Node` resets `counts`, `pseudo_counts` and `learnt`, unless `counts` is given too.

        Parameters
        ----------
        **fields
            Any of the constructor's arguments.

        Returns
        -------
        A node of the same kind.
        """
        return type(self)(**(vars(self) | fields))

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(freeze(fields))  # unpickled arrays are writeable


@dataclass(frozen=True, init=False, eq=False)
class Node(_BaseNode):
    """An immutable chance node: a discrete variable with its parents and conditional probability table (CPT).

    Parameters
    ----------
    name : str or int
    states : list of str, int, float or bool
        By default, the columns of a DataFrame `table`, the counts of a `Binomial`, or names for the bins of `cuts`,
        such as "below 18".
    table : optional
        The CPT. Without parents, it is one row. With parents, it is `{parent state: row}`, keyed by tuples if there
        are several; an array of shape (*parent cardinalities, n_states); a DataFrame as `Network.table` returns;
        a `NoisyOr`; `Rules`; a `Binomial`; or a function of the parents' states that returns a state or a whole row.
        A row is a list or `{state: probability}`, and with two states the first probability is enough.
        Entries are numbers, Fractions or text such as "1/3". A node with no CPT supports only graph queries.
    parents : name or list of names
        By default, those that a `NoisyOr`, `Rules`, `Binomial` or DataFrame `table` names.
    cuts : list of float, optional
        The inner bin edges, if the states are bins of a number. A value on an edge belongs to the bin above.
    typical : list of float, optional
        A representative value for each bin, used for means and imputation.
    counts : float, mapping or array, optional
        The equivalent sample size of each row of the CPT, for `Network.update` and `Network.interval`.
    pseudo_counts : float, mapping or array, optional
        The part of `counts` that smoothing added and no case supplied: one number for every entry, or a table.
        In a CPT that `update` has fitted mainly by EM, they include its expected counts, which `counts` leaves out.
    learnt : bool
        Whether the CPT was estimated from data alone, so that a 0 means "not seen yet" rather than "impossible".
    repeats : int, optional
        Makes a plate of up to 10,000 variables, such as `Roll[1]` to `Roll[4]`, which share the CPT. A parent with
        the same `repeats` goes copy by copy.

    Raises
    ------
    ModelError
        If a name or state is empty or repeated, or `cuts` does not fit the states. `Network` checks the CPT.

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
    pseudo_counts: Any
    learnt: bool
    repeats: int | None

    def __init__(
        self,
        name: Name,
        states: Iterable[State] = (),
        table: TableLike | None = None,
        parents: Parents = (),
        cuts: Iterable[float] | None = None,
        *,
        typical: Iterable[float] | None = None,
        counts: float | Mapping[Any, float] | np.ndarray | None = None,
        pseudo_counts: float | Mapping[Any, Row] | Row | np.ndarray | None = None,
        learnt: bool = False,
        repeats: int | None = None,
    ):
        name = check_label(name, "A variable's name")
        states = check_states(states, f"state of {name}")
        if not states and isinstance(table, pd.DataFrame):
            states = check_states(table.columns, f"state of {name}")
        if not states and isinstance(table, Binomial):
            states = tuple(range(table.n + 1))
        if isinstance(cuts, Iterable):
            cuts = list(cuts)
            states = states or _label_bins(cuts)
        parents = _check_parents(parents, name)
        if isinstance(table, pd.Series) and table.index.nlevels == 1 and not parents:
            table = freeze(table)  # a prior, indexed by the node's states
        table, parents = _normalise_table(name, table, parents)
        cuts = None if cuts is None else validate_bin_edges(cuts, name, states)
        typical = None if typical is None else validate_typical_values(typical, name, cuts)
        vars(self).update(name=name, states=states, table=table, parents=parents)
        vars(self).update(cuts=cuts, typical=typical, learnt=bool(learnt), repeats=check_repeats(repeats, name))
        vars(self).update(counts=freeze(counts), pseudo_counts=freeze(pseudo_counts))

    def changed(self, **fields: object) -> Self:
        if "table" in fields and "counts" not in fields:
            fields = {"counts": None, "pseudo_counts": None, "learnt": False} | fields  # these described the old CPT
        changes: dict[str, Any] = {
            name: value for name, value in fields.items() if value is not getattr(self, name, ...)
        }
        if not (changes.keys() <= _CPT_FIELDS and isinstance(fields.get("table", self.table), np.ndarray | None)):
            return super().changed(**fields)
        # Checking the name, states and bins again would take a fifth of the time of `learn`.
        node = object.__new__(type(self))
        vars(node).update(vars(self))
        for name, value in changes.items():
            vars(node)[name] = _check_parents(value, self.name) if name == "parents" else freeze(value)
        vars(node)["learnt"] = bool(node.learnt)
        return node


@dataclass(frozen=True, init=False, eq=False)
class Decision(_BaseNode):
    """A decision node of an influence diagram: a choice among options, made after observing some variables.

    Parameters
    ----------
    name : str or int
    states : list of str, int, float or bool
        The options.
    sees : name or list of names
        The variables observed before the choice. Earlier decisions and their observations are never forgotten.

    Raises
    ------
    ModelError
        If there are no options, or one is empty or repeated.
    """

    name: Name
    states: tuple[State, ...]
    sees: tuple[Name, ...]

    # Node's other attributes, so that code on a `Variable` need not tell the two apart.
    table: ClassVar[None] = None
    cuts: ClassVar[None] = None
    typical: ClassVar[None] = None
    counts: ClassVar[None] = None
    pseudo_counts: ClassVar[None] = None
    learnt: ClassVar[bool] = False

    def __init__(self, name: Name, states: Iterable[State], sees: Parents = ()):
        name = check_label(name, "A decision's name")
        options = check_states(states, f"choice for {name}")
        if not options:
            raise ModelError(f"The decision {name} has no options")
        vars(self).update(name=name, states=options, sees=_check_parents(sees, name))

    @property
    def parents(self) -> tuple[Name, ...]:
        """An alias of `sees`: the variables with an information arc into this decision."""
        return self.sees


@dataclass(frozen=True, init=False, eq=False)
class Utility(_BaseNode):
    """A utility node of an influence diagram: a gain or cost that depends on its parents. Utilities are additive.

    Parameters
    ----------
    name : str or int
    table : mapping, array, DataFrame, Rules or function
        The utility of each parent configuration, in any form that a `Node` takes. A DataFrame has
        one column, or a column for each state of the last parent.
    parents : name or list of names
        By default, those that a `Rules` or DataFrame `table` names.

    Raises
    ------
    ModelError
        If the name is empty or a parent is repeated. `Network` checks the table.
    """

    name: Name
    table: Any
    parents: tuple[Name, ...]

    def __init__(self, name: Name, table: TableLike, parents: Parents = ()):
        name = check_label(name, "A utility's name")
        if isinstance(table, pd.DataFrame):
            table = table.squeeze(axis="columns") if table.shape[1] == 1 else table.stack(future_stack=True)
        table, parents = _normalise_table(name, table, _check_parents(parents, name))
        vars(self).update(name=name, table=table, parents=parents)


Variable: TypeAlias = Node | Decision
AnyNode: TypeAlias = Node | Decision | Utility


def check_label(value: object, what: str) -> Name:
    """Return a valid name as a Python value. `what` describes it in the error message."""
    label = value.item() if isinstance(value, np.generic) else value
    if (isinstance(label, str) and label.strip()) or isinstance(label, int):
        return label
    raise ModelError(f"{what} must be non-empty text, an integer or a boolean, not {label!r}")


def _check_state(value: object, what: str) -> State:
    if isinstance(value, float | np.floating) and (number := to_finite_number(value)) is not None:
        return drop_rounding_error(number)
    try:
        return check_label(value, what)
    except ModelError:
        raise ModelError(f"{what} must be non-empty text, a finite number or a boolean, not {value!r}") from None


def check_states(values: object, what: str) -> tuple[State, ...]:
    """Return distinct, valid states as a tuple. Unlike names, they may be decimals."""
    return check_labels(values, what, _check_state)


def check_labels(values: object, what: str, check: Callable[[object, str], Any] = check_label) -> tuple[Any, ...]:
    """Return an ordered collection of distinct, valid labels as a tuple."""
    if isinstance(values, (str, set, frozenset)) or not isinstance(values, Iterable):
        raise ModelError(f"Give each {what} in a list, not as {values!r}")
    labels = tuple(map(check, values, repeat(f"A {what}")))
    if len(set(labels)) < len(labels):
        raise ModelError(f"{Counter(labels).most_common(1)[0][0]!r} is listed twice as a {what}")
    return labels


def check_repeats(repeats: object, name: Name) -> int | None:
    return None if repeats is None else _check_size(repeats, f"The repeats of {name}", MAX_REPEATS)


def _check_size(value: object, what: str, limit: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < 1:
        raise ModelError(f"{what} must be a whole number of 1 or more, not {value!r}")
    if int(value) > limit:
        raise TooLargeError(f"{what} can be at most {limit:,}, not {value:,}")
    return int(value)


def _label_bins(edges: Sequence[float]) -> tuple[str, ...]:
    texts = [str(to_finite_number(edge)).removesuffix(".0") for edge in edges]
    between = [f"{low} to {high}" for low, high in pairwise(texts)]
    return (f"below {texts[0]}", *between, f"{texts[-1]} or more") if texts else ("any",)


def _check_parents(names: Parents, child: Name) -> tuple[Name, ...]:
    return check_labels([names] if isinstance(names, Name) else names, f"parent of {child}")


def _normalise_table(name: Name, table: Any, parents: tuple[Name, ...]) -> tuple[Any, tuple[Name, ...]]:
    """Return an immutable table and its parents, which are taken from the table if none are given."""
    if isinstance(table, CompactCPT):
        return table, parents or _check_parents(table.parents, name)
    if not isinstance(table, (pd.DataFrame, pd.Series)):
        return freeze(table), parents
    if table.index.has_duplicates:
        raise ModelError(f"The table of {name} has two rows for {table.index[table.index.duplicated()][0]}")
    levels = [level for level in table.index.names if level is not None]
    if levels and not parents:
        parents = _check_parents(levels, name)
    elif levels:
        order = list(map(Names(levels, "a level").find, parents))
        if len(levels) != len(parents) or None in order:
            raise ModelError(
                f"The table of {name} is indexed by {format_list(levels)}, but its parents are {format_list(parents)}"
            )
        table = table.reorder_levels(order) if len(order) > 1 else table
    rows = table.to_dict("index") if isinstance(table, pd.DataFrame) else table.to_dict()
    if not parents and len(rows) == 1:
        [rows] = rows.values()
    return freeze(rows), parents


def _to_list(states: State | Iterable[State]) -> list[State]:
    if isinstance(states, str) or not isinstance(states, Iterable):
        return [states]
    return sorted(states, key=str) if isinstance(states, Set) else list(states)


def _is_rule(pair: object) -> bool:
    return isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], Mapping)


class FrozenMapping(Mapping[Any, Any]):
    """A read-only dict that, unlike `types.MappingProxyType`, can be pickled."""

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


def freeze(value: Any) -> Any:
    """Return a deep, read-only copy, in which a Series becomes a mapping and a list becomes a tuple."""
    if isinstance(value, np.ndarray):
        return make_read_only(np.array(value))
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return value
    if hasattr(value, "items"):
        return FrozenMapping((key, freeze(item)) for key, item in value.items())
    if isinstance(value, Set):
        return frozenset(value)
    return tuple(map(freeze, value))


def make_read_only(array: np.ndarray) -> np.ndarray:
    array.setflags(write=False)
    return array
