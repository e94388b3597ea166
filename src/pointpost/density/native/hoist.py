"""Take the data out of a graph.

Whatever depends on the data alone is computed once and becomes an input. The compiled code then
serves any data of the same shape, and can be cached without holding any.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.graph.replace import clone_replace
from pytensor.tensor import TensorType

from pointpost.model.evaluate import dependents, frontier, interpret
from pointpost.model.numbers import from_numbers

type Order = Literal["C", "F"]

# Shapes and axes must stay constants for PyTensor to reason about them.
_LONGEST_SHAPE = 8


@dataclass(frozen=True)
class Hoisted:
    """`outputs` of the `free` variables and `inputs`, whose `values` come from the data.

    `orders` says how each lies in memory. `refresh` maps new observed values to new values for
    the inputs at the indices `swappable`.
    """

    free: list[Variable]
    inputs: list[Variable]
    outputs: list[Variable]
    values: list[np.ndarray]
    orders: list[Order]
    swappable: list[int]
    refresh: Callable[..., list[Any]]

    @property
    def graph(self) -> tuple[list[Variable], ...]:
        return self.free, self.inputs, self.outputs


def hoist(
    outputs: Sequence[Variable], free: Sequence[Variable], observed: dict[Variable, np.ndarray]
) -> Hoisted:
    from_observed, fixed = dependents(outputs, list(observed)), frontier(outputs, free)
    numbers = from_numbers(outputs)
    results = interpret(list(observed), fixed)(*observed.values())

    swaps, inputs, values, sources = {}, [], [], []
    for variable, value in zip(fixed, results, strict=True):
        if not isinstance(variable.type, TensorType):
            swaps[variable] = variable.type.make_constant(value) if variable.owner else variable
            continue
        value = np.asarray(value, variable.dtype)
        if variable in from_observed or variable in numbers or _is_data(value):
            swaps[variable] = pt.tensor(dtype=variable.dtype, shape=value.shape)
            inputs.append(swaps[variable])
            values.append(np.asarray(value, order=_best_order(value.shape)))
            sources.append(variable)
        else:
            swaps[variable] = pt.constant(value, dtype=variable.dtype)
    swappable = [index for index, source in enumerate(sources) if source in from_observed]
    refresh = interpret(list(observed), [sources[index] for index in swappable])
    # A length that is known to be 1 broadcasts, which changes types further down.
    swaps = {old: old.type.filter_variable(new) for old, new in swaps.items() if new is not old}
    orders = [_best_order(value.shape) for value in values]
    lifted = clone_replace(list(outputs), swaps)
    return Hoisted(list(free), inputs, lifted, values, orders, swappable, refresh)


def _best_order(shape: tuple[int, ...]) -> Order:
    """A tall design matrix multiplies a vector up to three times faster by columns."""
    return "F" if len(shape) == 2 and shape[0] > shape[1] > 1 else "C"


def _is_data(value: np.ndarray) -> bool:
    if value.size <= 1 or (value.dtype.kind != "f" and value.size <= _LONGEST_SHAPE):
        return False
    return bool((value != value.flat[0]).any())
