"""Run a program of `numerics.formulas` over the rows, with each operation a vectorised loop."""

import math
from typing import Any

import numba

from pointpost.density.native import simd
from pointpost.density.native.pointers import address_of, doubles_at, past, select
from pointpost.density.native.self_contained import CALLEE
from pointpost.numerics.formulas import CHUNK, Op

(NUMBER, ADD, SUBTRACT, MULTIPLY, DIVIDE, NEGATE, ABS, LESS, EQUAL, SELECT, SQRT, EXP) = range(
    1, 13
)
(LOG, LOG1P, EXPM1, SIN, COS, ARCTAN, ERFC, ERFCX, GAMMALN, DIGAMMA, POLYGAMMA) = range(13, 24)
STORE = 24
assert (Op.EXP, Op.STORE) == (EXP, STORE)

# No reassociation, which would undo the range reductions of `simd`.
_exact = numba.njit(error_model="numpy", fastmath=False, **CALLEE)
# From here on, the asymptotic series below are exact to rounding.
_LARGE = 25.0


@_exact
def run(program: Any, memory: Any, rows: int) -> None:
    """The program's first word is the number of its instructions."""
    for first in range(0, rows, CHUNK):
        count = CHUNK if rows - first > CHUNK else rows - first
        for index in range(program[0]):
            line = past(program, 1 + 9 * index)
            op, z = line[0], past(memory, line[1] + line[2] * first)
            a = past(memory, line[3] + line[4] * first)
            b = past(memory, line[5] + line[6] * first)
            if op == MULTIPLY:
                for i in range(count):
                    z[i] = a[i] * b[i]
            elif op == ADD:
                for i in range(count):
                    z[i] = a[i] + b[i]
            elif op == SUBTRACT:
                for i in range(count):
                    z[i] = a[i] - b[i]
            elif op == SELECT:
                c = past(memory, line[7] + line[8] * first)
                for i in range(count):
                    z[i] = select(a[i] != 0, b[i], c[i])
            elif op == NUMBER:
                number = doubles_at(address_of(line))[3]
                for i in range(0 if first else count):
                    z[i] = number
            elif op == NEGATE:
                for i in range(count):
                    z[i] = -a[i]
            elif op == DIVIDE:
                for i in range(count):
                    z[i] = a[i] / b[i]
            elif op >= STORE:
                # A weight of zero switches a row off even where it is not finite.
                for i in range(count):
                    z[i] = select(b[i] != 0, a[i] * b[i], 0.0) + select(op == STORE, 0.0, z[i])
            else:
                _function(op, z, a, b, count)


@_exact
def _function(op: int, z: Any, a: Any, b: Any, count: int) -> None:
    if op == LESS:
        for i in range(count):
            z[i] = 1.0 if a[i] < b[i] else 0.0
    elif op == EQUAL:
        for i in range(count):
            z[i] = 1.0 if a[i] == b[i] else 0.0
    elif op == ABS:
        for i in range(count):
            z[i] = abs(a[i])
    elif op == EXP:
        for i in range(count):
            z[i] = simd.exp(a[i])
    elif op == LOG:
        for i in range(count):
            z[i] = simd.log(a[i])
    elif op == LOG1P:
        for i in range(count):
            z[i] = simd.log1p(a[i])
    elif op == GAMMALN:
        simd.gammalns(a, z, count)
    elif op == DIGAMMA:
        simd.digammas(a, z, count)
    else:
        for i in range(count):
            z[i] = _special(op, a[i], b[i])


@_exact
def _special(op: int, x: float, order: float) -> float:
    if op == SQRT:
        return math.sqrt(x)
    if op == EXPM1:
        return math.expm1(x)
    if op == SIN:
        return math.sin(x)
    if op == COS:
        return math.cos(x)
    if op == ARCTAN:
        return math.atan(x)
    if op == POLYGAMMA:
        return _polygamma(x, int(order))
    if op == ERFC:
        return math.erfc(x)
    if x < _LARGE:
        return math.exp(x * x) * math.erfc(x)
    series = 1.0
    for term in range(8, 0, -1):
        series = 1 - series * (2 * term - 1) / (2 * x * x)
    return series / (x * math.sqrt(math.pi))


@_exact
def _polygamma(x: float, order: int) -> float:
    """Of order 1 or 2, for x > 0 (Abramowitz and Stegun, 6.4.12-13)."""
    if not x > 0:
        return math.nan
    total = 0.0
    while x < _LARGE:
        r = 1 / x
        total += r * r if order == 1 else -2 * r * r * r
        x += 1
    r = 1 / x
    s = r * r
    if order == 1:
        return total + r + s / 2 + r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s / 30)))
    return total - s - r * s - s * s * (1 / 2 - s * (1 / 6 - s * (1 / 6 - s * 3 / 10)))
