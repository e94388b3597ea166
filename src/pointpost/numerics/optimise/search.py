"""The best maximum that several starts find, with more starts where they seem needed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pointpost.numerics import cost
from pointpost.numerics.objective import Array, best_of, look
from pointpost.numerics.optimise.active_set import ascend
from pointpost.numerics.optimise.bfgs import bfgs, learning_bfgs
from pointpost.numerics.optimise.climb import (
    CLIMB,
    FAR_BELOW,
    KnownOptima,
    Optimum,
    Termination,
    own_sizes,
)
from pointpost.numerics.optimise.maximum import Maximum, conclude
from pointpost.numerics.optimise.plateau import off_the_plateau
from pointpost.numerics.optimise.space import SearchSpace
from pointpost.numerics.optimise.starts import Draw, Starts
from pointpost.numerics.optimise.unbounded import Divergence, divergence
from pointpost.numerics.status import Status


@dataclass(frozen=True)
class SearchTolerances:
    # In log density: two optima are equally good within `tie`, and different past `distinct`.
    tie: float = 1e-6
    distinct: float = 1e-3
    # The time, by `SearchSpace.cost`, that further starts may take on any problem, and a hard one.
    routine: float = 0.03
    hard: float = 3.0
    # Starts on a hard problem: a base, more for each distinct optimum, and the most. Fewer will do
    # where a third of them reach the best optimum, or where all run up a spike.
    base_starts: int = 10
    starts_an_optimum: int = 6
    most_starts: int = 200
    starts_if_dominant: int = 40
    starts_if_spiked: int = 16
    # A plateau whose rounding is below this can be recognised by its value.
    quiet: float = 1e-10
    # Rounding above this marks a climb that was on its way up a spike.
    clean: float = 1e-6
    # A log scale with this slope is pushed on, while that gains `push_gain`.
    push_slope: float = 0.25
    push_gain: float = 0.4
    # A quasi-Newton climb has come back to the best optimum within this many standard errors.
    returned: float = 0.5
    # A spike this many times further out than the start and the best optimum is only rounding.
    strayed: float = 1e6
    # Rounds of scans from the best optimum, and the peaks of a sweep that are climbed.
    scans: int = 10
    peaks: int = 4


SEARCH = SearchTolerances()


@np.errstate(all="ignore")
def maximise(
    space: SearchSpace,
    starts: Sequence[Array],
    prior_draw: Draw,
    rng: np.random.Generator,
    axes: Array | None = None,
) -> Maximum:
    """Among equal maxima, the nearest to the first start is chosen. `axes` are that start's."""
    found = _search(space, starts, prior_draw, rng, axes)
    if (home := off_the_plateau(space, found)) is None:
        return found
    again = _search(replace(space, home=home), [home], prior_draw, rng, None)
    gain = again.optimum.value - found.optimum.value
    better = again.status is Status.OK and gain > (SEARCH.tie if again.is_flat else -SEARCH.tie)
    return replace(again, starts=found.starts + again.starts) if better else found


def _search(
    space: SearchSpace,
    starts: Sequence[Array],
    prior_draw: Draw,
    rng: np.random.Generator,
    axes: Array | None,
) -> Maximum:
    search = _Search(space, starts[0], prior_draw, rng)
    search.climb(starts[0], axes)
    unimodal = not len(starts[0]) or search.looks_unimodal(starts[1:])
    if not unimodal:
        search.explore(starts[1:])
    return search.conclude(unimodal)


