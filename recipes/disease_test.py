"""One person in a thousand has a disease. The test finds 99% of them and wrongly flags 5% of the rest.
You test positive: do you have it?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("disease-test")

print(__doc__, end="\n\n")
net = example.network
print(net.explain("Disease", given={"Test": "positive"}, method="bayes"), end="\n\n")

# Yesterday's posterior is today's prior.
again = bw.bayes(prior=net.query("Disease", {"Test": "positive"}), likelihood=net.table("Test")["positive"])
print(f"A second, independent positive would raise it to {again['yes']:.3f}.")

questions = {
    "How likely is anyone to test positive?": {"ask": "P(Test=positive)"},
    "You test positive. How likely are you to have the disease?": "disease-given-positive",
}
print(example.compare(questions))
