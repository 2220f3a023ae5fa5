"""No lemon in the data is red. Should a red fruit then be certain not to be a lemon?"""

import bayeswork as bw

data = bw.example("smoothing").data
estimates = {
    "Plain counts": 0,
    "Laplace: add one to each count": 1,
    "m-estimate: four imagined fruits, half of them yellow": bw.MEstimate(
        4, p={"Colour": {"red": 0.25, "green": 0.25, "yellow": 0.5}}
    ),
}

print(__doc__, end="\n\n")
for title, smoothing in estimates.items():
    model = bw.NaiveBayes(smoothing=smoothing).fit(data[["Colour"]], data["Fruit"])
    print(title, model.explain({"Colour": "red"}, exact=True), sep="\n\n", end="\n\n")
print("The slide gives the three formulas and no data, so these eight fruits are ours.")
print("Its Laplace denominator adds the number of classes; it must add the number of the feature's values.")
