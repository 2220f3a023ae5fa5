"""Bias, interval width and coverage of `effect` against simulated truths, beside the crude difference and regression.

    python tests/benchmarks/effect.py [RUNS [NAME ...]]

Plain regression is least squares on the treatment and the confounders as straight lines, with HC3 errors. NAME picks
the simulations whose names contain it. With RUNS runs, a coverage of 95% has a standard error of 22% / sqrt(RUNS).
"""

import sys
import time
from functools import partial

from timing import print_row

# isort: split
import numpy as np
import pandas as pd
import statsmodels.api as sm
from causaldata import nhefs
from scipy.special import expit

import bayeswork as bw


def observe(rng, confounders, propensity, untreated, treated, noise=None):
    """Draw a treatment and an outcome, which is an event if there is no `noise`. Return the data and the effect."""
    data = pd.DataFrame(confounders).rename(columns=str)
    data["T"] = (rng.random(len(data)) < propensity).astype(int)
    mean = np.where(data["T"], treated, untreated)
    data["Y"] = (rng.random(len(data)) < mean).astype(int) if noise is None else mean + noise
    return data, np.mean(treated - untreated)


def draw_people(rng, n):
    return {"age": rng.normal(50, 12, n), "bmi": rng.normal(27, 4, n), "sex": rng.choice(["f", "m"], n)}


def rare_outcome(rng, n=2000):
    people = draw_people(rng, n)
    score = (people["age"] - 50) / 24 + (people["bmi"] - 27) / 12 + 0.3 * (people["sex"] == "m")
    return observe(rng, people, expit(score - 2.5), 0.02, 0.02)


def ten_flags(rng, n=2000):
    flags = rng.integers(0, 2, (n, 10))
    risk = 0.1 + 0.05 * flags.sum(axis=1)
    return observe(rng, flags, expit(0.5 * (flags.sum(axis=1) - 5)), risk, risk + 0.3)


def eight_weak(rng, n=1000):
    flags = rng.integers(0, 2, (n, 8))
    chance = expit(0.4 * (flags.sum(axis=1) - 4))
    return observe(rng, flags, chance, chance, chance)


def age_alone(rng, n=50_000):
    age = rng.uniform(20, 80, n).round(1)
    risk = expit((age - 60) / 10)
    return observe(rng, {"age": age}, expit((age - 50) / 12), risk, risk)


def confound(shape, rng, n=2000, n_columns=3, base=0.0):
    """The same function of the confounders drives the treatment and a numeric outcome. The effect is 1."""
    x = rng.normal(size=(n, n_columns))
    score = shape(*x.T)
    return observe(rng, x, expit(base + score).clip(0.02, 0.98), 2 * score, 2 * score + 1, rng.normal(size=n))


def heterogeneous(rng, n=2000):
    x = rng.normal(size=(n, 3))
    return observe(rng, x, expit(x[:, 0] - 1), x[:, 0], 3 * x[:, 0] + x[:, 1] ** 2, rng.normal(size=n))


def skewed(rng, n=2000):
    income = rng.lognormal(10, 1.2, n)
    cost = np.sqrt(income)
    data, truth = observe(rng, {"income": income}, expit(0.7 * (np.log(income) - 11)), cost, 1.2 * cost, 0)
    return data.assign(Y=data["Y"] * rng.lognormal(-0.72, 1.2, n)), truth


def many_clinics(rng, n=3000):
    clinic, quality = rng.integers(0, 150, n), rng.normal(size=150)
    score = quality[clinic]
    return observe(rng, {"clinic": [f"c{c}" for c in clinic]}, expit(0.7 * score), score, score + 1, rng.normal(size=n))


def missing_values(rng, n=2000):
    data, truth = heterogeneous(rng, n)
    data["Y"] = data["Y"].mask(rng.random(n) < expit(data["0"] - 1.5))
    return data.assign(**{name: data[name].mask(rng.random(n) < 0.1) for name in ("1", "T")}), truth


