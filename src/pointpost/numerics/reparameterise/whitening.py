"""A linear change of coordinates in which a density is close to a standard normal."""

from dataclasses import dataclass

import numpy as np

from pointpost.numerics.objective import Array


@dataclass(frozen=True)
class Whitening:
    """x = centre + scales * z + axes @ z[:k], for k columns of `axes`. There may be none.

    With an `order`, `z[order]` stands for z in the second term.
    """

    centre: Array
    scales: Array
    axes: Array
    order: np.ndarray | None = None

    @property
    def sources(self) -> np.ndarray:
        return np.arange(len(self.centre)) if self.order is None else self.order

    def restore(self, whitened: Array) -> Array:
        points = np.take(whitened, self.sources, axis=-1).astype(float, copy=False)
        points *= self.scales
        points += np.dot(whitened[..., : self.axes.shape[1]], self.axes.T)
        points += self.centre
        return points

    def pull_back(self, gradient: Array) -> Array:
        """A gradient in x as a gradient in z."""
        result = np.empty(gradient.shape)
        result[..., self.sources] = self.scales * gradient
        result[..., : self.axes.shape[1]] += gradient @ self.axes
        return result
