"""Is a man of 77 kg infected, if he comes from a low-risk region and tested negative?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("infection")

print(__doc__, end="\n\n")
features, labels = example.data.drop(columns="Infected"), example.data["Infected"]
case = {"Sex": "male", "Region": "low", "Test": "negative", "Weight": 77}
print(example.data, end="\n\n")
print(bw.NaiveBayes(smoothing=0).fit(features, labels).explain(case), end="\n\n")

smoothed = bw.NaiveBayes(smoothing=1).fit(features, labels).explain(case).result
print(f"No infected man is in the data, hence the 0. With add-one smoothing it is {smoothed['yes']:.3g}.")
print("The slide's own scores favour no, yet it concludes yes.")

questions = {
    "Is he infected?": "decision",
    "How likely is he to be infected?": "posterior-yes",
    "And with smoothing?": {
        "ask": "P(Infected=yes | Sex=male, Region=low, Test=negative, Weight=77)",
        "model": "laplace",
    },
    "What is the variance of uninfected weights?": "variance-no",
    "What is their density at 77 kg?": "density-no",
    "And with the slide's mean and variance?": "density-no-slide-params",
}
print(example.compare(questions, models={"default": "plain counts", "laplace": "add one", "slide": "slide's Gaussian"}))
