"""The MLE and the MAP: one maximiser, with the prior switched off or on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from pointpost.errors import PointpostError
from pointpost.estimators.latents import discrete_support
from pointpost.estimators.point import Peak, PointEstimate
from pointpost.estimators.surface import Surface
from pointpost.model.problem import Problem
from pointpost.numerics.climb import FAR_BELOW, Climb
from pointpost.numerics.corners import ascend
from pointpost.numerics.integrate import Intractable
from pointpost.numerics.maximum import conclude
from pointpost.numerics.objective import Array
from pointpost.numerics.search import maximise
from pointpost.numerics.status import Status
from pointpost.numerics.verdict import drifting

# The Hessian is dense, so its memory grows with the square of this and its time with the cube.
MOST_PARAMETERS = 5000
MOST_STATES = 10_000


def estimate(
    problem: Problem,
    prior: float,
    *,
    jacobian: float = 0.0,
    weights: Array | None = None,
    observed: Mapping[str, np.ndarray] | None = None,
    near: PointEstimate | None = None,
    search: bool = True,
) -> PointEstimate:
    """The MLE for `prior=0`, and the MAP for `prior=1`. See `Problem.density` for the rest.

    `near` is a related estimate to start from, whose labelling of components is then kept. With
    `search=False` a verified maximum from that start is accepted without trying others.
    """
    sizes = [problem.variables.mask(name.__eq__).sum() for name in problem.names("parameter")]
    if sum(sizes) > MOST_PARAMETERS:
        raise PointpostError(
            f"The model has {sum(sizes):,} parameters, and the limit is {MOST_PARAMETERS:,}. "
            "Declare exchangeable effects with latent=[...]: those are not counted."
        )
    try:
        surface = Surface(problem, prior, jacobian, weights, observed)
        if surface.free.sum() < surface.outer.sum():
            peaks = _enumerate(surface)
        else:
            peaks = [_peak(surface, near, search)]
        peaks[0], shift = _refine(peaks[0])
    except Intractable as reason:
        return PointEstimate(problem, failure=str(reason))
    return PointEstimate(problem, peaks, shift=shift)


def _peak(surface: Surface, near: PointEstimate | None, search: bool) -> Peak:
    land = surface.land
    starts, axes = [land.home], None
    if near is not None and near.found:
        previous = near.peaks[0].maximum
        top = previous.top if previous.approach is None else previous.approach.first[0]
        if np.isfinite(land.objective(top.point[None])[0][0]):
            starts = [top.point, *(rival.point for rival in previous.rivals[:5]), land.home]
            axes = top.axes if near.is_interior else None
    if not search:
        end = ascend(land, starts[0], axes)
        # An edge is no surprise, and so no reason to search, where the related estimate has one.
        expected = end.is_regular or (near is not None and not near.is_interior)
        if expected and (maximum := conclude(land, end)).status is Status.OK:
            return Peak(surface, maximum)
    # A fixed stream makes the point the same whatever the user's seed.
    return Peak(surface, maximise(land, starts, surface.prior_draw, np.random.default_rng(0), axes))


def _enumerate(surface: Surface) -> list[Peak]:
    """Climb once for each state of the discrete parameters, and search fully in the best."""
    problem, held = surface.problem, surface.outer & ~surface.free
    supports: list[Sequence[float]] = []
    for name, where in problem.coordinates.items():
        if held[where].any():
            if (support := discrete_support(problem, name)) is None:
                raise Intractable(
                    f"the discrete parameter {name!r} has no fixed, finite range to try. "
                    "pm.DiscreteUniform or pm.Truncated can give it one"
                )
            supports += [support.tolist()] * (where.stop - where.start)
    if prod(map(len, supports)) > MOST_STATES:
        raise Intractable(f"the discrete parameters have over {MOST_STATES:,} joint states")

    ends: list[tuple[Surface, Climb]] = []
    start, axes = surface.land.home, None
    for state in np.stack(np.meshgrid(*supports, indexing="ij"), axis=-1).reshape(
        -1, len(supports)
    ):
        base = surface.base.copy()
        base[held] = state
        at = surface.changed(base=base)
        end = ascend(at.land, start, axes)
        if not end.is_regular and axes is not None:
            end = max(end, ascend(at.land, at.land.home), key=lambda end: end.value)
        regular = end.is_regular
        start, axes = (end.point, end.square_axes) if regular else (surface.land.home, None)
        if end.value > -np.inf:
            ends.append((at, end))
    if not ends:
        raise Intractable("no value of the discrete parameters has a finite density")
    ends.sort(key=lambda pair: -pair[1].value)
    at, best = ends[0]
    starts, rng = [best.point, at.land.home], np.random.default_rng(0)
    first = Peak(at, maximise(at.land, starts, at.prior_draw, rng))
    # States far below the best matter to no interval.
    close = [(at, end) for at, end in ends[1:] if end.value > best.value - FAR_BELOW]
    return [first, *(Peak(at, conclude(at.land, end)) for at, end in close)]


def _refine(peak: Peak) -> tuple[Peak, Array | None]:
    """Add quadrature nodes until the integral's error is a thousandth of a standard error."""
    while (integral := peak.surface.integral) is not None and peak.maximum.status is Status.OK:
        surface, maximum, top = peak.surface, peak.maximum, peak.maximum.top
        continuous = surface.free[surface.outer]
        axes = np.zeros((len(continuous), top.axes.shape[1]))
        axes[continuous] = top.axes
        if maximum.approach is not None:
            axes[continuous] *= (drifting(maximum.approach) == 0)[:, None]
        shift = integral.error(peak.full_point[surface.outer], axes)[continuous]
        if np.isnan(shift).any():
            raise Intractable("the integral over the latent variables is unreliable at the maximum")
        small = (np.abs(shift) <= 1e-3 * top.errors).all()
        if small or (finer := integral.refined()) is None:
            return peak, shift
        surface = surface.changed(integral=finer)
        again = conclude(surface.land, ascend(surface.land, top.point, top.square_axes))
        peak = Peak(surface, replace(again, rivals=maximum.rivals, spike=maximum.spike))
    return peak, None