def kang_and_schafer(rng, n=1000):
    """Kang and Schafer (2007): only transforms of the confounders are seen, so that both models are wrong."""
    a, b, c, d = rng.normal(size=(4, n))
    seen = np.column_stack([np.exp(a / 2), b / (1 + np.exp(a)) + 10, (a * c / 25 + 0.6) ** 3, (b + d + 20) ** 2])
    mean = 210 + 27.4 * a + 13.7 * (b + c + d)
    return observe(rng, seen, expit(-a + 0.5 * b - 0.25 * c - 0.1 * d), mean, mean + 10, rng.normal(size=n))


def nobody_old_is_treated(rng, n=2000):
    people = draw_people(rng, n)
    risk = 0.01 + 0.03 * expit((people["age"] - 55) / 5)
    return observe(rng, people, np.where(people["age"] > 60, 0, 0.4), risk, risk)


SIMULATIONS = {
    "A 2% outcome, 10% treated": rare_outcome,
    "Ten yes/no confounders": ten_flags,
    "Eight weak confounders": eight_weak,
    "Age, 50,000 rows": age_alone,
    "A U-shaped confounder": partial(confound, lambda a, b, c: 0.6 * (a**2 - 1)),
    "An interaction": partial(confound, lambda a, b, c: 0.8 * a * b + 0.3 * c),
    "A step": partial(confound, lambda a, b, c: 1.5 * ((a > 0.3) & (b > -0.5)) - 0.5),
    "A heterogeneous effect": heterogeneous,
    "A rare treatment, 4%": partial(confound, lambda a, b, c: 0.4 * a, base=-3.3),
    "Skewed costs and incomes": skewed,
    "150 clinics": many_clinics,
    "Missing values": missing_values,
    "60 rows": partial(confound, lambda a, b, c: 0.7 * a + 0.4 * b, n=60),
    "Kang and Schafer": kang_and_schafer,
    "No overlap: nobody old is treated": nobody_old_is_treated,
}


def regress(data, adjust):
    data = data.dropna()
    design = sm.add_constant(pd.get_dummies(data[["T", *adjust]], drop_first=True).astype(float))
    fit = sm.OLS(data["Y"], design).fit(cov_type="HC3")
    return fit.params["T"], *fit.conf_int().loc["T"]


def summarise(errors):
    """Bias, width and coverage, from rows of an estimate and its interval, each less the truth."""
    if not errors:
        return ""
    estimate, low, high = np.array(errors).T
    return f"{estimate.mean():+.3f}, {np.mean(high - low):.3f}, {np.mean((low <= 0) & (high >= 0)):.0%}"


def run(name, simulate, n_runs):
    errors, seconds = {"effect": [], "crude": [], "regression": []}, 0.0
    for seed in range(n_runs):
        data, truth = simulate(np.random.default_rng(seed))
        adjust = list(data.columns.drop(["T", "Y"]))
        errors["crude"].append(np.subtract(regress(data, []), truth))
        errors["regression"].append(np.subtract(regress(data, adjust), truth))
        start = time.process_time()
        try:
            result = bw.effect(data, "T", "Y", adjust)
            errors["effect"].append(np.subtract([result.estimate, *result.interval], truth))
        except bw.ModelError:
            pass
        seconds += time.process_time() - start
    print_row(name, *map(summarise, errors.values()), n_runs - len(errors["effect"]), seconds / n_runs)


if __name__ == "__main__":
    n_runs, wanted = int(sys.argv[1]) if sys.argv[1:] else 40, sys.argv[2:] or [""]
    print_row("Simulation", "effect: bias, width, coverage", "Crude", "Plain regression", "Refused", "Seconds")
    for name, simulate in SIMULATIONS.items():
        if any(word in name for word in wanted):
            run(name, simulate, n_runs)
    print("\nNHEFS: quitting smoking and the gain in weight, for which published estimates are 3.1 to 3.5 kg")
    confounders = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]
    print(bw.effect(nhefs.load_pandas().data, "qsmk", "wt82_71", confounders))
