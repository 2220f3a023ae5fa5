"""Half of those with flu have a headache. You have a headache: is flu an even bet?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("flu-headache")

print(__doc__, end="\n\n")
print(example.network.explain("Flu", given={"Headache": "yes"}, method="bayes", exact=True))

questions = {
    "How likely are flu and a headache together?": {"ask": "P(Flu=yes, Headache=yes)"},
    "You have a headache. How likely is flu?": "flu-given-headache",
}
print(example.compare(questions))
