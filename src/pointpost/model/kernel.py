"""Compile a density and its gradient to one native function, cached across processes."""

import ctypes
from collections.abc import Callable, Sequence
from hashlib import sha256
from math import prod
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import toposort
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.tensor.linalg import Cholesky

from pointpost.model import self_contained, shell
from pointpost.model.differentiate import numba_density
from pointpost.model.fingerprint import fingerprint
from pointpost.model.graph import DensityGraph
from pointpost.model.hoist import Hoisted, hoist
from pointpost.model.row_count import free_of_rows
from pointpost.model.variables import shape_of
from pointpost.model.vectorise import usual_length

_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)

_COMPILED_FROM = (
    *("hoist", "gamma_ratios", "differentiate", "vectorise", "simd"),
    *("lowering", "shell", "self_contained", "kernel"),
)

_loaded: dict[str, Any] = {}


class Kernel:
    """The compiled density. Its arguments are the two scalar weights, term weights, then data.

    `sizes` counts each variable's terms. `rows` is 0 if the code fits only the data's own length.
    """

    def __init__(
        self,
        graph: DensityGraph,
        observed: dict[str, np.ndarray],
        term_shapes: Sequence[tuple[int, ...]],
        general_point: dict[Variable, np.ndarray],
    ) -> None:
        free = list(graph.free.values())
        outputs = [
            _total(list(graph.priors.values())),
            _total(graph.jacobians),
            _total([pt.isneginf(prior) for prior in graph.supports]),
            *(term.astype("float64") for term in graph.terms.values()),
        ]
        whole = hoist(outputs, free, {graph.observed[name]: observed[name] for name in observed})
        data, sizes, self.rows = free_of_rows(whole, general_point, term_shapes)
        self.data, self.sizes = data, sizes
        self.dimension = sum(prod(variable.type.shape) for variable in free)
        self.factored_entries = _factored_entries(whole, general_point)

        usual = usual_length(self.rows)
        graph_key = fingerprint([*free, *data.inputs], data.outputs)
        recipe = f"{graph_key}{sizes}{data.orders}{usual}{_code_version()}"
        key = graph_key and sha256(recipe.encode()).hexdigest()
        self._compiled = _loaded.get(key or "") or _compile(
            *shell.around(free, data, sizes), key, lambda: numba_density(free, data, sizes, usual)
        )
        self.address: int = self._compiled.address
        self.call = _PROTOTYPE(self.address)
        # How long a point last took. It decides how points are shared among threads, and no more.
        self.seconds = 0.0


def _total(parts: Sequence[Variable]) -> Variable:
    return sum((part.astype("float64").sum() for part in parts), pt.constant(np.float64(0)))


def _factored_entries(data: Hoisted, point: dict[Variable, np.ndarray]) -> int:
    """The size of the matrices that each evaluation factors, as a Gaussian process does."""
    known = point | dict(zip(data.inputs, data.values, strict=True))
    return sum(
        prod(shape_of(node.inputs[0], known))
        for node in toposort(data.outputs)
        if isinstance(getattr(node.op, "core_op", node.op), Cholesky)
    )


def _code_version() -> str:
    ours = [Path(__file__).with_name(f"{name}.py").read_text() for name in _COMPILED_FROM]
    theirs = [module.__version__ for module in (pm, pytensor, numba, np)]
    return f"{ours}{theirs}{pytensor.config.numba__fastmath}"


def _compile(source: str, names: dict[str, Any], key: str | None, build: Callable[[], Any]) -> Any:
    def cfunc(key: str | None) -> Any:
        function = compile_numba_function_src(source, "kernel", names, cache_key=key)
        return self_contained.cfunc(function, shell.SIGNATURE, cache=key is not None)

    if key is None or not pytensor.config.numba__cache:
        names["density"], _ = build()
        return cfunc(None)
    try:
        # Numba looks `density` up only when its cache misses, so a hit never builds the gradient.
        _loaded[key] = cfunc(key)
    except numba.TypingError:
        names["density"], cacheable = build()
        _loaded[key] = cfunc(key if cacheable else None)
    return _loaded[key]
