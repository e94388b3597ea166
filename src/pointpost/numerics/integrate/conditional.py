"""Draws of the continuous latents given the outer coordinates.

Each starts from the Gaussian at the mode, which is the answer for Gaussian latents. Otherwise it
takes a few steps of split Hamiltonian Monte Carlo (Shahbaba et al., 2014), which moves exactly
under that Gaussian and so has only the remainder to correct. Each block accepts by itself.
"""

import numpy as np

from pointpost.numerics.integrate.joint import BATCH_NUMBERS, Joint
from pointpost.numerics.integrate.modes import Modes
from pointpost.numerics.integrate.structure import Structure
from pointpost.numerics.objective import Array
from pointpost.numerics.patterns import incidence

# Each round turns twice by about this angle. Short turns free draws that start on a steep slope.
ANGLES = (0.15, 0.7, 0.35, 0.7, 0.7, 0.35, 0.7, 0.7)


def draw_latents(
    joint: Joint,
    structure: Structure,
    point: Array,
    modes: Modes,
    gaussian: bool,
    count: int,
    rng: np.random.Generator,
) -> Array:
    """Full vectors. `modes` are those at `point`."""
    outer, cholesky, blocks = point[None], structure.cholesky, structure.blocks
    members = incidence(np.arange(structure.size), blocks.of_latent, (structure.size, blocks.count))

    def latents(whitened: Array) -> Array:
        return modes.latents[:, None] + cholesky.unwhiten(modes.factors, whitened[None])

    def remainder(whitened: Array) -> tuple[Array, Array]:
        """By block, the log density over the Gaussian's; and the slope of that."""
        _, gradients, terms = joint.evaluate(outer, latents(whitened))
        log_densities = joint.sum_terms(terms[0], blocks.of_term, blocks.count)
        slopes = cholesky.whiten(modes.factors, gradients[..., joint.latent])[0]
        return log_densities + whitened**2 @ members / 2, np.nan_to_num(slopes + whitened, posinf=0)

    def corrected(here: Array) -> Array:
        log_densities, slopes = remainder(here)
        for angle in ANGLES:
            step = angle * rng.uniform(0.7, 1.3, (len(here), 1))
            there, pull, speed = here, slopes, rng.normal(size=here.shape)
            before = log_densities - (here**2 + speed**2) @ members / 2
            for _ in range(2):
                speed = speed + step / 2 * pull
                there, speed = (
                    np.cos(step) * there + np.sin(step) * speed,
                    np.cos(step) * speed - np.sin(step) * there,
                )
                reached, pull = remainder(there)
                speed = speed + step / 2 * pull
            after = reached - (there**2 + speed**2) @ members / 2
            taken = after - before > -rng.exponential(size=before.shape)
            moved = taken[:, blocks.of_latent]
            here, slopes = np.where(moved, there, here), np.where(moved, pull, slopes)
            log_densities = np.where(taken, reached, log_densities)
        return here

    whitened = rng.normal(size=(count, structure.size))
    if not gaussian:
        batches = min(1 + count * (joint.size + len(joint.weights)) // BATCH_NUMBERS, count)
        whitened = np.concatenate([corrected(part) for part in np.array_split(whitened, batches)])
    return joint.assemble(outer, latents(whitened))
