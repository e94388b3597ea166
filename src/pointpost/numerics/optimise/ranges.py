"""The edges of the range that each quantity can take, such as 0 for a scale."""

from dataclasses import dataclass

import numpy as np

from pointpost.numerics.objective import Array, Quantities, finite
from pointpost.numerics.optimise.climb import row_lengths


@dataclass(frozen=True)
class RangeTolerances:
    # Probes of each kind. A corner that needs three coordinates at once is met about four times.
    probes: int = 96
    # At this distance a logarithm or a logit has reached its edge to the last bit.
    far_logarithm: float = 60.0
    # Plain coordinates go this many times further out than they are, or nearer to zero.
    far_factor: float = 1e9
    # Ordinary probes spread over this many scales, which is past any limit that is reported.
    near: float = 3.0
    # Two probes have reached one edge if they differ by less than this share of the usual spread.
    same: float = 1e-7


RANGE = RangeTolerances()


@np.errstate(all="ignore")
def ranges(quantities: Quantities, point: Array, axes: Array, logarithmic: np.ndarray) -> Array:
    """The least (row 0) and the greatest (row 1) value of each quantity, or an infinity.

    An edge is a value that unrelated points far out share, and that no point passes.
    """
    rng, shape = np.random.default_rng(0), (RANGE.probes, len(point))
    moves = RANGE.near * rng.normal(size=(RANGE.probes, axes.shape[1])) @ axes.T
    near = quantities(point + moves)
    signs = rng.choice([-1, 1], shape) * rng.uniform(1, 2, shape)
    sizes = np.abs(point) + row_lengths(axes)
    plain = sizes * signs * RANGE.far_factor ** rng.choice([-1.0, 1.0], shape)
    far = quantities(np.where(logarithmic, point + RANGE.far_logarithm * signs, plain))
    spread = np.median(np.abs(finite(near - quantities(point[None]))), axis=0)
    edges = np.empty((2, near.shape[1]))
    for row, sign in enumerate((-1, 1)):
        found = sign * np.concatenate([near, far])
        found = np.sort(np.where(np.isnan(found), -np.inf, found), axis=0)[::-1]
        count = np.sum(found[0] - found <= RANGE.same * spread, axis=0)
        # The median of those that reach the edge is not the one that rounding took past it.
        edge, shared = found[count // 2, np.arange(len(count))], count > 1
        edge[np.abs(edge) <= RANGE.same * spread] = 0
        edges[row] = sign * np.where(shared, edge, np.inf) + 0.0
    return edges
