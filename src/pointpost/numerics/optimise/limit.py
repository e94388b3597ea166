"""What a climb that found no strict maximum was heading for.

A penalty on the distance from an ordinary point makes the maximum strict. As the penalty fades,
each quantity settles, runs off, or settles somewhere that depends on the penalty. Two penalties
tell these apart. For separation this is the path of Rosset, Zhu and Hastie (2004), JMLR 5.
"""

from dataclasses import dataclass, replace

import numpy as np

from pointpost.numerics.objective import Array, best_of
from pointpost.numerics.optimise.active_set import ascend
from pointpost.numerics.optimise.climb import Optimum
from pointpost.numerics.optimise.space import SearchSpace, scatter, shoulders


@dataclass(frozen=True)
class PathTolerances:
    # The penalty fades from 0.1 by this many decades, past which rounding outweighs it.
    decades: int = 8
    # A Hessian that takes longer than this, by `SearchSpace.cost`, skips every other decade.
    hessian_seconds: float = 2e-3
    # Three points show whether steps shrink.
    points: int = 3
    # A penalty this weak brings a climb back from a plateau, at no visible cost.
    weak: float = 1e-4
    # The path must come within this of the climb's own value, in log density.
    shortfall: float = 0.01
    # A point that the weak penalty moves by over this share of the scale had wandered.
    wandered: float = 0.7
    # A coordinate is moving if a decade takes it this share of its scale.
    moving: float = 1e-3
    # The second penalty's centre is this share of the scale from the first, and its scales differ
    # by up to this factor.
    offset: float = 0.05
    stretch: float = 1.5
    # A decade lengthens an axis that only the penalty holds by about 3, and a firm one by nothing.
    loose: float = 1.3
    # A plateau is level to this, and a retreat along all its coordinates may lose `weak`.
    level: float = 1e-8
    # A logarithm is on a plateau if it must move this far to change the objective by 1.
    plateau: float = 3.0


PATH = PathTolerances()


@dataclass(frozen=True)
class Approach:
    """Penalised maxima in order of fading penalty, under two penalties.

    Their axes and values are the objective's own. `scales` is the penalty's unit of distance.
    """

    first: list[Optimum]
    second: list[Optimum]
    scales: Array

    def loose_directions(self) -> tuple[Array, Array, np.ndarray]:
        """The last axes' singular vectors, left and right, and which only the penalty holds."""
        late, last = (optimum.axes / self.scales[:, None] for optimum in self.first[-2:])
        directions, spans, turns = np.linalg.svd(last, full_matrices=False)
        if late.shape != last.shape:
            return directions, turns, np.ones(len(spans), bool)
        return directions, turns, spans > PATH.loose * np.linalg.svd(late, compute_uv=False)


@np.errstate(all="ignore")
def approach(space: SearchSpace, reached: Optimum) -> Approach | None:
    """None if too little of the path can be verified."""
    start, home, scales = _penalty(space, reached.point, reached.value)
    for _ in range(3):
        # A climb can wander far along a ridge or a plateau, which says nothing of the scale.
        if not (nearer := _follow(space, start, home, scales, np.array([PATH.weak]))):
            break
        (optimum,) = nearer.values()
        stayed = (np.abs(optimum.point - start) < PATH.wandered * scales).all()
        if stayed or optimum.value < reached.value - PATH.shortfall:
            break
        start, home, scales = _penalty(space, optimum.point, optimum.value)
    path = _two_paths(space, reached, start, home, scales)
    if path is None and (penalty := _pulled_in(space, reached, start, home, scales)):
        return _two_paths(space, reached, *penalty)
    return path


def _pulled_in(
    space: SearchSpace, reached: Optimum, start: Array, home: Array, scales: Array
) -> tuple[Array, Array, Array] | None:
    """A penalty on the scale at which the objective visibly falls short of its limit.

    Far out along a curved valley, rounding hides the path, and no straight retreat leads back.
    """
    found = None
    for _ in range(PATH.decades):
        point = ascend(_penalised(space, home, scales, 0.1), start).point
        value = space.objective(point[None])[0][0]
        if not (np.abs(point - start) > (1 - PATH.wandered) * scales).any():
            break
        found = start, home, scales = _penalty(space, point, value)
        if not value > reached.value - PATH.shortfall:
            break
    return found


def _penalised(space: SearchSpace, home: Array, scales: Array, strength: float) -> SearchSpace:
    """Dividing by the strength keeps the weakest curvature near 1, where it can be verified."""
    return space.changed(
        lambda x, values, gradients: (
            values / strength - 0.5 * np.sum(((x - home) / scales) ** 2, axis=1),
            gradients / strength - (x - home) / scales**2,
        )
    )


