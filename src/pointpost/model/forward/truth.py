"""The true values of a simulation, and whether a model allows them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.logprob.utils import ParameterValueError

from pointpost.errors import PointpostError, unknown_name
from pointpost.model.evaluate import interpret
from pointpost.model.problem import Problem
from pointpost.model.support_test import support_test
from pointpost.model.variables import Values
from pointpost.numerics.circle import unwrapped


def checked_truth(problem: Problem, truth: Mapping[Any, Any]) -> Values:
    """A value for each parameter. A fit's `point` holds more, which is passed over."""
    model, parameters = problem.model, problem.names("parameter")
    named = {getattr(key, "name", key): value for key, value in truth.items()}
    others = {v.name for v in [*model.free_RVs, *model.deterministics, *model.value_vars]}
    for name in named:
        if name not in others:
            raise unknown_name(name, parameters, "truth")
    named = problem.shown.in_free_variables(named)
    shown = [problem.presentation.shown(name) for name in parameters]
    if missing := [problem.presentation.shown(n) for n in parameters if n not in named]:
        raise PointpostError(
            f"truth has no value for {', '.join(map(repr, missing))}. Give one for each "
            f'parameter ({", ".join(shown[:20])}), or pass truth="mle" or "prior".'
        )
    values = {name: _checked(name, named[name], problem.example[name]) for name in parameters}
    values |= {name: unwrapped(values[name]) for name in problem.angles if name in values}
    for name in parameters:
        if not support_test(model, problem.example, name)(values):
            raise PointpostError(
                f"truth[{name!r}] = {np.array2string(np.asarray(named[name]), threshold=8)} lies "
                f"outside the support of {name} ~ {problem.distribution(name)}, or breaks its "
                "ordering or sum. Give a value that the model allows."
            )
    for name in problem.names("constraint"):
        if not constraint_test(problem, name)(values):
            raise PointpostError(f"truth breaks the constraint {name!r}. Give values that keep it.")
    return values


def _checked(name: str, value: Any, example: np.ndarray) -> np.ndarray:
    try:
        array = np.array(value, float)
    except TypeError, ValueError:
        raise PointpostError(f"truth[{name!r}] must be numbers, not {value!r}.") from None
    if array.shape != example.shape and not array.size == example.size == 1:
        raise PointpostError(
            f"truth[{name!r}] has shape {array.shape}, and needs the shape {example.shape}."
        )
    if not np.isfinite(array).all():
        raise PointpostError(f"truth[{name!r}] must be finite, not {value!r}.")
    if example.dtype.kind != "f" and (array != array.round()).any():
        raise PointpostError(f"{name!r} is discrete, so its truth must be whole, not {value!r}.")
    return array.reshape(example.shape).astype(example.dtype)


def constraint_test(problem: Problem, name: str) -> Callable[[Values], bool]:
    run = _function(problem, [problem.model[name]])
    return lambda values: bool(np.all(run(values)[0] > -np.inf))


def broken_rule(problem: Problem, name: str, values: Values) -> str:
    """The rule, such as `sigma > 0`, that these values break in a variable's distribution."""
    rv = problem.model[name]
    value = rv.type()
    try:
        _function(problem, [pm.logp(rv, value, warn_rvs=False)], value)(
            values, problem.example[name]
        )
    except ParameterValueError as rule:
        return str(rule)
    return ""


def _function(problem: Problem, outputs: Sequence[Any], *extra: Any) -> Callable[..., list[Any]]:
    """Of natural values by name. The variables that are left out take their example values."""
    example = problem.example
    run = interpret([*(problem.model[name] for name in example), *extra], outputs)
    return lambda values, *more: run(*(example | values).values(), *more)
