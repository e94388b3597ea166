"""Run a PyTensor graph with NumPy.

Compiling costs seconds, and only the density is called often enough to repay them.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
import pytensor
import pytensor.scalar as ps
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import TypeCastingOp
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomGeneratorType
from pytensor.tensor.subtensor import AdvancedIncSubtensor

from pointpost.model.draws import draw_values
from pointpost.process import building_graphs

# A loop of more steps than this is compiled, unless its graph is only there to check another.
_LONGEST_STEPWISE = 12

# PyTensor runs these one element at a time.
_WHOLE_ARRAY: dict[type, Callable[..., Any]] = {
    ps.Add: lambda *terms: reduce(np.add, terms),
    ps.Mul: lambda *factors: reduce(np.multiply, factors),
    ps.Cast: lambda x: x,
    ps.Identity: lambda x: x,
    ps.Clip: lambda x, low, high: np.where(x < low, low, np.where(x > high, high, x)),
    ps.Exp: np.exp,
    ps.Second: lambda like, x: np.broadcast_arrays(like, x)[1],
    ps.Softplus: lambda x: np.logaddexp(0.0, x),
}


def dependents(outputs: Sequence[Variable], sources: Sequence[Variable]) -> set[Variable]:
    """The sources, and everything between them and the outputs."""
    found = set(sources)
    for node in toposort(outputs):
        if not found.isdisjoint(node.inputs):
            found.update(node.outputs)
    return found


def draws_by_loop(op: Any) -> bool:
    """Whether a distribution's draws run a `scan`."""
    return any(isinstance(node.op, Scan) for node in toposort(getattr(op, "inner_outputs", [])))


def frontier(outputs: Sequence[Variable], free: Sequence[Variable]) -> list[Variable]:
    """The largest expressions that the free variables do not move."""
    moving = dependents(outputs, free)
    used = [v for node in toposort(outputs) if node.outputs[0] in moving for v in node.inputs]
    return [v for v in dict.fromkeys([*used, *outputs]) if v not in moving]


def partly_evaluated(
    data: Sequence[Variable],
    free: Sequence[Variable],
    outputs: Sequence[Variable],
    checks: bool = True,
) -> Callable[..., Callable[..., list[Any]]]:
    """From the data to a function of the free variables, which repeats no work on the data."""
    fixed = [v for v in frontier(outputs, free) if v.owner or v in data]
    first, rest = interpret(data, fixed, checks), interpret([*fixed, *free], outputs, checks)

    def given(*values: Any) -> Callable[..., list[Any]]:
        constants = cache(lambda: first(*values))
        return lambda *point: rest(*constants(), *point)

    return given


def interpret(
    inputs: Sequence[Variable], outputs: Sequence[Variable], checks: bool = True
) -> Callable[..., list[Any]]:
    """A function from the inputs' values to a list of the outputs'.

    Inputs may lie inside the graph, as random variables do. A graph that draws needs `rng=`.
    Without `checks`, a distribution's invalid parameters raise no error.
    """
    nodes, given = list(toposort(outputs, blockers=inputs)), set(inputs)
    # Values lie in a list, which is several times quicker than hashing variables on each run.
    slots: dict[Variable, int] = {variable: slot for slot, variable in enumerate(inputs)}
    rest: list[Any] = []

    def new_slot(value: Any = None) -> int:
        rest.append(value)
        return len(inputs) + len(rest) - 1

    generators = []
    for leaf in graph_inputs(outputs, blockers=inputs):
        if leaf in given:
            continue
        if isinstance(leaf.type, RandomGeneratorType):
            generators.append(slots.setdefault(leaf, new_slot()))
        elif isinstance(leaf, SharedVariable):
            slots[leaf] = new_slot(leaf.get_value(borrow=True))
        elif isinstance(leaf, Constant):
            slots[leaf] = new_slot(leaf.data)
    last_use = {variable: node for node in nodes for variable in node.inputs}
    last_use.update(dict.fromkeys(outputs))
    steps = []
    for node in nodes:
        reads = [slots[variable] for variable in node.inputs]
        writes = [
            new_slot() if v in given else slots.setdefault(v, new_slot()) for v in node.outputs
        ]
        spent = [slots[variable] for variable in node.inputs if last_use[variable] is node]
        steps.append((_runner(node, checks), reads, writes, spent))
    wanted = [slots[output] for output in outputs]

    def run(*values: Any, rng: np.random.Generator | None = None) -> list[Any]:
        assert len(values) == len(inputs)
        known = [*values, *rest]
        if generators:
            streams = np.random.default_rng(rng or 0).spawn(len(generators))
            for slot, stream in zip(generators, streams, strict=True):
                known[slot] = stream
        with np.errstate(all="ignore"):
            for runner, reads, writes, spent in steps:
                results = runner(*[known[slot] for slot in reads])
                for slot, result in zip(writes, results, strict=True):
                    known[slot] = result
                for slot in spent:
                    known[slot] = None
        return [known[slot] for slot in wanted]

    return run


