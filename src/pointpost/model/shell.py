"""The native code around a density: it reads arguments from memory, and writes results back.

It has the signature of nutpie's callback, so the sampler calls it with no Python in between. Its
last argument points to a table of integers that holds everything else: the slots named below, then
an address and a stride for each array argument.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, Literal, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from pytensor.graph.basic import Variable

from pointpost.model.hoist import is_column_major
from pointpost.model.self_contained import CALLEE

# The range of points; where to write the terms; and, for the sampler, the map from its
# coordinates to ours: a centre, a scale for each coordinate, and a matrix for the first few.
FIRST, END, TERMS, CENTRE, SCALES, AXES, AXES_SIZE, ARGUMENTS = range(8)

_DOUBLES, _TABLE = types.CPointer(types.float64), types.CPointer(types.int64)
SIGNATURE = types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, _TABLE)

# nutpie takes a positive status as a divergence, and goes on.
_SOURCE = """
def kernel(dim, points, gradients, values, table):
    status = 0
    scratch = np.empty({scratch})
    for row in range(table[FIRST], table[END]):
        x = address_of(points) + {row_bytes} * row
        gradient = address_of(gradients) + {row_bytes} * row
        if table[CENTRE]:
            _from_whitened(table, points, scratch)
            x = np.int64(scratch.ctypes.data)
            gradient = x + {row_bytes}
        try:
            value, {results} = density(*arguments(table, row, x))
        except Exception:
            values[row] = np.nan
            status = 1
            continue
        values[row] = value.item()
        {store_gradients}
        if table[TERMS]:
            terms = table[TERMS] + {terms_bytes} * row
            {store_terms}
        if table[CENTRE]:
            status = _to_whitened(table, scratch, gradients)
        if not np.isfinite(values[row]):
            status = 4
    return status
"""


class _View(NamedTuple):
    """An array `offset` bytes into one of the table's arguments, or else into the point."""

    argument: int | None
    offset: int
    shape: tuple[int, ...]
    dtype: str = "float64"
    order: Literal["C", "F"] = "C"


def around(
    free: Sequence[Variable], data: Sequence[Variable], sizes: Sequence[int]
) -> tuple[str, dict[str, Any]]:
    """The source of `kernel`, and every global that it needs but `density`."""
    free_at = (8 * np.cumsum([0, *(prod(variable.type.shape) for variable in free)])).tolist()
    terms_at = (8 * np.cumsum([0, *sizes])).tolist()
    views = [_View(None, free_at[i], v.type.shape) for i, v in enumerate(free)]
    views += [_View(0, 0, ()), _View(1, 0, ())]
    views += [_View(2, terms_at[i], (size,)) for i, size in enumerate(sizes)]
    views += [
        _View(3 + i, 0, v.type.shape, v.dtype, "F" if is_column_major(v.type.shape) else "C")
        for i, v in enumerate(data)
    ]
    gradients = [f"g{index}" for index in range(len(free))]
    terms = [f"t{index}" for index in range(len(sizes))]
    source = _SOURCE.format(
        row_bytes=free_at[-1],
        terms_bytes=terms_at[-1],
        scratch=free_at[-1] // 4,
        results=", ".join(gradients + terms),
        store_gradients="; ".join(
            f"_store({name}, gradient + {free_at[i]})" for i, name in enumerate(gradients)
        ),
        store_terms="; ".join(
            [f"_store({name}, terms + {terms_at[i]})" for i, name in enumerate(terms)] or ["pass"]
        ),
    )
    return source, globals() | {"arguments": _arguments(views)}


def _arguments(views: Sequence[_View]) -> Any:
    """Makes all the arrays in one step. Numba takes a second over as many calls to `carray`."""
    kinds = [types.Array(numba.from_dtype(np.dtype(v.dtype)), len(v.shape), v.order) for v in views]

    def codegen(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        table, row, point = given

        def read(slot: int) -> Any:
            return builder.load(builder.gep(table, [row.type(slot)]))

        arrays = []
        for view, kind in zip(views, kinds, strict=True):
            start = point
            if view.argument is not None:
                slot = ARGUMENTS + 2 * view.argument
                start = builder.add(read(slot), builder.mul(read(slot + 1), row))
            like = np.empty(view.shape, view.dtype, view.order)
            array = context.make_array(kind)(context, builder)
            context.populate_array(
                array,
                data=builder.inttoptr(builder.add(start, row.type(view.offset)), array.data.type),
                shape=[*map(row.type, like.shape)],
                strides=[*map(row.type, like.strides)],
                itemsize=like.itemsize,
                meminfo=None,
            )
            arrays.append(array._getvalue())
        return context.make_tuple(builder, signature.return_type, arrays)

    signature = types.Tuple(kinds)(_TABLE, types.int64, types.int64)
    return intrinsic(lambda _, table, row, point: (signature, codegen))


@intrinsic
def address_of(context: Any, pointer: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], context.get_value_type(types.int64))

    return types.int64(pointer), codegen


@intrinsic
def doubles_at(context: Any, address: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(_DOUBLES))

    return _DOUBLES(address), codegen


_helper = numba.njit(fastmath={"reassoc", "contract"}, **CALLEE)


@_helper
def _store(values: np.ndarray, where: int) -> None:
    target = doubles_at(where)
    for index in range(len(values)):
        target[index] = values[index]


@_helper
def _from_whitened(table: Any, z: Any, scratch: np.ndarray) -> None:
    """Write `Whitening.restore` of z to the first half of `scratch`."""
    size, dense = len(scratch) // 2, table[AXES_SIZE]
    centre, scales = doubles_at(table[CENTRE]), doubles_at(table[SCALES])
    for row in range(size):
        step, axes = scales[row] * z[row], doubles_at(table[AXES] + 8 * dense * row)
        for column in range(dense):
            step += axes[column] * z[column]
        scratch[row] = centre[row] + step


@_helper
def _to_whitened(table: Any, scratch: np.ndarray, result: Any) -> int:
    """Carry the gradient, in the second half of `scratch`, back to z. 3 if it is not finite."""
    size, dense = len(scratch) // 2, table[AXES_SIZE]
    scales = doubles_at(table[SCALES])
    for row in range(size):
        result[row] = scales[row] * scratch[size + row]
    for row in range(size):
        slope, axes = scratch[size + row], doubles_at(table[AXES] + 8 * dense * row)
        if not np.isfinite(slope):
            return 3
        for column in range(dense):
            result[column] += axes[column] * slope
    return 0
