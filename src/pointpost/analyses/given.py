"""A posterior that the user drew beforehand: reading it, and holding it to the model."""

from typing import NoReturn

import numpy as np
import pandas as pd
import xarray as xr

from pointpost.density.target import Target
from pointpost.errors import PointpostError
from pointpost.estimators.point.estimate import PointEstimate
from pointpost.estimators.posterior import consistency, summary
from pointpost.estimators.posterior.labels import Symmetry, find_symmetry
from pointpost.estimators.posterior.sample import Posterior, entries_of
from pointpost.model import pymc_calls
from pointpost.model.entries import labelled
from pointpost.model.problem import Problem
from pointpost.model.variables import Values, side_by_side
from pointpost.numerics.objective import Array
from pointpost.results.findings import name_list

_NUTPIE_NAMES = {"maxdepth_reached": "reached_max_treedepth", "depth": "tree_depth", "logp": "lp"}
# Other step methods leave these, and then `lp` is from the middle of a sweep.
_OTHER_STEPS = {"accept", "accepted", "nstep_in", "p_jump"}
# Rounding can put a few right draws exactly on an edge, where they have no density.
_MOST_OUTSIDE = 0.05
# Chains worse than this miss their own posterior too. The sampler's findings speak of them.
_MOST_DIVERGENT, _FEWEST_EFFECTIVE = 0.01, 50
_ADVICE = "Sample again, or leave idata out."


def check_given(problem: Problem, idata: object) -> None:
    """All that can be checked before the model is compiled."""
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise PointpostError(
            "idata must be a DataTree with a posterior group, as pm.sample returns."
        )
    values = _values(problem, idata)
    for name, parents in problem.entries.parents.items():
        if name not in values and (missing := sorted(parents - values.keys())):
            stand_ins = problem.presentation.stand_ins
            raise PointpostError(
                f"idata has no draws of {stand_ins.get(missing[0], missing[0])!r}. "
                "Was it drawn from this model?"
            )
    for group, what, arrays in (
        ("observed_data", "data", problem.observed),
        ("constant_data", "values", pymc_calls.constant_data(problem, in_density=True)),
    ):
        seen = _group(idata, group)
        for name in (name for name in arrays if name in seen):
            data, theirs = arrays[name], _ordered(problem, seen[name], arrays[name].shape)
            if theirs.size != data.size or not np.allclose(
                theirs.ravel(), data.ravel(), rtol=1e-6, atol=0, equal_nan=True
            ):
                raise PointpostError(
                    f"idata was drawn with other {what} for {name!r} than the model now holds. "
                    + _ADVICE
                )


def given_posterior(problem: Problem, idata: xr.DataTree, mode: PointEstimate) -> Posterior:
    """The draws, once they have been found to be this model's."""
    lead = (idata["posterior"].sizes["chain"], idata["posterior"].sizes["draw"])
    values = _values(problem, idata)
    statistics = {
        _NUTPIE_NAMES.get(str(name), str(name)): array.transpose("chain", "draw").to_numpy()
        for name, array in _group(idata, "sample_stats").data_vars.items()
        if set(array.dims) == {"chain", "draw"} and array.dtype.kind in "biuf"
    }
    natural = {rv.name: values[rv.name] for rv in problem.model.free_RVs if rv.name in values}
    points, variables = None, problem.variables
    relabelled: tuple[str, ...] = ()
    if natural.keys() >= problem.coordinates.keys():
        target, flat = Target(problem, 1.0, 1.0), variables.unconstrained(natural)
        symmetry = find_symmetry(problem, target.density, mode)
        _refuse_foreign(target, flat.reshape(*lead, -1), idata, statistics, symmetry)
        if symmetry:
            flat, relabelled = symmetry.align(variables, flat, mode.full_point), symmetry.names
            natural |= variables.natural(flat)
        points = flat.reshape(*lead, -1)

    if set().union(*problem.entries.parents.values()) <= natural.keys():
        entries = entries_of(problem, natural)
    else:
        columns = [
            values[name] if name in values else problem.entries.select([name])(natural)
            for name in problem.entries.parents
        ]
        entries = side_by_side(columns, lead[0] * lead[1])
    entries = entries.reshape(*lead, -1)
    return Posterior(problem, points, natural, entries, statistics, "given", 0, relabelled)


def _group(idata: xr.DataTree, name: str) -> xr.Dataset:
    return idata[name].to_dataset() if name in idata.children else xr.Dataset()


