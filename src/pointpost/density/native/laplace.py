"""The latents' modes, their integral and its exact gradient, as one native function for all models.

The gradient is that of TMB (Kristensen et al., 2016), by the adjoint of each step. Laplace's method
is a quadrature with one node, and a sampler's standardised latents are a node that it chooses.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from pointpost.density.native import shell, simd
from pointpost.density.native import slots as s
from pointpost.density.native.cache import native_function
from pointpost.density.native.design import assemble, cell_set, credit, disassemble, pull, run_cells
from pointpost.density.native.links import link, unlink
from pointpost.density.native.pointers import (
    address_of,
    call,
    callee,
    copy,
    doubles_at,
    fill,
    past,
    wholes_at,
)
from pointpost.numerics.integrate import cholesky
from pointpost.numerics.integrate.modes import GAUSSIAN_REACH, SMALLEST_SCALE, TRUSTED_STEP
from pointpost.numerics.reparameterise import correlations, skew

# Newton's steps and their retreats. From far up an exponential, each gains only one unit.
MOST_ROUNDS = 100
# In a latent's scales. The gradient's error is of this order, and differences of it give Hessians.
CONVERGED = 1e-9
# Under this length, a step that no longer halves is rounding.
STALLED = 1e-5
# Beside a unit diagonal, a smaller pivot leaves the log determinant under four digits.
SMALLEST_PIVOT = 1e-6

_factor_columns, _reverse_columns = (
    callee(cholesky.factor_columns),
    callee(cholesky.reverse_columns),
)
_forward, _backward = callee(cholesky.substitute_forward), callee(cholesky.substitute_backward)
_with_slopes = callee(skew.with_slopes)
_to_factor, _carry_back = callee(correlations.to_factor), callee(correlations.carry_back)


@cache
def compiled() -> Any:
    source = (
        "def kernel(n, points, slopes, values, table): return run(n, points, slopes, values, table)"
    )
    return native_function(source, shell.SIGNATURE, "laplace", {}, lambda: ({"run": _run}, True))


@callee
def _run(dimension: int, points: Any, gradients: Any, values: Any, table: Any) -> int:
    size, status = np.int64(dimension), 0
    own = np.empty(1 if table[s.MEMORY] else table[s.MEMORY_SIZE] + s.LINE)
    aligned = (np.int64(own.ctypes.data) | 8 * s.LINE - 1) + 1
    memory = doubles_at(table[s.MEMORY] if table[s.MEMORY] else aligned)
    for index in range(table[shell.FIRST], table[shell.END]):
        point, gradient = past(points, size * index), past(gradients, size * index)
        if table[shell.CENTRE]:
            values[index] = _for_sampler(table, memory, point, gradient, size)
        else:
            values[index] = _evaluate(table, memory, point, gradient, index)
        # nutpie takes a positive status as a divergence, and goes on.
        status = 0 if abs(values[index]) < math.inf else 4
    # This keeps the memory alive until here.
    own[0] = 0.0
    return status


@callee
def _for_sampler(table: Any, memory: Any, z: Any, result: Any, size: int) -> float:
    """The parameters' coordinates are skewed, all are whitened, and correlations become factors."""
    point, skews = past(memory, table[s.POINT_AT]), doubles_at(table[s.SKEWS])
    gradient, count = past(point, size), table[s.PARAMETERS] if table[s.SKEWS] else 0
    copy(gradient, z, size)
    for j in range(count):
        gradient[j] = _with_slopes(z[j], past(skews, 5 * j))[0]
    shell.from_whitened(table, gradient, point, size)
    value = _to_factor(point, wholes_at(table[s.CORRELATED])) if count else 0.0
    value += _evaluate(table, memory, point, gradient, 0)
    if count:
        _carry_back(point, gradient, wholes_at(table[s.CORRELATED]))
    if shell.to_whitened(table, gradient, result, size):
        return math.nan
    for j in range(count):
        _, slope, bend = _with_slopes(z[j], past(skews, 5 * j))
        value += math.log(slope)
        result[j] = result[j] * slope + bend
    return value


