"""Print counts.csv from a CSV of the papers with the columns number, author and text.

    python count_words.py federalist.csv > counts.csv

The shipped counts come from Project Gutenberg's e-text 1404 (public domain) without titles, bylines and
footnotes. The authors are as Mosteller and Wallace (1964) give them.
"""

import sys

import pandas as pd

import bayeswork as bw

papers = pd.read_csv(sys.argv[1], index_col="number")
markers, function = (bw.Authorship(words).count(papers["text"]) for words in ("markers", "function"))
counts = papers[["author"]].join(markers).join(function.drop(columns=markers.columns, errors="ignore"))
print(counts.to_csv(lineterminator="\n"), end="")
