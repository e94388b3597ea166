"""The MLE and the MAP: one maximiser, with the prior switched off or on."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from pointpost.density.target import Target
from pointpost.errors import PointpostError
from pointpost.estimators.latents import discrete_support
from pointpost.estimators.point.estimate import Mode, PointEstimate
from pointpost.estimators.point.sparsity import arrow_of, with_sparsity
from pointpost.estimators.point.surface import Surface
from pointpost.numerics.integrate import Intractable
from pointpost.numerics.objective import Array
from pointpost.numerics.optimise.active_set import ascend
from pointpost.numerics.optimise.climb import FAR_BELOW, MOST_DENSE, Optimum, TooDense
from pointpost.numerics.optimise.maximum import conclude
from pointpost.numerics.optimise.search import maximise
from pointpost.numerics.optimise.space import SearchSpace
from pointpost.numerics.optimise.verdict import drifting
from pointpost.numerics.status import Status

# With a sparse Hessian. The default draws of this many take 1.6 GB.
MOST_PARAMETERS = 50_000
MOST_STATES = 10_000

# In standard errors: how far the error of a quadrature may move an estimate.
_INTEGRATION_ERROR = 1e-3


def estimate(
    target: Target,
    *,
    start: Array | None = None,
    near: PointEstimate | None = None,
    search: bool = True,
    confirm: bool = True,
) -> PointEstimate:
    """The target's maximum: the MLE where its prior weight is 0, and the MAP where it is 1.

    `start` is a flat vector in place of the problem's. `near` is a related estimate to start from,
    whose labelling of components is then kept. With `search=False` a verified maximum from that
    start is accepted without trying others. `confirm` holds the density to the reference there.
    """
    problem = target.problem
    count = sum(problem.variables.mask(name.__eq__).sum() for name in problem.names("parameter"))
    while True:
        try:
            surface = Surface(target, start) if count <= MOST_PARAMETERS else None
            if surface is None or (count > MOST_DENSE and arrow_of(surface) is None):
                raise PointpostError(
                    f"The model has {count:,} parameters. The limit is {MOST_DENSE:,}, or "
                    f"{MOST_PARAMETERS:,} where all but a few belong to small, separate groups. "
                    "Declare exchangeable effects with latent=[...]: those are not counted."
                )
            if surface.free.sum() < surface.outer.sum():
                best, *others = _enumerate(surface)
            else:
                best, others = _best_mode(surface, near, search), []
            best, shift = _refine(best)
        except Intractable as reason:
            return PointEstimate(target, failure=str(reason))
        except TooDense:
            failure = (
                "the maximum is on an edge, a ridge or a constraint, and those are worked out for "
                f"at most {MOST_DENSE:,} parameters"
            )
            return PointEstimate(target, failure=failure)
        found = PointEstimate(target, [_witnessed(best), *others], shift=shift)
        if not confirm or found.is_confirmed():
            return found


def after_profiling(found: PointEstimate, ci_prob: float) -> PointEstimate:
    """The same estimate, unless its profiles pass a higher point. Then that is climbed."""
    found.profile_limits(ci_prob)
    if not found.found or (point := found.profile.higher_point()) is None:
        return found
    again = estimate(found.target, start=found.surface.embed(point[None])[0])
    higher = again.found and again.value > found.value
    return after_profiling(again, ci_prob) if higher else found


def _space(surface: Surface) -> SearchSpace:
    """The likelihood of discrete data is a probability, so it has an upper bound."""
    problem = surface.problem
    discrete = all(not rv.dtype.startswith("float") for rv in problem.model.observed_RVs)
    bounded = discrete and not surface.target.prior and not problem.model.potentials
    return replace(surface.space, bounded=bounded)


def _best_mode(surface: Surface, near: PointEstimate | None, search: bool) -> Mode:
    """Laplace's method will do to search on, where quadrature bears out its strict maximum."""
    rough = surface.integral.rough() if surface.integral and search else None
    if rough is not None and (near is None or near.is_interior):
        found = _searched(surface.changed(integral=rough), near, search)
        if (exact := _borne_out(surface, found)) is not None:
            return exact
    return _searched(surface, near, search)


def _borne_out(surface: Surface, rough: Mode) -> Mode | None:
    """None unless every maximum stays strict and in its place, and the best stays the best."""
    before = rough.maximum
    if not before.optimum.is_regular or before.approach or before.spike or before.twins:
        return None
    after = _moved_to(surface, rough).maximum
    rivals = [ascend(surface.space, rival.point, rival.square_axes) for rival in before.rivals]
    moves = np.abs(after.optimum.point - before.optimum.point)
    stays = after.status is Status.OK and not after.approach and all(moves < before.optimum.errors)
    if stays and all(rival.is_regular and rival.value < after.optimum.value for rival in rivals):
        return Mode(surface, replace(after, rivals=rivals))
    return None


