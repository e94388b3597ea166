"""Take the logarithm of stacked weights one by one, so that log(1 - sigmoid(x)) keeps its digits.

A zero-inflated or hurdle model stacks its two weights first. Past a logit of 37 one of them would
round to 0 and the gradient be NaN, and a profile that is level to infinity would stop there.
"""

from collections.abc import Sequence

import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.tensor.basic import Join, MakeVector
from pytensor.tensor.elemwise import DimShuffle


def with_logs_unstacked(outputs: Sequence[Variable]) -> list[Variable]:
    graph = FunctionGraph(outputs=outputs, copy_inputs=False, copy_orphans=False)
    dfs_rewriter(_unstack).rewrite(graph)
    return graph.outputs


@node_rewriter([pt.log])
def _unstack(graph: FunctionGraph, node: Apply) -> list[Variable] | None:
    logs = _logs_of_stack(node.inputs[0])
    return None if logs is None else [logs]


def _logs_of_stack(weights: Variable) -> Variable | None:
    node = weights.owner
    if node is None or weights.dtype != "float64":
        return None
    if isinstance(node.op, DimShuffle):
        logs = _logs_of_stack(node.inputs[0])
        return None if logs is None else node.op(logs)
    if isinstance(node.op, Join | MakeVector):
        return node.op(*(pt.log(part.astype("float64")) for part in node.inputs))
    return None
