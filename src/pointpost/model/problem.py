"""A snapshot of a model, its data and its roles, compiled once and shared among calls."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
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
from pointpost.model import start
from pointpost.model.adapters import bambi
from pointpost.model.adapters.dims import plain_model
from pointpost.model.entries import Entries, all_entries, angles, checked_names, default_names
from pointpost.model.evaluate import interpret
from pointpost.model.fixed import NOTHING_FREE, add_empty_parameter, by_label, checked_fixed, fix
from pointpost.model.graph import DensityGraph, density_graph
from pointpost.model.locations import restricted_names
from pointpost.model.roles.assign import Role, assign_roles
from pointpost.model.shown import Shown
from pointpost.model.surgery import flatten_prior
from pointpost.model.switches import switches
from pointpost.model.variables import Values, Variables, shape_of, side_by_side
from pointpost.numerics.objective import Array, Quantities
from pointpost.process import building_graphs


class Problem:
    """A snapshot of a model, its data and its options. Pass one wherever a model goes.

    Later changes to the model or its data do not reach it, and it is immutable. `roles` gives each
    variable's role and the reason.

    Parameters
    ----------
    model
        A `pm.Model` (by default the one in context) or a `bambi.Model`.
    latent, parameters
        Names of variables to integrate out, or to maximise, whatever the graph suggests.
    potentials
        Each Potential's role by name: "prior", "likelihood" or "constraint".
    initvals
        Starts by name, on the natural scale.
    var_names
        The variables that get rows.
    fixed
        Values at which to hold variables, or single labels such as "b[2]". Their priors are left
        out.
    reml
        True, or a list of names: the MLE integrates the location parameters out.

    Examples
    --------
    >>> null = pp.Problem(pp.models.eight_schools(), fixed={"tau": 0})
    >>> pp.fit_mle(null).log_likelihood
    """

    bambi_model: Any
    model: pm.Model
    presentation: bambi.Presentation
    roles: dict[str, Role]
    observed: Values
    # A natural value of every free and observed variable.
    example: Values
    graph: DensityGraph
    variables: Variables
    coordinates: dict[str, slice]
    term_shapes: dict[str, tuple[int, ...]]
    terms: dict[str, slice]
    term_count: int
    initvals: dict[str, Any]
    # The start that was asked for, unconstrained, by name and as a flat vector.
    first_values: Values
    first_point: Array
    var_names: list[str] | None
    # The free variables that lie on a circle.
    angles: list[str]
    every_entry: Entries
    entries: Entries
    # The entries that parameters alone determine, and where they lie among the rest.
    fitted_entries: Entries
    is_fitted: np.ndarray
    # The value of each fixed entry by its label, and where constants lie among the entries.
    fixed: dict[str, float]
    is_fixed: np.ndarray
    # The parameters that the MLE integrates out under a flat prior, as the user knows them.
    reml: tuple[str, ...]
    # In the `restricted` problem, the entries that need those parameters and no other latent.
    is_restricted_row: np.ndarray
    _fixed_values: Values
    snapshot: bytes
    _options: dict[str, Any]
    _default_values: Values

    def __init__(
        self,
        model: Any = None,
        *,
        latent: Iterable[str] | None = None,
        parameters: Iterable[str] | None = None,
        potentials: Mapping[str, str] | None = None,
        initvals: Mapping[str, Any] | None = None,
        var_names: Sequence[str] | None = None,
        fixed: Mapping[str, Any] | None = None,
        reml: bool | Iterable[str] | None = None,
    ) -> None:
        with building_graphs():
            source = model if bambi.is_bambi(model) else None
            plain = (
                bambi.unwrap(model)
                if source
                else (plain_model(_pymc_model(model)), bambi.Presentation())
            )
            options: dict[str, Any] = dict(
                latent=latent, parameters=parameters, potentials=potentials
            )
            options |= dict(fixed=fixed, reml=reml)
            self._build(cloudpickle.dumps(plain), options, initvals, var_names, source)

    @classmethod
    def of(
        cls, model: Any, *, initvals: Any = None, var_names: Any = None, **roles: Any
    ) -> Problem:
        """What every public call makes of its `model` argument and its options."""
        if not isinstance(model, Problem):
            return cls(model, initvals=initvals, var_names=var_names, **roles)
        changed = {key: value for key, value in roles.items() if value is not None}
        if not changed and initvals is None and var_names is None:
            return model
        initvals = model.initvals if initvals is None else initvals
        var_names = model.var_names if var_names is None else var_names
        if changed:
            return model._rebuilt(model._options | changed, initvals, var_names)
        problem = model._with()
        problem._choose(initvals, var_names)
        return problem

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Problem is immutable. Make a new one with another {name}.")

    def __getstate__(self) -> tuple[Any, ...]:
        return self.snapshot, self._options, self.initvals, self.var_names, None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._build(*state)

    def has_plain_bounds(self, name: str) -> bool:
        """Whether a transform keeps each entry of this parameter between bounds of its own."""
        by = self.model.rvs_to_transforms.get(self.model[name])
        return isinstance(by, LogTransform | LogOddsTransform | IntervalTransform)

    def without_bounds(self, names: Sequence[str], initvals: Values) -> Problem:
        """The same likelihood, with these parameters free to leave their priors' supports."""
        problem = self._rebuilt(self._options, initvals, self.var_names, unbounded=names)
        return problem._with(graph=replace(problem.graph, supports=[]))

    def without_dropped(self) -> Problem:
        """The same density. Its dropped variables are neither drawn nor estimated."""
        return self._with(roles={n: r for n, r in self.roles.items() if r.kind != "dropped"})

    def with_angles_around(self, centres: Mapping[str, np.ndarray]) -> Problem:
        """The same problem, whose entries give each angle within half a turn of its centre."""
        centres = {name: centres[name] for name in self.angles if name in centres}
        tables = ("every_entry", "entries", "fitted_entries")
        return self._with(**{name: getattr(self, name).around(centres) for name in tables})

    @property
    def shown(self) -> Shown:
        return Shown(
            self.model, self.presentation, self.every_entry, self.example, self._fixed_values
        )

    def fix_in(self, model: pm.Model) -> None:
        """Fix the same entries in this problem's Bambi model, built again on other rows."""
        if self._fixed_values:
            example, values = _example(model), self._fixed_values
            fix(model, cloudpickle.loads(self.snapshot)[1], example, values)

    @property
    def restricted(self) -> Problem:
        """The problem whose MLE this one reports. In it `reml` are latents with flat priors."""
        if not self.reml or self.restricted_names:
            return self
        options = self._options | {"restricted": True}
        built = self.graph.once("restricted", lambda: self._rebuilt(options, None, None))
        problem = built._with()
        problem._choose(self.initvals, self.var_names)
        return problem.with_angles_around(self.entries.centres)

    @property
    def restricted_names(self) -> list[str]:
        """The latents that `reml` made. Only the `restricted` problem has any."""
        names = self.reml if "restricted" in self._options else ()
        return [self.presentation.internal(name) for name in names]

    def with_rows(self, entries: Entries) -> Problem:
        """The same density, with other quantities in its table."""
        return self._with(**self._rows(entries))

    def _with(self, **fields: Any) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **fields)
        return twin

    def _rebuilt(
        self, options: dict[str, Any], initvals: Any, var_names: Any, unbounded: Sequence[str] = ()
    ) -> Self:
        problem = object.__new__(type(self))
        problem._build(self.snapshot, options, initvals, var_names, self.bambi_model, unbounded)
        return problem

    @building_graphs()
    def _build(
        self,
        snapshot: bytes,
        options: dict[str, Any],
        initvals: Any,
        var_names: Any,
        bambi_model: Any,
        unbounded: Sequence[str] = (),
    ) -> None:
        model, presentation = cloudpickle.loads(snapshot)
        roles = assign_roles(model, **_role_options(options, presentation))
        fixed: Values = {}
        if options["fixed"] is not None:
            example = _example(model)
            fixed = checked_fixed(model, presentation, example, options["fixed"])
        if fixed:
            presentation = fix(model, presentation, example, fixed)
            roles = _roles_after_fixing(model, presentation, roles, options["potentials"])
        model.rvs_to_transforms.update({model[name]: None for name in unbounded})
        reml = restricted_names(model, roles, presentation, options["reml"])
        if "restricted" in options:
            example = _example(model)
            for name in reml:
                flatten_prior(model, name, example[name].shape)
                roles[name] = Role("latent", "integrated out under a flat prior, for REML")
        vars(self).update(_fixed_values=fixed, fixed=by_label(model, fixed))
        vars(self).update(reml=tuple(map(presentation.shown, reml)))
        # The caller's own dict and list may change before this is built again.
        given = (options["fixed"] or {}).items()
        options = options | {
            "fixed": {getattr(key, "name", key): np.array(x) for key, x in given} or None,
            "reml": options["reml"] is True or self.reml,
        }
        observed = _observed(model)
        vars(self).update(snapshot=snapshot, _options=options, bambi_model=bambi_model)
        vars(self).update(model=model, presentation=presentation, roles=roles, observed=observed)
        self._refuse_nothing_to_fit()

        unconstrained, natural = start.initial_values(model, {})
        shapes = {n: unconstrained[n].shape for n in self.names("parameter") + self.names("latent")}
        graph = density_graph(model, roles, shapes, observed)
        variables, example = Variables(model, graph), natural | observed
        vars(self).update(
            graph=graph,
            variables=variables,
            coordinates=variables.coordinates,
            example=example,
            every_entry=all_entries(model, example, presentation.order),
            angles=angles(model),
            _default_values=unconstrained,
        )
        self._choose(initvals, var_names)
        start.refuse_missing_predictors(graph, self.first_values, observed)

        known = {variable: unconstrained[n].astype(float) for n, variable in graph.free.items()}
        known |= {variable: observed[n] for n, variable in graph.observed.items()}
        term_shapes = {name: shape_of(term, known) for name, term in graph.terms.items()}
        ends = np.cumsum([0, *map(prod, term_shapes.values())]).tolist()
        terms = dict(zip(term_shapes, map(slice, ends[:-1], ends[1:], strict=True), strict=True))
        vars(self).update(term_shapes=term_shapes, terms=terms, term_count=ends[-1])

    def _choose(self, initvals: Any, var_names: Any) -> None:
        initvals = self.shown.in_free_variables(initvals or {})
        initvals = start.checked_initvals(self.model, initvals)
        first = start.initial_values(self.model, initvals)[0] if initvals else self._default_values
        var_names = None if var_names is None else checked_names(var_names, self.every_entry)
        usual = default_names(self.model, self.every_entry, self.observed)
        entries = self.every_entry.select(var_names or self.presentation.rows(usual))
        vars(self).update(
            initvals=initvals,
            first_values=first,
            first_point=self.variables.flat(first),
            var_names=var_names,
            **self._rows(entries, self.fixed),
        )

    def _rows(self, entries: Entries, fixed_labels: Collection[str] = ()) -> dict[str, Any]:
        parameters = set(self.names("parameter"))
        fitted = [name for name, parents in entries.parents.items() if parents <= parameters]
        is_fitted = entries.mask(fitted.__contains__)
        is_fixed = entries.mask(lambda name: not entries.parents[name])
        if fixed_labels:
            is_fixed |= np.isin(entries.layout.labels, list(fixed_labels))
        estimated = parameters.union(self.restricted_names)
        return dict(
            entries=entries,
            fitted_entries=entries.select(fitted),
            is_fitted=is_fitted,
            is_fixed=is_fixed,
            is_restricted_row=entries.mask(lambda n: entries.parents[n] <= estimated) & ~is_fitted,
        )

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
        if name in self.presentation.priors:
            return self.presentation.priors[name]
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

    @property
    def general_point(self) -> Array:
        """A point beside PyMC's start, at which no effect is switched off."""
        return self.variables.nudged(self.variables.flat(self._default_values))

    @cached_property
    def prior_sampler(self) -> Callable[[np.random.Generator], Values]:
        return start.prior_sampler(self.model, self.names("parameter"))

    def switches(self, observed: Mapping[str, np.ndarray] | None = None) -> Quantities:
        """Functions of points whose zeros are the density's kinks, jumps and constraints."""
        graph, data = self.graph, self.observed | dict(observed or {})
        found = switches([*graph.terms.values(), *graph.priors.values()], [*graph.free.values()])
        constants = {variable: pt.constant(data[name]) for name, variable in graph.observed.items()}
        run = self.variables.function(clone_replace(found, constants)) if found else lambda _: []
        return lambda points: side_by_side(run(points), len(points))

    def log_likelihood(self, point: Array) -> float:
        """The sum of the terms at one point, without compiling. -inf outside their domain."""
        graph = self.graph
        run = interpret([*graph.free.values(), *graph.observed.values()], [*graph.terms.values()])
        free = self.variables.at(point)
        try:
            return float(sum(np.sum(term) for term in run(*free, *self.observed.values())))
        except ParameterValueError:
            return -np.inf


