"""How close do sampled answers come to the exact one, and do samples give a network's tables back?"""

import bayeswork as bw

bw.use_utf8()

# The same network is bw.example("learning-and-sampling").network.
YES_NO = ["yes", "no"]
# With two states, a row needs only the probability of the first.
net = bw.Network(
    [
        bw.Node("Season", ["summer", "winter"], 0.5),
        bw.Node("Cold", YES_NO, {"summer": 0.1, "winter": 0.35}, parents=["Season"]),
        bw.Node("HayFever", YES_NO, {"summer": 0.25, "winter": 0.02}, parents=["Season"]),
        bw.Node(
            "Sneezing",
            YES_NO,
            {("yes", "yes"): 0.95, ("yes", "no"): 0.7, ("no", "yes"): 0.8, ("no", "no"): 0.05},
            parents=["Cold", "HayFever"],
        ),
    ]
)

given = {"Sneezing": "yes"}
exact = net.probability({"Cold": "yes"}, given)

print(__doc__, end="\n\n")
print(f"Exactly, P(Cold=yes | Sneezing=yes) = {exact:.4f}", end="\n\n")
print(net.explain("Cold", given, "likelihood-weighting", samples=1_000, seed=0), end="\n\n")
print(net.explain("Cold", given, "gibbs", samples=1_000, seed=0), end="\n\n")
for method in ("rejection", "likelihood-weighting", "gibbs"):
    for samples in (1_000, 100_000):
        probability, stderr = net.estimate("Cold", given, method, samples, seed=0).loc["yes"]
        print(
            f"{method:>20}, {samples:>7,} samples: {probability:.4f} ± {stderr:.4f}, off by {probability - exact:+.4f}"
        )
print("One run may be lucky, so compare the methods by their standard errors.")
print("A hundred times the samples give about a tenth of the standard error.")
print("Rejection keeps only some of its samples. Gibbs's follow a burn-in, and each resembles the last.", end="\n\n")

cases = net.sample(50_000, seed=0)
learnt = bw.learn(cases, structure=net.edges, smoothing=0)
print("The table of Sneezing:", net.table("Sneezing"), sep="\n", end="\n\n")
print("Counted from 50,000 samples:", learnt.table("Sneezing").round(3), sep="\n", end="\n\n")
print("The slides outline sampling and learning without numbers, so this network is ours, for illustration.")

refitted = net.to_pgmpy().fit(cases)
both = {"Cold": "yes", "HayFever": "yes"}
questions = {
    "You sneeze. How likely is a cold, exactly?": {"ask": "P(Cold=yes | Sneezing=yes)"},
    "How likely is sneezing, with a cold and hay fever?": {"ask": "P(Sneezing=yes | Cold=yes, HayFever=yes)"},
    "What do the samples say to that?": {
        "model": "learnt from samples",
        "bayeswork": learnt.probability({"Sneezing": "yes"}, both),
        "pgmpy": refitted.get_cpds("Sneezing").get_value(Sneezing="yes", **both),
    },
}
print(bw.example("learning-and-sampling").compare(questions, models={"default": "our network"}))