@callee
def _evaluate(table: Any, memory: Any, point: Any, gradient: Any, index: int) -> float:
    job, size, outer = table[s.JOB], table[s.LATENTS], table[s.PARAMETERS]
    # Terms are mostly wanted at many values of the latents, for one of the parameters.
    is_new = job != s.TERMS or index == table[shell.FIRST]
    for j in range(0 if is_new else outer):
        is_new |= point[j] != past(point, -outer - size)[j]
    if is_new:
        fill(past(memory, table[s.COEFFICIENT_ADJOINTS_AT]), table[s.ADJOINTS_SIZE], 0.0)
        _parametric(table, memory, point, gradient)
        link(table, memory)
    value = memory[table[s.FORTRAN_AT]]
    if not abs(value) < math.inf:
        return value

    mode, slope = past(memory, table[s.MODE_AT]), past(memory, table[s.SLOPE_AT])
    if job == s.TERMS:
        run_cells(table, memory, s.VALUES, past(point, outer), s.PREDICTED_AT)
        terms = past(doubles_at(table[shell.TERMS]), table[shell.TERM_COUNT] * index)
        _add_values(table, memory, s.CELL_TERMS, terms)
        return value
    if job == s.JOINT:
        value += _slopes(table, memory, past(point, outer))
    else:
        copy(mode, past(doubles_at(table[s.START]), table[s.START_STEP] * index), size)
        if not _find_mode(table, memory):
            return math.nan
        value += _integrate(table, memory, past(point, outer), index)
        if job == s.MODES or job == s.PLACED:
            return value
    if job != s.INTEGRAL:
        copy(past(gradient, outer), slope, size)
    if job != s.JOINT:
        _follow_mode(table, memory)

    unlink(table, memory)
    _parametric(table, memory, point, gradient)
    return value


@callee
def _parametric(table: Any, memory: Any, point: Any, gradient: Any) -> None:
    """The parametric tensors, and the gradient of the priors plus those times their adjoints.

    The priors' value goes to FORTRAN_AT.
    """
    own = past(memory, table[s.OUTER_TABLE_AT])
    words, given = wholes_at(address_of(own)), wholes_at(table[s.OUTER_TABLE])
    for index in range(table[s.OUTER_TABLE_SIZE]):
        words[index] = given[index]
    words[shell.TERMS] = address_of(past(memory, table[s.PARAMETRIC_AT]))
    words[shell.ARGUMENTS + 2 * shell.WEIGHTS] = address_of(
        past(memory, table[s.PARAMETRIC_ADJOINTS_AT])
    )
    value = past(memory, table[s.FORTRAN_AT])
    call(table[s.OUTER], (table[s.PARAMETERS], point, gradient, value, words))


@callee
def _find_mode(table: Any, memory: Any) -> bool:
    """Newton's method, in which each block retreats by itself from a step that loses."""
    size, blocks, block_of = table[s.LATENTS], table[s.BLOCKS], wholes_at(table[s.BLOCK_OF])
    mode, step = past(memory, table[s.MODE_AT]), past(memory, table[s.STEP_AT])
    scales, logs = past(memory, table[s.SCALES_AT]), past(memory, table[s.LOGS_AT])
    before = past(logs, blocks)
    program = s.APPROXIMATE if table[s.JOB] >= s.STANDARDISED else s.NEWTON
    gaussian, previous, concave = table[s.GAUSSIAN] or program == s.APPROXIMATE, math.inf, True
    for attempt in range(MOST_ROUNDS):
        run_cells(table, memory, program, mode, s.PREDICTED_AT)
        if gaussian and previous < GAUSSIAN_REACH:
            return True
        if not gaussian:
            _sum_blocks(table, memory, logs)
            if attempt and _retreats(table, memory):
                continue
            copy(before, logs, blocks)
        fill(step, size, 0.0)
        pull(table, memory, program, s.FIRST_AT, step)
        if not (gaussian and attempt):
            concave = _factor(table, memory, not gaussian)
        _solve(table, memory, step, True, True)
        length = 0.0
        for j in range(size):
            own = (abs(step[j]) - 1e-15 * abs(mode[j])) / scales[j]
            if not (own < math.inf and scales[j] > SMALLEST_SCALE * abs(mode[j])):
                return False
            length = own if own > length else length
        if gaussian and not concave:
            return False
        if not gaussian and (length < CONVERGED or previous / 2 < length < STALLED):
            if concave:
                return True
            # A stationary point that is no maximum, as 0 is for a squared effect.
            for j in range(size):
                step[j] += scales[j] * logs[block_of[j]]
        for j in range(size):
            mode[j] += step[j]
        previous = length
    return False


