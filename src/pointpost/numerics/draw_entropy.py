"""Entropy and density of one continuous quantity, from its draws. Units are nats."""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import digamma, ndtr, ndtri

from pointpost.numerics.objective import Array

# Each spacing spans this many draws: enough to pass over a sampler's repeats.
_SPAN = 8
# Knots stop where only this many draws lie beyond them.
_TAIL_DRAWS = 10
_KNOT_STEP = 0.3


@np.errstate(all="ignore")
def entropy_of_draws(draws: Array) -> float:
    """The m-spacing estimate (Vasicek 1976), with the correction that is exact for a uniform.

    It is NaN if many draws share one value, for then there is no density.
    """
    ordered = np.sort(draws)
    span = _SPAN
    while span <= max(len(ordered) // 50, _SPAN) and span < len(ordered):
        if (gaps := ordered[span:] - ordered[:-span]).all():
            return float(np.log(gaps).mean() + digamma(len(ordered) + 1) - digamma(span))
        span *= 2
    return np.nan


@np.errstate(all="ignore")
def log_density_of_draws(draws: Array, at: Array) -> Array:
    """The density is read off the smooth map that takes the draws to a standard normal.

    Unlike a kernel estimate it needs no one bandwidth, so heavy tails and hard edges are no
    trouble. It is NaN where too few draws reach.
    """
    reach = -ndtri(_TAIL_DRAWS / len(draws))
    scores = np.linspace(-reach, reach, 1 + round(2 * reach / _KNOT_STEP))
    knots = np.quantile(draws, ndtr(scores))
    if not (np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
        return np.full(len(at), np.nan)
    score = PchipInterpolator(knots, scores, extrapolate=False)
    return np.log(score(at, 1)) - (score(at) ** 2 + np.log(2 * np.pi)) / 2
