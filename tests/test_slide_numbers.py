"""The lectures' numbers, computed by plain pgmpy and scikit-learn with nothing of bayeswork.

Each claim in `datasets/*/claims.toml` whose question has one of the `FORMS` below is a test. It is compared with
`correct` where the slide is wrong or gives no answer, and otherwise with `printed`.

Covered: probabilities and their comparisons, d-separation, parameter counts, the factors of variable elimination,
CPTs learnt from data, and naive Bayes with categorical and Gaussian features.

Left to `bayeswork check`, because neither library gives them directly: a cluster tree's tables between messages,
expected utilities, and the kinds of model in `OTHER_MODELS`.
"""

import re
import tomllib
import warnings
from decimal import Decimal
from fractions import Fraction
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.preprocessing import OrdinalEncoder

# pgmpy imports its own deprecated modules, and warnings are errors here.
with warnings.catch_warnings(action="ignore", category=FutureWarning):
    from pgmpy.factors import factor_product
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

DATASETS = Path(__file__).parents[1] / "datasets"


def read_toml(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))


def read_data(model):
    return pd.read_csv(model["folder"] / model["data"], dtype=str)


def parse_states(text):
    """Turn `A=a, B=b` into a dict."""
    return dict(pair.split("=") for pair in text.split(", ") if pair)


def build_cpt(name, nodes):
    parents = nodes[name].get("parents", [])
    states = {variable: nodes[variable]["states"] for variable in [name, *parents]}
    cpt = TabularCPD.get_uniform(name, parents, {variable: len(states[variable]) for variable in states}, states)
    # Where a lecture only counts parameters, it gives no table, and the CPT stays uniform.
    if "table" in nodes[name]:
        rows = nodes[name]["table"] if parents else [nodes[name]["table"]]
        for row in rows:  # The parents' states, then a probability for each state of the node.
            given = dict(zip(parents, row, strict=False))
            for state, entry in zip(states[name], row[len(parents) :], strict=True):
                cpt.set_value(float(Fraction(entry)), **given, **{name: state})
    return cpt


def build_network(model):
    """A network from a file, a bare graph, or a graph with maximum-likelihood CPTs."""
    if "edges" in model:
        network = DiscreteBayesianNetwork(model["edges"])
        return network.fit(read_data(model)) if "data" in model else network
    nodes = read_toml(model["folder"] / model["network"])["nodes"]
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(nodes)
    network.add_edges_from([(parent, name) for name in nodes for parent in nodes[name].get("parents", [])])
    network.add_cpds(*[build_cpt(name, nodes) for name in nodes if "states" in nodes[name]])
    return network


def fit_gaussian(model, feature):
    data = read_data(model)
    return GaussianNB(var_smoothing=0).fit(data[[feature]].to_numpy(float), data[model["target"]])


def naive_bayes_joint(model, states):
    """P(class, features) for each class that `states` allows. A numeric feature contributes its density."""
    data = read_data(model)
    labels = data.pop(model["target"])
    numeric = [feature for feature in data if data[feature].str.isdecimal().all()]
    encoder = OrdinalEncoder()
    codes = encoder.fit_transform(data.drop(columns=numeric))
    with np.errstate(divide="ignore"):  # Without smoothing, a zero count has a logarithm of -inf.
        classifier = CategoricalNB(alpha=model["smoothing"]).fit(codes, labels)

    # scikit-learn never smooths the prior, but one lecture does.
    counts = classifier.class_count_ + (model["smoothing"] if model.get("smooth_prior") else 0)
    joint = pd.Series(counts / counts.sum(), index=classifier.classes_)
    for name, state in states.items():
        if name == model["target"]:
            joint[joint.index != state] = 0
        elif name in numeric:
            gaussian = fit_gaussian(model, name)
            joint *= np.exp(gaussian.predict_joint_log_proba([[float(state)]])[0]) / gaussian.class_prior_
        else:
            column = list(encoder.feature_names_in_).index(name)
            code = list(encoder.categories_[column]).index(state)
            joint *= np.exp(classifier.feature_log_prob_[column][:, code])
    return joint


def probability(model, question):
    event, _, evidence = question.partition(" | ")
    event, evidence = parse_states(event), parse_states(evidence)
    if "target" in model:
        return naive_bayes_joint(model, event | evidence).sum() / naive_bayes_joint(model, evidence).sum()
    posterior = VariableElimination(build_network(model)).query(list(event), evidence, show_progress=False)
    return posterior.get_value(**event)