def _runner(node: Apply, checks: bool) -> Callable[..., Sequence[Any]]:
    op = node.op
    core = op.core_op if isinstance(op, Blockwise) else op
    if isinstance(op, CheckParameterValue) and not checks:
        return lambda value, *_: [value]
    if isinstance(op, Elemwise) and (
        function := _WHOLE_ARRAY.get(type(op.scalar_op)) or _numpy_twin(node)
    ):
        dtype = node.outputs[0].dtype
        return lambda *values: [np.asarray(function(*values), dtype)]
    if isinstance(op, CAReduce) and node.inputs[0].ndim == 0:
        # PyMC sums some scalars over an axis that they lack, which only compiled code forgives.
        return lambda value: [np.asarray(value, node.outputs[0].dtype)]
    if isinstance(op, DimShuffle) and op.is_left_expand_dims:
        index = (None,) * (node.outputs[0].ndim - node.inputs[0].ndim)
        return lambda value: [np.asarray(value)[index]]
    if isinstance(op, Scan) and not (op.info.n_mit_mot or op.info.as_while):
        stepwise, compiled = _stepwise(op, checks), cache(lambda: _compiled(node))
        # With no step, the shape of an output that is not a state is unknown.
        least, most = min(op.info.n_nit_sot, 1), _LONGEST_STEPWISE if checks else np.inf
        return lambda steps, *rest: (stepwise if least <= steps <= most else compiled())(
            steps, *rest
        )
    if isinstance(op, Blockwise) and isinstance(core, Dot):
        return lambda left, right: [np.matmul(left, right)]
    if isinstance(op, Blockwise) and isinstance(core, TypeCastingOp):
        return lambda value: [value]
    if isinstance(op, Blockwise) and _sets_the_same_entries(node):
        return _entry_setter(node)
    if isinstance(op, RandomVariable):
        # `perform` would copy the generator, which takes longer than most draws.
        return lambda rng, size, *parameters: [
            rng,
            np.asarray(
                draw_values(
                    op, rng, [*map(np.asarray, parameters)], None if size is None else tuple(size)
                ),
                op.dtype,
            ),
        ]
    if isinstance(op, OpFromGraph):
        return interpret(op.inner_inputs, op.inner_outputs, checks)
    if isinstance(core, OpFromGraph):
        return _looped(node, interpret(core.inner_inputs, core.inner_outputs))
    if isinstance(core, HasInnerGraph):
        return _compiled(node)

    if isinstance(op, Elemwise):
        # Without its signature NumPy would take the reciprocal of an integer in integers.
        node = op.make_node(*node.inputs)
        op.prepare_node(node, None, None, "py")

    def perform(*values: Any) -> list[Any]:
        storage: list[list[Any]] = [[None] for _ in node.outputs]
        op.perform(node, [np.asarray(v) if isinstance(v, float) else v for v in values], storage)
        return [cell[0] for cell in storage]

    return perform


