"""Six cases, two models: what does naive Bayes say about y, and what does a network counted from them say?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("six-samples")

print(__doc__, end="\n\n")
data = example.data
print(data, end="\n\n")

naive = bw.NaiveBayes(smoothing=0).fit(data.drop(columns="y"), data["y"])
print(naive.explain({"A1": "T", "A2": "F", "A3": "F"}, exact=True), end="\n\n")

net = bw.learn(data, structure=[("A1", "A3"), ("A2", "A3"), ("A3", "y")], smoothing=0)
print(net.explain("y", given={"A1": "T", "A3": "F"}, exact=True))

questions = {
    "How likely is the case A1=T, A2=F, A3=F with y=T?": "score-t",
    "And with y=F?": "score-f",
    "Which y does that case get?": "decision",
    "Given A1=T and A3=F, how likely is y=F?": "query",
}
print(example.compare(questions, models={"default": "network", "naive": "naive Bayes"}))
