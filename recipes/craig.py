"""Craig may wake early, need coffee, get angry, burst a vessel and end in hospital. How likely is he to be angry?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("craig")

print(__doc__, end="\n\n")
net = example.network
print(net.explain("Angry"), end="\n\n")
print(net.explain_independence("Hospital", "WokeEarly", given="BurstVessel"))

questions = {
    "How likely is Craig to be angry?": "p-a",
    "Does waking early make hospital more likely?": "e-raises-h",
    "Given the vessel, is hospital independent of all that came before?": "h-indep-e-c-a-given-b",
    "How many numbers does the chain need?": "parameters",
    "How many does the joint table need?": "parameters-full",
}
print(example.compare(questions))
