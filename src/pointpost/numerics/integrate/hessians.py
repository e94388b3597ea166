"""Two ways to measure the sparse Hessian of the latents from a few evaluations.

Both give the precision (minus the Hessian) on a pattern, and the gradient of tr(S · Hessian) for
a fixed symmetric S, which is what the derivative of a log determinant needs. Steps are in units
of each latent's `scales`. On a Gaussian density differences are exact, so steps are long.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from pointpost.numerics.integrate.joint import Indices, Joint
from pointpost.numerics.objective import Array
from pointpost.numerics.patterns import colour, incidence

# Each balances truncation against rounding for its order of difference.
SLOPE_STEP = 1e-4
BEND_STEP = 0.02
TERM_STEP = 4e-2
# A latent is stiff when its variance is this many times its variance given all the others.
STIFF = 100.0


class ByGradients:
    """Differences of the gradient, moving at once all latents that share no neighbour.

    Latents with very many neighbours move alone, and symmetry gives their rows.
    """

    def __init__(self, rows: Indices, columns: Indices, size: int) -> None:
        degrees = np.bincount(np.concatenate([rows, columns]), minlength=size) - 1
        busiest = np.argsort(-degrees, kind="stable")
        ranks = np.arange(size)
        hubs = busiest[: np.argmin(ranks + np.maximum(degrees[busiest] - ranks, 1))]
        is_hub = np.isin(ranks, hubs)
        plain = ~is_hub[rows] & ~is_hub[columns]
        half = incidence(rows[plain], columns[plain], (size, size))
        colours = colour(half + half.T)
        colours[hubs] = colours.max() + 1 + np.arange(len(hubs))
        self.count = int(colours.max()) + 1
        self.evaluations = 2 * self.count
        self._colours = colours
        self._moved = np.where(is_hub[rows], rows, columns)
        self._read = np.where(is_hub[rows], columns, rows)

    def measure(
        self, joint: Joint, outer: Array, latents: Array, scales: Array, gaussian: bool
    ) -> tuple[Array, Array, Array]:
        """The density (k,), its slope in the latents (k, n) and the precision (k, entries)."""
        steps = _representable(latents, scales * (1.0 if gaussian else SLOPE_STEP))
        moves = self._moves(steps)
        sets = [np.zeros_like(moves[:, :1]), moves] + ([] if gaussian else [-moves])
        values, gradients = joint(outer, latents[:, None] + np.concatenate(sets, axis=1))
        slopes = gradients[..., joint.latent]
        ahead = slopes[:, 1 : self.count + 1]
        falls = slopes[:, :1] - ahead if gaussian else (slopes[:, self.count + 1 :] - ahead) / 2
        precision = falls[:, self._colours[self._moved], self._read] / steps[:, self._moved]
        return values[:, 0], slopes[:, 0], precision

    def trace_gradient(
        self, joint: Joint, outer: Array, latents: Array, scales: Array, gaussian: bool, by: Array
    ) -> Array:
        partners = np.zeros((len(latents), self.count, latents.shape[1]))
        partners[:, self._colours[self._moved], self._read] = (
            np.where(self._moved == self._read, 1, 2) * by / scales[:, self._moved]
        )
        moves = self._moves(scales)
        stretch = _stretch(joint, outer, latents, scales, gaussian, partners)
        return bend_gradient(joint, outer, latents, scales, gaussian, moves, partners, stretch)

    def _moves(self, steps: Array) -> Array:
        return (self._colours == np.arange(self.count)[:, None]) * steps[:, None]


class ByTerms:
    """Second differences of each term, moving at once all latents that share no term.

    Crossed effects need only as many colours as there are grouping factors.
    """

    def __init__(
        self, touches: sparse.csr_array, colours: Indices, rows: Indices, columns: Indices
    ) -> None:
        terms, size = touches.shape
        count = int(colours.max()) + 1
        members = np.full((count, terms), -1)
        links = touches.tocoo()
        members[colours[links.col], links.row] = links.col
        keys = np.maximum(rows, columns) * size + np.minimum(rows, columns)
        order = np.argsort(keys)
        self._pairs = list(combinations_with_replacement(range(count), 2))
        self._entry_of_term = []
        for a, b in self._pairs:
            low, high = np.minimum(members[a], members[b]), np.maximum(members[a], members[b])
            found = order[np.searchsorted(keys[order], high * size + low)]
            self._entry_of_term.append(np.where(low >= 0, found, -1))
        self._directions = np.array([(colours == a) | (colours == b) for a, b in self._pairs])
        # Row i turns the second differences along the directions into pair i's mixed one.
        self._unmix = np.eye(len(self._pairs))
        for index, (a, b) in enumerate(self._pairs):
            if a != b:
                alone = [self._pairs.index((a, a)), self._pairs.index((b, b))]
                self._unmix[index, [index, *alone]] = 0.5, -0.5, -0.5
        self._rows, self._columns = rows, columns
        self.evaluations = 4 * len(self._pairs)

    def measure(
        self, joint: Joint, outer: Array, latents: Array, scales: Array, gaussian: bool
    ) -> tuple[Array, Array, Array]:
        points, areas, stencil = self._stencil(latents, scales, gaussian)
        values, gradients, centre = joint.evaluate(outer, latents[:, None])
        bends = stencil @ (joint.terms(outer, points) - centre)
        hessian = sum(
            joint.sum_terms(bends[:, pair], entries, len(self._rows))
            for pair, entries in enumerate(self._entry_of_term)
        )
        return values[:, 0], gradients[:, 0, joint.latent], -hessian / areas

    def trace_gradient(
        self, joint: Joint, outer: Array, latents: Array, scales: Array, gaussian: bool, by: Array
    ) -> Array:
        """The trace is a weighted sum of the terms on the stencil, so its gradient is too."""
        points, areas, stencil = self._stencil(latents, scales, gaussian)
        shares = np.zeros((len(by), by.shape[1] + 1))
        shares[:, :-1] = np.where(self._rows == self._columns, 1, 2) * by / areas
        shares = np.take(shares, self._entry_of_term, axis=1) * joint.weights
        # Means, not sums, so that the priors, which take no weights, cancel.
        around = joint(outer, points, (points.shape[1] * stencil.T) @ shares)[1].mean(axis=1)
        centre = joint(outer, latents[:, None], stencil.sum(axis=1) @ shares)[1][:, 0]
        return around - centre

    def _stencil(self, latents: Array, scales: Array, gaussian: bool) -> tuple[Array, Array, Array]:
        steps = _representable(latents, scales * (1.0 if gaussian else TERM_STEP))
        rule = {1: 1, -1: 1} if gaussian else {1: 4 / 3, -1: 4 / 3, 2: -1 / 12, -2: -1 / 12}
        moves = np.concatenate([reach * self._directions for reach in rule])
        stencil = np.hstack([weight * self._unmix for weight in rule.values()])
        areas = steps[:, self._rows] * steps[:, self._columns]
        return latents[:, None] + moves * steps[:, None], areas, stencil


def bend_gradient(
    joint: Joint,
    outer: Array,
    latents: Array,
    scales: Array,
    gaussian: bool,
    directions: Array,
    partners: Array | None = None,
    stretch: Array | float = 1.0,
) -> Array:
    """The full gradient of Σ dᵀ · Hessian · p over directions and partners (k, m, n).

    Without partners, each direction is its own. `stretch` (k, 1) lengthens the steps.
    """
    # Truncation errors add up over the latents, and standard errors shrink as their root.
    step = 1.0 if gaussian else BEND_STEP / latents.shape[1] ** 0.25
    steps = np.reshape(step * stretch, (-1, 1, 1))
    here, moves = latents[:, None], steps * directions
    if partners is None:
        points = np.concatenate([here, here + moves, here - moves], axis=1)
        gradients = joint(outer, points)[1]
        return (gradients[:, 1:] - gradients[:, :1]).sum(axis=1) / steps[:, 0] ** 2
    lengths = lengths_of(partners, scales[:, None])
    sideways = steps * partners / lengths
    corners = [moves + sideways, -moves - sideways, moves - sideways, sideways - moves]
    gradients = joint(outer, here + np.concatenate(corners, axis=1))[1]
    a, b, c, d = np.split(gradients, 4, axis=1)
    return (lengths * ((a - c) + (b - d))).sum(axis=1) / (4 * steps[:, 0] ** 2)


def _stretch(
    joint: Joint, outer: Array, latents: Array, scales: Array, gaussian: bool, partners: Array
) -> Array | float:
    """How much longer the steps may be where a stiff prior, not the data, sets the scales.

    The trace of a random walk with tiny steps is a small difference of large numbers, which
    short steps would drown in rounding.
    """
    if lengths_of(partners, scales[:, None]).max() < STIFF:
        return 1.0
    if gaussian:
        return lengths_of(np.maximum(np.abs(latents), scales), scales)
    reaches = np.array([0.0, 1.0, -2.0])[:, None] * np.sin(np.arange(1.0, latents.shape[1] + 1))
    slopes = joint(outer, latents[:, None] + reaches * scales[:, None])[1][..., joint.latent]
    bends = lengths_of(2 * slopes[:, 1] + slopes[:, 2] - 3 * slopes[:, 0], 1 / scales)
    # Bends shrink as the cube of the scale, and the truncation error as its fifth power.
    return np.clip(bends ** (-1 / 2), 1.0, 1e5)


def lengths_of(moves: Array, scales: Array) -> Array:
    """The longest entry of each move, in scales. Never zero, so that it can divide."""
    return np.maximum(np.abs(moves / scales).max(axis=-1, keepdims=True), 1e-100)


def _representable(latents: Array, steps: Array) -> Array:
    """Steps that survive being added, which matters when a centred effect's scale is tiny."""
    sizes = np.abs(latents)
    return (sizes + np.maximum(steps, 1e-14 * sizes)) - sizes
