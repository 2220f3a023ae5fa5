"""The topic and the lecturer's lateness have no edge between them. Can one still tell you about the other?"""

import bayeswork as bw

bw.use_utf8()

example = bw.example("late-lecturer")

print(__doc__, end="\n\n")
net = example.network
print(net.explain_independence("BayesNets", "Late"), end="\n\n")
print(net.explain_independence("BayesNets", "Late", given="Lecturer"), end="\n\n")
print(net.explain("Late", given={"Lecturer": "Allin"}))

questions = {
    "Is the topic independent of lateness?": {"ask": "BayesNets _|_ Late"},
    "Is it, once you know who lectures?": "r-indep-l-given-a",
    "How often is Allin late?": {"ask": "P(Late=yes | Lecturer=Allin)"},
    "Is Allin late more often than Aameri?": "allin-later",
}
print(example.compare(questions))
