"""A problem's cells, laid out in the arrays that the native integral works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pointpost.density.native import shell
from pointpost.density.native import slots as s
from pointpost.density.predictors.cells import Cells, cells_of
from pointpost.density.predictors.coefficients import Coefficients, whole_lines
from pointpost.density.predictors.programs import Columns, is_gaussian, programs
from pointpost.density.predictors.summands import MOST_SUMMANDS, Summands, expanded
from pointpost.density.predictors.tensors import Kind, Tensors, Unstructured
from pointpost.model.problem import Problem
from pointpost.numerics.integrate.joint import Indices
from pointpost.numerics.integrate.structure import Structure
from pointpost.numerics.objective import Array
from pointpost.numerics.patterns import incidence

# BLAS does this many multiplications in the time that a scattered one takes.
BLAS_ADVANTAGE = 16
# Under this width, calling BLAS costs more than it saves.
NARROWEST_DENSE = 8


@dataclass
class CellSet:
    """`columns` (width, cells) are each cell's latents. The offsets are into the coefficients."""

    cells: Cells
    columns: Indices
    is_dense: bool
    design: int
    weights: int
    leaves: dict[int, int]
    moving_leaves: set[int]
    uses: Indices
    # Where a Gaussian approximation's slopes at zero, and then its curvatures, are kept.
    approximation: int = 0

    @property
    def count(self) -> int:
        return len(self.cells.terms)

    @property
    def size(self) -> int:
        return len(self.cells.predictors)


