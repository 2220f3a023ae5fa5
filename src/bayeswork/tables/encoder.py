"""What a column holds, in a form that adds up over partitions and batches.

The one place that decides, from a column alone, whether it holds states or numbers, and which.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, Names, are_one_word, as_state, listed, reading
from bayeswork.core.numbers import read_decimal
from bayeswork.network.nodes import Node
from bayeswork.tables.columns import FEW_VALUES, Column, each
from bayeswork.tables.discretisation import Histogram, binned, equal_cuts, supervised_cuts, usual_bins
from bayeswork.tables.partitions import Partitions

_TIME_TYPES = {"date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64"}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|key|row)$)|[a-z]I[Dd]$")
_FIRST_FEW = 200
_MOST_COMPARED = 10_000


class WholeNumbers(NamedTuple):
    """A column of whole numbers: enough to tell states, measures and ids apart."""

    smallest: np.ndarray  # the distinct numbers, up to _MOST_COMPARED of them
    highest: float
    size: int
    never_repeat: bool
    integers: bool  # by type, and not floats that happen to be whole

    @classmethod
    def of(cls, numbers: np.ndarray, integers: bool) -> "WholeNumbers | None":
        """None unless all are whole, and small enough for a float to hold exactly."""
        for some in (numbers[:_FIRST_FEW], numbers):
            if not ((some == np.trunc(some)) & (np.abs(some) < 2**53)).all():
                return None
        distinct = np.sort(pd.unique(numbers))
        never_repeat = len(distinct) == len(numbers)
        kept = _MOST_COMPARED if never_repeat else FEW_VALUES + 1
        return cls(distinct[:kept].copy(), distinct[-1], len(numbers), never_repeat, integers)

    @classmethod
    def pooled(cls, parts: Sequence["WholeNumbers"]) -> "WholeNumbers":
        together = np.concatenate([part.smallest for part in parts])
        distinct = np.unique(together)
        return cls(
            distinct[:_MOST_COMPARED],
            max(part.highest for part in parts),
            sum(part.size for part in parts),
            all(part.never_repeat for part in parts) and len(distinct) == len(together),
            all(part.integers for part in parts),
        )

    @property
    def are_few(self) -> bool:
        return len(self.smallest) <= FEW_VALUES

    @property
    def are_flags(self) -> bool:
        return self.smallest[0] >= 0 and self.highest <= 1

    def are_ids(self, name: Hashable, n_cases: float) -> bool:
        """Whether each case has its own, and they count the rows or are named as an id is."""
        if self.are_few or not self.never_repeat or n_cases >= self.size + 1:
            return False
        lowest = self.smallest[0]
        count_the_rows = self.integers and lowest in (0, 1) and self.highest - lowest + 1 == self.size
        return bool(count_the_rows or _ID_NAME.search(str(name)))


class Survey(NamedTuple):
    """What some rows of one column hold: `counts` by value, or else numbers."""

    n_cases: float
    counts: dict[Any, float]
    has_numbers: bool = False
    whole: WholeNumbers | None = None
    declared: bool = False  # the counts are in the order of a Categorical's levels
    ordered: bool = False
    labels: bool = False
    fault: BayesworkError | None = None  # kept, so that it comes with the errors of the other columns

    @classmethod
    def of(cls, column: Column, numeric: bool | None) -> "Survey":
        """`numeric` says whether the cells must be numbers or must be states. With None, their type decides."""
        n_cases = len(column.series) if column.weights is None else max(len(column.series), column.weights.sum())
        try:
            if numeric or (numeric is None and column.is_numeric and not column.labels):
                numbers = column.numbers()
                if (blank := np.isnan(numbers)).any():
                    numbers = numbers[~blank]
                if not len(numbers):
                    return cls(n_cases, {})
                whole = WholeNumbers.of(numbers, integers=column.cell_type == "integer")
                return cls(n_cases, {}, has_numbers=True, whole=whole)
            if numeric is None and column.cell_type in _TIME_TYPES and not column.labels:
                raise BayesworkError(
                    f"Column {column.name} holds dates or times: leave it out, derive a number from it, "
                    "or name it as categorical to keep each value as a state"
                )
            return cls(n_cases, column.counts(), declared=column.declared, ordered=column.ordered, labels=column.labels)
        except BayesworkError as error:
            return cls(n_cases, {}, fault=error)

    @classmethod
    def pooled(cls, parts: Sequence["Survey"]) -> "Survey":
        counts: Counter[Any] = Counter()
        for part in parts:
            counts.update(part.counts)
        numeric = [part for part in parts if part.has_numbers]
        wholes = [part.whole for part in numeric if part.whole]
        return cls(
            n_cases=sum(part.n_cases for part in parts),
            counts=dict(counts),
            has_numbers=bool(numeric),
            whole=WholeNumbers.pooled(wholes) if numeric and len(wholes) == len(numeric) else None,
            declared=all(part.declared and list(part.counts) == list(counts) for part in parts if part.counts),
            ordered=any(part.ordered for part in parts),
            labels=any(part.labels for part in parts),
            fault=next((part.fault for part in parts if part.fault), None),
        )


Bins: TypeAlias = int | Sequence[float] | Mapping[Any, int | Sequence[float]] | None

MOST_STATES = 1000
_ID_SHARE = 0.9
_KEEP = "or name it as categorical to keep each value as a state"
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T]\d.*)?")
_AMOUNT = re.compile(r"[-+($€£¥ ]{0,3}\d[\d.,' ]*(?P<unit>[-)%€°µa-z]{0,3})", re.IGNORECASE)


@dataclass(frozen=True)
class Encoder:
    """Which columns hold states and which hold numbers. A column of blanks is in neither group.

    Attributes
    ----------
    states
        The states of each column that has them, against which `Column.codes` reads it.
    values
        The cell behind each of those states, in its own type.
    numeric
        The columns that `Column.numbers` reads.
    """

    states: dict[Any, Labels]
    values: dict[Hashable, list[Any]]
    numeric: list[Hashable]
    surveys: dict[Any, Survey]

    @classmethod
    def of(
        cls,
        parts: Partitions,
        categorical: Collection[Hashable] = (),
        *,
        measured: Collection[Hashable] = (),
        whole_as_states: bool = True,
        earlier: "Encoder | None" = None,
        complete: bool = True,
        most_states: float = math.inf,
    ) -> "Encoder":
        """The encoder of these partitions, each a list of Columns, and of the rows that an `earlier` one saw.

        The `categorical` columns are states and the `measured` ones numbers, whatever they hold. Whole numbers are
        states if they are 0 and 1 or, with `whole_as_states`, few. Unless `complete`, more rows are to come, so
        words that seldom repeat are not yet taken for ids.
        """
        before = earlier.surveys if earlier else {}
        numeric = {name: survey.has_numbers for name, survey in before.items() if survey.has_numbers or survey.counts}
        numeric |= dict.fromkeys(categorical, False) | dict.fromkeys(measured, True)
        found = [before, *parts.gather(partial(_surveys, numeric))]
        surveys = {name: Survey.pooled([part[name] for part in found if name in part]) for name in found[-1]}

        def decide(name: Hashable) -> list[Any]:
            survey = surveys[name]
            _check_readable(name, survey)
            if survey.has_numbers:
                return [] if name in measured else _whole_states(name, survey, whole_as_states)
            if name not in categorical and not survey.labels:
                _check_states(name, survey, survey.n_cases if complete else math.inf, most_states)
            values = _one_spelling_each(name, survey, name in categorical)
            if parts.lazy and set(values) <= {"True", "False"}:  # Dask turns booleans with blanks into text
                return [value == "True" for value in values]
            return values

        values = {name: own for name, own in zip(surveys, each(decide, surveys), strict=True) if own}
        states = {name: Labels(map(as_state, own), f"a state of {name}") for name, own in values.items()}
        numbers = [name for name, survey in surveys.items() if survey.has_numbers and name not in values]
        return cls(states, values, numbers, surveys)


def learn_nodes(
    parts: Partitions,
    categorical: Collection[Hashable] = (),
    bins: Bins = None,
    target: Name | None = None,
    whole_as_states: bool = True,
) -> dict[Any, Node]:
    """A node for each column, with its states or bins but no parents or table. A column of blanks has no states.

    Numbers that `bins` says nothing of are cut to predict the `target`, if there is one, or else into equal shares.
    A target of a few whole numbers is states, whatever `whole_as_states` says of the others.
    """
    own_bins = {}
    if isinstance(bins, Mapping):
        names = Names(parts.gather(lambda columns: [column.name for column in columns])[0], "a column to be learnt")
        own_bins, bins = {names.match(name): given for name, given in bins.items()}, None
    encoder = Encoder.of(
        parts, categorical, measured=own_bins, whole_as_states=whole_as_states, most_states=MOST_STATES
    )
    nodes = {name: Node(name) for name in encoder.surveys}
    nodes |= {name: Node(name, states.labels) for name, states in encoder.states.items()}
    wanted = {name: own_bins.get(name, bins) for name in encoder.numeric}
    if target is not None and target in wanted:
        target_bins = {target: wanted.pop(target)}
        if target not in own_bins and (classes := _whole_states(target, encoder.surveys[target], True)):
            nodes[target] = Node(target, classes)
        else:
            nodes |= _binned_nodes(parts, target_bins, None)
    return nodes | _binned_nodes(parts, wanted, nodes.get(target))


def _binned_nodes(parts: Partitions, bins: Mapping[Any, object], target: Node | None) -> dict[Any, Node]:
    histograms = parts.gather(partial(_histograms, list(bins), target)) if bins else []

    def node(name: Name) -> Node:
        histogram = Histogram.pooled([part[name] for part in histograms])
        if bins[name] is not None:
            cuts = _cuts(name, histogram, bins[name])
        elif target is not None:
            cuts = supervised_cuts(histogram)
        else:
            cuts = equal_cuts(histogram, usual_bins(histogram))
        return binned(name, cuts, histogram)

    return dict(zip(bins, each(node, bins), strict=True))


def _surveys(numeric: Mapping[Hashable, bool], columns: list[Column]) -> dict[Hashable, Survey]:
    return {column.name: Survey.of(column, numeric.get(column.name)) for column in columns}


def _histograms(names: list[Name], target: Node | None, columns: list[Column]) -> dict[Name, Histogram]:
    by_name = {column.name: column for column in columns}
    classes = None if target is None else by_name[target.name].codes(Labels(target.states, "a class"), target.cuts)
    return {name: Histogram.of(by_name[name].numbers(), by_name[name].weights, classes) for name in names}


def _cuts(name: Name, histogram: Histogram, bins: object) -> list[float]:
    if isinstance(bins, Integral) and 2 <= int(bins) <= MOST_STATES:
        return equal_cuts(histogram, int(bins))
    if isinstance(bins, Iterable) and all(isinstance(cut, Real) for cut in bins):
        return list(bins)
    raise BayesworkError(f"The bins of {name} must be a number from 2 to {MOST_STATES} or cuts, not {bins!r}")


def _check_readable(name: Hashable, survey: Survey) -> None:
    if survey.fault:
        raise survey.fault
    if survey.has_numbers and survey.counts:
        word = next(iter(survey.counts))
        raise BayesworkError(f"Column {name} holds numbers in some partitions and {word!r} in another")


def _whole_states(name: Hashable, survey: Survey, whole_as_states: bool) -> list[int]:
    """The states of a column of numbers, or none if they are measures."""
    whole = survey.whole
    if whole is None:
        return []
    if whole.are_ids(name, survey.n_cases):
        raise BayesworkError(
            f"Column {name} has a different number in each row, as an id has: drop it, or use the ignore option. "
            "If it is a measure, give it as floats under a name that is no id's, or give it bins of its own"
        )
    if whole.are_flags or (whole_as_states and whole.are_few):
        return [int(number) for number in whole.smallest]
    return []


def _one_spelling_each(name: Hashable, survey: Survey, categorical: bool) -> list[Any]:
    """The values in order, with those that are one word typed two ways joined under the commonest spelling."""
    apart = categorical or survey.ordered
    groups: dict[str, list[Any]] = {}
    for value in survey.counts:
        groups.setdefault(str(as_state(value)) if apart else reading(value), []).append(value)
    doubtful = [value for group in groups.values() if len(group) > 1 and not are_one_word(group) for value in group]
    if doubtful:
        raise BayesworkError(
            f"The values of column {name} ({listed(in_order(doubtful))}) differ only in case or spelling: "
            "spell them alike, or keep them apart by the categorical option or an ordered Categorical"
        )
    values = [min(group, key=lambda value: (-survey.counts[value], str(value))) for group in groups.values()]
    return values if survey.declared else in_order(values)


def in_order(values: Iterable[Any]) -> list[Any]:
    """Numbers by size, then text as Python sorts it."""
    values = list(values)
    numbers = [value for value in values if isinstance(value, Real)]
    others = [value for value in values if not isinstance(value, Real)]
    return sorted(numbers) + sorted(others, key=lambda value: str(value).strip())


def _check_states(name: Hashable, survey: Survey, n_cases: float, most: float) -> None:
    """Refuse values that are more likely numbers, dates or ids than states. Declared levels need only be few."""
    values = survey.counts
    if not survey.declared:
        texts = [str(value).strip() for value in values]
        _check_not_numbers(name, texts, n_cases)
        if len(texts) > FEW_VALUES and all(map(_DATE.fullmatch, texts)):
            raise BayesworkError(f"Column {name} holds dates: leave it out, derive a number from it, {_KEEP}")
        most = min(most, max(FEW_VALUES, _ID_SHARE * n_cases))
    if len(values) > most:
        raise BayesworkError(f"Column {name} has {len(values):,} different values, as an id has: leave it out, {_KEEP}")


def _check_not_numbers(name: Hashable, texts: list[str], n_cases: float) -> None:
    """Refuse text that is mostly numbers, plain or with one unit, and seems measured: many, or seldom repeated."""
    if any(re.match(r"0\d", text) for text in texts):  # codes, such as hours or postcodes
        return
    numbers = [text for text in texts if read_decimal(text.replace(",", ".")) is not None]
    if 3 * len(numbers) <= 2 * len(texts):
        amounts = [match for match in map(_AMOUNT.fullmatch, texts) if match]
        units = {match["unit"].lower() for match in amounts if match["unit"].isalpha()}
        if len(units) > 1 or 3 * len(amounts) <= 2 * len(texts):  # labels such as 1A and 1B, or words
            return
        numbers = [match[0] for match in amounts]
    strays = sorted(set(texts) - set(numbers))
    fractional = any("." in number or "," in number for number in numbers)
    seldom_repeated = len(numbers) > (n_cases / 10 if fractional else max(5, n_cases / 2))
    if strays and (seldom_repeated or len(numbers) > FEW_VALUES):
        fault = f"numbers but also {listed(map(repr, strays))}: correct or blank that"
    elif len(numbers) > FEW_VALUES:
        fault = f"numbers as text, such as {numbers[0]!r}: convert it"
    else:
        return
    raise BayesworkError(f"Column {name} holds {fault}, leave the column out, {_KEEP}")
