"""Most female pandas are clean and most males are not. You see a clean one: is it male?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("zoo-pandas")

print(__doc__, end="\n\n")
print(example.network.explain("Sex", given={"Clean": "yes"}, method="bayes"))

questions = {
    "How likely is a panda to be both male and clean?": "male-and-clean",
    "You see a clean one. How likely is it to be male?": "male-given-clean",
}
print(example.compare(questions))
