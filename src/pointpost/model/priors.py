"""What the graph says about each variable's prior."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Ordered
from pymc.logprob.transforms import ChainedTransform, IntervalTransform, LogTransform
from pymc.logprob.utils import ParameterValueError
from scipy import stats

from pointpost.model.dependence import Dependence
from pointpost.model.evaluate import draws_by_loop, interpret
from pointpost.model.forward.series import has_batched_steps
from pointpost.model.problem import Problem
from pointpost.model.supports import has_usual_transform
from pointpost.model.variables import vectorised

_CUTTING = (Ordered, ChainedTransform, IntervalTransform, LogTransform)


def flat_variables(problem: Problem) -> set[str]:
    return {rv.name for rv in problem.model.free_RVs if _is_flat(rv)}


def undrawable_variables(problem: Problem) -> set[str]:
    """Those whose prior is not the one that drawing from their distribution gives.

    A Potential or a transform reshapes it, or they have no quick way to be drawn. Their ancestors
    count too, since whatever reweights a variable reweights those.
    """
    model, graph = problem.model, Dependence(problem.model)
    found = {
        parent
        for name in problem.names("prior", "constraint")
        for parent in graph.parents(model[name])
    }
    for name in problem.coordinates:
        rv = model[name]
        by = model.rvs_to_transforms[rv]
        cut = isinstance(by, _CUTTING) and not has_usual_transform(model, rv)
        if cut or _has_no_quick_draws(rv):
            found.add(rv)
    return {rv.name for rv in graph.with_ancestors(found)}


def log_marginal(problem: Problem, name: str, values: np.ndarray) -> np.ndarray | None:
    """Each entry's own log prior density at `values` (points, ...), where it has a formula."""
    model = problem.model
    rv = model[name]
    if rv not in model.free_RVs or Dependence(model).parents(rv):
        return None
    op, data = rv.owner.op, {model[n]: value for n, value in problem.observed.items()}
    if isinstance(op, pm.Dirichlet | pm.MvNormal):
        parameters = interpret(list(data), op.dist_params(rv.owner))(*data.values())
        if isinstance(op, pm.Dirichlet):
            (a,) = parameters
            return stats.beta.logpdf(values, a, a.sum(axis=-1, keepdims=True) - a)
        mean, covariance = parameters
        return stats.norm.logpdf(values, mean, np.sqrt(np.diagonal(covariance, 0, -2, -1)))
    value = pt.tensor(dtype=rv.dtype, shape=values.shape[1:])
    logp = pm.logp(rv, value, warn_rvs=False)
    if logp.ndim != rv.ndim or getattr(op, "ndim_supp", 0):
        return None
    known = {value: values} | {
        v: np.broadcast_to(array, (len(values), *array.shape)) for v, array in data.items()
    }
    try:
        run = vectorised({v: array.shape[1:] for v, array in known.items()}, [logp])
        return run(*known.values())[0]
    except ParameterValueError:
        return None


def kinked_variables(problem: Problem) -> list[str]:
    """Those whose Laplace distribution puts a kink in the density of the continuous latents."""
    model, graph = problem.model, Dependence(problem.model)
    latents = {model[name] for name in problem.names("latent") if model[name].dtype == "float64"}
    return [
        name
        for name in problem.names("latent", "observed")
        if isinstance(model[name].owner.op, pm.Laplace | pm.AsymmetricLaplace)
        and (model[name] in latents or not latents.isdisjoint(graph.parents(model[name])))
    ]


def _is_flat(rv: pt.TensorVariable) -> bool:
    return isinstance(rv.owner.op, pm.Flat | pm.HalfFlat)


def _has_no_quick_draws(rv: pt.TensorVariable) -> bool:
    op = rv.owner.op
    looped = draws_by_loop(op) and not has_batched_steps(rv)
    # An LKJ prior's loop has a step for each dimension, which is short enough for Python.
    looped &= "LKJ" not in type(op).__name__
    # A CustomDist that was given a density alone.
    drawn_by = getattr(getattr(op, "_random_fn", None), "__qualname__", "")
    return looped or drawn_by.startswith("default_not_implemented")