def _moved_to(surface: Surface, mode: Mode) -> Mode:
    """The same maximum, under another rule of quadrature."""
    maximum, space = mode.maximum, surface.space
    again = conclude(space, ascend(space, maximum.optimum.point, maximum.optimum.square_axes))
    kept = ("rivals", "spike", "starts", "arrivals", "concave")
    return Mode(surface, replace(again, **{name: getattr(maximum, name) for name in kept}))


def _searched(surface: Surface, near: PointEstimate | None, search: bool) -> Mode:
    space = _space(surface)
    starts, axes, arrow = [space.home], None, arrow_of(surface)
    if near is not None and near.found:
        previous = near.maximum
        optimum = previous.optimum if previous.approach is None else previous.approach.first[0]
        if np.isfinite(space.objective(optimum.point[None])[0][0]):
            starts = [optimum.point, *(rival.point for rival in previous.rivals[:5]), space.home]
            axes = optimum.axes if near.is_interior and not optimum.is_sparse else None
    space = with_sparsity(space, arrow, starts[0])
    if not search:
        found = ascend(space, starts[0], axes)
        # An edge is no surprise, and so no reason to search, where the related estimate has one.
        expected = found.is_regular or (near is not None and not near.is_interior)
        if expected and (maximum := conclude(space, found)).status is Status.OK:
            return Mode(surface, maximum)
    # A fixed stream makes the point the same whatever the user's seed.
    return Mode(
        surface, maximise(space, starts, surface.prior_draw, np.random.default_rng(0), axes)
    )


def _enumerate(surface: Surface) -> list[Mode]:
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

    optima: list[tuple[Surface, Optimum]] = []
    start, axes = surface.space.home, None
    for state in np.stack(np.meshgrid(*supports, indexing="ij"), axis=-1).reshape(
        -1, len(supports)
    ):
        base = surface.base.copy()
        base[held] = state
        at = surface.changed(base=base)
        found = ascend(at.space, start, axes)
        if not found.is_regular and axes is not None:
            found = max(found, ascend(at.space, at.space.home), key=lambda found: found.value)
        regular = found.is_regular
        start, axes = (found.point, found.square_axes) if regular else (surface.space.home, None)
        if found.value > -np.inf:
            optima.append((at, found))
    if not optima:
        raise Intractable("no value of the discrete parameters has a finite density")
    optima.sort(key=lambda pair: -pair[1].value)
    at, best = optima[0]
    starts, rng = [best.point, at.space.home], np.random.default_rng(0)
    first = Mode(at, maximise(_space(at), starts, at.prior_draw, rng))
    # States far below the best matter to no interval.
    close = [(at, found) for at, found in optima[1:] if found.value > best.value - FAR_BELOW]
    return [first, *(Mode(at, conclude(_space(at), found)) for at, found in close)]


def _witnessed(mode: Mode) -> Mode:
    """Withdraw a claim of +inf if PyMC's own graph is finite along its path and does not rise."""
    surface, maximum = mode.surface, mode.maximum
    if maximum.spike is None or surface.integral is not None:
        return mode
    values = surface.target.reference.plain_values(surface.embed(maximum.spike.points))
    if not np.isfinite(values).all() or values[-1] > values[0]:
        return mode
    status = Status.OK if maximum.status is Status.OK else Status.UNDETERMINED
    return Mode(surface, replace(maximum, status=status, spike=None))


def _refine(mode: Mode) -> tuple[Mode, Array | None]:
    """Add quadrature nodes until the integral's error is negligible."""
    while (integral := mode.surface.integral) is not None and mode.maximum.status is Status.OK:
        surface, maximum, optimum = mode.surface, mode.maximum, mode.maximum.optimum
        continuous = surface.free[surface.outer]
        axes = np.zeros((len(continuous), optimum.axes.shape[1]))
        axes[continuous] = optimum.axes
        if maximum.approach is not None:
            axes[continuous] *= (drifting(maximum.approach) == 0)[:, None]
        shift = integral.error(mode.full_point[surface.outer], axes)[continuous]
        if np.isnan(shift).any():
            raise Intractable("the integral over the latent variables is unreliable at the maximum")
        small = (np.abs(shift) <= _INTEGRATION_ERROR * optimum.errors).all()
        if small or (finer := integral.refined()) is None:
            return mode, shift
        mode = _moved_to(surface.changed(integral=finer), mode)
    return mode, None
