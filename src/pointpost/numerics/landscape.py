"""An objective with what is known of its coordinates, and ways to feel out its scales."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pointpost.numerics.objective import Array, Objective, Quantities


@dataclass(frozen=True)
class Landscape:
    """`home` is an ordinary point, away from edges. `logarithmic` marks log and logit coordinates.

    The zeros of `switches` are where the objective may have kinks or walls. `cost` is the rough
    time of one evaluation, in seconds. It comes from sizes and never from a clock, so that the
    work done is the same on every machine.
    """

    objective: Objective
    home: Array
    logarithmic: np.ndarray
    switches: Quantities | None = None
    cost: float = 1e-6

    def sizes(self, point: Array) -> Array:
        """A length for each coordinate where nothing better is known."""
        return np.where(self.logarithmic, 1.0, np.maximum(np.abs(point), 1.0))

    def changed(self, change: Callable[[Array, Array, Array], tuple[Array, Array]]) -> "Landscape":
        """Another objective, made from the points and this one's values and gradients."""
        return replace(self, objective=lambda points: change(points, *self.objective(points)))


def scatter(size: int, seed: int = 0) -> Array:
    """Fixed numbers between 0.5 and 1 in size, with no pattern that a model could share."""
    rng = np.random.default_rng(seed)
    return rng.uniform(0.5, 1, size) * rng.choice([-1, 1], size)


def shoulders(land: Landscape, point: Array, value: float) -> Array:
    """The signed step along each coordinate at which the value has moved by 1. NaN if none does.

    It needs no derivative, so it gives a scale at kinks, at walls and on plateaus alike.
    """
    size = len(point)
    unit = land.sizes(point)
    low = np.full(size, -50.0)
    high = top = np.where(land.logarithmic, 6.0, 32.0)
    sides, moved = np.ones(size), np.zeros(size, bool)
    for _ in range(8):
        middle = (low + high) / 2
        steps = np.diag(unit * np.exp(middle))
        changes = np.abs(land.objective(point + np.concatenate([steps, -steps]))[0] - value)
        changes = changes.reshape(2, size)
        blocked = ~np.isfinite(changes)
        # A wall on one side says nothing of the scale, unless it is an overflow on a plateau.
        changes[blocked] = np.where(blocked.all(axis=0) | land.logarithmic & (middle > 3), 2, 0)[
            blocked.nonzero()[1]
        ]
        far = changes.max(axis=0) > 1
        real = far & ~blocked[changes.argmax(axis=0), np.arange(size)]
        sides = np.where(real, 1 - 2 * changes.argmax(axis=0), sides)
        moved = np.where(far, real | blocked.all(axis=0), moved)
        low, high = np.where(far, low, middle), np.where(far, middle, high)
    return np.where(moved & (high < top), sides * unit * np.exp(high), np.nan)


def jacobian(quantities: Quantities, points: Array, steps: Array) -> Array:
    """Central differences along the rows of `steps`, for each unit of a step: (k, steps, m)."""
    around = points[:, None, :] + np.concatenate([steps, -steps])
    values = quantities(around.reshape(-1, points.shape[1]))
    up, down = np.split(values.reshape(len(points), 2 * len(steps), values.shape[1]), 2, axis=1)
    return (up - down) / 2
