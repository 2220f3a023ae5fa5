"""The villa has had two burglaries in 20 years. Its dog barks three nights a week, and at nine burglars in ten.
The dog is barking: is tonight the third?"""

import bayeswork as bw

bw.use_utf8()

prior = 2 / (20 * 365)
working = bw.bayes(prior={"burglary": prior}, likelihood={"burglary": 0.9}, evidence=3 / 7, explain=True)

print(__doc__, end="\n\n")
print(working, end="\n\n")
print("Hardly: the dog barks so often that a bark only doubles a very small prior.")
print("pgmpy cannot start from P(bark), so it answers from a network that has the same three numbers.")

posterior = working.result["burglary"]
questions = {
    "How likely is a burglary on any one night?": {"claim": "burglary", "bayeswork": prior},
    "The dog barks. How likely is a burglary now?": {"claim": "burglary-given-bark", "bayeswork": posterior},
}
print(bw.example("villa-dog").compare(questions))
