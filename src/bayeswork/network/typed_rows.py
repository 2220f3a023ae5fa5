"""Fitting a typed CPT to data: the one rule that `learn`, `fit` and `update` share.

A row that no case touches stays as typed. A typed 0 is structural, so it gets no pseudo-count, which keeps a typed 1
too. Only observed cases add to a row's equivalent sample size, and the expected counts of EM do not.
"""

import numpy as np

from bayeswork.inference.semirings import normalise_rows
from bayeswork.network.nodes import Node, Variable

# A missing value gives many rows a tiny expected count. A lower limit lets smoothing replace a typed row because of
# such counts alone, and a higher one ignores real cases.
_MIN_CASES = 0.5
_TOKEN_COUNT = 1e-40  # a pseudo-count that changes no estimate
_MIN_EXPERIENCE = 10  # more makes a typed row slower to follow the cases
_MAX_EXPERIENCE = 1e9  # more protects a rarer entry, but leaves EM's objective too few digits to converge on


class TypedRows:
    """A CPT that is about to be fitted afresh, with the `rows` that stay if untouched and its structural `zeros`."""

    def __init__(self, node: Node, cpt: np.ndarray):
        self.node, self.cpt = node, cpt
        self.rows = np.ones(cpt.shape[:-1], bool)
        self.zeros = find_structural_zeros(node, cpt)

    def spare_zeros(self, pseudo_counts: np.ndarray) -> np.ndarray:
        """Return the pseudo-counts in the shape of the CPT, with none on a structural zero."""
        return np.where(self.zeros, 0.0, pseudo_counts)

    def find_untouched(self, cases: np.ndarray, pseudo_counts: np.ndarray) -> np.ndarray:
        """Return a mask of the rows with too few expected `cases` to refit. Without smoothing, that means none."""
        return self.rows & ((cases <= 0) | (cases < np.minimum(_MIN_CASES, pseudo_counts.sum(axis=-1))))

    def merge(self, fitted: np.ndarray, untouched: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return the fitted CPT with the untouched rows as they were, and whether it is now wholly learnt."""
        is_partly_typed = not self.node.learnt and (untouched.any() or self.zeros.any())
        return np.where(untouched[..., None], self.cpt, fitted), not is_partly_typed

    def mark_learnt_zeros(self, merged: np.ndarray, pseudo_counts: np.ndarray) -> np.ndarray:
        """Return the pseudo-counts with a token one on each learnt 0, which tells it from a structural zero."""
        return np.where((merged == 0) & ~self.zeros, _TOKEN_COUNT, pseudo_counts)

    def refit(self, counts: np.ndarray, pseudo_counts: np.ndarray, cases: np.ndarray | None = None) -> Node:
        """Return the node with the CPT that the `counts` give, except in the rows that no case touches.

        `counts` include the `pseudo_counts`. By default the rest of them are the `cases` of each row.
        """
        if cases is None:
            cases = (counts - pseudo_counts).sum(axis=-1)
        untouched = self.find_untouched(cases, pseudo_counts)
        if untouched.all():
            return self.node
        cpt, is_learnt = self.merge(normalise_rows(counts), untouched)
        return self.node.changed(table=cpt, learnt=is_learnt)


def find_structural_zeros(node: Variable, cpt: np.ndarray) -> np.ndarray:
    """Return a mask of the impossible entries. A learnt 0, or one with a pseudo-count, is only not yet seen."""
    zeros = (cpt == 0) & (not node.learnt)
    return zeros if node.pseudo_counts is None else zeros & (np.asarray(node.pseudo_counts) == 0)


def compute_sample_sizes(node: Variable, cpt: np.ndarray, experience: float | None = None) -> np.ndarray:
    """Return the equivalent sample size of each row. A typed row that has none is worth `experience` cases.

    By default that is enough for its rarest entry to occur once, so that a few quiet days cannot erase a rare event.
    """
    if node.learnt and node.counts is not None:
        return np.asarray(node.counts)
    rarest = cpt.min(axis=-1, where=cpt > 0, initial=1).clip(1 / _MAX_EXPERIENCE, 1 / _MIN_EXPERIENCE)
    default = (1 / rarest).round(6) if experience is None else np.full(rarest.shape, float(experience))
    return np.asarray(default) if node.counts is None else np.where(node.counts > 0, node.counts, default)


def count_cases(node: Variable, cpt: np.ndarray) -> np.ndarray | None:
    """Return each row's sample size less its pseudo-counts, or None for a CPT that does not record them."""
    if node.counts is None or node.pseudo_counts is None:
        return None
    return (node.counts - np.broadcast_to(node.pseudo_counts, cpt.shape).sum(axis=-1)).clip(0).round(9)


def is_uncounted(node: Variable, cpt: np.ndarray) -> bool:
    """Return whether the CPT was fitted without a case that observes its whole family."""
    cases = count_cases(node, cpt)
    return cases is not None and not cases.any()
