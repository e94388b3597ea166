"""Let the fit help the sampler: where to start chains, and which curvature can be trusted."""

from dataclasses import replace

import numpy as np

from pointpost.density.predictors.integral import NativeMarginal
from pointpost.density.predictors.standardised import Standardised
from pointpost.estimators.point.estimate import PointEstimate
from pointpost.estimators.point.sparsity import arrow_of
from pointpost.estimators.point.surface import Surface
from pointpost.estimators.posterior.coordinates import best_coordinates
from pointpost.estimators.posterior.nuts import Guide
from pointpost.numerics import cost
from pointpost.numerics.objective import Array, Objective, look
from pointpost.numerics.optimise.arrow import climb_arrow
from pointpost.numerics.optimise.bfgs import bfgs
from pointpost.numerics.optimise.climb import ALONE, Optimum, Termination, climb, row_lengths
from pointpost.numerics.optimise.curvature import MANY
from pointpost.numerics.optimise.space import jacobian, widths
from pointpost.numerics.reparameterise.correlations import from_factor, of_correlations
from pointpost.numerics.reparameterise.whitening import Whitening

# A mode with less than e to this power of the best one's mass would only trap a chain.
_NEGLIGIBLE = -6.0

# The posterior sd of a log scale past which it makes a funnel, which no linear map straightens.
_FUNNEL = 0.4

# About how many times more steps NUTS takes for an effective draw without standardised latents.
_STEPS_SAVED = 25

# Past this many parameters with a sparse Hessian, a dense map costs more than the steps it saves.
_MOST_ROTATED = 500

# A coefficient is on its way to a plateau if, this many sds out, the density has fallen by under
# this share of a normal's. The correlations at the mode then mislead, so only those that narrow an
# axis by more than the last are undone.
_FAR, _PLATEAU, _SLACK = 4.0, 0.45, 5.0

# Under this strain, coordinates are near enough to independent to need little tuning.
_RELAXED = 1.5


def plain_guide(start: Array) -> Guide:
    return Guide(_unchanged(start), trusted=False)


def _unchanged(start: Array) -> Whitening:
    return Whitening(start, np.ones(len(start)), np.empty((len(start), 0)))


@np.errstate(all="ignore")
def guides(surface: Surface, mode: PointEstimate, with_twins: bool) -> list[Guide]:
    """One for each mode that chains should start in, the best first.

    `surface` is the density to be sampled, Jacobian included, and `mode` is its MAP.
    """
    space, continuous = surface.space, ~surface.problem.variables.discrete
    maximum = mode.maximum if mode.found else None
    starts: list[tuple[Array, Array | None]] = [(space.home, None)]
    if maximum is not None:
        top = maximum.optimum if maximum.approach is None else maximum.approach.first[0]
        others = [*(maximum.twins if with_twins else []), *maximum.rivals]
        if top.is_sparse and len(top.point) > _MOST_ROTATED:
            return [_along_the_border(surface, top)]
        if mode.is_interior and not others and len(top.point) > MANY:
            # A Hessian is costly here, and the Jacobian hardly changes it.
            iterate = bfgs(space.objective, look(space.objective, top.point), top.axes, 50, 1e-3)
            return [_at_a_mode(surface, Optimum(*iterate, top.axes, Termination.REGULAR))]
        starts = [(top.point, top.axes if mode.is_interior else None)]
        starts += [(other.point, other.square_axes) for other in others[:6]]
    tops = [climb(space.objective, start, space.logarithmic, axes, 50) for start, axes in starts]
    if not tops[0].is_regular and maximum is not None and maximum.approach is not None:
        # The MAP is on an edge, which the Jacobian makes the worst place to start from.
        inner = climb(space.objective, space.home, space.logarithmic, None, 50)
        tops[0] = max(tops[0], inner, key=lambda top: top.value)

    if not tops[0].is_regular:
        if maximum is None or tops[0].termination is Termination.LEVEL:
            return [plain_guide(surface.start[continuous])]
        return [_at_a_corner(surface, tops[0])]
    tops = [top for top in tops if top.is_regular]
    if len(tops) == 1:
        return [_at_a_mode(surface, tops[0])]
    masses = np.array([top.value + np.linalg.slogdet(top.axes)[1] for top in tops])
    kept: list[Optimum] = []
    for index in np.argsort(-masses.round(3), kind="stable"):
        top = tops[index]
        apart = all(np.abs(np.linalg.solve(k.axes, top.point - k.point)).max() > 1 for k in kept)
        if apart and masses[index] > masses.max() + _NEGLIGIBLE:
            kept.append(top)
    return [_at_a_mode(surface, top) for top in kept]


def _along_the_border(surface: Surface, mode: Optimum) -> Guide:
    """Each group's parameters follow the shared ones, and are otherwise only scaled."""
    space = replace(surface.space, arrow=(arrow := arrow_of(surface)))
    assert arrow is not None
    top = found if (found := climb_arrow(space, mode.point, ALONE)).is_regular else mode
    local = np.ones(len(top.point), bool)
    local[arrow.border] = False
    order = np.argsort(np.argsort(local, kind="stable"))
    shared = top.root[:, arrow.border].toarray()
    whitening = Whitening(top.point, row_lengths(top.root * local), shared, order)
    return Guide(whitening, trusted=found.is_regular and arrow.members.shape[1] == 1)


