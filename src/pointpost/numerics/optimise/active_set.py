"""Maxima on kinks and constraints, where no gradient vanishes: an active-set method.

BFGS runs into the corner. The switches that change sign there are then held at zero, the smooth
objective that is left is climbed and verified, and each switch is tested for release.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import qr

from pointpost.numerics.objective import Array, Iterate, Objective, Quantities, best_of, look
from pointpost.numerics.optimise.arrow import climb_arrow
from pointpost.numerics.optimise.bfgs import bfgs
from pointpost.numerics.optimise.climb import (
    ALONE,
    FAR_BELOW,
    KnownOptima,
    Optimum,
    Termination,
    climb,
)
from pointpost.numerics.optimise.curvature import EPSILON
from pointpost.numerics.optimise.space import SearchSpace, jacobian, scatter, widths


@dataclass(frozen=True)
class ActiveSetTolerances:
    # Newton's steps before the first look for a corner.
    first_iterations: int = 10
    # Past this cost of an evaluation, a Hessian takes longer than the BFGS steps that replace it.
    frugal_seconds: float = 1e-5
    # In units of each coordinate's scale: a switch this near is touched, and one within `nearby`
    # times that is worth a closer look.
    touch: float = 1e-5
    nearby: float = 1e4
    # Across a touched switch, a smooth objective's value and slope change by about `touch`. One
    # across which they change by less than this is no corner.
    kink: float = 1e-3
    # BFGS converges only linearly into a corner, so it is run until gains are rounding.
    least_gain: float = 1e-13
    # A gain that counts, in log density, and a loss that does.
    gain: float = 1e-9
    loss: float = 1e-6
    # A normal adds nothing to those held if under this share of it is new.
    dependent: float = 1e-6
    # Switches whose normals change by under this share over a scale are planes.
    plane: float = 1e-7
    # A held switch is kept this far to its good side, and is lost if it cannot be brought `lost`.
    margin: float = 1e-12
    lost: float = 1e-9
    # A fall of `cliff` within `beyond` of a switch makes it a constraint and not a kink.
    beyond: float = 1e-8
    cliff: float = 1e-4
    # A step of `flat_step` off a switch is free if it changes the value by under this share.
    flat_step: float = 1e-4
    flat: float = 1e-12


ACTIVE = ActiveSetTolerances()


@np.errstate(all="ignore")
def ascend(
    space: SearchSpace,
    start: Array,
    axes: Array | None = None,
    field: KnownOptima = ALONE,
    cornered: bool = False,
) -> Optimum:
    """Like `climb`, for an objective that may have kinks and constraints.

    `cornered` says that the start is on one, where Newton's steps would be wasted. No corner is
    worked out for a climb that stops far below the field's rival, unless something blocks it.
    """
    if space.arrow is not None:
        return climb_arrow(space, start, field)
    if cornered and (corner := _corner(space, look(space.objective, start))):
        return corner
    frugal = space.cost > ACTIVE.frugal_seconds
    newton = partial(
        climb, space.objective, logarithmic=space.logarithmic, field=field, frugal=frugal
    )
    found = newton(start, axes=axes, iterations=ACTIVE.first_iterations)
    floor = field.rival - FAR_BELOW
    if found.termination is Termination.EXHAUSTED:
        iterate = Iterate(found.point, found.value, found.gradient)
        if found.value > floor and (corner := _corner(space, iterate)):
            return corner
        found = newton(found.point, axes=found.axes, valley=True)
    hopeless = found.termination is not Termination.BLOCKED and found.value < floor
    if found.is_regular or found in field.known or hopeless:
        return found
    return _corner(space, Iterate(found.point, found.value, found.gradient)) or found


def _corner(space: SearchSpace, iterate: Iterate) -> Optimum | None:
    """None if no switch stands in the way."""
    switches, point = space.switches, iterate.point
    if switches is None or iterate.value == -np.inf:
        return None
    reach = ACTIVE.nearby * np.where(space.logarithmic, 0.1, 1) * space.sizes(point)
    if not _crossings(switches, point, reach).any():
        return None
    scales = widths(space, point, iterate.value)
    if not _crossings(switches, point, ACTIVE.nearby * scales).any():
        return None
    found = _settle(space, switches, iterate, scales)
    floor = iterate.value - ACTIVE.loss * (1 + abs(iterate.value))
    return found if found and found.value > floor else None


def _crossings(switches: Quantities, point: Array, scales: Array) -> np.ndarray:
    """Which switches change sign close to the point along each coordinate, (d, switches)."""
    steps = np.diag(ACTIVE.touch * scales)
    up, down = np.split(switches(point + np.concatenate([steps, -steps])), 2)
    # Rounding also flips the sign of a switch that is always zero, such as a sum's distance from 1.
    rounding = (np.abs(up - down) < 100 * EPSILON) & ((up - down) % (EPSILON / 4) == 0)
    return (np.sign(up) * np.sign(down) < 0) & ~rounding


def _touched(space: SearchSpace, switches: Quantities, point: Array, scales: Array) -> np.ndarray:
    """The switches at the point across which the objective has a kink, a jump or no value.

    Others only change the formula, as where PyMC swaps a density for its limit.
    """
    crossed = _crossings(switches, point, scales)
    if len(along := np.flatnonzero(crossed.any(axis=1))):
        steps = np.diag(ACTIVE.touch * scales)[along]
        plain = space.unchanged or space.objective
        values, gradients = plain(point + np.concatenate([steps, -steps, 3 * steps]))
        up, down, further = np.split(np.c_[values, gradients * scales], 3)
        # A smooth function changes as much over the next stretch as over this one.
        jumps, usual = np.abs(up - down).max(axis=1), np.abs(further - up).max(axis=1)
        smooth = (jumps < ACTIVE.kink) & (jumps < 2 * usual + ACTIVE.loss)
        crossed[along[smooth]] = False
    return np.flatnonzero(crossed.any(axis=0))


def _settle(
    space: SearchSpace, switches: Quantities, first: Iterate, scales: Array
) -> Optimum | None:
    point, held, plain = first.point, np.array([], int), space.unchanged or space.objective
    budget = 500 + 100 * len(point)
    for _ in range(20 + 4 * len(point)):
        face = _Face(space, switches, held, point, scales)
        iterate = look(face, point[face.free])
        if iterate.value == -np.inf:
            return None
        iterate = bfgs(face, iterate, np.diag(scales[face.free]), budget, ACTIVE.least_gain)
        point = face.embed(iterate.point[None])[0]
        touched = np.union1d(face.held, _touched(space, switches, point, scales))
        wider = _Face(space, switches, touched, point, scales)
        if len(wider.held) > len(face.held):
            held = wider.held
            continue
        if not len(held) and iterate.value <= first.value + ACTIVE.loss:
            return None
        optimum = climb(
            face, iterate.point, space.logarithmic[face.free], np.diag(scales[face.free])
        )
        point = face.embed(optimum.point[None])[0]
        if not optimum.is_regular and optimum.value > iterate.value + ACTIVE.gain:
            continue
        if not np.array_equal(
            (moved := _Face(space, switches, held, point, scales)).free, face.free
        ):
            moved = face
        face, held = moved, moved.held
        if (
            released := face.release(point, optimum.value, tied=len(touched) > len(held))
        ) is not None:
            point, held = released
            continue
        return face.conclude(point, optimum, plain)
    return None


class _Face:
    """The objective with some switches held at zero, by solving for as many coordinates."""

    def __init__(
        self,
        space: SearchSpace,
        switches: Quantities,
        held: np.ndarray,
        point: Array,
        scales: Array,
    ) -> None:
        self._space, self._switches, self._anchor, self._scales = space, switches, point, scales
        self.held, self.solved = held, np.array([], int)
        self.normals = np.empty((0, len(point)))
        if len(held):
            self._choose_independent()
        self.free = np.setdiff1d(np.arange(len(point)), self.solved)

    def _choose_independent(self) -> None:
        point, scales = self._anchor, self._scales
        normals = self._slopes(point[None])[0]
        sizes = np.linalg.norm(normals * scales, axis=1)
        unit = np.nan_to_num(normals * scales / sizes[:, None])
        triangle, order = qr(unit.T, mode="r", pivoting=True)
        kept = np.sort(order[: np.sum(np.abs(np.diag(triangle)) > ACTIVE.dependent)])
        self.held, self.normals, self._sizes = self.held[kept], normals[kept], sizes[kept]
        self.solved = qr(unit[kept], mode="r", pivoting=True)[1][: len(kept)]
        elsewhere = self._slopes((point + 0.3 * scales * scatter(len(point)))[None])[0]
        self._flat = bool(
            np.all(np.abs(elsewhere - self.normals) * scales < ACTIVE.plane * sizes[kept, None])
        )

        # Each row moves one switch by its size, and leaves the others alone.
        self._exits = np.zeros((len(kept), len(point)))
        self._exits[:, self.solved] = np.linalg.inv(self.normals[:, self.solved]).T
        self._exits *= self._sizes[:, None]
        above, below = (
            self._space.objective(point + side * self._exits)[0]
            for side in (ACTIVE.lost, -ACTIVE.lost)
        )
        offsets = self._values(point[None])[0]
        margin = ACTIVE.margin * self._sizes + 16 * EPSILON * np.abs(self.normals) @ np.abs(point)
        side = np.where(
            np.abs(offsets) < margin / 2,
            np.where(np.isfinite(above) & ~(above < below), 1, -1),
            np.sign(offsets),
        )
        self._margin = side * margin

    def _values(self, points: Array) -> Array:
        return self._switches(points)[:, self.held]

    def _slopes(self, points: Array) -> Array:
        steps = np.maximum(ACTIVE.touch * self._scales, 1e-9 * np.abs(self._anchor))
        return jacobian(self._values, points, np.diag(steps)).swapaxes(1, 2) / steps

    def embed(self, free: Array, margins: Array | float = 1.0) -> Array:
        points = np.repeat(self._anchor[None], len(free), axis=0)
        points[:, self.free] = free
        for _ in range(40 if len(self.held) else 0):
            miss = self._values(points) - margins * self._margin
            points -= (miss / self._sizes) @ self._exits
            if not (np.abs(miss) > np.abs(self._margin) / 4).any():
                return points
        if len(self.held):
            points[(np.abs(miss) > ACTIVE.lost * self._sizes).any(axis=1)] = np.nan
        return points

    def _tangents(self, points: Array) -> Array:
        """How the solved coordinates follow the free ones."""
        normals = self.normals[None] if self._flat else np.nan_to_num(self._slopes(points))
        return -np.linalg.pinv(normals[:, :, self.solved], rcond=1e-300) @ normals[:, :, self.free]

    def __call__(self, free: Array) -> tuple[Array, Array]:
        points = self.embed(free)
        values, gradients = self._space.objective(points)
        if not len(self.held):
            return values, gradients
        followed = gradients[:, None, self.solved] @ self._tangents(points)
        return values, gradients[:, self.free] + followed[:, 0]

    def release(self, point: Array, value: float, tied: bool) -> tuple[Array, np.ndarray] | None:
        """A higher point off the face, with the switches that stay held."""
        if not len(self.held):
            return None
        trials = point + 10 * ACTIVE.touch * np.concatenate([self._exits, -self._exits])
        gains = np.nan_to_num(self._space.objective(trials)[0] - value, nan=-np.inf)
        if gains.max() > ACTIVE.gain:
            return trials[gains.argmax()], np.delete(self.held, gains.argmax() % len(self.held))
        if tied:
            # With more switches at the point than are held, the way up may follow none of ours.
            nudges = np.outer([1e-2, -1e-2], self._scales * scatter(len(point)))
            iterate = best_of(self._space.objective, point + nudges)
            iterate = bfgs(
                self._space.objective,
                iterate,
                np.diag(self._scales),
                100 * len(point),
                ACTIVE.least_gain,
            )
            if iterate.value > value + 100 * ACTIVE.gain:
                return iterate.point, self.held[:0]
        return None

    def conclude(self, point: Array, optimum: Optimum, plain: Objective) -> Optimum:
        """The optimum in full coordinates, exactly on its kinks."""
        if not len(self.held):
            return optimum
        objective = self._space.objective
        beyond = objective(point - ACTIVE.beyond * np.sign(self._margin)[:, None] * self._exits)[0]
        active = ~(beyond > optimum.value - ACTIVE.cliff)
        for margins in (0.0, active.astype(float)):
            exact = self.embed(optimum.point[None], margins)
            exact[np.abs(exact) < 1e-14 * self._scales] = 0
            if objective(exact)[0][0] > optimum.value - 10 * ACTIVE.gain:
                point = exact[0]
                break
        axes = np.zeros((len(point), len(self.free)))
        axes[self.free] = optimum.axes
        axes[self.solved] = self._tangents(point[None])[0] @ optimum.axes
        exits = ACTIVE.flat_step * np.concatenate([self._exits, -self._exits])
        near, further = np.split(plain(point + np.concatenate([exits, 2 * exits]))[0], 2)
        level = ACTIVE.flat * (1 + np.abs(near))
        flats = exits[
            (np.abs(further - near) < level) & (near > plain(point[None])[0] - 10 * ACTIVE.gain)
        ]
        normals = self.normals * self._scales / self._sizes[:, None]
        gradient = np.zeros(len(point))
        gradient[self.free] = optimum.gradient
        return replace(
            optimum,
            point=point,
            gradient=gradient,
            root=axes,
            constraints=normals[active],
            kinks=normals[~active],
            flats=flats,
        )
