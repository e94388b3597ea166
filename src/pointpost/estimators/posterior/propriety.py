"""Whether a posterior with flat or tempered priors is a distribution at all."""

import numpy as np
from scipy import sparse

from pointpost.estimators.point.estimate import PointEstimate
from pointpost.estimators.point.maximise import estimate
from pointpost.estimators.point.plug_in import limits
from pointpost.model.priors import flat_variables
from pointpost.model.pymc_calls import has_flat_prior

# In standard deviations at the mode. A tail that has not begun to fall this far out never will.
_NEAR, _FAR = 1e4, 1e5
# The same for the logarithm of a positive variable, in its own units.
_NEAR_LOG, _FAR_LOG = 15.0, 25.0
_MOST_RAYS = 200


@np.errstate(all="ignore")
def improper_entries(mode: PointEstimate) -> np.ndarray:
    """The entries along which the posterior has infinite mass. `mode` is its MAP.

    The density that NUTS sees, Jacobian included, may stay level or rise on the way to infinity.
    It may also have a mode and fall too slowly, as a Cauchy to the power 0.4 does.
    """
    problem = mode.problem
    proper = np.zeros(len(problem.is_fitted), bool)
    if (mode.target.prior == 1 and not has_flat_prior(problem)) or mode.failure:
        return proper
    target = mode.target.changed(jacobian=1.0)
    sampled = estimate(target, start=mode.surface.start, near=mode, search=False, confirm=False)
    if not sampled.found:
        return ~proper if sampled.value == np.inf else proper

    endless = np.zeros(problem.variables.size, bool)
    free = sampled.surface.free
    if sampled.maximum.approach is None:
        endless[free] = _heavy_tailed(sampled)
    else:
        endless[free] = ~np.isfinite(limits(sampled, lambda points: points[:, free]).estimate)
    if not endless.any():
        return proper
    point = sampled.full_point
    moved = np.array([point, np.where(endless, problem.variables.nudged(point), point)])
    known = {name: np.array([value] * 2) for name, value in sampled.natural.items()}
    before, after = problem.entries(known | problem.variables.natural(moved))
    # var_names may leave out every entry that runs off, and the rest have no distribution either.
    return before != after if (before != after).any() else ~proper


def _heavy_tailed(sampled: PointEstimate) -> np.ndarray:
    """The free coordinates of a ray from the mode on which the density falls no faster than 1/x."""
    problem, surface, top = sampled.problem, sampled.surface, sampled.optimum
    space = surface.space
    flat = problem.variables.mask(flat_variables(problem).__contains__)[surface.free]
    # A proper prior bounds the mass along its own variable, however vague it is.
    suspect = flat | (sampled.target.prior != 1) | bool(problem.names("prior"))

    scales = np.where(top.errors == 0, 1.0, top.errors)
    if not suspect.any():
        return suspect
    rays = sparse.vstack([sparse.diags_array(scales), [top.point - space.home], top.root.T])
    rays = (rays * (suspect & ~space.logarithmic)).tocsr()
    lengths = abs(rays / scales).max(axis=1).toarray()
    chosen = np.flatnonzero(lengths > 0)
    chosen = chosen[:: 1 + len(chosen) // _MOST_RAYS]
    rays = rays[chosen].toarray() / lengths[chosen, None]
    logs = 1.0 * (np.flatnonzero(flat & space.logarithmic)[:_MOST_RAYS, None] == range(len(scales)))
    for directions, reaches, least_fall in (
        (rays, (_NEAR, _FAR), 1.001 * np.log(_FAR / _NEAR)),
        (logs, (_NEAR_LOG, _FAR_LOG), 1e-3),
    ):
        if len(both := np.concatenate([directions, -directions])):
            near, far = (space.objective(top.point + reach * both)[0] for reach in reaches)
            if len(slow := both[np.isfinite(near) & (near - far < least_fall)] != 0):
                return slow[slow.sum(axis=1) == slow.sum(axis=1).min()].any(axis=0)
    return np.zeros(len(scales), bool)