@callee
def _retreats(table: Any, memory: Any) -> bool:
    block_of, logs = wholes_at(table[s.BLOCK_OF]), past(memory, table[s.LOGS_AT])
    mode, step = past(memory, table[s.MODE_AT]), past(memory, table[s.STEP_AT])
    scales, blocks, retreats = past(memory, table[s.SCALES_AT]), table[s.BLOCKS], False
    marks = past(logs, 2 * blocks)
    fill(marks, blocks, 0.0)
    for j in range(table[s.LATENTS]):
        block = block_of[j]
        if not logs[block] >= logs[blocks + block] and abs(step[j]) > TRUSTED_STEP * scales[j]:
            marks[block], retreats = 0.75, True
    for j in range(table[s.LATENTS] if retreats else 0):
        back = marks[block_of[j]] * step[j]
        mode[j] -= back
        step[j] -= back
    return retreats


@callee
def _factor(table: Any, memory: Any, may_add_ridge: bool) -> bool:
    """Whether the precision is positive definite. The blocks where not are marked in LOGS_AT."""
    size, starts, order = table[s.LATENTS], wholes_at(table[s.STARTS]), wholes_at(table[s.ORDER])
    precision, factor = past(memory, table[s.PRECISION_AT]), past(memory, table[s.FACTOR_AT])
    scales, block_of = past(memory, table[s.SCALES_AT]), wholes_at(table[s.BLOCK_OF])
    marks, rows = past(memory, table[s.LOGS_AT]), wholes_at(table[s.FACTOR_ROWS])
    failed = past(marks, 2 * table[s.BLOCKS])
    assemble(table, memory, precision)
    for column in range(size):
        diagonal = abs(precision[starts[column]])
        scales[order[column]] = 1 / math.sqrt(diagonal) if diagonal else 1.0
    ridge = 1e-3
    for attempt in range(10):
        copy(factor, precision, table[s.ENTRIES])
        _factor_columns(starts, rows, table[s.HEAD], factor)
        _lapack(table, memory, table[s.DPOTRF], factor, factor)
        fill(failed, table[s.BLOCKS], 0.0)
        definite = True
        for column in range(size):
            if not factor[starts[column]] * scales[order[column]] > SMALLEST_PIVOT:
                failed[block_of[order[column]]], definite = 1.0, False
        if definite or not may_add_ridge:
            return definite and not attempt
        if not attempt:
            copy(marks, failed, table[s.BLOCKS])
        for column in range(size):
            scale = scales[order[column]]
            precision[starts[column]] += failed[block_of[order[column]]] * ridge / (scale * scale)
        ridge *= 14.0
    return False


@callee
def _lapack(table: Any, memory: Any, routine: int, source: Any, target: Any) -> None:
    """Apply a routine to the dense corner's lower triangle. NaN if it fails."""
    size, square = table[s.LATENTS] - table[s.HEAD], past(memory, table[s.SQUARE_AT])
    if not size:
        return
    starts = past(wholes_at(table[s.STARTS]), table[s.LATENTS] - size)
    for column in range(size):
        copy(past(square, column * (size + 1)), past(source, starts[column]), size - column)
    words = wholes_at(address_of(past(memory, table[s.FORTRAN_AT])))
    words[0], words[1], words[2] = 76, size, 0
    call(routine, (words, past(words, 1), square, past(words, 1), past(words, 2)))
    if words[2]:
        fill(square, size * size, math.nan)
    for column in range(size):
        copy(past(target, starts[column]), past(square, column * (size + 1)), size - column)


@callee
def _solve(table: Any, memory: Any, vector: Any, forward: bool, backward: bool) -> None:
    starts, rows = wholes_at(table[s.STARTS]), wholes_at(table[s.FACTOR_ROWS])
    order, factor = wholes_at(table[s.ORDER]), past(memory, table[s.FACTOR_AT])
    _forward(starts, rows, order, table[s.LATENTS] if forward else 0, factor, vector)
    _backward(starts, rows, order, table[s.LATENTS] if backward else 0, factor, vector)


