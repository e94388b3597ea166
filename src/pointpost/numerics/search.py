"""The best maximum that several starts find, with more starts where they seem needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pointpost.numerics.bfgs import bfgs
from pointpost.numerics.climb import FAR_BELOW, Climb, End, Field, own_sizes
from pointpost.numerics.corners import ascend
from pointpost.numerics.landscape import Landscape
from pointpost.numerics.limit import is_unbounded
from pointpost.numerics.maximum import Maximum, conclude
from pointpost.numerics.objective import Array, best_of, look
from pointpost.numerics.starts import Draw, Starts
from pointpost.numerics.status import Status

# Values this close are one height.
_TIE = 1e-6

# The time, by `Landscape.cost`, that further starts may take: on any problem, and on a hard one.
_ROUTINE, _HARD = 0.03, 3.0
_MOST_STARTS = 200

# In seconds: Python's share of each call to the objective, and what each point costs in linear
# algebra for each entry of the Hessian.
_CALL, _ALGEBRA = 5e-5, 1e-9


@np.errstate(all="ignore")
def maximise(
    land: Landscape,
    starts: Sequence[Array],
    prior_draw: Draw,
    rng: np.random.Generator,
    axes: Array | None = None,
) -> Maximum:
    """Among maxima of one height, the nearest to the first start is chosen. `axes` are its own."""
    search = _Search(land, starts[0], prior_draw, rng)
    search.climb(starts[0], axes)
    if len(starts[0]) and not search.looks_unimodal(starts[1:]):
        search.explore(starts[1:])
    return search.conclude()


class _Search:
    def __init__(
        self, land: Landscape, anchor: Array, prior_draw: Draw, rng: np.random.Generator
    ) -> None:
        self._plain, self._anchor = land, anchor
        self._land = replace(land, objective=self._counted)
        self._starts = Starts(self._land, anchor, prior_draw, rng)
        self._spent = 0.0
        self._ends: list[Climb] = []
        self._spikes: list[Climb] = []

    def _counted(self, points: Array) -> tuple[Array, Array]:
        self._spent += _CALL + (self._plain.cost + _ALGEBRA * points.shape[1] ** 2) * len(points)
        return self._plain.objective(points)

    @property
    def _best(self) -> Climb:
        # Rounding can flatter an end that was never verified.
        return max(
            self._ends or self._spikes,
            key=lambda end: end.value + (_TIE if end.is_regular else -30 * end.noise),
        )

    def climb(self, start: Array, axes: Array | None = None) -> bool:
        """Whether the end is at a height not seen before. A plateau far below is no news."""
        rival = max((end.value for end in self._ends if end.is_regular), default=-np.inf)
        known = self._landmarks()
        end = ascend(self._land, start, axes, Field(rival, known))
        if end in known:
            self._ends.append(end)
            return False
        if not self._spikes and end.value > rival:
            end = self._pushed_on(end)
        if is_unbounded(self._land, end):
            self._spikes.append(end)
            return len(self._spikes) == 1
        fresh = not any(_tied(end, other, 1e-3) for other in self._ends)
        if end.value > -np.inf or not self._ends:
            self._ends.append(end)
        return fresh and end.value > (-np.inf if end.is_regular else rival - FAR_BELOW)

    def _landmarks(self) -> list[Climb]:
        """The ends that need no verifying again: strict maxima, and a plateau reached twice."""
        smooth = [end for end in dict.fromkeys(self._ends) if end.walls is None]
        marks = [end for end in smooth if end.is_regular]
        level = [end for end in smooth if end.end is End.LEVEL and _tied(end, self._best, _TIE)]
        if len(level) > 1 and level[0].noise < 1e-10:
            marks.append(level[0])
        return marks

    def _pushed_on(self, end: Climb) -> Climb:
        """Follow a log scale up a straight slope, which has no curvature to go by."""
        for _ in range(12):
            slope = np.sign(end.gradient) * self._land.logarithmic * (np.abs(end.gradient) > 0.25)
            if end.is_regular or not slope.any() or is_unbounded(self._land, end):
                break
            ahead = best_of(self._land.objective, end.point + np.outer([2, 4, 8], slope))
            if not ahead.value > end.value + 0.4:
                break
            end = ascend(self._land, ahead.point)
        return end

    def looks_unimodal(self, starts: Sequence[Array]) -> bool:
        best = self._best
        if not best.is_regular or self._has_bumps(best) or not self._is_concave(best):
            return False
        cheap, limit = self._spent < _ROUTINE * 4, self._spent + _ROUTINE
        if cheap:
            self._other_routes()
        more = self._starts
        starts = [*starts, more.shaken(best, 1), more.rescaled(best), more.shaken(best, 3)]
        if cheap and self._land.logarithmic.sum() > 1:
            # More than a noise scale is on a log scale, where concavity cannot be expected.
            starts += [more.from_prior() for _ in range(4)]
        for start in starts:
            if (cheap and self._spent < limit) or not self._leads_to(best, start):
                self.climb(start)
        # A start that strands on a lower plateau is no sign of another maximum.
        others = [end for end in self._ends if end.is_regular or end.value > best.value + _TIE]
        return not self._spikes and all(_same_place(best, end) for end in others)

    def _other_routes(self) -> None:
        """Newton's first steps can leap to a mirror image of the maximum beside the start."""
        land, anchor = self._land, self._anchor
        spot = look(land.objective, anchor)
        axes = np.diag(own_sizes(anchor, land.logarithmic))
        axes *= 0.3 / np.sqrt(1 + np.linalg.norm(spot.gradient @ axes))
        self.climb(bfgs(land.objective, spot, axes, 30, 1e-3).point)
        point = self._best.point
        mirrored = np.where(~land.logarithmic & (point * anchor < 0), -point, point)
        height = look(land.objective, mirrored).value
        if (mirrored != point).any() and height > self._best.value - 1:
            self.climb(mirrored)

    def _leads_to(self, best: Climb, start: Array) -> bool:
        """A cheap climb on the known curvature, which needs no verifying if it comes back."""
        spot = look(self._land.objective, start)
        for _ in range(20):
            # Far down an exponential, the known curvature is no guide.
            if 100 * (abs(best.value) + 1e3) < best.value - spot.value < np.inf:
                spot = look(self._land.objective, (spot.point + best.point) / 2)
        if spot.value == -np.inf:
            return True
        axes = best.axes if best.square_axes is not None else np.diag(self._starts.widths(best))
        spot = bfgs(self._land.objective, spot, axes, 150, 1e-4)
        away = np.abs(spot.point - best.point) / np.linalg.norm(axes, axis=1)
        return bool(away.max() < 0.5 and spot.value < best.value + _TIE)

    def _has_bumps(self, best: Climb) -> bool:
        """Whether the objective ever turns upward on the way out along a coordinate."""
        moves = self._starts.scan(best, _ROUTINE, 0.3)
        values, gradients = self._land.objective(best.point + moves)
        rising = np.sum(np.where(moves != 0, gradients * moves, 0), axis=1) > 1e-3
        return bool((np.isfinite(values) & (rising | (values > best.value + _TIE))).any())

    def _is_concave(self, best: Climb) -> bool:
        """Whether tangent planes stay above the objective, with the log coordinates held still.

        They do for every GLM, and seldom for a model that is not linear in its coefficients.
        """
        others = [self._anchor, -best.point, self._starts.rescaled(best), best.point]
        others += [self._starts.shaken(best, force) for force in (0.3, 1, 3, 10)]
        points = np.where(self._land.logarithmic, best.point, others)
        values, gradients = self._land.objective(points)
        rises = np.einsum("id,ijd->ij", gradients, points[None] - points[:, None])
        tolerance = 1e-3 + 1e-6 * (np.abs(values[:, None]) + np.abs(rises))
        return not (values[None] > values[:, None] + rises + tolerance).any()

    def explore(self, starts: Sequence[Array]) -> None:
        """Go on until new heights stop turning up, or time is out."""
        limit, heights = self._spent + _HARD, max(len(self._ends), 1)
        if self._spent < _HARD / 10:
            self._other_routes()
        for count, start in enumerate(self._further_starts(starts), 1):
            heights += self.climb(start)
            # Starts that all end at one height are weak grounds for many more dear ones.
            cheap = self._spent < limit - _HARD * (0.9 if heights == 1 else 0.5)
            wanted = 10 + 6 * heights if cheap else 3 * heights
            if self._is_dominant():
                wanted = min(wanted, 40)
            if self._spikes and not any(end.is_regular for end in self._ends):
                # With too few data every climb stalls on its way to +inf, at a height of its own.
                wanted = min(wanted, 16)
            if count >= min(wanted, _MOST_STARTS) or (self._spent > limit and count >= 2):
                break
        for _ in range(10 if self._ends and heights > 1 else 0):
            best = self._best
            moves = self._starts.scan(best, 10 * _ROUTINE, -1.0)
            higher = best_of(self._land.objective, best.point + moves)
            if not higher.value > best.value + 1e-3:
                break
            self.climb(higher.point)
            if self._best is best:
                break

    def _is_dominant(self) -> bool:
        """Whether over a third of the climbs end at the best height, as they do not if rugged."""
        best = self._best
        return 3 * sum(_tied(end, best, 1e-3) for end in self._ends) > len(self._ends)

    def _further_starts(self, given: Sequence[Array]) -> Iterator[Array]:
        """Each is made from the best end at the time. A spike is no place to start from."""
        more = self._starts

        def rescaled() -> Array:
            return more.rescaled(self._best)

        def partly_redrawn() -> Array:
            return more.partly_redrawn(self._best.point if self._ends else self._anchor, self._best)

        yield from given
        yield more.mirrored(self._best)
        while True:
            yield more.screened(more.from_prior, 4)
            yield rescaled()
            yield more.screened(partly_redrawn, 16)
            yield more.shaken(self._best, 2) if self._ends else rescaled()
            yield more.screened(rescaled, 16)

    def conclude(self) -> Maximum:
        best = self._best
        spikes = [end for end in self._spikes if not self._has_strayed(end, best)]
        spike = max(spikes, key=lambda end: end.value, default=None)
        tied = [end for end in self._ends if _tied(end, best, _TIE)]
        strict = _distinct([end for end in tied if end.is_regular])
        if strict:
            best = min(strict, key=self._distance)
        elif tied:
            best = min(
                tied, key=lambda end: (end.end is not End.LEVEL, np.log10(end.noise + 1e-12) // 2)
            )
        found = conclude(self._plain, best)
        if found.status is Status.UNBOUNDED and best in self._ends:
            self._spikes.append(found.top)
            # Ends that are lost in rounding were on their way up the same spike.
            clean = [end for end in self._ends if end.is_regular or end.noise < 1e-6]
            self._ends = [end for end in clean if end not in tied]
            return self.conclude() if self._ends else found

        if spike is not None and (found.status is not Status.OK or found.is_flat):
            return Maximum(spike, Status.UNBOUNDED)
        lower = [end for end in self._ends if end.is_regular and end.value < best.value - 1e-3]
        return replace(
            found,
            twins=[end for end in strict if end is not best],
            rivals=_distinct(sorted(lower, key=lambda end: -end.value)),
            spike=spike,
        )

    def _has_strayed(self, spike: Climb, best: Climb) -> bool:
        """Far out on a ridge, rounding alone looks like a spike."""
        usual = np.abs(best.point) + np.abs(self._anchor)
        far = ~self._land.logarithmic & (usual > 0) & (np.abs(spike.point) > 1e6 * usual)
        return bool(far.any()) or (not best.is_regular and spike.value < best.value)

    def _distance(self, end: Climb) -> float:
        sizes = np.where(
            self._land.logarithmic, 1, np.abs(end.point) + np.abs(self._anchor) + 1e-300
        )
        return float(np.sum(((end.point - self._anchor) / sizes) ** 2))


def _tied(one: Climb, other: Climb, tolerance: float) -> bool:
    noise = sum(end.noise for end in (one, other) if end.is_regular)
    return abs(one.value - other.value) <= tolerance + 10 * noise or one is other


def _same_place(one: Climb, other: Climb) -> bool:
    reach = 0.1 * one.errors + 1e-7 * np.abs(one.point) + 1e-12
    return _tied(one, other, 1e-3) and bool((np.abs(one.point - other.point) <= reach).all())


def _distinct(ends: Sequence[Climb]) -> list[Climb]:
    kept: list[Climb] = []
    for end in ends:
        if not any(_same_place(other, end) for other in kept):
            kept.append(end)
    return kept
