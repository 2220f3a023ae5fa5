"""Is 南京市长江大桥 a bridge or a mayor? Word segmentation with a bigram model.

python segmentation.py            a few sentences, written for illustration
python segmentation.py CORPUS     a UTF-8 file with a sentence on each line and spaces between its words
"""

import sys
from pathlib import Path

import bayeswork as bw

corpus = Path(sys.argv[1]) if sys.argv[1:] else bw.example("segmentation").folder / "corpus.txt"
segmenter = bw.Segmenter().fit(corpus.read_text(encoding="utf-8").splitlines())

bridge, mayor = ["南京市", "长江大桥"], ["南京市长", "江大桥"]
print("南京市 / 长江大桥 is Nanjing's Yangtze River Bridge. 南京市长 / 江大桥 is Nanjing's mayor, Jiang Daqiao.\n")
working = segmenter.explain("南京市长江大桥", rival=mayor)
print(working, end="\n\n")

print(f"The lecture chooses {' / '.join(bridge)}, and this corpus gives {' / '.join(working.result)}.")
print("Smoothing leaves a small share to a pair never seen, such as the mayor's, so that new sentences can be cut.")
print("The lecture has no corpus, so these counts are not its own.")
