"""Compile a density and its gradient to one native function, cached across processes."""

import ctypes
from collections.abc import Sequence
from math import prod
from time import perf_counter
from typing import Any

import numpy as np
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.linalg import Cholesky

from pointpost.density import threads
from pointpost.density.native import shell
from pointpost.density.native.cache import native_function
from pointpost.density.native.differentiate import numba_density
from pointpost.density.native.guards import refuse_python
from pointpost.density.native.hoist import Hoisted, hoist
from pointpost.density.native.lengths import free_of_lengths, has_short_axes
from pointpost.density.native.row_count import free_of_rows
from pointpost.model.fingerprint import fingerprint
from pointpost.model.variables import shape_of
from pointpost.numerics.objective import Array

_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)


class NativeFunction:
    """Compiled code with the shell's signature, whose points are shared among the cores."""

    def __init__(self, compiled: Any) -> None:
        self._compiled, self.address = compiled, int(compiled.address)
        self._call = _PROTOTYPE(self.address)
        # How long a point last took. It decides how points are shared among threads, and no more.
        self.seconds = 0.0

    def __call__(self, table: np.ndarray, points: Array) -> tuple[Array, Array]:
        """Values and gradients. The table's range of points is overwritten."""
        count, dimension = points.shape
        values, gradients = np.empty(count), np.full(points.shape, np.nan)

        def work(first: int, end: int) -> None:
            own = table.copy() if end - first < count else table
            own[shell.FIRST], own[shell.END] = first, end
            began = perf_counter()
            self._call(dimension, *map(address, (points, gradients, values, own)))
            self.seconds = (perf_counter() - began) / max(end - first, 1)

        threads.share(work, count, self.seconds)
        return values, gradients


def address(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


class Kernel:
    """The compiled density. Its arguments are the two scalar weights, term weights, then data.

    `sizes` counts each variable's terms. `rows` is 0 if the code cannot read only some of the rows.
    """

    def __init__(
        self,
        parts: Sequence[Variable],
        general_point: dict[Variable, np.ndarray],
        observed: dict[Variable, np.ndarray],
        term_shapes: Sequence[tuple[int, ...]],
        any_lengths: bool,
    ) -> None:
        """`parts` are as `DensityGraph` has them, and `general_point` has every free variable."""
        free = list(general_point)
        refuse_python(parts)
        whole = hoist(parts, free, observed)
        data, sizes, self.rows = free_of_rows(whole, general_point, term_shapes, any_lengths)
        self.data, self.sizes = data, sizes
        self.shapes = [variable.type.shape for variable in free]
        self.dimension = sum(map(prod, self.shapes))
        self.factored_entries = _factored_entries(whole, general_point)

        data = free_of_lengths(data) if any_lengths else data
        graph_key = fingerprint([*data.free, *data.inputs], data.outputs)
        recipe = graph_key and f"{graph_key}{data.orders}"
        source, names = shell.around(data)

        def callees() -> tuple[dict[str, Any], bool]:
            density, cacheable = numba_density(data)
            return {"density": density}, cacheable

        self.function = NativeFunction(
            native_function(source, shell.SIGNATURE, recipe, names, callees, has_short_axes(data))
        )


def _factored_entries(data: Hoisted, point: dict[Variable, np.ndarray]) -> int:
    """The size of the matrices that each evaluation factors, as a Gaussian process does."""
    known = point | dict(zip(data.inputs, data.values, strict=True))
    return sum(
        prod(shape_of(node.inputs[0], known))
        for node in toposort(data.outputs)
        if isinstance(getattr(node.op, "core_op", node.op), Cholesky)
    )
