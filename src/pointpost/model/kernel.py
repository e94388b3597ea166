"""Compile a density and its gradient to one native function, cached across processes.

The function has the signature of nutpie's callback, so the sampler calls it with no Python in
between. Its last argument points to a table of integers that holds everything else: the slots
named below, then an address and a stride for each array argument.
"""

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
from numba import types
from pytensor.graph.basic import Variable
from pytensor.link.numba.cache import compile_numba_function_src

from pointpost.model.differentiate import numba_density
from pointpost.model.fingerprint import fingerprint
from pointpost.model.graph import DensityGraph
from pointpost.model.hoist import hoist, is_column_major
from pointpost.model.self_contained import SelfContained

# The number of points; where to write the terms; and, for the sampler, the map from its
# coordinates to ours: a centre, a scale for each coordinate, and a matrix for the first few.
COUNT, TERMS, CENTRE, SCALES, AXES, AXES_SIZE, ARGUMENTS = range(7)

_DOUBLES = types.CPointer(types.float64)
SIGNATURE = types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr)
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)

# nutpie takes a positive status as a divergence, and goes on.
_SOURCE = """
def kernel(dim, points, gradients, values, user_data):
    table = carray(user_data, {slots}, np.int64)
    status = 0
    for row in range(table[{COUNT}]):
        x = address(points) + {row_bytes} * row
        gradient = address(gradients) + {row_bytes} * row
        scratch = np.empty({scratch})
        if table[{CENTRE}]:
            from_whitened(table, x, scratch)
            x = np.int64(scratch.ctypes.data)
            gradient = x + {row_bytes}
        try:
            value, {results} = density({arguments})
        except Exception:
            values[row] = np.nan
            status = 1
            continue
        values[row] = value.item()
        {store_gradients}
        if table[{TERMS}]:
            terms = table[{TERMS}] + {terms_bytes} * row
            {store_terms}
        if table[{CENTRE}]:
            status = to_whitened(table, scratch, address(gradients))
        if not np.isfinite(values[row]):
            status = 4
    return status
"""

_COMPILED_FROM = ("kernel", "differentiate", "lowering", "simd", "self_contained")

_loaded: dict[str, Any] = {}


class Kernel:
    """The compiled density. Its arguments are the two scalar weights, term weights, then data."""

    def __init__(
        self, graph: DensityGraph, observed: dict[str, np.ndarray], sizes: Sequence[int]
    ) -> None:
        free = list(graph.free.values())
        outputs = [
            _total(list(graph.priors.values())),
            _total(graph.jacobians),
            _total([pt.isneginf(prior) for prior in graph.supports]),
            *(term.astype("float64") for term in graph.terms.values()),
        ]
        self.data = hoist(
            outputs, free, {graph.observed[name]: observed[name] for name in observed}
        )
        self.dimension = sum(prod(variable.type.shape) for variable in free)
        self.term_sizes = list(sizes)

        graph_key = fingerprint([*free, *self.data.inputs], self.data.outputs)
        source = _source(free, self.data.inputs, self.term_sizes)
        key = graph_key and sha256(f"{graph_key}{source}{_code_version()}".encode()).hexdigest()
        self._compiled = _loaded.get(key or "") or _compile(
            source,
            key,
            lambda: numba_density(free, self.data.inputs, self.data.outputs, sizes),
        )
        self.address: int = self._compiled.address
        self.call = _PROTOTYPE(self.address)


def _total(parts: Sequence[Variable]) -> Variable:
    return sum((part.astype("float64").sum() for part in parts), pt.constant(np.float64(0)))


def _code_version() -> str:
    ours = [Path(__file__).with_name(f"{name}.py").read_text() for name in _COMPILED_FROM]
    theirs = [module.__version__ for module in (pm, pytensor, numba, np)]
    return f"{ours}{theirs}{pytensor.config.numba__fastmath}"


def _compile(source: str, key: str | None, build: Callable[[], tuple[Any, bool]]) -> Any:
    names = {
        "__name__": __name__,
        "np": np,
        "carray": numba.carray,
        "farray": numba.farray,
        "pointer": pointer_to,
        "address": address_of,
        "store": _store,
        "from_whitened": _from_whitened,
        "to_whitened": _to_whitened,
    }

    def cfunc(key: str | None) -> Any:
        function = compile_numba_function_src(source, "kernel", names, cache_key=key)
        return numba.cfunc(
            SIGNATURE, cache=key is not None, error_model="numpy", pipeline_class=SelfContained
        )(function)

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


