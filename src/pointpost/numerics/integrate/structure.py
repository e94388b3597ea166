"""How a density's continuous latents hang together. Found once, and shared among fits."""

from functools import cached_property

import numpy as np
from scipy import sparse

from pointpost.numerics.integrate import Intractable
from pointpost.numerics.integrate.cholesky import Cholesky
from pointpost.numerics.integrate.hessians import ByGradients, ByTerms
from pointpost.numerics.integrate.joint import Indices, Joint, Mask
from pointpost.numerics.integrate.sparsity import Blocks, probe
from pointpost.numerics.objective import Array
from pointpost.numerics.patterns import colour

# A term that more latents than this move, such as a random walk's prior, is opened by gradients.
MAX_TERM_WIDTH = 32
# Each marginal gradient costs about four evaluations for each latent in a dense set.
MAX_DENSE = 300


class Structure:
    """The blocks, the Hessian's pattern (diagonal first), and how to measure and factor it.

    `touches` is (terms, latents). The `wide` terms have empty rows there, and may touch any.
    """

    def __init__(self, touches: sparse.csr_array, wide: Mask, pattern: sparse.csr_array) -> None:
        self.size = size = touches.shape[1]
        below = sparse.tril(pattern, k=-1, format="coo")
        self.rows = np.concatenate([np.arange(size), below.row])
        self.columns = np.concatenate([np.arange(size), below.col])
        self.touches = touches
        self._narrow = not wide.any() and np.diff(touches.indptr).max() <= MAX_TERM_WIDTH
        self.cholesky = Cholesky(self.rows, self.columns, size)
        self.blocks = Blocks.find(touches, wide, self.cholesky.order)

    @cached_property
    def colours(self) -> Indices | None:
        """Latents of one colour share no term."""
        return colour(self.touches) if self._narrow else None

    @cached_property
    def hessian(self) -> ByGradients | ByTerms:
        """The cheaper way to take it by differences."""
        by_gradients = ByGradients(self.rows, self.columns, self.size)
        if self.colours is not None:
            count = self.colours.max() + 1
            if count * (count + 1) < min(by_gradients.count, MAX_DENSE):
                return ByTerms(self.touches, self.colours, self.rows, self.columns)
        _refuse_past_limit(by_gradients.count)
        return by_gradients


class ProbedStructure(Structure):
    """The structure of a black box.

    `outer` (k, p) and `latents` (k, n) are points in general position: no effect is switched off.
    """

    def __init__(self, joint: Joint, outer: Array, latents: Array) -> None:
        self.outer, self.latents = outer, latents
        moved = latents + np.random.default_rng(0).uniform(0.05, 0.1, latents.shape)
        touches, wide = probe(
            lambda trial: joint.terms(outer, trial[:, None])[:, 0], latents, moved, MAX_TERM_WIDTH
        )
        pattern = touches.T @ touches
        if wide.any():
            pattern = pattern + self._wide_pattern(joint, wide, moved)
        super().__init__(touches, wide, pattern)

    def is_gaussian(self, joint: Joint) -> bool:
        """Whether the slope in the latents is linear in them, in whatever units they have."""
        outer, latents = self.outer[:2], self.latents[:2, None]
        direction = np.random.default_rng(1).normal(size=latents.shape)
        reaches = np.append(0, np.outer(1e3 ** np.arange(-2.0, 6), [1, -2]))[:, None]
        values, gradients = joint(outer, latents + reaches * direction)
        slopes = gradients[..., joint.latent]
        centre, ahead, behind = slopes[:, :1], slopes[:, 1::2], slopes[:, 2::2]
        sizes = np.abs(ahead) + np.abs(behind) + np.abs(centre)
        allowed = 1e-9 * sizes + 1e-10 * sizes.max(axis=-1, keepdims=True)
        straight = (np.abs(2 * ahead + behind - 3 * centre) - allowed <= 0).all(axis=-1)
        # Very far out, rounding alone can break a check such as that of a zero sum.
        excused = ~np.isfinite(values[:, 1::2] + values[:, 2::2]) & (reaches[1::2, 0] > 1e3)
        return bool((straight | excused).all())

    def _wide_pattern(self, joint: Joint, wide: Mask, moved: Array) -> sparse.csr_array:
        weights = np.tile(wide.astype(float), (len(moved), 1))

        def slopes(trial: Array) -> Array:
            return joint(self.outer, trial[:, None], weights)[1][:, 0, joint.latent]

        pattern, dense = probe(slopes, self.latents, moved, MAX_DENSE)
        _refuse_past_limit(int(dense.sum()))
        pattern = pattern + sparse.csr_array(dense[:, None]) @ sparse.csr_array([dense])
        return pattern + pattern.T


def _refuse_past_limit(dense: int) -> None:
    if dense > MAX_DENSE:
        raise Intractable(
            f"{dense:,} latent values all depend on one another, and not through linear "
            f"predictors. The limit for those is {MAX_DENSE}"
        )
