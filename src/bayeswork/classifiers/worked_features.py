"""The working of naive Bayes for one row of a table: counts, smoothing and densities."""

from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction

import numpy as np
import pandas as pd

from bayeswork.classifiers.features import CategoricalFeature, GaussianFeature
from bayeswork.classifiers.worked_products import (
    Power,
    Ratio,
    Term,
    WorkedProducts,
    from_logarithm,
    plain_count,
    ratios,
)
from bayeswork.explain import Step, Table, Working
from bayeswork.explain.records import Cell
from bayeswork.model.evidence import is_blank
from bayeswork.model.labels import listed

_MOST_VALUES = 12


class WorkedFeatures(WorkedProducts):
    """The steps for the `findings` of one case: first as counted, and then again with any smoothing."""

    def __init__(
        self,
        posterior: pd.Series,
        exact: bool,
        features: Mapping[Hashable, CategoricalFeature | GaussianFeature],
        findings: Mapping[Hashable, object],
    ):
        super().__init__(posterior, exact)
        self.features, self.findings = features, findings
        used = {name: features[name] for name in findings}
        self.counted = {name: own for name, own in used.items() if isinstance(own, CategoricalFeature)}
        self.measured = {name: own for name, own in used.items() if isinstance(own, GaussianFeature)}
        self.densities: dict[Hashable, list[Term]] = {
            name: [from_logarithm(log) for log in feature.log_densities(np.array([findings[name]]))[self.places, 0]]
            for name, feature in self.measured.items()
        }

    def working(
        self, cells: Mapping[Hashable, object], class_count: np.ndarray, prior_extras: Sequence[Fraction], ddof: float
    ) -> Working:
        """`cells` is the whole case, as it was given."""
        text = "The prior is each class's share of the rows."
        steps = [self.prior_step("Count the classes", text, self.priors(class_count))]
        if skipped := [self._why_skipped(name, cell) for name, cell in cells.items() if name not in self.findings]:
            steps.append(Step("Skip what cannot be used", "; ".join(skipped) + "."))
        tables, factors = self._conditionals(smoothed=False)
        if tables:
            steps.append(Step("Count each feature's values within each class", tables=tables))
        if self.measured:
            steps.append(self._density_step(cells, ddof))
        steps.append(self.likelihood_step("Multiply the likelihoods", factors))
        priors = self.priors(class_count, prior_extras)
        if any(prior_extras):
            steps.append(self.prior_step("Smooth the prior", "Add the pseudo-counts to the classes.", priors))
        if any(any(feature.pseudo_counts) for feature in self.counted.values()):
            tables, factors = self._conditionals(smoothed=True)
            text = "Add a pseudo-count to each value's count, and all of them to the total."
            steps.append(Step("Smooth the counts", text, tables=tables))
            steps.append(self.likelihood_step("Multiply the smoothed likelihoods", factors))
        shown = {name: cells[name] if name in self.measured else value for name, value in self.findings.items()}
        case = listed(f"{name}={value}" for name, value in shown.items())
        return self.concluded(f"Naive Bayes: P({self.target} | X) for X = ({case})", steps, factors, priors)

    def _why_skipped(self, name: Hashable, cell: object) -> str:
        feature = self.features.get(name)
        if is_blank(cell):
            return f"{name} is blank"
        if isinstance(feature, GaussianFeature) and feature.constant:
            return f"{name} was constant in the training data"
        return f"{name}={cell} is not in the training data"

    def _conditionals(self, smoothed: bool) -> tuple[list[Table], list[list[Power]]]:
        """The table of each categorical feature, and each class's factors from all the findings."""
        tables, terms = [], dict(self.densities)
        for name, feature in self.counted.items():
            extras = feature.pseudo_counts if smoothed else None
            by_class = [ratios(counts, extras) for counts in feature.counts[self.places]]
            code = feature.states.position(self.findings[name])
            tables.append(self._table(name, by_class, code))
            terms[name] = [own[code].value for own in by_class]
        return tables, [[Power(terms[name][place]) for name in self.findings] for place in range(len(self.classes))]

    def _table(self, name: Hashable, by_class: list[list[Ratio]], found: int) -> Table:
        values = self.counted[name].states.labels
        codes = range(len(values)) if len(values) <= _MOST_VALUES else [found]
        rows: list[list[Cell]] = [[str(values[code]), *(self.worked(own[code]) for own in by_class)] for code in codes]
        return Table(self.headings(str(name)), rows, f"P({name} | {self.target})", len(values) - len(rows))

    def _density_step(self, cells: Mapping[Hashable, object], ddof: float) -> Step:
        tables = []
        for name, feature in self.measured.items():
            headings = [self.target, "Rows", "Mean μ", "Variance σ²", f"Density at {cells[name]}"]
            counts, densities = map(plain_count, feature.fit.count[self.places]), map(self.shown, self.densities[name])
            means, variances = feature.mean[self.places], feature.variance[self.places]
            rows = zip(self.classes, counts, means, variances, densities, strict=True)
            caption = str(name)
            if feature.stated:
                caption += " (with the means and variances that were stated)"
            elif feature.floored.any():
                floored = listed(self.posterior.index[feature.floored])
                caption += f" (variance taken from the whole column for {floored})"
            tables.append(Table(headings, rows, caption))
        divisor = f"n − {ddof}" if ddof else "n"
        text = f"The variance is the sum of squared deviations over {divisor} rows."
        if self.exact:
            text += " A density is no fraction, so what follows from it is rounded."
        formula = "density = exp(−(x − μ)² / (2σ²)) / √(2πσ²)"
        return Step("Fit a normal curve to each number", text, [formula], tables)
