"""exp, log, powers, log Γ and matrix-vector products, in forms that LLVM can vectorise.

A call to the C library stops a loop from being vectorised, and takes most of a GLM's gradient.
These are branch-free polynomials with the usual range reductions (Muller, Elementary Functions,
2016), good to about two units in the last place, with IEEE's results at 0, infinity and NaN.
"""

import math
from typing import Any

import numba
import numpy as np
from numba import types

from pointpost.density.native.self_contained import CALLEE

# No reassociation, which would undo the range reductions.
_scalar = numba.njit(fastmath={"contract"}, error_model="numpy", forceinline=True, **CALLEE)
_exact_loop = numba.njit(fastmath=False, error_model="numpy", **CALLEE)
_loop = numba.njit(fastmath={"contract", "reassoc"}, **CALLEE)

# log 2, split so that its first part times any exponent is exact.
_LN2_HIGH = float.fromhex("0x1.62e42feep-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
# Adding this rounds a float to an integer, and leaves the integer in its low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, 0, -1))
_ATANH_SERIES = tuple(2 / power for power in range(21, 1, -2))
# From here on, Stirling's series and its derivative are exact to rounding in seven terms.
_ASYMPTOTIC = 10
_BERNOULLI = {14: 7 / 6, 12: -691 / 2730, 10: 5 / 66, 8: -1 / 30, 6: 1 / 42, 4: -1 / 30, 2: 1 / 6}
_STIRLING_SERIES = tuple(number / (n * (n - 1)) for n, number in _BERNOULLI.items())
_DIGAMMA_SERIES = tuple(number / n for n, number in _BERNOULLI.items())
# x (x + 1) ... (x + 9), and its derivative.
_RISING = tuple(np.poly(-np.arange(_ASYMPTOTIC)).tolist())
_RISING_SLOPE = tuple(np.polyder(_RISING).tolist())


@numba.extending.intrinsic
def _recast(context: Any, value: Any) -> Any:
    """A float's bits as an integer, or an integer's as a float."""
    other = types.int64 if value == types.float64 else types.float64

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(other))

    return other(value), codegen


