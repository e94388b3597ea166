"""Climb from one start with whitened Newton steps, and verify the local optimum.

Steps divide by the absolute curvature, so they leave saddles (Dauphin et al. 2014). A step that
fails is damped as in Levenberg-Marquardt. An optimum is `regular` only if the Newton decrement has
vanished and probes find the quadratic that the Hessian predicts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pointpost.errors import PointpostError
from pointpost.numerics.objective import Array, Iterate, Objective, best_of, look
from pointpost.numerics.optimise.bfgs import bfgs, learning_bfgs, stride
from pointpost.numerics.optimise.curvature import MANY, Curvature, measure, stiffness_of
from pointpost.numerics.optimise.strict import STRICT, is_stationary, is_strict_maximum

# An optimum this far below another, in log density, matters to no estimate and no interval.
FAR_BELOW = 10.0
# A dense Hessian's memory grows with the square of its side, and its time with the cube.
MOST_DENSE = 5000


@dataclass(frozen=True)
class ClimbTolerances:
    # Past these many coordinates, quasi-Newton steps go between Hessians, and before the first.
    few: int = 10
    several: int = 50
    # A climb goes on while `patience` times the gain of its last `memory` steps would reach its
    # rival.
    patience: float = 200.0
    memory: int = 5
    # Hessians at a stationary point before it counts as level. Each lengthens the flat axes.
    level_hessians: int = 5
    # Standard errors need a Hessian with this relative error, taken within this decrement.
    sharp_error: float = 1e-4
    sharp_decrement: float = 1e-12
    # An iterate has reached a known optimum within this many standard errors and this much log
    # density. A plateau has no place, so its value must match more closely.
    same_place: float = 0.1
    same_value: float = 1e-2
    same_plateau: float = 1e-4
    # A step must gain this share of the prediction, and is doubled while that share is left.
    sufficient: float = 0.2
    # A log scale whose slope exceeds the value by this is far too small for the data.
    steep: float = 1e3
    # Along an axis of unknown curvature, a slope counts only at this many times its rounding.
    readable: float = 100.0
    # A climb has wandered this many conditional sds along flat axes, and may lose this to return.
    wandered: float = 100.0
    return_loss: float = 1e-3
    # Gains and decrements that are rounding on any problem.
    least_gain: float = 1e-9
    least_decrement: float = 1e-20
    # Probes, in standard errors: the least for the gradient, and the least for the value.
    near: float = 1e-6
    far: float = 0.03
    # Past this many axes, only the weakest and the steepest `probed` of them are probed.
    all_probed: int = 20
    probed: int = 8
    # Steps of the power method, which gives a condition number's first digit.
    power_steps: int = 30


CLIMB = ClimbTolerances()


class Termination(Enum):
    REGULAR = auto()
    LEVEL = auto()  # nothing more to gain, but no strict maximum
    BLOCKED = auto()  # the slope promises a gain that no step delivers
    EXHAUSTED = auto()


@dataclass(frozen=True, eq=False)
class Optimum:
    """At a regular optimum, `axes @ axes.T` is the inverse of minus the Hessian.

    It may rest on active `constraints` and `kinks`, a row for each normal. Its axes then lie along
    them, and `flats` are steps off them that cost nothing. `root` holds the axes, and is sparse
    where the Hessian is.
    """

    point: Array
    value: float
    gradient: Array
    root: Any
    termination: Termination
    noise: float = 0.0
    constraints: Array | None = None
    kinks: Array | None = None
    flats: Array | None = None

    @property
    def is_regular(self) -> bool:
        return self.termination is Termination.REGULAR

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.root)

    @cached_property
    def axes(self) -> Array:
        if not self.is_sparse:
            return self.root
        refuse_too_dense(len(self.point))
        return self.root.toarray()

    @cached_property
    def errors(self) -> Array:
        """Each coordinate's standard error, at a regular optimum."""
        return row_lengths(self.root)

    def condition(self) -> float:
        """Of the coordinates' correlation matrix. A sparse one's is estimated from below."""
        if not self.is_sparse:
            moving = self.errors > 0
            spans = np.linalg.svdvals(self.axes[moving] / self.errors[moving, None])
            return float((spans[0] / spans[-1]) ** 2)
        unit = (self.root / self.errors[:, None]).tocsc()
        factor, widest = sparse.linalg.splu(unit), np.sin(np.arange(1.0, len(self.point) + 1))
        narrowest = widest
        for _ in range(CLIMB.power_steps):
            widest = unit @ (widest @ unit) / np.linalg.norm(widest)
            narrowest = factor.solve(factor.solve(narrowest), "T") / np.linalg.norm(narrowest)
        return float(np.linalg.norm(widest) * np.linalg.norm(narrowest))

    @property
    def square_axes(self) -> Array | None:
        """The axes if they span every direction, so that another climb can start from them."""
        return self.axes if self.constraints is None else None


