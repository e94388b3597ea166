"""A change of coordinates in which each latent follows its conditional mean and spread.

No linear map straightens a funnel, or the curved ridge of a non-centred effect with much data.
Here a latent is `mean(θ) + spread(θ) * z`, as in Kleppe (2019), JCGS 28, 493-507, so neither
appears however the model is written. Kleppe derives the two functions from the model's code. Here
they are fitted: a latent is pulled by two Gaussians, its own prior and everything else, whose
precisions are powers of the scales and whose centres are linear, up to such a power. In a nested
model or a time series, the mean also follows one earlier latent, its parent.

The map only affects efficiency. Its Jacobian is exact, so the draws are right whatever the fit.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from pointpost.numerics.integrate.joint import Indices, Mask
from pointpost.numerics.integrate.pulls import Pulls
from pointpost.numerics.jit import cached_loop
from pointpost.numerics.objective import Array

# Latents are sorted into kinds by the scales that move them. Each kind costs five exponentials.
MAX_KINDS = 64
# The work array's rows: the three lines' values, the mean, and one over the root of Q.
WORK_ROWS = 5
# For each kind: the five E, and then their adjoints.
GROWTH_ROWS = 10


@dataclass(frozen=True)
class Recentring:
    """With p outer coordinates first, θ = centre[:p] + δ and δ = axes @ z[:p].

    For a latent of a given kind, let E = exp(powers[:, kind] @ δ) and L = E[2:] * (lines @ (1, δ)).
    Its relative precision is Q = shares · E[:2], its spread is `spreads / √Q`, and its mean is
    (L[0] + L[1] + L[2] * parent) / Q. In the lines, a logit moves by its logistic function, so
    that they are linear in a correlation and cannot carry it past 1.
    """

    centre: Array
    axes: Array  # (p, p)
    powers: Array  # (5, kinds, p)
    shares: Array  # (2, n)
    lines: Array  # (3, 1 + p, n)
    spreads: Array  # (n,)
    kinds: Indices  # (n,)
    parents: Indices  # (n,), positions in the whole point
    logits: Mask  # (p,)

    @classmethod
    def fit(
        cls, point: Array, axes: Array, steps: Array, pulls: Pulls, logarithmic: Mask, logits: Mask
    ) -> Recentring | None:
        """`pulls` are read at `point`, then a step up each coordinate, then a step down each."""
        size = len(point)
        moves = np.concatenate([np.zeros((1, size)), np.diag(steps), -np.diag(steps)])
        shifts = np.where(logits, expit(point + moves) - expit(point), moves)
        spans = np.diag(shifts[1 : 1 + size] - shifts[1 + size :])[:, None]

        def line_of(values: Array, power: Array) -> Array:
            """The intercept and slopes (1 + p, n) of the values, less the factor exp(power · δ)."""
            up, down = np.split((values / np.exp(moves @ power)[:, None])[1:], 2)
            return np.vstack([values[0], (up - down) / spans])

        precisions = np.maximum(pulls.precisions, 1e-6 * pulls.precisions.sum(axis=0))
        rates = _rates(precisions, steps)
        if not np.isfinite(rates).all() or not np.isfinite(pulls.slopes).all():
            return None
        # Any other coordinate is the log of a scale only if it acts exactly as one.
        is_scale = logarithmic[:, None] | (np.abs(np.abs(rates) - 2) < 0.02)
        rates *= is_scale & (np.abs(rates) > 0.7)
        patterns, kinds = np.unique(
            np.sign(rates).reshape(2 * size, -1), axis=1, return_inverse=True
        )
        if patterns.shape[1] > MAX_KINDS:
            return None

        total, links = precisions[:, 0].sum(axis=0), pulls.links.sum(axis=0)
        link_rates = np.nan_to_num(_rates(np.abs(links), steps), posinf=0, neginf=0)
        link_rates *= is_scale.any(axis=0)
        powers = np.zeros((5, patterns.shape[1], size))
        lines = np.zeros((3, 1 + size, len(kinds)))
        for kind in range(patterns.shape[1]):
            members = kinds == kind
            for part in range(2):
                powers[part, kind] = rate = np.median(rates[part][:, members], axis=1).round()
                means = np.exp(moves @ rate)[:, None] * precisions[part, 0] * pulls.modes
                means += pulls.slopes[part]
                means = means[:, members] / total[members]
                if (linked := members & (pulls.parents >= 0)).any():
                    found = np.median(link_rates[:, linked], axis=1)
                    powers[4, kind] = found.round() * (np.abs(found - found.round()) < 0.15)
                    line = line_of(links[:, members] / total[members], powers[4, kind])
                    lines[2][:, members] = line
                    link = np.exp(moves @ powers[4, kind])[:, None] * (line[0] + shifts @ line[1:])
                    owned = np.abs(pulls.links[:, 0]).argmax(axis=0)[members] == part
                    means -= owned * link * pulls.modes[:, pulls.parents[members]]
                # The data's centre for a non-centred effect shrinks as its scale grows, which
                # halves the power. Take whichever power leaves the centre steadier.
                whole, half = (
                    line_of(means, r)[1:] ** 2 @ total[members] for r in (rate, rate / 2)
                )
                powers[2 + part, kind] = np.where(half < whole, rate / 2, rate)
                lines[part][:, members] = line_of(means, powers[2 + part, kind])
        centre = np.concatenate([point, pulls.modes[0]])
        parents = np.where(pulls.parents >= 0, size + pulls.parents, 0)
        shares = precisions[:, 0] / total
        return cls(centre, axes, powers, shares, lines, total**-0.5, kinds, parents, logits)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The last arguments of `place` and `carry_back`."""
        return tuple(map(np.ascontiguousarray, vars(self).values()))

    def restore(self, whitened: Array) -> Array:
        points, rest = np.empty(whitened.shape), (*self._scratch(), *self.arrays)
        for z, point in zip(np.array(whitened, order="C"), points, strict=True):
            place(z, point, *rest)
        return points

    def whiten(self, point: Array, gradient: Array) -> tuple[Array, Array]:
        """The z of one point, and a gradient there as one in z, with the log Jacobian's added."""
        size, (work, growths) = len(self.axes), self._scratch()
        z, placed = np.zeros((2, len(point)))
        z[:size] = np.linalg.solve(self.axes, (point - self.centre)[:size])
        place(z, placed, work, growths, *self.arrays)
        follows = work[2] * growths[4, self.kinds] * work[4] ** 2
        gaps = point - placed
        z[size:] = (gaps[size:] - follows * gaps[self.parents]) / (self.spreads * work[4])
        return z, self.pull_back(z, gradient)[1]

    def pull_back(self, z: Array, gradient: Array) -> tuple[float, Array]:
        """The log Jacobian at z, and a gradient there as one in z, with the Jacobian's added."""
        point, rest = np.empty(len(z)), (*self._scratch(), *self.arrays)
        log_jacobian = place(z, point, *rest)
        carry_back(z, point, slope := gradient.copy(), *rest)
        return log_jacobian, slope

    def _scratch(self) -> tuple[Array, Array]:
        """Allocating inside the compiled loops would double the time to compile them."""
        kinds = self.powers.shape[1]
        return np.empty((WORK_ROWS, len(self.kinds))), np.empty((GROWTH_ROWS, kinds))


