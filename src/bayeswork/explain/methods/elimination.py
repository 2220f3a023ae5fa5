"""Variable elimination, and what may be left out before it."""

import math
from itertools import count
from typing import NamedTuple

from bayeswork.explain import Formula, Step, Table, Working
from bayeswork.explain.methods.potentials import Potential, product_of
from bayeswork.explain.methods.question import Question, paragraph
from bayeswork.explain.methods.sums import Round, Sums, numbered
from bayeswork.inference.plan import Plan, Scope
from bayeswork.inference.pruning import requisite
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import Evidence
from bayeswork.model.labels import Name


class Elimination(Working):
    """A solution by variable elimination, whose factors can be looked up.

        working = net.explain("Late", order=["Rain", "Traffic"])
        working.joined("Rain").entry({"Rain": "yes", "Traffic": "no"})
        working.summed("Rain").entry({"Traffic": "no"})

    `order` lists the variables as they were eliminated. `factors` are those at the start, with the evidence
    selected, and `product` is the last one, over the targets and not yet normalised.
    """

    def __init__(self, question: Question, order: Scope):
        evidence = question.evidence.softened(question.model, [*question.targets, *order])
        pruned = prune(question, order, evidence, cut_off=True)
        numbers = count(1)
        sums = Sums(question, pruned.tables, evidence, numbers, order)
        self._question, self._sums, self.factors = question, sums, sums.factors
        self.order = [question.model.names[variable] for variable in sums.rounds]
        self.product = sums.product.named(question.joint_name) if pruned.is_joint else numbered(sums.product, numbers)
        nested = Formula(question.name, " ∝ " if question.findings else " = ", sums.nested())
        steps = [opening(question, "Write the nested sum", nested, pruned, sums.plan, sums.factors)]
        if question.brief:
            steps.append(self._on_the_board())
        else:
            steps += sums.steps()
            if self.order:
                steps.append(_cost(sums.plan))
            steps.append(self._finish())
        steps += question.normalising(self.product, pruned.is_joint)
        super().__init__(f"{question.name} by variable elimination", steps, question.result(self.product))

    def joined(self, variable: Name) -> Potential:
        """The product of the factors that mentioned the variable when its turn came."""
        return self._round_of(variable).joined

    def summed(self, variable: Name) -> Potential:
        """That product with the variable summed out."""
        return self._round_of(variable).summed

    def _round_of(self, name: Name) -> Round:
        variable = self._question.model.variables.position(name)
        if variable not in self._sums.rounds:
            raise BayesworkError(f"{name} is not eliminated in this solution; name it in `order`")
        return self._sums.rounds[variable]

    def _finish(self) -> Step:
        left, product = self._sums.left, self.product
        title = "Join what is left" if len(left) > 1 else "Read the factor that is left"
        formulas = [Formula(product.name, " = ", product_of(left))] if product.name != left[0].name else []
        return Step(title, "", formulas, [product.table(("Product", product.products(left)))])

    def _on_the_board(self) -> Step:
        sums, product = self._sums, self.product
        title = "Sum from the inside out" if self.order else "Multiply"
        last = Formula(product.name, " = ", product_of(sums.left))
        tables = [product.table()]
        if self._question.findings:
            last, tables = Formula(last, " = ", product.vector()), []
        return Step(title, sums.about_vectors(), [*sums.lines(), last], tables, unwritten=sums.unwritten())


class Pruned(NamedTuple):
    """The tables to work with, whether their product is the joint with the evidence, and the words to say so."""

    tables: set[int]
    is_joint: bool
    text: str


def prune(question: Question, wanted: Scope, evidence: Evidence, cut_off: bool) -> Pruned:
    """Barren variables always go. With `cut_off`, so do tables that only scale the answer, unless they are
    all single numbers, which texts keep.
    """
    model, kept = question.model, [*question.targets, *wanted]
    tables = model.ancestors([*kept, *question.findings])
    barren = sorted(set(range(len(model.nodes))) - tables)
    scaling = tables - requisite(model, kept, set(evidence.hard), set(evidence.soft)) if cut_off else set()
    if all(member in evidence.hard for variable in scaling for member in model.families[variable]):
        scaling = set()
    reasons = []
    if barren:
        reasons.append(
            f"Leave out {question.names(barren)}: a variable that is not asked about or observed, and has no "
            "descendant that is, sums to 1."
        )
    if scaling:
        noun = "tables" if len(scaling) > 1 else "table"
        reasons.append(
            f"Leave out the {noun} of {question.names(sorted(scaling))}: given the evidence, "
            "that part of the network scales every entry of the answer alike, and normalising cancels it."
        )
    if question.brief and reasons:
        reasons = [f"Tables not needed: {question.names(sorted([*barren, *scaling]))}."]
    return Pruned(tables - scaling, scaling.isdisjoint(question.findings), paragraph(*reasons))


def opening(
    question: Question, title: str, formula: Formula, pruned: Pruned, plan: Plan, factors: list[Potential]
) -> Step:
    """The sum that is to be worked out and, unless the solution is brief, the factors in it."""
    how = "Each variable brings its table"
    how += ", of which only the rows that agree with the evidence are kept." if plan.indexed else "."
    text = paragraph(question.about_evidence(), pruned.text, question.prose(how, question.about_weights(plan.weighted)))
    return Step(title, text, [formula], [] if question.brief else [factor.table() for factor in factors])


def _cost(plan: Plan) -> Step:
    results = list(zip(plan.steps, plan.products, plan.entries[plan.n_leaves :], strict=True))
    multiplications = sum(product for step, product, _ in results if len(step.inputs) == 2)
    additions = sum(product - size for _, product, size in results)
    terms = math.prod(plan.sizes[variable] for variable in set().union(*plan.scopes))
    rows = [
        ["Elimination", multiplications, additions, max(plan.entries)],
        ["Enumeration", terms * (plan.n_leaves - 1), terms - plan.entries[-1], terms],
    ]
    table = Table(["Method", "Multiplications", "Additions", "Largest table"], rows)
    return Step("Count the cost", "Enumeration would join all the same factors before summing anything.", (), [table])