@dataclass(frozen=True)
class KnownOptima:
    """What earlier climbs found: the value of the best strict maximum, and optima to stop at."""

    rival: float = -np.inf
    known: Sequence[Optimum] = ()

    def reached(self, iterate: Iterate, gain: float) -> Optimum | None:
        """The known optimum that an iterate is about to reach, if Newton's step promises `gain`."""
        for optimum in self.known:
            gap = optimum.value - iterate.value
            if optimum.is_regular:
                beside = np.abs(iterate.point - optimum.point) < CLIMB.same_place * optimum.errors
                near = gap < CLIMB.same_value and all(beside)
            else:
                near = gap < CLIMB.same_plateau
            if near and gain < 3 * gap + STRICT.decrement:
                return optimum
        return None

    def is_out_of_reach(self, values: Sequence[float]) -> bool:
        """Whether a climb through these values is too slow ever to come near the rival."""
        if len(values) <= CLIMB.memory:
            return False
        progress = values[-1] - values[-1 - CLIMB.memory]
        return self.rival - FAR_BELOW - values[-1] > CLIMB.patience * progress


ALONE = KnownOptima()


class TooDense(PointpostError):
    """A dense Hessian is needed, and would be too large."""


def refuse_too_dense(size: int) -> None:
    if size > MOST_DENSE:
        raise TooDense(
            f"This needs the dense Hessian of {size:,} parameters, and the limit for that is "
            f"{MOST_DENSE:,}. Effects that are declared in latent=[...] are not counted."
        )


def row_lengths(matrix: Any) -> Array:
    return (sparse.linalg if sparse.issparse(matrix) else np.linalg).norm(matrix, axis=1)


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
    field: KnownOptima = ALONE,
    frugal: bool = False,
) -> Optimum:
    """`axes` from a nearby maximum save work. `logarithmic` marks log and logit coordinates.

    `valley` adds short quasi-Newton steps, which follow a curved valley best. `frugal` takes them
    to convergence between Hessians, for a costly objective. The climb gives up where it is too slow
    ever to come near the field's rival, and returns a known optimum on nearing it.
    """
    refuse_too_dense(size := len(start))
    iterate = _usable(objective, start)
    if size == 0 or iterate.value == -np.inf:
        termination = Termination.REGULAR if iterate.value > -np.inf else Termination.BLOCKED
        return Optimum(*iterate, np.eye(size), termination)
    if axes is None:
        axes = np.diag(own_sizes(start, logarithmic))
        iterate = fit_scales(objective, iterate, logarithmic)
        if size > CLIMB.several:
            short = np.eye(size) / (1 + np.abs(iterate.gradient).max()) ** 0.5
            iterate = _shortcut(objective, iterate, short)
    elif frugal:
        iterate = _converge(objective, iterate, axes, logarithmic)
    elif size > CLIMB.few:
        iterate = _shortcut(objective, iterate, axes)

    stalls = returns = 0
    sparing = frugal or size > CLIMB.few
    most_stalls = 1 if frugal or size > MANY else CLIMB.level_hessians
    stiffness, values = stiffness_of(axes), []
    for _ in range(iterations):
        if frugal and (known := field.reached(iterate, 0.0)):
            return known
        curvature = measure(objective, iterate, axes, stiffness, frugal)
        axes, stiffness, noise = curvature.axes, curvature.stiffness, curvature.noise.value
        values.append(iterate.value)
        if field.is_out_of_reach(values):
            break
        if returns < CLIMB.memory and (
            nearer := _undo_wandering(objective, iterate, curvature, start)
        ):
            iterate, returns = nearer, returns + 1
            continue
        slope = _readable_slope(iterate, curvature)
        if known := field.reached(iterate, decrement := float(slope @ slope)):
            return known
        if is_stationary(decrement, noise):
            concave = curvature.resolved.all() and (curvature.falls > 0).all()
            if not concave and (
                escape := _leave_saddle(objective, iterate, curvature, logarithmic)
            ):
                iterate = escape
                continue
            iterate = _polish(objective, iterate, curvature)
            sharp = curvature.error < CLIMB.sharp_error
            sharp &= decrement < CLIMB.sharp_decrement or sparing
            ready = concave and (sharp or stalls > (not sparing))
            if ready and _is_verified(objective, iterate, curvature, logarithmic, frugal):
                return Optimum(*iterate, axes, Termination.REGULAR, noise)
            stalls += 1
            if stalls > most_stalls:
                return Optimum(*iterate, axes, Termination.LEVEL, noise)
            continue
        higher = _advance(objective, iterate, curvature, slope, logarithmic)
        if higher.value <= iterate.value + noise / 4:
            stalls += 1
            if stalls > (2 if frugal else CLIMB.level_hessians):
                return Optimum(*iterate, axes, Termination.BLOCKED, noise)
        iterate = max(iterate, higher, key=lambda iterate: iterate.value)
        firm = axes[:, curvature.resolved]
        if frugal:
            iterate = _converge(objective, iterate, firm, logarithmic)
        elif valley:
            least_gain = max(CLIMB.least_gain, noise)
            iterate = bfgs(objective, iterate, firm, max(size, 100), least_gain)
        elif size > CLIMB.few:
            iterate = _shortcut(objective, iterate, firm)
    return Optimum(*iterate, axes, Termination.EXHAUSTED, noise)


