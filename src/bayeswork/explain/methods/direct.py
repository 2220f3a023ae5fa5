"""The methods that follow a formula directly: the chain rule, enumeration and Bayes' rule."""

from dataclasses import replace
from decimal import Decimal

from bayeswork.explain import Formula, Step, Working
from bayeswork.explain.methods.elimination import first_factors, prune
from bayeswork.explain.methods.factors import product_of
from bayeswork.explain.methods.question import Question
from bayeswork.inference.engine import Engine
from bayeswork.inference.plan import Scope
from bayeswork.model.errors import TooLargeError
from bayeswork.model.evidence import Evidence
from bayeswork.model.labels import listed

MOST_TERMS = 1_000_000


def chain_rule(engine: Engine, event: dict[int, int], exact: bool) -> Working:
    """The probability of an event that names all its variables' parents, as one product."""
    findings = Evidence(event, {})
    root = next(variable for variable in engine.model.order if variable in event)
    plan, slots = Question(engine, (root,), Evidence({}, {}), exact).run(event, (), findings)
    factors, [value] = slots[: plan.n_leaves], slots[-1].numbers()
    name = f"P({listed(findings.describe(engine.model))})"
    numbers = Formula.joining(" × ", [factor.numbers()[0] for factor in factors])
    text = "Take one entry from each variable's table, and multiply."
    step = Step("Multiply", text, [Formula(name, " = ", product_of(factors), " = ", numbers, " = ", value)])
    return Working(f"{name} by the chain rule", [step], value if exact else float(value))


def enumeration(question: Question, order: Scope) -> Working:
    """Every term of the sum over the hidden variables, those in `order` outermost."""
    model, targets = question.model, question.targets
    evidence = question.evidence.softened(model, [*targets, *order])
    tables, _, pruning = prune(question, order, evidence, cut_off=False)
    hidden = (*order, *sorted(tables.difference(targets, order, evidence.hard)))
    if (n_terms := model.size(targets + hidden)) > MOST_TERMS:
        raise TooLargeError(
            f"Enumeration would add up {Decimal(n_terms):.3g} terms, and the limit is {MOST_TERMS:,}. "
            "Use the method elimination."
        )
    plan, slots = question.run(tables, targets + hidden, evidence)
    factors = slots[: plan.n_leaves]
    terms = replace(slots[-1], name=Formula("Term" if hidden else question.joint_name))
    joint = replace(terms.onto(targets), name=Formula(question.joint_name))
    text = "The joint probability is the product of the factors."
    text += f" Sum it over every state of {question.names(hidden)}." * bool(hidden)
    formula = Formula(joint.name, " = ", question.sum_over(hidden), product_of(factors))
    steps = [*question.opening(), *pruning, first_factors(question, plan, factors)]
    steps.append(Step("Write out the terms", text, [formula], [terms.table(("Product", terms.products(factors)))]))
    if hidden:
        steps.append(Step("Add them up", tables=[joint.table(("Sum", joint.sums(terms)))]))
    steps += question.normalising(joint, is_joint=True)
    return Working(f"{question.name} by enumeration", steps, question.result(joint))


def bayes_rule(question: Question) -> Working:
    """Prior times likelihood over total probability, with the targets' states as the hypotheses."""
    model, targets, given = question.model, question.targets, question.given
    title, causes = f"{question.name} by Bayes' rule", model.ancestors(targets)
    prior = replace(question.run(causes, targets, Evidence({}, {}))[1][-1], name=Formula(f"P({question.asked})"))
    above = sorted(causes.difference(targets))
    text = "The belief before any evidence" + f", with {question.names(above)} summed out" * bool(above) + "."
    prior_step = Step("Prior", text, tables=[prior.table()])
    if not question.findings:
        return Working(
            title, [prior_step, Step("Posterior", "With no evidence, it is the prior.")], question.result(prior)
        )

    evidence = question.evidence.softened(model, targets)
    tables = model.ancestors([*targets, *question.findings])
    plan, slots = question.run(tables, targets, evidence)
    joint = replace(slots[-1], name=Formula(question.joint_name))
    likelihood = replace(joint.over(prior), name=Formula(f"P({given} | {question.asked})"))
    hidden = sorted(tables.difference(targets, evidence.hard))
    text = "How probable each hypothesis makes the evidence" + f", with {question.names(hidden)} summed out" * bool(
        hidden
    )
    text, formulas, factors = text + "." + question.about_weights(plan.weighted), [], []
    if not above:  # the prior is the targets' own tables, so the other factors make up the likelihood
        owners = [*(family[-1] for family in plan.families[: len(plan.tables)]), *[None] * len(plan.weighted)]
        factors = [factor for owner, factor in zip(owners, slots, strict=False) if owner not in targets]
        if hidden or len(factors) > 1:
            formulas.append(Formula(likelihood.name, " = ", question.sum_over(hidden), product_of(factors)))
    if factors and not hidden:
        product = question.ones(targets)
        for factor in factors:
            product = product.times(factor)
        likelihood = replace(product, name=likelihood.name)
    elif 0 in prior.numbers():
        text += " A hypothesis that the prior rules out is given 0."
    products = None if hidden else likelihood.products(factors)
    rule = Formula(question.name, " = ", product_of([prior, likelihood]), f" ÷ P({given})")
    weighing = joint.table(("Product", joint.products([prior, likelihood])))
    [normalising] = question.normalising(joint, is_joint=True)
    total = "Multiply each prior by its likelihood, and add up the products."
    steps = [
        *question.opening(),
        Step("State the rule", formulas=[rule]),
        prior_step,
        Step("Likelihood", text, formulas, [likelihood.table(("Product", products))]),
        Step("Total probability", total, normalising.formulas, [weighing]),
        Step("Posterior", "Divide each product by the total.", tables=normalising.tables),
    ]
    return Working(title, steps, question.result(joint))
