"""Climb from one start with whitened Newton steps, and verify the end.

Steps divide by the absolute curvature, so they leave saddles (Dauphin et al. 2014). A step that
fails is damped as in Levenberg-Marquardt. An end is `regular` only if the Newton decrement has
vanished and probes find the quadratic that the Hessian predicts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from pointpost.numerics.bfgs import bfgs
from pointpost.numerics.curvature import MANY, Curvature, measure, stiffness_of
from pointpost.numerics.objective import Array, Objective, Spot, best_of, look

# A squared Newton step, in standard errors, below which only polishing is left.
_CALM = 1e-7

# The longest first try along a coordinate that is a logarithm. Longer ones land on plateaus.
_LOG_STRIDE = 4.0

# A climb goes on while this many times the gain of its last five steps would reach its rival.
_PATIENCE = 200

# An end this far below another, in log density, matters to no estimate and no interval.
FAR_BELOW = 10.0


class End(Enum):
    REGULAR = auto()
    LEVEL = auto()  # nothing more to gain, but no strict maximum
    BLOCKED = auto()  # the slope promises a gain that no step delivers
    EXHAUSTED = auto()


@dataclass(frozen=True, eq=False)
class Climb:
    """At a regular end, `axes @ axes.T` is the inverse of minus the Hessian.

    An end may rest on `walls` and `kinks`, a row for each normal. Its axes then lie along them,
    and `flats` are steps off them that cost nothing.
    """

    point: Array
    value: float
    gradient: Array
    axes: Array
    end: End
    noise: float = 0.0
    walls: Array | None = None
    kinks: Array | None = None
    flats: Array | None = None

    @property
    def is_regular(self) -> bool:
        return self.end is End.REGULAR

    @cached_property
    def errors(self) -> Array:
        """Each coordinate's standard error, at a regular end."""
        return np.linalg.norm(self.axes, axis=1)

    @property
    def square_axes(self) -> Array | None:
        """The axes if they span every direction, so that another climb can start from them."""
        return self.axes if self.walls is None else None


@dataclass(frozen=True)
class Field:
    """What earlier climbs found: the height of the best strict maximum, and ends to stop at."""

    rival: float = -np.inf
    known: Sequence[Climb] = ()

    def reached(self, spot: Spot, gain: float) -> Climb | None:
        """The known end that this spot is about to reach, if Newton's step promises `gain`."""
        for end in self.known:
            gap = end.value - spot.value
            if end.is_regular:
                near = gap < 1e-2 and all(np.abs(spot.point - end.point) < 0.1 * end.errors)
            else:
                near = gap < 1e-4
            if near and gain < 3 * gap + _CALM:
                return end
        return None


ALONE = Field()


def own_sizes(point: Array, logarithmic: np.ndarray) -> Array:
    """A first guess at each coordinate's scale. A value too small to square counts as zero."""
    return np.where(logarithmic | (np.abs(point) < 1e-100), 1.0, np.abs(point))