def _values(problem: Problem, idata: xr.DataTree) -> Values:
    """The model's variables, in the model's own order of axes, with chains end to end."""
    draws, values = _group(idata, "posterior"), {}
    if not {"chain", "draw"} <= draws.sizes.keys():
        raise PointpostError("idata's posterior needs the dims chain and draw, as pm.sample gives.")
    for name in (name for name in problem.every_entry.parents if name in draws):
        shape, array = problem.every_entry.shape(name), draws[name].transpose("chain", "draw", ...)
        if (found := _ordered(problem, array, shape)).shape[2:] == shape:
            values[name] = found.reshape(-1, *shape)
        elif name in problem.coordinates or name in problem.entries.parents:
            raise PointpostError(
                f"In idata {name!r} has shape {found.shape[2:]}, but in the model {shape}. "
                "Was it drawn from this model?"
            )
    if _library(idata) in ("pymc", "nutpie") and "modeling_interface" not in draws.attrs:
        # Drawn from Bambi's backend model directly, so the intercept is still centred.
        centred = problem.presentation.centred.items()
        values |= {free: values.pop(shown) for free, shown in centred if shown in values}
    return values | problem.shown.recovered(values)


def _ordered(problem: Problem, array: xr.DataArray, shape: tuple[int, ...]) -> np.ndarray:
    """Axes and labels are matched by name where they are the model's, and else by position."""
    name = str(array.name)
    layout = labelled(problem.model, {name: shape})
    if set(layout.dims[name]) <= set(array.dims):
        array = array.transpose(..., *layout.dims[name])
    for dim in layout.coords.keys() & array.indexes.keys():
        theirs, ours = (pd.Index(c).astype(str) for c in (array.indexes[dim], layout.coords[dim]))
        if theirs.is_unique and sorted(theirs) == sorted(ours):
            array = array.isel({dim: theirs.get_indexer(ours)})
    return array.to_numpy()


def _library(idata: xr.DataTree) -> str:
    return str(idata["posterior"].attrs.get("inference_library"))


@np.errstate(all="ignore")
def _refuse_foreign(
    target: Target, points: Array, idata: xr.DataTree, statistics: Values, symmetry: Symmetry | None
) -> None:
    problem, flat = target.problem, points.reshape(-1, points.shape[-1])
    if (outside := np.isnan(flat).mean(axis=0) > _MOST_OUTSIDE).any():
        _refuse(problem, outside, "its draws of {} lie outside the support of the prior")
    some = flat[:: -(-len(flat) // 200)]
    some = some[np.isfinite(some).all(axis=1)]
    if len(some) and np.isneginf(target.density(some)[0]).mean() > _MOST_OUTSIDE:
        _refuse(problem, ~outside, "its draws of {} have no density here")

    if "lp" in statistics and statistics["lp"].shape == points.shape[:2]:
        blamed = consistency.lp_mismatch(target, points, statistics["lp"])
        if blamed is None:
            return
        if _records_this_density(problem, idata):
            _refuse(problem, blamed, "its lp is not this model's log density, most of all in {}")

    effective = np.nanmin(summary.bulk_mixing(points)[0], initial=np.inf)
    mixed = effective >= _FEWEST_EFFECTIVE or symmetry is not None
    if not mixed or np.mean(statistics.get("diverging", 0)) > _MOST_DIVERGENT:
        return
    if symmetry:
        # Draws that were put in one order cover only a part of the posterior.
        orders = np.random.default_rng(0).random((len(flat), symmetry.count)).argsort()
        points = symmetry.reorder(problem.variables, flat, orders).reshape(points.shape)
    if (blamed := consistency.score_mismatch(target, points)).any():
        _refuse(problem, blamed, "its draws of {} do not follow this model's posterior")


def _records_this_density(problem: Problem, idata: xr.DataTree) -> bool:
    """Whether `lp` would be this density, had the draws come from this model."""
    model = problem.model
    known = {*model.named_vars, *(value.name for value in model.value_vars)}
    return (
        _library(idata) in ("pymc", "nutpie", "pointpost")
        and known >= idata["posterior"].data_vars.keys()
        and _OTHER_STEPS.isdisjoint(_group(idata, "sample_stats").data_vars)
        and not (problem.names("dropped") or problem.variables.discrete.any())
    )


def _refuse(problem: Problem, coordinates: np.ndarray, evidence: str) -> NoReturn:
    stand_ins = problem.presentation.stand_ins
    names = [stand_ins.get(n, n) for n, at in problem.coordinates.items() if coordinates[at].any()]
    raise PointpostError(
        f"idata was drawn from another model: {evidence.format(name_list([*map(repr, names)]))}. "
        f"A prior, a predictor or the likelihood has changed since. {_ADVICE}"
    )
