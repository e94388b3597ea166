"""Whether a posterior with flat priors is a distribution at all."""

import numpy as np

from pointpost.estimators.maximise import estimate
from pointpost.estimators.point import PointEstimate
from pointpost.model.pymc_calls import has_flat_prior
from pointpost.numerics.status import Status


def improper_entries(mode: PointEstimate) -> np.ndarray:
    """The entries along which the density that NUTS sees fails to fall away.

    That density, Jacobian included, has infinite mass if it stays level or rises to infinity.
    """
    problem = mode.problem
    if not has_flat_prior(problem) or not mode.peaks:
        return np.zeros(len(problem.is_fitted), bool)
    sampled = estimate(problem, prior=1.0, jacobian=1.0, near=mode, search=False)
    if sampled.is_interior or not sampled.peaks:
        return np.zeros(len(problem.is_fitted), bool)
    status = sampled.verdict.status
    on_a_wall = sampled.peaks[0].maximum.top.walls is not None
    endless = [Status.INFINITE, Status.UNIDENTIFIED, Status.UNBOUNDED]
    return np.isin(status, endless if on_a_wall else [*endless, Status.BOUNDARY])
