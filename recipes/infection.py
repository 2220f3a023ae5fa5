"""Is a man of 77 kg infected, if he comes from a low-risk region and tested negative?"""

import bayeswork as bw

example = bw.example("infection")

print(__doc__, end="\n\n")
features, labels = example.data.drop(columns="Infected"), example.data["Infected"]
case = {"Sex": "male", "Region": "low", "Test": "negative", "Weight": 77}
print(example.data, end="\n\n")
print(bw.NaiveBayes(smoothing=0).fit(features, labels).explain(case), end="\n\n")

smoothed = bw.NaiveBayes(smoothing=1).fit(features, labels).explain(case).result
print(f"No infected man is in the data, hence the 0. With add-one smoothing it is {smoothed['yes']:.3g}.")
print(example.check())
