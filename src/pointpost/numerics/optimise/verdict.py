"""The value, standard error and status of any quantities at a maximum."""

from dataclasses import dataclass

import numpy as np

from pointpost.numerics.objective import Array, Quantities
from pointpost.numerics.optimise.climb import CLIMB, Optimum
from pointpost.numerics.optimise.constrained import Constraint, Hold, support_of
from pointpost.numerics.optimise.limit import PATH, Approach
from pointpost.numerics.optimise.maximum import SHRINKS, Maximum
from pointpost.numerics.optimise.space import SearchSpace, jacobian, scatter
from pointpost.numerics.patterns import colour
from pointpost.numerics.status import Status


@dataclass(frozen=True)
class VerdictTolerances:
    # Central differences, as a share of a standard error, and of a coordinate at the least.
    step: float = 1e-4
    least_spread: float = 1e-5
    # Near an edge a change is close to rounding, so it is measured over this share of a scale.
    wide_step: float = 0.01
    # An error below this share of the value may be rounding, and a change below `constant` is.
    suspect_error: float = 1e-9
    constant: float = 1e-14
    # An error that grows by this factor over the path's last step has no curvature behind it.
    growing: float = 1.2
    # Such a quantity is moved by this share of its error under the first penalty. That costs a
    # quartic peak a hundred times `tie`, and a plateau nothing.
    nudge: float = 0.1
    # A normal to an active constraint involves a coordinate above this share.
    involved: float = 1e-7
    # Two paths disagree on a quantity by more than this share of its sensitivity, and this many
    # times what their last steps still moved it.
    apart: float = 1e-7
    steps_apart: float = 3.0
    # Multiples of the path's last step at which every edge has been reached.
    far: float = 1e3
    # A constrained search has reached the maximum within this, in log density.
    tie: float = 1e-5
    # It goes on while each round leaves under this share of what it still lacks.
    progress: float = 0.7
    # The time, by `SearchSpace.cost`, for such searches, and the evaluations that one needs.
    seconds: float = 0.5
    evaluations: int = 100
    least_searches: int = 4
    # The most numbers in one batch of Jacobians.
    batch: int = 10**7
    # Each trial of signs has an even chance to show that a quantity spans two blocks.
    sign_trials: int = 24
    same_error: float = 1e-6


VERDICT = VerdictTolerances()


@dataclass(frozen=True)
class Verdict:
    """`others` are more points that attain the maximum, where searches for them were made."""

    estimate: Array
    se: Array
    status: np.ndarray
    others: tuple[Array, ...] = ()


@np.errstate(all="ignore")
def judge(space: SearchSpace, maximum: Maximum, quantities: Quantities) -> Verdict:
    optimum = maximum.optimum
    point, others = optimum.point, list[Array]()
    estimate = quantities(point[None])[0]
    status = np.full(len(estimate), maximum.status, dtype=object)
    if maximum.status is not Status.OK:
        return Verdict(estimate * np.nan, estimate * np.nan, status)
    se = standard_errors(space, optimum, quantities)
    constant = (se > 0) & (se < VERDICT.suspect_error * np.abs(estimate))
    constant |= maximum.approach is not None
    if constant.any():
        # A constant, such as a correlation matrix's diagonal, still wobbles in its last place.
        elsewhere = maximum.interior(space)[0].point
        moved = quantities(elsewhere + 0.1 * space.sizes(point) * scatter(len(point))[None])[0]
        constant &= np.abs(moved - estimate) < VERDICT.constant * np.abs(estimate)
        se[constant] = 0
    if (path := maximum.approach) is not None:
        estimate = np.where(constant, estimate, _judge_limits(space, path, quantities, status))
        status[constant] = Status.OK
        others = [path.second[-1].point, *_challenge_extremes(space, maximum, quantities, status)]
        earliest, earlier = (standard_errors(space, step, quantities) for step in path.first[-3:-1])
        # An error that vanishes is closing on a data endpoint. One that grows has no curvature.
        status[(status == Status.OK) & (se > 0) & (se < SHRINKS * earlier)] = Status.BOUNDARY
        fading = se > VERDICT.growing * earlier
        others += _challenge_flat(space, path, quantities, status, fading)
        estimate[status == Status.UNIDENTIFIED] = np.nan
        se[fading] = np.nan
        # Errors settle along the path, until rounding near the edge unsettles them.
        se = np.where((se > 0) & (np.abs(se - earlier) > np.abs(earlier - earliest)), earlier, se)
    if optimum.constraints is not None and optimum.kinks is not None:
        steps = 1e-6 * np.where(space.logarithmic, 1, np.abs(point) + 1e-3)
        changes = jacobian(quantities, point[None], np.diag(steps))[0]
        moved = changes != 0
        constrained, kinked = (
            (np.abs(normals) > VERDICT.involved).any(axis=0) @ moved
            for normals in (optimum.constraints, optimum.kinks)
        )
        status[constrained & (status == Status.OK)] = Status.BOUNDARY
        # A constraint at zero is met only to the rounding of the coordinates behind it.
        rounding = VERDICT.constant * (np.abs(point) / steps) @ np.abs(changes)
        estimate[constrained & (np.abs(estimate) < rounding)] = 0
        se[kinked] = np.nan
    if optimum.flats is not None:
        loose = (jacobian(quantities, point[None], optimum.flats)[0] != 0).any(axis=0)
        estimate[loose], status[loose] = np.nan, Status.UNIDENTIFIED
        others += list(point + optimum.flats)
    status[(status == Status.OK) & np.isinf(estimate)] = Status.INFINITE
    status[(status == Status.OK) & np.isnan(estimate)] = Status.UNDETERMINED
    return Verdict(estimate, np.where(status == Status.OK, se, np.nan), status, tuple(others))


