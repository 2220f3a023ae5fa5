"""Worked solutions by Bayes' rule, P(h | e) = P(h) P(e | h) / P(e), with the targets' states as the hypotheses."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.elimination import EliminationTrace
from bayeswork.network.explain.query import Potential, Query, format_product, join_sentences
from bayeswork.render.steps import Formula, Step
from bayeswork.render.working import Working


class _Term(NamedTuple):
    """The prior or the likelihood, with its derivation as a full `step` and as `lines` for a brief solution."""

    factor: Potential
    step: Step
    lines: list[Formula]
    trace: EliminationTrace


def explain_bayes_rule(query: Query) -> Working:
    title, counter = f"{query.name} by Bayes' rule", count(1)
    prior = _derive_prior(query, counter)
    if not query.observed:
        first = prior.step
        if query.brief:
            first = Step("Prior", formulas=prior.lines, unwritten=[*prior.trace.iter_unwritten()])
        last = Step("Posterior", "With no evidence, it is the prior.", tables=[prior.factor.table()])
        return Working(title, [first, last], query.compute_posterior(prior.factor))

    likelihood = _derive_likelihood(query, prior.factor, counter)
    factors = [prior.factor, likelihood.factor]
    joint = prior.factor.times(likelihood.factor).named(query.joint_name)
    rule = Formula(query.name, " = ", format_product(factors), f" ÷ P({query.evidence_text})")
    if query.brief:
        lines = [rule, *prior.lines, *likelihood.lines]
        unwritten = [*prior.trace.iter_unwritten(), *likelihood.trace.iter_unwritten()]
        steps = [Step("State the rule", query.describe_abbreviation(), lines, unwritten=unwritten)]
    else:
        steps = [Step("State the rule", query.describe_abbreviation(), [rule]), prior.step, likelihood.step]
    products = joint.table(("Product", joint.products(factors)))
    total, posterior = query.format_total(joint, is_joint=True), query.tabulate_posterior(joint)
    steps += [
        Step("Multiply", query.unless_brief("Weigh each prior by its likelihood."), tables=[products]),
        Step("Total probability", query.unless_brief("Add up the products."), [total]),
        Step("Posterior", query.unless_brief("Divide each product by the total."), tables=[posterior]),
    ]
    return Working(title, steps, query.compute_posterior(joint))


def _derive_prior(query: Query, counter: Iterator[int]) -> _Term:
    trace = EliminationTrace(query, query.model.ancestors(query.targets), Evidence({}, {}), counter)
    prior = trace.product.named(f"P({query.target_names})")
    return _make_term(query, "Prior", "The belief before any evidence", trace, prior)


def _derive_likelihood(query: Query, prior: Potential, counter: Iterator[int]) -> _Term:
    model, targets = query.model, query.targets
    evidence = query.evidence.soften(model, targets)
    ancestors = model.ancestors(targets)
    others = model.ancestors(query.observed) - ancestors
    name = f"P({query.evidence_text} | {query.target_names})"
    involved = set(query.observed).union(*(model.parents[variable] for variable in others))
    if involved.isdisjoint(ancestors.difference(targets)):
        # The targets d-separate their ancestors from the evidence, so the other CPTs make up the likelihood.
        trace = EliminationTrace(query, others, evidence, counter)
        meaning = "How probable each hypothesis makes the evidence"
        return _make_term(query, "Likelihood", meaning, trace, trace.product.named(name))

    trace = EliminationTrace(query, ancestors | others, evidence, counter)
    joint = trace.product.named(query.joint_name)
    joint_term = _make_term(query, "Likelihood", "First the joint probability of hypothesis and evidence", trace, joint)
    likelihood = joint.over(prior).named(name)
    text = "The evidence also bears on the hypothesis's own causes, so its likelihood is that joint over the prior."
    if 0 in prior.numbers():
        text += " A hypothesis that the prior rules out is given 0."
    formula = Formula(name, " = ", joint.name, " ÷ ", prior.name)
    quotients = [Formula(a, " ÷ ", b) for a, b in zip(joint.numbers(), prior.numbers(), strict=True)]
    division = Step("Divide by the prior", text, [formula], [likelihood.table(("Quotient", quotients))])
    step = replace(joint_term.step, steps=(*joint_term.step.steps, division))
    return _Term(likelihood, step, [*joint_term.lines, Formula(formula, " = ", likelihood.vector())], trace)


def _make_term(query: Query, title: str, meaning: str, trace: EliminationTrace, factor: Potential) -> _Term:
    """Explain `factor` as the trace's product, with a substep for each eliminated variable."""
    legend = query.describe_evidence_factors(trace.plan.weighted)
    table = factor.table(("Product", factor.products(trace.remaining)))
    product = format_product(trace.remaining)
    formulas = [Formula(factor.name, " = ", product)] if factor.name != product else []
    lines = [*trace.iter_brief_lines(), Formula(*(formulas or [factor.name]), " = ", factor.vector())]
    if not trace.buckets:
        return _Term(factor, Step(title, join_sentences(f"{meaning}.", legend), formulas, [table]), lines, trace)
    text = join_sentences(f"{meaning}, with {query.format_names(trace.buckets)} summed out.", legend)
    nested = Formula(factor.name, " = ", trace.format_nested_sum())
    inner = [*trace.explain_buckets(), Step("Collect what is left", "", formulas, [table])]
    step = Step(title, text, [nested], [initial.table() for initial in trace.factors], steps=inner)
    return _Term(factor, step, lines, trace)
