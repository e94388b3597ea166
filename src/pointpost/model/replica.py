"""A problem that takes one simulated data set after another."""

from collections.abc import Mapping

import numpy as np

from pointpost.model.density import Density
from pointpost.model.problem import Problem
from pointpost.model.variables import Values
from pointpost.numerics.objective import Array


class Replica(Problem):
    """Shares the original's compiled code. Dropped variables are neither drawn nor estimated.

    `home` is the original's start.
    """

    def __init__(self, original: Problem) -> None:
        vars(self).update(vars(original), kernel=original.kernel, start=original.start)
        self.home = original.start
        self.roles = {name: role for name, role in original.roles.items() if role.kind != "dropped"}

    def load(self, observed: Values, start: Array) -> None:
        """Estimates of the previous data set must not be used after this."""
        self.observed, self.start = observed, start

    def density(
        self,
        prior: float = 0.0,
        jacobian: float = 0.0,
        weights: Array | None = None,
        observed: Mapping[str, np.ndarray] | None = None,
    ) -> Density:
        return super().density(prior, jacobian, weights, observed or {})
