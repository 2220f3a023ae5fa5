"""Could naive Bayes describe smoking, bronchitis, lung cancer, an X-ray and breathlessness?"""

from itertools import combinations

import bayeswork as bw

example = bw.example("smoking")
net = example.network
five = ["Smoking", "Bronchitis", "LungCancer", "XRay", "Dyspnoea"]

print(__doc__, end="\n\n")
for cause in five:
    pairs = combinations([name for name in five if name != cause], 2)
    linked = [f"{x} and {y}" for x, y in pairs if not net.independent(x, y, given=cause)]
    print(f"With {cause} as the class, still dependent: {'; '.join(linked)}")
print("No choice of class will do. As the slide says, a general network is needed:", end="\n\n")
print(net.explain("LungCancer", given={"Smoking": "yes", "XRay": "yes"}))
print(example.check())
