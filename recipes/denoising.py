"""One pixel in eight of a picture has been flipped. Can a Markov field restore it?

Give a file name, such as denoising.png, to save the pictures as an image too."""

import math
import sys

import numpy as np
from matplotlib.figure import Figure

import bayeswork as bw

bw.use_utf8()

FLIP = 1 / 8
ALIKE = [[4, 1], [1, 4]]  # two neighbours are more often the same than not


def build_field(picture):
    """A variable for each true pixel, with a factor for what was seen there and one for each pair of neighbours."""
    pixels = np.arange(picture.size).reshape(picture.shape)
    factors = [
        bw.Factor([pixel], [FLIP, 1 - FLIP] if is_ink else [1 - FLIP, FLIP])
        for pixel, is_ink in enumerate(picture.flat)
    ]
    for first, second in [(pixels[:, :-1], pixels[:, 1:]), (pixels[:-1], pixels[1:])]:
        factors += [bw.Factor(pair, ALIKE) for pair in zip(first.flat, second.flat, strict=True)]
    return bw.MarkovNetwork(dict.fromkeys(range(picture.size), ("paper", "ink")), factors)


def show(pictures):
    """Print pictures side by side. A character holds two pixels, one above the other."""
    print("    ".join(f"{name}: {np.sum(picture != clean)} wrong".ljust(48) for name, picture in pictures.items()))
    characters = np.array(list(" ▄▀█"))
    blocks = [characters[2 * picture[::2] + picture[1::2]] for picture in pictures.values()]
    for rows in zip(*blocks, strict=True):
        print("    ".join(map("".join, rows)))
    print()


def save(pictures, path):
    """Save pictures side by side. A probability of ink is a shade of grey."""
    figure = Figure(figsize=(3 * len(pictures), 2.4), layout="constrained")
    for axes, (name, picture) in zip(figure.subplots(1, len(pictures)), pictures.items(), strict=True):
        axes.imshow(picture, cmap="gray_r", vmin=0, vmax=1)
        axes.set(title=f"{name}: {np.sum((picture > 0.5) != clean)} wrong", xticks=[], yticks=[])
    figure.savefig(path, dpi=150)


y, x = np.mgrid[:32, :48]
radius = np.hypot(x - 15.5, y - 15.5)
clean = ((radius > 6) & (radius < 13)) | ((x > 32) & (x < 44) & (y > 3) & (y < 28))
noisy = clean ^ (np.random.default_rng(0).random(clean.shape) < FLIP)

print(__doc__, end="\n\n")
print("The lecture shows denoising as a use of graphical models, with no numbers, so this example is ours.", end="\n\n")
show({"The picture": clean, "With noise": noisy})

field = build_field(noisy)
print(f"The field has {len(field.variables):,} variables on a grid, whose loops make exact inference too costly.")
print("Loopy belief propagation passes messages between neighbours until they settle, as if there were no loops.")
print("Mean field treats the pixels as independent, and fits each in turn to its neighbours' current beliefs.")
print("Each pixel then takes its more probable state.", end="\n\n")
marginals = {method: field.marginals(method=method) for method in ["loopy", "mean-field"]}
ink = {method: table.xs("ink", level="state").to_numpy().reshape(clean.shape) for method, table in marginals.items()}
restored = {method: beliefs > 0.5 for method, beliefs in ink.items()}
show(restored)
if sys.argv[1:]:
    save({"The picture": clean, "With noise": noisy, **ink}, sys.argv[1])

patch, strip = build_field(noisy[3:6, 31:34]), build_field(noisy[4:5, 28:37])
print("A 3 × 3 patch at the bar's corner is small enough to solve exactly. P(ink) at its centre is:")
for method in ["exact", "loopy", "mean-field"]:
    print(f"  {patch.marginals(method=method)[4, 'ink']:.4f}  {method}")
print("One row of pixels has no loop, so there belief propagation is exact.")

rows = {}
for question, model, method in [("a patch, exactly", patch, "exact"), ("a row, by propagation", strip, "loopy")]:
    joint = math.prod(model.to_pgmpy().get_factors())
    weights = joint.marginalize([0, 1, 2, 3, 5, 6, 7, 8], inplace=False).values
    answers = {"bayeswork": model.marginals(method=method)[4, "ink"], "pgmpy": weights[1] / weights.sum()}
    rows[f"P(ink) at the centre of {question}"] = {"model": "our picture", **answers}
print(bw.example("graphical-model-forms").compare(rows))
