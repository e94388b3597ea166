"""How far Laplace's method is from the integral."""

import numpy as np
from scipy.special import logsumexp, roots_hermitenorm

from pointpost.numerics.integrate.joint import Joint
from pointpost.numerics.integrate.modes import Modes
from pointpost.numerics.integrate.structure import Structure
from pointpost.numerics.objective import Array
from pointpost.numerics.patterns import incidence

# In sds from the mode. Each is near enough to the last for a valley to show between them.
PROBE_DISTANCES = np.append(0, np.geomspace(2, 120, 16))
MAX_COLOURS = 8
LINE_NODES = 15
# Pairs of draws: as many as this many terms allow, between the two counts.
DRAWN_TERMS, FEWEST_PAIRS, MOST_PAIRS = 120_000, 100, 600
# Draws see the links between latents, but cost more and grow noisy in large blocks.
MAX_DRAWN_BLOCK = 30
MAX_DRAWN_TERMS = 20_000


def hessian_holds(joint: Joint, structure: Structure, outer: Array, modes: Modes) -> bool:
    """Whether the factor predicts the slope near the mode. A kink or a missed link breaks it."""
    if not np.isfinite(modes.values[0]):
        return False
    standard = 1e-2 * np.sign(np.random.default_rng(0).normal(size=(1, 1, structure.size)))
    standard = np.concatenate([standard, -standard], axis=1)
    moves = structure.cholesky.unwhiten(modes.factors, standard)
    slopes = joint(outer, modes.latents[:, None] + moves)[1][..., joint.latent]
    misses = structure.cholesky.whiten(modes.factors, slopes) + standard
    return bool(np.abs(misses[0, 0] - misses[0, 1]).max() < 1e-3)


def other_modes(joint: Joint, structure: Structure, outer: Array, modes: Modes) -> float:
    """How far below its mode a block is where it rises again along an axis. inf if none does."""
    blocks, least = structure.blocks, np.inf
    for axis in range(blocks.largest):
        standard = np.outer([1, -1], blocks.position == axis)[None]
        for move in structure.cholesky.unwhiten(modes.factors, standard)[0]:
            nodes = modes.latents + PROBE_DISTANCES[:, None] * move
            terms = joint.terms(outer, nodes[None])[0]
            logs = joint.sum_terms(terms, blocks.of_term, blocks.count)
            rising = np.diff(logs, axis=0) > 1e-6 * (1 + np.abs(logs[1:]))
            least = (logs[0] - logs[1:])[rising].min(initial=least)
    return float(least)


def laplace_shortfall(joint: Joint, structure: Structure, outer: Array, modes: Modes) -> float:
    """An estimate of the log integral less Laplace's value, at one outer point."""
    if not np.isfinite(modes.values[0]):
        return np.nan
    largest = structure.blocks.largest
    by_draws = 1 < largest <= MAX_DRAWN_BLOCK and len(joint.weights) <= MAX_DRAWN_TERMS
    if not by_draws and structure.colours is not None and structure.colours.max() < MAX_COLOURS:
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
        log_densities = joint.sum_terms(joint.terms(outer, nodes[None])[0], owners, structure.size)
        drops = np.fmax(log_densities - log_densities[LINE_NODES // 2], -np.inf)[:, moved]
        total += logsumexp(drops + log_weights, axis=0).sum()
    return total


def _by_importance(joint: Joint, structure: Structure, outer: Array, modes: Modes) -> float:
    """Importance sampling in each block, on the same antithetic draws at every outer point."""
    blocks, rng = structure.blocks, np.random.default_rng(0)

    def log_densities(moves: Array) -> Array:
        terms = joint.terms(outer, modes.latents[:, None] + moves)
        return joint.sum_terms(terms[0], blocks.of_term, blocks.count)

    peak = log_densities(np.zeros((1, 1, structure.size)))
    membership = incidence(
        np.arange(structure.size), blocks.of_latent, (structure.size, blocks.count)
    )
    ratios, pairs = [], int(np.clip(DRAWN_TERMS / len(joint.weights), FEWEST_PAIRS, MOST_PAIRS))
    for batch in joint.batches(pairs, 2):
        standard = rng.normal(size=(len(range(pairs)[batch]), structure.size))
        moves = structure.cholesky.unwhiten(modes.factors, standard[None])
        expected = peak - standard**2 @ membership / 2
        ratios += [log_densities(moves) - expected, log_densities(-moves) - expected]
    logs = np.fmax(np.concatenate(ratios), -np.inf)
    return float(logsumexp(logs, axis=0, b=1 / len(logs)).sum())