@numba.extending.intrinsic
def _horner(context: Any, x: Any, coefficients: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = builder.extract_value(arguments[1], 0)
        for index in range(1, len(coefficients)):
            product = builder.fmul(total, arguments[0], flags=["contract"])
            total = builder.fadd(
                product, builder.extract_value(arguments[1], index), flags=["contract"]
            )
        return total

    return types.float64(x, coefficients), codegen


@_scalar
def exp(x: float) -> float:
    x = -746.0 if x < -746.0 else x
    x = 710.0 if x > 710.0 else x
    shifted = x * (1 / math.log(2)) + _ROUNDER
    whole = shifted - _ROUNDER
    rest = x - whole * _LN2_HIGH - whole * _LN2_LOW
    # Two factors reach subnormals and overflow, which one exponent field cannot.
    power = _recast(shifted) - _ROUNDER_BITS
    half = power >> 1
    series = 1.0 + rest * _horner(rest, _EXP_SERIES)
    return series * _recast((half + 1023) << 52) * _recast((power - half + 1023) << 52)


@_scalar
def log(x: float) -> float:
    subnormal = x < 2.0**-1022
    bits = _recast(x * 2.0**54 if subnormal else x)
    power = (bits - _ROOT_HALF_BITS) >> 52
    excess = _recast(bits - (power << 52)) - 1.0
    whole = _recast(power + _ROUNDER_BITS) - _ROUNDER - (54.0 if subnormal else 0.0)
    ratio = excess / (2.0 + excess)
    series = ratio * ratio * _horner(ratio * ratio, _ATANH_SERIES)
    result = whole * _LN2_HIGH + (excess - (ratio * (excess - series) - whole * _LN2_LOW))
    result = result if x < np.inf else x
    result = -np.inf if x == 0 else result
    return np.nan if x < 0 else result


@_scalar
def log1p(x: float) -> float:
    total = 1.0 + x
    lost = (x - (total - 1.0)) / total
    return log(total) + (lost if (total > 0) & (total < np.inf) else 0.0)


@_scalar
def softplus(x: float) -> float:
    return (x if x > 0 else 0.0) + log1p(exp(-abs(x)))


@_scalar
def sigmoid(x: float) -> float:
    small = exp(-abs(x))
    return (1.0 if x > 0 else small) / (1.0 + small)


@_scalar
def expm1(x: float) -> float:
    return x * _horner(x, _EXP_SERIES) if abs(x) < 0.34 else exp(x) - 1.0


@_scalar
def log1mexp(x: float) -> float:
    near = x > -math.log(2)
    # One logarithm serves both ranges: log(-expm1(x)) near 0, and log1p(-exp(x)) far from it.
    small = exp(x)
    total = -expm1(x) if near else 1.0 - small
    return log(total) + (0.0 if near else (-small - (total - 1.0)) / total)


@_scalar
def power(x: float, y: float) -> float:
    """Its relative error is that of `y * log(x)`: up to 1e-13 where the result nears overflow."""
    size = 1.0 if (y == 0) | (abs(x) == 1) else exp(y * log(abs(x)))
    whole, odd = y == np.floor(y), y - 2 * np.floor(y / 2) == 1
    return np.nan if (x < 0) & (x > -np.inf) & ~whole else math.copysign(size, x if odd else 1.0)


@_scalar
def _gammaln(x: float) -> float:
    small = x < _ASYMPTOTIC
    far = x + _ASYMPTOTIC if small else x
    series = _horner(1 / (far * far), _STIRLING_SERIES) / far + (math.log(2 * math.pi) - 1) / 2
    return (far - 0.5) * (log(far) - 1) + series - log(_horner(x, _RISING) if small else 1.0)


@_scalar
def _digamma(x: float) -> float:
    small = x < _ASYMPTOTIC
    far = x + _ASYMPTOTIC if small else x
    inverse, steps = 1 / far, _horner(x, _RISING_SLOPE) / _horner(x, _RISING)
    series = inverse * (0.5 + inverse * _horner(inverse * inverse, _DIGAMMA_SERIES))
    return log(far) - series - (steps if small else 0.0)


@_exact_loop
def gammalns(source: Any, result: Any, count: int) -> None:
    """Near its two roots, the error is absolute: 1e-14."""
    for index in range(count):
        result[index] = _gammaln(source[index])
    for index in range(count):
        if source[index] <= 0:
            result[index] = math.lgamma(source[index])


@_exact_loop
def digammas(source: Any, result: Any, count: int) -> None:
    for index in range(count):
        x = source[index]
        result[index] = _digamma(1 - x if x < 0 else x)
    for index in range(count):
        x = source[index]
        if x < 0:
            reflection = math.pi / math.tan(math.pi * x) if x != np.floor(x) else np.nan
            result[index] -= reflection


@_loop
def row_products(matrix: np.ndarray, column: np.ndarray) -> np.ndarray:
    """`matrix @ column` for a row-major matrix."""
    rows, columns = matrix.shape
    result = np.empty((rows, 1))
    for row in range(rows):
        total = 0.0
        for index in range(columns):
            total += matrix[row, index] * column[index, 0]
        result[row, 0] = total
    return result


@_loop
def column_products(matrix: np.ndarray, column: np.ndarray) -> np.ndarray:
    """`matrix.T @ column` for a row-major matrix, a cache's worth of the result at a time."""
    rows, columns = matrix.shape
    result = np.empty((columns, 1))
    for start in range(0, columns, 2048):
        block = result[start : start + 2048, 0]
        for index in range(len(block)):
            block[index] = 0.0
        for row in range(rows):
            part, factor = matrix[row, start : start + 2048], column[row, 0]
            for index in range(len(block)):
                block[index] += part[index] * factor
    return result
