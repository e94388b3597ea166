"""What a climb that found no strict maximum was heading for.

A penalty on the distance from an ordinary point makes the maximum strict. As the penalty fades,
each quantity settles, runs off, or settles somewhere that depends on the penalty. Two penalties
tell these apart. For separation this is the path of Rosset, Zhu and Hastie (2004), JMLR 5.
"""

from dataclasses import dataclass, replace

import numpy as np

from pointpost.numerics.climb import Climb
from pointpost.numerics.corners import ascend
from pointpost.numerics.landscape import Landscape, scatter, shoulders
from pointpost.numerics.objective import Array, best_of


@dataclass(frozen=True)
class Approach:
    """Penalised maxima in order of fading penalty, under two penalties.

    Their axes and values are the objective's own. `scales` is the penalty's unit of distance.
    """

    first: list[Climb]
    second: list[Climb]
    scales: Array


def is_unbounded(land: Landscape, end: Climb) -> bool:
    """Whether the climb was still rising steeply when floating point gave out."""
    if end.is_regular or end.value == -np.inf:
        return False
    outward = end.gradient * np.sign(end.point)
    off_the_scale = np.abs(end.point) > np.where(land.logarithmic, 30, 1e100)
    still_rising = outward * np.where(land.logarithmic, 1, np.abs(end.point)) > 1e-3
    running = off_the_scale & still_rising
    # So far out a gradient may be mere underflow, so the values must bear it out.
    back = np.where(land.logarithmic, end.point - np.sign(end.point), end.point / np.e)
    home, behind = land.objective(np.array([land.home, np.where(running, back, end.point)]))[0]
    on_a_needle = end.noise > max(0.1, 1e-6 * abs(end.value)) and not end.value < home
    return bool(on_a_needle or (running.any() and not behind > end.value - 1e-4))


def is_needle(land: Landscape, end: Climb) -> bool:
    """Whether the peak is a billionth as wide as some coordinate is large.

    Rounding can stop a climb anywhere on the way up a spike, and this is what it leaves.
    """
    if end.value == -np.inf:
        return False
    width = shoulders(land, end.point, end.value).max(axis=0)
    return bool((width < 1e-9 * np.where(land.logarithmic, 1, np.abs(end.point))).any())


@np.errstate(all="ignore")
def approach(land: Landscape, end: Climb) -> Approach | None:
    """None if too little of the path can be verified."""
    start, home, scales = _penalty(land, end.point, end.value)
    for _ in range(3):
        # A climb can wander far along a ridge or a plateau, which says nothing of the scale.
        if not (nearer := _follow(land, start, home, scales, np.array([1e-4]))):
            break
        (top,) = nearer.values()
        if (np.abs(top.point - start) < 0.7 * scales).all() or top.value < end.value - 0.01:
            break
        start, home, scales = _penalty(land, top.point, top.value)

    size = len(start)
    strengths: Array = 10.0 ** -np.arange(1.0, 9.0, 1 if size * land.cost < 2e-3 else 2)
    first = _follow(land, start, home, scales, strengths)
    if len(first) < 3:
        return None
    # The second home lies behind whatever runs off, or nothing would seem to.
    *_, late, last = (top.point for top in first.values())
    offset, moving = 0.05 * scales * scatter(size, 1), np.abs(last - late) > 1e-3 * scales
    moved = home + np.where(moving, np.copysign(offset, late - last), offset)
    stretched = scales * 1.5 ** scatter(size, 2)
    second = _follow(land, start, moved, stretched, np.array(list(first)))
    shared = [strength for strength in first if strength in second]
    if len(shared) < 3 or first[shared[-1]].value < end.value - 0.01 - 10 * end.noise:
        return None
    return Approach([first[s] for s in shared], [second[s] for s in shared], scales)


def _retreat(land: Landscape, point: Array, value: float) -> Array:
    """Come back from far out on a plateau, along each coordinate and then along all at once."""
    size, floor = len(point), value - 1e-8 * max(1, 1e-4 * abs(value))
    for moving in (np.eye(size), np.ones((1, size))):
        low, high, away = np.zeros(len(moving)), np.full(len(moving), 64.0), point - land.home
        for _ in range(6):
            middle = (low + high) / 2
            level = land.objective(land.home + away * 0.5 ** (moving * middle[:, None]))[0] > floor
            low, high = np.where(level, middle, low), np.where(level, high, middle)
        # A coordinate that can go all the way is flat, or has a plateau at home.
        nearer = land.home + away * 0.5 ** (np.where(low < 63, low, 0) @ moving)
        nearer = np.where(land.logarithmic, np.clip(nearer, -100, 100), nearer)
        if land.objective(nearer[None])[0][0] > value - 1e-4:
            point = nearer
    return point


def _penalty(land: Landscape, point: Array, value: float) -> tuple[Array, Array, Array]:
    """Where to start, the penalty's centre, and its unit of distance."""
    point = _retreat(land, point, value)
    up, down = shoulders(land, point, value)
    reach = np.where(np.isnan(up) | (down < up), -down, up)
    # The default start may itself lie on a plateau, as a scale of 1 does for data in billions.
    on_plateau = land.logarithmic & (np.abs(reach) > 3)
    home = np.where(on_plateau, point + reach, land.home)
    least = np.where(land.logarithmic | np.isnan(reach), land.sizes(point), np.fmax(up, down))
    return np.where(on_plateau, home, point), home, np.maximum(np.abs(point - home), least)


def _follow(
    land: Landscape, start: Array, home: Array, scales: Array, strengths: Array
) -> dict[float, Climb]:
    trail: dict[float, Climb] = {}
    guesses, axes, cornered = start[None], np.diag(scales), False
    for strength in strengths:
        # Dividing by the strength keeps the weakest curvature near 1, where it can be verified.
        penalised = land.changed(
            lambda x, values, gradients, strength=strength: (  # type: ignore[misc]
                values / strength - 0.5 * np.sum(((x - home) / scales) ** 2, axis=1),
                gradients / strength - (x - home) / scales**2,
            )
        )
        guess = best_of(penalised.objective, guesses)
        top = ascend(penalised, guess.point, axes, cornered=cornered)
        cornered = top.walls is not None
        if not top.is_regular:
            if len(trail) >= 3 or strength < 1e-4:
                break
            trail.clear()
            continue
        guesses = np.array([top.point, 2 * top.point - guesses[0]])
        axes = np.diag(scales) if top.square_axes is None else top.axes
        value = float(land.objective(top.point[None])[0][0])
        trail[strength] = replace(top, value=value, axes=top.axes / np.sqrt(strength))
    return trail
