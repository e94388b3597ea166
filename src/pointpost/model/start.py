"""Where to begin: the user's values or PyMC's, prior draws, and why no start may exist."""

import warnings
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pymc as pm
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.utils import ParameterValueError
from pymc.pytensorf import resolve_shapes
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.traversal import graph_inputs

from pointpost.errors import PointpostError, unknown_name
from pointpost.model.evaluate import draws_by_loop, interpret
from pointpost.model.graph import DensityGraph
from pointpost.model.variables import Values, Variables
from pointpost.numerics.objective import Array, Objective
from pointpost.numerics.optimise.space import scatter

_TRIES = 300


def initial_values(
    model: pm.Model, initvals: Mapping[str, Any], rng: np.random.Generator | None = None
) -> tuple[Values, Values]:
    """Every free variable's start, unconstrained and natural."""
    strategies = dict(model.rvs_to_initial_values)
    if initvals:
        _, defaults = initial_values(model, {})
        for name, value in initvals.items():
            strategies[model[name]] = _checked(name, value, defaults[name])
    return _initialiser(model, strategies)(rng)


def prior_sampler(model: pm.Model, names: list[str]) -> Callable[[np.random.Generator], Values]:
    """Unconstrained prior draws. A variable that cannot be drawn keeps its start."""
    strategies = {model[name]: "prior" for name in names if not _undrawable(model[name])}
    drawn = _initialiser(model, model.rvs_to_initial_values | strategies)
    kept = cache(lambda: _initialiser(model, dict(model.rvs_to_initial_values)))

    def draw(rng: np.random.Generator) -> Values:
        try:
            return drawn(rng)[0]
        except NotImplementedError, ValueError:
            return kept()(rng)[0]

    return draw


def _undrawable(rv: Any) -> bool:
    """Improper, or drawn by a loop that would take longer to compile than the model."""
    return draws_by_loop(rv.owner.op) or isinstance(rv.owner.op, pm.Flat | pm.HalfFlat)


def _initialiser(model: pm.Model, strategies: dict) -> Callable[..., tuple[Values, Values]]:
    free = model.free_RVs
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Support point not defined")
        unconstrained = make_initial_point_expression(
            free_rvs=free,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=strategies,
            return_transformed=True,
        )
    observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    first = interpret([], resolve_shapes(unconstrained))
    backward = [
        interpret(
            [value := model.rvs_to_values[rv], *free, *observed],
            [value if by is None else by.backward(value, *rv.owner.inputs)],
        )
        for rv in free
        for by in [model.rvs_to_transforms[rv]]
    ]
    data = interpret([], list(observed.values()))()

    def draw(rng: np.random.Generator | None) -> tuple[Values, Values]:
        values = [np.asarray(value) for value in first(rng=rng)]
        natural: dict[str, Any] = dict.fromkeys(rv.name for rv in free)
        for name, value, undo in zip(natural, values, backward, strict=True):
            natural[name] = np.asarray(undo(value, *natural.values(), *data)[0])
        return dict(zip(natural, values, strict=True)), natural

    return draw


def checked_initvals(model: pm.Model, initvals: Mapping[Any, Any] | None) -> dict[str, Any]:
    """By name. A `point` or a result of `find_MAP` may hold more than free variables."""
    free = [rv.name for rv in model.free_RVs]
    named = {getattr(key, "name", key): value for key, value in (initvals or {}).items()}
    derived = {variable.name for variable in [*model.deterministics, *model.value_vars]}
    complete = named.keys() >= set(free)
    for name in named:
        if name not in free and not (complete and name in derived):
            raise unknown_name(name, free, "initvals")
    return {name: named[name] for name in free if name in named}


def _checked(name: str, value: Any, default: np.ndarray) -> Any:
    if isinstance(value, str) and value in ("prior", "support_point"):
        return value
    try:
        return np.broadcast_to(np.asarray(value, float), default.shape).astype(default.dtype)
    except TypeError, ValueError:
        raise PointpostError(
            f"initvals[{name!r}] must be numbers of shape {default.shape}, not {value!r}."
        ) from None


