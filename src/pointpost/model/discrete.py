"""The values that a discrete variable can take."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.censored import CensoredRV
from pymc.distributions.truncated import TruncatedRV
from pymc.pytensorf import resolve_shapes
from pytensor.graph.replace import clone_replace

from pointpost.model.dependence import Dependence
from pointpost.model.evaluate import interpret


def bounds(model: pm.Model, name: str) -> tuple[np.ndarray, np.ndarray] | None:
    """The least and greatest values, which broadcast to the variable. None if they are unknown."""
    limits = _limits(model[name])
    if limits is None:
        return None
    limits = [pt.as_tensor(limit) for limit in limits]
    if any(map(Dependence(model).is_free, limits)):
        return None
    data = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    lower, upper = interpret([], resolve_shapes(clone_replace(limits, data)))()
    if not np.isfinite(upper - lower).all():
        return None
    return np.ceil(lower).astype(int), np.floor(upper).astype(int)


def _limits(rv: pt.TensorVariable) -> Sequence[pt.TensorLike] | None:
    op = rv.owner.op
    if isinstance(op, TruncatedRV | CensoredRV):
        lower, upper = rv.owner.inputs[-2:]
        return (lower if isinstance(op, CensoredRV) else pt.maximum(lower, 0)), upper
    if isinstance(op, pm.Bernoulli):
        return 0, 1
    if isinstance(op, pm.Categorical):
        return 0, op.dist_params(rv.owner)[0].shape[-1] - 1
    if isinstance(op, pm.DiscreteUniform):
        return op.dist_params(rv.owner)
    if isinstance(op, pm.Binomial | pm.BetaBinomial):
        return 0, op.dist_params(rv.owner)[0]
    if isinstance(op, pm.HyperGeometric):
        return 0, op.dist_params(rv.owner)[2]
    return None