def compare_probabilities(model, left, sign, right):
    difference = probability(model, left) - probability(model, right)
    return bool(difference > 1e-12 if sign == ">" else difference < -1e-12)  # Rounding error must not break a tie.


def is_d_separated(model, start, ends, observed):
    network = build_network(model)
    observed = observed.split(", ") if observed else []
    return not any(network.is_dconnected(start, end, observed) for end in ends.split(", "))


def count_parameters(model):
    # Each column of a CPT sums to 1, so its first row is not free.
    return sum(cpt.get_values()[1:].size for cpt in build_network(model).get_cpds())


def count_joint_parameters(model):
    return prod(build_network(model).get_cardinality().values()) - 1


def elimination_entry(model, step, variable, entry):
    """An entry of a variable's `product` of factors, or of its `sum`, when eliminating in the lecture's order."""
    order, evidence = model["working"]["order"], model["working"].get("given", {})
    network = build_network(model)
    # A variable that the lecture neither asks for nor eliminates is barren, so its CPT is left out.
    factors = [network.get_cpds(name).to_factor() for name in [model["working"]["target"], *order]]
    for name in order[: order.index(variable) + 1]:
        product = factor_product(*[factor for factor in factors if name in factor.scope()])
        if name in evidence:
            summed = product.reduce([(name, evidence[name])], inplace=False)
        else:
            summed = product.marginalize([name], inplace=False)
        factors = [factor for factor in factors if name not in factor.scope()] + [summed]
    return (product if step == "product" else summed).get_value(**parse_states(entry))


def best_class(model, evidence):
    return naive_bayes_joint(model, parse_states(evidence)).idxmax()


def gaussian_parameter(model, parameter, feature, label):
    gaussian = fit_gaussian(model, feature)
    values = gaussian.theta_ if parameter == "mean" else gaussian.var_
    return values[list(gaussian.classes_).index(label), 0]


# The form of a question, and the function that answers it from the model and the pattern's groups.
FORMS = {
    r"(?:P|density)\(([^()]+)\)": probability,  # P(A=a, B=b | C=c)
    r"P\((.+)\) ([<>]) P\((.+)\)": compare_probabilities,  # P(A=a | B=b) > P(A=a)
    r"(\w+) _\|_ ([^|]+)(?: \| (.+))?": is_d_separated,  # A _|_ B, C | D
    r"parameters": count_parameters,
    r"joint_parameters": count_joint_parameters,
    r"(product|sum)\[(\w+)\]\((.+)\)": elimination_entry,  # sum[A](B=b)
    r"best\(\w+ \| (.+)\)": best_class,  # best(Class | A=a)
    r"(mean|variance)\((\w+) \| \w+=(\w+)\)": gaussian_parameter,  # mean(X | Class=c)
}

# The keys of a network rebuilt in another order, of Gaussians stated rather than fitted, and of authorship.
OTHER_MODELS = {"order", "gaussians", "authors"}


def select_claims():
    for path in sorted(DATASETS.glob("*/claims.toml")):
        example = read_toml(path)
        for claim in example.get("claims", []):
            model = example["models"][claim["model"]] if "model" in claim else example
            model = model | {"folder": path.parent}
            for form, answer in FORMS.items():
                match = re.fullmatch(form, claim["ask"])
                if match and OTHER_MODELS.isdisjoint(model):
                    yield pytest.param(claim, model, answer, match.groups(), id=f"{path.parent.name}/{claim['id']}")


CLAIMS = list(select_claims())


def tolerance(number):
    """Half a unit of the last printed digit. A fraction, 0 and 1 are exact, up to rounding error."""
    if "/" in number or number in ("0", "1"):
        return 1e-12 * float(Fraction(number))
    return 0.5 * 10 ** Decimal(number).as_tuple().exponent


@pytest.mark.parametrize(("claim", "model", "answer", "arguments"), CLAIMS)
def test_claim(claim, model, answer, arguments):
    expected = claim["correct"] if "correct" in claim else claim["printed"]
    computed = answer(model, *arguments)
    if isinstance(computed, bool):
        assert str(computed).lower() == expected
    elif isinstance(computed, str):
        assert computed == expected
    else:
        assert computed == pytest.approx(float(Fraction(expected)), abs=tolerance(expected))
        if "correct" in claim:  # It is never coarsely rounded: 0.5 means 0.500000.
            assert computed == pytest.approx(float(Fraction(expected)), rel=1e-6, abs=0)


def test_at_least_220_claims_are_selected():
    assert len(CLAIMS) >= 220
