"""The native code around a density: it reads arguments from memory, and writes results back.

It has the signature of nutpie's callback, so the sampler calls it with no Python in between. Its
last argument points to a table of integers that holds everything else: the slots named below, then
an address and a stride for each array argument.
"""

from collections.abc import Sequence
from itertools import accumulate, count
from math import prod
from typing import Any, NamedTuple

import numba
import numpy as np
import pytensor.tensor as pt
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

# The range of points; the arrays' offsets and lengths; where to write the terms, and how many a
# point has; and, for the sampler, the map from its coordinates to ours: a centre, a scale and a
# source for each, and a matrix for the first few.
FIRST, END, LAYOUT, TERMS, TERM_COUNT, CENTRE, SCALES, SOURCES, AXES, AXES_SIZE = range(10)
ARGUMENTS = 10

# The arguments, in order. The data take one each.
PRIOR, JACOBIAN, WEIGHTS, DATA = range(4)

SIGNATURE = types.int64(types.uint64, DOUBLES, DOUBLES, DOUBLES, WHOLES)

# nutpie takes a positive status as a divergence, and goes on.
_SOURCE = """
def kernel(dim, points, gradients, values, table):
    status, size = 0, np.int64(dim)
    scratch = np.empty(2 * size)
    for point in range(table[FIRST], table[END]):
        x = address_of(points) + 8 * size * point
        gradient = address_of(gradients) + 8 * size * point
        if table[CENTRE]:
            x = np.int64(scratch.ctypes.data)
            from_whitened(table, points, doubles_at(x), size)
            gradient = x + 8 * size
        try:
            value, {results} = density(*arguments(table, point, x))
        except Exception:
            values[point] = np.nan
            status = 1
            continue
        values[point] = value.item()
        end = gradient
        {store_gradients}
        if table[TERMS]:
            end = table[TERMS] + 8 * table[TERM_COUNT] * point
            {store_terms}
        if table[CENTRE]:
            status = to_whitened(table, doubles_at(gradient), gradients, len(scratch) // 2)
        if not np.isfinite(values[point]):
            status = 4
    return status
"""


class _View(NamedTuple):
    """An array in one of the table's arguments, or else in the point."""

    argument: int | None
    variable: Variable
    order: Order = "C"


def term_weights(data: Hoisted) -> list[Variable]:
    """A flat input for each variable's terms."""
    shapes = [term.type.shape for term in data.outputs[3:]]
    return [pt.dvector(shape=(None if None in shape else prod(shape),)) for shape in shapes]


def around(data: Hoisted) -> tuple[str, dict[str, Any]]:
    """The source of `kernel`, and every global that it needs but `density`."""
    views = [_View(None, variable) for variable in data.free]
    views += [_View(PRIOR, pt.dscalar()), _View(JACOBIAN, pt.dscalar())]
    views += [_View(WEIGHTS, variable) for variable in term_weights(data)]
    views += [_View(DATA + i, v, data.orders[i]) for i, v in enumerate(data.inputs)]
    gradients = [f"g{index}" for index in range(len(data.free))]
    terms = [f"t{index}" for index in range(len(data.outputs[3:]))]
    source = _SOURCE.format(
        results=", ".join(gradients + terms),
        store_gradients="; ".join(f"end = _store({name}, end)" for name in gradients),
        store_terms="; ".join(f"end = _store({name}, end)" for name in terms),
    )
    return source, globals() | {"address_of": address_of, "arguments": _arguments(views)}


def layout(
    free: Sequence[tuple[int, ...]], terms: Sequence[int], data: Sequence[np.ndarray]
) -> np.ndarray:
    """For each of the density's arguments: its offset in doubles, and then its shape."""
    rows = [*zip(accumulate(map(prod, free), initial=0), free, strict=False), (0, ()), (0, ())]
    rows += zip(accumulate(terms, initial=0), zip(terms, strict=True), strict=False)
    rows += [(0, array.shape) for array in data]
    return np.array([word for offset, shape in rows for word in (offset, *shape)], np.int64)


def _arguments(views: Sequence[_View]) -> Any:
    """Makes all the arrays in one step. Numba takes a second over as many calls to `carray`."""
    kinds = [
        types.Array(numba.from_dtype(np.dtype(variable.dtype)), variable.ndim, order)
        for _, variable, order in views
    ]

    def codegen(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        table, index, point = given
        whole = index.type

        def read(slot: int) -> Any:
            return builder.load(builder.gep(table, [whole(slot)]))

        words, places = builder.inttoptr(read(LAYOUT), table.type), count()

        def word(known: int | None = None) -> Any:
            found = builder.load(builder.gep(words, [whole(next(places))]))
            return found if known is None else whole(known)

        arrays = []
        for view, kind in zip(views, kinds, strict=True):
            start = point
            if view.argument is not None:
                slot = ARGUMENTS + 2 * view.argument
                start = builder.add(read(slot), builder.mul(read(slot + 1), index))
            start = builder.add(start, builder.mul(whole(8), word()))
            shape = [*map(word, view.variable.type.shape)]
            itemsize = whole(np.dtype(view.variable.dtype).itemsize)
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
def _store(values: np.ndarray, where: int) -> int:
    """Returns the address after the last."""
    target = doubles_at(where)
    for index in range(len(values)):
        target[index] = values[index]
    return where + 8 * len(values)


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
