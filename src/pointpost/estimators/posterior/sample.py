"""The posterior: NUTS on the whole model, with discrete variables summed out."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pointpost.density.start import default_start
from pointpost.density.target import Target
from pointpost.errors import PointpostError
from pointpost.estimators.latents import summed_out
from pointpost.estimators.point.estimate import PointEstimate
from pointpost.estimators.point.surface import Surface
from pointpost.estimators.posterior import labels
from pointpost.estimators.posterior.guide import guides, plain_guide
from pointpost.estimators.posterior.nuts import Chains, Diverged, DivergenceWatch, Guide
from pointpost.estimators.posterior.sampling import Sampling
from pointpost.model import pymc_calls
from pointpost.model.forward.batched import Forward, as_one_point
from pointpost.model.problem import Problem
from pointpost.model.variables import Values
from pointpost.numerics.circle import gathered, unwrapped
from pointpost.numerics.integrate import Intractable
from pointpost.numerics.objective import Array, Objective

# Shorter steps are the first cure for divergences. They are tried where a run of the usual number
# of steps a draw takes under this many seconds.
_USUAL_STEPS, _REPEATABLE_SECONDS = 10, 5.0


@dataclass(frozen=True)
class Posterior:
    """Draws, in three forms.

    `points` are flat vectors (chain, draw, coordinate), which a user's own draws may lack.
    `natural` holds the free variables with chains end to end. `entries` is (chain, draw, entry).
    `relabelled` names the variables whose components were put in the MAP's order, and `modes`
    counts the distinct modes that chains were started in.
    """

    problem: Problem
    points: Array | None
    natural: Values
    entries: Array
    statistics: dict[str, np.ndarray]
    sampler: str
    tune: int
    relabelled: tuple[str, ...] = ()
    modes: int = 1


def entries_of(problem: Problem, natural: Values) -> Array:
    """The entries of each draw. An angle's draws are gathered around their circular mean."""
    entries = problem.entries(natural)
    for name, where in problem.entries.layout.slices.items():
        if name in problem.angles:
            entries[:, where] = gathered(
                entries[:, where], np.ravel(problem.entries.centres.get(name, 0.0))
            )
    return entries


def no_draws(problem: Problem, sampling: Sampling) -> Posterior:
    """What stands in a table for an improper posterior."""
    entries = np.full((sampling.chains, sampling.draws, len(problem.is_fitted)), np.nan)
    return Posterior(problem, None, {}, entries, {}, "none", 0)


def expanded(problem: Problem, points: Array, rng: np.random.Generator, *details: Any) -> Posterior:
    """From points by chain and draw. Dropped variables are drawn given the rest."""
    count = points.shape[0] * points.shape[1]
    natural = problem.variables.natural(points.reshape(count, problem.variables.size))
    forward = Forward(problem.model)
    dropped, data = problem.names("dropped"), as_one_point(problem.observed)
    for name in (rv.name for rv in problem.model.free_RVs if rv.name in dropped):
        natural[name] = forward.draw(name, data | natural, count, rng)
    entries = entries_of(problem, natural).reshape(*points.shape[:2], -1)
    return Posterior(problem, points, natural, entries, *details)


def without_parameters(problem: Problem, sampling: Sampling, seed: int) -> Posterior:
    """Where all are fixed, only the dropped variables vary, and they follow their priors."""
    points, rng = np.empty((sampling.chains, sampling.draws, 0)), np.random.default_rng([seed, 0])
    return expanded(problem, points, rng, {}, "exact", 0)


def sample(
    mode: PointEstimate,
    sampling: Sampling,
    seed: int,
    *,
    progressbar: bool = False,
    meanwhile: Callable[[], object] = lambda: None,
    confirm: bool = True,
) -> Posterior:
    """The posterior whose MAP is `mode`. `meanwhile` is called while the chains run.

    `confirm` holds the density to the reference at a draw.
    """
    target = mode.target.changed(jacobian=1.0)
    while True:
        density = target.density
        posterior = _sample(target, mode, sampling, seed, progressbar, meanwhile)
        assert posterior.points is not None
        if not confirm or target.confirms(density, posterior.points[0, -1]):
            return posterior


