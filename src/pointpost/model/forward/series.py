"""The steps of a time series, for many points at once: all of them, or those after its past."""

import numpy as np
from pymc.distributions.timeseries import (
    GARCH11RV,
    AutoRegressiveRV,
    EulerMaruyamaRV,
    RandomWalkRV,
)
from pytensor.graph.basic import Variable

from pointpost.errors import PointpostError
from pointpost.model.forward.batched import Forward, Known, spread


def time_axis(rv: Variable) -> int | None:
    """None for a variable that is no time series."""
    op = rv.owner.op
    if isinstance(op, RandomWalkRV):
        return rv.ndim - 1 - rv.owner.inputs[1].owner.op.ndim_supp
    return rv.ndim - 1 if isinstance(op, AutoRegressiveRV | GARCH11RV | EulerMaruyamaRV) else None


def has_batched_steps(rv: Variable) -> bool:
    return isinstance(rv.owner.op, RandomWalkRV | AutoRegressiveRV | GARCH11RV)


def whole_series(
    forward: Forward, name: str, known: Known, count: int, rng: np.random.Generator
) -> np.ndarray:
    """One series for each of `count` points, from the first step on."""
    rv = forward.laws[name]
    op, inputs = rv.owner.op, rv.owner.inputs

    def start(law: Variable) -> np.ndarray:
        return forward.with_law(name, law).draw(name, known, count, rng)

    if isinstance(op, RandomWalkRV):
        past = np.moveaxis(start(inputs[0]), 1, 1 + (time_axis(rv) or 0))
    else:
        past = start(inputs[4])[..., None] if isinstance(op, GARCH11RV) else start(inputs[2])
    return continued(forward, name, past, known, count, rng)


def continued(
    forward: Forward,
    name: str,
    past: np.ndarray,
    known: Known,
    count: int,
    rng: np.random.Generator | None,
) -> np.ndarray:
    """`count` series that begin with `past` and reach the variable's length, points leading.

    Without `rng` they are the expected values.
    """
    rv = forward.laws[name]
    op, axis = rv.owner.op, 1 + (time_axis(rv) or 0)
    steps = forward.shape(name, known)[axis - 1] - past.shape[axis]
    past = np.moveaxis(spread(past, count), axis, 0)
    if isinstance(op, RandomWalkRV):
        walk = forward.with_law(name, rv.owner.inputs[1])
        moves = walk.expectation(name, known) if rng is None else walk.draw(name, known, count, rng)
        moves = np.full((1, *walk.shape(name, known)), np.nan) if moves is None else moves
        future = past[-1] + np.moveaxis(moves, 1, 0)[-steps:].cumsum(axis=0)
        return np.moveaxis(np.concatenate([past, future]), 0, axis)

    def parameter(index: int, core: int = 0) -> np.ndarray:
        """Aligned with one step of the series, with any axis of its own last."""
        (values,) = forward.evaluate([rv.owner.inputs[index]], known)
        return np.expand_dims(values, tuple(range(1, 1 + past.ndim - 1 + core - values.ndim)))

    shape = (steps, *past.shape[1:])
    series = np.concatenate([past, np.zeros(shape) if rng is None else rng.normal(size=shape)])
    if isinstance(op, AutoRegressiveRV):
        rhos, sigma = np.moveaxis(parameter(0, core=1), -1, 0), parameter(1)
        constant, rhos = (rhos[0], rhos[1:]) if op.constant_term else (0.0, rhos)
        for t in range(len(past), len(series)):
            mean = constant + sum(rho * series[t - lag] for lag, rho in enumerate(rhos, 1))
            series[t] = mean + sigma * series[t]
    elif isinstance(op, GARCH11RV):
        omega, alpha, beta, volatility = map(parameter, range(4))
        for t in range(1, len(series)):
            volatility = np.sqrt(omega + alpha * series[t - 1] ** 2 + beta * volatility**2)
            series[t] *= volatility if t >= len(past) else 1
    else:
        raise PointpostError(
            f"{name!r} is a stochastic differential equation, which cannot be extended here. "
            "Add the future as a second pm.EulerMaruyama that starts from its last value, and "
            "name that in var_names."
        )
    return np.moveaxis(series, 0, axis)