@callee
def _sum_blocks(table: Any, memory: Any, totals: Any) -> None:
    fill(totals, table[s.BLOCKS], 0.0)
    _add_values(table, memory, s.CELL_BLOCKS, totals)


@callee
def _add_values(table: Any, memory: Any, groups_slot: int, totals: Any) -> None:
    for index in range(table[s.CELL_SETS]):
        cells = cell_set(table, index)
        values, groups = past(memory, cells[s.VALUES_AT]), wholes_at(cells[groups_slot])
        for i in range(cells[s.CELLS]):
            totals[groups[i]] += values[i]


@callee
def _slopes(table: Any, memory: Any, latents: Any) -> float:
    """The cells' total at these latents. Its gradient goes to SLOPE_AT and to the adjoints."""
    run_cells(table, memory, s.SLOPES, latents, s.PREDICTED_AT)
    fill(past(memory, table[s.SLOPE_AT]), table[s.LATENTS], 0.0)
    pull(table, memory, s.SLOPES, s.RESULT_AT, past(memory, table[s.SLOPE_AT]))
    credit(table, memory, s.SLOPES, s.RESULT_AT, latents)
    total = 0.0
    for index in range(table[s.CELL_SETS]):
        cells = cell_set(table, index)
        values = past(memory, cells[s.VALUES_AT])
        for i in range(cells[s.CELLS]):
            total += values[i]
    return total


@callee
def _integrate(table: Any, memory: Any, chosen: Any, index: int) -> float:
    """The log of the sum over the nodes. A STANDARDISED job has one, the `chosen`."""
    job, size, blocks = table[s.JOB], table[s.LATENTS], table[s.BLOCKS]
    starts, order = wholes_at(table[s.STARTS]), wholes_at(table[s.ORDER])
    mode, node = past(memory, table[s.MODE_AT]), past(memory, table[s.NODE_AT])
    factor, slope = past(memory, table[s.FACTOR_AT]), past(memory, table[s.SLOPE_AT])
    move, adjoint = past(memory, table[s.STEP_AT]), past(memory, table[s.FACTOR_ADJOINTS_AT])
    standard = chosen if job >= s.STANDARDISED else doubles_at(table[s.STANDARD])
    nodes = table[s.NODES] if job == s.INTEGRAL else 1
    value = 0.0 if job >= s.STANDARDISED else size * math.log(2 * math.pi) / 2
    for column in range(size):
        value -= simd.log(factor[starts[column]])
    for column in range(size):
        adjoint[starts[column]] = -1 / factor[starts[column]]

    shares, rows = past(memory, table[s.LOGS_AT]), wholes_at(table[s.FACTOR_ROWS])
    for m in range(nodes if nodes > 1 else 0):
        _place(table, memory, past(standard, m * size))
        run_cells(table, memory, s.VALUES, node, s.PREDICTED_AT)
        _sum_blocks(table, memory, past(shares, m * blocks))
    if nodes > 1:
        value += _normalise(shares, doubles_at(table[s.LOG_WEIGHTS]), nodes, blocks)
    for m in range(nodes):
        _place(table, memory, past(standard, m * size))
        if job == s.PLACED:
            break
        if nodes > 1:
            _weigh(table, memory, past(shares, m * blocks))
        total = _slopes(table, memory, node)
        value += total if nodes == 1 else 0.0
        by_mode = past(memory, table[s.MODE_ADJOINTS_AT])
        for j in range(size):
            by_mode[j] += slope[j]
        if nodes > 1 or job >= s.STANDARDISED:
            _solve(table, memory, slope, True, False)
            for column in range(size):
                for entry in range(starts[column], starts[column + 1]):
                    adjoint[entry] -= move[order[rows[entry]]] * slope[order[column]]
    if nodes > 1:
        fill(shares, blocks, 1.0)
        _weigh(table, memory, shares)

    if table[s.FOUND_LATENTS]:
        found = past(doubles_at(table[s.FOUND_LATENTS]), size * index)
        copy(found, node if job >= s.STANDARDISED else mode, size)
    if table[s.FOUND_FACTORS]:
        entries, scales = table[s.ENTRIES], past(memory, table[s.SCALES_AT])
        copy(past(doubles_at(table[s.FOUND_SCALES]), size * index), scales, size)
        copy(past(doubles_at(table[s.FOUND_FACTORS]), entries * index), factor, entries)
    return value


