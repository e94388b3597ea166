"""Where a density has kinks, jumps and walls: the zeros of the expressions that it branches on."""

from collections.abc import Sequence

import pytensor.scalar as ps
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import Elemwise

from pointpost.model.hoist import dependents

_ON_SIGN = (ps.Abs, ps.Sign)
_ON_ORDER = (ps.GT, ps.GE, ps.LT, ps.LE, ps.Maximum, ps.Minimum, ps.Clip)


def switches(outputs: Sequence[Variable], free: Sequence[Variable]) -> list[Variable]:
    moving = dependents(outputs, free)
    found = []
    for node in toposort(outputs):
        if node.outputs[0] not in moving:
            continue
        first, *others = node.inputs
        if isinstance(node.op, Elemwise) and isinstance(node.op.scalar_op, _ON_SIGN):
            found.append(first)
        elif isinstance(node.op, Elemwise) and isinstance(node.op.scalar_op, _ON_ORDER):
            found += [first.astype("float64") - other for other in others]
    return found
