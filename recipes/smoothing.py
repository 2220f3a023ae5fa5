"""No lemon in the data is red. Should a red fruit then be certain not to be a lemon?"""

from sklearn.naive_bayes import CategoricalNB
from sklearn.preprocessing import OrdinalEncoder

import bayeswork as bw

bw.use_utf8()

example = bw.example("smoothing")
data = example.data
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
print("scikit-learn has no m-estimate, so it gets the four imagined fruits as weighted rows.")

colours = OrdinalEncoder().fit_transform(data[["Colour"]])
lemon = {"ask": "P(Fruit=lemon | Colour=red)", "note": "our fruits"}
questions = {
    "How likely is a red fruit to be a lemon?": lemon,
    "And with one added to each count?": lemon | {"model": "laplace"},
    "And with four imagined fruits?": lemon | {"model": "m-estimate"},
    "What does Laplace add to the denominator?": {
        "model": "laplace",
        "slide": f"{data['Fruit'].nunique()}, the classes",
        "bayeswork": len(example.model("laplace").table("Colour").columns),
        "scikit-learn": CategoricalNB().fit(colours, data["Fruit"]).n_categories_[0],
        "note": "slide is wrong",
    },
}
print(example.compare(questions, models={"default": "plain counts", "laplace": "Laplace"}))
