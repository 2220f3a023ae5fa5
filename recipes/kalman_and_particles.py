"""A boat drifts along a canal by about 1 m a minute, either way, and its position is read with an error of about 2 m.
Where is it after three readings?"""

import numpy as np
import pandas as pd
from scipy.stats import norm

import bayeswork as bw

bw.use_utf8()

boat = bw.TemporalNetwork(
    [
        bw.GaussianNode("Position", sd=1, parents={bw.Previous("Position"): 1}),
        bw.GaussianNode("Reading", sd=2, parents={"Position": 1}),
    ],
    start=[bw.GaussianNode("Position", 0, sd=2)],
)
readings = pd.DataFrame({"Reading": [2.0, 3.0, 5.0]}, index=[1, 2, 3])

print(__doc__, end="\n\n")
print("The lecture names the Kalman and particle filters without numbers, so this example is ours.")
print("The Kalman filter keeps a normal belief. Drift widens it, and a reading moves and narrows it.\n")
print(boat.explain(readings, "Position"), end="\n\n")
kalman = boat.filter(readings, "Position")

print("A particle filter keeps a crowd of guesses instead, so any model will do. Here it is by hand, with six.")
rng = np.random.default_rng(0)
particles = rng.normal(0, 2, size=6)
for reading in readings["Reading"]:
    weights = norm.pdf(reading, particles, 2)
    weights /= weights.sum()
    survivors = rng.choice(particles, size=6, p=weights)
    steps = {"guess": particles, f"weigh by the reading {reading:g}": weights, "resample by weight": survivors}
    print(pd.DataFrame(steps).T.to_string(header=False, float_format="{:5.2f}".format), end="\n\n")
    particles = survivors + rng.normal(0, 1, size=6)  # each drifts, to make the next guesses

print("Six are too few: resampling only copies guesses, and none of them was near the boat.")
print(f"More particles come closer to the Kalman filter's mean of {kalman['mean'][3]:.3f}, which is exact here:")
for samples in (100, 50_000):
    estimate = boat.filter(readings, "Position", method="particle", samples=samples, seed=0)["mean"][3]
    print(f"{samples:>8,} particles: {estimate:.3f}")
print("\npgmpy has neither filter, but can condition the unrolled network on the readings.")

seen = pd.DataFrame([{f"Reading[{step}]": reading for step, reading in readings["Reading"].items()}])
names, means, covariance = boat.unroll(3).to_pgmpy().predict_probability(seen)
last = names.index("Position[3]")
answers = {
    "Where is the boat, by the Kalman filter?": (kalman["mean"][3], means[0, last]),
    "With what standard deviation?": (kalman["sd"][3], np.sqrt(covariance[last, last])),
    "And by 50,000 particles, to one decimal?": (f"{estimate:.1f}", f"{means[0, last]:.1f}"),
}
rows = {text: {"model": "our boat", "bayeswork": a, "pgmpy": b} for text, (a, b) in answers.items()}
print(bw.example("graphical-model-forms").compare(rows))
