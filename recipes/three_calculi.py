"""A patient has a fever and aches, and sneezes. Is it flu, a cold or an allergy? Four ways to reason about it."""

import warnings

import bayeswork as bw
from bayeswork.uncertainty import FuzzySet, Mass, combine_certainty, mamdani, rule_certainty

with warnings.catch_warnings(action="ignore"):  # pgmpy imports modules that it has deprecated
    from pgmpy.inference import VariableElimination

bw.use_utf8()

ILLNESSES = ["flu", "cold", "allergy"]

print(__doc__, end="\n\n")
print("The lecture names certainty factors, evidence theory and fuzzy reasoning without numbers, so these are ours.")
print("Each calculus asks the doctor for different numbers, so their answers are not on one scale.")

print("\n1. Bayes' rule needs a prior, and the chance of each symptom under each illness.")
net = bw.Network(
    [
        bw.Node("Illness", ILLNESSES, [0.1, 0.6, 0.3]),
        bw.Node("Fever", ["yes", "no"], {"flu": 0.9, "cold": 0.2, "allergy": 0.01}, parents=["Illness"]),
        bw.Node("Aches", ["yes", "no"], {"flu": 0.8, "cold": 0.2, "allergy": 0.1}, parents=["Illness"]),
        bw.Node("Sneezing", ["yes", "no"], {"flu": 0.4, "cold": 0.8, "allergy": 0.9}, parents=["Illness"]),
    ]
)
symptoms = {"Fever": "yes", "Aches": "yes", "Sneezing": "yes"}
posterior = net.query("Illness", symptoms)
for illness, prior in net.query("Illness").items():
    factors = [prior, *(net.probability({name: "yes"}, {"Illness": illness}) for name in symptoms)]
    product = net.probability({"Illness": illness, **symptoms})
    print(f"   {illness}: {' × '.join(f'{factor:g}' for factor in factors)} = {product:g}")
print(f"   Flu's share of the total is {posterior['flu']:.4f}.")

print("\n2. Certainty factors need no prior. Each rule speaks for or against flu, from -1 to 1.")
fever, aches, sneezing = rule_certainty(0.6, 1), rule_certainty(0.5, 0.8), rule_certainty(-0.2, 1)
support, certainty = combine_certainty(fever, aches), combine_certainty(fever, aches, sneezing)
print(f"   Fever gives {fever} and sneezing {sneezing}. Aches give 0.5 × 0.8 = {aches}, as we are only 0.8 sure.")
print(f"   Two rules in favour: {fever} + {aches} - {fever} × {aches} = {support}")
print(f"   And one against: ({support} - {-sneezing}) ÷ (1 - {-sneezing}) = {certainty}")

print("\n3. In evidence theory a symptom supports a set of illnesses, and the rest of its mass says 'I do not know'.")
feverish = Mass({("flu", "cold"): 0.8}, ILLNESSES).combine(Mass({"flu": 0.5}, ILLNESSES))
sneezes = Mass({("cold", "allergy"): 0.4}, ILLNESSES)
combined = feverish.combine(sneezes)
print("   Fever puts 0.8 on {flu, cold}, aches 0.5 on {flu}, and sneezing 0.4 on {cold, allergy}.")
print("   Dempster's rule multiplies the masses and intersects their sets.")
print(f"   Aches and sneezing conflict, by {feverish.conflict(sneezes):g}. That is dropped, and the rest rescaled:")
for subset, mass in combined.masses.items():
    print(f"     {mass:.3f} on {{{', '.join(subset)}}}")
belief, plausibility = combined.belief("flu"), combined.plausibility("flu")
print(f"   Flu has belief {belief:g} and plausibility {plausibility:g}. The gap between them is ignorance.")

print("\n4. Fuzzy sets are for vague words, not unknown facts: 38.5 °C is known exactly, but is it 'high'?")
high = FuzzySet({37: 0, 39: 1})
short, long = FuzzySet({0: 0, 2: 1, 4: 0}), FuzzySet({3: 0, 6: 1, 9: 0})
rest = mamdani([({"Temperature": high}, long), ({"Temperature": ~high}, short)], {"Temperature": 38.5})
print(f"   It is high to degree {high(38.5)}. The rules: if it is high, rest long; if not, take a short rest.")
print(f"   So 'long' is cut off at {high(38.5)} and 'short' at {(~high)(38.5)}. Their union, over days of rest, is")
print(f"   {rest},\n   whose centroid is {rest.centroid():.2f} days.")

by_pgmpy = VariableElimination(net.to_pgmpy()).query(["Illness"], symptoms).get_value(Illness="flu")
answers = {
    "How probable is flu?": (posterior["flu"], by_pgmpy),
    "What is its certainty factor?": (certainty, "no such method"),
    "And the belief in it?": (belief, "no such method"),
    "How many days of rest?": (rest.centroid(), "no such method"),
}
rows = {text: {"model": "our patient", "bayeswork": a, "pgmpy": b} for text, (a, b) in answers.items()}
print(bw.example("graphical-model-forms").compare(rows))