def refuse_missing_predictors(graph: DensityGraph, start: Values, observed: Values) -> None:
    """A NaN that the model masks is fine, so only one that spoils a term counts."""
    for name, term in graph.terms.items():
        if (error := _bad_predictor(name, term, np.isnan)) and _trouble(
            graph, term, start, observed
        ):
            raise error


def _bad_predictor(name: str, term: Any, is_bad: Callable[[Array], Any]) -> PointpostError | None:
    for leaf in graph_inputs([term]):
        shared = isinstance(leaf, SharedVariable)
        data = leaf.get_value(borrow=True) if shared else getattr(leaf, "data", None)
        if isinstance(data, np.ndarray) and data.size > 1 and data.dtype.kind == "f":
            where = np.argwhere(is_bad(data))
            if len(where):
                what = f"The data {leaf.name!r}" if leaf.name else f"A predictor of {name!r}"
                return PointpostError(
                    f"{what} has NaN or inf in {len(where)} of its {data.size} entries, the first "
                    f"at {where[0].tolist()}. Drop those rows, or fill them in."
                )
    return None


def _is_usable(density: Objective, point: Array, continuous: np.ndarray) -> bool:
    """A gradient of 0/0 at one point does no harm, so long as it is finite just beside it."""
    values, gradients = density(
        point + np.outer([0, 1e-6, -1e-6], continuous * scatter(len(point)))
    )
    return bool(np.isfinite(values[0]) and np.isfinite(gradients).all(axis=1).any())


def _trouble(graph: DensityGraph, term: Any, start: Values, observed: Values) -> str:
    """What keeps one term from being finite at the start. Empty if nothing does."""
    run = interpret([*graph.free.values(), *graph.observed.values()], [term])
    try:
        (values,) = run(*(start[name].astype(float) for name in graph.free), *observed.values())
    except ParameterValueError as error:
        return f"its parameters break the rule {error}"
    bad = np.argwhere(~np.isfinite(np.atleast_1d(values)))
    if not len(bad):
        return ""
    return (
        f"{len(bad)} of its {np.size(values)} terms are not finite, the first at {bad[0].tolist()}"
    )


def finite_start(
    density: Objective, variables: Variables, start: Array, given: set[str]
) -> Array | None:
    """The start, or a point near it with a finite density. Values that were given stay put."""
    continuous = ~variables.discrete
    if _is_usable(density, start, continuous):
        return start
    movable = ~variables.mask(given.__contains__) & continuous
    rng = np.random.default_rng(0)
    for reach in np.linspace(0, 1, _TRIES):
        sizes = np.where(variables.logarithmic, 0.1 + 50 * reach**2, 10 ** (14 * reach**2 - 2))
        # Half of the tries move whole variables, which is what a wrong unit calls for.
        shared = {name: rng.normal() * rng.integers(2) for name in variables.coordinates}
        moves = rng.normal(size=len(start))
        if rng.integers(2):
            for name, where in variables.coordinates.items():
                moves[where] = shared[name]
        trial = np.where(movable, np.nan_to_num(start, posinf=0, neginf=0) + sizes * moves, start)
        if _is_usable(density, trial, continuous):
            return trial
    return None


def no_start(
    graph: DensityGraph, start: Values, observed: Values, given: set[str]
) -> PointpostError:
    for name in sorted(given & graph.free.keys()):
        prior = (graph.priors | graph.terms)[name]
        if not np.isfinite(start[name]).all() or _trouble(graph, prior, start, observed):
            return PointpostError(
                f"The start of {name!r} has no finite density. "
                "Give initvals that lie strictly inside its support."
            )
    for name, term in graph.terms.items():
        if error := _bad_predictor(name, term, lambda data: ~np.isfinite(data)):
            return error
    advice = "Give other initvals, or check" if given else "Check"
    for name, term in (graph.terms | graph.priors).items():
        if trouble := _trouble(graph, term, start, observed):
            cause = "that its data lie inside its distribution's support"
            cause = cause if name in observed else "its definition"
            return PointpostError(
                f"No start has a finite density: for {name!r}, {trouble}. {advice} {cause}."
            )
    return PointpostError(
        "No start has a finite density and gradient. Give initvals that do, and look for a square "
        "root, a power or a logarithm of 0, even in a branch that is not taken."
    )
