"""A change of coordinates in which each latent follows its conditional mean and spread.

No linear map straightens a funnel, or the curved ridge of a non-centred effect with much data.
Here a latent is `mean(θ) + spread(θ) * z`, as in Kleppe (2019), JCGS 28, 493-507, so neither
appears however the model is written. Kleppe derives the two functions from the model's code. Here
they are fitted: a latent is pulled by two Gaussians, its own prior and everything else, whose
precisions are powers of the scales and whose centres are linear, up to such a power.

The map only affects efficiency. Its Jacobian is exact, so the draws are right whatever the fit.
"""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from pointpost.numerics.objective import Array

type Indices = NDArray[np.intp]

# Latents are sorted into kinds by the scales that move them. Each kind costs four exponentials.
MAX_KINDS = 64


@dataclass(frozen=True)
class Pulls:
    """The latents' modes (k, n) at k outer points, and the two pulls on them there (2, k, n)."""

    modes: Array
    precisions: Array
    slopes: Array


@dataclass(frozen=True)
class Recentring:
    """With p outer coordinates first, θ = centre[:p] + δ and δ = axes @ z[:p].

    For a latent of a given kind, let E = exp(powers[:, kind] @ δ). Its relative precision is
    Q = shares · E[:2], its spread `spreads / √Q`, and its mean E[2:] · (lines @ (1, δ)) / Q.
    """

    centre: Array
    axes: Array  # (p, p)
    powers: Array  # (4, kinds, p)
    shares: Array  # (2, n)
    lines: Array  # (2, 1 + p, n)
    spreads: Array  # (n,)
    kinds: Indices  # (n,)

    @classmethod
    def fit(
        cls, point: Array, axes: Array, steps: Array, pulls: Pulls, logarithmic: np.ndarray
    ) -> "Recentring | None":
        """`pulls` are read at `point`, then a step up each coordinate, then a step down each."""
        size = len(point)
        up, down = slice(1, 1 + size), slice(1 + size, None)
        moves = np.concatenate([np.zeros((1, size)), np.diag(steps), -np.diag(steps)])
        totals = pulls.precisions.sum(axis=0)
        precisions = np.maximum(pulls.precisions, 1e-6 * totals)
        rates = np.log(precisions[:, up] / precisions[:, down]) / (2 * steps[:, None])
        if not np.isfinite(rates).all() or not np.isfinite(pulls.slopes).all():
            return None
        # Any other coordinate is the log of a scale only if it acts exactly as one.
        is_scale = logarithmic[:, None] | (np.abs(np.abs(rates) - 2) < 0.02)
        signs = np.sign(rates) * (is_scale & (np.abs(rates) > 0.7))
        patterns, kinds = np.unique(signs.reshape(2 * size, -1), axis=1, return_inverse=True)
        if patterns.shape[1] > MAX_KINDS:
            return None

        total = precisions[:, 0].sum(axis=0)
        powers = np.zeros((4, patterns.shape[1], size))
        lines = np.empty((2, 1 + size, len(kinds)))
        for kind, part in np.ndindex(patterns.shape[1], 2):
            members = kinds == kind
            rate = np.median((rates * (signs != 0))[part][:, members], axis=1).round()
            modelled = np.exp(moves @ rate)[:, None] * precisions[part, 0, members]
            drawn = modelled * pulls.modes[:, members] + pulls.slopes[part][:, members]
            drawn /= total[members]
            # The data's centre for a non-centred effect shrinks as its scale grows, which halves
            # the power. Take whichever power leaves the centre steadier.
            changes = [
                drawn[up] / growth - drawn[down] * growth
                for growth in np.exp([rate * steps, rate * steps / 2])[..., None]
            ]
            halved = changes[1] ** 2 @ total[members] < changes[0] ** 2 @ total[members]
            powers[part, kind], powers[2 + part, kind] = rate, np.where(halved, rate / 2, rate)
            change = np.where(halved[:, None], changes[1], changes[0])
            lines[part][:, members] = np.vstack([drawn[0], change / (2 * steps[:, None])])
        centre = np.concatenate([point, pulls.modes[0]])
        return cls(centre, axes, powers, precisions[:, 0] / total, lines, total**-0.5, kinds)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The last arguments of `place` and `carry_back`."""
        return tuple(map(np.ascontiguousarray, vars(self).values()))

    def restore(self, whitened: Array) -> Array:
        points, arrays = np.empty(whitened.shape), self.arrays
        work = np.empty((WORK_ROWS, len(self.kinds)))
        for z, point in zip(np.ascontiguousarray(whitened), points, strict=True):
            place(z, point, work, *arrays)
        return points

    def pull_back(self, whitened: Array, gradient: Array) -> Array:
        """A gradient in x as a gradient at one z, with that of the log Jacobian added."""
        result, work = gradient.copy(), np.empty((WORK_ROWS, len(self.kinds)))
        _, growths = place(whitened, np.empty(len(result)), work, *self.arrays)
        carry_back(whitened, result, work, growths, *self.arrays)
        return result


# The work array's rows: the two lines' values, the mean, and one over the root of Q.
WORK_ROWS = 4
_compiled = numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})


@_compiled
def place(
    z: Array,
    point: Array,
    work: Array,
    centre: Array,
    axes: Array,
    powers: Array,
    shares: Array,
    lines: Array,
    spreads: Array,
    kinds: Indices,
) -> tuple[float, Array]:
    """Fill in `point` and `work`. Return the log Jacobian, less a constant, and each kind's E."""
    size, count = len(axes), len(kinds)
    growths = np.zeros((4, powers.shape[1]))
    for part in range(2):
        for i in range(count):
            work[part, i] = lines[part, 0, i]
    for j in range(size):
        move = 0.0
        for k in range(size):
            move += axes[j, k] * z[k]
        point[j] = centre[j] + move
        for part in range(2):
            for i in range(count):
                work[part, i] += lines[part, 1 + j, i] * move
        for row in range(4):
            for kind in range(powers.shape[1]):
                growths[row, kind] += powers[row, kind, j] * move
    for row in range(4):
        for kind in range(powers.shape[1]):
            growths[row, kind] = np.exp(growths[row, kind])
    for i in range(count):
        kind = kinds[i]
        work[2, i] = work[0, i] * growths[2, kind] + work[1, i] * growths[3, kind]
        work[3, i] = shares[0, i] * growths[0, kind] + shares[1, i] * growths[1, kind]
    for i in range(count):
        root = 1 / np.sqrt(work[3, i])
        work[2, i] *= root * root
        work[3, i] = root
        point[size + i] = work[2, i] + spreads[i] * root * z[size + i]
    # One logarithm for many latents.
    log_jacobian, product = 0.0, 1.0
    for i in range(count):
        product *= work[3, i]
        if not 1e-100 < product < 1e100:
            log_jacobian, product = log_jacobian + np.log(product), 1.0
    return log_jacobian + np.log(product), growths


@_compiled
def carry_back(
    z: Array,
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
) -> None:
    """Turn `gradient` into the gradient in z, after `place`. It overwrites `work`."""
    size, count = len(axes), len(kinds)
    by_growth = np.zeros(growths.shape)
    for i in range(count):
        kind, slope, root = kinds[i], gradient[size + i], work[3, i]
        spread, inverse = spreads[i] * root, root * root
        by_precision = -(slope * (work[2, i] + spread * z[size + i] / 2) + 0.5) * inverse
        for part in range(2):
            by_growth[part, kind] += by_precision * shares[part, i]
            by_growth[2 + part, kind] += slope * inverse * work[part, i]
            work[part, i] = slope * inverse * growths[2 + part, kind]
        gradient[size + i] = slope * spread
    by_move = np.empty(size)
    for j in range(size):
        total = gradient[j]
        for part in range(2):
            for i in range(count):
                total += work[part, i] * lines[part, 1 + j, i]
        for row in range(4):
            for kind in range(powers.shape[1]):
                total += by_growth[row, kind] * growths[row, kind] * powers[row, kind, j]
        by_move[j] = total
    for k in range(size):
        total = 0.0
        for j in range(size):
            total += axes[j, k] * by_move[j]
        gradient[k] = total
