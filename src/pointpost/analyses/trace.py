"""Draws and points as the groups of an ArviZ DataTree, by PyMC's conventions."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pointpost.density.target import Target
from pointpost.estimators.point import plug_in
from pointpost.estimators.point.estimate import PointEstimate
from pointpost.estimators.posterior.sample import Posterior
from pointpost.model import pymc_calls
from pointpost.model.entries import Entries, labelled
from pointpost.model.fixed import NOTHING_FREE
from pointpost.model.forward.batched import as_one_point
from pointpost.model.problem import Problem
from pointpost.model.variables import Values
from pointpost.numerics.objective import Array

# A log-likelihood with more numbers than this is left out of the tree.
MOST_POINTWISE = 50_000_000


def groups(
    posterior: Posterior, points: Mapping[str, PointEstimate], given: xr.DataTree | None
) -> dict[str, Callable[[], Any]]:
    """Each group is made when it is first needed. A user's own groups are kept."""
    problem = posterior.problem
    made: dict[str, Callable[[], Any]] = {
        "posterior": partial(_posterior, posterior),
        "sample_stats": partial(_statistics, posterior),
        "observed_data": partial(dataset, problem, problem.observed, ()),
        "constant_data": lambda: dataset(problem, pymc_calls.constant_data(problem), ()),
    }
    if posterior.points is not None:
        made["log_likelihood"] = partial(_log_likelihood, posterior, posterior.points)
        made["log_prior"] = partial(_log_prior, posterior, posterior.points)
    if given is not None:
        own = given.children.keys() - {"posterior", "sample_stats"}
        made |= {name: given.children[name].to_dataset for name in sorted(own)}
    return made | {name: partial(_point, posterior, found) for name, found in points.items()}


def dataset(problem: Problem, arrays: Values, leading: tuple[int, ...]) -> xr.Dataset | None:
    """With `leading` chains and draws, the arrays have those end to end on their first axis."""
    if not arrays:
        return None
    shapes = {name: array.shape[bool(leading) :] for name, array in arrays.items()}
    layout = labelled(problem.model, shapes)
    lead = ("chain", "draw")[: len(leading)]
    variables = {
        n: (lead + layout.dims[n], a.reshape(leading + shapes[n])) for n, a in arrays.items()
    }
    # A table's labels are text where they are not plain numbers, but these stay dates.
    dates = {
        dim: pd.Index(labels)
        for dim in layout.coords
        if (labels := problem.model.coords.get(dim)) and isinstance(labels[0], date | pd.Period)
    }
    counters = dict(zip(lead, map(np.arange, leading), strict=True))
    return xr.Dataset(variables, counters | layout.coords | dates)


def _beyond_the_table(posterior: Posterior) -> Entries:
    """Free variables are kept whatever `var_names` is, since PyMC and Bambi need all to predict."""
    problem = posterior.problem
    stand_ins, every = problem.presentation.stand_ins, problem.every_entry
    names = (stand_ins.get(name, name) for name in posterior.natural)
    return every.select(
        name
        for name in names
        if name not in (*problem.entries.parents, NOTHING_FREE)
        and every.parents[name] <= posterior.natural.keys()
    )


def _posterior(posterior: Posterior) -> xr.Dataset | None:
    problem, entries, natural = posterior.problem, posterior.entries, posterior.natural
    arrays = problem.entries.layout.split(entries.reshape(-1, entries.shape[-1]))
    if (others := _beyond_the_table(posterior)).parents:
        arrays |= others.layout.split(others(natural))
    arrays |= {n: np.array(v) for n, v in natural.items() if n in arrays and v.dtype.kind != "f"}
    draws = dataset(problem, arrays, entries.shape[:2])
    assert draws is not None
    return (
        draws if posterior.sampler == "given" else draws.assign_attrs(inference_library="pointpost")
    )


def _point(posterior: Posterior, found: PointEstimate) -> xr.Dataset | None:
    """As in the table, an estimate that does not exist is NaN or infinite."""
    problem = posterior.problem
    arrays = problem.entries.layout.split(found.verdict.estimate)
    if (others := _beyond_the_table(posterior)).parents:
        known = as_one_point(found.natural)

        def entries(points: Array) -> Array:
            held = {name: value.repeat(len(points), axis=0) for name, value in known.items()}
            return others(held | found.problem.variables.natural(points))

        with np.errstate(invalid="ignore"):
            flat = plug_in.limits(found, entries).estimate if found.found else others(known)[0]
        arrays |= others.layout.split(flat)
    return dataset(problem, arrays, ())


def _statistics(posterior: Posterior) -> xr.Dataset | None:
    flat = {name: values.ravel() for name, values in posterior.statistics.items()}
    if posterior.sampler != "given" and posterior.points is not None:
        # The sampler's own is of other coordinates, or has the discrete variables summed out.
        points = np.concatenate(posterior.points)
        flat["lp"] = Target(posterior.problem, 1.0, 1.0).density(points)[0]
    return dataset(posterior.problem, flat, posterior.entries.shape[:2])


def _log_likelihood(posterior: Posterior, points: Array) -> xr.Dataset | None:
    problem, flat = posterior.problem, np.concatenate(points)
    density = Target(problem).density
    if len(flat) * len(density.weights) > MOST_POINTWISE:
        return None
    terms = density.terms(flat)
    arrays = {
        name: terms[:, problem.terms[name]].reshape(len(flat), *problem.term_shapes[name])
        for name in problem.names("observed", "likelihood")
    }
    return dataset(problem, arrays, points.shape[:2])


def _log_prior(posterior: Posterior, points: Array) -> xr.Dataset | None:
    problem = posterior.problem
    priors = pymc_calls.log_priors(problem, np.concatenate(points))
    shown = {
        problem.presentation.centred.get(name, name): values for name, values in priors.items()
    }
    return dataset(problem, shown, points.shape[:2])
