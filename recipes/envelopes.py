"""One of two envelopes holds a dollar. What does one bead drawn from it tell you?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("envelopes")

print(__doc__)
for colour in ("black", "red"):
    print()
    print(example.network.explain("Envelope", given={"Bead": colour}, method="bayes", exact=True))

questions = {
    "Before you draw, how likely is the envelope to hold the dollar?": "prior-win",
    "And after you draw a black bead?": {
        "ask": "P(Envelope=win | Bead=black)",
        "slide": "asked, no answer",
        "note": "our bead colours",
    },
    "And after a red one?": {
        "ask": "P(Envelope=win | Bead=red)",
        "slide": "asked, no answer",
        "note": "our bead colours",
    },
}
print(example.compare(questions))
