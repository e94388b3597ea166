"""The shape of a distribution, from its draws."""

import numpy as np
from numpy.typing import NDArray

# The shortest interval that holds a quarter of a Gaussian, in sds.
GAUSSIAN_QUARTER = 0.637
EDGE_DRAWS = 20


def relative_density(draws: NDArray[np.float64], grid: NDArray[np.float64]) -> NDArray[np.float64]:
    """A kernel estimate on `grid`, as a fraction of its peak anywhere. NaN if there is none.

    ArviZ's estimate bins the whole range of the draws, and so blurs a heavy-tailed prior across
    the narrow window where the posterior lives. This one is evaluated in the window itself.
    """
    draws = np.sort(draws[np.abs(draws) < 1e150])
    n = len(draws)
    if n <= 2 * EDGE_DRAWS:
        return np.full(len(grid), np.nan)
    # A scale taken from the densest quarter ignores heavy tails and gaps between modes.
    scale = min(draws.std(), 1.5 * np.min(draws[n // 4 :] - draws[: -(n // 4)]) / GAUSSIAN_QUARTER)
    bandwidth = 1.2 * scale * n**-0.2
    if not bandwidth > 1e-100:
        return np.full(len(grid), np.nan)

    low, high = _support(draws)
    middle, step = draws[n // 2], bandwidth / 5
    # Draws that pile up against an edge are mirrored in it. A thin tail is left to fade.
    walled = [draws[EDGE_DRAWS] - low < bandwidth, high - draws[-1 - EDGE_DRAWS] < bandwidth]
    mirrors = [2 * edge - draws for edge, wall in zip((low, high), walled, strict=True) if wall]
    reflected = np.concatenate([draws, *mirrors])
    low = low if walled[0] else (0 if low >= 0 else -np.inf)
    high = high if walled[1] else (1 if low >= 0 and high <= 1 else np.inf)
    bins, counts = np.unique(np.round((reflected - middle) / step), return_counts=True)
    at = np.concatenate([grid, draws[:: max(n // 100, 1)]])
    distance = ((at[:, None] - middle) / step - bins).clip(-200, 200) / 5
    density = np.exp(-0.5 * distance.clip(-30, 30) ** 2) @ counts * ((low <= at) & (at <= high))
    return density[: len(grid)] / density.max()


def _support(draws: NDArray[np.float64]) -> tuple[float, float]:
    """A few spacings past the last draws, without crossing 0 or 1, which are the usual bounds."""
    low = draws[0] - 5 * (draws[EDGE_DRAWS] - draws[0]) / EDGE_DRAWS
    high = draws[-1] + 5 * (draws[-1] - draws[-1 - EDGE_DRAWS]) / EDGE_DRAWS
    if draws[0] >= 0:
        return max(low, 0), min(high, 1) if draws[-1] <= 1 else high
    return low, high
