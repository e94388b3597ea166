"""A density as a function of the continuous parameters alone: what the maximiser climbs."""

from collections.abc import Mapping
from copy import copy
from functools import cache, cached_property
from typing import Self

import numpy as np

from pointpost.estimators.latents import MarginalDensity, marginal
from pointpost.model.density import Density
from pointpost.model.problem import Problem
from pointpost.numerics.landscape import Landscape
from pointpost.numerics.objective import Array


class Surface:
    """Latent variables are integrated out, and discrete parameters are held at `base`'s values.

    The arguments are those of `Problem.density`. Raises `Intractable` where latents cannot go.
    """

    def __init__(
        self,
        problem: Problem,
        prior: float,
        jacobian: float = 0.0,
        weights: Array | None = None,
        observed: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.problem, self.base = problem, problem.start
        self.density: Density = problem.density(prior, jacobian, weights, observed)
        self._switches = cache(lambda: problem.switches(observed))
        self.outer = problem.variables.mask(lambda name: problem.roles[name].kind == "parameter")
        self.free = self.outer & ~problem.variables.discrete
        self.integral: MarginalDensity | None = None
        if not self.outer.all():
            self.integral = marginal(problem, self.density)

    def changed(self, base: Array | None = None, integral: MarginalDensity | None = None) -> Self:
        other = copy(self)
        vars(other).pop("land", None)
        other.base = self.base if base is None else base
        other.integral = integral or self.integral
        return other

    @cached_property
    def land(self) -> Landscape:
        problem = self.problem
        cost = self.density.cost
        if self.integral is not None:
            cost += (1e-4 if self.integral.exact else 4e-4) + 2e-8 * self.integral.cost
        return Landscape(
            self.density if self.free.all() else self._objective,
            problem.start[self.free],
            problem.variables.logarithmic[self.free],
            lambda points: self._switches()(self.embed(points)),
            cost,
        )

    def _objective(self, points: Array) -> tuple[Array, Array]:
        values, gradients = (self.integral or self.density)(self.embed(points)[:, self.outer])
        return values, gradients[:, self.free[self.outer]]

    def embed(self, points: Array) -> Array:
        """Full flat vectors, in which the latents are only placeholders."""
        if self.free.all():
            return points
        full = np.repeat(self.base[None], len(points), axis=0)
        full[:, self.free] = points
        return full

    def complete(self, points: Array) -> Array:
        """Full flat vectors, with the latents at their conditional modes."""
        full = self.embed(points)
        return full if self.integral is None else self.integral.complete(full[:, self.outer])

    def prior_draw(self, rng: np.random.Generator) -> Array:
        return self.problem.prior_draw(rng)[self.free]