def _source(free: Sequence[Variable], data: Sequence[Variable], sizes: Sequence[int]) -> str:
    def view(where: str, shape: tuple[int, ...], dtype: str = "float64", by: str = "c") -> str:
        return f"{by}array(pointer({where}), {shape}, np.{dtype.replace('bool', 'bool_')})"

    def argument(index: int) -> str:
        return f"table[{ARGUMENTS + 2 * index}] + table[{ARGUMENTS + 2 * index + 1}] * row"

    free_at = (8 * np.cumsum([0, *(prod(variable.type.shape) for variable in free)])).tolist()
    terms_at = (8 * np.cumsum([0, *sizes])).tolist()
    arguments = [view(f"x + {free_at[i]}", v.type.shape) for i, v in enumerate(free)]
    arguments += [view(argument(0), ()), view(argument(1), ())]
    arguments += [view(f"{argument(2)} + {terms_at[i]}", (n,)) for i, n in enumerate(sizes)]
    arguments += [
        view(argument(3 + i), v.type.shape, v.dtype, "f" if is_column_major(v.type.shape) else "c")
        for i, v in enumerate(data)
    ]
    gradients = [f"g{index}" for index in range(len(free))]
    terms = [f"t{index}" for index in range(len(sizes))]
    return _SOURCE.format(
        COUNT=COUNT,
        TERMS=TERMS,
        CENTRE=CENTRE,
        slots=ARGUMENTS + 2 * (3 + len(data)),
        row_bytes=free_at[-1],
        terms_bytes=terms_at[-1],
        scratch=free_at[-1] // 4,
        arguments=", ".join(arguments),
        results=", ".join(gradients + terms),
        store_gradients="; ".join(
            f"store({name}, gradient + {free_at[i]})" for i, name in enumerate(gradients)
        ),
        store_terms="; ".join(
            [f"store({name}, terms + {terms_at[i]})" for i, name in enumerate(terms)] or ["pass"]
        ),
    )


@numba.extending.intrinsic
def address_of(context: Any, pointer: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], context.get_value_type(types.int64))

    return types.int64(pointer), codegen


@numba.extending.intrinsic
def pointer_to(context: Any, address: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), codegen


_helper = numba.njit(cache=True, no_cpython_wrapper=True, fastmath={"reassoc", "contract"})


@_helper
def _store(values: np.ndarray, where: int) -> None:
    target = numba.carray(pointer_to(where), len(values), np.float64)
    for index in range(len(values)):
        target[index] = values[index]


@_helper
def _from_whitened(table: np.ndarray, where: int, scratch: np.ndarray) -> None:
    """Write `Whitening.restore` of z to the first half of `scratch`."""
    size, dense = len(scratch) // 2, table[AXES_SIZE]
    z = numba.carray(pointer_to(where), size, np.float64)
    centre = numba.carray(pointer_to(table[CENTRE]), size, np.float64)
    scales = numba.carray(pointer_to(table[SCALES]), size, np.float64)
    axes = numba.carray(pointer_to(table[AXES]), (size, dense), np.float64)
    for row in range(size):
        step = scales[row] * z[row]
        for column in range(dense):
            step += axes[row, column] * z[column]
        scratch[row] = centre[row] + step


@_helper
def _to_whitened(table: np.ndarray, scratch: np.ndarray, where: int) -> int:
    """Carry the gradient, in the second half of `scratch`, back to z. 3 if it is not finite."""
    size, dense = len(scratch) // 2, table[AXES_SIZE]
    result = numba.carray(pointer_to(where), size, np.float64)
    scales = numba.carray(pointer_to(table[SCALES]), size, np.float64)
    axes = numba.carray(pointer_to(table[AXES]), (size, dense), np.float64)
    for row in range(size):
        result[row] = scales[row] * scratch[size + row]
    for row in range(size):
        slope = scratch[size + row]
        if not np.isfinite(slope):
            return 3
        for column in range(dense):
            result[column] += axes[row, column] * slope
    return 0
