"""When does evidence pass along a chain, through a common cause, and through a common effect?"""

import bayeswork as bw

bw.use_utf8()

YES_NO = ["yes", "no"]
# With two states, a row needs only the probability of the first.
net = bw.Network(
    [
        bw.Node("LowPressure", YES_NO, 0.5),
        bw.Node("Rain", YES_NO, {"yes": 1, "no": 0}, parents=["LowPressure"]),
        bw.Node("Traffic", YES_NO, {"yes": 1, "no": 0}, parents=["Rain"]),
    ]
)
example = bw.example("triples")

print(__doc__, end="\n\n")
print("Along a chain, the first link tells about the last:")
for question in ("P(Traffic=yes)", "P(Traffic=yes | LowPressure=yes)"):
    print(f"  {question} = {net.ask(question):g}")

for triple in (net, example.model("project"), example.model("ball-game")):
    [middle] = [variable for variable in triple.variables if all(variable in edge for edge in triple.edges)]
    ends = [variable for variable in triple.variables if variable != middle]
    for given in ([], [middle]):
        print(f"\n{triple.explain_independence(*ends, given=given)}")

questions = {
    "Are low pressure and traffic independent?": "a-chain-unobserved",
    "Are they, once you know whether it rains?": "a-chain-observed",
    "Are busy forums and a full lab independent?": "a-fork-unobserved",
    "Are they, once you know whether a project is due?": "a-fork-observed",
    "Are rain and the ball game independent?": "a-collider-unobserved",
    "Are they, once you know whether there is traffic?": "a-collider-observed",
}
print(example.compare(questions, models={"default": "chain", "project": "common cause", "ball-game": "common effect"}))
