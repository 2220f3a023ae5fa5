"""One of two envelopes holds a dollar. What does one bead drawn from it tell you?"""

import bayeswork as bw

example = bw.example("envelopes")

print(__doc__, end="\n\n")
for colour in ("black", "red"):
    print(example.network.explain("Envelope", given={"Bead": colour}, method="bayes", exact=True), end="\n\n")
print(example.check())
