"""A problem's density with its latent variables integrated or summed out."""

from collections.abc import Callable
from math import prod

import numpy as np

from pointpost.density.predictors.integral import NativeMarginal
from pointpost.density.predictors.joint import PredictorDensity
from pointpost.density.start import default_start
from pointpost.density.target import Target
from pointpost.model.discrete import bounds
from pointpost.model.priors import kinked_variables
from pointpost.model.problem import Problem
from pointpost.numerics import cost
from pointpost.numerics.integrate import Intractable
from pointpost.numerics.integrate.differenced import DifferencedMarginal
from pointpost.numerics.integrate.discrete import MAX_STATES, Enumerated, States, SummedOut
from pointpost.numerics.integrate.joint import Density, Indices, Joint, Mask
from pointpost.numerics.integrate.marginal import Marginal
from pointpost.numerics.integrate.quadrature import first_rule
from pointpost.numerics.integrate.structure import ProbedStructure
from pointpost.numerics.objective import Array, Objective

# A link between latents can vanish at one length scale and matter at another, so small models
# are also probed with the outer coordinates shifted by these amounts.
PROBE_SHIFTS = (-6.0, -3.0, 3.0, 6.0)
MAX_PROBED_WIDELY = 1000


class MarginalDensity:
    """An `Objective` over the coordinates that are not latent, in their order."""

    def __init__(self, indicators: SummedOut | None, continuous: Marginal | None) -> None:
        self.indicators, self.continuous = indicators, continuous
        objective = continuous or indicators
        assert objective is not None
        self._objective: Objective = objective
        summing = cost.integration(indicators.cost, True) if indicators else 0.0
        self.seconds = continuous.seconds if continuous else summing
        # Where every latent is continuous, the sampler's coordinates are fitted to this.
        self.smooth = None if indicators else continuous
        self.exact = continuous is None or continuous.exact
        steps = ["an exact sum over the indicators"] if indicators else []
        self.method = ", then ".join(steps + ([continuous.method] if continuous else []))

    def __call__(self, points: Array) -> tuple[Array, Array]:
        return self._objective(points)

    def complete(self, points: Array) -> Array:
        """Full flat vectors, with the latents at their conditional modes."""
        if self.continuous:
            points = self.continuous.complete(points)
        return self.indicators.complete(points) if self.indicators else points

    def draw(self, point: Array, count: int, rng: np.random.Generator) -> Array:
        """Full flat vectors, with the latents drawn given one point and the data."""
        points = np.repeat(point[None], count, axis=0)
        if self.continuous:
            points = self.continuous.draw(point, count, rng)
        return self.indicators.draw(points, rng) if self.indicators else points

    def error(self, point: Array, axes: Array) -> Array:
        """How far exact integration would move the maximum. `axes` whiten the objective.

        NaN means that the integral cannot be trusted at this point.
        """
        return self.continuous.error(point, axes) if self.continuous else np.zeros(len(point))

    def refined(self) -> MarginalDensity | None:
        """The same density on more quadrature nodes, where there can be more."""
        finer = self.continuous.refined() if self.continuous else None
        return MarginalDensity(self.indicators, finer) if finer else None

    def rough(self) -> MarginalDensity | None:
        """The same density by Laplace's method, if it is a quadrature."""
        rough = self.continuous.rough() if self.continuous else None
        return MarginalDensity(self.indicators, rough) if rough else None

    def latent_scales(self, point: Array) -> Array:
        """The conditional standard deviations of the continuous latents."""
        return self.continuous.latent_scales(point) if self.continuous else np.empty(0)


class Collapsed:
    """An `Objective` over the continuous coordinates, with every discrete one summed out."""

    def __init__(self, sums: list[SummedOut | Enumerated]) -> None:
        self._sums = sums

    def __call__(self, points: Array) -> tuple[Array, Array]:
        return self._sums[-1](points)

    def draw(self, points: Array, rng: np.random.Generator) -> Array:
        """Full flat vectors, with the discrete values drawn given each point."""
        for summed in reversed(self._sums):
            points = summed.draw(points, rng)
        return points


def marginal(target: Target) -> MarginalDensity:
    """For a problem that has latent variables. Raises `Intractable` where they cannot go."""
    problem, density = target.problem, target.density
    latent, discrete = _latent_mask(problem), problem.variables.discrete
    indicators = _sum_indicators(problem, density)
    if not np.any(latent & ~discrete):
        return MarginalDensity(indicators, None)
    if kinked := kinked_variables(problem):
        raise Intractable(
            f"the Laplace distribution of {kinked[0]!r} puts a kink at the latents' mode, where "
            "the integral needs a curvature. pm.StudentT is a smooth choice with heavy tails"
        )
    kept = ~(latent & discrete)
    if isinstance(density, PredictorDensity):
        rule = first_rule(density.form.structure.blocks, problem.term_count)
        return MarginalDensity(None, NativeMarginal(density, default_start(problem)[latent], rule))

    def analyse() -> ProbedStructure:
        whole = _sum_indicators(problem, Target(problem).density) or Target(problem).density
        points = _general_points(problem, whole, kept)
        return ProbedStructure(Joint(whole, latent[kept]), *_split(points, latent[kept]))

    joint = Joint(indicators or density, latent[kept])
    structure = _once(problem, "continuous", analyse)
    start, rule = (
        default_start(problem)[latent & kept],
        first_rule(structure.blocks, len(joint.weights)),
    )
    return MarginalDensity(indicators, DifferencedMarginal(joint, structure, start, rule))


