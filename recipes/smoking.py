"""Could naive Bayes describe smoking, bronchitis, lung cancer, an X-ray and breathlessness?"""

from itertools import combinations

import bayeswork as bw

bw.use_utf8()

YES_NO = ["yes", "no"]
# The slide's figure is lost, so this is Lauritzen and Spiegelhalter's Asia network, which has those five.
# With two states, a row needs only the probability of the first.
net = bw.Network(
    [
        bw.Node("Asia", YES_NO, 0.01),
        bw.Node("Tuberculosis", YES_NO, {"yes": 0.05, "no": 0.01}, parents=["Asia"]),
        bw.Node("Smoking", YES_NO, 0.5),
        bw.Node("LungCancer", YES_NO, {"yes": 0.1, "no": 0.01}, parents=["Smoking"]),
        bw.Node("Bronchitis", YES_NO, {"yes": 0.6, "no": 0.3}, parents=["Smoking"]),
        bw.Node(
            "Either",
            YES_NO,
            {("yes", "yes"): 1, ("yes", "no"): 1, ("no", "yes"): 1, ("no", "no"): 0},
            parents=["LungCancer", "Tuberculosis"],
        ),
        bw.Node("XRay", YES_NO, {"yes": 0.98, "no": 0.05}, parents=["Either"]),
        bw.Node(
            "Dyspnoea",
            YES_NO,
            {("yes", "yes"): 0.9, ("yes", "no"): 0.8, ("no", "yes"): 0.7, ("no", "no"): 0.1},
            parents=["Bronchitis", "Either"],
        ),
    ]
)
five = ["Smoking", "Bronchitis", "LungCancer", "XRay", "Dyspnoea"]

print(__doc__, end="\n\n")
for cause in five:
    pairs = combinations([name for name in five if name != cause], 2)
    linked = [f"{x} and {y}" for x, y in pairs if not net.independent(x, y, given=cause)]
    print(f"With {cause} as the class, still dependent: {'; '.join(linked)}")
print("No choice of class will do. As the slide says, a general network is needed:", end="\n\n")
print(net.explain("LungCancer", given={"Smoking": "yes", "XRay": "yes"}))

questions = {
    "Given smoking, are lung cancer and the X-ray independent?": {"ask": "LungCancer _|_ XRay | Smoking"},
    "Given lung cancer, are the X-ray and breathlessness independent?": {"ask": "XRay _|_ Dyspnoea | LungCancer"},
    "How likely is lung cancer in a smoker with a bad X-ray?": {"ask": "P(LungCancer=yes | Smoking=yes, XRay=yes)"},
}
print(bw.example("smoking").compare(questions, models={"default": "Asia, a stand-in"}))