def _sample(
    target: Target,
    mode: PointEstimate,
    sampling: Sampling,
    seed: int,
    progressbar: bool,
    meanwhile: Callable[[], object],
) -> Posterior:
    problem, density = target.problem, target.density
    discrete = problem.variables.discrete
    try:
        collapsed = summed_out(problem, density) if discrete.any() else None
    except Intractable as reason:
        if target.prior != 1 or target.weights is not None or target.observed is not None:
            raise PointpostError(f"This posterior cannot be sampled: {reason}.") from None
        meanwhile()
        return _by_pymc(problem, sampling, seed, progressbar)

    rng = np.random.default_rng([seed, 0])
    symmetry = labels.find_symmetry(problem, density, mode)
    if collapsed is not None and discrete.all():
        meanwhile()
        points = collapsed.draw(np.empty((sampling.chains * sampling.draws, 0)), rng)
        return expanded(
            problem, points.reshape(sampling.chains, sampling.draws, -1), rng, {}, "exact", 0
        )

    chosen = [plain_guide(default_start(problem)[~discrete])]
    if not mode.failure:
        surface = Surface(target, mode.surface.start).changed(base=mode.surface.base)
        chosen = guides(surface, mode, with_twins=symmetry is None)[: sampling.chains]
        if len(mode.modes) > 1:
            chosen = [replace(guide, trusted=False) for guide in chosen]
    modes = _distinct_modes(problem, chosen)
    objective = collapsed or density
    step = getattr(chosen[0].whitening, "seconds", density.cost)
    seconds = _USUAL_STEPS * sampling.chains * sampling.draws * step
    may_repeat = sampling.target_accept is None and seconds < _REPEATABLE_SECONDS
    watch = DivergenceWatch(sampling.draws) if may_repeat else None
    try:
        points, statistics = _run(objective, chosen, sampling, rng, progressbar, meanwhile, watch)
    except Diverged:
        chosen = [replace(guide, trusted=False) for guide in chosen]
        careful = replace(sampling, target_accept=0.97)
        points, statistics = _run(objective, chosen, careful, rng, progressbar, lambda: None)

    flat = points.reshape(-1, points.shape[-1])
    if collapsed is not None:
        flat = collapsed.draw(flat, rng)
    names: tuple[str, ...] = ()
    if symmetry is not None:
        flat, names = symmetry.align(problem.variables, flat, mode.full_point), symmetry.names
    points = flat.reshape(*points.shape[:2], -1)
    return expanded(
        problem, points, rng, statistics, "nutpie", chosen[0].tune(sampling), names, modes
    )


def _distinct_modes(problem: Problem, chosen: list[Guide]) -> int:
    """Copies of one mode a whole turn apart count once."""
    angles = problem.variables.mask(problem.angles.__contains__)[~problem.variables.discrete]
    if not angles.any():
        return len(chosen)
    centres = np.array([guide.whitening.centre for guide in chosen])
    gaps = centres[:, None] - centres
    same = np.abs(np.where(angles, unwrapped(gaps), gaps)) <= 1e-3 * (1 + np.abs(centres))
    return len(set(same.all(axis=2).argmax(axis=1)))


def _run(
    target: Objective,
    chosen: list[Guide],
    sampling: Sampling,
    rng: np.random.Generator,
    progressbar: bool,
    meanwhile: Callable[[], object],
    watch: DivergenceWatch | None = None,
) -> tuple[Array, dict[str, np.ndarray]]:
    """Share the chains among the guides."""
    shares = [len(part) for part in np.array_split(range(sampling.chains), len(chosen))]
    with ExitStack() as stack:
        running: list[Chains] = []
        for guide, share in zip(chosen, shares, strict=True):
            seed, shown = int(rng.integers(2**62)), progressbar and not running
            chains = Chains(target, guide, replace(sampling, chains=share), seed, shown, watch)
            running.append(stack.enter_context(chains))
        meanwhile()
        parts, reports = zip(*(chains.wait() for chains in running), strict=True)
    statistics = {name: np.concatenate([report[name] for report in reports]) for name in reports[0]}
    if watch is not None:
        watch.conclude(statistics["diverging"])
    return parts[0] if len(parts) == 1 else np.concatenate(parts), statistics


def _by_pymc(problem: Problem, sampling: Sampling, seed: int, progressbar: bool) -> Posterior:
    """PyMC's own step methods, for discrete variables that cannot be summed out."""
    tune = sampling.tune or 1000
    tuning = {"target_accept": sampling.target_accept, "max_treedepth": sampling.max_treedepth}
    values, statistics = pymc_calls.sample(
        problem,
        default_start(problem),
        {name: value for name, value in tuning.items() if value is not None},
        draws=sampling.draws,
        chains=sampling.chains,
        tune=tune,
        random_seed=seed,
        progressbar=progressbar,
    )
    points = problem.variables.unconstrained(values).reshape(sampling.chains, sampling.draws, -1)
    return expanded(problem, points, np.random.default_rng(seed), statistics, "pymc", tune)
