"""Summing variables out of a product of tables, read off a stepwise run of the engine.

Variable elimination, and what may be left out before it.

The methods that follow a formula directly: the chain rule and enumeration.
"""

import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import count
from typing import NamedTuple

from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import Name, listed
from bayeswork.inference.elimination import Plan, Scope
from bayeswork.network.engine import Engine, requisite
from bayeswork.network.evidence import Evidence
from bayeswork.network.explain.query import Potential, Question, paragraph, product_of
from bayeswork.render.steps import Formula, Step, Sub, Table
from bayeswork.render.working import Working

_MOST_FACTORS_NESTED = 40


class Round(NamedTuple):
    """One variable's turn: the factors that mention it, their product, its sum, and all the factors then left."""

    factors: list[Potential]
    joined: Potential
    summed: Potential
    left: Formula


def numbered(factor: Potential, numbers: Iterator[int]) -> Potential:
    return factor.called("f", Sub(str(next(numbers))))


class Sums:
    """The variables' `tables`, summed down to the question's targets. New factors take their `numbers` in turn.

    `factors` are those at the start and `left` those at the end, whose `product` is over the targets.
    """

    def __init__(
        self, question: Question, tables: Iterable[int], evidence: Evidence, numbers: Iterator[int], order: Scope = ()
    ):
        self._question = question
        self.plan, slots = question.run(tables, question.targets, evidence, order)
        self.factors = slots[: self.plan.n_leaves]
        self.rounds: dict[int, Round] = {}
        left = dict(enumerate(self.factors))
        # The engine multiplies two at a time; a solution shows all the factors of a join at once.
        sources = {slot: [slot] for slot in left}
        for slot, step in enumerate(self.plan.steps, self.plan.n_leaves):
            sources[slot] = [source for operand in step.inputs for source in sources.pop(operand)]
            if not step.summed:
                continue
            factors = [left.pop(source) for source in sorted(sources[slot])]
            joined = factors[0] if len(factors) == 1 else _in_model_order(slots[step.inputs[0]])
            if len(factors) > 1 and not question.brief:
                joined = numbered(joined, numbers)
            left[slot], sources[slot] = numbered(_in_model_order(slots[slot]), numbers), [slot]
            names = Formula.joining(", ", [factor.name for factor in left.values()])
            self.rounds[step.summed[0]] = Round(factors, joined, left[slot], names)
        self.left = list(left.values())
        self.product = question.ones(question.targets).times(slots[-1])

    def nested(self) -> Formula:
        """The whole calculation, with each sum pushed in as far as it goes."""
        sum_over = self._question.sum_over
        if len(self.factors) > _MOST_FACTORS_NESTED:
            return Formula(sum_over(list(self.rounds)[::-1]), product_of(self.factors))
        sums: dict[Potential, Formula] = {}

        def written(factors: list[Potential]) -> Formula:
            # A sum runs to the end of the line, so only the last can go without brackets.
            *others, last = factors
            terms = [Formula("[", sums[other], "]") if other in sums else other.name for other in others]
            return Formula.joining(" × ", [*terms, sums.get(last, last.name)])

        for variable, turn in self.rounds.items():
            sums[turn.summed] = Formula(sum_over([variable]), written(turn.factors))
        return written(self.left)

    def steps(self) -> list[Step]:
        """A step for each variable that is summed out."""
        return [self._step(variable, turn) for variable, turn in self.rounds.items()]

    def _step(self, variable: int, turn: Round) -> Step:
        name, joined, summed = self._question.names([variable]), turn.joined, turn.summed
        text = f"Only one factor mentions {name}. Sum {name} out of it."
        formulas = [
            Formula(summed.name, " = ", self._question.sum_over([variable]), joined.name),
            Formula("Factors left: ", turn.left),
        ]
        tables = [summed.table(("Sum", summed.sums(joined)))]
        if len(turn.factors) > 1:
            text = f"Join the factors that mention {name}, then sum {name} out."
            formulas.insert(0, Formula(joined.name, " = ", product_of(turn.factors)))
            tables.insert(0, joined.table(("Product", joined.products(turn.factors))))
        return Step(f"Eliminate {name}", text, formulas, tables)

    def lines(self) -> list[Formula]:
        """For a brief solution, a line for each variable that is summed out."""
        sum_over = self._question.sum_over
        return [
            Formula(
                turn.summed.name, " = ", sum_over([variable]), product_of(turn.factors), " = ", turn.summed.vector()
            )
            for variable, turn in self.rounds.items()
        ]

    def unwritten(self) -> Iterator[Formula]:
        """The arithmetic behind `lines` and the `product`, an entry at a time."""
        for variable, turn in self.rounds.items():
            n_states = self._question.model.sizes[variable]
            joined = turn.joined.onto((*turn.summed.scope, variable))
            terms = joined.products(turn.factors) or joined.numbers()
            for start in range(0, len(terms), n_states):
                yield Formula.joining(" + ", terms[start : start + n_states])
        yield from self.product.products(self.left) or ()

    def about_vectors(self) -> str:
        """How to read `lines`, if that is not plain."""
        if any(len(turn.summed.scope) > 1 for turn in self.rounds.values()):
            return "Entries follow the order of the states, the last variable changing fastest."
        return ""


def _in_model_order(factor: Potential) -> Potential:
    return factor.onto(tuple(sorted(factor.scope)))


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
