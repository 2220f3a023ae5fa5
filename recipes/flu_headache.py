"""One person in 40 has flu, and one in 10 has a headache. Half of those with flu have a headache.
You have a headache: is flu an even bet?"""

import bayeswork as bw

bw.use_utf8()

working = bw.bayes(prior={"flu": "1/40"}, likelihood={"flu": "1/2"}, evidence="1/10", explain=True, exact=True)

print(__doc__, end="\n\n")
print(working, end="\n\n")
print("No: headaches are four times as common as flu, so P(flu | headache) is a quarter of P(headache | flu).")
print("pgmpy cannot start from P(headache), so it answers from a network that has the same three numbers.")

questions = {
    "How likely are flu and a headache together?": {"ask": "P(Flu=yes, Headache=yes)"},
    "You have a headache. How likely is flu?": {"claim": "flu-given-headache", "bayeswork": working.result["flu"]},
}
print(bw.example("flu-headache").compare(questions))