def _at_a_corner(surface: Surface, top: Optimum) -> Guide:
    """A kink or a constraint has no curvature, but the values around it still give the scales."""
    axes = np.diag(widths(surface.space, top.point, top.value))
    return Guide(_whitening(surface, top.point, axes, coupled=False), trusted=False)


def _at_a_mode(surface: Surface, top: Optimum) -> Guide:
    space, spread = surface.space, top.errors
    if surface.integral is None and not _pays_to_rotate(top.axes / spread[:, None], space.cost):
        return Guide(Whitening(top.point, spread, np.empty((len(spread), 0))), trusted=False)
    marginal = surface.integral.smooth if surface.integral else None
    if not isinstance(marginal, NativeMarginal):
        return _without_factoring(surface, top)
    if marginal.exact or _has_funnel(surface, top):
        return _standardised(surface, marginal, top) or _without_factoring(surface, top)
    # Standardising at least doubles the cost of a step, so it must have something to straighten.
    cheap = _without_factoring(surface, top)
    return cheap if cheap.trusted else _standardised(surface, marginal, top) or cheap


def _has_funnel(surface: Surface, top: Optimum) -> bool:
    return bool((top.errors[surface.space.logarithmic] > _FUNNEL).any())


def _without_factoring(surface: Surface, top: Optimum) -> Guide:
    space = surface.space
    axes, trusted = _probed_axes(space.objective, top, space.logarithmic)
    trusted &= surface.integral is None or not _has_funnel(surface, top)
    linear = _whitening(surface, top.point, axes, coupled=True)
    if surface.integral is None or surface.problem.variables.discrete.any():
        return Guide(linear, trusted)
    chosen, strain = best_coordinates(surface, top.point, axes, linear)
    return Guide(chosen, trusted and strain < _RELAXED)


def _standardised(surface: Surface, marginal: NativeMarginal, top: Optimum) -> Guide | None:
    """None where factoring the latents' precision at every step would cost more than it saves."""
    density, rows = marginal.density, surface.problem.variables.factor_rows
    if cost.native_integral(*density.form.work, 1, True) > _STEPS_SAVED * density.cost:
        return None
    if rows[1::2].max(initial=0) >= len(top.point):
        rows = rows[:1] * 0
    objective = of_correlations(marginal.rough() or marginal, rows)
    if rows[0]:
        top = climb(objective, from_factor(top.point, rows), surface.space.logarithmic, None, 50)
    if not top.is_regular:
        return None
    axes, trusted = _probed_axes(objective, top, surface.space.logarithmic)
    return Guide(Standardised(marginal, top.point, axes, rows), trusted)


def _probed_axes(objective: Objective, top: Optimum, logarithmic: np.ndarray) -> tuple[Array, bool]:
    """Axes that whiten the density at its mode, and whether it is near to normal along them."""
    spread, probed = top.errors[:, None], slice(None, None, 1 + len(top.point) // 50)
    # Of all whitening maps, this one leaves each coordinate most like itself.
    left, spans, _ = np.linalg.svd(top.axes / spread)
    axes = spread * (left * spans) @ left.T
    reaches = np.array([1.5, -1.5, _FAR, -_FAR])[:, None]
    moves = (reaches[..., None] * axes.T[probed]).reshape(-1, len(axes))
    values = objective(top.point + np.vstack([0 * top.point, moves]))[0]
    near, far = np.split((values[0] - values[1:]).reshape(4, -1) / (reaches**2 / 2), 2)
    if (far[:, ~logarithmic[probed]] < _PLATEAU).any():
        return spread * (left * np.minimum(_SLACK * spans, 1)) @ left.T, False
    # Far from quadratic, one axis can be much too long. Tuning recovers better from short.
    return axes * (1 if (near < 100).all() else 0.3), bool(((near > 0.4) & (near < 2.5)).all())


def _pays_to_rotate(unit: Array, seconds: float) -> bool:
    """A dense map costs two passes over its matrix, and saves steps by the ratio of its spans."""
    slowdown = 1 + cost.MULTIPLY_ADD * unit.size / seconds
    if slowdown <= 2:
        return True
    variances = np.linalg.eigvalsh(unit @ unit.T)
    return bool(4 * variances[-1] >= slowdown**2 * variances[0])


def _whitening(surface: Surface, point: Array, axes: Array, coupled: bool) -> Whitening:
    """Parameters come first in the flat vector. Latents follow them along their modes."""
    continuous, size = ~surface.problem.variables.discrete, len(point)
    centre = surface.complete(point[None])[0][continuous]
    scales, dense = np.zeros(len(centre)), np.zeros((len(centre), size))
    dense[:size] = axes
    if surface.integral is not None and len(centre) > size:
        scales[size:] = surface.integral.latent_scales(surface.embed(point[None])[0, surface.outer])
        if coupled and size:
            narrow = ~surface.space.logarithmic | (np.linalg.norm(axes, axis=1) < _FUNNEL)
            steps = 0.1 * (axes * narrow[:, None]).T
            follow = jacobian(surface.complete, point[None], steps)[0].T[continuous] / 0.1
            dense[size:] = np.nan_to_num(follow[size:])
    if not (np.isfinite(centre).all() and np.isfinite(scales).all()):
        return _unchanged(surface.start[continuous])
    return Whitening(centre, scales, dense)