def _usable(objective: Objective, start: Array) -> Iterate:
    """The start, or a point just beside it if its gradient is 0/0."""
    iterate = look(objective, start)
    if iterate.value > -np.inf or not len(start):
        return iterate
    nudges = np.outer([1e-6, -1e-6, 1e-3, -1e-3], np.sin(np.arange(1.0, len(start) + 1)))
    return best_of(objective, start + nudges * np.maximum(np.abs(start), 1e-3))


def fit_scales(objective: Objective, iterate: Iterate, logarithmic: np.ndarray) -> Iterate:
    """Raise scales that are far too small for the data. They hide all other curvature."""
    while (steep := logarithmic & (iterate.gradient > CLIMB.steep + abs(iterate.value))).any():
        higher = look(objective, iterate.point + 2.0 * steep)
        if higher.value <= iterate.value:
            break
        iterate = higher
    return iterate


def _shortcut(objective: Objective, iterate: Iterate, axes: Array) -> Iterate:
    """Quasi-Newton steps, for at most half the price of a Hessian."""
    return bfgs(objective, iterate, axes, len(iterate.point), CLIMB.least_gain)


def _converge(
    objective: Objective, iterate: Iterate, axes: Array, logarithmic: np.ndarray
) -> Iterate:
    """Quasi-Newton steps to convergence, for about the price of three Hessians at most."""
    budget = 30 + 4 * len(iterate.point)
    return learning_bfgs(objective, iterate, axes, budget, STRICT.decrement, logarithmic)[0]


def _readable_slope(iterate: Iterate, curvature: Curvature) -> Array:
    slope = iterate.gradient @ curvature.axes
    floor = curvature.noise.along(curvature.axes) * np.where(curvature.resolved, 1, CLIMB.readable)
    # An axis of unknown curvature is never pure, so its slope may have leaked from the others.
    leak = np.linalg.norm(slope[curvature.resolved]) * ~curvature.resolved
    return np.where(np.abs(slope) > floor + leak, slope, 0.0)


def _undo_wandering(
    objective: Objective, iterate: Iterate, curvature: Curvature, start: Array
) -> Iterate | None:
    """Go back along flat axes. Far out on a ridge, rounding hides everything else."""
    flat = curvature.axes[:, ~curvature.resolved]
    if not flat.size:
        return None
    stiffness = curvature.stiffness
    away = stiffness * (iterate.point - start)
    back = flat @ np.linalg.lstsq(stiffness[:, None] * flat, away)[0]
    if np.linalg.norm(away) < CLIMB.wandered + 10 * np.linalg.norm(away - stiffness * back):
        return None
    trial = look(objective, iterate.point - back)
    floor = iterate.value - CLIMB.return_loss - 10 * curvature.noise.value
    return trial if trial.value > floor else None