class _Search:
    def __init__(
        self, space: SearchSpace, anchor: Array, prior_draw: Draw, rng: np.random.Generator
    ) -> None:
        self._plain, self._anchor = space, anchor
        self._space = replace(space, objective=self._counted)
        self._starts = Starts(self._space, anchor, prior_draw, rng)
        self._spent, self._tried, self._returned = 0.0, 0, 0
        self._optima: list[Optimum] = []
        self._spikes: dict[Optimum, Divergence] = {}

    def _counted(self, points: Array) -> tuple[Array, Array]:
        size, arrow = points.shape[1], self._plain.arrow
        each = self._plain.cost + (cost.ARROW_ROW if arrow else cost.HESSIAN_ENTRY * size) * size
        self._spent += cost.PYTHON_CALL + each * len(points)
        return self._plain.objective(points)

    @property
    def _best(self) -> Optimum:
        # Rounding can flatter an optimum that was never verified.
        return max(
            self._optima or self._spikes,
            key=lambda found: found.value + (SEARCH.tie if found.is_regular else -30 * found.noise),
        )

    def climb(self, start: Array, axes: Array | None = None) -> bool:
        """Whether it reaches a value not seen before. A plateau far below is no news."""
        self._tried += 1
        rival = max((found.value for found in self._optima if found.is_regular), default=-np.inf)
        known = self._landmarks()
        found = ascend(self._space, start, axes, KnownOptima(rival, known))
        if found in known:
            self._optima.append(found)
            return False
        spike = divergence(self._space, found)
        if not spike and not self._spikes and found.value > rival:
            found, spike = self._pushed_on(found)
        if spike:
            self._spikes[found] = spike
            return len(self._spikes) == 1
        fresh = not any(_tied(found, other, SEARCH.distinct) for other in self._optima)
        if found.value > -np.inf or not self._optima:
            self._optima.append(found)
        return fresh and found.value > (-np.inf if found.is_regular else rival - FAR_BELOW)

    def _landmarks(self) -> list[Optimum]:
        """What needs no verifying again: strict maxima, and a plateau that was reached before."""
        smooth = [found for found in dict.fromkeys(self._optima) if found.constraints is None]
        marks = [found for found in smooth if found.is_regular]
        level = [
            found
            for found in smooth
            if found.termination is Termination.LEVEL and _tied(found, self._best, SEARCH.tie)
        ]
        if len(level) > (not self._space.is_costly) and level[0].noise < SEARCH.quiet:
            marks.append(level[0])
        return marks

    def _pushed_on(self, found: Optimum) -> tuple[Optimum, Divergence | None]:
        """Follow a log scale up a straight slope, which has no curvature to go by."""
        for _ in range(12):
            steep = self._space.logarithmic & (np.abs(found.gradient) > SEARCH.push_slope)
            if found.is_regular or not steep.any():
                break
            moves = np.outer([2, 4, 8], np.sign(found.gradient) * steep)
            ahead = best_of(self._space.objective, found.point + moves)
            if not ahead.value > found.value + SEARCH.push_gain:
                break
            found = ascend(self._space, ahead.point)
            if spike := divergence(self._space, found):
                return found, spike
        return found, None

    def looks_unimodal(self, starts: Sequence[Array]) -> bool:
        best = self._best
        if self._spikes or not best.is_regular:
            return False
        if self._has_bumps(best) or not self._is_concave(best):
            return False
        cheap = self._spent < SEARCH.routine * 4
        limit = self._spent + SEARCH.routine
        if cheap:
            self._other_routes()
        more = self._starts
        starts = [*starts, more.shaken(best, 1), more.rescaled(best), more.shaken(best, 3)]
        budgets = [SEARCH.hard] * len(starts)
        if cheap and self._space.logarithmic.sum() > 1:
            # More than a noise scale is on a log scale, where concavity cannot be expected.
            starts += [more.from_prior() for _ in range(4)]
            budgets += [10 * SEARCH.routine] * 4
        for start, budget in zip(starts, [np.inf, *budgets[1:]], strict=True):
            if self._spent > budget:
                break
            if (cheap and self._spent < limit) or not self._leads_to(best, start):
                self.climb(start)
        # A start that strands on a lower plateau is no sign of another maximum.
        higher = best.value + SEARCH.tie
        others = [found for found in self._optima if found.is_regular or found.value > higher]
        return not self._spikes and all(_same_place(best, found) for found in others)

    def _other_routes(self) -> None:
        """Newton's first steps can leap to a mirror image of the maximum beside the start."""
        space, anchor = self._space, self._anchor
        if space.arrow is None:
            iterate = look(space.objective, anchor)
            axes = np.diag(own_sizes(anchor, space.logarithmic))
            axes *= 0.3 / np.sqrt(1 + np.linalg.norm(iterate.gradient @ axes))
            self.climb(bfgs(space.objective, iterate, axes, 30, SEARCH.distinct).point)
        point = self._best.point
        mirrored = np.where(~space.logarithmic & (point * anchor < 0), -point, point)
        value = look(space.objective, mirrored).value
        if (mirrored != point).any() and value > self._best.value - 1:
            self.climb(mirrored)

    def _leads_to(self, best: Optimum, start: Array) -> bool:
        """A cheap climb on the known curvature, which needs no verifying if it comes back."""
        if self._space.arrow is not None:
            return False
        iterate = look(self._space.objective, start)
        for _ in range(20):
            # Far down an exponential, the known curvature is no guide.
            if 100 * (abs(best.value) + 1e3) < best.value - iterate.value < np.inf:
                iterate = look(self._space.objective, (iterate.point + best.point) / 2)
        if iterate.value == -np.inf:
            return True
        axes = best.axes if best.square_axes is not None else np.diag(self._starts.widths(best))
        space, errors = self._space, np.linalg.norm(axes, axis=1)
        for least_gain in (100 * SEARCH.distinct, SEARCH.distinct / 10):
            iterate, _ = learning_bfgs(
                space.objective, iterate, axes, 100, least_gain, space.logarithmic
            )
            away = np.abs(iterate.point - best.point) / errors
            if away.max() < SEARCH.returned and iterate.value < best.value + SEARCH.tie:
                self._tried, self._returned = self._tried + 1, self._returned + 1
                return True
        return False

    def _has_bumps(self, best: Optimum) -> bool:
        """Whether the objective ever turns upward on the way out along a coordinate."""
        moves = self._starts.scan(best, SEARCH.routine, 0.3)
        values, gradients = self._space.objective(best.point + moves)
        rising = np.sum(np.where(moves != 0, gradients * moves, 0), axis=1) > SEARCH.distinct
        return bool((np.isfinite(values) & (rising | (values > best.value + SEARCH.tie))).any())

    def _is_concave(self, best: Optimum) -> bool:
        """Whether tangent planes stay above the objective, with the scales held still.

        They do for every GLM, and seldom for a model that is not linear in its coefficients.
        """
        others = [self._anchor, -best.point, self._starts.rescaled(best), best.point]
        others += [self._starts.shaken(best, force) for force in (0.3, 1, 3, 10)]
        points = np.where(self._space.logarithmic | self._space.covariances, best.point, others)
        values, gradients = self._space.objective(points)
        rises = np.einsum("id,ijd->ij", gradients, points[None] - points[:, None])
        tolerance = SEARCH.distinct + SEARCH.tie * (np.abs(values[:, None]) + np.abs(rises))
        return not (values[None] > values[:, None] + rises + tolerance).any()

    def explore(self, starts: Sequence[Array]) -> None:
        """Go on until new optima stop turning up, or the budget is spent."""
        limit, distinct = self._spent + SEARCH.hard, max(len(self._optima), 1)
        if self._spent < SEARCH.hard / 10 and not self._space.is_costly:
            self._other_routes()
        for count, start in enumerate(self._further_starts(starts), 1):
            distinct += self.climb(start)
            # Starts that all reach one place are weak grounds for many more costly ones.
            lone = distinct == 1 and len(_distinct([o for o in self._optima if o.is_regular])) < 2
            cheap = self._spent < limit - SEARCH.hard * (0.9 if lone else 0.5)
            wanted = SEARCH.base_starts + SEARCH.starts_an_optimum * distinct
            if not cheap or (lone and self._space.is_costly):
                wanted = SEARCH.starts_an_optimum // 2 * distinct
            if self._is_dominant():
                wanted = min(wanted, SEARCH.starts_if_dominant)
            if self._spikes and not any(found.is_regular for found in self._optima):
                # With too few data every climb stalls on its way to +inf, at a value of its own.
                wanted = min(wanted, SEARCH.starts_if_spiked)
            if count >= min(wanted, SEARCH.most_starts) or (self._spent > limit and count >= 2):
                break
        for _ in range(SEARCH.scans if self._optima and distinct > 1 else 0):
            best = self._best
            self._scan(best)
            if not self._best.value > best.value + SEARCH.distinct:
                break

    def _scan(self, best: Optimum) -> None:
        """Look for a higher optimum along each coordinate: nearby, then over its prior's range."""
        objective, budget = self._space.objective, 10 * SEARCH.routine
        higher = best_of(objective, best.point + self._starts.scan(best, budget, -1.0))
        if higher.value > best.value + SEARCH.distinct:
            self.climb(higher.point)
        if self._is_dominant() and len(_distinct(self._optima[: SEARCH.most_starts])) < 4:
            return
        peaks = []
        for line in self._starts.sweeps(best, budget):
            values = np.nan_to_num(objective(line)[0], nan=-np.inf)
            padded = np.r_[-np.inf, values, -np.inf]
            crests = (values > padded[:-2] + SEARCH.tie) & (values >= padded[2:])
            crests[np.abs(line - best.point).sum(axis=1).argmin()] = False
            peaks += [(values[i], line[i]) for i in np.flatnonzero(crests[1:-1]) + 1]
        for _, point in sorted(peaks, key=lambda peak: -peak[0])[: SEARCH.peaks]:
            self.climb(point, best.square_axes if best.is_regular and not best.is_sparse else None)

    def _arrivals(self, best: Optimum) -> int:
        return sum(_tied(found, best, SEARCH.distinct) for found in self._optima)

    def _is_dominant(self) -> bool:
        """Whether over a third of the climbs reach the best value, as they do not if rugged."""
        return 3 * self._arrivals(self._best) > len(self._optima)

    def _further_starts(self, given: Sequence[Array]) -> Iterator[Array]:
        """Each is made from the best optimum at the time. A spike is no place to start from."""
        more = self._starts

        def rescaled() -> Array:
            return more.rescaled(self._best)

        def partly_redrawn() -> Array:
            return more.partly_redrawn(
                self._best.point if self._optima else self._anchor, self._best
            )

        yield from given
        yield more.mirrored(self._best)
        while True:
            yield more.screened(more.from_prior, 4)
            yield rescaled()
            yield more.screened(partly_redrawn, 16)
            yield more.shaken(self._best, 2) if self._optima else rescaled()
            yield more.screened(rescaled, 16)

    def conclude(self, unimodal: bool) -> Maximum:
        best = self._best
        tied = [found for found in self._optima if _tied(found, best, SEARCH.tie)]
        strict = _distinct([found for found in tied if found.is_regular])
        if strict:
            best = min(strict, key=self._distance)
        elif tied:
            best = min(
                tied,
                key=lambda found: (
                    found.termination is not Termination.LEVEL,
                    np.log10(found.noise + 1e-12) // 2,
                ),
            )
        maximum = replace(conclude(self._plain, best), starts=self._tried)
        if maximum.spike is not None and best in self._optima:
            self._spikes[maximum.optimum] = maximum.spike
            # Climbs that are lost in rounding were on their way up the same spike.
            clean = [o for o in self._optima if o.is_regular or o.noise < SEARCH.clean]
            self._optima = [found for found in clean if found not in tied]
            return self.conclude(unimodal=False) if self._optima else maximum

        verified = maximum.status is Status.OK
        spikes = [o for o in self._spikes if not (verified and self._has_strayed(o, best))]
        highest = max(spikes, key=lambda found: found.value, default=None)
        spike = None if highest is None else self._spikes[highest]
        if highest is not None and (not verified or maximum.is_flat):
            return Maximum(highest, Status.UNBOUNDED, spike=spike, starts=self._tried)
        floor = best.value - SEARCH.distinct
        lower = [found for found in self._optima if found.is_regular and found.value < floor]
        return replace(
            maximum,
            twins=[found for found in strict if found is not best],
            rivals=_distinct(sorted(lower, key=lambda found: -found.value)),
            spike=spike,
            arrivals=self._arrivals(best) + self._returned,
            concave=unimodal and not any(floor - FAR_BELOW < o.value < floor for o in self._optima),
        )

    def _has_strayed(self, spike: Optimum, best: Optimum) -> bool:
        """Far out on a ridge, rounding alone looks like a spike."""
        usual = np.abs(best.point) + np.abs(self._anchor)
        far = (usual > 0) & (np.abs(spike.point) > SEARCH.strayed * usual)
        # So does a climb that stalls below a maximum which is itself all but lost in rounding.
        below = spike.value < best.value + 10 * spike.noise * best.is_regular
        below &= not best.is_regular or best.noise > SEARCH.distinct
        return bool((far & ~self._space.logarithmic).any() or below)

    def _distance(self, found: Optimum) -> float:
        """From the first start, in relative terms: tanh gives (a - b) / (a + b) of logarithms."""
        moves, sizes = found.point - self._anchor, np.abs(found.point) + np.abs(self._anchor)
        moves = np.where(self._space.logarithmic, np.tanh(moves / 2), moves / (sizes + 1e-300))
        return float(moves @ moves)


def _tied(one: Optimum, other: Optimum, tolerance: float) -> bool:
    noise = sum(found.noise for found in (one, other) if found.is_regular)
    return abs(one.value - other.value) <= tolerance + 10 * noise or one is other


def _same_place(one: Optimum, other: Optimum) -> bool:
    if not _tied(one, other, SEARCH.distinct):
        return False
    reach = CLIMB.same_place * one.errors + 1e-7 * np.abs(one.point) + 1e-12
    return bool((np.abs(one.point - other.point) <= reach).all())


def _distinct(optima: Sequence[Optimum]) -> list[Optimum]:
    kept: list[Optimum] = []
    for found in optima:
        if not any(_same_place(other, found) for other in kept):
            kept.append(found)
    return kept
