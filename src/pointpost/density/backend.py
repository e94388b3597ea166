"""Choose the code behind a problem's density: the fastest that agrees with the reference."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pointpost.density.check import agrees
from pointpost.density.native.evaluation import KernelDensity, NativeDensity
from pointpost.density.native.guards import Uncompilable
from pointpost.density.native.kernel import Kernel
from pointpost.density.predictors.form import PredictorForm
from pointpost.density.predictors.joint import PredictorDensity
from pointpost.density.reference import ReferenceDensity, ReferenceGraph
from pointpost.errors import PointpostError
from pointpost.model.problem import Problem
from pointpost.numerics.objective import Array
from pointpost.process import warnings_ignored

type LogDensity = NativeDensity | ReferenceDensity
type Code = PredictorForm | Kernel | None


class Backend:
    """In order: the form of the latents' predictors, a kernel for arrays of any length, one for
    their own lengths, and the reference. `fallback` says why the last was needed, if it was.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.reference = ReferenceGraph(problem)
        # Machine code would read past the end of an array, so the reference goes first.
        self.reference.refuse_bad_indices()
        self.fallback = ""
        self._wrong: set[Code] = set()

    @staticmethod
    def of(problem: Problem) -> Backend:
        return problem.graph.once("backend", lambda: Backend(problem))

    @property
    def data(self) -> list[np.ndarray]:
        return self.reference.data

    def code(self, own_data: bool) -> Code:
        """None stands for the reference."""
        if self._problem.names("latent"):
            form = self._built("form", lambda: PredictorForm(self._problem))
            usable = isinstance(form, PredictorForm) and (own_data or form.fits_other_data)
            if usable and form not in self._wrong:
                return form
        kernel = self._built("kernel", lambda: self._kernel(any_lengths=True))
        if kernel in self._wrong or isinstance(kernel, str):
            kernel = self._built("static kernel", lambda: self._kernel(any_lengths=False))
        if isinstance(kernel, Kernel) and kernel not in self._wrong:
            return kernel
        disagreed = "its compiled code disagreed with PyMC's graph"
        self.fallback = kernel if isinstance(kernel, str) else disagreed
        return None

    def density(
        self,
        code: Code,
        prior: float,
        jacobian: float,
        weights: Array,
        observed: list[np.ndarray] | None,
    ) -> LogDensity:
        if isinstance(code, PredictorForm):
            data = observed or list(self._problem.observed.values())
            return PredictorDensity(code, prior, jacobian, weights, data)
        if code is None:
            return ReferenceDensity(self.reference, prior, jacobian, weights, observed)
        return KernelDensity(code, prior, jacobian, weights, observed)

    def confirms(self, density: LogDensity, reference: ReferenceDensity, point: Array) -> bool:
        """Code that fails is given up."""
        if isinstance(density, ReferenceDensity):
            return True
        if not (right := agrees(density, reference, point, self._problem.variables)):
            self._wrong.add(density.code)
        return right

    def _built(self, name: str, build: Callable[[], Code]) -> Any:
        """The code, or why there is none."""

        def attempt() -> Code | str:
            try:
                with warnings_ignored(), np.errstate(all="ignore"):
                    return build()
            except PointpostError:
                raise
            except Uncompilable as reason:
                return str(reason)
            except Exception as error:
                # Numba, LLVM and each Op have their own ways to refuse a graph.
                return f"it could not be compiled ({type(error).__name__})"

        return self._problem.graph.once(name, attempt)

    def _kernel(self, any_lengths: bool) -> Kernel:
        problem, graph = self._problem, self._problem.graph
        values = problem.variables.at(problem.general_point)
        point = dict(zip(graph.free.values(), values, strict=True))
        observed = {graph.observed[name]: data for name, data in problem.observed.items()}
        return Kernel(graph.parts(), point, observed, [*problem.term_shapes.values()], any_lengths)
