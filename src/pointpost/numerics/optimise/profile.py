"""Profile limits: how far a quantity can go before the objective has fallen by a given amount.

All limits are first sought together by the method of Venzon and Moolgavkar (1988), Appl. Stat.
37, 87-94. It departs from theirs in starting from the curvature at the maximum and updating it
by BFGS, so a limit costs a few gradients. What that leaves (edges, infinities, kinks) is traced
knot by knot. Where the objective is not concave, searches from other starts challenge each limit.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.sparse import diags_array

from pointpost.numerics.objective import Array, Quantities
from pointpost.numerics.optimise.bfgs import updated
from pointpost.numerics.optimise.climb import Optimum
from pointpost.numerics.optimise.constrained import Constraint, Knot, support_of
from pointpost.numerics.optimise.maximum import Maximum
from pointpost.numerics.optimise.plateau import Footholds
from pointpost.numerics.optimise.ranges import ranges
from pointpost.numerics.optimise.space import SearchSpace, jacobian, scatter
from pointpost.numerics.optimise.trace import Trace
from pointpost.numerics.optimise.verdict import Verdict, axis_steps
from pointpost.numerics.status import Status


@dataclass(frozen=True)
class ProfileTolerances:
    # In log density. A limit is then good to about half of this, in standard errors.
    accuracy: float = 1e-6
    costly_accuracy: float = 1e-5
    # No eye can see this much on a curve.
    curve_accuracy: float = 3e-3
    # Venzon and Moolgavkar's iteration needs about five steps, and twenty if a nuisance
    # parameter runs to an edge.
    iterations: int = 40
    curve_iterations: int = 7
    # A task that is still well above its cut-off after this many steps has a level profile.
    level_steps: int = 4
    # In standard errors: the longest first step, and the furthest that the iteration is trusted.
    radius: float = 4.0
    furthest: float = 100.0
    # Curvature below this share of that at the maximum is too weak to learn from one step.
    least_bend: float = 1e-3
    # A scale whose Wald interval reaches 0 bends by about as much as the interval is long.
    bend: float = 0.1
    # Shares of the way back from infinity at which to look for a better fit than there.
    ways_in: tuple[float, ...] = (0.5, 0.75, 1.0, 1.2)
    # The most numbers in one batch of Jacobians.
    batch: int = 10**7
    # The time, by `SearchSpace.cost`, that challenges to one call's limits may take, and the
    # evaluations that one of them needs.
    challenge_seconds: float = 0.3
    challenge_evaluations: int = 40


PROFILE = ProfileTolerances()

type Side = tuple[int, float]


@dataclass(frozen=True)
class Profile:
    """A side is a quantity's index and a sign. What is found on each side is kept."""

    space: SearchSpace
    maximum: Maximum
    quantities: Quantities
    verdict: Verdict
    _traces: dict[Side, Trace] = field(default_factory=dict)
    # For each side and drop, the limit. For each side, the last drop, solution and inverse Hessian.
    _limits: dict[Side, dict[float, float]] = field(default_factory=dict)
    _solutions: dict[Side, tuple[float, Array, Array]] = field(default_factory=dict)

    @np.errstate(all="ignore")
    def limits(self, indices: np.ndarray, signs: Array, drops: Array, rough: bool = False) -> Array:
        """For each task, the furthest that quantity `index` goes in the direction `sign`.

        `rough` limits are good enough to draw.
        """
        if not self.space.is_costly:
            return self._find(indices, signs, drops, rough)
        tasks, copies = np.unique(
            np.c_[self._originals[indices], signs, drops], axis=0, return_inverse=True
        )
        return self._find(tasks[:, 0].astype(int), tasks[:, 1], tasks[:, 2], rough)[copies]

    @cached_property
    def _originals(self) -> np.ndarray:
        """For each quantity, the first that is the same function, as across a symmetric matrix."""
        inner, scales = self.maximum.interior(self.space)
        values = self.quantities(inner.point + scales * scatter(3 * len(scales)).reshape(3, -1))
        _, first, kinds = np.unique(values.T, axis=0, return_index=True, return_inverse=True)
        return first[kinds]

    def _find(self, indices: np.ndarray, signs: Array, drops: Array, rough: bool) -> Array:
        estimate, status = self.verdict.estimate[indices], self.verdict.status[indices]
        sides = list(zip(indices.tolist(), signs.tolist(), strict=True))
        sought = np.array(
            [d in self._limits.get(s, ()) for s, d in zip(sides, drops, strict=True)], bool
        )
        limits = np.array(
            [self._limits.get(s, {}).get(d, np.nan) for s, d in zip(sides, drops, strict=True)]
        )
        if sought.all():
            return limits
        reached = (status == Status.INFINITE) & (np.sign(estimate) == signs)
        if (still := self.verdict.se[indices] == 0).any():
            reached |= still & ~self._support[indices].any(axis=1)
        if (status == Status.BOUNDARY).any():
            edges = self.ranges[(signs > 0).astype(int), indices]
            reached |= np.isclose(estimate, edges, rtol=1e-12, atol=0)
        limits[reached] = estimate[reached]

        accuracy = PROFILE.costly_accuracy if self.space.is_costly else PROFILE.accuracy
        if rough and (self.space.is_costly or self.maximum.approach is not None):
            accuracy = PROFILE.curve_accuracy
        accuracy = max(accuracy, 30 * self._noise)
        others = [] if rough else self._other_starts(len(indices))
        cutoffs = self.maximum.optimum.value - drops
        # A costly curve goes past a limit only where a few steps get it there.
        extra = np.array(
            [rough and self.space.is_costly and s in self._limits for s in sides], bool
        )
        iterations = PROFILE.curve_iterations if extra.all() else PROFILE.iterations
        smooth = np.flatnonzero((self.verdict.se[indices] > 0) & np.isnan(limits))
        smooth = smooth[[sides[task] not in self._traces for task in smooth]]
        if self.maximum.optimum.constraints is None and len(smooth):
            size = len(self.maximum.optimum.point)
            batches = 1 + len(smooth) * size * max(size, len(self.verdict.se)) // PROFILE.batch
            for part in np.array_split(smooth, min(batches, len(smooth))):
                found = self._together(
                    indices[part], signs[part], drops[part], accuracy, iterations
                )
                for task, knot in zip(part, found, strict=True):
                    if knot is not None and not self._is_beaten(sides[task], knot, others):
                        limits[task] = signs[task] * knot.quantity
        exists = np.isin(status, [Status.OK, Status.BOUNDARY, Status.INFINITE]) & ~extra
        accuracy = max(accuracy, PROFILE.curve_accuracy * rough)
        for task in sorted(np.flatnonzero(exists & np.isnan(limits)), key=drops.__getitem__):
            trace = self._traces.setdefault(sides[task], self._trace(sides[task], drops[task]))
            limits[task] = signs[task] * trace.limit(cutoffs[task], accuracy, others)
        limits = signs * np.maximum(signs * limits, signs * estimate) + 0.0
        for side, drop, limit in zip(sides, drops, limits, strict=True) if not rough else ():
            self._limits.setdefault(side, {})[drop] = limit
        return limits

    def known(self, index: int) -> tuple[Array, Array]:
        """Values of a quantity, and the profile at each, as far as limits have found them."""
        peak, pairs = self.maximum.optimum.value, []
        index = int(self._originals[index]) if self.space.is_costly else index
        for sign in (-1.0, 1.0):
            if trace := self._traces.get((index, sign)):
                pairs += [(sign * knot.quantity, min(knot.value, peak)) for knot in trace.shape()]
            else:
                limits = self._limits.get((index, sign), {})
                pairs += [(limit, peak - drop) for drop, limit in limits.items()]
        values, profile = np.reshape(pairs, (-1, 2)).T
        moved = values != self.verdict.estimate[index]
        return values[moved], profile[moved]

    def higher_point(self) -> Array | None:
        """A point above the maximum, if the search for limits has come upon one."""
        knots = [knot for trace in self._traces.values() for knot in trace.knots]
        best = max(knots, key=lambda knot: knot.value, default=None)
        floor = self.maximum.optimum.value + PROFILE.curve_accuracy + 30 * self._noise
        return best.point if best is not None and best.value > floor else None

    @np.errstate(all="ignore")
    def may_leave_its_range(self, reach: Array) -> bool:
        """Whether some quantity bends over its `reach`, as one must that has an edge within it."""
        optimum, scales = self.maximum.optimum, self.maximum.interior(self.space)[1]
        signs = np.sign(scatter(8 * len(scales))).reshape(8, -1)
        around = self.quantities(optimum.point + 2 * scales * np.concatenate([signs, -signs]))
        bends = np.add(*np.split(around, 2)) - 2 * self.verdict.estimate
        return bool(((reach > 0) & ~(np.abs(bends) < PROFILE.bend * reach)).any())

    @cached_property
    def ranges(self) -> Array:
        """The least and the greatest value that each quantity can take."""
        inner, scales = self.maximum.interior(self.space)
        return ranges(self.quantities, inner.point, diags_array(scales), self.space.logarithmic)

    @cached_property
    def _support(self) -> np.ndarray:
        inner, scales = self.maximum.interior(self.space)
        return support_of(self.quantities, inner.point, scales)

    @property
    def _noise(self) -> float:
        """On a path, the recorded noise is the penalised objective's, which is magnified."""
        path = self.maximum.approach
        return self.maximum.optimum.noise if path is None else path.first[0].noise

    def _start(self, optimum: Optimum, quantity: float = np.nan) -> Knot:
        axes = optimum.square_axes
        if axes is None:
            axes = np.diag(self.maximum.interior(self.space)[1])
        cornered = optimum.constraints is not None
        return Knot(optimum.point, optimum.value, quantity, 0.0, axes, cornered)

    def _trace(self, side: Side, drop: float) -> Trace:
        if side in self._traces:
            return self._traces[side]
        (index, sign), peak = side, self.maximum.optimum.value
        inner, scales = self.maximum.interior(self.space, drop)
        constraint = Constraint(
            self.space, self.quantities, index, sign, self._support[index], scales
        )
        first = self._start(inner, constraint.values(inner.point[None])[0])
        edge = sign * self.ranges[int(sign > 0), index]
        return Trace(constraint, first, peak, edge, self._footholds)

    @cached_property
    def _footholds(self) -> Footholds:
        return Footholds.of(self.space, self.maximum)

    def _is_on_a_plateau(self, point: Array, index: int, way_in: Array, accuracy: float) -> bool:
        """Whether a better fit at this limit lies away from an edge that the point is on."""
        probes = self._footholds.around(point, self._support[index])
        if (way_in * ~self.space.logarithmic).any():
            probes = np.r_[probes, point + np.outer(PROFILE.ways_in, way_in)]
        if len(probes) == 1:
            return False
        values = self.space.objective(probes)[0]
        return bool((values[1:] > values[0] + accuracy).any())

    def _other_starts(self, tasks: int) -> list[Knot]:
        """As many as the budget allows. Beside twins, another branch is only a relabelling."""
        maximum = self.maximum
        unanimous = maximum.arrivals == maximum.starts and maximum.approach is None
        if maximum.concave or maximum.twins or (unanimous and self.space.is_costly):
            return []
        inner = maximum.interior(self.space)[0]
        starts = [inner, replace(inner, point=self.space.home), *maximum.rivals[:2]]
        each = tasks * PROFILE.challenge_evaluations * max(self.space.cost, 1e-4)
        return [self._start(start) for start in starts[: int(PROFILE.challenge_seconds / each)]]

    def _is_beaten(self, side: Side, knot: Knot, others: list[Knot]) -> bool:
        if not others:
            return False
        trace = self._trace(side, self.maximum.optimum.value - knot.value)
        if beaten := trace.is_beaten(knot, knot.value, others):
            self._traces[side] = trace
        return beaten

    @cached_property
    def _firm_axes(self) -> tuple[Array, Array]:
        """The axes less those that run off or lie flat, and the way back in along those."""
        optimum, path = self.maximum.optimum, self.maximum.approach
        if path is None:
            return optimum.axes, np.zeros(len(optimum.point))
        directions, turns, loose = path.loose_directions()
        back = (path.first[0].point - optimum.point) / path.scales
        way_in = path.scales * (directions[:, loose] @ (back @ directions[:, loose]))
        return optimum.axes @ turns[~loose].T, way_in

    def _together(
        self, indices: np.ndarray, signs: Array, drops: Array, accuracy: float, iterations: int
    ) -> list[Knot | None]:
        """None where the iteration does not converge."""
        optimum, objective = self.maximum.optimum, self.space.objective
        axes, way_in = self._firm_axes
        steps = axis_steps(self.space, replace(optimum, root=axes))
        count, size = len(indices), axes.shape[1]
        sides = list(zip(indices.tolist(), signs.tolist(), strict=True))

        def normals(points: Array, tasks: np.ndarray) -> Array:
            slopes = jacobian(self.quantities, points, (axes * steps).T)
            slopes = slopes[np.arange(len(tasks)) % len(points), :, indices[tasks]] / steps
            return slopes * (signs[tasks] / self.verdict.se[indices[tasks]])[:, None]

        def survey(z: Array, tasks: np.ndarray) -> tuple[Array, Array, Array]:
            values, gradients = objective(points := optimum.point + z @ axes.T)
            return values - optimum.value + drops[tasks], gradients @ axes, normals(points, tasks)

        z, inverses = np.zeros((count, size)), np.tile(np.eye(size), (count, 1, 1))
        tasks, done = np.arange(count), np.zeros(count, bool)
        slack, slope, push = drops.copy(), np.zeros_like(z), normals(optimum.point[None], tasks)
        if len(warm := tasks[[side in self._solutions for side in sides]]):
            solutions = (self._solutions[sides[task]] for task in warm)
            before, points, learnt = map(np.array, zip(*solutions, strict=True))
            points *= np.sqrt(drops[warm] / before)[:, None]
            found = survey(points, warm)
            fine = np.isfinite(found[1] + found[2]).all(axis=1) & (found[0] > -drops[warm])
            for array, new in zip(
                (z, inverses, slack, slope, push), (points, learnt, *found), strict=True
            ):
                array[warm[fine]] = new[fine]

        radius, forces = np.full(count, PROFILE.radius), np.zeros(count)
        level_steps = np.zeros(count, int)
        for _ in range(iterations):
            to_top, along = (
                np.einsum("kij,kj->ki", inverses[tasks], v[tasks]) for v in (slope, push)
            )
            room = 2 * slack[tasks] + np.sum(to_top * slope[tasks], axis=1)
            force = np.sqrt(np.maximum(room, 0) / np.sum(along * push[tasks], axis=1))
            move = to_top + force[:, None] * along
            length = np.linalg.norm(move, axis=1)
            # The limit's error is of second order in a move along the contour.
            decrement = np.vecdot(move, slope[tasks] + force[:, None] * push[tasks])
            converged = (decrement < accuracy) & (np.abs(slack[tasks]) < np.sqrt(accuracy) / 3)
            done[tasks[converged]], forces[tasks] = True, force
            z[tasks[converged]] += move[converged]
            level_steps[tasks] += slack[tasks] > drops[tasks] / 5
            going = ~converged & np.isfinite(length) & (level_steps[tasks] <= PROFILE.level_steps)
            going &= np.abs(z[tasks]).max(axis=1, initial=0) < PROFILE.furthest
            move *= np.minimum(1, radius[tasks] / length)[:, None]
            tasks, move, force = tasks[going], move[going], force[going]
            if not len(tasks):
                break
            new_slack, new_slope, new_push = survey(z[tasks] + move, tasks)
            fine = np.isfinite(new_slope + new_push).all(axis=1)
            fine &= new_slack > np.minimum(slack[tasks], 0) - 2 * drops[tasks] - 2
            radius[tasks] = np.linalg.norm(move, axis=1) * np.where(fine, 3, 0.4) + 0.1 * fine
            fall = slope[tasks] - new_slope + force[:, None] * (push[tasks] - new_push)
            moved = tasks[fine]
            inverses[moved] = updated(inverses[moved], move[fine], fall[fine], PROFILE.least_bend)
            z[moved] += move[fine]
            for array, new in ((slack, new_slack), (slope, new_slope), (push, new_push)):
                array[moved] = new[fine]

        points, cutoffs = optimum.point + z @ axes.T, optimum.value - drops
        for task in np.flatnonzero(done) if way_in.any() or len(self._footholds.values) else ():
            done[task] = not self._is_on_a_plateau(points[task], indices[task], way_in, accuracy)
        limits = signs * self.quantities(points)[np.arange(count), indices]
        done &= limits > signs * self.verdict.estimate[indices]
        falls = forces / self.verdict.se[indices]
        for task in np.flatnonzero(done) if self.space.is_costly else ():
            self._solutions[sides[task]] = drops[task], z[task], inverses[task]
        return [
            Knot(points[task], cutoffs[task], limits[task], falls[task], axes)
            if done[task]
            else None
            for task in range(count)
        ]