@callee
def _place(table: Any, memory: Any, standard: Any) -> None:
    """The node at these standard coordinates goes to NODE_AT, and its move to STEP_AT."""
    mode, node = past(memory, table[s.MODE_AT]), past(memory, table[s.NODE_AT])
    move = past(memory, table[s.STEP_AT])
    copy(move, standard, table[s.LATENTS])
    _solve(table, memory, move, False, table[s.NODES] > 1 or table[s.JOB] >= s.STANDARDISED)
    for j in range(table[s.LATENTS]):
        node[j] = mode[j] + move[j]


@callee
def _normalise(logs: Any, log_weights: Any, nodes: int, blocks: int) -> float:
    """Turn each node's log density into its share of its block. NaN counts as -inf."""
    value = 0.0
    for block in range(blocks):
        peak, total = -math.inf, 0.0
        for entry in range(block, nodes * blocks, blocks):
            logs[entry] += log_weights[entry]
            peak = logs[entry] if logs[entry] > peak else peak
        for entry in range(block, nodes * blocks, blocks):
            logs[entry] = math.exp(logs[entry] - peak) if logs[entry] > peak - 60 else 0.0
            total += logs[entry]
        for entry in range(block, nodes * blocks, blocks):
            logs[entry] /= total
        value += peak + math.log(total)
    return value


@callee
def _weigh(table: Any, memory: Any, shares: Any) -> None:
    """Each cell's own weight times its block's share, which is Fisher's identity."""
    for index in range(table[s.CELL_SETS]):
        cells = cell_set(table, index)
        weights, blocks = past(memory, cells[s.WEIGHTS_AT]), wholes_at(cells[s.CELL_BLOCKS])
        own = past(doubles_at(table[s.BASE]), cells[s.WEIGHTS_AT])
        for i in range(cells[s.CELLS]):
            weights[i] = own[i] * shares[blocks[i]]


@callee
def _follow_mode(table: Any, memory: Any) -> None:
    """Carry the adjoints of the factor and of the mode back to the coefficients."""
    size, corner, starts = (
        table[s.LATENTS],
        table[s.LATENTS] - table[s.HEAD],
        wholes_at(table[s.STARTS]),
    )
    factor, adjoint = past(memory, table[s.FACTOR_AT]), past(memory, table[s.FACTOR_ADJOINTS_AT])
    mode, by_mode = past(memory, table[s.MODE_AT]), past(memory, table[s.MODE_ADJOINTS_AT])
    approximate = table[s.JOB] >= s.STANDARDISED
    has_left_mode = approximate or table[s.NODES] > 1
    if has_left_mode:
        corner = 0
    else:
        # The adjoint of a log determinant is the inverse.
        _lapack(table, memory, table[s.DPOTRI], factor, adjoint)
    for column in range(size - corner, size):
        for entry in range(starts[column], starts[column + 1]):
            adjoint[entry] *= -0.5 if entry == starts[column] else -1.0
    rows = wholes_at(table[s.FACTOR_ROWS])
    _reverse_columns(starts, rows, table[s.HEAD], size - corner, factor, adjoint)
    disassemble(table, memory, adjoint)

    # The approximation is the cell itself where that is Gaussian, and has no bends elsewhere.
    bends, turns = (s.APPROXIMATE_BENDS, s.APPROXIMATE_TURNS) if approximate else (s.BENDS, s.TURNS)
    run_cells(table, memory, bends, mode, s.PREDICTED_AT if has_left_mode else 0)
    pull(table, memory, bends, s.RESULT_AT, by_mode)
    credit(table, memory, bends, s.RESULT_AT, mode)
    _solve(table, memory, by_mode, True, True)
    run_cells(table, memory, turns, by_mode, s.DIRECTION_AT)
    credit(table, memory, turns, s.RESULT_AT, mode)
    credit(table, memory, turns, s.FIRST_AT, by_mode)
