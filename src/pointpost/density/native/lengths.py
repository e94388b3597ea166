"""Free a density from the lengths of its arrays, so that changing one compiles nothing.

A length that stands in the graph as a number is read off an input that has the same. That is right
even where the two agree by chance, since the code is found again by its graph alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.compile.builders import SymbolicOp
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort
from pytensor.scan.op import Scan
from pytensor.tensor import TensorConstant, TensorType
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.shape import Reshape, SpecifyShape

from pointpost.density.native.hoist import Hoisted
from pointpost.density.native.vectorise import WIDE

type Shape = Sequence[Any]


def free_of_lengths(data: Hoisted) -> Hoisted:
    """All but those of short last axes in a formula: unknown, they cost 2 to 4 times."""
    nodes = list(toposort(data.outputs))
    if has_loops(nodes):
        return data
    variables = [*data.free, *data.inputs]
    lengths = {length for variable in variables for length in variable.type.shape} - {None, 0, 1}
    for node in nodes:
        is_formula = isinstance(node.op, Elemwise) and not isinstance(node.op.scalar_op, ps.Mul)
        if is_formula and (shape := node.outputs[0].type.shape)[:1] == (None,):
            lengths -= {length for length in shape if length and length < WIDE}

    def opened(shape: Shape, symbols: dict[int, Any]) -> Shape:
        return [symbols.get(length) if length in lengths else length for length in shape]

    try:
        return rebuilt(data, variables, opened) if lengths else data
    except Exception:
        # Each Op has its own way to refuse lengths that it does not know.
        return data


def has_short_axes(data: Hoisted) -> bool:
    variables = [*data.free, *data.inputs]
    return any(1 < (length or WIDE) < WIDE for v in variables for length in v.type.shape)


def has_loops(nodes: Sequence[Apply]) -> bool:
    return any(isinstance(node.op, Scan) for node in nodes)


def rebuilt(
    data: Hoisted,
    variables: Sequence[Variable],
    opened: Callable[[Shape, dict[int, Any]], Shape],
    special: Callable[[Apply, int, dict[int, Any]], Variable | None] = lambda *_: None,
) -> Hoisted:
    """The graph with fewer static lengths in these of its inputs.

    `opened` puts the symbols for some lengths into a shape, or None where it is given no symbol.
    `special` may replace the operand at a position of a node.
    """
    new = {v: v.type.clone(shape=opened(v.type.shape, {}))() for v in variables}
    symbols: dict[int, Any] = {}
    for old, fresh in new.items():
        for axis, length in enumerate(old.type.shape):
            if length != fresh.type.shape[axis] and length not in symbols:
                symbols[length] = fresh.shape[axis]

    def operand(node: Apply, position: int, old: Variable) -> Variable:
        if (other := special(node, position, symbols)) is not None:
            return other
        if not isinstance(old, TensorConstant):
            return new.get(old, old)
        is_shape = position and isinstance(node.op, Alloc | Reshape | SpecifyShape)
        given = old.data.ravel().tolist() if is_shape else old.type.shape
        if None not in opened(given, {}):
            return old
        lengths = opened(given, symbols)
        if is_shape:
            return pt.as_tensor(lengths if old.ndim else lengths[0], dtype="int64")
        return old if old.unique_value is None else pt.alloc(old.unique_value, *lengths)

    for node in toposort(data.outputs):
        operands = [operand(node, position, old) for position, old in enumerate(node.inputs)]
        if operands != node.inputs:
            # Calling an Op such as LogSumExp builds its inner graph anew, for these types.
            outputs = (
                node.op(*operands, return_list=True)
                if isinstance(node.op, SymbolicOp)
                else node.op.make_node(*operands).outputs
            )
            pairs = zip(outputs, node.outputs, strict=True)
            new.update({old: _as_broadcast(fresh, old) for fresh, old in pairs})
    free, inputs, outputs = ([new.get(v, v) for v in part] for part in data.graph)
    return replace(data, free=free, inputs=inputs, outputs=outputs)


def _as_broadcast(fresh: Variable, old: Variable) -> Variable:
    """A length must be known to be 1 in order to broadcast."""
    if not isinstance(old.type, TensorType) or fresh.broadcastable == old.broadcastable:
        return fresh
    return pt.specify_broadcastable(fresh, *(a for a, unit in enumerate(old.broadcastable) if unit))
