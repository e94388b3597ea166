"""A snapshot of a model, its data and its roles, compiled once and shared among calls."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any, Self

import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import IntervalTransform, LogOddsTransform, LogTransform
from pymc.logprob.utils import ParameterValueError
from pymc.printing import str_for_dist
from pytensor.graph.replace import clone_replace

from pointpost.errors import PointpostError
from pointpost.model import bambi, start
from pointpost.model.density import Density
from pointpost.model.dims import plain_model
from pointpost.model.entries import all_entries, checked_names, default_names
from pointpost.model.evaluate import interpret
from pointpost.model.graph import density_graph
from pointpost.model.kernel import Kernel
from pointpost.model.roles import assign_roles
from pointpost.model.switches import switches
from pointpost.model.variables import Values, Variables, shape_of, side_by_side
from pointpost.numerics.objective import Array, Quantities


class Problem:
    """Pass one wherever a model goes, to compile once for several calls.

    Later changes to the model or its data do not reach it. `latent` and `parameters` override
    the roles found from the graph, and `potentials` says whether each Potential is "prior",
    "likelihood" or "constraint". `initvals` are on the natural scale. `var_names` picks the rows.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        latent: Iterable[str] | None = None,
        parameters: Iterable[str] | None = None,
        potentials: Mapping[str, str] | None = None,
        initvals: Mapping[str, Any] | None = None,
        var_names: Sequence[str] | None = None,
    ) -> None:
        self.bambi_model = model if bambi.is_bambi(model) else None
        source = bambi.unwrap(model) if self.bambi_model else (plain_model(_pymc_model(model)), {})
        self._snapshot = cloudpickle.dumps(source)
        self._options = dict(latent=latent, parameters=parameters, potentials=potentials)
        self._build(initvals, var_names)

    @classmethod
    def of(
        cls, model: Any, *, initvals: Any = None, var_names: Any = None, **roles: Any
    ) -> "Problem":
        """What every public call makes of its `model` argument and its options."""
        if not isinstance(model, Problem):
            return cls(model, initvals=initvals, var_names=var_names, **roles)
        changed = {key: value for key, value in roles.items() if value is not None}
        if not changed and initvals is None and var_names is None:
            return model
        problem = copy.copy(model)
        initvals = model.initvals if initvals is None else initvals
        var_names = model.var_names if var_names is None else var_names
        if changed:
            problem.__setstate__(
                (model._snapshot, model._options | changed, initvals, var_names, model.bambi_model)
            )
        else:
            problem._choose(initvals, var_names)
        return problem

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> tuple[Any, ...]:
        return self._snapshot, self._options, self.initvals, self.var_names, None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        vars(self).clear()
        self._snapshot, self._options, initvals, var_names, self.bambi_model = state
        self._build(initvals, var_names)

    def has_plain_bounds(self, name: str) -> bool:
        """Whether a transform keeps each entry of this parameter between bounds of its own."""
        by = self.model.rvs_to_transforms.get(self.model[name])
        return isinstance(by, LogTransform | LogOddsTransform | IntervalTransform)

    def without_bounds(self, names: Sequence[str], initvals: Values) -> "Problem":
        """The same likelihood, with these parameters free to leave their priors' supports."""
        problem = copy.copy(self)
        vars(problem).pop("kernel", None)
        vars(problem).pop("_prior_sampler", None)
        problem._build(initvals, self.var_names, unbounded=names)
        problem.graph = replace(problem.graph, supports=[])
        return problem

    def _build(self, initvals: Any, var_names: Any, unbounded: Sequence[str] = ()) -> None:
        model, self.reported = cloudpickle.loads(self._snapshot)
        model.rvs_to_transforms.update({model[name]: None for name in unbounded})
        self.model: pm.Model = model
        self.roles = assign_roles(model, **self._options)  # type: ignore[arg-type]
        data = interpret([], [model.rvs_to_values[rv] for rv in model.observed_RVs])()
        self.observed: Values = {
            rv.name: np.asarray(values) for rv, values in zip(model.observed_RVs, data, strict=True)
        }
        self._refuse_nothing_to_fit()
        unconstrained, natural = start.initial_values(model, {})
        shapes = {n: unconstrained[n].shape for n in self.names("parameter") + self.names("latent")}
        self.graph = density_graph(model, self.roles, shapes, self.observed)
        self.variables = Variables(model, self.graph)
        self.coordinates = self.variables.coordinates
        self.example = natural | self.observed
        self.every_entry = all_entries(model, self.reported, self.example)
        self._default_start = unconstrained
        self._choose(initvals, var_names)
        start.refuse_missing_predictors(self.graph, self._first_values, self.observed)

        known = {
            variable: unconstrained[n].astype(float) for n, variable in self.graph.free.items()
        }
        known |= {variable: self.observed[n] for n, variable in self.graph.observed.items()}
        self.term_shapes = {name: shape_of(term, known) for name, term in self.graph.terms.items()}
        ends = np.cumsum([0, *map(prod, self.term_shapes.values())]).tolist()
        self.terms = dict(zip(self.term_shapes, map(slice, ends, ends[1:]), strict=False))

    def _choose(self, initvals: Any, var_names: Any) -> None:
        self.initvals = start.checked_initvals(self.model, initvals)
        self._first_values = self._default_start
        if self.initvals:
            self._first_values = start.initial_values(self.model, self.initvals)[0]
        vars(self).pop("start", None)
        self.var_names = None if var_names is None else checked_names(var_names, self.every_entry)
        usual = default_names(self.model, self.every_entry, self.observed)
        usual = [name for name in usual if self.reported.get(name, name) is not None]
        self.entries = entries = self.every_entry.select(self.var_names or usual)
        parameters = set(self.names("parameter"))
        fitted = [name for name, parents in entries.parents.items() if parents <= parameters]
        self.fitted_entries = entries.select(fitted)
        self.is_fitted = entries.mask(fitted.__contains__)

    def _refuse_nothing_to_fit(self) -> None:
        kinds = {role.kind for role in self.roles.values()}
        if not self.model.free_RVs:
            raise PointpostError(
                "The model has no free variable, so there is nothing to estimate. "
                "Give an unknown quantity a prior, as in pm.Normal('mu', 0, 10)."
            )
        if kinds.isdisjoint({"observed", "likelihood", "undeclared"}):
            raise PointpostError(
                "The model has no observed variable, so it has no likelihood. "
                "Pass the data to one distribution with observed=."
            )
        if self.observed and not any(data.size for data in self.observed.values()):
            raise PointpostError("The observed data are empty. Pass at least one observation.")
        if kinds.isdisjoint({"parameter", "latent"}):
            raise PointpostError(
                "No observed variable depends on a free variable, so the data say nothing about "
                "any of them. Use the free variables in the likelihood."
            )

    def names(self, *kinds: str) -> list[str]:
        """The variables and Potentials that have one of these roles."""
        return [name for name, role in self.roles.items() if role.kind in kinds]

    def distribution(self, name: str) -> str:
        """As in `Normal(mu, 1)`."""
        variable = self.model[name]
        if variable in self.model.potentials:
            return "Potential"
        return str_for_dist(variable, include_params=True).partition(" ~ ")[2]

    def require_likelihood(self) -> None:
        """Refuse a model whose Potentials leave the likelihood unknown."""
        if undeclared := self.names("undeclared"):
            line = ", ".join(f'"{name}": "likelihood"' for name in undeclared)
            raise PointpostError(
                "A Potential may be part of the prior or of the likelihood, and the graph cannot "
                f'tell which. Add potentials={{{line}}} to the call, with "prior", "likelihood" '
                'or "constraint" for each.'
            )

    def density(
        self,
        prior: float = 0.0,
        jacobian: float = 0.0,
        weights: Array | None = None,
        observed: Mapping[str, np.ndarray] | None = None,
    ) -> Density:
        """`weights` has one entry for each term. `observed` replaces data, in the same shape."""
        data = None if observed is None else list((self.observed | dict(observed)).values())
        return Density(self.kernel, prior, jacobian, weights, data)

    @cached_property
    def kernel(self) -> Kernel:
        point = self.variables.nudged(self._flat(self._default_start))
        values = [each[0] for each in self.variables.split(point[None]).values()]
        free = dict(zip(self.graph.free.values(), values, strict=True))
        return Kernel(self.graph, self.observed, [*self.term_shapes.values()], free)

    @cached_property
    def start(self) -> Array:
        """A point at which the posterior density is finite."""
        given = {rv.name for rv, v in self.model.rvs_to_initial_values.items() if v is not None}
        given |= self.initvals.keys()
        first = self._flat(self._first_values)
        found = start.finite_start(self.density(prior=1.0), self.variables, first, given)
        if found is None:
            raise start.no_start(self.graph, self._first_values, self.observed, given)
        return found

    def prior_draw(self, rng: np.random.Generator) -> Array:
        """A point from the priors, to start from. It ignores Potentials and orderings."""
        draw = self._flat(self._prior_sampler(rng))
        return np.where(np.isfinite(draw), draw, self.start)

    @cached_property
    def _prior_sampler(self) -> Callable[[np.random.Generator], Values]:
        return start.prior_sampler(self.model, self.names("parameter"))

    def switches(self, observed: Mapping[str, np.ndarray] | None = None) -> Quantities:
        """Functions of points whose zeros are the density's kinks, jumps and walls."""
        graph, data = self.graph, self.observed | dict(observed or {})
        found = switches([*graph.terms.values(), *graph.priors.values()], [*graph.free.values()])
        constants = {variable: pt.constant(data[name]) for name, variable in graph.observed.items()}
        run = self.variables.function(clone_replace(found, constants)) if found else lambda _: []
        return lambda points: side_by_side(run(points), len(points))

    def log_likelihood(self, point: Array) -> float:
        """The sum of the terms at one point, without compiling. -inf outside their domain."""
        graph = self.graph
        run = interpret([*graph.free.values(), *graph.observed.values()], [*graph.terms.values()])
        free = [values[0] for values in self.variables.split(point[None]).values()]
        try:
            return float(sum(np.sum(term) for term in run(*free, *self.observed.values())))
        except ParameterValueError:
            return -np.inf

    def _flat(self, values: Values) -> Array:
        return side_by_side([values[name][None] for name in self.coordinates], 1)[0]


def _pymc_model(model: Any) -> pm.Model:
    if model is None:
        model = pm.Model.get_context(error_if_none=False)
        if model is None:
            raise PointpostError("No model was given. Pass one, or call inside `with model:`.")
    if not isinstance(model, pm.Model):
        raise PointpostError(
            f"Expected a pm.Model, a bambi.Model or a pp.Problem, not {type(model).__name__}."
        )
    return model