def _rates(values: Array, steps: Array) -> Array:
    """The slopes of the logarithm of values (..., 1 + 2p, n)."""
    up, down = np.split(values[..., 1:, :], 2, axis=-2)
    with np.errstate(all="ignore"):
        return np.log(up / down) / (2 * steps[:, None])


JIT_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_compiled = cached_loop(**JIT_OPTIONS)


@_compiled
def place(
    z: Array,
    point: Array,
    work: Array,
    growths: Array,
    centre: Array,
    axes: Array,
    powers: Array,
    shares: Array,
    lines: Array,
    spreads: Array,
    kinds: Indices,
    parents: Indices,
    logits: Mask,
) -> float:
    """Fill in `point`, `work` and `growths`. Return the log Jacobian, less a constant."""
    size, count = len(axes), len(kinds)
    for row in range(GROWTH_ROWS):
        for kind in range(powers.shape[1]):
            growths[row, kind] = 0.0
    for part in range(3):
        for i in range(count):
            work[part, i] = lines[part, 0, i]
    for j in range(size):
        move = 0.0
        for k in range(size):
            move += axes[j, k] * z[k]
        point[j] = centre[j] + move
        shift = (math.tanh(point[j] / 2) - math.tanh(centre[j] / 2)) / 2 if logits[j] else move
        for part in range(3):
            for i in range(count):
                work[part, i] += lines[part, 1 + j, i] * shift
        for row in range(5):
            for kind in range(powers.shape[1]):
                growths[row, kind] += powers[row, kind, j] * move
    for row in range(5):
        for kind in range(powers.shape[1]):
            growths[row, kind] = math.exp(growths[row, kind])
    for i in range(count):
        work[4, i] = shares[0, i] * growths[0, kinds[i]] + shares[1, i] * growths[1, kinds[i]]
    for i in range(count):
        work[4, i] = 1 / math.sqrt(work[4, i])
    for i in range(count):
        kind, root = kinds[i], work[4, i]
        drawn = work[0, i] * growths[2, kind] + work[1, i] * growths[3, kind]
        work[3, i] = (drawn + work[2, i] * growths[4, kind] * point[parents[i]]) * root * root
        point[size + i] = work[3, i] + spreads[i] * root * z[size + i]
    # One logarithm for many latents.
    log_jacobian, product = 0.0, 1.0
    for i in range(count):
        product *= work[4, i]
        if not 1e-100 < product < 1e100:
            log_jacobian, product = log_jacobian + math.log(product), 1.0
    return log_jacobian + math.log(product)