def _sets_the_same_entries(node: Apply) -> bool:
    """Whether every point of a batch sets one list of entries, as in unpacking a triangle."""
    core, lead = node.op.core_op, node.op.batch_ndim(node)
    if not (isinstance(core, AdvancedIncSubtensor) and core.set_instead_of_inc):
        return False
    array, values, *indices = node.inputs
    return (
        core.idx_list == tuple(range(array.ndim - lead))
        and all(variable.ndim == lead + 1 for variable in (values, *indices))
        and all(index.dtype != "bool" and all(index.broadcastable[:lead]) for index in indices)
    )


def _entry_setter(node: Apply) -> Callable[..., Sequence[Any]]:
    """PyTensor would loop over the batch in Python."""
    lead = node.op.batch_ndim(node)

    def run(array: np.ndarray, values: np.ndarray, *indices: np.ndarray) -> list[np.ndarray]:
        batch = np.broadcast_shapes(array.shape[:lead], values.shape[:lead])
        result = np.broadcast_to(array, batch + array.shape[lead:]).copy()
        entries: Any = (..., *(index.ravel() for index in indices))
        result[entries] = values
        return [result]

    return run


def _numpy_twin(node: Apply) -> Callable[..., Any] | None:
    """NumPy's own function, where no input has a type that NumPy would compute in otherwise."""
    name, arity, _ = getattr(node.op.scalar_op, "nfunc_spec", None) or ("", 0, 0)
    wide = all(variable.dtype in ("float64", "bool") for variable in node.inputs)
    if arity != len(node.inputs) or not wide or len(node.outputs) > 1:
        return None
    if node.outputs[0].dtype != "bool" and node.inputs[-1].dtype == "bool":
        return None
    return getattr(np, name, None)


def _stepwise(op: Scan, checks: bool) -> Callable[..., Sequence[Any]]:
    """A loop in Python, whose indices are checked."""
    step = interpret(op.inner_inputs, op.inner_outputs, checks)
    taps = [*op.info.mit_sot_in_slices, *op.info.sit_sot_in_slices]

    def run(*values: Any) -> list[np.ndarray]:
        sequences, fixed = op.outer_seqs(values), op.outer_non_seqs(values)
        states = [np.array(start) for start in (*op.outer_mitsot(values), *op.outer_sitsot(values))]
        untraced, others = list(op.outer_untraced_sit_sot(values)), []
        for time in range(int(values[0])):
            pairs = list(zip(states, taps, strict=True))
            earlier = [state[time - min(lags) + lag] for state, lags in pairs for lag in lags]
            results = step(*(sequence[time] for sequence in sequences), *earlier, *untraced, *fixed)
            for (state, lags), result in zip(pairs, results, strict=False):
                state[time - min(lags)] = result
            last = len(results) - len(untraced)
            others.append(results[len(states) : last])
            untraced = results[last:]
        return [*states, *map(np.array, zip(*others, strict=True)), *untraced]

    return run


def _looped(node: Apply, core: Callable[..., list[Any]]) -> Callable[..., Sequence[Any]]:
    """A subgraph for each point of a batch. Its shapes may depend on its inputs' values."""
    lead = node.op.batch_ndim(node)

    def run(*values: Any) -> list[np.ndarray]:
        batch = np.broadcast_shapes(*(np.shape(value)[:lead] for value in values))
        spread = [np.broadcast_to(value, batch + np.shape(value)[lead:]) for value in values]
        rows = [core(*(value[index] for value in spread)) for index in np.ndindex(batch)]
        return [np.reshape(part, batch + np.shape(part[0])) for part in zip(*rows, strict=True)]

    return run


def _compiled(node: Apply) -> Callable[..., Sequence[Any]]:
    """A loop is too slow in Python, so it alone is compiled."""
    free = [not isinstance(variable, Constant) for variable in node.inputs]
    inputs = [v.type() if is_free else v for v, is_free in zip(node.inputs, free, strict=True)]
    function = building_graphs()(pytensor.function)(
        [v for v, is_free in zip(inputs, free, strict=True) if is_free],
        node.op.make_node(*inputs).outputs,
        mode="NUMBA",
        on_unused_input="ignore",
    )
    return lambda *values: function(
        *(v for v, is_free in zip(values, free, strict=True) if is_free)
    )
