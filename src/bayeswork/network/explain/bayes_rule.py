"""Bayes' rule: prior times likelihood over total probability, with the targets' states as the hypotheses."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.elimination import Sums
from bayeswork.network.explain.query import Potential, Question, paragraph, product_of
from bayeswork.render.steps import Formula, Step
from bayeswork.render.working import Working


class _Part(NamedTuple):
    """The prior or the likelihood, the step that works it out, and the same as lines for the board."""

    factor: Potential
    step: Step
    lines: list[Formula]
    sums: Sums


def bayes_rule(question: Question) -> Working:
    title, numbers = f"{question.name} by Bayes' rule", count(1)
    prior = _prior(question, numbers)
    if not question.findings:
        first = Step("Prior", formulas=prior.lines, unwritten=prior.sums.unwritten()) if question.brief else prior.step
        last = Step("Posterior", "With no evidence, it is the prior.", tables=[prior.factor.table()])
        return Working(title, [first, last], question.result(prior.factor))

    likelihood = _likelihood(question, prior.factor, numbers)
    factors = [prior.factor, likelihood.factor]
    joint = prior.factor.times(likelihood.factor).named(question.joint_name)
    rule = Formula(question.name, " = ", product_of(factors), f" ÷ P({question.given})")
    if question.brief:
        lines = [rule, *prior.lines, *likelihood.lines]
        unwritten = [*prior.sums.unwritten(), *likelihood.sums.unwritten()]
        steps = [Step("State the rule", question.about_evidence(), lines, unwritten=unwritten)]
    else:
        steps = [Step("State the rule", question.about_evidence(), [rule]), prior.step, likelihood.step]
    products = joint.table(("Product", joint.products(factors)))
    steps += [
        Step("Multiply", question.prose("Weigh each prior by its likelihood."), tables=[products]),
        Step("Total probability", question.prose("Add up the products."), [question.total(joint, is_joint=True)]),
        Step("Posterior", question.prose("Divide each product by the total."), tables=[question.quotients(joint)]),
    ]
    return Working(title, steps, question.result(joint))


def _prior(question: Question, numbers: Iterator[int]) -> _Part:
    sums = Sums(question, question.model.ancestors(question.targets), Evidence({}, {}), numbers)
    prior = sums.product.named(f"P({question.asked})")
    return _worked_out(question, "Prior", "The belief before any evidence", sums, prior)


def _likelihood(question: Question, prior: Potential, numbers: Iterator[int]) -> _Part:
    model, targets = question.model, question.targets
    evidence = question.evidence.softened(model, targets)
    causes = model.ancestors(targets)
    effects = model.ancestors(question.findings) - causes
    name, meaning = f"P({question.given} | {question.asked})", "How probable each hypothesis makes the evidence"
    involved = set(question.findings).union(*(model.parents[variable] for variable in effects))
    if involved.isdisjoint(causes.difference(targets)):
        # The hypothesis screens its own causes off from the evidence, so the other tables make up the likelihood.
        sums = Sums(question, effects, evidence, numbers)
        return _worked_out(question, "Likelihood", meaning, sums, sums.product.named(name))

    sums = Sums(question, causes | effects, evidence, numbers)
    joint = sums.product.named(question.joint_name)
    worked = _worked_out(question, "Likelihood", "First the joint probability of hypothesis and evidence", sums, joint)
    likelihood = joint.over(prior).named(name)
    text = "The evidence also bears on the hypothesis's own causes, so its likelihood is that joint over the prior."
    if 0 in prior.numbers():
        text += " A hypothesis that the prior rules out is given 0."
    formula = Formula(name, " = ", joint.name, " ÷ ", prior.name)
    quotients = [Formula(above, " ÷ ", below) for above, below in zip(joint.numbers(), prior.numbers(), strict=True)]
    division = Step("Divide by the prior", text, [formula], [likelihood.table(("Quotient", quotients))])
    step = replace(worked.step, steps=(*worked.step.steps, division))
    return _Part(likelihood, step, [*worked.lines, Formula(formula, " = ", likelihood.vector())], sums)


def _worked_out(question: Question, title: str, meaning: str, sums: Sums, factor: Potential) -> _Part:
    """The factor as the product of what `sums` leaves, after a step for each hidden variable."""
    about_weights = question.about_weights(sums.plan.weighted)
    table = factor.table(("Product", factor.products(sums.left)))
    formulas = [Formula(factor.name, " = ", product_of(sums.left))] if factor.name != product_of(sums.left) else []
    lines = [*sums.lines(), Formula(*(formulas or [factor.name]), " = ", factor.vector())]
    if not sums.rounds:
        return _Part(factor, Step(title, paragraph(f"{meaning}.", about_weights), formulas, [table]), lines, sums)
    text = paragraph(f"{meaning}, with {question.names(sums.rounds)} summed out.", about_weights)
    nested = Formula(factor.name, " = ", sums.nested())
    inner = [*sums.steps(), Step("Collect what is left", "", formulas, [table])]
    return _Part(factor, Step(title, text, [nested], [each.table() for each in sums.factors], steps=inner), lines, sums)