@_compiled
def carry_back(
    z: Array,
    point: Array,
    gradient: Array,
    work: Array,
    growths: Array,
    centre: Array,
    axes: Array,
    powers: Array,
    shares: Array,
    lines: Array,
    spreads: Array,
    kinds: Indices,
    parents: Indices,
    logits: Mask,
) -> None:
    """Turn `gradient` into the gradient in z, after `place`. It overwrites `work` and `point`."""
    size, count = len(axes), len(kinds)
    for i in range(count - 1, -1, -1):
        kind, slope, root = kinds[i], gradient[size + i], work[4, i]
        spread, inverse = spreads[i] * root, root * root
        by_precision = -(slope * (work[3, i] + spread * z[size + i] / 2) + 0.5) * inverse
        gradient[parents[i]] += slope * inverse * work[2, i] * growths[4, kind]
        for part in range(2):
            growths[5 + part, kind] += by_precision * shares[part, i]
        for part in range(3):
            by_line = slope * inverse * (point[parents[i]] if part == 2 else 1.0)
            growths[7 + part, kind] += by_line * work[part, i]
            work[part, i] = by_line * growths[2 + part, kind]
        gradient[size + i] = slope * spread
    for j in range(size):
        total = 0.0
        for part in range(3):
            for i in range(count):
                total += work[part, i] * lines[part, 1 + j, i]
        total = gradient[j] + total * (0.25 / math.cosh(point[j] / 2) ** 2 if logits[j] else 1.0)
        for row in range(5):
            for kind in range(powers.shape[1]):
                total += growths[5 + row, kind] * growths[row, kind] * powers[row, kind, j]
        point[j] = total
    for k in range(size):
        total = 0.0
        for j in range(size):
            total += axes[j, k] * point[j]
        gradient[k] = total
