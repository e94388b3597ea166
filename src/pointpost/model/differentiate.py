"""Weigh the parts of a density, differentiate the sum, and hand the graph to Numba."""

from collections.abc import Sequence
from typing import Any

import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.aliasing import add_supervisor_to_fgraph
from pytensor.compile.mode import get_mode
from pytensor.gradient import NullTypeGradError
from pytensor.graph.basic import Variable
from pytensor.graph.fg import FunctionGraph

from pointpost.errors import PointpostError
from pointpost.model.gamma_ratios import with_stable_ratios
from pointpost.model.hoist import Hoisted
from pointpost.model.lowering import to_numba
from pointpost.model.row_count import Extent
from pointpost.model.vectorise import simd_rewriter


def numba_density(
    free: Sequence[Variable], data: Hoisted, sizes: Sequence[Extent], usual_rows: int
) -> tuple[Any, bool]:
    """A jitted function, and whether Numba can cache it.

    It maps (*free, prior weight, Jacobian weight, *term weights, *data) to
    (value, *gradients, *terms).
    """
    prior, jacobian, outside, *terms = rewrite_pregrad(with_stable_ratios(data.outputs, free))
    prior_weight, jacobian_weight = pt.dscalars(2)
    weights = [
        pt.tensor(dtype="float64", shape=(None if size.per_row else size.fixed,)) for size in sizes
    ]
    terms = [term.ravel() for term in terms]
    pairs = list(zip(weights, terms, strict=True))

    value = sum(_weighted(weight, term).sum() for weight, term in pairs)
    value += _weighted(prior_weight, prior) + _weighted(jacobian_weight, jacobian)
    value = pt.switch(outside > 0, -float("inf"), value)
    slopes = zip(
        _gradient(sum((weight * term).sum() for weight, term in pairs), free),
        _gradient(prior, free),
        _gradient(jacobian, free),
        strict=True,
    )
    gradients = [
        (of_terms + _weighted(prior_weight, of_prior) + _weighted(jacobian_weight, of_jacobian))
        for of_terms, of_prior, of_jacobian in slopes
    ]
    inputs = [*free, prior_weight, jacobian_weight, *weights, *data.inputs]
    graph = FunctionGraph(inputs, [value, *(part.ravel() for part in gradients), *terms])
    add_supervisor_to_fgraph(graph, [pytensor.In(v) for v in graph.inputs], accept_inplace=True)
    mode = get_mode("NUMBA").including("local_check_parameter_to_ninf_switch")
    orders = dict(zip(graph.inputs[len(inputs) - len(data.inputs) :], data.orders, strict=True))
    # After the rewrites that stabilise, which know only PyTensor's Ops, and before fusion.
    mode = mode.register((simd_rewriter(orders, usual_rows), 47))
    with pytensor.config.change_flags(mode=mode):
        mode.optimizer.rewrite(graph)
    function, key = to_numba(graph)
    return function, key is not None


def _weighted(weight: Variable, part: Variable) -> Variable:
    """A zero weight switches a part off even where it is infinite."""
    return pt.switch(pt.eq(weight, 0), 0.0, weight * part)


def _gradient(total: Variable, free: Sequence[Variable]) -> list[Variable]:
    try:
        return pt.grad(pt.as_tensor(total).astype("float64"), free, disconnected_inputs="ignore")
    except (NullTypeGradError, NotImplementedError) as error:
        raise PointpostError(
            "The model has no gradient, which both the maximiser and NUTS need. Write the step "
            f"with PyTensor operations, or give its Op a gradient. PyTensor says: {error}"
        ) from None
