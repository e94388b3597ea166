"""A late rewrite that swaps PyTensor's slowest operations on long arrays for those in `simd`."""

from math import prod
from typing import Any, ClassVar

import numpy as np
import pytensor.scalar as ps
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import (
    SequentialGraphRewriter,
    dfs_rewriter,
    graph_rewriter,
    node_rewriter,
)
from pytensor.link.numba.dispatch.basic import (
    numba_njit,
    register_funcify_and_cache_key,
)
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.rewriting.ofg import inline_symbolic_for_fusion
from pytensor.tensor.subtensor import AdvancedIncSubtensor, AdvancedSubtensor

from pointpost.density.native import simd
from pointpost.density.native.hoist import Order

# A loop, or a last axis, that is shorter than this hardly fills the processor's vectors.
WIDE = 32

_FUNCTIONS = {
    **{ps.Exp: simd.exp, ps.Expm1: simd.expm1, ps.Pow: simd.power, ps.Sigmoid: simd.sigmoid},
    **{ps.Log: simd.log, ps.Log1p: simd.log1p, ps.Log1mexp: simd.log1mexp},
    ps.Softplus: simd.softplus,
}
# These have a second loop for negative arguments, so they are never fused.
_LOOPS = {ps.GammaLn: simd.gammalns, ps.Psi: simd.digammas}


def _twin(kind: type) -> Elemwise:
    """The same scalar Op under another type, which Numba lowers to our function."""
    twin = type(f"Simd{kind.__name__}", (kind,), {})
    register_funcify_and_cache_key(twin)(lambda op, **_: (_FUNCTIONS[kind], twin.__name__))
    return Elemwise(twin())


_TWINS = {kind: _twin(kind) for kind in _FUNCTIONS}

_INSTRUCTIONS = (
    *(ps.Add, ps.Sub, ps.Mul, ps.TrueDiv, ps.Reciprocal, ps.Neg, ps.Abs, ps.Sign, ps.Sqr, ps.Sqrt),
    *(ps.Maximum, ps.Minimum, ps.Clip, ps.Switch, ps.Second, ps.Cast, ps.Identity, ps.Composite),
    *(ps.LogicalComparison, ps.FixedLogicalComparison, ps.BinaryBitOp, ps.UnaryBitOp),
)


class DataProduct(Op):
    """A data matrix, or its transpose, times a column. BLAS's wrappers take seconds to compile."""

    __props__ = ("transposed", "by_columns")

    def __init__(self, transposed: bool, by_columns: bool) -> None:
        self.transposed, self.by_columns = transposed, by_columns

    def make_node(self, matrix: Variable, column: Variable) -> Apply:
        shape = (matrix.type.shape[self.transposed], 1)
        return Apply(self, [matrix, column], [column.type.clone(shape=shape)()])

    def perform(self, node: Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0] = (inputs[0].T if self.transposed else inputs[0]) @ inputs[1]


@register_funcify_and_cache_key(DataProduct)
def _lower_product(op: DataProduct, **_: Any) -> tuple[Any, str]:
    product = simd.row_products if op.by_columns == op.transposed else simd.column_products

    def of_transpose(matrix: Any, column: Any) -> Any:
        return product(matrix.T, column)

    key = f"data product {op.transposed} {op.by_columns}"
    return numba_njit(of_transpose) if op.by_columns else product, key


class Flat(Op):
    """One of `_FUNCTIONS` or `_LOOPS` in a loop of its own, over all of an array's axes at once."""

    __props__ = ("kind",)

    def __init__(self, kind: type) -> None:
        self.kind = kind

    def make_node(self, array: Variable) -> Apply:
        return Apply(self, [array], [array.type()])

    def perform(self, node: Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0] = np.vectorize(self.kind().impl, otypes=[float])(inputs[0])


@register_funcify_and_cache_key(Flat)
def _lower_flat(op: Flat, **_: Any) -> tuple[Any, str]:
    function, loop = _FUNCTIONS.get(op.kind), _LOOPS.get(op.kind)

    def by_loop(array: Any) -> Any:
        source, result = np.ascontiguousarray(array), np.empty(array.shape)
        loop(source.ravel(), result.ravel(), source.size)  # type: ignore[misc]
        return result

    def flat(array: Any) -> Any:
        source, result = np.ascontiguousarray(array), np.empty(array.shape)
        for index in range(source.size):
            result.flat[index] = function(source.flat[index])  # type: ignore[misc]
        return result

    return numba_njit(by_loop if loop else flat, fastmath=False), f"flat {op.kind.__name__}"


class Fence(Op):
    """Passes an array on. It keeps indexing, which cannot be vectorised, out of a fused loop."""

    __props__ = ()
    view_map: ClassVar = {0: [0]}

    def make_node(self, array: Variable) -> Apply:
        return Apply(self, [array], [array.type()])

    def perform(self, node: Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0] = inputs[0]


@register_funcify_and_cache_key(Fence)
def _lower_fence(op: Fence, **_: Any) -> tuple[Any, str]:
    def fence(array: Any) -> Any:
        return array

    return numba_njit(fence), "fence"


def simd_rewriter(orders: dict[Variable, Order]) -> Any:
    """`orders` has the inputs whose layout is known. An unknown length counts as long."""

    @graph_rewriter
    def use_simd(graph: FunctionGraph) -> None:
        loops = [
            node
            for node in graph.toposort()
            if isinstance(node.op, Elemwise)
            and prod(length or WIDE for length in node.outputs[0].type.shape) >= WIDE
        ]
        # One library call left in a fused loop keeps the whole loop scalar.
        known = (*_TWINS, *_LOOPS, *_INSTRUCTIONS)
        fused = all(isinstance(node.op.scalar_op, known) for node in loops)
        for node in filter(_takes_doubles, loops):
            kind, (result,) = type(node.op.scalar_op), node.outputs
            if kind in _FUNCTIONS and fused and (result.type.shape[-1] or WIDE) >= WIDE:
                graph.replace(result, _TWINS[kind](*node.inputs))
            elif kind in _FUNCTIONS | _LOOPS and len(node.inputs) == 1:
                graph.replace(result, Flat(kind)(*node.inputs))

    @node_rewriter([Dot])
    def use_data_product(graph: FunctionGraph, node: Apply) -> list[Variable] | None:
        matrix, column = node.inputs
        source = matrix.owner
        transposed = bool(
            source and isinstance(source.op, DimShuffle) and source.op.is_matrix_transpose
        )
        matrix = source.inputs[0] if transposed else matrix
        if matrix in orders and column.type.shape[1] == 1 and _takes_doubles(node):
            return [DataProduct(transposed, orders[matrix] == "F")(matrix, column)]
        return None

    # Softmax and its like hide their exponentials until they are inlined.
    return SequentialGraphRewriter(
        dfs_rewriter(inline_symbolic_for_fusion),
        use_simd,
        dfs_rewriter(use_data_product),
        graph_rewriter(_fence_indexing),
    )


def _takes_doubles(node: Apply) -> bool:
    return all(variable.dtype == "float64" for variable in node.inputs)


def _fence_indexing(graph: FunctionGraph) -> None:
    nodes = graph.toposort()
    if not any(node.op in _TWINS.values() for node in nodes):
        return
    for node in nodes:
        if isinstance(node.op, AdvancedIncSubtensor):
            graph.change_node_input(node, 1, Fence()(node.inputs[1]))
        elif isinstance(node.op, AdvancedSubtensor):
            fenced = Fence()(node.outputs[0])
            for user, position in list(graph.clients[node.outputs[0]]):
                graph.change_node_input(user, position, fenced)
