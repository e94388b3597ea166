"""Find which outputs of a black box depend on which inputs, from few evaluations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pointpost.numerics.integrate.joint import Indices, Mask
from pointpost.numerics.objective import Array
from pointpost.numerics.patterns import colour, incidence

MAX_LINKS = 20_000_000


def probe(
    function: Callable[[Array], Array], bases: Array, moved: Array, max_width: int
) -> tuple[sparse.csr_array, Mask]:
    """The pattern (outputs, inputs), and the wide outputs, whose rows are left empty.

    `function` maps inputs (k, n) to outputs (k, m). An output depends on a set of inputs if it
    changes when they go from `bases` to `moved`, in any of the k rows. The sets are halved until
    they are single inputs, and sets that share no output are tried together.
    """
    reference = function(bases)
    unknown = np.isnan(reference)
    outputs, inputs = reference.shape[1], bases.shape[1]
    rows, sets = np.arange(outputs), np.zeros(outputs, dtype=np.intp)
    wide = np.zeros(outputs, dtype=bool)
    for shift in reversed(range(max(1, (inputs - 1).bit_length()))):
        if not len(rows):
            break
        halves = np.arange(inputs) >> shift
        colours = colour(incidence(rows, sets, (outputs, halves[-1] // 2 + 1)))
        trials = 2 * colours[halves // 2] + halves % 2
        changed = np.zeros((2 * colours.max() + 2, outputs), dtype=bool)
        for trial in np.flatnonzero(np.bincount(trials)):
            found = function(np.where(trials == trial, moved, bases))
            changed[trial] = ((found != reference) & ~(unknown & np.isnan(found))).any(axis=0)
        first = 2 * colours[sets]
        hit = np.flatnonzero(np.stack([changed[first, rows], changed[first + 1, rows]], axis=1))
        rows, sets = rows[hit // 2], 2 * sets[hit // 2] + hit % 2
        limit = max_width if len(rows) < MAX_LINKS else MAX_LINKS // outputs
        wide |= np.bincount(rows, minlength=outputs) > limit
        narrow = ~wide[rows] & (sets <= halves[-1])
        rows, sets = rows[narrow], sets[narrow]
    return incidence(rows, sets, (outputs, inputs)), wide


@dataclass(frozen=True)
class Blocks:
    """Sets of latents that share no term, and so are independent given the outer point."""

    of_latent: Indices
    of_term: Indices  # -1 for a term that no latent moves
    position: Indices  # of each latent in its block
    sizes: Indices

    @classmethod
    def find(cls, touches: sparse.csr_array, wide: Mask, order: Indices) -> Blocks:
        """Blocks from the pattern (terms, latents), with their members placed in `order`."""
        terms, latents = touches.shape
        widths = np.diff(touches.indptr)
        leaders = touches.indices[touches.indptr[:-1][widths > 0]]
        of_latent = np.zeros(latents, dtype=np.intp)
        if not wide.any():
            links = incidence(leaders.repeat(widths[widths > 0]), touches.indices, (latents,) * 2)
            of_latent[:] = connected_components(links, directed=False)[1]
        of_term = np.where(wide, 0, np.full(terms, -1))
        of_term[widths > 0] = of_latent[leaders]
        sizes = np.bincount(of_latent)
        position = np.empty(latents, dtype=np.intp)
        grouped = order[np.argsort(of_latent[order], kind="stable")]
        position[grouped] = np.arange(latents) - np.repeat(sizes.cumsum() - sizes, sizes)
        return cls(of_latent, of_term, position, sizes)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def largest(self) -> int:
        return int(self.sizes.max())

    def any(self, flags: Mask) -> Mask:
        """Whether any member of each block is flagged: (k, latents) to (k, blocks)."""
        found = np.zeros((len(flags), self.count), dtype=bool)
        points, latents = np.nonzero(flags)
        found[points, self.of_latent[latents]] = True
        return found
