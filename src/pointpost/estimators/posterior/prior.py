"""Draws from the prior: forwards where that is right, and by NUTS with the data off elsewhere."""

from dataclasses import dataclass

import numpy as np

from pointpost.density.predictors.joint import PredictorDensity
from pointpost.density.target import Target
from pointpost.errors import PointpostError
from pointpost.estimators.point.estimate import PointEstimate
from pointpost.estimators.point.maximise import estimate
from pointpost.estimators.posterior.nuts import Chains, Guide, SamplerError
from pointpost.estimators.posterior.propriety import improper_entries
from pointpost.estimators.posterior.sample import sample
from pointpost.estimators.posterior.sampling import Sampling
from pointpost.estimators.posterior.summary import diagnose
from pointpost.model.forward.batched import Forward, as_one_point, spread
from pointpost.model.forward.series import has_batched_steps, whole_series
from pointpost.model.imputed import scores_missing_values
from pointpost.model.priors import flat_variables, undrawable_variables
from pointpost.model.problem import Problem
from pointpost.model.variables import Values, side_by_side
from pointpost.numerics.objective import Array
from pointpost.numerics.reparameterise.whitening import Whitening

_SAMPLING = Sampling(draws=2500)
# An R-hat past which a prior's curve and entropy would mislead.
_DISAGREE = 1.05


@dataclass(frozen=True)
class PriorDraws:
    """`entries` is (draw, entry), and NaN for the variables in `reasons`, which says why.

    `direct` names the free variables whose prior is just their own distribution.
    """

    entries: Array
    reasons: dict[str, str]
    direct: set[str]


def draw_prior(problem: Problem, count: int, seed: int) -> PriorDraws:
    rng, forward = np.random.default_rng([seed, 1]), Forward(problem.model)
    undrawable = undrawable_variables(problem)
    reasons = {name: f"the prior of {name} is improper" for name in flat_variables(problem)}
    known = as_one_point(problem.example)
    if undrawable:
        sampled = _without_data(problem, undrawable, seed)
        if isinstance(sampled, str):
            reasons = dict.fromkeys(undrawable, sampled) | reasons
        else:
            known |= {name: spread(sampled[name], count) for name in undrawable}
            reasons = {}
    free = [rv.name for rv in problem.model.free_RVs]
    for name in free:
        if name in undrawable or name in reasons:
            continue
        if lost := [parent for parent in forward.parents(name) if parent in reasons]:
            reasons[name] = reasons[lost[0]]
            continue
        try:
            draw = whole_series if has_batched_steps(problem.model[name]) else Forward.draw
            with np.errstate(all="ignore"):
                known[name] = draw(forward, name, known, count, rng)
        except NotImplementedError, ValueError:
            reasons[name] = f"the prior of {name} cannot be drawn from"

    missing = {
        name: reasons[min(parents & reasons.keys())]
        for name, parents in problem.entries.parents.items()
        if parents & reasons.keys()
    }
    entries = np.full((count, len(problem.is_fitted)), np.nan)
    drawn = problem.entries.select(n for n in problem.entries.parents if n not in missing)
    if drawn.parents:
        values = {name: spread(known[name], count) for name in free}
        entries[:, problem.entries.mask(drawn.parents.__contains__)] = drawn(values)
    return PriorDraws(entries, missing, set(free) - undrawable - reasons.keys())


def _without_data(problem: Problem, names: set[str], seed: int) -> Values | str:
    """Draws of these variables, or the reason that there are none."""
    weights = np.ones(problem.term_count)
    for name in problem.names("observed", "likelihood"):
        weights[problem.terms[name]] = 0
    if any(scores_missing_values(problem, name) for name in problem.observed):
        return "its missing values share one density with the data, so the prior cannot be sampled"
    mode = estimate(Target(problem, 1.0, 1.0, weights), search=False)
    if improper_entries(mode).any():
        return "the joint prior is improper"
    try:
        drawn = _of_parameters(mode, names, seed) or sample(mode, _SAMPLING, seed).natural
    except SamplerError:
        return "the prior has to be sampled by NUTS, which failed"
    except PointpostError:
        return "the prior has a discrete variable that cannot be summed out"
    drawn = {name: values for name, values in drawn.items() if name in names}
    flat = side_by_side(list(drawn.values()), _SAMPLING.chains * _SAMPLING.draws)
    if (diagnose(flat.reshape(_SAMPLING.chains, _SAMPLING.draws, -1))["r_hat"] > _DISAGREE).any():
        return "the prior has to be sampled by NUTS, and the chains disagree"
    return drawn


def _of_parameters(mode: PointEstimate, names: set[str], seed: int) -> Values | None:
    """Draws that leave the latents out, where none is wanted and the priors can be had alone."""
    problem, density = mode.problem, mode.target.density
    only_parameters = names <= set(problem.names("parameter"))
    if not (only_parameters and isinstance(density, PredictorDensity) and mode.is_interior):
        return None
    top = mode.optimum
    guide = Guide(Whitening(top.point, np.zeros(len(top.point)), top.axes), trusted=False)
    with Chains(density.of_the_priors(), guide, _SAMPLING, seed) as chains:
        points = np.concatenate(chains.wait()[0])
    return problem.variables.natural(mode.surface.embed(points))
