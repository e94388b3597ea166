"""The variances of functions of the latents, given the outer point, by the delta method."""

from functools import cached_property

import numpy as np
from scipy import sparse

from pointpost.numerics.integrate.marginal import Marginal
from pointpost.numerics.integrate.sparsity import probe
from pointpost.numerics.objective import Array, Quantities
from pointpost.numerics.optimise.ranges import ranges
from pointpost.numerics.optimise.space import scatter
from pointpost.numerics.patterns import colour

# Central differences, as a share of each latent's conditional sd.
_STEP = 1e-3
# A function of more latents than this is differenced in every latent, one at a time.
_MOST_NARROW = 16
# With no more latents than this, that is quicker than finding which of them each function reads.
_FEW_LATENTS = 100
# The numbers in one batch, and the most in the slopes of those wide functions.
_BATCH, MOST_SLOPES = 2_000_000, 50_000_000
# Functions times entries of the Cholesky factor, where each needs its own triangular solve.
MOST_SOLVING = 20_000_000_000


class LatentFunctions:
    """`quantities` takes full vectors. Past the limits above, a variance is NaN."""

    def __init__(self, marginal: Marginal, outer: Array, quantities: Quantities) -> None:
        self._structure, modes = marginal.structure, marginal.find_modes(outer[None])
        self._mode, self._scales, self._factors = modes.latents[0], modes.scales[0], modes.factors
        self._at = lambda latents: quantities(marginal.joint.assemble(outer[None], latents[None]))
        self._values = self._at(modes.latents)[0]

    def root(self, rows: np.ndarray) -> Array:
        """A matrix whose product with its transpose is the covariance of these functions."""
        slopes = self._slopes[rows].toarray()
        return self._structure.cholesky.whiten(self._factors, slopes[None])[0]

    def variances(self) -> Array:
        """Where all the latents of a function are linked, the inverse on the pattern is enough."""
        structure, slopes, size = self._structure, self._slopes, self._structure.size
        variances, unsolved = np.full(len(self._values), np.nan), np.ones(len(self._values), bool)
        if size > _FEW_LATENTS:
            widths = np.diff(slopes.indptr)
            narrow = slopes[rows := np.flatnonzero(widths <= _MOST_NARROW)]
            used = (narrow != 0).astype(float)
            inverse = structure.cholesky.selected_inverse(self._factors)[0]
            counts = np.where(structure.rows == structure.columns, 1, 2)
            variances[rows], linked = (
                ((part @ self._on_pattern(counts * entries)) * part).sum(axis=1)
                for part, entries in ((narrow, inverse), (used, 1.0))
            )
            unsolved[rows] = linked < used.sum(axis=1) ** 2
        rows = np.flatnonzero(unsolved)
        variances[rows] = np.nan
        if len(rows) * structure.cholesky.entries <= MOST_SOLVING:
            for part in np.array_split(rows, 1 + len(rows) * size // _BATCH):
                variances[part] = np.sum(self.root(part) ** 2, axis=1)
        return variances

    def edges(self, logarithmic: np.ndarray) -> Array:
        """The least and the greatest value of each function. A linear one has neither."""
        axes = self._scales[:, None] * scatter(2 * len(self._scales)).reshape(-1, 2)
        up, down = np.split(self._at(self._mode + np.concatenate([axes.T, -axes.T])), 2)
        bends = np.abs(up + down - 2 * self._values) > 1e-6 * np.abs(up - down) + 1e-12 * np.abs(up)
        whole = np.outer([-np.inf, np.inf], np.ones(len(self._values)))
        if not bends.any():
            return whole
        return np.where(bends.any(axis=0), ranges(self._at, self._mode, axes, logarithmic), whole)

    def _on_pattern(self, entries: Array) -> sparse.csr_array:
        structure = self._structure
        places, shape = (structure.rows, structure.columns), (structure.size, structure.size)
        return sparse.csr_array((entries, places), shape=shape)

    @cached_property
    def _slopes(self) -> sparse.csr_array:
        """Latents that share no narrow function are moved together."""
        size, count, steps = len(self._mode), len(self._values), _STEP * self._scales
        slopes, wide = sparse.csr_array((count, size)), np.ones(count, bool)
        if size > _FEW_LATENTS:
            moved = self._mode + self._scales * scatter(size)
            pattern, wide = probe(self._at, self._mode[None], moved[None], _MOST_NARROW)
            colours, (rows, columns) = colour(pattern), pattern.nonzero()
            changes = self._changes(colours, np.ones(count, bool))[colours[columns], rows]
            slopes = sparse.csr_array((changes / steps[columns], (rows, columns)), (count, size))
        if not wide.any():
            return slopes
        dense = np.full((wide.sum(), 1), np.nan)
        if wide.sum() * size <= MOST_SLOPES:
            dense = self._changes(np.arange(size), wide).T / steps
        found = sparse.coo_array(dense)
        places = np.flatnonzero(wide)[found.row], found.col
        return slopes + sparse.csr_array((found.data, places), (count, size))

    def _changes(self, groups: np.ndarray, kept: np.ndarray) -> Array:
        """Half the central difference of the `kept` functions, as each group of latents moves."""
        count, numbers = groups.max() + 1, len(self._mode) + len(self._values)
        changes = []
        for part in np.array_split(np.arange(count), min(count, 1 + count * numbers // _BATCH)):
            moves = (groups == part[:, None]) * _STEP * self._scales
            up, down = np.split(self._at(self._mode + np.concatenate([moves, -moves])), 2)
            changes.append((up - down)[:, kept] / 2)
        return np.concatenate(changes)