def axis_steps(space: SearchSpace, optimum: Optimum) -> Array:
    """The share of each axis over which quantities are differenced."""
    spread = optimum.errors
    spread = np.where(space.logarithmic, np.minimum(spread, 1), spread)
    spread = np.maximum(spread, VERDICT.least_spread * np.abs(optimum.point)) + 1e-300
    shares = abs(optimum.root) / spread[:, None]
    if optimum.is_sparse:
        return VERDICT.step / shares.max(axis=0).toarray()
    return VERDICT.step / np.max(shares, axis=0, initial=1e-300)


def standard_errors(space: SearchSpace, optimum: Optimum, quantities: Quantities) -> Array:
    """The delta method, which is exact for observed information since the gradient is zero."""
    point, steps = optimum.point[None], axis_steps(space, optimum)
    variance = np.zeros(quantities(point).shape[1])
    if optimum.is_sparse and (found := _local_errors(optimum, steps, quantities)) is not None:
        return found
    moves = (optimum.root * steps).T
    batches = 1 + len(steps) * max(len(variance), len(steps)) // VERDICT.batch
    for part in np.array_split(np.arange(len(steps)), batches):
        along = moves.tocsr()[part].toarray() if optimum.is_sparse else moves[part]
        variance += np.sum((jacobian(quantities, point, along)[0] / steps[part, None]) ** 2, axis=0)
    return np.sqrt(variance)


def _local_errors(optimum: Optimum, steps: Array, quantities: Quantities) -> Array | None:
    """Along many axes at once that share no coordinate. None if a quantity feels two of them.

    It then changes with their signs.
    """
    colours = colour(optimum.root.tocsr())
    together = colours[:, None] == np.arange(colours.max() + 1)
    lengths = np.where(together, steps[:, None], np.inf).min(axis=0)
    trials = []
    for signs in np.random.default_rng(0).choice([-1, 1], (VERDICT.sign_trials, len(steps), 1)):
        moves = (optimum.root @ (together * signs * lengths)).T
        slopes = jacobian(quantities, optimum.point[None], moves)[0] / lengths[:, None]
        trials.append(np.linalg.norm(slopes, axis=0))
    return trials[0] if np.allclose(trials, trials[0], VERDICT.same_error, 0, True) else None


def drifting(path: Approach) -> Array:
    """The last step of the coordinates that run off, and zero for the rest."""
    early, late, last = (optimum.point for optimum in path.first[-3:])
    return np.where(_runs_off(early, late, last, path.scales), last - late, 0.0)


def _runs_off(early: Array, late: Array, last: Array, size: Array) -> np.ndarray:
    earlier, later = late - early, last - late
    keeps_pace = (earlier * later > 0) & (np.abs(later) > SHRINKS * np.abs(earlier))
    # What doubles at every step is running, even while it is small beside the penalty's scale.
    doubles = (last / late > 2) & (late / early > 2)
    return keeps_pace & (np.abs(later) > PATH.moving * size * np.where(doubles, PATH.moving, 1))


def _judge_limits(
    space: SearchSpace, path: Approach, quantities: Quantities, status: np.ndarray
) -> Array:
    """Fill in the statuses that the two paths show, and return the limits."""
    units = np.diag(VERDICT.wide_step * np.where(space.logarithmic, 1, path.scales))
    steps, directions, fading, lasts = [], [], [], []
    for trail in (path.second, path.first):
        points = np.array([optimum.point for optimum in trail[-3:]])
        early, late, last = quantities(points)
        slopes = jacobian(quantities, points, units) / VERDICT.wide_step
        before, _, now = np.linalg.norm(slopes, axis=1)
        runs = _runs_off(early, late, last, now) | np.isinf(last)
        directions.append(runs * np.sign(np.where(np.isinf(last), last, last - late)))
        fading.append(
            (now < SHRINKS**2 * before)
            | ((now == 0) & (last != quantities(trail[0].point[None])[0]))
        )
        steps.append(np.abs(last - late))
        lasts.append(last)

    # Aitken's extrapolation of a geometric sequence.
    ratio = np.nan_to_num((last - late) / (late - early), posinf=0, neginf=0)
    ratio = np.where((ratio > 0) & (ratio < SHRINKS), ratio, 0)
    limit = last + (last - late) * ratio / (1 - ratio)

    drift = drifting(path)
    drift /= np.abs(drift[drift != 0]).min(initial=1)
    far, further = quantities(points[-1] + VERDICT.far * np.outer([1, 2], drift))
    rounding = 100 * VERDICT.constant * np.abs(last)
    edge = np.where(np.abs(far - limit) <= VERDICT.steps_apart * steps[1] + rounding, far, limit)
    leeway = VERDICT.apart * now + rounding + VERDICT.steps_apart * (steps[0] + steps[1])
    running = (directions[0] != 0) | (directions[1] != 0)

    status[fading[0] & fading[1]] = Status.BOUNDARY
    status[(np.abs(lasts[0] - lasts[1]) > leeway) | running] = Status.UNIDENTIFIED
    status[running & (directions[0] == directions[1])] = Status.INFINITE
    # A slow approach to an edge looks like a run to infinity, until it is followed all the way.
    bounded = (status == Status.INFINITE) & np.isfinite(far) & (far == further) & (far != last)
    status[bounded], edge[bounded] = Status.BOUNDARY, far[bounded]
    return np.select(
        [status == Status.OK, status == Status.BOUNDARY, status == Status.INFINITE],
        [limit, edge, directions[1] * np.inf],
        np.nan,
    )


