"""The sampling methods: the first samples that were drawn, their weights, and the tally of them all."""

import math
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from bayeswork.inference.execution import flat_position
from bayeswork.inference.sampling import Seed
from bayeswork.inference.semirings import from_logs
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.query import Question, paragraph
from bayeswork.network.sampling import Sampled, sampled
from bayeswork.render.rounding import DECIMALS
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working

_TITLES = {"likelihood-weighting": "likelihood weighting", "rejection": "rejection sampling", "gibbs": "Gibbs sampling"}
SAMPLERS = tuple(_TITLES)
_DEFAULT_SAMPLES = 10_000
_FEWEST_TO_TRUST = 30
_SHOWN, _SHOWN_BRIEFLY = 10, 5
_MOST_VARIABLES_SHOWN = 12


def explain_sampling(question: Question, method: str, samples: int | None, seed: Seed) -> Working:
    count = _DEFAULT_SAMPLES if samples is None else samples
    # A class draws a handful of samples by hand, so a rough estimate is shown, with a caution, and not refused.
    found = sampled(question.engine, question.targets, _scaled(question.evidence), method, count, seed, fewest=1)
    run = _Samples(question, found)
    steps = {"likelihood-weighting": run.weighting, "rejection": run.rejection, "gibbs": run.gibbs}[method]()
    result = question.model.distribution(question.targets, found.probability)
    return Working(f"{question.name} by {_TITLES[method]}", steps, result)


class _Samples:
    def __init__(self, question: Question, found: Sampled):
        self.question, self.model, self.found = question, question.model, found
        self.drawn = len(found.codes[question.targets[0]])
        self.first = range(min(self.drawn, _SHOWN_BRIEFLY if question.brief else _SHOWN))

    def rejection(self) -> list[Step]:
        kept = np.asarray(self.found.weights)
        how = "Draw each variable from its table, parents first. Keep a sample only if it agrees with the evidence."
        if self.question.evidence.soft:
            how += " Soft evidence keeps it with a chance in proportion to its likelihood."
        verdicts = [["kept", 1] if kept[sample] else ["rejected", 0] for sample in self.first]
        counts = np.bincount(self._outcomes()[kept], minlength=len(self.found.probability))
        text = f"Of {self.drawn:,} samples, {kept.sum():,} are kept."
        return [
            self._drawing(how, "Sample", ["Verdict", "Weight"], verdicts),
            self._tally(text, "Kept", counts.tolist()),
        ]

    def weighting(self) -> list[Step]:
        log_weights = np.asarray(self.found.weights)
        how = (
            "Fix the findings, and draw each other variable from its table, parents first. A sample's weight is the "
            "product of each finding's probability, given its parents in the sample."
        )
        if self.found.explored is not None:
            how += (
                " The findings are so rare that some samples were drawn from flatter tables, so each weight has a "
                "last factor that corrects for this."
            )
        weights = [
            [self._product(sample, log_weights[sample]), _from_log(log_weights[sample])] for sample in self.first
        ]
        scaled = np.bincount(self._outcomes(), from_logs(log_weights), len(self.found.probability))
        totals = [DECIMALS.multiply(Decimal(total), _from_log(log_weights.max())) for total in scaled]
        text = f"Add up the weights of all {self.drawn:,} samples, by the state of {self.question.asked}."
        return [self._drawing(how, "Sample", ["Product", "Weight"], weights), self._tally(text, "Weight", totals)]

    def gibbs(self) -> list[Step]:
        chains, sweeps = self.found.chains, self.found.sweeps
        how = (
            "Fix the findings. A sweep draws each other variable afresh, given its Markov blanket. After a burn-in, "
            "each sweep gives one sample, of weight 1. These are the first chain's."
        )
        counts = np.rint(self.found.probability * chains * sweeps).astype(int)
        text = f"Count the samples of {chains:,} independent chains, of {sweeps:,} sweeps each."
        drawing = self._drawing(how, "Sweep", ["Weight"], [[1]] * len(self.first))
        return [drawing, self._tally(text, "Samples", counts.tolist())]

    def _outcomes(self) -> np.ndarray:
        return flat_position(self.question.targets, self.model.sizes, self.found.codes)

    def _product(self, sample: int, log_weight: float) -> Formula:
        model, evidence, codes = self.model, _scaled(self.question.evidence), self.found.codes
        terms: list[float | Decimal] = []
        for variable in codes:
            if variable in evidence.hard and variable not in model.sees:
                terms.append(
                    model.tables[variable][tuple(codes[member][sample] for member in model.families[variable])]
                )
            elif variable in evidence.soft:
                terms.append(evidence.soft[variable][codes[variable][sample]])
        if self.found.explored is not None and all(terms):
            terms.append(_from_log(log_weight - sum(map(math.log, terms))))
        return Formula.joining(" × ", terms or [1])

    def _drawing(self, how: str, unit: str, headings: list[str], cells: Iterable[Iterable[object]]) -> Step:
        """The first samples, a row each, ending in these cells."""
        question, codes = self.question, self.found.codes
        foremost = list(dict.fromkeys([*question.targets, *question.findings, *codes]))[:_MOST_VARIABLES_SHOWN]
        nodes = {variable: self.model.nodes[variable] for variable in codes if variable in foremost}
        rows = [
            [sample + 1, *(str(node.states[codes[variable][sample]]) for variable, node in nodes.items()), *ending]
            for sample, ending in zip(self.first, cells, strict=True)
        ]
        cut = f"The table shows {len(nodes)} of the {len(codes):,} variables." if len(nodes) < len(codes) else ""
        table = Table([unit, *(str(node.name) for node in nodes.values()), *headings], rows)
        return Step(
            "Draw the first samples", paragraph(question.about_evidence(), question.prose(how), cut), (), [table]
        )

    def _tally(self, text: str, heading: str, totals: list[int] | list[Decimal]) -> Step:
        question, total = self.question, sum(totals)
        if self.found.effective < _FEWEST_TO_TRUST:
            text += " So few samples show the method, but neither the estimate nor its error is to be relied on."
        estimate = question.factor(Formula(question.name), question.targets, self._by_state(self.found.probability))
        shown = range(len(estimate.numbers()))
        table = estimate.table(
            (heading, [totals[row] for row in shown]),
            ("Standard error", [float(f"{self.found.stderr[row]:.2g}") for row in shown]),
            ("Quotient", [Formula(totals[row], " ÷ ", total) for row in shown]),
        )
        formula = Formula("Total = ", Formula.joining(" + ", totals), " = ", total)
        return Step("Estimate", text, [formula], [table])

    def _by_state(self, values: np.ndarray) -> np.ndarray:
        return values.reshape([self.model.sizes[target] for target in self.question.targets])


def _scaled(evidence: Evidence) -> Evidence:
    """As in the other methods, no likelihood exceeds 1."""
    return evidence._replace(soft={v: weights / max(1, weights.max()) for v, weights in evidence.soft.items()})


def _from_log(logarithm: float) -> Decimal:
    """A weight may be too small for a float."""
    return Decimal(logarithm).exp(DECIMALS)
