"""Follow one side of a profile from knot to knot, each solve starting from the last.

This is the predictor-corrector scheme of Bates and Watts (1988), with Newton's method on the signed
root of the drop to meet a cut-off. Steps are sized in the coordinates and not in the quantity, so
an edge or an infinity is a few knots away. The knots are kept, for other cut-offs and for curves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pointpost.numerics.objective import Array, best_of
from pointpost.numerics.optimise.bfgs import stride
from pointpost.numerics.optimise.constrained import Constraint, Hold, Knot
from pointpost.numerics.optimise.plateau import Footholds


@dataclass(frozen=True)
class TraceTolerances:
    # The hold's width as a share of the step: firm enough to move, soft enough for a curved path.
    width: float = 0.25
    # How much longer a step may be than the last, and how far it may move a logarithm.
    growth: float = 4.0
    log_step: float = 3.0
    # The most that the quantity's slope may change over a step, as a factor.
    bend: float = 30.0
    # Enough knots to grow a step by a factor of 1e12 and then to bisect down to rounding.
    knots: int = 70
    # A knot inside the cut-off proves its point however roughly it was solved. Rough solves also
    # stop short of plateaus, from which no gradient leads back.
    rough_gain: float = 1e-2
    # Within this of the cut-off, in log density, a knot is solved in full.
    near: float = 0.1
    # A fall for each standard error that is a tenth of what a quadratic has at its 95% limits.
    gentle: float = 0.2
    # A profile has levelled off when a step uses under this share of its margin above the cut-off,
    level: float = 0.02
    # and the quantity has gone this many first steps, or has that little of its range left.
    far: float = 1e3
    # With this share of its range left, rounding hides the quantity's gradient.
    at_edge: float = 1e-5
    # With this share left, a leap of this length along logarithms is tried for the rest.
    near_edge: float = 0.1
    leap: float = 30.0
    # A bracket this narrow, as a share of the way from the start, holds a jump or a constraint.
    resolution: float = 1e-9
    # A quantity that moves by under this share of what was asked is held back,
    held_back: float = 1e-3
    # and after this many ever firmer holds it is at the end of its range.
    firmer_holds: int = 3
    # A knot below the cut-off is solved afresh once this many knots before it have failed to lead
    # there, and that is done this many times.
    doubts: int = 3
    retries: int = 3
    # Another start has found a better branch if it is higher by this, in log density.
    better: float = 1e-4


TRACE = TraceTolerances()


class Trace:
    """`peak` is the maximum's value, and `edge` the greatest value that the quantity can take.

    `first` is a point near the maximum. Unless evaluations are costly, Newton's method verifies
    every knot that counts against the quantity going further.
    """

    def __init__(
        self, constraint: Constraint, first: Knot, peak: float, edge: float, footholds: Footholds
    ) -> None:
        self._constraint, self._first, self._peak = constraint, first, peak
        self._edge, self._footholds = edge, footholds
        self._thorough = not constraint.held_space.is_costly
        self.knots: list[Knot] = []
        # A value that the profile stays above to the end of the quantity's range, and that end.
        self._end = -np.inf, np.nan
        normal = constraint.normal(first.point)
        self._unit = float(
            min(
                np.linalg.norm(normal @ first.axes) or np.inf,
                np.linalg.norm(normal * constraint.scales),
            )
        )

    def limit(self, cutoff: float, accuracy: float, others: Sequence[Knot] = ()) -> float:
        """Where the profile falls to `cutoff`, to within `accuracy` in log density.

        The limit stands only if constrained searches from the `others` find nothing higher there.
        """
        for _ in range(len(others) + 1):
            limit, knot = self._follow(cutoff, accuracy)
            if knot is None or not self.is_beaten(knot, cutoff, others):
                break
        span = self._edge - self._first.quantity
        return self._edge if knot is None and self._edge - limit < TRACE.at_edge * span else limit

    def is_beaten(self, knot: Knot, cutoff: float, others: Sequence[Knot]) -> bool:
        """Whether another start reaches a higher branch. The trace then goes on from there."""
        spread = (self._peak - cutoff) / knot.fall if knot.fall > 0 else self._unit
        hold = Hold(knot.quantity, TRACE.width * min(spread, self._reach(knot)), max(knot.fall, 0))
        for other in others:
            found = self._constraint.solve(hold, other.point[None], other.axes, TRACE.better)
            if found and found.value + hold.bonus(found.quantity) > knot.value + TRACE.better:
                lower = [k for k in self.knots if k.value > knot.value + TRACE.near]
                self.knots = [*(k for k in lower if k.quantity < found.quantity), found]
                return True
        return False

    def shape(self) -> list[Knot]:
        """The knots in order, less those that stalled and those far along a level tail."""
        knots: list[Knot] = []
        for knot in sorted(self.knots, key=lambda knot: knot.quantity):
            # A knot only bounds the profile from below, so a rise between two falls is a stall.
            while knots and knots[-1].value < knot.value and min(knots[-1].fall, knot.fall) > 0:
                knots.pop()
            knots.append(knot)
        while self._end[1] == np.inf and len(knots) > 1:
            if abs(knots[-1].value - knots[-2].value) > TRACE.rough_gain:
                break
            knots.pop()
        return knots

    def _follow(self, cutoff: float, accuracy: float) -> tuple[float, Knot | None]:
        """The limit, and the knot beside it unless the limit is the end of the range."""
        if cutoff <= self._end[0]:
            return self._end[1], None
        length, firmness, held_back = self._first_length(), 1.0, 0
        doubted, retries = list[Knot | None](), TRACE.retries
        for _ in range(TRACE.knots):
            inside, outside = self._bracket(cutoff)
            if outside is not None and retries and not self._leads_to(inside, outside, cutoff):
                doubted.append(outside)
                if doubted.count(outside) > TRACE.doubts:
                    # It may lie on a lower branch. If it marks a jump, it will be found again.
                    self.knots = [k for k in self.knots if k.quantity <= inside.quantity]
                    outside, retries = None, retries - 1
                    length = self._first_length()
            knot = inside
            if outside is not None:
                if outside.quantity - inside.quantity <= TRACE.resolution * self._way(outside):
                    return inside.quantity, inside
                knot = min(inside, outside, key=lambda k: abs(self._depth(k.value, cutoff)))
            wanted = self._newton_step(knot, cutoff)
            # Newton's last step squares the miss, but not on a kink.
            close = accuracy if knot.cornered else np.sqrt(accuracy) / 3
            if abs(knot.value - cutoff) < close and np.isfinite(wanted):
                return min(knot.quantity + wanted, self._edge), knot
            if outside is None and (value := self._value_at_edge(inside)) >= cutoff:
                self._end = value, self._edge
                return self._edge, None
            if outside is None and (end := self._levelled_off(cutoff)) is not None:
                self._end = (
                    min(inside.value, self._peak) - TRACE.level * (inside.value - cutoff),
                    end,
                )
                return end, None
            if outside is not None and not (
                inside.quantity < knot.quantity + wanted < outside.quantity and firmness == 1
            ):
                knot, wanted = inside, (outside.quantity - inside.quantity) / 2
            plan = self._plan(knot, wanted, length if outside is None else np.inf, outside)
            if plan is None:
                return self._stopped_at(inside, cutoff), None
            hold, starts, taken = plan
            hold = hold._replace(width=hold.width * firmness)
            found = self._solve(hold, starts, knot, cutoff, accuracy)
            if found is None:
                return np.nan, None
            self.knots.append(found)
            asked, moved = hold.target - knot.quantity, found.quantity - knot.quantity
            slipped = outside is not None and self._bracket(cutoff) == (inside, outside)
            if moved / asked < TRACE.held_back or slipped:
                firmness, held_back = firmness / TRACE.bend, held_back + 1
                if held_back > TRACE.firmer_holds:
                    return self._stopped_at(self._bracket(cutoff)[0], cutoff), None
            else:
                length, firmness, held_back = TRACE.growth * taken, 1.0, 0
        return np.nan, None

    def _value_at_edge(self, knot: Knot) -> float:
        """A lower bound on the profile at a finite edge, from a knot near it, or else -inf.

        A norm reaches 0 only with all its terms, along a valley too narrow to follow.
        """
        constraint, span = self._constraint, self._edge - self._first.quantity
        if not self._edge - knot.quantity < TRACE.near_edge * span < np.inf:
            return -np.inf
        logs = constraint.support & constraint.space.logarithmic
        leapt = knot.point + TRACE.leap * logs * np.sign(constraint.normal(knot.point))
        points = np.array([knot.point, leapt, np.where(constraint.support & ~logs, 0.0, leapt)])
        points = points[self._edge - constraint.values(points) < TRACE.at_edge * span]
        return best_of(constraint.space.objective, points).value if len(points) else -np.inf

    def _leads_to(self, inside: Knot, outside: Knot, cutoff: float) -> bool:
        """Whether the profile's slope at one knot could take it to the cut-off by the next."""
        return self._newton_step(inside, cutoff) < TRACE.growth * (
            outside.quantity - inside.quantity
        )

    def _stopped_at(self, knot: Knot, cutoff: float) -> float:
        """A quantity that goes no further is at its limit only if something is seen to stop it."""
        turned = self._reach(knot) < TRACE.held_back * self._reach(self._first)
        on_cutoff = knot.value - cutoff < TRACE.better
        return knot.quantity if knot.cornered or turned or on_cutoff else np.nan

    def _solve(
        self, hold: Hold, starts: Array, knot: Knot, cutoff: float, accuracy: float
    ) -> Knot | None:
        constraint = self._constraint
        found = constraint.solve(hold, starts, knot.axes, TRACE.rough_gain)
        if found is None:
            found = constraint.solve(hold, knot.point[None], knot.axes, TRACE.rough_gain)
        if found is None:
            return None
        missed = abs(found.quantity - hold.target) > 2 * hold.width
        if found.value > cutoff + TRACE.near and not missed:
            return found
        if len(returns := self._footholds.around(found.point, constraint.support)) > 1:
            found = constraint.solve(hold, returns, self._first.axes, TRACE.better) or found
        blocked = missed and constraint.space.objective(starts[-1:])[0][0] == -np.inf
        if knot.cornered or blocked or (self._thorough and (missed or accuracy < TRACE.better)):
            return constraint.verify(hold, found)
        expected = knot.value - knot.fall * (found.quantity - knot.quantity)
        if found.value < expected - TRACE.near and knot.fall * self._unit < TRACE.gentle:
            # A gentle profile seldom drops all at once, but learnt axes can stall a solve.
            found = (
                constraint.solve(hold, found.point[None], self._first.axes, TRACE.better) or found
            )
            if found.value < cutoff + TRACE.near and knot is not self._first:
                return (constraint.verify if self._thorough else constraint.refreshed)(hold, found)
        if abs(found.value - cutoff) < TRACE.near or missed:
            found = constraint.solve(hold, found.point[None], found.axes, 30 * accuracy) or found
        return found

    def _plan(
        self, knot: Knot, wanted: float, longest: float, outside: Knot | None
    ) -> tuple[Hold, Array, float] | None:
        """The next hold, points to start from, and the step's length in scales."""
        constraint = self._constraint
        scales, logarithmic = constraint.scales, constraint.space.logarithmic
        normal = constraint.normal(knot.point)
        if not (rate := np.linalg.norm(normal * scales)) > 0:
            return None
        direction = normal * scales**2 / rate
        one_log = 1 / np.abs(direction[logarithmic]).max(initial=1e-300)
        length = np.sign(wanted) * min(abs(wanted) / rate, longest, TRACE.log_step * one_log)
        # The quantity may turn round within the step, or pass the far side of the bracket.
        lengths = length * 0.7 ** np.arange(40)
        reached = constraint.values(knot.point + np.outer(lengths, direction))
        gains = np.sign(wanted) * (reached - knot.quantity)
        most = abs(wanted) * (1.1 if outside else TRACE.growth)
        gains[gains > np.minimum(most, TRACE.bend * np.abs(lengths) * rate)] = np.nan
        if not (gains > 0).any():
            return None
        length, target = lengths[best := np.nanargmax(gains)], reached[best]
        plain = knot.point + length * direction
        new_rate = max(
            abs(constraint.normal(plain) @ direction), gains[best] / abs(length) / TRACE.bend
        )
        usual = self._reach(knot) / rate
        if knot.fall > 0:
            usual = min(usual, 1 / (knot.fall * rate))
        spread = new_rate * min(max(abs(length), usual), one_log)
        multiplier = float(np.clip(knot.fall * rate / new_rate, 0, 10 / spread))

        tangent = knot.axes @ (normal @ knot.axes)
        tangent *= length * rate / (normal @ tangent)
        if stride(tangent, logarithmic) < 1:
            free = ~constraint.support
            tangent[free] *= stride(tangent * free, logarithmic)
        starts = [knot.point + tangent, plain]
        earlier = [k for k in (self._first, *self.knots) if k.quantity < knot.quantity]
        if outside is None and earlier:
            # Far along a straight valley, the last two knots show the way better than any axes.
            secant = knot.point - max(earlier, key=lambda k: k.quantity).point
            if normal @ secant > 0:
                starts.insert(0, knot.point + secant * length * rate / (normal @ secant))
        return Hold(target, float(TRACE.width * spread), multiplier), np.array(starts), abs(length)

    def _first_length(self) -> float:
        """Two standard errors, in scales."""
        normal = self._constraint.normal(self._first.point)
        return float(2 * self._unit / (np.linalg.norm(normal * self._constraint.scales) + 1e-300))

    def _reach(self, knot: Knot) -> float:
        """How much the quantity changes at a knot over a step as long as a standard error."""
        rate = np.linalg.norm(self._constraint.normal(knot.point) * self._constraint.scales)
        return float(rate * self._first_length() / 2)

    def _way(self, knot: Knot) -> float:
        return min(abs(knot.quantity - self._first.quantity) + self._unit, 1e3 * self._reach(knot))

    def _bracket(self, cutoff: float) -> tuple[Knot, Knot | None]:
        """The furthest knot above the cut-off, and the next one beyond it."""
        above = [knot for knot in self.knots if knot.value >= cutoff]
        inside = max([self._first, *above], key=lambda knot: knot.quantity)
        beyond = [knot for knot in self.knots if knot.quantity > inside.quantity]
        return inside, min(beyond, key=lambda knot: knot.quantity, default=None)

    def _depth(self, value: float, cutoff: float) -> float:
        """How far the signed root of the drop is from the cut-off's."""
        return np.sqrt(2 * (self._peak - cutoff)) - np.sqrt(2 * max(self._peak - value, 0))

    def _newton_step(self, knot: Knot, cutoff: float) -> float:
        root = np.sqrt(2 * max(self._peak - knot.value, 0))
        if not (knot.fall > 0 and root > 0):
            return np.inf
        return self._depth(knot.value, cutoff) * root / knot.fall

    def _levelled_off(self, cutoff: float) -> float | None:
        """The end of the quantity's range, if the profile is above the cut-off all the way."""
        if len(self.knots) < 3:
            return None
        early, late, last = sorted(self.knots, key=lambda knot: knot.quantity)[-3:]
        if abs(last.value - late.value) > TRACE.level * (last.value - cutoff):
            return None
        start = self._first.quantity
        if np.isfinite(self._edge):
            arrived = self._edge - last.quantity < (self._edge - start) / TRACE.far
            return self._edge if arrived else None
        step = last.quantity - late.quantity
        if step < late.quantity - early.quantity:
            return last.quantity if step < (last.quantity - start) / TRACE.far**2 else None
        # A profile that is level to the last digits need not be followed so far.
        flat = abs(last.value - early.value) < TRACE.better
        far = np.sqrt(TRACE.far) if flat else TRACE.far
        return np.inf if last.quantity - start > far * self._unit else None
