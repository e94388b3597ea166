"""Rank normalisation (Vehtari et al. 2021), for many entries at once."""

import numpy as np
from scipy.special import ndtri

from pointpost.numerics.objective import Array


def normal_scores(rows: Array) -> Array:
    """Each row's ranks as normal quantiles, with ties averaged.

    `scipy.stats.rankdata` sorts stably, which ties do not need and which takes three times as long.
    """
    size = rows.shape[1]
    scores, places = np.empty(rows.shape), np.arange(size)
    by_twice_the_rank = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    for row, result in zip(rows, scores, strict=True):
        order = np.argsort(row)
        firsts = places[np.append(True, np.diff(row[order]) != 0)]
        lengths = np.diff(firsts, append=size)
        result[order] = np.repeat(by_twice_the_rank[2 * firsts + lengths - 1], lengths)
    return scores
