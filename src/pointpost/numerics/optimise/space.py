"""An objective with what is known of its coordinates, and ways to feel out its scales."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pointpost.numerics.cost import PYTHON_CALL
from pointpost.numerics.objective import Array, Objective, Quantities


@dataclass(frozen=True)
class Arrow:
    """Blocks of coordinates that interact only through those of the `border`.

    Each row of `members` is a block, padded with -1.
    """

    members: np.ndarray
    border: np.ndarray

    @cached_property
    def colours(self) -> Array:
        """(coordinates, colours): one colour for each place in a block, and each of the border."""
        used, width = self.members >= 0, self.members.shape[1]
        colours = np.zeros((used.sum() + len(self.border), width + len(self.border)))
        colours[self.members[used], np.nonzero(used)[1]] = 1
        colours[self.border, width + np.arange(len(self.border))] = 1
        return colours


@dataclass(frozen=True)
class SearchSpace:
    """`home` is an ordinary point, away from edges. `logarithmic` marks log and logit coordinates.

    The zeros of `switches` are where there may be kinks or constraints. `cost` is the rough
    time of one evaluation, in seconds. It comes from sizes and never from a clock, so that the
    work done is the same on every machine. `unchanged` is the objective before any penalty.
    `bounded` says that the objective is known to have an upper bound, as a probability has.
    `covariances` marks the entries of Cholesky factors, which are scales though not logarithms.
    `arrow` is the Hessian's pattern, where climbs are to use it.
    """

    objective: Objective
    home: Array
    logarithmic: np.ndarray
    switches: Quantities | None = None
    cost: float = 1e-6
    unchanged: Objective | None = None
    bounded: bool = False
    covariances: np.ndarray | bool = False
    arrow: Arrow | None = None

    @property
    def is_costly(self) -> bool:
        """Whether an evaluation outweighs the Python around it, so that each one counts."""
        return self.cost > 2 * PYTHON_CALL

    def sizes(self, point: Array) -> Array:
        """A length for each coordinate where nothing better is known."""
        return np.where(self.logarithmic, 1.0, np.maximum(np.abs(point), 1.0))

    def changed(self, change: Callable[[Array, Array, Array], tuple[Array, Array]]) -> SearchSpace:
        """Another objective, made from the points and this one's values and gradients."""
        return replace(
            self,
            objective=lambda points: change(points, *self.objective(points)),
            unchanged=self.unchanged or self.objective,
            arrow=None,
        )


def scatter(size: int, seed: int = 0) -> Array:
    """Fixed numbers between 0.5 and 1 in size, with no pattern that a model could share."""
    rng = np.random.default_rng(seed)
    return rng.uniform(0.5, 1, size) * rng.choice([-1, 1], size)


# In logarithms of its size, the range over which a coordinate's shoulder is sought. A logarithm's
# is shorter, since e to the 6 is past every float.
_PLAIN_RANGE, _LOG_RANGE = (-50.0, 50.0), (-25.0, 6.0)


def shoulders(space: SearchSpace, point: Array, value: float) -> Array:
    """How far up (row 0) and down (row 1) each coordinate goes before the value has moved by 1.

    NaN where it never does, or a constraint comes first. This needs no derivative, so it gives a
    scale at kinks, at constraints and on plateaus alike.
    """
    directions = np.concatenate([np.eye(len(point)), -np.eye(len(point))])
    unit, logarithmic = np.tile(space.sizes(point), 2), np.tile(space.logarithmic, 2)
    low, high = np.where(logarithmic[:, None], _LOG_RANGE, _PLAIN_RANGE).T
    moved = np.zeros(len(unit), bool)
    for _ in range(8 if space.is_costly else 12):
        middle = (low + high) / 2
        changes = space.objective(point + directions * (unit * np.exp(middle))[:, None])[0] - value
        far = ~(np.abs(changes) < 1)
        moved = np.where(far, np.isfinite(changes), moved)
        low, high = np.where(far, low, middle), np.where(far, middle, high)
    return np.where(moved, unit * np.exp(high), np.nan).reshape(2, -1)


def widths(space: SearchSpace, point: Array, value: float) -> Array:
    """A scale for each coordinate, from the side that has more room."""
    room = np.fmax(*shoulders(space, point, value))
    room = np.where(np.isnan(room), space.sizes(point), room)
    return np.where(space.logarithmic, np.minimum(room, 1), room)


def jacobian(quantities: Quantities, points: Array, steps: Array) -> Array:
    """Central differences along the rows of `steps`, for each unit of a step: (k, steps, m)."""
    if not len(steps):
        return np.empty((len(points), 0, quantities(points).shape[1]))
    around = points[:, None, :] + np.concatenate([steps, -steps])
    values = quantities(around.reshape(-1, points.shape[1]))
    up, down = np.split(values.reshape(len(points), 2 * len(steps), values.shape[1]), 2, axis=1)
    return (up - down) / 2
