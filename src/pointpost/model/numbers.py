"""Mark the numbers that a user gave to distributions, so that changing one compiles nothing."""

from collections.abc import Sequence

import numpy as np
import pytensor
from pymc import SymbolicRandomVariable
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorType
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import Shape, Shape_i

from pointpost.model.evaluate import interpret


def with_numbers_shared(outputs: Sequence[Variable]) -> list[Variable]:
    """A copy of the graph, in which each fixed and finite parameter is a shared variable."""
    new: dict[Variable, Variable] = {}
    random: set[Variable] = set()
    for node in toposort(outputs):
        inputs = [new.get(variable, variable) for variable in node.inputs]
        draws = isinstance(node.op, RandomVariable | SymbolicRandomVariable)
        if draws:
            parameters = node.op.dist_params(node) if _has_signature(node) else ()
            for place, variable in enumerate(node.inputs):
                if variable in parameters and variable not in random:
                    inputs[place] = _shared(node, variable)
        if draws or not random.isdisjoint(node.inputs):
            random.update(node.outputs)
        if inputs != node.inputs:
            is_plain = isinstance(node.op, RandomVariable)
            twin = node.op.make_node(*inputs) if is_plain else node.clone_with_new_inputs(inputs)
            for old, fresh in zip(node.outputs, twin.outputs, strict=True):
                new[old], fresh.name = fresh, old.name
    return [new.get(output, output) for output in outputs]


def from_numbers(outputs: Sequence[Variable]) -> set[Variable]:
    """The expressions whose values, and not only their shapes, follow a shared float."""
    found: set[Variable] = set()
    for node in toposort(outputs):
        found.update(v for v in node.inputs if _is_number(v))
        if not isinstance(node.op, Shape | Shape_i) and not found.isdisjoint(node.inputs):
            found.update(node.outputs)
    return found


def _is_number(variable: Variable) -> bool:
    shared = isinstance(variable, SharedVariable) and isinstance(variable.type, TensorType)
    return shared and variable.dtype.startswith("float")


def _has_signature(node: Apply) -> bool:
    return isinstance(node.op, RandomVariable) or node.op.extended_signature is not None


def _shared(node: Apply, parameter: Variable) -> Variable:
    """A whole number stays a constant where it may be a length, as a time series' steps are."""
    if not isinstance(parameter.type, TensorType) or parameter.dtype == "bool":
        return parameter
    is_discrete = not node.default_output().dtype.startswith("float")
    if not (is_discrete or node.op.ndim_supp == 0 or parameter.dtype.startswith("float")):
        return parameter
    value = np.asarray(interpret([], [parameter])()[0], float)
    if not np.isfinite(value).all():
        return parameter
    number = pytensor.shared(value, shape=parameter.type.shape)
    # A distribution that is built of others has fixed the types of its inputs.
    keeps_type = is_discrete or not isinstance(node.op, RandomVariable)
    return number.astype(parameter.dtype) if keeps_type else number
