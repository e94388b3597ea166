"""Free a density from its number of rows.

A fit to some rows then reads only those. It is possible where each row's terms depend on that row
alone, which is tested on the data themselves.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.subtensor import AdvancedSubtensor

from pointpost.density.native.hoist import Hoisted
from pointpost.density.native.lengths import Shape, has_loops, rebuilt
from pointpost.model.evaluate import dependents, interpret

# Each half must have two rows, since one would broadcast.
_FEWEST_ROWS = 4


class Extent(NamedTuple):
    """A number of entries, which may grow with the rows."""

    fixed: int
    per_row: int = 0

    def at(self, rows: int) -> int:
        return self.fixed + self.per_row * rows


def free_of_rows(
    data: Hoisted,
    point: dict[Variable, np.ndarray],
    shapes: Sequence[tuple[int, ...]],
    wanted: bool,
) -> tuple[Hoisted, list[Extent], int]:
    """The graph, the extent of each term, and the number of rows: 0 if that has to stay fixed.

    The last outputs are the terms, of these `shapes`. An input's axis of rows gets no static
    length. `point` has values for the free variables, at which no effect is switched off.
    """
    fixed = data, [Extent(prod(shape)) for shape in shapes], 0
    rows = (*max(shapes, key=prod), 0)[0]
    loops = has_loops(list(toposort(data.outputs)))
    if not wanted:
        return fixed
    if rows < _FEWEST_ROWS or loops or not any(rows in value.shape for value in data.values):
        return fixed
    try:
        opened = _rebuilt(data, rows)
        moved = dependents(opened.outputs, [v for v in opened.inputs if None in v.type.shape])
        by_row = [output in moved for output in opened.outputs]
        if not _splits(data, opened, by_row, point, rows):
            return fixed
    except Exception:
        # Each Op has its own way to refuse fewer rows than it was written for.
        return fixed
    extents = [
        Extent(0, prod(shape[1:])) if has_rows else Extent(prod(shape))
        for shape, has_rows in zip(shapes, by_row[-len(shapes) :], strict=True)
    ]
    return opened, extents, rows


def of_rows(data: Hoisted, values: Sequence[np.ndarray], chosen: np.ndarray) -> list[np.ndarray]:
    """The inputs' values for the chosen rows."""
    return [
        np.asarray(value.take(chosen, variable.type.shape.index(None)), order=order)
        if None in variable.type.shape
        else value
        for variable, value, order in zip(data.inputs, values, data.orders, strict=True)
    ]


def _splits(
    whole: Hoisted,
    opened: Hoisted,
    by_row: Sequence[bool],
    point: dict[Variable, np.ndarray],
    rows: int,
) -> bool:
    """Whether each half of the rows, alone and shuffled, gets the terms that it had among all."""
    expected = interpret([*point, *whole.inputs], whole.outputs)(*point.values(), *whole.values)
    run = interpret([*point, *opened.inputs], opened.outputs)
    for half in np.array_split(np.random.default_rng(0).permutation(rows), 2):
        results = run(*point.values(), *of_rows(opened, whole.values, half))
        for found, wanted, has_rows in zip(results, expected, by_row, strict=True):
            if has_rows and np.shape(wanted)[:1] != (rows,):
                return False
            wanted = wanted[half] if has_rows else wanted
            if np.shape(found) != np.shape(wanted) or not np.isfinite(wanted).all():
                return False
            if not np.allclose(found, wanted, rtol=1e-11, atol=1e-13):
                return False
    return True


def _rebuilt(data: Hoisted, rows: int) -> Hoisted:
    counters = {
        variable
        for index, (variable, value) in enumerate(zip(data.inputs, data.values, strict=True))
        if index not in data.swappable and np.array_equal(value.ravel(), np.arange(rows))
    }

    def opened(shape: Shape, symbols: dict[int, Any]) -> Shape:
        """The first axis that is as long as the rows."""
        axis = shape.index(rows) if rows in shape else None
        return [symbols.get(rows) if index == axis else own for index, own in enumerate(shape)]

    def counted(node: Apply, position: int, symbols: dict[int, Any]) -> Variable | None:
        old = node.inputs[position]
        if not (position and old in counters and isinstance(node.op, AdvancedSubtensor)):
            return None
        return pt.arange(symbols[rows]).dimshuffle([0 if n > 1 else "x" for n in old.type.shape])

    return rebuilt(data, data.inputs, opened, counted)
