"""The compiled density behind a `Recentring`, as one native function for nutpie."""

from functools import cache
from inspect import unwrap
from typing import Any

import numba
import numpy as np

from pointpost.density.native.cache import native_function
from pointpost.density.native.evaluation import Callback, NativeDensity
from pointpost.density.native.pointers import address_of, bytes_at, call
from pointpost.density.native.self_contained import CALLEE
from pointpost.density.native.shell import SIGNATURE
from pointpost.numerics.reparameterise.recentring import (
    GROWTH_ROWS,
    JIT_OPTIONS,
    WORK_ROWS,
    Recentring,
    carry_back,
    place,
)

# The table holds these, and then the address of each of the map's arrays.
KERNEL, KERNEL_TABLE, OUTER, KINDS, ARRAYS = range(5)


def recentred_callback(density: NativeDensity, recentring: Recentring) -> Callback:
    arrays = recentring.arrays
    inner = density.callback(None)
    slots = [
        inner.address,
        inner.table.ctypes.data,
        len(recentring.axes),
        recentring.powers.shape[1],
    ]
    table = np.array(slots + [array.ctypes.data for array in arrays], np.int64)
    return Callback(_compiled().address, table, (inner, arrays))


@cache
def _compiled() -> Any:
    source = "def kernel(n, z, slopes, value, table): return density(n, z, slopes, value, table)"
    return native_function(source, SIGNATURE, "recentred", {"density": _density})


_callee = numba.njit(**JIT_OPTIONS, **CALLEE)
_place, _carry_back = _callee(unwrap(place)), _callee(unwrap(carry_back))


@numba.njit(error_model="numpy", **CALLEE)
def _density(size: int, position: Any, slopes: Any, value: Any, table: Any) -> int:
    total, outer = np.int64(size), table[OUTER]
    count = total - outer
    arrays = (
        numba.carray(bytes_at(table[ARRAYS]), total, np.float64),
        numba.carray(bytes_at(table[ARRAYS + 1]), (outer, outer), np.float64),
        numba.carray(bytes_at(table[ARRAYS + 2]), (5, table[KINDS], outer), np.float64),
        numba.carray(bytes_at(table[ARRAYS + 3]), (2, count), np.float64),
        numba.carray(bytes_at(table[ARRAYS + 4]), (3, 1 + outer, count), np.float64),
        numba.carray(bytes_at(table[ARRAYS + 5]), count, np.float64),
        numba.carray(bytes_at(table[ARRAYS + 6]), count, np.intp),
        numba.carray(bytes_at(table[ARRAYS + 7]), count, np.intp),
        numba.carray(bytes_at(table[ARRAYS + 8]), outer, np.bool_),
    )
    z, gradient = numba.carray(position, total), numba.carray(slopes, total)
    point, work = np.empty(total), np.empty((WORK_ROWS, count))
    growths = np.empty((GROWTH_ROWS, table[KINDS]))
    log_jacobian = _place(z, point, work, growths, *arrays)
    where = np.int64(point.ctypes.data), address_of(slopes), address_of(value)
    status = call(table[KERNEL], (total, *where, table[KERNEL_TABLE]))
    value[0] += log_jacobian
    _carry_back(z, point, gradient, work, growths, *arrays)
    return status if np.isfinite(value[0] + gradient[0]) else 4