class PredictorForm:
    """Raises `Unstructured` for a problem that has no such form."""

    def __init__(self, problem: Problem) -> None:
        graph, latents = problem.graph, problem.names("latent")
        self.parameters = problem.coordinates[latents[0]].start
        self.size = problem.variables.size - self.parameters
        if problem.variables.discrete.any() or not self.parameters:
            raise Unstructured
        point = dict(zip(graph.free, problem.variables.at(problem.general_point), strict=True))
        inputs = {v: (Kind.OBSERVED, problem.observed[n]) for n, v in graph.observed.items()}
        for name, variable in graph.free.items():
            inputs[variable] = Kind.LINEAR if name in latents else Kind.PARAMETRIC, point[name]
        priors, terms = graph.parts()[:3], list(graph.terms.values())
        tensors = Tensors(terms, inputs)
        if any(map(tensors.is_latent, priors)):
            raise Unstructured
        self._firsts = {
            graph.free[n]: problem.coordinates[n].start - self.parameters for n in latents
        }
        self.coefficients = Coefficients(tensors)
        self.sets = [
            self._laid_out(tensors, cells)
            for term, where in zip(terms, problem.terms.values(), strict=True)
            for cells in cells_of(tensors, term, where.start)
        ]
        self.gaussian = all(is_gaussian(own.cells) for own in self.sets)
        self.fits_other_data = not tensors.indexes_by_observed
        self.structure = self._structure(problem.term_count)
        self.coefficients.compile(problem, priors)
        self._lay_out_memory()
        self._table[shell.TERM_COUNT] = problem.term_count

    def base(self, weights: Array, observed: Sequence[np.ndarray]) -> Array:
        """The coefficients where every parametric tensor is zero, with room for approximations."""
        base = self.coefficients.base(observed, self._with_approximations)
        for own in self.sets:
            base[own.weights : own.weights + own.count] = weights[own.cells.terms]
        return base

    def table(self, nodes: int) -> np.ndarray:
        """A job's slots that follow from the form. The memory has room for this many nodes."""
        table = self._table.copy()
        table[s.LOGS_AT] = table[s.MEMORY_SIZE]
        table[s.MEMORY_SIZE] += max(nodes, 3) * table[s.BLOCKS]
        return table

    def _laid_out(self, tensors: Tensors, cells: Cells) -> CellSet:
        def is_open(tensor: Any) -> bool:
            return tensors.is_latent(tensor) and tensor.owner is not None

        count, coefficients = len(cells.terms), self.coefficients
        parts = [
            (k, part)
            for k, entries in enumerate(cells.predictors.values())
            for part in expanded(tensors, Summands.of(*entries), is_open)
        ]
        keys = {
            index: part.owners * self.size + self._firsts[part.tensor] + part.places
            for index, (_, part) in enumerate(parts)
            if part.tensor in self._firsts
        }
        used = np.unique(np.concatenate([np.empty(0, np.intp), *keys.values()]))
        owners, latents = np.divmod(used, self.size)
        places = np.arange(len(used)) - np.searchsorted(owners, owners)
        union, width = np.unique(latents), int(places.max(initial=-1)) + 1
        is_dense = width >= NARROWEST_DENSE and 2 * len(union) ** 2 < BLAS_ADVANTAGE * width**2
        if is_dense:
            places, width = np.searchsorted(union, latents), len(union)
        if count * (width if is_dense else width**2 // 2) > MOST_SUMMANDS:
            raise Unstructured
        # A cell with fewer latents than the rest repeats one, with a coefficient of zero.
        columns = np.empty((width, count), np.intp)
        if is_dense:
            columns[:] = union[:, None]
        elif width:
            columns[:] = latents[0]
            columns[:, owners] = latents
            columns[places, owners] = latents

        design = coefficients.reserve(len(cells.predictors) * (width + 1) * count)
        uses = np.full((len(cells.predictors), width + 1), s.EMPTY)
        for index, (k, part) in enumerate(parts):
            column = places[np.searchsorted(used, keys[index])] if index in keys else width
            factors = part.factors if index in keys else (*part.factors, (part.tensor, part.places))
            targets = design + (k * (width + 1) + column) * count + part.owners
            moves = coefficients.link(targets, part.numbers, factors)
            uses[k, column] = np.maximum(uses[k, column], s.MOVING if moves else s.CONSTANT)
        leaves = {node: coefficients.reserve(count) for node in cells.leaves}
        moving = set()
        for node, (tensor, read) in cells.leaves.items():
            targets = leaves[node] + np.arange(count)
            if coefficients.link(targets, np.ones(count), [(tensor, read.clip(0))]):
                moving.add(node)
        weights = coefficients.reserve(count)
        return CellSet(cells, columns, is_dense, design, weights, leaves, moving, uses)

    def _structure(self, terms: int) -> Structure:
        touches = sparse.csr_array((terms, self.size), dtype=bool)
        pattern = sparse.csr_array((self.size, self.size), dtype=bool)
        for own in self.sets:
            columns = own.columns[:, :1] if own.is_dense else own.columns
            cells = np.broadcast_to(np.arange(columns.shape[1]), columns.shape).ravel()
            members = incidence(cells, columns.ravel(), (own.count, self.size))
            pattern += members.T @ members
            of_cells = np.broadcast_to(own.cells.terms, own.columns.shape).ravel()
            touches += incidence(of_cells, own.columns.ravel(), touches.shape)
        return Structure(touches, np.zeros(terms, bool), pattern)

    def _lay_out_memory(self) -> None:
        cholesky, blocks, size = self.structure.cholesky, self.structure.blocks, self.size
        coefficients, table, used = self.coefficients, np.zeros(s.SLOT_COUNT, np.int64), 0

        def reserve(count: int) -> int:
            nonlocal used
            first, used = used, used + whole_lines(count)
            return first

        reserve(coefficients.count)
        for own in self.sets:
            own.approximation = reserve((own.size + own.size**2) * own.count)
        self._with_approximations = used
        corner = size - cholesky.head
        side = max(corner, *(len(own.columns) * own.is_dense for own in self.sets))
        for slot, count in {
            s.OUTER_TABLE_AT: coefficients.table_size,
            s.PARAMETRIC_AT: coefficients.parametric_count,
            s.POINT_AT: 2 * (self.parameters + size),
            s.FORTRAN_AT: 8,
            **dict.fromkeys((s.MODE_AT, s.NODE_AT, s.STEP_AT, s.SLOPE_AT, s.SCALES_AT), size),
            **dict.fromkeys((s.PRECISION_AT, s.FACTOR_AT), cholesky.entries),
            s.SCRATCH_AT: max(own.columns.size for own in self.sets),
            s.SQUARE_AT: side**2,
            s.COEFFICIENT_ADJOINTS_AT: coefficients.count,
            s.PARAMETRIC_ADJOINTS_AT: coefficients.parametric_count,
            s.MODE_ADJOINTS_AT: size,
            s.FACTOR_ADJOINTS_AT: cholesky.entries,
        }.items():
            table[slot] = reserve(count)
        shift = table[s.COEFFICIENT_ADJOINTS_AT]
        table[s.ADJOINTS_SIZE] = used - shift

        # Cells of no latent make up a block of their own.
        of_term = np.where(blocks.of_term < 0, blocks.count, blocks.of_term)
        self._arrays: list[np.ndarray] = []
        self.cell_table = rows = np.zeros((len(self.sets), s.CELL_SLOTS), np.int64)
        for own, row in zip(self.sets, rows, strict=True):
            row[: s.COLUMNS] = own.count, own.size, len(own.columns), own.is_dense
            row[[s.DESIGN_AT, s.WEIGHTS_AT, s.VALUES_AT]] = (
                own.design,
                own.weights,
                reserve(own.count),
            )
            for slot in (s.PREDICTED_AT, s.FIRST_AT, s.DIRECTION_AT, s.RESULT_AT):
                row[slot] = reserve(own.size * own.count)
            for slot in (s.SECOND_AT, s.FORM_AT):
                row[slot] = reserve(own.size**2 * own.count)
            columns = own.columns[:, :1] if own.is_dense else own.columns
            pairs = cholesky.slots(*(columns[side] for side in np.triu_indices(len(columns))))
            arrays = {
                s.COLUMNS: own.columns,
                s.PAIRS: pairs,
                s.USES: own.uses,
                s.CELL_BLOCKS: of_term[own.cells.terms],
            }
            self._point_to(row, arrays | {s.CELL_TERMS: own.cells.terms})
        registers = 0
        operations = products = 0
        for own, row in zip(self.sets, rows, strict=True):
            moving = {n: at + shift for n, at in own.leaves.items() if n in own.moving_leaves}
            offsets = Columns(own.count, row, own.leaves, moving, own.approximation)
            codes, needed = programs(own.cells, offsets, used)
            self._point_to(row, {s.PROGRAMS + index: code for index, code in enumerate(codes)})
            registers = max(registers, needed)
            operations += own.count * (int(codes[s.SLOPES][0]) + 12 * own.size * len(own.columns))
            products += (
                own.size * own.count * len(own.columns) ** 2 // (1 + BLAS_ADVANTAGE * own.is_dense)
            )

        counts = np.diff(cholesky.starts)
        products += (counts[: cholesky.head] ** 2).sum() + corner**3 // (3 * BLAS_ADVANTAGE)
        # Vectorised operations at one node, and scattered products to build and factor the Hessian.
        self.work = operations, int(products)
        numbers = {s.PARAMETERS: self.parameters, s.LATENTS: size, s.GAUSSIAN: self.gaussian}
        numbers |= {s.MEMORY_SIZE: used + registers, s.OUTER_TABLE_SIZE: coefficients.table_size}
        numbers |= {
            s.COEFFICIENTS: coefficients.count,
            s.LINK_RUNS: len(coefficients.runs),
            s.CELL_SETS: len(rows),
        }
        numbers |= {s.HEAD: cholesky.head, s.ENTRIES: cholesky.entries, s.BLOCKS: blocks.count + 1}
        table[list(numbers)] = list(numbers.values())
        arrays = {s.TARGETS: coefficients.targets, s.SOURCES: coefficients.sources}
        arrays |= {
            s.NUMBERS: coefficients.numbers,
            s.LINKS: coefficients.runs,
            s.CELL_TABLE: rows,
            s.BLOCK_OF: blocks.of_latent,
        }
        arrays |= {s.STARTS: cholesky.starts, s.FACTOR_ROWS: cholesky.rows, s.ORDER: cholesky.order}
        self._point_to(table, arrays)
        self._table = table

    def _point_to(self, table: np.ndarray, arrays: Mapping[int, np.ndarray]) -> None:
        for slot, array in arrays.items():
            kept = np.ascontiguousarray(array, float if array.dtype.kind == "f" else np.int64)
            self._arrays.append(kept)
            table[slot] = kept.ctypes.data
