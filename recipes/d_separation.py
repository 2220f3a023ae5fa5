"""Which independences does a graph guarantee? The lectures' exercises, by Bayes ball."""

import bayeswork as bw

bw.use_utf8()

worked = {
    "dsep-ballgame": ("Rain", "BallGame", ["TrafficReport"]),
    "dsep-low-pressure": ("LowPressure", "BallGame", ["Traffic", "Rain"]),
    "dsep-sad": ("Traffic", "Drips", ["Rain", "Sad"]),
    "dsep-ten-questions": ("A", "E", ["F", "D", "H"]),
    "dsep-exercise-1": ("B", "C", ["D"]),
    "dsep-exercise-2": ("C", "D", ["B"]),
    "bayes-ball": ("B", "C", ["A", "E"]),
}

print(__doc__)
holding = 0
for name, (x, y, given) in worked.items():
    example = bw.example(name)
    print(f"\n\n{example.title}: {', '.join(f'{parent} → {child}' for parent, child in example.network.edges)}\n")
    working = example.network.explain_independence(x, y, given)
    holding += working.result
    print(working)
print(f"\nOf these {len(worked)} independences, {holding} hold.")
print("The slides' figures are lost. Three graphs are from the Berkeley exercises that they follow; the rest are ours.")
print("The slides leave a question unmarked where independence is not guaranteed, which counts here as no.")

questions = {
    "dsep-ballgame": ("Given the report, are rain and the game independent?", "r-indep-b-given-t2"),
    "dsep-low-pressure": ("Given traffic and rain, are low pressure and the game independent?", "l-indep-b-given-t-r"),
    "dsep-sad": ("Given rain and sadness, are traffic and drips independent?", "t-indep-d-given-r-s"),
    "dsep-ten-questions": ("Given F, D and H, are A and E independent?", "q7"),
    "dsep-exercise-1": ("Given D, are B and C independent?", "a"),
    "dsep-exercise-2": ("Given B, are C and D independent?", "c"),
    "bayes-ball": ("Given A and E, are B and C independent?", {"ask": "B _|_ C | A, E", "note": "stand-in model"}),
}
tables = [
    bw.example(name).compare({question: claim}, models={"default": name.removeprefix("dsep-")})
    for name, (question, claim) in questions.items()
]
print(sum(tables[1:], start=tables[0]))
