"""Products with the design matrices of a job's cells: Z u, Z's, Z'WZ, and their adjoints."""

from typing import Any

from pointpost.density.native import machine
from pointpost.density.native import slots as s
from pointpost.density.native.pointers import (
    address_of,
    call,
    callee,
    fill,
    past,
    select,
    wholes_at,
)


@callee
def cell_set(table: Any, index: int) -> Any:
    return past(wholes_at(table[s.CELL_TABLE]), s.CELL_SLOTS * index)


@callee
def _rows(cells: Any, predictor: int, column: int, least_use: int) -> int:
    """How many cells a loop over this column of the design has to visit: all, or none."""
    use = wholes_at(cells[s.USES])[predictor * (cells[s.WIDTH] + 1) + column]
    return cells[s.CELLS] * (use >= least_use)


@callee
def run_cells(table: Any, memory: Any, program: int, latents: Any, into: int) -> None:
    """Put the design times `latents` in the column `into`, unless that is 0, and run a program."""
    for index in range(table[s.CELL_SETS]):
        cells = cell_set(table, index)
        count, width, code = cells[s.CELLS], cells[s.WIDTH], wholes_at(cells[s.PROGRAMS + program])
        for k in range(cells[s.PREDICTORS] if into else 0):
            result = past(memory, cells[into] + k * count)
            design = past(memory, cells[s.DESIGN_AT] + k * (width + 1) * count)
            offsets, has_offset = past(design, width * count), into == s.PREDICTED_AT
            for i in range(count):
                result[i] = select(has_offset, offsets[i], 0.0)
            for j in range(width):
                row, columns = past(design, j * count), past(wholes_at(cells[s.COLUMNS]), j * count)
                for i in range(_rows(cells, k, j, s.CONSTANT)):
                    result[i] += row[i] * latents[columns[i]]
        machine.run(code, memory, count)


@callee
def pull(table: Any, memory: Any, program: int, slopes_at: int, gradient: Any) -> None:
    """Add the transposed design times the column `slopes_at`, where the program fills it."""
    for index in range(table[s.CELL_SETS]):
        cells = cell_set(table, index)
        count, width = cells[s.CELLS], cells[s.WIDTH]
        for k in range(cells[s.PREDICTORS] if wholes_at(cells[s.PROGRAMS + program])[0] else 0):
            slopes = past(memory, cells[slopes_at] + k * count)
            for j in range(width):
                row = past(memory, cells[s.DESIGN_AT] + (k * (width + 1) + j) * count)
                columns = past(wholes_at(cells[s.COLUMNS]), j * count)
                used = _rows(cells, k, j, s.CONSTANT)
                _scatter_products(gradient, columns, row, slopes, used, 1.0)


@callee
def credit(table: Any, memory: Any, program: int, slopes_at: int, latents: Any) -> None:
    """The adjoint of the design in `run_cells`. Only slopes of RESULT_AT reach the offsets."""
    shift = table[s.COEFFICIENT_ADJOINTS_AT]
    for index in range(table[s.CELL_SETS]):
        cells = cell_set(table, index)
        count, width = cells[s.CELLS], cells[s.WIDTH]
        for k in range(cells[s.PREDICTORS] if wholes_at(cells[s.PROGRAMS + program])[0] else 0):
            slopes = past(memory, cells[slopes_at] + k * count)
            design = past(memory, cells[s.DESIGN_AT] + shift + k * (width + 1) * count)
            for j in range(width):
                row, columns = past(design, j * count), past(wholes_at(cells[s.COLUMNS]), j * count)
                for i in range(_rows(cells, k, j, s.MOVING)):
                    row[i] += slopes[i] * latents[columns[i]]
            offsets = past(design, width * count)
            for i in range(_rows(cells, k, width, s.MOVING) if slopes_at == s.RESULT_AT else 0):
                offsets[i] += slopes[i]


@callee
def assemble(table: Any, memory: Any, precision: Any) -> None:
    """Minus the Hessian in the latents, laid out as its Cholesky factor is."""
    fill(precision, table[s.ENTRIES], 0.0)
    weighted, square = past(memory, table[s.SCRATCH_AT]), past(memory, table[s.SQUARE_AT])
    for index in range(table[s.CELL_SETS]):
        cells = cell_set(table, index)
        count, width, size = cells[s.CELLS], cells[s.WIDTH], cells[s.PREDICTORS]
        for k in range(size):
            fill(weighted, width * count, 0.0)
            for other in range(size):
                second = past(memory, cells[s.SECOND_AT] + (k * size + other) * count)
                for j in range(width):
                    row = past(memory, cells[s.DESIGN_AT] + (other * (width + 1) + j) * count)
                    used = _rows(cells, other, j, s.CONSTANT)
                    _add_products(past(weighted, j * count), second, row, used, 1.0)
            design = past(memory, cells[s.DESIGN_AT] + k * (width + 1) * count)
            pairs = wholes_at(cells[s.PAIRS])
            if cells[s.IS_DENSE]:
                _multiply(table, memory, True, width, width, count, design, weighted, square)
            for j in range(width):
                used = _rows(cells, k, j, s.CONSTANT)
                for later in range(j, width):
                    if cells[s.IS_DENSE]:
                        precision[pairs[0]] -= square[j * width + later]
                        pairs = past(pairs, 1)
                        continue
                    left, right = past(design, j * count), past(weighted, later * count)
                    _scatter_products(precision, pairs, left, right, used, -1.0)
                    pairs = past(pairs, count)


