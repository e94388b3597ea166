"""The native code around a density: it reads arguments from memory, and writes results back.

It has the signature of nutpie's callback, so the sampler calls it with no Python in between. Its
last argument points to a table of integers that holds everything else: the slots named below, then
an address and a stride for each array argument.
"""

from collections.abc import Sequence
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from pytensor.graph.basic import Variable

from pointpost.density.native.hoist import Hoisted, Order
from pointpost.density.native.pointers import (
    DOUBLES,
    WHOLES,
    address_of,
    callee,
    doubles_at,
    wholes_at,
)
from pointpost.density.native.row_count import Extent

# The range of points; the rows of data; where to write the terms; and, for the sampler, the map
# from its coordinates to ours: a centre, a scale and a source for each, and a matrix for the
# first few.
FIRST, END, ROWS, TERMS, CENTRE, SCALES, SOURCES, AXES, AXES_SIZE, ARGUMENTS = range(10)

# The arguments, in order. The data take one each.
PRIOR, JACOBIAN, WEIGHTS, DATA = range(4)

SIGNATURE = types.int64(types.uint64, DOUBLES, DOUBLES, DOUBLES, WHOLES)

# nutpie takes a positive status as a divergence, and goes on.
_SOURCE = """
def kernel(dim, points, gradients, values, table):
    status = 0
    scratch = np.empty({scratch})
    for point in range(table[FIRST], table[END]):
        x = address_of(points) + {point_bytes} * point
        gradient = address_of(gradients) + {point_bytes} * point
        if table[CENTRE]:
            x = np.int64(scratch.ctypes.data)
            from_whitened(table, points, doubles_at(x), len(scratch) // 2)
            gradient = x + {point_bytes}
        try:
            value, {results} = density(*arguments(table, point, x))
        except Exception:
            values[point] = np.nan
            status = 1
            continue
        values[point] = value.item()
        {store_gradients}
        if table[TERMS]:
            terms = table[TERMS] + {terms_bytes} * point
            {store_terms}
        if table[CENTRE]:
            status = to_whitened(table, doubles_at(gradient), gradients, len(scratch) // 2)
        if not np.isfinite(values[point]):
            status = 4
    return status
"""


class _View(NamedTuple):
    """An array `offset` doubles into one of the table's arguments, or else into the point."""

    argument: int | None
    offset: Extent
    shape: Sequence[Extent]
    dtype: str = "float64"
    order: Order = "C"


def around(
    free: Sequence[Variable], data: Hoisted, sizes: Sequence[Extent]
) -> tuple[str, dict[str, Any]]:
    """The source of `kernel`, and every global that it needs but `density`."""
    free_at = _offsets([Extent(prod(variable.type.shape)) for variable in free])
    terms_at, start = _offsets(sizes), Extent(0)
    views = [_View(None, free_at[i], _extents(variable)) for i, variable in enumerate(free)]
    views += [_View(PRIOR, start, ()), _View(JACOBIAN, start, ())]
    views += [_View(WEIGHTS, terms_at[i], [size]) for i, size in enumerate(sizes)]
    views += [
        _View(DATA + i, start, _extents(variable), variable.dtype, data.orders[i])
        for i, variable in enumerate(data.inputs)
    ]
    gradients = [f"g{index}" for index in range(len(free))]
    terms = [f"t{index}" for index in range(len(sizes))]
    source = _SOURCE.format(
        point_bytes=_bytes(free_at[-1]),
        terms_bytes=_bytes(terms_at[-1]),
        scratch=2 * free_at[-1].fixed,
        results=", ".join(gradients + terms),
        store_gradients="; ".join(
            f"_store({name}, gradient + {_bytes(free_at[i])})" for i, name in enumerate(gradients)
        ),
        store_terms="; ".join(
            f"_store({name}, terms + {_bytes(terms_at[i])})" for i, name in enumerate(terms)
        ),
    )
    return source, globals() | {"address_of": address_of, "arguments": _arguments(views)}


def _extents(variable: Variable) -> list[Extent]:
    return [Extent(0, 1) if length is None else Extent(length) for length in variable.type.shape]


def _offsets(sizes: Sequence[Extent]) -> list[Extent]:
    return [Extent(*end) for end in np.cumsum([Extent(0), *sizes], axis=0).tolist()]


def _bytes(doubles: Extent) -> str:
    return f"({8 * doubles.fixed} + {8 * doubles.per_row} * table[ROWS])"


def _arguments(views: Sequence[_View]) -> Any:
    """Makes all the arrays in one step. Numba takes a second over as many calls to `carray`."""
    kinds = [types.Array(numba.from_dtype(np.dtype(v.dtype)), len(v.shape), v.order) for v in views]

    def codegen(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        table, index, point = given
        whole = index.type

        def read(slot: int) -> Any:
            return builder.load(builder.gep(table, [whole(slot)]))

        def count(extent: Extent) -> Any:
            return builder.add(whole(extent.fixed), builder.mul(whole(extent.per_row), read(ROWS)))

        arrays = []
        for view, kind in zip(views, kinds, strict=True):
            start = point
            if view.argument is not None:
                slot = ARGUMENTS + 2 * view.argument
                start = builder.add(read(slot), builder.mul(read(slot + 1), index))
            start = builder.add(start, builder.mul(whole(8), count(view.offset)))
            shape, itemsize = [*map(count, view.shape)], whole(np.dtype(view.dtype).itemsize)
            fastest_first = slice(None, None, 1 if view.order == "F" else -1)
            strides = [*accumulate(shape[fastest_first], builder.mul, initial=itemsize)][:-1]
            array = context.make_array(kind)(context, builder)
            context.populate_array(
                array,
                data=builder.inttoptr(start, array.data.type),
                shape=shape,
                strides=strides[fastest_first],
                itemsize=itemsize,
                meminfo=None,
            )
            arrays.append(array._getvalue())
        return context.make_tuple(builder, signature.return_type, arrays)

    signature = types.Tuple(kinds)(WHOLES, types.int64, types.int64)
    return intrinsic(lambda _, table, index, point: (signature, codegen))


@callee
def _store(values: np.ndarray, where: int) -> None:
    target = doubles_at(where)
    for index in range(len(values)):
        target[index] = values[index]


@callee
def from_whitened(table: Any, z: Any, point: Any, size: int) -> None:
    """Write `Whitening.restore` of z to `point`."""
    dense, sources = table[AXES_SIZE], wholes_at(table[SOURCES])
    centre, scales = doubles_at(table[CENTRE]), doubles_at(table[SCALES])
    for row in range(size):
        step, axes = scales[row] * z[sources[row]], doubles_at(table[AXES] + 8 * dense * row)
        for column in range(dense):
            step += axes[column] * z[column]
        point[row] = centre[row] + step


@callee
def to_whitened(table: Any, gradient: Any, result: Any, size: int) -> int:
    """Carry the gradient back to z. 3 if it is not finite."""
    dense, sources = table[AXES_SIZE], wholes_at(table[SOURCES])
    scales = doubles_at(table[SCALES])
    for row in range(size):
        result[sources[row]] = scales[row] * gradient[row]
    for row in range(size):
        slope, axes = gradient[row], doubles_at(table[AXES] + 8 * dense * row)
        if not np.isfinite(slope):
            return 3
        for column in range(dense):
            result[column] += axes[column] * slope
    return 0
