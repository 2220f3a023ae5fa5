"""Variable elimination, read off a stepwise run of the engine."""

import math
from dataclasses import replace

from bayeswork.explain import Formula, Step, Sub, Table, Working
from bayeswork.explain.methods.factors import Factor, product_of
from bayeswork.explain.methods.question import Question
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
        self._question, self._n_factors = question, 0
        self._made: dict[int, tuple[Factor, Factor]] = {}
        evidence = question.evidence.softened(question.model, [*question.targets, *order])
        tables, is_joint, pruning = prune(question, order, evidence, cut_off=True)
        plan, slots = question.run(tables, question.targets, evidence, order)
        self.factors = slots[: plan.n_leaves]
        steps = [*question.opening(), *pruning, first_factors(question, plan, self.factors)]
        left = dict(enumerate(self.factors))
        # The engine multiplies two at a time; a solution shows all the factors of a join at once.
        sources = {slot: [slot] for slot in left}
        for slot, (inputs, summed, _) in enumerate(plan.steps, plan.n_leaves):
            sources[slot] = [source for operand in inputs for source in sources.pop(operand)]
            if summed:
                factors = [left.pop(source) for source in sorted(sources[slot])]
                steps.append(self._eliminate(summed[0], factors, slots[inputs[0]], slots[slot], left, slot))
                sources[slot] = [slot]
        name = Formula(question.joint_name)
        self.product = replace(slots[-1], name=name) if is_joint else self._numbered(slots[-1])
        self.order = [question.model.names[variable] for variable in self._made]
        steps += [self._finish(list(left.values())), *question.normalising(self.product, is_joint)]
        steps += [_cost(plan)] if self.order else []
        super().__init__(f"{question.name} by variable elimination", steps, question.result(self.product))

    def joined(self, variable: Name) -> Factor:
        """The product of the factors that mentioned the variable when its turn came."""
        return self._factors_of(variable)[0]

    def summed(self, variable: Name) -> Factor:
        """That product with the variable summed out."""
        return self._factors_of(variable)[1]

    def _factors_of(self, name: Name) -> tuple[Factor, Factor]:
        variable = self._question.model.variables.position(name)
        if variable not in self._made:
            raise BayesworkError(f"{name} is not eliminated in this solution; name it in `order`")
        return self._made[variable]

    def _numbered(self, factor: Factor) -> Factor:
        self._n_factors += 1
        return factor.called("f", Sub(str(self._n_factors)))

    def _eliminate(
        self, variable: int, factors: list[Factor], joined: Factor, summed: Factor, left: dict[int, Factor], slot: int
    ) -> Step:
        name = self._question.names([variable])
        text, formulas, tables = f"Only one factor mentions {name}. Sum {name} out of it.", [], []
        if len(factors) == 1:
            [joined] = factors
        else:
            text = f"Join the factors that mention {name}, then sum {name} out."
            joined = self._numbered(joined.onto(tuple(sorted(joined.scope))))
            formulas.append(Formula(joined.name, " = ", product_of(factors)))
            tables.append(joined.table(("Product", joined.products(factors))))
        left[slot] = summed = self._numbered(summed.onto(tuple(sorted(summed.scope))))
        self._made[variable] = joined, summed
        formulas.append(Formula(summed.name, " = ", self._question.sum_over([variable]), joined.name))
        formulas.append(Formula("Factors left: ", Formula.joining(", ", [factor.name for factor in left.values()])))
        return Step(f"Eliminate {name}", text, formulas, [*tables, summed.table(("Sum", summed.sums(joined)))])

    def _finish(self, factors: list[Factor]) -> Step:
        title = "Join what is left" if len(factors) > 1 else "Read the factor that is left"
        formula = Formula(self.product.name, " = ", product_of(factors))
        formulas = [formula] if self.product.name != factors[0].name else []
        return Step(title, "", formulas, [self.product.table(("Product", self.product.products(factors)))])


def prune(question: Question, wanted: Scope, evidence: Evidence, cut_off: bool) -> tuple[set[int], bool, list[Step]]:
    """The tables to work with, whether their product is the joint with the evidence, and a step to say so.

    Barren variables always go. With `cut_off`, so do tables that only scale the answer, unless they are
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
        reasons.append(
            f"Leave out the table{'s' * (len(scaling) > 1)} of {question.names(sorted(scaling))}: given the evidence, "
            "that part of the network scales every entry of the answer alike, and normalising cancels it."
        )
    is_joint = scaling.isdisjoint(question.findings)
    return tables - scaling, is_joint, [Step("Prune", " ".join(reasons))] if reasons else []


def first_factors(question: Question, plan: Plan, factors: list[Factor]) -> Step:
    text = "Each variable brings its table." + " Keep only the rows that agree with the evidence." * bool(plan.indexed)
    title = "List the factors and apply the evidence" if question.findings else "List the factors"
    return Step(title, text + question.about_weights(plan.weighted), tables=[factor.table() for factor in factors])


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
