"""A picture rearranged into columns, for the steps of a network over time."""

from bayeswork.explain.pictures.picture import Picture


def in_columns(picture: Picture, height: int) -> Picture:
    """The picture with each run of so many nodes in a column of its own, from left to right."""
    lines = ["graph [rankdir=LR ranksep=0.7 nodesep=0.45]"]
    for top in range(0, picture.n_nodes, height):
        lines.append(f"{{rank=same {' '.join(map(str, range(top, top + height)))}}}")
    # Unseen edges keep the columns in order, and each variable level with itself.
    lines += [f"{node} -> {node + height} [style=invis weight=20]" for node in range(picture.n_nodes - height)]
    statements = "".join(f"  {line}\n" for line in lines)
    return Picture(picture.dot.removesuffix("}\n") + statements + "}\n", picture.n_nodes, picture._page)
