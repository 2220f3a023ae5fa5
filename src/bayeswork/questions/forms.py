"""Every kind of question, and the functions of a number."""

import math
from collections.abc import Callable
from typing import NamedTuple

from bayeswork.model.labels import Labels
from bayeswork.questions.syntax import Call, Comparison, Parsed, Separation


class Form(NamedTuple):
    """How a kind of question is written.

    `shape` is a pattern over its parts in order: i for an index, then t for each bare name or e for each event,
    then after the bar o for each bare name or g for each finding. Where it takes no bare name, one is shorthand.
    """

    example: str
    shape: str
    is_number: bool = True


FORMS = {
    "probability": Form("P(Rain=yes | Late=yes)", "e+g*"),
    "distribution": Form("P(Rain | Late=yes)", "t+g*", is_number=False),
    "odds": Form("odds(Rain=yes | Late=yes)", "e+g*"),
    "best": Form("best(Rain | Late=yes)", "t+g*", is_number=False),
    "weight": Form("weight(Traffic=no | Rain=yes, Late=yes)", "e+g*"),
    "independence": Form("Rain _|_ Late | Traffic", "", is_number=False),
    "backdoor": Form("backdoor(Treatment, Outcome)", "tt", is_number=False),
    "blanket": Form("blanket(Traffic)", "t", is_number=False),
    "reachable": Form("reachable(Rain | Late)", "t+o*", is_number=False),
    "parameters": Form("parameters", ""),
    "joint_parameters": Form("joint_parameters", ""),
    "mean": Form("mean(Weight | Infected=no)", "tg*"),
    "variance": Form("variance(Weight | Infected=no)", "tg*"),
    "sd": Form("sd(Weight | Infected=no)", "tg*"),
    "density": Form("density(Weight=77 | Infected=no)", "e+g*"),
    "meu": Form("meu or meu(Test=good)", "e*"),
    "utility": Form("utility(Street=Queen)", "e+g*"),
    "decide": Form("decide(Street)", "tg*", is_number=False),
    "vpi": Form("vpi(Oil, Drill)", "tt+g*"),
    "stationary": Form("stationary(Rain=yes)", "t+|e+"),
    "viterbi": Form("viterbi(Rain[2]=yes | Umbrella[1]=yes)", "e+g*"),
    "loglik": Form("loglik", ""),
    "count": Form("count(Rain=yes, Late=no)", "e*"),
    "product": Form("product[Rain](Rain=yes, Traffic=no)", "ie+"),
    "sum": Form("sum[Rain](Traffic=no)", "ie+"),
    "cluster": Form("cluster[0](David=in, Computer=on)", "ie+"),
    "separator": Form("separator[1](David=in)", "ie+"),
    "author": Form("author(Disputed)", "t", is_number=False),
}
_NOT_TYPED = ("probability", "distribution", "independence")
WORDS = Labels(["P", *(function for function in FORMS if function not in _NOT_TYPED)], "a kind of question")

LOG_BASES = {"ln": math.e, "log2": 2, "log10": 10}
FUNCTIONS: dict[str, Callable[[float], float]] = {
    "ln": math.log,
    "log2": math.log2,
    "log10": math.log10,
    "exp": math.exp,
    "sqrt": math.sqrt,
    "abs": abs,
}


def gives_number(question: Parsed) -> bool:
    """Whether the answer is one number, as opposed to a distribution, a truth or names."""
    if isinstance(question, Call):
        return FORMS[question.function].is_number and not (question.function == "stationary" and question.targets)
    return not isinstance(question, Comparison | Separation)
