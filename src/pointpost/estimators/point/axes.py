"""The directions that the data determine at a maximum, and slopes along them."""

from dataclasses import replace

import numpy as np

from pointpost.estimators.point.estimate import PointEstimate
from pointpost.numerics.objective import Array, Quantities
from pointpost.numerics.optimise.space import jacobian, scatter
from pointpost.numerics.optimise.verdict import VERDICT, axis_steps, drifting

# The numbers in one batch of differences.
_BATCH = 4_000_000
# Gradients have no part in a direction whose singular value is below this share of the largest.
_NO_SLOPE = 1e-9
# Probes for a step: how many, their spread in standard errors, and the change that is no step.
_PROBES, _NEAR, _ROUNDING = 64, 2.0, 1e-9


def firm_axes(found: PointEstimate) -> Array:
    """A root of the coordinates' covariance, less the directions that run off or lie flat."""
    axes, path = found.optimum.axes, found.maximum.approach
    if path is None:
        return axes
    _, turns, loose = path.loose_directions()
    return axes @ turns[~loose].T


def step_lengths(found: PointEstimate, axes: Array, share: float) -> Array:
    """For each axis, the multiple of it that is about `share` of a standard error."""
    steps = axis_steps(found.surface.space, replace(found.optimum, root=axes))
    return steps * share / VERDICT.step


def slopes_along(
    found: PointEstimate, axes: Array, quantities: Quantities, share: float, width: int
) -> Array:
    """(quantities, axes). `width` is the count of numbers that one evaluation takes."""
    steps, point = step_lengths(found, axes, share), found.optimum.point[None]
    batches = max(min(len(steps), 1 + len(steps) * width // _BATCH), 1)
    parts = np.array_split((axes * steps).T, batches)
    return np.concatenate([jacobian(quantities, point, part)[0] for part in parts]).T / steps


def jumps(quantities: Quantities, point: Array, axes: Array) -> np.ndarray:
    """Which quantities move within a few standard errors. One with no slope there is a step."""
    moves = _NEAR * np.random.default_rng(0).normal(size=(_PROBES, axes.shape[1])) @ axes.T
    here, near = quantities(point[None]), quantities(point + moves)
    return (np.abs(near - here) > _ROUNDING * (1 + np.abs(here))).any(axis=0)


def count_parameters(found: PointEstimate) -> int:
    """The free dimensions of the parameters, REML's among them, less the flat directions."""
    problem = found.problem
    names = {*problem.names("parameter"), *problem.restricted_names}
    count = int(problem.variables.mask(names.__contains__).sum())
    path = found.maximum.approach if found.found else None
    if path is None:
        return count
    if not drifting(path).any():
        return count - int(path.loose_directions()[2].sum())
    # An edge can leave other parameters with no effect there. They count, so look further inside.
    space, size = found.surface.space, len(found.optimum.point)
    inner, scales = found.maximum.interior(space)
    moves = np.array([scatter(size, seed) for seed in range(size + 10)])
    with np.errstate(all="ignore"):
        gradients = space.objective(inner.point + moves * scales)[1] * scales
    gradients = gradients[np.isfinite(gradients).all(axis=1)]
    if len(gradients) < size:
        return count
    return count - size + int(np.linalg.matrix_rank(gradients, rtol=_NO_SLOPE))
