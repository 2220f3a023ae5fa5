"""Craig may wake early, need coffee, get angry, burst a vessel and end in hospital. How likely is he to be angry?"""

import bayeswork as bw

example = bw.example("craig")

print(__doc__, end="\n\n")
net = example.network
print(net.explain("Angry"), end="\n\n")
print(net.explain_independence("Hospital", "WokeEarly", given="BurstVessel"))
print(example.check())
