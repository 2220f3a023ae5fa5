"""Worked solutions by rejection sampling, likelihood weighting and Gibbs sampling.

Each shows the first few samples with their weights, and then the estimate from all of them. Gibbs sampling first
works out one sweep, from each variable's conditional given its Markov blanket.
"""

import math
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from bayeswork.core.labels import pluralise
from bayeswork.inference.execution import ravel_codes
from bayeswork.inference.sampling import Seed
from bayeswork.inference.semirings import to_relative_weights
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.query import Query, format_conditional, format_product, join_sentences, join_with_and
from bayeswork.network.sampling import MIN_EFFECTIVE_SIZE, SamplerResult, run_sampler
from bayeswork.render.rounding import DECIMAL_CONTEXT
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working

_DEFAULT_SAMPLES = 10_000  # the standard error falls as 1 / √n, and the time grows as n

# Higher limits show more of the samples, in a table that no longer fits on a page.
_MAX_SAMPLES_SHOWN, _MAX_SAMPLES_IF_BRIEF = 10, 5
_MAX_VARIABLES_SHOWN = 12


def explain_sampling(query: Query, method: str, samples: int | None, seed: Seed) -> Working:
    n_samples = _DEFAULT_SAMPLES if samples is None else samples
    # Scale soft evidence so that no likelihood exceeds 1, as the exact methods do.
    soft = {variable: values / max(1, values.max()) for variable, values in query.evidence.soft.items()}
    evidence = Evidence(query.evidence.hard, soft)
    # Students draw only a few samples by hand, so a rough estimate gets a warning instead of being refused.
    estimate = run_sampler(query.engine, query.targets, evidence, method, n_samples, seed, min_effective_size=1)
    title, explain = _METHODS[method]
    steps = explain(_SamplerTrace(query, evidence, estimate))
    result = query.model.to_series(query.targets, estimate.probability)
    tally, n_targets = steps[-1].tables[0], len(query.targets)
    columns = [*range(n_targets), -1, n_targets + 1]  # the states, the estimate and its standard error
    rows = [[row[column] for column in columns] for row in tally.rows]
    answer = Step("Answer", tables=[Table([tally.columns[column] for column in columns], rows, omitted=tally.omitted)])
    return Working(f"{query.name} by {title}", steps, result, answer=answer)