def _two_paths(
    space: SearchSpace, reached: Optimum, start: Array, home: Array, scales: Array
) -> Approach | None:
    size = len(start)
    spacing = 1 if size * space.cost < PATH.hessian_seconds else 2
    strengths: Array = 10.0 ** -np.arange(1.0, PATH.decades + 1, spacing)
    first = _follow(space, start, home, scales, strengths)
    if len(first) < PATH.points:
        return None
    # The second centre lies behind whatever runs off, or nothing would seem to.
    *_, late, last = (optimum.point for optimum in first.values())
    offset = PATH.offset * scales * scatter(size, 1)
    moving = np.abs(last - late) > PATH.moving * scales
    moved = home + np.where(moving, np.copysign(offset, late - last), offset)
    stretched = scales * PATH.stretch ** scatter(size, 2)
    guides = first if space.is_costly else None
    second = _follow(space, start, moved, stretched, np.array(list(first)), guides)
    shared = [strength for strength in first if strength in second]
    floor = reached.value - PATH.shortfall - 10 * reached.noise
    if len(shared) < PATH.points or first[shared[-1]].value < floor:
        return None
    return Approach([first[s] for s in shared], [second[s] for s in shared], scales)


def _retreat(space: SearchSpace, point: Array, value: float) -> Array:
    """Come back from far out on a plateau, along each coordinate and then along all at once."""
    size, floor = len(point), value - PATH.level * max(1, 1e-4 * abs(value))
    for moving in (np.eye(size), np.ones((1, size))):
        # Bisect the number of times that the distance from home can be halved.
        low, high, away = np.zeros(len(moving)), np.full(len(moving), 64.0), point - space.home
        for _ in range(6):
            middle = (low + high) / 2
            level = (
                space.objective(space.home + away * 0.5 ** (moving * middle[:, None]))[0] > floor
            )
            low, high = np.where(level, middle, low), np.where(level, high, middle)
        # A coordinate that can go all the way is flat, or has a plateau at home.
        nearer = space.home + away * 0.5 ** (np.where(low < 63, low, 0) @ moving)
        nearer = np.where(space.logarithmic, np.clip(nearer, -100, 100), nearer)
        if space.objective(nearer[None])[0][0] > value - PATH.weak:
            point = nearer
    return point


def _penalty(space: SearchSpace, point: Array, value: float) -> tuple[Array, Array, Array]:
    """Where to start, the penalty's centre, and its unit of distance."""
    point = _retreat(space, point, value)
    up, down = shoulders(space, point, value)
    reach = np.where(np.isnan(up) | (down < up), -down, up)
    # The default start may itself lie on a plateau, as a scale of 1 does for data in billions.
    on_plateau = space.logarithmic & (np.abs(reach) > PATH.plateau)
    home = np.where(on_plateau, point + reach, space.home)
    least = np.where(space.logarithmic | np.isnan(reach), space.sizes(point), np.fmax(up, down))
    return np.where(on_plateau, home, point), home, np.maximum(np.abs(point - home), least)


def _follow(
    space: SearchSpace,
    start: Array,
    home: Array,
    scales: Array,
    strengths: Array,
    guides: dict[float, Optimum] | None = None,
) -> dict[float, Optimum]:
    """`guides` are the maxima under another penalty, whose points and axes are good guesses."""
    trail: dict[float, Optimum] = {}
    guesses, axes, cornered, before = start[None], np.diag(scales), False, None
    for strength in strengths:
        penalised = _penalised(space, home, scales, strength)
        warm: Array | None = axes
        if guides is not None and guides[strength].square_axes is not None:
            warm = guides[strength].axes * np.sqrt(strength)
            guesses = np.concatenate([guesses, guides[strength].point[None]])
        elif space.is_costly:
            warm = _sharpened(axes, scales, before / strength) if before else axes
        guess = best_of(penalised.objective, guesses)
        optimum = ascend(penalised, guess.point, warm, cornered=cornered)
        cornered = optimum.constraints is not None
        if not optimum.is_regular:
            if len(trail) >= PATH.points or strength < PATH.weak:
                break
            trail.clear()
            continue
        guesses, before = np.array([optimum.point, 2 * optimum.point - guesses[0]]), strength
        axes = np.diag(scales) if optimum.square_axes is None else optimum.axes
        value = float(space.objective(optimum.point[None])[0][0])
        trail[strength] = replace(optimum, value=value, root=optimum.axes / np.sqrt(strength))
    return trail


def _sharpened(axes: Array, scales: Array, factor: float) -> Array:
    """Axes for a penalty that is `factor` times weaker: those that the data hold grow stiffer."""
    directions, spans, _ = np.linalg.svd(axes / scales[:, None])
    held = spans < spans.max() / np.sqrt(10)
    return scales[:, None] * directions * np.where(held, spans / np.sqrt(factor), spans)