def _challenge_flat(
    space: SearchSpace, path: Approach, quantities: Quantities, status: np.ndarray, flat: np.ndarray
) -> list[Array]:
    """Mark as unidentified what settles on the paths, but can be moved at no cost.

    Under separation every penalty leads to the widest margin, though any margin would do. Returns
    one such other maximum.
    """
    if not len(chosen := np.flatnonzero(flat & (status == Status.OK))):
        return []
    late, last = path.first[-2:]
    steps = axis_steps(space, last)
    slopes = jacobian(quantities, last.point[None], (last.axes * steps).T)[0].T[chosen] / steps
    shifts = VERDICT.nudge * standard_errors(space, path.first[0], quantities)[chosen]
    moves = slopes @ last.axes.T * (shifts / np.sum(slopes**2, axis=1))[:, None]
    floor = last.value - VERDICT.tie - abs(last.value - late.value)
    here, found = quantities(last.point[None])[0, chosen], list[Array]()
    for points in (last.point + moves, last.point - moves):
        moved = np.abs(quantities(points)[np.arange(len(chosen)), chosen] - here) > shifts / 2
        tied = moved & (space.objective(points)[0] > floor)
        status[chosen[tied]] = Status.UNIDENTIFIED
        found += list(points[tied])
    return found[:1]


def _challenge_extremes(
    space: SearchSpace, maximum: Maximum, quantities: Quantities, status: np.ndarray
) -> list[Array]:
    """Mark as unidentified what runs off on the paths, but can also stay put at no cost.

    The penalty spreads one entry's run over all that a ridge ties to it. So each is held at an
    ordinary value while the rest are maximised. Returns the maxima that were found in this way.
    """
    path, found = maximum.approach, list[Array]()
    extreme = np.isin(status, [Status.BOUNDARY, Status.INFINITE])
    if path is None or not extreme.any() or path.loose_directions()[2].sum() < 2:
        return found
    inner, scales = maximum.interior(space)
    ordinary, last = quantities(np.array([inner.point, maximum.optimum.point]))
    signs, support = np.sign(last - ordinary), support_of(quantities, inner.point, scales)
    each = VERDICT.evaluations * (max(space.cost, 1e-4) + 1e-8 * support.size)
    for _ in range(max(VERDICT.least_searches, int(VERDICT.seconds / each))):
        if not extreme.any():
            break
        index = int(extreme.argmax())
        extreme[index] = False
        constraint = Constraint(space, quantities, index, signs[index], support[index], scales)
        point = _maximum_with(constraint, inner, maximum.optimum.value, abs(last - ordinary)[index])
        if point is not None:
            found.append(point)
            stayed = extreme & ((quantities(point[None])[0] - ordinary) * signs <= 0)
            stayed[index] = True
            status[stayed], extreme[stayed] = Status.UNIDENTIFIED, False
    return found


def _maximum_with(constraint: Constraint, inner: Optimum, peak: float, way: float) -> Array | None:
    """A point that attains `peak` while the quantity stays where it is at `inner`."""
    point, lack = inner.point, peak - inner.value
    axes = np.diag(constraint.scales) if inner.square_axes is None else inner.axes
    spread = min(np.linalg.norm(constraint.normal(point) * constraint.scales), way)
    if not spread > 0:
        return None
    hold = Hold(constraint.values(point[None])[0], spread / 10)
    tie = min(VERDICT.tie, abs(lack) / 100 + VERDICT.tie / 100)
    while knot := constraint.solve(hold, point[None], axes, lack / 100):
        # Newton's method has the last word, where it is cheap.
        stalled = not peak - knot.value < VERDICT.progress * lack
        cheap = len(point) <= CLIMB.few and not constraint.space.is_costly
        if inner.constraints is not None or (stalled and cheap):
            knot = constraint.verify(hold, knot)
        if peak - knot.value < tie:
            return knot.point if knot.quantity < hold.target + hold.width else None
        if not peak - knot.value < VERDICT.progress * lack:
            break
        point, axes, lack = knot.point, knot.axes, peak - knot.value
    return None