def summed_out(problem: Problem, density: Density) -> Collapsed:
    """For a problem that has discrete variables. Raises `Intractable` where they cannot go."""
    latent, discrete = _latent_mask(problem), problem.variables.discrete
    indicators = _sum_indicators(problem, density)
    sums: list[SummedOut | Enumerated] = [indicators] if indicators else []
    if np.any(lone := discrete & ~latent):
        lowest, counts = _ranges(problem, lone)
        if prod(counts.tolist()) > MAX_STATES:
            raise Intractable(f"the discrete parameters have over {MAX_STATES:,} joint states")
        states = lowest + np.indices(counts.tolist()).reshape(len(counts), -1).T
        joint = Joint(indicators or density, lone[~(latent & discrete)])
        sums.append(Enumerated(joint, states.astype(float)))
    return Collapsed(sums)


def discrete_support(problem: Problem, name: str) -> Indices | None:
    """Every value of a discrete variable, or None if its support is not fixed and finite."""
    limits = bounds(problem.model, name)
    return None if limits is None else np.arange(limits[0].min(), limits[1].max() + 1)


def _latent_mask(problem: Problem) -> Mask:
    return problem.variables.mask(lambda name: problem.roles[name].kind == "latent")


def _split(points: Array, latent: Mask) -> tuple[Array, Array]:
    return points[:, ~latent], points[:, latent]


def _once[T](problem: Problem, key: str, analyse: Callable[[], T]) -> T:
    def attempt() -> T | str:
        try:
            with np.errstate(all="ignore"):
                return analyse()
        except Intractable as refusal:
            return str(refusal)

    if isinstance(found := problem.graph.once(key, attempt), str):
        raise Intractable(found)
    return found


def _sum_indicators(problem: Problem, density: Density) -> SummedOut | None:
    indicator = _latent_mask(problem) & problem.variables.discrete
    if not indicator.any():
        return None

    def analyse() -> States:
        whole, ranges = Target(problem).density, _ranges(problem, indicator)
        points = _general_points(problem, whole, np.ones_like(indicator))
        return States(Joint(whole, indicator), points[:, ~indicator], *ranges)

    return SummedOut(Joint(density, indicator), _once(problem, "discrete", analyse))


def _ranges(problem: Problem, chosen: Mask) -> tuple[Indices, Indices]:
    """The lowest value, and the number of values, of each chosen discrete coordinate."""
    ends = []
    for name, where in problem.coordinates.items():
        if chosen[where].any():
            limits = bounds(problem.model, name)
            if limits is None:
                raise Intractable(
                    f"the discrete variable {name!r} has no fixed, finite range to sum over. "
                    "pm.Truncated can give it one"
                )
            shape = problem.graph.free[name].type.shape
            ends.append([np.broadcast_to(limit, shape).ravel() for limit in limits])
    lowest, highest = np.concatenate(ends, axis=1)
    return lowest, highest - lowest + 1


def _general_points(problem: Problem, density: Density, kept: Mask) -> Array:
    """Points where the density is finite and no coefficient is zero. The first two are central."""
    rng = np.random.default_rng(0)
    start, latent = default_start(problem)[kept], _latent_mask(problem)[kept]
    continuous = ~problem.variables.discrete[kept]
    shifts = (0.0, 0.0, *PROBE_SHIFTS) if latent.sum() <= MAX_PROBED_WIDELY else (0.0,)
    points = []
    for shift in shifts:
        move = continuous * (rng.uniform(-0.5, 0.5, len(start)) + shift * ~latent)
        trials = start + np.array([1, 0.5, 0.1, 1e-2, 1e-4, 1e-7, 0])[:, None] * move
        finite = (trial for trial in trials if np.isfinite(density(trial[None])[0][0]))
        points.append(next(finite, start))
    # A discrete parameter can switch a latent in or out.
    for name in problem.names("parameter"):
        where = problem.variables.mask(name.__eq__)[kept] & ~continuous
        if where.any() and (support := discrete_support(problem, name)) is not None:
            for value in np.unique(np.quantile(support, np.linspace(0, 1, 5), method="nearest")):
                points.append(np.where(where, value, points[0]))
    return np.array(points)