def _advance(
    objective: Objective,
    iterate: Iterate,
    curvature: Curvature,
    slope: Array,
    logarithmic: np.ndarray,
) -> Iterate:
    axes, enough = curvature.axes, CLIMB.sufficient * (slope @ slope)
    move = axes @ slope
    length = stride(move, logarithmic)
    trial = look(objective, iterate.point + length * move)
    if trial.value - iterate.value > length * enough:
        while trial.gradient @ move > enough or length < 0.5:
            length *= 2
            further = look(objective, iterate.point + length * move)
            if not further.value > trial.value + STRICT.decrement:
                break
            trial = further
        return trial

    # Damp the directions that are long beside each coordinate's own conditional sd.
    _, spans, turns = np.linalg.svd(np.nan_to_num(curvature.stiffness[:, None] * axes))
    dampings = np.geomspace(spans.max() ** -2, 1 / np.clip(spans.min() ** 2, 1e-3, 1), 6)
    damped = ((turns @ slope) / (1 + np.outer(dampings, spans**2))) @ turns @ axes.T
    moves = np.concatenate([length * move * [[0.5], [0.2]], damped])
    moves *= np.array([[stride(row, logarithmic)] for row in moves])
    for _ in range(20):
        # A curved valley makes every straight step overshoot, so each gets one correction.
        points = iterate.point + moves
        values, gradients = objective(points)
        back = ((gradients @ axes @ turns.T) / (1 + dampings[3] * spans**2)) @ turns @ axes.T
        values = np.where(np.isfinite(values + gradients.sum(axis=1)), values, -np.inf)
        best = values.argmax()
        straight = Iterate(points[best], values[best], gradients[best])
        back = np.nan_to_num(back)
        back *= np.array([[stride(row, logarithmic)] for row in back])
        trial = max(trial, straight, best_of(objective, points + back), key=lambda s: s.value)
        if trial.value > iterate.value:
            break
        moves /= 10
    return trial


def _polish(objective: Objective, iterate: Iterate, curvature: Curvature) -> Iterate:
    """Newton steps whose gain is below the value's rounding, judged by the slope instead."""
    slope = _readable_slope(iterate, curvature)
    for _ in range(4):
        if slope @ slope < CLIMB.least_decrement:
            break
        trial = look(objective, iterate.point + curvature.axes @ slope)
        left = _readable_slope(trial, curvature)
        floor = iterate.value - CLIMB.least_gain - 10 * curvature.noise.value
        if trial.value < floor or left @ left >= slope @ slope:
            break
        iterate, slope = trial, left
    return iterate


def _leave_saddle(
    objective: Objective, iterate: Iterate, curvature: Curvature, logarithmic: np.ndarray
) -> Iterate | None:
    rising = curvature.axes[:, curvature.resolved & (curvature.falls < 0)].T[:5]
    if not len(rising):
        return None
    rising = rising * [[stride(row, logarithmic)] for row in rising]
    lengths = np.outer([1, -1], 3.0 ** -np.arange(6)).reshape(-1, 1, 1)
    trial = best_of(objective, iterate.point + (lengths * rising).reshape(-1, len(iterate.point)))
    gain = max(CLIMB.least_gain, 10 * curvature.noise.value)
    return trial if trial.value > iterate.value + gain else None


def _is_verified(
    objective: Objective,
    iterate: Iterate,
    curvature: Curvature,
    logarithmic: np.ndarray,
    frugal: bool,
) -> bool:
    """Probe the gradient near the point, and the value further out, on both sides of each axis."""
    axes, noise = curvature.axes, curvature.noise
    slope = iterate.gradient @ axes
    probed = np.arange(axes.shape[1])
    if frugal or len(probed) > CLIMB.all_probed:
        # Trouble shows in the weakest directions, which come first.
        count = 1 if frugal else CLIMB.probed
        steepest = np.argsort(-np.abs(slope))[:count]
        probed = np.unique(np.r_[probed[:count], steepest, np.abs(axes).max(0).argmax()])
    far = max(CLIMB.far, 10 * np.sqrt(noise.value))
    near = 3 * STRICT.reach * float(np.linalg.norm(slope))
    near = max(near, CLIMB.readable * float(np.linalg.norm(noise.along(axes))), CLIMB.near)
    near = min(near, max(far, 0.5))
    both = np.concatenate([axes.T[probed], -axes.T[probed]])
    values, gradients = objective(iterate.point + np.concatenate([near * both, far * both]))
    expected = np.eye(len(slope))[probed]
    misfit = (gradients[: len(both)] @ axes - slope) / near + np.concatenate([expected, -expected])
    misfit[~np.isfinite(values[: len(both)])] = np.inf
    # A far probe may cross a constraint, which says nothing against the maximum. But one that
    # overflows a logarithm has found no fall.
    falls = (iterate.value - values[len(both) :]) / (far**2 / 2)
    lost = ~np.isfinite(falls)
    falls[lost] = [1.0 if stride(far * move, logarithmic) == 1 else 0.0 for move in both[lost]]
    readable = _readable_slope(iterate, curvature)
    return bool(
        is_strict_maximum(readable @ readable, near, np.abs(misfit).max(), falls.min(), noise.value)
    )
