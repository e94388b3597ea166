"""The entries whose robust standard error differs from the model's by more than chance.

Under a true model the squared scores add up to the curvature (White, 1982). Along each entry's own
axis their ratio is the robust variance over the model's. Its spread under the model comes from
simulated data, since the data's own would grow with the very outliers that are sought.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chdtrc

from pointpost.errors import PointpostError
from pointpost.estimators.point.axes import step_lengths
from pointpost.estimators.point.clusters import SCORE_STEP, Clusters, Labels
from pointpost.estimators.point.estimate import PointEstimate
from pointpost.estimators.point.surface import Surface
from pointpost.estimators.point.uncertainty import Uncertainty
from pointpost.model.forward.simulate import Simulator
from pointpost.numerics.objective import Array

# A standard error that is out by less than this factor changes no conclusion.
_LEAST_FACTOR = 1.2
# The chance of a false alarm for any entry, if the ratios were exactly scaled chi-squares. Their
# tails are heavier, so this is set well under the 5% that is promised.
_LEVEL = 0.01
# A ratio with fewer degrees of freedom is pulled too far down by the fit to be judged as low.
_FEWEST_FOR_LOW = 10
_MOST_TESTED = 20
# Simulated clusters to aim for, and the fewest and the most data sets that make them up.
_SIMULATED, _FEWEST_SETS, _MOST_SETS = 3000, 2, 20
# Terms times parameters, or times entries, past which no test is made.
_MOST_SCORES = 50_000_000
# And all three multiplied, since the test would then take longer than the fit.
_MOST_PRODUCTS = 5e9


class Discrepancy(NamedTuple):
    position: int
    model_se: float
    robust_se: float


@np.errstate(all="ignore")
def discrepancies(mle: PointEstimate, clusters: Clusters | None = None) -> list[Discrepancy]:
    """The largest first. There are none where the likelihood has no separate, smooth clusters."""
    problem = mle.problem
    if not mle.found or mle.optimum.constraints is not None:
        return []
    size, entries = len(mle.optimum.point), problem.is_fitted.sum()
    scores = problem.term_count * max(size, entries)
    if scores > _MOST_SCORES or scores * min(size, entries) > _MOST_PRODUCTS:
        return []
    try:
        clusters = clusters or Clusters(mle.surface, Labels.of(problem))
    except PointpostError:
        return []
    own, se = Uncertainty(mle), mle.verdict.se[problem.is_fitted]
    units = own.slopes / np.linalg.norm(own.slopes, axis=1, keepdims=True)
    ratios = np.sum((clusters.scores(mle, own.axes) @ units.T) ** 2, axis=0)
    sizes = np.nan_to_num(np.where(se > 0, np.abs(np.log(ratios)) / 2, 0))
    suspects = np.argsort(-sizes, kind="stable")[: np.sum(sizes > np.log(_LEAST_FACTOR))]
    if not len(suspects := suspects[:_MOST_TESTED]):
        return []
    axes, level = own.axes @ units[suspects].T, _LEVEL / np.sum(se > 0)
    slopes, bends = _derivatives(mle, mle.surface, clusters, axes)
    fitted_share = own.axes.shape[1] / clusters.count

    def is_beyond_chance(variances: Array) -> np.ndarray:
        freedom = 2 / variances
        expected = 1 - np.fmax(fitted_share, 1 / freedom)
        low = chdtr(freedom, freedom * ratios[suspects] / expected) < level / 2
        high = chdtrc(freedom, freedom * ratios[suspects]) < level / 2
        return high | (low & (freedom >= _FEWEST_FOR_LOW))

    # Gaussian scores would vary this much. Only what they cannot explain is worth simulating.
    flagged = is_beyond_chance(2 * np.sum(bends**2, axis=1))
    if flagged.any():
        simulated = _simulated_variances(mle, clusters, axes)
        observed = np.sum((slopes**2 + bends) ** 2, axis=1)
        flagged &= is_beyond_chance(observed if simulated is None else simulated)
    positions = np.flatnonzero(problem.is_fitted)
    return [
        Discrepancy(int(positions[i]), se[i], se[i] * np.sqrt(ratios[i])) for i in suspects[flagged]
    ]


def _derivatives(
    mle: PointEstimate, surface: Surface, clusters: Clusters, axes: Array
) -> tuple[Array, Array]:
    """Each cluster's first and second derivative along each axis: (axes, clusters)."""
    steps = step_lengths(mle, axes, SCORE_STEP)[:, None]
    moves = np.concatenate([np.zeros((1, len(axes))), steps * axes.T, -steps * axes.T])
    values = clusters.values(surface, mle.optimum.point + moves)
    up, down = np.split(values[1:] - values[0], 2)
    return (up - down) / (2 * steps), (up + down) / steps**2


def _simulated_variances(mle: PointEstimate, clusters: Clusters, axes: Array) -> Array | None:
    """Of the ratios, under the fitted model. None if it cannot be simulated."""
    problem, found = mle.problem, []
    # A fixed stream makes the finding the same whatever the user's seed.
    rng = np.random.default_rng(0)
    try:
        simulate = Simulator(problem, {n: mle.natural[n] for n in problem.names("parameter")})
        for _ in range(np.clip(_SIMULATED // clusters.count, _FEWEST_SETS, _MOST_SETS)):
            if (values := simulate(rng)) is not None:
                target = mle.target.changed(observed={n: values[n] for n in problem.observed})
                surface = Surface(target, mle.surface.base)
                slopes, bends = _derivatives(mle, surface, clusters, axes)
                found.append(np.sum((slopes**2 + bends) ** 2, axis=1))
    except PointpostError, NotImplementedError:
        return None
    return np.mean(found, axis=0) if found else None