@np.errstate(all="ignore")
def climb(
    objective: Objective,
    start: Array,
    logarithmic: np.ndarray,
    axes: Array | None = None,
    iterations: int = 300,
    valley: bool = False,
    field: Field = ALONE,
) -> Climb:
    """`axes` from a nearby maximum save work. `logarithmic` marks log and logit coordinates.

    `valley` adds short quasi-Newton steps, which follow a curved valley best. The climb gives up
    where it is too slow ever to come near the field's rival, and returns a known end on nearing it.
    """
    size = len(start)
    spot = _usable(objective, start)
    if size == 0 or spot.value == -np.inf:
        return Climb(*spot, np.eye(size), End.REGULAR if spot.value > -np.inf else End.BLOCKED)
    if axes is None:
        axes = np.diag(own_sizes(start, logarithmic))
        spot = _fit_scales(objective, spot, logarithmic)
        if size > 50:
            spot = _shortcut(
                objective, spot, np.eye(size) / (1 + np.abs(spot.gradient).max()) ** 0.5
            )
    elif size > 10:
        spot = _shortcut(objective, spot, axes)

    calm = returns = 0
    stiffness, heights = stiffness_of(axes), []
    for _ in range(iterations):
        curvature = measure(objective, spot, axes, stiffness)
        axes, stiffness, noise = curvature.axes, curvature.stiffness, curvature.noise.value
        heights.append(spot.value)
        behind = field.rival - FAR_BELOW - spot.value
        if len(heights) > 5 and behind > _PATIENCE * (spot.value - heights[-6]):
            break
        if returns < 5 and (nearer := _undo_wandering(objective, spot, curvature, start)):
            spot, returns = nearer, returns + 1
            continue
        slope = _readable_slope(spot, curvature)
        if known := field.reached(spot, float(slope @ slope)):
            return known
        if slope @ slope < max(_CALM, 10 * noise):
            concave = curvature.resolved.all() and (curvature.falls > 0).all()
            if concave:
                spot = _polish(objective, spot, curvature)
                # Standard errors need a Hessian taken well, and at the maximum itself.
                sharp = curvature.error < 1e-4 and (slope @ slope < 1e-12 or size > 10)
                if (sharp or calm > (size <= 10)) and _is_quadratic(objective, spot, curvature):
                    return Climb(*spot, axes, End.REGULAR, noise)
            elif (escape := _leave_saddle(objective, spot, curvature, logarithmic)) is not None:
                spot = escape
                continue
            else:
                spot = _polish(objective, spot, curvature)
            calm += 1
            if calm > (5 if size <= MANY else 1):
                return Climb(*spot, axes, End.LEVEL, noise)
            continue
        higher = _advance(objective, spot, curvature, slope, logarithmic)
        if higher.value <= spot.value + noise / 4:
            calm += 1
            if calm > 5:
                return Climb(*spot, axes, End.BLOCKED, noise)
        spot = max(spot, higher, key=lambda spot: spot.value)
        firm = axes[:, curvature.resolved]
        if valley:
            spot = bfgs(objective, spot, firm, max(size, 100), max(_CALM / 100, noise))
        elif size > 10:
            spot = _shortcut(objective, spot, firm)
    return Climb(*spot, axes, End.EXHAUSTED, noise)


def _usable(objective: Objective, start: Array) -> Spot:
    """The start, or a point just beside it if its gradient is 0/0."""
    spot = look(objective, start)
    if spot.value > -np.inf or not len(start):
        return spot
    nudges = np.outer([1e-6, -1e-6, 1e-3, -1e-3], np.sin(np.arange(1.0, len(start) + 1)))
    return best_of(objective, start + nudges * np.maximum(np.abs(start), 1e-3))


def _fit_scales(objective: Objective, spot: Spot, logarithmic: np.ndarray) -> Spot:
    """Raise scales that are far too small for the data. They hide all other curvature."""
    while (steep := logarithmic & (spot.gradient > 1e3 + abs(spot.value))).any():
        higher = look(objective, spot.point + 2.0 * steep)
        if higher.value <= spot.value:
            break
        spot = higher
    return spot


def _shortcut(objective: Objective, spot: Spot, axes: Array) -> Spot:
    """Quasi-Newton steps, for at most half the price of a Hessian."""
    return bfgs(objective, spot, axes, len(spot.point), _CALM / 100)


def _readable_slope(spot: Spot, curvature: Curvature) -> Array:
    slope = spot.gradient @ curvature.axes
    floor = curvature.noise.along(curvature.axes) * np.where(curvature.resolved, 1, 100)
    # An axis of unknown curvature is never pure, so its slope may have leaked from the others.
    leak = np.linalg.norm(slope[curvature.resolved]) * ~curvature.resolved
    return np.where(np.abs(slope) > floor + leak, slope, 0.0)


def _stride(move: Array, logarithmic: np.ndarray) -> float:
    return min(1.0, _LOG_STRIDE / np.abs(move[logarithmic]).max(initial=1e-300))


def _undo_wandering(
    objective: Objective, spot: Spot, curvature: Curvature, start: Array
) -> Spot | None:
    """Go back along flat axes. Far out on a ridge, rounding hides everything else."""
    flat = curvature.axes[:, ~curvature.resolved]
    if not flat.size:
        return None
    stiffness = curvature.stiffness
    away = stiffness * (spot.point - start)
    back = flat @ np.linalg.lstsq(stiffness[:, None] * flat, away)[0]
    if np.linalg.norm(away) < 100 + 10 * np.linalg.norm(away - stiffness * back):
        return None
    trial = look(objective, spot.point - back)
    return trial if trial.value > spot.value - 1e-3 - 10 * curvature.noise.value else None


