"""How well a set of points predicts the observations that a fit left out."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pointpost.density.target import Target
from pointpost.errors import PointpostError
from pointpost.model.entries import is_angle
from pointpost.model.forward.batched import Forward, as_one_point
from pointpost.model.observations import UNSPLIT_CALLS, Observations
from pointpost.model.problem import Problem
from pointpost.numerics.circle import unwrapped
from pointpost.numerics.objective import Array

# Points are scored in batches of about this many terms, and means use at most this many in all.
_BATCH, _FOR_MEANS = 1_000_000, 10_000_000
_FEWEST_FOR_MEANS, _SIMULATED = 200, 2000


class Scores(NamedTuple):
    """For each observation: the log of its mean density, and the Monte Carlo variance of that."""

    logs: Array
    variances: Array


class HeldOut:
    """`held` marks the observations that were left out. `point` should be a fitted one."""

    def __init__(
        self, problem: Problem, rows: Observations, held: np.ndarray, point: Array
    ) -> None:
        self._problem, self._out = problem, rows.weights(~held) == 0
        target = Target(problem, weights=self._out.astype(float))
        # Compiled code reads the held rows alone, which is wrong if they depend on the others.
        while not target.confirms(target.density, problem.variables.nudged(point)):
            pass
        self._density = target.density
        owners = (held.cumsum() - 1)[rows.of_term[self._out]]
        self._one_each = np.array_equal(owners, np.arange(len(owners)))
        self._sums = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))

    def log_densities(self, points: Array) -> Array:
        """(point, observation). Parameters that are invalid for an observation rule it out."""
        terms = np.fmax(self._density.used_terms(points), -np.inf)
        return terms if self._one_each else terms @ self._sums.T

    @np.errstate(all="ignore")
    def scores(self, points: Array) -> Scores:
        first = second = np.full(self._sums.shape[0], -np.inf)
        for batch in self._batches(points):
            logs = self.log_densities(batch)
            peaks = np.nan_to_num(logs.max(axis=0), neginf=0)
            ratios = np.exp(np.subtract(logs, peaks, out=logs), out=logs)
            squares = np.einsum("ij,ij->j", ratios, ratios)
            first = np.logaddexp(first, peaks + np.log(ratios.sum(axis=0)))
            second = np.logaddexp(second, 2 * peaks + np.log(squares))
        variances = np.nan_to_num(np.exp(second - 2 * first) - 1 / len(points)).clip(0)
        return Scores(first - np.log(len(points)), variances)

    @np.errstate(all="ignore")
    def errors(self, points: Array, rng: np.random.Generator) -> Array:
        """Each held-out value less its predicted mean. NaN for a distribution with no mean."""
        problem = self._problem
        forward = problem.graph.once("forward", lambda: Forward(problem.model))
        points = points[:: -(-len(points) // max(_FOR_MEANS // len(self._out), _FEWEST_FOR_MEANS))]
        totals = {name: np.zeros(data.shape) for name, data in problem.observed.items()}
        for batch in self._batches(points):
            known = problem.variables.natural(batch) | as_one_point(problem.observed)
            for name in totals:
                if (values := forward.expectation(name, known)) is None:
                    count = _SIMULATED if len(points) == 1 else len(batch)
                    values = self._simulated(forward, name, known, count, rng)
                totals[name] += values.mean(axis=0) * len(batch) / len(points)
        errors = [
            np.ravel(
                _residuals(problem, name, data - totals[name])[
                    out.reshape(problem.term_shapes[name])
                ]
            )
            for name, data in problem.observed.items()
            for out in [self._out[problem.terms[name]]]
        ]
        return np.concatenate([np.empty(0), *errors])

    @staticmethod
    def _simulated(
        forward: Forward, name: str, known: dict, count: int, rng: np.random.Generator
    ) -> Array:
        try:
            return forward.draw(name, known, count, rng)
        except NotImplementedError, ValueError:
            return np.full(1, np.nan)

    def _batches(self, points: Array) -> list[Array]:
        return np.array_split(points, min(1 + len(points) * len(self._out) // _BATCH, len(points)))


def _residuals(problem: Problem, name: str, differences: Array) -> Array:
    return unwrapped(differences) if is_angle(problem.model[name]) else differences


def refuse_leaks(target: Target, weights: Array, point: Array) -> None:
    """Refuse a split in which the terms that stay read the values that were left out.

    `point` should be a fitted one: far from the data, a leak is lost in rounding.
    """
    problem = target.problem
    point = problem.variables.nudged(point)[None]
    plain = target.density.terms(point)[0]
    for name, data in problem.observed.items():
        shape = problem.term_shapes[name]
        out = (weights[problem.terms[name]] == 0).reshape(shape)
        if not out.any() or shape != data.shape[: len(shape)]:
            continue
        # Other rows' values are sure to lie in the support, where invented ones may not.
        rows = data.reshape(out.size, -1)
        other = np.where(out.reshape(-1, 1), np.roll(rows, 1, 0), rows)
        other = np.where(out.reshape(-1, 1) & (other == rows), rows[::-1], other)
        moved = target.changed(observed={name: other.reshape(data.shape)}).density.terms(point)[0]
        kept = (weights > 0) & np.isfinite(plain + moved)
        if not np.allclose(plain[kept], moved[kept], rtol=1e-10, atol=1e-12):
            raise PointpostError(
                f"The density of some observations depends on other values of {name!r}, as in "
                "a time series, so those cannot be left out here: they would still be used. "
                f"A learning curve in the data's own order can split a series. {UNSPLIT_CALLS}"
            )
