"""Which independences does a graph guarantee? The lectures' exercises, by Bayes ball."""

import bayeswork as bw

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
    print(example.check())
print(f"\nOf these {len(worked)} independences, {holding} hold.")