def _advance(
    objective: Objective, spot: Spot, curvature: Curvature, slope: Array, logarithmic: np.ndarray
) -> Spot:
    axes = curvature.axes
    move = axes @ slope
    length = _stride(move, logarithmic)
    trial = look(objective, spot.point + length * move)
    if trial.value - spot.value > 0.2 * length * (slope @ slope):
        while trial.gradient @ move > 0.2 * (slope @ slope) or length < 0.5:
            length *= 2
            further = look(objective, spot.point + length * move)
            if not further.value > trial.value + _CALM:
                break
            trial = further
        return trial

    # Damp the directions that are long beside each coordinate's own conditional sd.
    _, spans, turns = np.linalg.svd(np.nan_to_num(curvature.stiffness[:, None] * axes))
    dampings = np.geomspace(spans.max() ** -2, 1 / np.clip(spans.min() ** 2, 1e-3, 1), 6)
    damped = ((turns @ slope) / (1 + np.outer(dampings, spans**2))) @ turns @ axes.T
    moves = np.concatenate([length * move * [[0.5], [0.2]], damped])
    moves *= np.array([[_stride(row, logarithmic)] for row in moves])
    for _ in range(20):
        # A curved valley makes every straight step overshoot, so each gets one correction.
        points = spot.point + moves
        values, gradients = objective(points)
        back = ((gradients @ axes @ turns.T) / (1 + dampings[3] * spans**2)) @ turns @ axes.T
        values = np.where(np.isfinite(values + gradients.sum(axis=1)), values, -np.inf)
        best = values.argmax()
        straight = Spot(points[best], values[best], gradients[best])
        back = np.nan_to_num(back)
        back *= np.array([[_stride(row, logarithmic)] for row in back])
        trial = max(trial, straight, best_of(objective, points + back), key=lambda s: s.value)
        if trial.value > spot.value:
            break
        moves /= 10
    return trial


def _polish(objective: Objective, spot: Spot, curvature: Curvature) -> Spot:
    """Newton steps whose gain is below the value's rounding, judged by the slope instead."""
    slope = _readable_slope(spot, curvature)
    for _ in range(4):
        if slope @ slope < 1e-20:
            break
        trial = look(objective, spot.point + curvature.axes @ slope)
        left = _readable_slope(trial, curvature)
        if (
            trial.value < spot.value - 1e-9 - 10 * curvature.noise.value
            or left @ left >= slope @ slope
        ):
            break
        spot, slope = trial, left
    return spot


def _leave_saddle(
    objective: Objective, spot: Spot, curvature: Curvature, logarithmic: np.ndarray
) -> Spot | None:
    rising = curvature.axes[:, curvature.resolved & (curvature.falls < 0)].T[:5]
    if not len(rising):
        return None
    rising = rising * [[_stride(row, logarithmic)] for row in rising]
    lengths = np.outer([1, -1], 3.0 ** -np.arange(6)).reshape(-1, 1, 1)
    trial = best_of(objective, spot.point + (lengths * rising).reshape(-1, len(spot.point)))
    return trial if trial.value > spot.value + max(1e-9, 10 * curvature.noise.value) else None


def _is_quadratic(objective: Objective, spot: Spot, curvature: Curvature) -> bool:
    """Whether the curvature holds well beyond the next Newton step, and the value falls all round.

    On a ridge, or a slope to infinity, it holds only as far as that step (Kantorovich's test).
    """
    axes, noise = curvature.axes, curvature.noise
    slope = spot.gradient @ axes
    probed = np.arange(axes.shape[1])
    if len(probed) > 20:
        # Trouble shows in the weakest directions, which come first.
        probed = np.unique(np.r_[:8, np.argsort(-np.abs(slope))[:8], np.abs(axes).max(0).argmax()])
    near = max(30 * np.linalg.norm(slope), 100 * np.linalg.norm(noise.along(axes)), 1e-6)
    far = max(0.03, 10 * np.sqrt(noise.value))
    near = min(near, max(far, 0.5))
    both = np.concatenate([axes.T[probed], -axes.T[probed]])
    values, gradients = objective(spot.point + np.concatenate([near * both, far * both]))
    expected = np.eye(len(slope))[probed]
    misfit = (gradients[: len(both)] @ axes - slope) / near + np.concatenate([expected, -expected])
    holds = np.isfinite(values[: len(both)]).all() and np.abs(misfit).max() < 0.25
    return bool(
        holds and noise.value < 0.2 and not (values[len(both) :] > spot.value - far**2 / 8).any()
    )
