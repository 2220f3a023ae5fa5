"""The dog barks three nights a week, and the villa has had two burglaries in 20 years. Is tonight the third?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("villa-dog")

print(__doc__, end="\n\n")
print(example.network.explain("Burglary", given={"Bark": "yes"}, method="bayes"))

questions = {
    "How likely is a burglary on any one night?": "burglary",
    "The dog barks. How likely is a burglary now?": "burglary-given-bark",
}
print(example.compare(questions))
