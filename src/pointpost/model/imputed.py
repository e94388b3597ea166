"""Variables that PyMC has split into an observed part and a missing one."""

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import PartialObservedRV
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import Alloc, AllocEmpty
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.subtensor import AdvancedSubtensor

from pointpost.model.evaluate import interpret
from pointpost.model.problem import Problem


def imputed_places(problem: Problem, name: str) -> np.ndarray | None:
    """For the observed part of an imputed variable: where in the whole its values lie."""
    model, stem = problem.model, name.removesuffix("_observed")
    missing = f"{stem}_unobserved"
    if stem == name or missing not in problem.example or stem not in model.named_vars:
        return None
    parts = [model[name], model[missing]]
    marks = [np.full(problem.example[rv.name].shape, rv.name == name, rv.dtype) for rv in parts]
    return interpret(parts, [model[stem]])(*marks)[0] == 1


def scores_missing_values(problem: Problem, name: str) -> bool:
    """Whether an observed variable's terms also hold the density of its imputed values."""
    op = problem.model[name].owner.op
    return isinstance(op, PartialObservedRV) and op.ndim_supp > 0


def whole_law(joined: Variable, observed: Variable) -> Variable:
    """The distribution as it was before the split."""
    op = observed.owner.op
    if not isinstance(op, RandomVariable):
        return observed.owner.inputs[0]
    parameters = []
    for parameter in op.dist_params(observed.owner):
        for step in (AdvancedSubtensor, Alloc):
            if parameter.owner and isinstance(parameter.owner.op, step):
                parameter = parameter.owner.inputs[0]
            else:
                break
        parameters.append(parameter)
    empty = next(v for v in ancestors([joined]) if v.owner and type(v.owner.op) is AllocEmpty)
    size = pt.stack(empty.owner.inputs[: joined.ndim - op.ndim_supp])
    return op.make_node(observed.owner.inputs[0], size, *parameters).outputs[1]
