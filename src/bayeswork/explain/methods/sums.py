"""Summing variables out of a product of tables, read off a stepwise run of the engine."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bayeswork.explain import Formula, Step, Sub
from bayeswork.explain.methods.potentials import Potential, product_of
from bayeswork.explain.methods.question import Question
from bayeswork.inference.plan import Scope
from bayeswork.model.evidence import Evidence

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
