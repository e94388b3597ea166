"""The standard errors, limits and covariance of every row of a point estimate.

An integrated row's variance is its own given the parameters, plus what it inherits from theirs
(Kass and Steffey, 1989), as in TMB's `sdreport`. REML's coefficients inherit none, as in lme4.
With clusters the parameters' covariance is the sandwich of Huber (1967) and White (1982).
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from pointpost.estimators.point.axes import firm_axes, jumps, slopes_along
from pointpost.estimators.point.clusters import Clusters
from pointpost.estimators.point.estimate import PointEstimate
from pointpost.numerics.integrate.variances import LatentFunctions
from pointpost.numerics.objective import Array
from pointpost.numerics.optimise.verdict import VERDICT
from pointpost.numerics.status import Status

# In standard errors: short enough to be linear, and long beside the noise of the latents' modes.
_MODE_STEP = 1e-3
# A row whose mode differs by this share of its error between two maxima is not identified.
_UNSETTLED = 0.1
# The most numbers in the root of a covariance, and in one that has the integrated rows too.
MOST_IN_ROOT, _MOST_WITH_LATENTS = 30_000_000, 1_000_000


class Uncertainty:
    """Arrays have one element for each of the problem's entries."""

    def __init__(self, found: PointEstimate, clusters: Clusters | None = None) -> None:
        self.found, self.clusters, self._problem = found, clusters, found.problem

    @cached_property
    @np.errstate(all="ignore")
    def se(self) -> Array:
        se, fitted = self.found.verdict.se.copy(), self._problem.is_fitted
        if not self.found.found:
            return se
        if self.clusters is not None:
            se[fitted] = np.where(se[fitted] > 0, np.linalg.norm(self.slopes, axis=1), se[fitted])
        if (still := se[fitted] == 0).any():
            point, quantities = self.found.optimum.point, self.found.profile.quantities
            se[np.flatnonzero(fitted)[still & jumps(quantities, point, self.axes)]] = np.nan
        if (rows := self._latent_rows).any():
            variances = self._conditional.variances() + np.sum(self._inherited**2, axis=1)
            se[rows] = np.where(self._is_settled(variances), np.sqrt(variances), np.nan)
        return se

    @np.errstate(all="ignore")
    def limits(self, ci_prob: float, profiled: bool) -> Array:
        """The lower and the upper. Rows that have no profile get Wald's, kept to their range."""
        found, rows = self.found, self._latent_rows
        limits = np.array(
            found.profile_limits(ci_prob) if profiled else found.wald_limits(ci_prob, self.se)
        )
        if rows.any():
            reach = np.outer([-1, 1], ndtri(0.5 + ci_prob / 2) * self.se[rows])
            edges = self._conditional.edges(
                self._problem.variables.logarithmic[~found.surface.outer]
            )
            limits[:, rows] = np.clip(found.verdict.estimate[rows] + reach, *edges)
        stepped = (found.verdict.se == 0) & np.isnan(self.se) & (limits[0] == limits[1])
        return np.where(self._problem.is_fixed | stepped, np.nan, limits)

    @np.errstate(all="ignore")
    def root(self) -> tuple[np.ndarray, Array]:
        """The rows that have a covariance, and a matrix that gives it times its transpose."""
        fitted, latent, usable = self._problem.is_fitted, self._latent_rows, np.isfinite(self.se)
        if not self.found.found or fitted.sum() * len(self.found.optimum.point) > MOST_IN_ROOT:
            return np.empty(0, int), np.empty((0, 0))
        if latent.sum() * self._problem.variables.size > _MOST_WITH_LATENTS:
            usable &= self.found.verdict.status == Status.OK
        rows, columns = np.flatnonzero(usable), self.axes.shape[1]
        own = np.empty((0, 0))
        if (chosen := usable[latent]).any():
            own = np.linalg.qr(self._conditional.root(np.flatnonzero(chosen)).T, mode="r").T
        root = np.zeros((len(rows), columns + own.shape[1]))
        root[fitted[rows], :columns] = self.slopes[usable[fitted]]
        if chosen.any():
            root[latent[rows]] = np.hstack([self._inherited[chosen], own])
        # Near an edge a standard error is read off the path, a little before its last point.
        lengths = np.linalg.norm(root, axis=1)
        return rows, root * np.where(lengths > 0, self.se[rows] / lengths, 0)[:, None]

    @cached_property
    def axes(self) -> Array:
        """A root of the covariance of the surface's coordinates."""
        axes = firm_axes(self.found)
        if self.clusters is None:
            return axes
        return axes @ np.linalg.qr(self.clusters.scores(self.found, axes), mode="r").T

    @cached_property
    def slopes(self) -> Array:
        """Of the rows that parameters alone determine, along `axes`."""
        found, width = self.found, self._problem.variables.size + self._problem.is_fitted.sum()
        return slopes_along(found, self.axes, found.profile.quantities, VERDICT.step, width)

    @cached_property
    def _latent_rows(self) -> np.ndarray:
        """Of continuous latents. A discrete one has no curvature, and a dropped one no fit."""
        problem, found = self._problem, self.found
        integral = found.surface.integral if found.found else None
        if integral is None or integral.smooth is None:
            return np.zeros(len(problem.is_fitted), bool)
        known = problem.coordinates.keys()
        rows = problem.entries.mask(lambda name: problem.entries.parents[name] <= known)
        return rows & ~problem.is_fitted & ~problem.is_fixed

    def _of_latents(self, points: Array) -> Array:
        problem = self._problem
        dropped = {
            name: np.broadcast_to(value, (len(points), *np.shape(value)))
            for name, value in self.found.natural.items()
        }
        return problem.entries(dropped | problem.variables.natural(points))[:, self._latent_rows]

    def _at_modes(self, points: Array) -> Array:
        return self._of_latents(self.found.surface.complete(points))

    @cached_property
    def _conditional(self) -> LatentFunctions:
        surface = self.found.surface
        assert surface.integral is not None and surface.integral.smooth is not None
        outer = self.found.full_point[surface.outer]
        return LatentFunctions(surface.integral.smooth, outer, self._of_latents)

    @cached_property
    def _inherited(self) -> Array:
        """The slopes of the latents' rows along `axes`."""
        found, problem = self.found, self._problem
        width = problem.variables.size + len(problem.is_fitted)

        def along(quantities: Callable[[Array], Array]) -> Array:
            return slopes_along(found, self.axes, quantities, _MODE_STEP, width)

        def with_latents_held(points: Array) -> Array:
            full = np.tile(found.full_point, (len(points), 1))
            full[:, found.surface.free] = points
            return self._of_latents(full)

        restricted = problem.is_restricted_row[self._latent_rows]
        if restricted.all():
            return along(with_latents_held)
        slopes = along(self._at_modes)
        if restricted.any():
            slopes[restricted] = along(with_latents_held)[restricted]
        return slopes

    def _is_settled(self, variances: Array) -> np.ndarray | bool:
        if (path := self.found.maximum.approach) is None:
            return True
        one, other = self._at_modes(np.array([path.first[-1].point, path.second[-1].point]))
        return np.abs(one - other) <= _UNSETTLED * np.sqrt(variances) + 1e-9 * np.abs(one)
