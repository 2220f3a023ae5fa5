"""What naive Bayes keeps of its rows. Batches and Dask's partitions are added to it in the same way."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import numpy as np

from bayeswork.classifiers.base import class_codes
from bayeswork.classifiers.features import CategoricalFeature, GaussianFeature, NormalFit, check_counts_fit
from bayeswork.classifiers.table_classifier import TrainingRows
from bayeswork.learning.encoder import Encoder
from bayeswork.model.cells import each
from bayeswork.model.labels import Labels, Name
from bayeswork.model.partitions import Partitions
from bayeswork.model.smoothing import PseudoCounts


class _Batch(NamedTuple):
    """Some rows, with their categorical columns already counted."""

    classes: np.ndarray
    weights: np.ndarray | None
    counts: dict[Hashable, np.ndarray]
    numbers: dict[Hashable, np.ndarray]


class Tallies(NamedTuple):
    """The rows so far: counts by class and state, and a normal fit for each column of numbers."""

    encoder: Encoder
    classes: Labels
    class_count: np.ndarray
    counts: dict[Hashable, np.ndarray]
    normals: dict[Hashable, NormalFit]

    @classmethod
    def starting(cls, encoder: Encoder, classes: Labels, earlier: "Tallies | None") -> "Tallies":
        """The earlier rows, if any, as this encoder reads them."""
        n_classes = len(classes.labels)
        check_counts_fit(n_classes, sum(len(states.labels) for states in encoder.states.values()), "values")
        counts = {name: np.zeros((n_classes, len(states.labels))) for name, states in encoder.states.items()}
        normals = {name: NormalFit(n_classes) for name in encoder.numeric}
        if earlier is None:
            return cls(encoder, classes, np.zeros(n_classes), counts, normals)
        normals |= earlier.normals
        for name, table in earlier.counts.items():
            states = earlier.encoder.states[name].labels
            if name in counts:
                for state, by_class in zip(states, table.T, strict=True):
                    counts[name][:, encoder.states[name].position(state)] += by_class
            else:  # a column of 0 and 1 that has turned out to hold other numbers too
                rows, codes = np.nonzero(table)
                normals[name] = normals[name].extended(np.array(states, float)[codes], rows, table[rows, codes])
        return cls(encoder, classes, earlier.class_count, counts, normals)

    def with_rows(self, rows: Partitions) -> "Tallies":
        return rows.map(partial(_batch, self.encoder, self.classes)).folded(Tallies._with_batch, self)

    def _with_batch(self, batch: _Batch) -> "Tallies":
        normals = {}
        if self.normals:
            # GaussianNB picks out a class's rows faster if they adjoin.
            order = np.argsort(batch.classes, kind="stable")
            classes, weights = batch.classes[order], None if batch.weights is None else batch.weights[order]
            for name, fit in self.normals.items():
                normals[name] = fit.extended(batch.numbers[name].take(order), classes, weights)
        return self._replace(
            class_count=self.class_count + np.bincount(batch.classes, batch.weights, len(self.class_count)),
            counts={name: table + batch.counts[name] for name, table in self.counts.items()},
            normals=normals,
        )

    def features(self, smoothing: PseudoCounts, ddof: float) -> dict[Hashable, CategoricalFeature | GaussianFeature]:
        """A feature for each column that has values, in the table's order."""

        def feature(name: Name) -> CategoricalFeature | GaussianFeature:
            if name in self.normals:
                return GaussianFeature(name, self.normals[name], ddof)
            # The values that occur, in order of appearance, as a textbook lists them.
            states, table = self.encoder.states[name], self.counts[name]
            appearing = self.encoder.surveys[name].counts or states.labels
            occurs = table.sum(axis=0) > 0
            codes = [code for code in dict.fromkeys(map(states.position, appearing)) if occurs[code]]
            return CategoricalFeature(name, [states.labels[code] for code in codes], table[:, codes], smoothing)

        used = {*self.normals, *(name for name, table in self.counts.items() if table.any())}
        names: list = [name for name in self.encoder.surveys if name in used]
        return dict(zip(names, each(feature, names), strict=True))


def _batch(encoder: Encoder, labels: Labels, rows: TrainingRows) -> _Batch:
    classes, n_classes = class_codes(rows.target, labels), len(labels.labels)
    columns = {column.name: column for column in rows.features}
    counts = {}
    for name, states in encoder.states.items():
        # A blank's code is -1, so the first row of the table counts the blanks.
        cells = columns[name].codes(states) + np.intp(1)
        cells *= n_classes
        cells += classes
        table = np.bincount(cells, rows.weights, (len(states.labels) + 1) * n_classes).reshape(-1, n_classes)
        counts[name] = table[1:].T
    return _Batch(classes, rows.weights, counts, {name: columns[name].numbers() for name in encoder.numeric})
