"""The submarine Scorpion lies somewhere in a grid of sea squares. Where should each search go?"""

import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork

import bayeswork as bw

bw.use_utf8()

rows, columns = np.indices((6, 8))
prior = np.exp(-((rows - 2) ** 2 + (columns - 3) ** 2) / 4)  # highest near the last known position
prior /= prior.sum()
detection = 0.7
search = bw.Search(prior, detection)


def show_map(title):
    print(title, (100 * search.belief.unstack()).round(1).to_string(), sep="\n", end="\n\n")


print(__doc__, end="\n\n")
show_map("Before any search, in percent:")

first = search.best()
p = search.belief[first]
print(f"Search {first}, where p = {p:.4f}; a search finds what is there with probability q = {detection}.")
print(f"After a miss the lecture's p(1 - q) / (1 - pq) is {p * (1 - detection) / (1 - p * detection):.4f},")
print(f"and the search gives {search.miss(first).belief[first]:.4f}. Every other square gains.", end="\n\n")
show_map("After one miss:")

route = search.plan(8)
for cell in route:
    search.miss(cell)
show_map(f"After missing at {', '.join(map(str, route))} too:")
print("The slide's map is lost and it prints no numbers, so this grid is ours, for illustration.")

# In pgmpy, the first search is a network of two nodes: the wreck's square, and whether the search finds it.
searched = np.ravel_multi_index(first, prior.shape)
finds = np.where(np.arange(prior.size) == searched, detection, 0)
model = DiscreteBayesianNetwork([("Wreck", "Found")])
model.add_cpds(
    TabularCPD("Wreck", prior.size, prior.reshape(-1, 1)),
    TabularCPD("Found", 2, [1 - finds, finds], evidence=["Wreck"], evidence_card=[prior.size]),
)
joint = model.get_cpds("Wreck").to_factor() * model.get_cpds("Found").to_factor()
posterior = joint.reduce([("Found", 0)], inplace=False).normalize(inplace=False).values.reshape(prior.shape)

after_miss = bw.Search(prior, detection).miss(first).belief
questions = {
    f"After a miss at {first}, how likely is the wreck to lie at {square}?": {
        "model": "our grid",
        "slide": "formula only",
        "bayeswork": after_miss[square],
        "pgmpy": posterior[square],
    }
    for square in (first, route[0])
}
print(bw.example("bayesian-search").compare(questions))
