"""A target's density on the form of its predictors, and the jobs that native code does on it."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from numba.extending import get_cython_function_address

from pointpost.density.native import laplace, shell
from pointpost.density.native import slots as s
from pointpost.density.native.evaluation import (
    Callback,
    KernelDensity,
    NativeDensity,
    checked,
    whitened_callback,
)
from pointpost.density.native.kernel import NativeFunction, address
from pointpost.density.predictors.form import PredictorForm
from pointpost.numerics import cost
from pointpost.numerics.objective import Array
from pointpost.numerics.reparameterise.whitening import Whitening

type BySlot = dict[int, Array]


class PredictorDensity(NativeDensity):
    def __init__(
        self,
        form: PredictorForm,
        prior: float,
        jacobian: float,
        weights: Array,
        observed: Sequence[np.ndarray],
    ) -> None:
        self.form = self.code = form
        self.prior, self.jacobian, self.weights, self._observed = prior, jacobian, weights, observed
        self.base, outer = form.base(weights, observed), form.coefficients
        self._outer = KernelDensity(
            outer.kernel, prior, jacobian, np.ones(outer.parametric_count), [*observed]
        ).callback(None)
        self._function = NativeFunction(laplace.compiled())
        self.cost = cost.native_joint(form.work[0], outer.kernel.factored_entries)

    def __call__(self, points: Array, weights: Array | None = None) -> tuple[Array, Array]:
        if weights is None:
            points = checked(points, (len(points), self.form.parameters + self.form.size))
            return self.run(self.table(s.JOINT), points, {})
        if weights.ndim == 1:
            return self._weighted(weights)(points)
        found = [
            self._weighted(own)(point[None]) for point, own in zip(points, weights, strict=True)
        ]
        values, gradients = map(np.concatenate, zip(*found, strict=True))
        return values, gradients

    def terms(self, points: Array) -> Array:
        points = checked(points, (len(points), self.form.parameters + self.form.size))
        terms, unweighted = np.zeros((len(points), len(self.weights))), self._unweighted
        values, _ = unweighted.run(unweighted.table(s.TERMS), points, {shell.TERMS: terms})
        terms[values != 0] = values[values != 0, None]
        return terms

    def evaluate(self, points: Array, weights: Array | None = None) -> tuple[Array, Array, Array]:
        return *self(points, weights), self.terms(points)

    def callback(self, whitening: Whitening | None) -> Callback:
        return self.job_callback(self.table(s.JOINT), whitening, {})

    def of_the_priors(self) -> KernelDensity:
        """The parameters' priors alone, which the latents and the data do not enter."""
        outer = self.form.coefficients
        off = np.zeros(outer.parametric_count)
        return KernelDensity(outer.kernel, self.prior, self.jacobian, off, [*self._observed])

    def table(self, job: int, nodes: int = 1) -> np.ndarray:
        table = self.form.table(nodes)
        table[s.JOB], table[s.NODES], table[s.BASE] = job, nodes, address(self.base)
        table[s.OUTER], table[s.OUTER_TABLE] = self._outer.address, address(self._outer.table)
        table[s.DGEMM : s.DPOTRI + 1] = _routines()
        return table

    def run(self, table: np.ndarray, points: Array, arrays: BySlot) -> tuple[Array, Array]:
        """Values and gradients. `arrays` are those that the job reads or fills."""
        return self._function(_pointing(table, arrays), np.ascontiguousarray(points, float))

    def job_callback(
        self, table: np.ndarray, whitening: Whitening | None, arrays: BySlot
    ) -> Callback:
        table = _pointing(table, arrays)
        return whitened_callback(self._function.address, table, whitening, (self, arrays))

    @cached_property
    def _unweighted(self) -> PredictorDensity:
        return PredictorDensity(self.form, 0.0, 0.0, np.ones(len(self.weights)), self._observed)

    def _weighted(self, weights: Array) -> PredictorDensity:
        return PredictorDensity(self.form, self.prior, self.jacobian, weights, self._observed)


def _pointing(table: np.ndarray, arrays: BySlot) -> np.ndarray:
    table = table.copy()
    for slot, array in arrays.items():
        table[slot] = address(array)
    return table


@cache
def _routines() -> list[int]:
    names = ("blas", "dgemm"), ("lapack", "dpotrf"), ("lapack", "dpotri")
    return [get_cython_function_address(f"scipy.linalg.cython_{of}", name) for of, name in names]
