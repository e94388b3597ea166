"""Whether a posterior is still a distribution once its prior is tempered or its data are few."""

import numpy as np

from pointpost.estimators.maximise import estimate
from pointpost.estimators.point import PointEstimate
from pointpost.model.pymc_calls import has_flat_prior
from pointpost.numerics.objective import Array
from pointpost.numerics.verdict import judge

# In standard deviations at the mode. A tail that has not begun to fall this far out never will.
_NEAR, _FAR = 1e4, 1e5
_MOST_RAYS = 200


@np.errstate(all="ignore")
def is_improper(mode: PointEstimate, prior: float, weights: Array | None) -> bool:
    """`mode` is the MAP under the same prior power and weights.

    A density can have a mode and still infinite mass: a Cauchy to the power 0.4 falls more slowly
    than 1/x. So its decay is also measured along rays.
    """
    problem = mode.problem
    if (prior == 1 and not has_flat_prior(problem)) or not mode.peaks:
        return False
    sampled = estimate(problem, prior, jacobian=1.0, weights=weights, near=mode, search=False)
    if not sampled.found:
        return sampled.value == np.inf
    land, maximum = sampled.peaks[0].surface.land, sampled.peaks[0].maximum
    if maximum.approach is not None:
        return not np.isfinite(judge(land, maximum, lambda points: points).estimate).all()
    top, straight = maximum.top, ~land.logarithmic
    scales = np.where(top.errors == 0, 1.0, top.errors)
    rays = np.concatenate([[top.point - land.home], np.diag(scales), top.axes.T]) * straight
    lengths = np.abs(rays / scales).max(axis=1, initial=0)
    rays = (rays / lengths[:, None])[lengths > 0][:_MOST_RAYS]
    if not len(rays):
        return False
    rays = np.concatenate([rays, -rays])
    near, far = (land.objective(top.point + reach * rays)[0] for reach in (_NEAR, _FAR))
    return bool((np.abs(near - far) < 1.001 * np.log(_FAR / _NEAR)).any())
