"""How far Laplace's method is from the integral."""

import numpy as np
from scipy.special import logsumexp, roots_hermitenorm

from pointpost.numerics.integrate.joint import Joint
from pointpost.numerics.integrate.modes import Modes
from pointpost.numerics.integrate.structure import Structure
from pointpost.numerics.objective import Array

MAX_COLOURS = 8
LINE_NODES = 15
DRAW_PAIRS = 1000


def hessian_holds(joint: Joint, structure: Structure, outer: Array, modes: Modes) -> bool:
    """Whether the factor predicts the slope near the mode. A kink or a missed link breaks it."""
    if not np.isfinite(modes.values[0]):
        return False
    standard = np.random.default_rng(0).choice([-1e-2, 1e-2], size=(1, 1, structure.size))
    standard = np.concatenate([standard, -standard], axis=1)
    moves = structure.cholesky.unwhiten(modes.factors, standard)
    slopes = joint(outer, modes.latents[:, None] + moves)[1][..., joint.latent]
    misses = structure.cholesky.whiten(modes.factors, slopes) + standard
    return bool(np.abs(misses[0, 0] - misses[0, 1]).max() < 1e-3)


def laplace_shortfall(joint: Joint, structure: Structure, outer: Array, modes: Modes) -> float:
    """An estimate of the log integral less Laplace's value, at one outer point."""
    if not np.isfinite(modes.values[0]):
        return np.nan
    if structure.colours is not None and structure.colours.max() < MAX_COLOURS:
        return _along_each_latent(joint, structure, outer, modes)
    return _by_importance(joint, structure, outer, modes)


def _along_each_latent(joint: Joint, structure: Structure, outer: Array, modes: Modes) -> float:
    """The sum of the errors in one dimension, each with the other latents held at their modes."""
    assert structure.colours is not None
    abscissas, weights = roots_hermitenorm(LINE_NODES)
    log_weights = (np.log(weights / weights.sum()) + abscissas**2 / 2)[:, None]
    links = structure.touches.tocoo()
    total = 0.0
    for colour in range(structure.colours.max() + 1):
        moved = structure.colours == colour
        owners = np.full(len(joint.weights), -1)
        owners[links.row[moved[links.col]]] = links.col[moved[links.col]]
        nodes = modes.latents + abscissas[:, None] * modes.scales * moved
        heights = joint.sum_terms(joint.terms(outer, nodes[None])[0], owners, structure.size)
        drops = np.fmax(heights - heights[LINE_NODES // 2], -np.inf)[:, moved]
        total += logsumexp(drops + log_weights, axis=0).sum()
    return total


def _by_importance(joint: Joint, structure: Structure, outer: Array, modes: Modes) -> float:
    """Importance sampling in each block, on the same antithetic draws at every outer point."""
    blocks, rng = structure.blocks, np.random.default_rng(0)

    def heights(moves: Array) -> Array:
        terms = joint.terms(outer, modes.latents[:, None] + moves)
        return joint.sum_terms(terms[0], blocks.of_term, blocks.count)

    peak = heights(np.zeros((1, 1, structure.size)))
    ratios = []
    for _ in range(DRAW_PAIRS):
        standard = rng.normal(size=structure.size)
        moves = structure.cholesky.unwhiten(modes.factors, np.array([[standard, -standard]]))
        ratios.append(heights(moves) - peak + np.bincount(blocks.of_latent, standard**2 / 2))
    logs = np.fmax(np.concatenate(ratios), -np.inf)
    return float(logsumexp(logs, axis=0, b=1 / len(logs)).sum())
