"""Coordinates for NUTS in which the latents are standard normal, however the model is written.

Given the parameters, the latents are measured from the mode of a Gaussian approximation, in units
of its sparse Cholesky factor. A Gaussian cell enters it as it is. Any other enters as its quadratic
at the posterior's mode, in its predictors, which still follow the parameters. The map is exact.

Where every cell is Gaussian, so are the latents. NUTS then sees the parameters' marginal density
alone, and the latents are drawn afterwards.
"""

from zlib import crc32

import numpy as np

from pointpost.density.native import slots as s
from pointpost.density.native.evaluation import Callback
from pointpost.density.predictors.integral import NativeMarginal
from pointpost.numerics import cost
from pointpost.numerics.integrate.joint import Indices
from pointpost.numerics.objective import Array
from pointpost.numerics.reparameterise.correlations import of_correlations, to_factor
from pointpost.numerics.reparameterise.skew import fit_skews, skewed
from pointpost.numerics.reparameterise.whitening import Whitening


class Standardised:
    """`point` and `axes` describe the parameters' marginal posterior, with the covariances of
    `rows` as sds and correlations.
    """

    def __init__(self, marginal: NativeMarginal, point: Array, axes: Array, rows: Indices) -> None:
        self._density = density = marginal.density
        self._form = form = density.form
        self.seconds = density.cost + cost.native_integral(*form.work, 0, True)
        to_factor(natural := point.copy(), rows)
        mode = marginal.complete(natural[None])[0, form.parameters :].copy()
        self._arrays: dict[int, np.ndarray] = {
            s.START: mode,
            s.STANDARD: np.zeros(form.size),
            s.BASE: density.base.copy(),
        }
        skews = fit_skews(of_correlations(marginal.rough() or marginal, rows), point, axes)
        self._arrays |= {s.SKEWS: skews, s.CORRELATED: rows}
        self._approximate(natural)
        self._table = density.table(s.STANDARDISED)
        self._table[s.COEFFICIENTS] = len(density.base)
        count = 0 if form.gaussian else form.size
        self._whitening = Whitening(
            np.append(point, np.zeros(count)),
            np.append(0 * point, np.ones(count)),
            np.vstack([axes, np.zeros((count, len(point)))]),
        )
        self.centre = self._whitening.centre

    def restore(self, whitened: Array) -> Array:
        """Flat vectors."""
        form, (outer, inner) = self._form, np.hsplit(whitened, [self._form.parameters])
        points = self._whitening.restore(np.hstack([skewed(outer, self._arrays[s.SKEWS]), inner]))
        for point in points:
            to_factor(point, self._arrays[s.CORRELATED])
        if form.gaussian:
            # The sampler's own draws seed these, so that its seed fixes them too.
            rng = np.random.default_rng(crc32(whitened.tobytes()))
            points = np.hstack([points, rng.normal(size=(len(points), form.size))])
        latents = np.full((len(points), form.size), np.nan)
        table = self._table.copy()
        table[s.JOB] = s.PLACED
        self._density.run(table, points, self._arrays | {s.FOUND_LATENTS: latents})
        points[:, form.parameters :] = latents
        return points

    def callback(self) -> Callback:
        table = self._density.table(s.INTEGRAL) if self._form.gaussian else self._table
        return self._density.job_callback(table, self._whitening, self._arrays)

    def _approximate(self, point: Array) -> None:
        """Take each cell's quadratic at the mode, less any upward curvature."""
        table, base = self._density.table(s.MODES), self._arrays[s.BASE]
        memory = np.zeros(table[s.MEMORY_SIZE])
        self._density.run(table, point[None], self._arrays | {s.MEMORY: memory})
        for cells, row in zip(self._form.sets, self._form.cell_table, strict=True):
            count, size = cells.count, cells.size
            weights = base[cells.weights : cells.weights + count, None]
            predictors, firsts, seconds = (
                memory[row[slot] :][: width * count].reshape(width, count).T
                for slot, width in (
                    (s.PREDICTED_AT, size),
                    (s.FIRST_AT, size),
                    (s.SECOND_AT, size**2),
                )
            )
            strengths, turns = np.linalg.eigh(np.nan_to_num(seconds).reshape(count, size, size))
            seconds = turns * np.minimum(strengths, 0)[:, None] @ turns.mT
            at_zero = firsts - np.matvec(seconds, predictors)
            both = np.hstack([at_zero, seconds.reshape(count, size**2)]) / np.where(
                weights, weights, 1
            )
            base[cells.approximation :][: both.size] = both.T.ravel()
