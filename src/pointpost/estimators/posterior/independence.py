"""Draws at an evaluation or two each, for a posterior that its own curvature describes well.

With many rows a posterior is close to its Laplace approximation, and NUTS spends some seven
gradients a draw to learn nothing more. Here a Student t with that centre and scale proposes, and an
independence Metropolis chain corrects it (Tierney 1994), so the chains have the exact posterior
and take the usual diagnostics. The importance ratios say beforehand whether that will work, by
their effective size and their Pareto k (Vehtari et al. 2024).
"""

import warnings

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import softmax

from pointpost.estimators.point.estimate import PointEstimate
from pointpost.estimators.posterior.sample import Posterior, expanded
from pointpost.estimators.posterior.sampling import Sampling
from pointpost.numerics.objective import Array, finite

# Under this many seconds for one evaluation a draw, a draw gets two, to be as good as one of NUTS.
_CHEAP = 0.1
# Degrees of freedom for each dimension. Heavier tails would waste proposals.
_DEGREES, _FEWEST_DEGREES = 5, 20
_TRIAL_DRAWS, _BURN_IN = 100, 20
# The ratios' effective size as a share of the draws, and the k past which they have no variance.
_LEAST_EFFICIENCY, _MOST_K = 0.7, 0.5


@np.errstate(all="ignore")
def sample_near_normal(mode: PointEstimate, sampling: Sampling, seed: int) -> Posterior | None:
    """The posterior whose MAP is `mode`, or None where it needs NUTS."""
    if not _is_candidate(mode, sampling):
        return None
    density, top = mode.target.changed(jacobian=1.0).density, mode.optimum
    size, rng = len(top.point), np.random.default_rng([seed, 6])
    degrees = max(_DEGREES * size, _FEWEST_DEGREES)
    # One Newton step takes in the Jacobian.
    centre = top.point + top.axes @ (density(top.point[None])[1][0] @ top.axes)

    def propose(count: int) -> tuple[Array, Array, Array]:
        """Points, their log ratios, and where a Newton step from each would lead."""
        z = rng.normal(size=(count, size)) / np.sqrt(rng.chisquare(degrees, (count, 1)) / degrees)
        values, gradients = density(points := centre + z @ top.axes.T)
        proposal = -(degrees + size) / 2 * np.log1p(np.sum(z**2, axis=1) / degrees)
        return points, np.fmax(values - proposal, -np.inf), finite(z + gradients @ top.axes)

    # The gradient averages to zero, so the steps lead to the posterior's mean, with little noise.
    _, ratios, ends = propose(_TRIAL_DRAWS)
    centre = centre + top.axes @ finite(softmax(ratios) @ ends)
    if not _efficiency(propose(_TRIAL_DRAWS)[1]) >= _LEAST_EFFICIENCY:
        return None
    thinning = 2 if density.cost * sampling.chains * sampling.draws < _CHEAP else 1
    points, ratios, _ = propose(sampling.chains * (_BURN_IN + thinning * sampling.draws))
    if not (_efficiency(ratios) >= _LEAST_EFFICIENCY and _pareto_k(ratios) < _MOST_K):
        return None
    kept = _chains(ratios.reshape(sampling.chains, -1), rng)[:, _BURN_IN::thinning]
    return expanded(mode.problem, points[kept], rng, {}, "independence", _BURN_IN)


def _is_candidate(mode: PointEstimate, sampling: Sampling) -> bool:
    """One smooth maximum of continuous parameters, and no option that asks for NUTS."""
    if not (mode.is_interior and mode.surface.free.all()):
        return False
    maximum = mode.maximum
    for_nuts = sampling.tune or sampling.target_accept or sampling.max_treedepth or sampling.nuts
    others = maximum.rivals or maximum.twins or maximum.spike
    return not (for_nuts or others or maximum.optimum.is_sparse)


def _efficiency(log_ratios: Array) -> float:
    ratios = np.exp(log_ratios - log_ratios.max())
    return float(ratios.mean() ** 2 / np.mean(ratios**2))


def _pareto_k(log_ratios: Array) -> float:
    with warnings.catch_warnings(action="ignore"):
        # ArviZ takes log likelihoods, and so negates them.
        return float(array_stats.psislw(-log_ratios[np.isfinite(log_ratios)])[1])


def _chains(log_ratios: Array, rng: np.random.Generator) -> np.ndarray:
    """The position, among all the proposals, of each (chain, draw)."""
    raised = log_ratios + rng.exponential(size=log_ratios.shape)
    kept = np.arange(log_ratios.size).reshape(log_ratios.shape)
    flat = log_ratios.ravel().tolist()
    for chain, bars in zip(kept, raised.tolist(), strict=True):
        places = chain.tolist()
        for step in range(1, len(places)):
            if not bars[step] > flat[places[step - 1]]:
                places[step] = places[step - 1]
        chain[:] = places
    return kept
