"""The submarine Scorpion lies somewhere in a grid of sea squares. Where should each search go?"""

import numpy as np

import bayeswork as bw

rows, columns = np.indices((6, 8))
prior = np.exp(-((rows - 2) ** 2 + (columns - 3) ** 2) / 4)  # highest near the last known position
prior /= prior.sum()
detection = 0.7
search = bw.Search(prior, detection)


def show_map(title):
    print(title, (100 * search.belief.unstack()).round(1).to_string(), sep="\n", end="\n\n")


print(__doc__, end="\n\n")
show_map("Before any search, in percent:")

cell = search.best()
p = search.belief[cell]
print(f"Search {cell}, where p = {p:.4f}; a search finds what is there with probability q = {detection}.")
print(f"After a miss the lecture's p(1 - q) / (1 - pq) is {p * (1 - detection) / (1 - p * detection):.4f},")
print(f"and the search gives {search.miss(cell).belief[cell]:.4f}. Every other square gains.", end="\n\n")
show_map("After one miss:")

route = search.plan(8)
for cell in route:
    search.miss(cell)
show_map(f"After missing at {', '.join(map(str, route))} too:")
print("The slide's map is lost and it prints no numbers, so this grid is ours, for illustration.")
