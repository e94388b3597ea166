"""Maximise the objective with one quantity held near a value, by an augmented Lagrangian.

The constraint need not be met. Wherever the augmented objective is highest, the objective is at
its highest for the value that the quantity has there, so every solution lies on the profile.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pointpost.numerics import cost
from pointpost.numerics.objective import Array, Iterate, Quantities, best_of, finite, look
from pointpost.numerics.optimise.active_set import ascend
from pointpost.numerics.optimise.bfgs import learning_bfgs
from pointpost.numerics.optimise.climb import climb
from pointpost.numerics.optimise.space import SearchSpace, jacobian, scatter


@dataclass(frozen=True)
class ConstraintTolerances:
    # Central differences of the quantity, as a share of each coordinate's scale and of its size.
    step: float = 1e-4
    least_relative_step: float = 1e-7
    # A change below this share of a quantity is rounding, so that coordinate does not move it.
    rounding: float = 1e-15
    # Evaluations for one quasi-Newton solve, and more for each coordinate.
    evaluations: int = 40
    evaluations_a_coordinate: int = 4
    refreshing_hessians: int = 3


CONSTRAINT = ConstraintTolerances()


class Hold(NamedTuple):
    """The quantity is drawn to `target`. Missing it by `width` costs half a unit of log density."""

    target: float
    width: float
    multiplier: float = 0.0

    def bonus(self, quantity: Array | float) -> Array | float:
        miss = quantity - self.target
        return self.multiplier * miss - (miss / self.width) ** 2 / 2

    def force(self, quantity: Array | float) -> Array | float:
        return self.multiplier - (quantity - self.target) / self.width**2


@dataclass(frozen=True, eq=False)
class Knot:
    """A point on a profile, which falls there by `fall` for each unit of the quantity.

    `axes` whiten the objective nearby. `cornered` says that a constraint or a kink is active.
    """

    point: Array
    value: float
    quantity: float
    fall: float
    axes: Array
    cornered: bool = False


def support_of(quantities: Quantities, point: Array, scales: Array) -> np.ndarray:
    """Which coordinates move each quantity, (m, d), at a point or beside it."""
    points = point + 0.1 * scales * np.array([0 * scales, scatter(len(scales))])
    changes = np.abs(jacobian(quantities, points, np.diag(0.01 * scales))).max(axis=0)
    return ~(changes <= CONSTRAINT.rounding * np.abs(quantities(points[:1]))).T


@dataclass(frozen=True)
class Constraint:
    """`sign` times quantity `index`, which only the coordinates in `support` move."""

    space: SearchSpace
    quantities: Quantities
    index: int
    sign: float
    support: np.ndarray
    scales: Array

    @property
    def held_space(self) -> SearchSpace:
        """Its cost counts the differences of the quantity, too."""
        extra = cost.differences(int(self.support.sum()), len(self.support))
        return replace(self.space, cost=self.space.cost + extra)

    def values(self, points: Array) -> Array:
        return self.sign * self.quantities(points)[:, self.index]

    def linearised(self, points: Array) -> tuple[Array, Array]:
        """The quantity's values and gradients."""
        steps = np.maximum(
            CONSTRAINT.step * self.scales,
            CONSTRAINT.least_relative_step * np.abs(points).min(axis=0),
        )
        moves = np.diag(steps)[self.support]
        around = points[:, None] + np.concatenate([np.zeros((1, len(steps))), moves, -moves])
        found = self.values(around.reshape(-1, len(steps))).reshape(len(points), -1)
        gradients = np.zeros(points.shape)
        gradients[:, self.support] = found[:, 1 : 1 + len(moves)] - found[:, 1 + len(moves) :]
        return found[:, 0], gradients / (2 * steps)

    def normal(self, point: Array) -> Array:
        return finite(self.linearised(point[None])[1][0])

    def solve(self, hold: Hold, starts: Array, axes: Array, least_gain: float) -> Knot | None:
        """Quasi-Newton steps from the best of the starts. None if none has a finite value."""
        objective = self._augmented(hold).objective
        iterate = best_of(objective, starts)
        if iterate.value == -np.inf:
            return None
        budget = CONSTRAINT.evaluations + CONSTRAINT.evaluations_a_coordinate * len(axes)
        axes = self._narrowed(axes, iterate.point, hold.width)
        iterate, axes = learning_bfgs(
            objective, iterate, axes, budget, least_gain, self.space.logarithmic
        )
        return self._knot(hold, iterate, axes, cornered=False)

    def verify(self, hold: Hold, knot: Knot) -> Knot:
        """Newton's method from a knot. It follows curved valleys, constraints and kinks."""
        space = self._augmented(hold)
        found = ascend(space, knot.point, knot.axes, cornered=knot.cornered)
        iterate = look(space.objective, found.point)
        if iterate.value == -np.inf:
            iterate = Iterate(found.point, found.value, found.gradient)
        smooth = found.constraints is None
        axes = found.axes if smooth and found.is_regular else knot.axes
        still = iterate._replace(gradient=np.zeros(len(axes)))
        return self._knot(hold, still, axes, cornered=not smooth)

    def refreshed(self, hold: Hold, knot: Knot) -> Knot:
        """A few Hessians, with quasi-Newton steps between: enough to free a stalled solve."""
        space, steps = self._augmented(hold), CONSTRAINT.refreshing_hessians
        found = climb(space.objective, knot.point, space.logarithmic, knot.axes, steps, frugal=True)
        still = Iterate(found.point, found.value, np.zeros(len(found.point)))
        axes = found.axes if found.is_regular else knot.axes
        return self._knot(hold, still, axes, cornered=False)

    def _augmented(self, hold: Hold) -> SearchSpace:
        def augment(points: Array, values: Array, gradients: Array) -> tuple[Array, Array]:
            quantity, normals = self.linearised(points)
            force = np.reshape(hold.force(quantity), (-1, 1))
            return values + hold.bonus(quantity), gradients + force * normals

        return self.held_space.changed(augment)

    def _narrowed(self, axes: Array, point: Array, width: float) -> Array:
        """The same axes, but with the quantity's spread along them set to `width`."""
        slope = self.normal(point) @ axes
        if not 0 < (spread := np.linalg.norm(slope)) < np.inf:
            return axes
        return axes + (width / spread - 1) * np.outer(axes @ slope, slope) / spread**2

    def _knot(self, hold: Hold, iterate: Iterate, axes: Array, cornered: bool) -> Knot:
        (quantity,), (normal,) = self.linearised(iterate.point[None])
        slope = normal @ axes
        # What is left of the gradient corrects the multiplier, by least squares.
        residual = finite(iterate.gradient @ axes @ slope / (slope @ slope))
        value, fall = iterate.value - hold.bonus(quantity), hold.force(quantity) - residual
        return Knot(iterate.point, float(value), float(quantity), float(fall), axes, cornered)
