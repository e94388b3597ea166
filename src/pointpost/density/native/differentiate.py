"""Weigh the parts of a density, differentiate the sum, and hand the graph to Numba."""

from typing import Any

import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.aliasing import add_supervisor_to_fgraph
from pytensor.compile.mode import get_mode
from pytensor.graph.fg import FunctionGraph

from pointpost.density.native.gamma_ratios import with_stable_ratios
from pointpost.density.native.guards import with_checked_indices
from pointpost.density.native.hoist import Hoisted
from pointpost.density.native.log_weights import with_logs_unstacked
from pointpost.density.native.lowering import to_numba
from pointpost.density.native.shell import term_weights
from pointpost.density.native.vectorise import simd_rewriter
from pointpost.model.graph import weighted_density


def numba_density(data: Hoisted) -> tuple[Any, bool]:
    """A jitted function, and whether Numba can cache it.

    It maps (*free, prior weight, Jacobian weight, *term weights, *data) to
    (value, *gradients, *terms).
    """
    free = data.free
    parts = with_checked_indices(data.outputs, [*free, *(data.inputs[i] for i in data.swappable)])
    parts = rewrite_pregrad(with_logs_unstacked(with_stable_ratios(parts, free)))
    weights = [*pt.dscalars(2), *term_weights(data)]
    inputs = [*free, *weights, *data.inputs]
    graph = FunctionGraph(inputs, weighted_density(parts, free, weights))
    add_supervisor_to_fgraph(graph, [pytensor.In(v) for v in graph.inputs], accept_inplace=True)
    mode = get_mode("NUMBA").including("local_check_parameter_to_ninf_switch")
    orders = dict(zip(graph.inputs[len(inputs) - len(data.inputs) :], data.orders, strict=True))
    # After the rewrites that stabilise, which know only PyTensor's Ops, and before fusion.
    mode = mode.register((simd_rewriter(orders), 47))
    with pytensor.config.change_flags(mode=mode):
        mode.optimizer.rewrite(graph)
    function, key = to_numba(graph)
    return function, key is not None