class _SamplerTrace:
    """The samples that one sampler drew, and the steps that present them."""

    def __init__(self, query: Query, evidence: Evidence, samples: SamplerResult):
        self.query, self.model, self.evidence, self.samples = query, query.model, evidence, samples
        self.n_samples = len(samples.codes[query.targets[0]])
        self.shown = range(min(self.n_samples, _MAX_SAMPLES_IF_BRIEF if query.brief else _MAX_SAMPLES_SHOWN))

    def explain_rejection(self) -> list[Step]:
        accepted = np.asarray(self.samples.weights)
        how = "Draw each variable from its table, parents first. Keep a sample only if it agrees with the evidence."
        if self.query.evidence.soft:
            how += " Soft evidence keeps it with a chance in proportion to its likelihood."
        verdicts = [["kept", 1] if accepted[sample] else ["rejected", 0] for sample in self.shown]
        counts = np.bincount(self._encode_targets()[accepted], minlength=len(self.samples.probability))
        text = f"Of {self.n_samples:,} samples, {accepted.sum():,} are kept."
        return [
            self._explain_samples(how, "Sample", ["Verdict", "Weight"], verdicts),
            self._explain_estimate(text, "Kept", counts.tolist()),
        ]

    def explain_weighting(self) -> list[Step]:
        log_weights = np.asarray(self.samples.weights)
        how = (
            "Fix the findings, and draw each other variable from its table, parents first. A sample's weight is the "
            "product of each finding's probability, given its parents in the sample."
        )
        if self.samples.is_defensive:
            how += (
                " The findings are so rare that some samples were drawn from flatter tables, so each weight has a "
                "last factor that corrects for this."
            )
        cells = [[self._format_weight(sample, log_weights[sample]), _exp(log_weights[sample])] for sample in self.shown]
        scaled = np.bincount(self._encode_targets(), to_relative_weights(log_weights), len(self.samples.probability))
        totals = [DECIMAL_CONTEXT.multiply(Decimal(total), _exp(log_weights.max())) for total in scaled]
        text = f"Add up the weights of all {self.n_samples:,} samples, by the state of {self.query.target_names}."
        return [
            self._explain_samples(how, "Sample", ["Product", "Weight"], cells),
            self._explain_estimate(text, "Weight", totals),
        ]

    def explain_gibbs(self) -> list[Step]:
        chains = self.samples.chains
        assert chains
        how = "Each sweep gives one sample, of weight 1. These are the first chain's."
        if chains.has_jumps:
            how += (
                " Zeros or near-zeros in the tables would trap it, so between sweeps it may jump to a fresh sample, "
                "chosen by weight."
            )
        counts = np.rint(self.samples.probability * self.samples.effective_size).astype(int)
        text = (
            f"Count the {counts.sum():,} samples, from {pluralise(chains.n_chains, 'independent chain')}. A chain "
            f"gives up to {pluralise(chains.n_sweeps, 'sweep')}, after {chains.burn_in:,} more of burn-in."
        )
        return [
            self._explain_sweep(chains.start),
            self._explain_samples(how, "Sweep", ["Weight"], [[1]] * len(self.shown)),
            self._explain_estimate(text, "Samples", counts.tolist()),
        ]

    def _explain_sweep(self, start: dict[int, int]) -> Step:
        """Return the step that follows the first sample's sweep, with a substep for each variable drawn."""
        query, state, steps = self.query, dict(start), []
        unobserved = [variable for variable in self.samples.codes if variable not in self.evidence.hard]
        for variable in unobserved[:_MAX_VARIABLES_SHOWN]:
            state[variable] = int(self.samples.codes[variable][0])
            steps.append(self._explain_draw(variable, state))
        how = (
            "Fix the findings. A sweep draws each other variable in turn, given its Markov blanket: its parents, its "
            "children and their other parents. That conditional is in proportion to its own table times its children's."
        )
        if len(start) < len(self.model.nodes):
            how += " A variable that is not asked about or observed, and has no descendant that is, is left out."
        initial = Evidence({variable: start[variable] for variable in unobserved}, {}).describe(self.model)
        first = f"After burn-in, the first chain stands at {join_with_and(initial) or 'the findings'}."
        note = f"The first {len(steps)} of {len(unobserved):,} draws follow." if len(steps) < len(unobserved) else ""
        return Step("Work through one sweep", join_sentences(query.unless_brief(how), first, note), steps=steps)

    def _explain_draw(self, variable: int, state: dict[int, int]) -> Step:
        """Return the step that finds a variable's conditional given its Markov blanket, and draws it as in `state`."""
        model, node = self.model, self.model.nodes[variable]
        family = [
            variable,
            *(child for child in model.children[variable] if child in state and child not in model.sees),
        ]
        members = sorted({member for child in family for member in model.families[child]} - {variable})
        soft = {variable: self.evidence.soft[variable]} if variable in self.evidence.soft else {}
        blanket = Evidence({member: state[member] for member in members}, soft)
        plan, slots = self.query.eliminate(family, (variable,), blanket)
        factors, weights = slots[: plan.n_leaves], slots[-1]
        name = format_conditional(str(node.name), *Evidence(blanket.hard, {}).describe(model))
        conditional = weights.normalised().named(name)
        title = f"Draw {node.name}, which comes out {node.states[state[variable]]}"
        if len(factors) == 1:
            return Step(title, formulas=[Formula(name, " = ", conditional.vector())])
        formula = Formula(name, " ∝ ", format_product(factors))
        if self.query.brief:
            return Step(title, formulas=[formula, Formula(name, " = ", conditional.vector())])
        [total] = weights.onto(()).numbers()
        table = conditional.named("Conditional").table(
            ("Product", weights.products(factors)),
            ("Quotient", [Formula(weight, " ÷ ", total) for weight in weights.numbers()]),
        )
        return Step(title, formulas=[formula], tables=[table])

    def _encode_targets(self) -> np.ndarray:
        """Return the flat index of the targets' joint state in each sample."""
        return ravel_codes(self.query.targets, self.model.sizes, self.samples.codes)

    def _format_weight(self, sample: int, log_weight: float) -> Formula:
        """Write a sample's weight as a product of likelihoods, and the importance ratio if there is one."""
        model, evidence, codes = self.model, self.evidence, self.samples.codes
        terms: list[float | Decimal] = []
        for variable in codes:
            if variable in evidence.hard and variable not in model.sees:
                terms.append(model.cpts[variable][tuple(codes[member][sample] for member in model.families[variable])])
            elif variable in evidence.soft:
                terms.append(evidence.soft[variable][codes[variable][sample]])
        if self.samples.is_defensive and all(terms):
            terms.append(_exp(log_weight - sum(map(math.log, terms))))
        return Formula.joining(" × ", terms or [1])

    def _explain_samples(self, how: str, unit: str, headings: list[str], cells: Iterable[Iterable[object]]) -> Step:
        """Return the step that tabulates the first samples, with `cells` at the end of each row."""
        query, codes = self.query, self.samples.codes
        prioritised = list(dict.fromkeys([*query.targets, *query.observed, *codes]))[:_MAX_VARIABLES_SHOWN]
        nodes = {variable: self.model.nodes[variable] for variable in codes if variable in prioritised}
        rows = [
            [sample + 1, *(str(node.states[codes[variable][sample]]) for variable, node in nodes.items()), *ending]
            for sample, ending in zip(self.shown, cells, strict=True)
        ]
        note = f"The table shows {len(nodes)} of the {len(codes):,} variables." if len(nodes) < len(codes) else ""
        table = Table([unit, *(str(node.name) for node in nodes.values()), *headings], rows)
        text = join_sentences(query.describe_abbreviation(), query.unless_brief(how), note)
        return Step("Draw the first samples", text, (), [table])

    def _explain_estimate(self, text: str, heading: str, totals: list[int] | list[Decimal]) -> Step:
        query, total = self.query, sum(totals)
        if self.samples.effective_size < MIN_EFFECTIVE_SIZE:
            text += " So few samples show the method, but neither the estimate nor its error is to be relied on."
        shape = [self.model.sizes[target] for target in query.targets]
        estimate = query.make_factor(Formula(query.name), query.targets, self.samples.probability.reshape(shape))
        shown = range(len(estimate.numbers()))
        table = estimate.table(
            (heading, [totals[row] for row in shown]),
            ("Standard error", [float(f"{self.samples.stderr[row]:.2g}") for row in shown]),
            ("Quotient", [Formula(totals[row], " ÷ ", total) for row in shown]),
        )
        formula = Formula("Total = ", Formula.joining(" + ", totals), " = ", total)
        return Step("Estimate", text, [formula], [table])


_METHODS = {
    "likelihood-weighting": ("likelihood weighting", _SamplerTrace.explain_weighting),
    "rejection": ("rejection sampling", _SamplerTrace.explain_rejection),
    "gibbs": ("Gibbs sampling", _SamplerTrace.explain_gibbs),
}


def _exp(logarithm: float) -> Decimal:
    """Exponentiate in Decimals, since a weight may be too small for a float."""
    return Decimal(logarithm).exp(DECIMAL_CONTEXT)