@callee
def disassemble(table: Any, memory: Any, adjoint: Any) -> None:
    """The adjoint of `assemble`: into the design's, and into FORM_AT for the second derivatives."""
    shift = table[s.COEFFICIENT_ADJOINTS_AT]
    spread, square = past(memory, table[s.SCRATCH_AT]), past(memory, table[s.SQUARE_AT])
    for index in range(table[s.CELL_SETS]):
        cells = cell_set(table, index)
        count, width, size = cells[s.CELLS], cells[s.WIDTH], cells[s.PREDICTORS]
        fill(past(memory, cells[s.FORM_AT]), size * size * count, 0.0)
        for k in range(size):
            design = past(memory, cells[s.DESIGN_AT] + k * (width + 1) * count)
            pairs = wholes_at(cells[s.PAIRS])
            fill(spread, width * count, 0.0)
            for j in range(width):
                for later in range(j, width):
                    if cells[s.IS_DENSE]:
                        entry = adjoint[pairs[0]] * (2 if j == later else 1)
                        square[j * width + later] = square[later * width + j] = entry
                        pairs = past(pairs, 1)
                        continue
                    left, right = past(design, j * count), past(design, later * count)
                    to_left, to_right = past(spread, j * count), past(spread, later * count)
                    used = _rows(cells, k, j, s.CONSTANT) | _rows(cells, k, later, s.CONSTANT)
                    for i in range(used):
                        entry = adjoint[pairs[i]]
                        to_left[i] += entry * right[i]
                        to_right[i] += entry * left[i]
                    pairs = past(pairs, count)
            if cells[s.IS_DENSE]:
                _multiply(table, memory, False, count, width, width, design, square, spread)
            for other in range(size):
                form = past(memory, cells[s.FORM_AT] + (k * size + other) * count)
                second = past(memory, cells[s.SECOND_AT] + (k * size + other) * count)
                for j in range(width):
                    row = past(memory, cells[s.DESIGN_AT] + (other * (width + 1) + j) * count)
                    own, used = past(spread, j * count), _rows(cells, other, j, s.CONSTANT)
                    _add_products(form, own, row, used, -0.5)
                    moving = _rows(cells, other, j, s.MOVING)
                    _add_products(past(row, shift), own, second, moving, -1.0)


@callee
def _add_products(total: Any, left: Any, right: Any, count: int, scale: float) -> None:
    for i in range(count):
        total[i] += scale * left[i] * right[i]


@callee
def _scatter_products(
    totals: Any, places: Any, left: Any, right: Any, count: int, scale: float
) -> None:
    """Rows often come group by group, and each addition to one place in memory waits for the last.

    So four stretches of the rows take turns.
    """
    stretch = count >> 2
    for i in range(stretch):
        a, b, c = i + stretch, i + 2 * stretch, i + 3 * stretch
        totals[places[i]] += scale * left[i] * right[i]
        totals[places[a]] += scale * left[a] * right[a]
        totals[places[b]] += scale * left[b] * right[b]
        totals[places[c]] += scale * left[c] * right[c]
    for i in range(4 * stretch, count):
        totals[places[i]] += scale * left[i] * right[i]


@callee
def _multiply(
    table: Any, memory: Any, transposed: bool, m: int, n: int, k: int, a: Any, b: Any, result: Any
) -> None:
    """BLAS's product of column-major matrices. Fortran takes every argument by its address."""
    numbers = past(memory, table[s.FORTRAN_AT])
    words = wholes_at(address_of(numbers))
    words[0], words[1], words[2], words[3], words[4] = 84 if transposed else 78, 78, m, n, k
    numbers[5], numbers[6] = 1.0, 0.0
    rows, inner = past(words, 2), past(words, 4)
    shape = words, past(words, 1), rows, past(words, 3), inner, past(numbers, 5)
    operands = a, inner if transposed else rows, b, inner, past(numbers, 6), result, rows
    call(table[s.DGEMM], shape + operands)
