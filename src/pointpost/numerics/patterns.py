"""The pattern of a sparse matrix, and the columns that can be measured together."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pointpost.numerics.jit import cached_loop


def incidence(
    rows: NDArray[np.intp], columns: NDArray[np.intp], shape: tuple[int, int]
) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=shape)


def colour(pattern: sparse.csr_array) -> NDArray[np.intp]:
    """A colour for each column, such that no row holds one twice (Curtis, Powell and Reid)."""
    colours = np.full(pattern.shape[1], -1)
    if np.diff(pattern.indptr).max(initial=0) <= 1:
        return colours + 1
    by_column = pattern.tocsc()
    arrays = pattern.indptr, pattern.indices, by_column.indptr, by_column.indices
    _colour_greedily(*(array.astype(np.intp) for array in arrays), colours, colours.copy())
    return colours


@cached_loop()
def _colour_greedily(
    row_starts: NDArray[np.intp],
    columns: NDArray[np.intp],
    column_starts: NDArray[np.intp],
    rows: NDArray[np.intp],
    colours: NDArray[np.intp],
    barred_for: NDArray[np.intp],
) -> None:
    for column in range(len(colours)):
        for link in range(column_starts[column], column_starts[column + 1]):
            for other in range(row_starts[rows[link]], row_starts[rows[link] + 1]):
                if colours[columns[other]] >= 0:
                    barred_for[colours[columns[other]]] = column
        choice = 0
        while barred_for[choice] == column:
            choice += 1
        colours[column] = choice
