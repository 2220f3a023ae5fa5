"""The methods that follow a formula directly: the chain rule and enumeration."""

from decimal import Decimal

from bayeswork.explain import Formula, Step, Working
from bayeswork.explain.methods.elimination import opening, prune
from bayeswork.explain.methods.potentials import product_of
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
    plan, slots = Question(engine, (), Evidence({}, {}), exact).run(event, (), findings)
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
    pruned = prune(question, order, evidence, cut_off=False)
    hidden = (*order, *sorted(pruned.tables.difference(targets, order, evidence.hard)))
    if (n_terms := model.size(targets + hidden)) > MOST_TERMS:
        raise TooLargeError(
            f"Enumeration would add up {Decimal(n_terms):.3g} terms, and the limit is {MOST_TERMS:,}. "
            "Use the method elimination."
        )
    plan, slots = question.run(pruned.tables, targets + hidden, evidence)
    factors = slots[: plan.n_leaves]
    terms = slots[-1].named("Term" if hidden else question.joint_name)
    joint = terms.onto(targets).named(question.joint_name)
    formula = Formula(joint.name, " = ", question.sum_over(hidden), product_of(factors))
    steps = [opening(question, "Write the sum", formula, pruned, plan, factors)]
    if not (question.brief and hidden):
        steps.append(Step("Write out the terms", tables=[terms.table(("Product", terms.products(factors)))]))
    if hidden:
        steps.append(Step("Add up the terms", tables=[joint.table(("Sum", joint.sums(terms)))]))
    steps += question.normalising(joint, is_joint=True)
    return Working(f"{question.name} by enumeration", steps, question.result(joint))