def _role_options(options: dict[str, Any], presentation: bambi.Presentation) -> dict[str, Any]:
    """The options of the roles, with Bambi's intercepts under the names of their variables."""
    return {key: options[key] for key in ("latent", "parameters", "potentials")} | {
        key: [presentation.internal(name) for name in options[key]]
        for key in ("latent", "parameters")
        if presentation.centred and isinstance(options[key], list | tuple | set)
    }


def _roles_after_fixing(
    model: pm.Model, presentation: bambi.Presentation, before: dict[str, Role], potentials: Any
) -> dict[str, Role]:
    """An effect stays latent when its scale is fixed. What no longer reaches data is dropped."""
    wholes = {free: whole for free, (whole, _) in presentation.parts.items()}
    roles = {
        name: role if role.kind == "dropped" else before[wholes.get(name, name)]
        for name, role in assign_roles(model, potentials=potentials).items()
    }
    if all(role.kind not in ("parameter", "latent") for role in roles.values()):
        add_empty_parameter(model)
        return {NOTHING_FREE: Role("parameter", "every entry is fixed")} | roles
    return roles


def _observed(model: pm.Model) -> Values:
    data = interpret([], [model.rvs_to_values[rv] for rv in model.observed_RVs])()
    return {rv.name: np.asarray(v) for rv, v in zip(model.observed_RVs, data, strict=True)}


def _example(model: pm.Model) -> Values:
    return start.initial_values(model, {})[1] | _observed(model)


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
