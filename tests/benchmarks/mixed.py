"""Mixed networks beside scikit-learn: regression, the coverage of 90% intervals, latent classes, and speed.

Run it as `BAYESWORK_DATA=... python tests/benchmarks/mixed.py [real] [simulated] [classes] [speed]`. The peer is least
squares after `fillna` and `get_dummies`. R² is over held-out rows, as the table is and with 10% of the features blank.
"""

import os
import sys
import time
from pathlib import Path

import causaldata
import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.metrics import adjusted_rand_score, r2_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold
from statsmodels import datasets

import bayeswork as bw


def read(name):
    return pd.read_csv(Path(os.environ["BAYESWORK_DATA"], f"{name}.csv"))


def list_real_tables():
    yield "abalone", read("measurements/abalone"), "rings"
    yield "auto_mpg", read("measurements/auto_mpg"), "mpg"
    yield "penguins", read("tables/penguins"), "body_mass_g"
    yield "adult, hours", read("tables/adult").head(12_000), "hours_per_week"
    yield "diabetes", load_diabetes(as_frame=True).frame, "target"
    yield "fair", datasets.fair.load_pandas().data, "affairs"
    yield "grunfeld", datasets.grunfeld.load_pandas().data, "invest"
    yield "statecrime", datasets.statecrime.load_pandas().data, "murder"
    yield "star98", datasets.star98.load_pandas().data.iloc[:, 1:13], "LOWINC"
    yield "nsw", causaldata.nsw_mixtape.load_pandas().data.drop(columns="data_id"), "re78"
    yield "gapminder", causaldata.gapminder.load_pandas().data, "lifeExp"
    yield "organ donations", causaldata.organ_donations.load_pandas().data, "Rate"
    yield "mroz", causaldata.Mroz.load_pandas().data[["k5", "age", "wc", "hc", "lwg", "inc"]], "inc"


def simulate(n_rows, n_categories, n_states, effect, slope_change=0.0):
    random = np.random.default_rng(n_rows + n_states)
    shares = 1 / np.arange(1, n_states + 1)
    codes = random.choice(n_states, (n_categories, n_rows), p=shares / shares.sum())
    numbers = random.normal(size=(3, n_rows)) + random.normal(size=n_rows) + codes[0] % 2
    target = numbers.sum(axis=0) / 3 + slope_change * (codes[0] % 2) * numbers[0] + random.normal(size=n_rows)
    target += sum(effect * random.normal(size=n_states)[column] for column in codes)
    categories = {f"c{i}": [f"s{code}" for code in column] for i, column in enumerate(codes)}
    return pd.DataFrame(numbers.T).add_prefix("x").assign(**categories, y=target)


def list_simulated_tables():
    yield "a slope changes", simulate(1000, 3, 4, 1, slope_change=1), "y"
    yield "thin states", simulate(300, 2, 40, 1), "y"
    yield "thin, no effect", simulate(300, 2, 40, 0), "y"
    yield "20 categories", simulate(3000, 20, 6, 0.5), "y"
    yield "300 states", simulate(4000, 1, 300, 1), "y"
    yield "strong shifts", simulate(2000, 6, 8, 10), "y"
    yield "60 rows", simulate(60, 3, 3, 1), "y"


def fit_peer(X, y):
    means = X.mean(numeric_only=True)
    dummies = pd.get_dummies(X.fillna(means))
    model = LinearRegression(tol=1e-12).fit(dummies, y)
    return lambda rows: model.predict(pd.get_dummies(rows.fillna(means)).reindex(columns=dummies.columns, fill_value=0))


def blank(X):
    flags = dict.fromkeys(X.select_dtypes(bool), object)
    return X.astype(flags).mask(np.random.default_rng(0).random(X.shape) < 0.1)


def cross_validate(X, y):
    ours, sds, theirs = np.empty((3, len(y)))
    start = time.process_time()
    for train, test in KFold(2 if len(y) > 2500 else 5, shuffle=True, random_state=0).split(X):
        ours[test], sds[test] = bw.NetworkRegressor().fit(X.iloc[train], y[train]).predict(X.iloc[test], True)
        theirs[test] = fit_peer(X.iloc[train], y[train])(X.iloc[test])
    coverage = np.mean(np.abs(y - ours) < 1.645 * sds)
    return f"{r2_score(y, ours):6.3f} {r2_score(y, theirs):6.3f} {coverage:6.1%} {time.process_time() - start:4.1f} s"


def compare_regressions(tables):
    print(f"{'':16}" + "   ours   peer  cover   time |" * 2)
    for name, table, target in tables:
        table = table.dropna(subset=target)
        X, y = table.drop(columns=target), table[target].to_numpy(float)
        print(f"{name:16}{cross_validate(X, y)} |  {cross_validate(blank(X), y)}", flush=True)


def compare_classes():
    penguins = read("tables/penguins").dropna(subset="body_mass_g")
    numbers = penguins.select_dtypes("number")
    peer = GaussianMixture(3, n_init=5, random_state=0).fit_predict((numbers - numbers.mean()) / numbers.std())
    print(f"Adjusted Rand index on penguins. GaussianMixture: {adjusted_rand_score(penguins['species'], peer):.3f}")
    tables = {"measurements": numbers, "10% blank": blank(numbers), "with island": numbers.join(penguins["island"])}
    for name, table in tables.items():
        networks = (bw.learn(table, kind="mixed", hidden={"H": 3}, seed=seed) for seed in range(3))
        scores = [adjusted_rand_score(penguins["species"], net.predict(table, "H")) for net in networks]
        print(f"  {name}, three seeds: {np.round(scores, 3)}")


def compare_speed():
    X = read("measurements/abalone")
    y = X.pop("rings")
    rows = blank(X.sample(100_000, replace=True, random_state=0))
    best = []
    for predict in bw.NetworkRegressor().fit(X, y).predict, fit_peer(X, y):
        times = []
        for _ in range(5):
            start = time.process_time()
            predict(rows)
            times.append(time.process_time() - start)
        best.append(min(times))
    print(f"100,000 rows, 10% blank: {best[0]:.3f} s, the peer {best[1]:.3f} s, {best[0] / best[1]:.1f} times as long")


if __name__ == "__main__":
    parts = {
        "real": lambda: compare_regressions(list_real_tables()),
        "simulated": lambda: compare_regressions(list_simulated_tables()),
        "classes": compare_classes,
        "speed": compare_speed,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
