"""The density as PyMC's own graph gives it, run in NumPy through public interfaces alone.

It shares no rewrite and no machine code with `native`, so it can judge that, and stand in for it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import local_check_parameter_to_ninf_switch, local_remove_check_parameter
from pytensor.graph import rewrite_graph
from pytensor.graph.basic import Variable
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.tensor.elemwise import Elemwise

from pointpost.errors import PointpostError
from pointpost.model.evaluate import dependents, interpret, partly_evaluated
from pointpost.model.graph import weighted_density
from pointpost.model.problem import Problem
from pointpost.numerics import cost
from pointpost.numerics.objective import Array
from pointpost.process import warnings_ignored

type Run = Callable[..., list[Any]]


class ReferenceGraph:
    """Functions of one problem's graph, each built when it is first needed."""

    def __init__(self, problem: Problem) -> None:
        self.problem, graph = problem, problem.graph
        self._free, self._observed = list(graph.free.values()), list(graph.observed.values())
        self._parts = graph.parts()
        self.operations = len(list(toposort(self._parts)))
        self._plain = partly_evaluated(self._observed, self._free, self._parts, checks=False)
        self._own_plain = self._plain(*problem.observed.values())

    @property
    def data(self) -> list[np.ndarray]:
        """The arrays among the graph's constants."""
        leaves = [v for v in graph_inputs(self._parts) if v not in (*self._free, *self._observed)]
        return [
            value
            for value in interpret([], leaves)()
            if np.size(value) > 1 and isinstance(value, np.ndarray)
        ]

    def plain(self, observed: Sequence[np.ndarray] | None) -> Run:
        """The parts exactly as PyMC wrote them, less the checks of parameters."""
        return self._own_plain if observed is None else self._plain(*observed)

    def stable(self, observed: Sequence[np.ndarray] | None, checks: bool, rounding: bool) -> Run:
        """With PyTensor's rewrites for stability, as `pm.sample` has, and with gradients.

        It maps (*free, prior weight, Jacobian weight, *term weights) to (value, *gradients,
        *terms). With `rounding`, a bound on the value's rounding error follows.
        """
        build = self.problem.graph.once(
            ("stable reference", checks, rounding), lambda: self._stable(checks, rounding)
        )
        return build(*(self.problem.observed.values() if observed is None else observed))

    def refuse_bad_indices(self) -> None:
        problem = self.problem
        try:
            with warnings_ignored():
                self._own_plain(*problem.variables.at(problem.first_point))
        except IndexError as error:
            raise PointpostError(
                f"An index in the model is out of range: {error}. Codes must run from 0 to one "
                "less than the number of groups, as those of pd.factorize do."
            ) from None
        except Exception:
            # A solver may fail at this start and not at another.
            return

    @warnings_ignored()
    def _stable(self, checks: bool, rounding: bool) -> Callable[..., Run]:
        on_checks = local_check_parameter_to_ninf_switch if checks else local_remove_check_parameter
        parts = rewrite_graph(
            clone_replace(self._parts), include=(), custom_rewrite=dfs_rewriter(on_checks)
        )
        parts = rewrite_graph(parts, include=("canonicalize", "stabilize"))
        weights = [pt.dscalar(), pt.dscalar(), *(pt.dvector() for _ in parts[3:])]
        outputs = weighted_density(parts, self._free, weights)
        outputs = rewrite_graph(outputs, include=("canonicalize", "stabilize"))
        if rounding:
            outputs.append(_rounding_bound(outputs[0], self._free))
        return partly_evaluated(self._observed, [*self._free, *weights], outputs)


def _rounding_bound(value: Variable, free: Sequence[Variable]) -> Variable:
    """To first order: a unit in the last place of each step, times that step's effect."""
    moving = dependents([value], free)
    steps = [
        node.outputs[0]
        for node in toposort([value])
        if isinstance(node.op, Elemwise) and node.outputs[0] in moving
        if node.outputs[0].dtype == "float64"
    ]
    effects = pt.grad(value, steps, disconnected_inputs="ignore", null_gradients="return")
    errors = [
        pt.nan_to_num(abs(step * effect), posinf=0).sum()
        for step, effect in zip(steps, effects, strict=True)
        if isinstance(effect.type, pt.TensorType)
    ]
    return np.finfo(float).eps * pt.add(np.float64(0), *errors)


class ReferenceDensity:
    """A `Target`'s density. An exception inside an Op makes the value at that point NaN."""

    def __init__(
        self,
        graph: ReferenceGraph,
        prior: float,
        jacobian: float,
        weights: Array,
        observed: Sequence[np.ndarray] | None,
    ) -> None:
        self.prior, self.jacobian, self.weights = float(prior), float(jacobian), weights
        self._graph, self._observed, self._runs = graph, observed, dict[object, Run]()
        self._variables = graph.problem.variables
        self.cost = cost.reference_evaluation(graph.operations, len(weights))

    def __call__(self, points: Array, weights: Array | None = None) -> tuple[Array, Array]:
        return self.evaluate(points, weights)[:2]

    def terms(self, points: Array) -> Array:
        return self.evaluate(points)[2]

    def used_terms(self, points: Array) -> Array:
        return self.terms(points).compress(self.weights != 0, axis=1)

    def evaluate(self, points: Array, weights: Array | None = None) -> tuple[Array, Array, Array]:
        """Values, gradients and unweighted terms."""
        shape = (len(points), len(self.weights))
        weights = np.broadcast_to(self.weights if weights is None else weights, shape)
        found = np.full((len(points), 1 + self._variables.size + shape[1]), np.nan)
        with warnings_ignored():
            for row, point, own in zip(found, points, weights, strict=True):
                self._fill(row, point, own, checks=True, rounding=False)
        return found[:, 0], *np.hsplit(found[:, 1:], [self._variables.size])  # type: ignore[return-value]

    def plain_values(self, points: Array) -> Array:
        """With no rewrite at all, so they are ready at once, but may overflow in a far tail."""
        run, values = self._graph.plain(self._observed), np.full(len(points), np.nan)
        used = self.weights != 0
        with warnings_ignored():
            for row, point in enumerate(points):
                try:
                    prior, jacobian, outside, *terms = run(*self._variables.at(point))
                except Exception:
                    continue
                total = np.concatenate([*map(np.ravel, terms)])[used] @ self.weights[used]
                total += sum(
                    w * v for w, v in ((self.prior, prior), (self.jacobian, jacobian)) if w
                )
                values[row] = -np.inf if outside else total
        return values

    def with_rounding(self, point: Array) -> tuple[float, Array, float]:
        """The value, the gradient, and a bound on the value's rounding error.

        PyMC checks a distribution's parameters for all its rows at once. So where some rows are
        left out, the checks are left out too.
        """
        size = self._variables.size
        row = np.full(2 + size + len(self.weights), np.nan)
        with warnings_ignored():
            self._fill(row, point, self.weights, checks=bool(self.weights.all()), rounding=True)
        return row[0], row[1 : 1 + size], row[-1]

    def _fill(self, row: Array, point: Array, weights: Array, checks: bool, rounding: bool) -> None:
        if (key := (checks, rounding)) not in self._runs:
            self._runs[key] = self._graph.stable(self._observed, checks, rounding)
        parts = [weights[where] for where in self._graph.problem.terms.values()]
        try:
            results = self._runs[key](*self._variables.at(point), self.prior, self.jacobian, *parts)
        except Exception:
            return
        np.concatenate([*map(np.ravel, results)], out=row)
