"""Can we find the words in a sentence by tagging its characters? A conditional random field (CRF).

python crf.py            a few sentences, written for illustration; it needs pip install 'bayeswork[crf]'
python crf.py CORPUS     a UTF-8 file with a sentence on each line and spaces between its words
"""

import math
import sys
from pathlib import Path

import bayeswork as bw

bw.use_utf8()

print(__doc__.partition("\n")[0], end="\n\n")
print("The lecture names the CRF without numbers, so this example is ours.")
print("A CRF is a Markov field over the tags, whose factors may look at the whole text. So it models only")
print("P(tags | text), where a hidden Markov model or a bigram model must also say how likely the text is.\n")

# A small one by hand, for the three characters of 在南京, "in Nanjing". Does each start a word, or continue one?
tags = ["start", "continue"]
field = bw.MarkovNetwork(
    {"在": tags, "南": tags, "京": tags},
    [
        bw.Factor(["在"], [1, 0]),  # the first character must start a word
        bw.Factor(["南"], [3, 1]),  # a feature: the character before is 在, which mostly stands alone
        bw.Factor(["京"], [1, 4]),  # a feature: a known word, 南京, ends here
        bw.Factor(["在", "南"], [[2, 2], [2, 1]]),  # the transition, the same at every step: long words are rarer
        bw.Factor(["南", "京"], [[2, 2], [2, 1]]),
    ],
)
cut = {"在": "start", "南": "start", "京": "continue"}
print(field.explain("Z", method="enumeration"), end="\n\n")
print(f"在 / 南京 weighs 1 × 3 × 4 × 2 × 2 = 48, so its probability is 48 ÷ Z = {field.probability(cut):.4f}.\n")

example = bw.example("segmentation")
corpus = Path(sys.argv[1]) if sys.argv[1:] else example.folder / "corpus.txt"
segmenter = bw.Segmenter(method="crf").fit(corpus.read_text(encoding="utf-8").splitlines())
working = segmenter.explain("南京市长江大桥", rival=["南京市长", "江大桥"])
print("A real one has four tags and many features, and learns their weights: the logarithms of such factors.\n")
print(working)

model = field.to_pgmpy()
z = model.get_partition_function()
questions = {
    "What is Z for 在南京?": {"model": "by hand", "bayeswork": field.ask("Z"), "pgmpy": z},
    "How likely is 在 / 南京?": {
        "model": "by hand",
        "bayeswork": field.probability(cut),
        "pgmpy": math.prod(model.get_factors()).get_value(**cut) / z,
    },
    "Where are the words in 南京市长江大桥?": {
        "model": "your corpus" if sys.argv[1:] else "our corpus",
        "slide": "南京市 / 长江大桥",
        "bayeswork": " / ".join(working.result),
        "pgmpy": "no such method",
    },
}
print(example.compare(questions))
