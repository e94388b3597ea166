"""Adaptive Gauss-Hermite quadrature over small independent blocks."""

from itertools import product

import numpy as np
from scipy.special import roots_hermitenorm

from pointpost.numerics.integrate.hessians import bend_gradient
from pointpost.numerics.integrate.joint import Joint
from pointpost.numerics.integrate.modes import Modes
from pointpost.numerics.integrate.nodes import differentiate_sums, sum_nodes
from pointpost.numerics.integrate.sparsity import Blocks
from pointpost.numerics.integrate.structure import Structure
from pointpost.numerics.objective import Array

# Nodes a dimension, by the size of the largest block: the fewest and the most to start with.
STARTING_ORDERS = {1: (9, 21), 2: (5, 9), 3: (3, 5), 4: (3, 3)}
# In terms evaluated for one integral.
CHEAP_WORK = 50_000
MAX_WORK = 20_000_000
MAX_ORDER = 200
MAX_NODES = 3000


def default_order(blocks: Blocks, terms: int) -> int:
    """Nodes a dimension. One node is Laplace's method."""
    fewest, most = STARTING_ORDERS.get(blocks.largest, (1, 1))
    if fewest**blocks.largest * terms > MAX_WORK:
        return 1
    return int(np.clip((CHEAP_WORK / terms) ** (1 / blocks.largest), fewest, most)) | 1


class Quadrature:
    """A product rule, centred on each block's mode and shaped by its curvature."""

    def __init__(self, joint: Joint, structure: Structure, order: int) -> None:
        self._joint, self._cholesky, self._order = joint, structure.cholesky, order
        self._blocks = blocks = structure.blocks
        abscissas, weights = roots_hermitenorm(order)
        grid = np.array(list(product(range(order), repeat=blocks.largest)))
        self._nodes = abscissas[grid]
        self._standard = self._nodes[None, :, blocks.position]
        # A smaller block ignores the last dimensions, whose weights sum to one.
        self._log_weights = (self._nodes**2 / 2).cumsum(axis=1)[:, blocks.sizes - 1]
        self._log_weights += np.log(weights / weights.sum())[grid].sum(axis=1, keepdims=True)
        places = np.arange(blocks.largest)[:, None]
        self._units = (blocks.position == places)[None]
        self._on_or_above = blocks.position <= places
        members = np.zeros((blocks.largest, blocks.count), dtype=np.intp)
        members[blocks.position, blocks.of_latent] = np.arange(structure.size)
        self._fellows = members[:, blocks.of_latent]

    def next_order(self) -> int | None:
        dimensions = self._blocks.largest
        order = 2 * self._order - 1 if dimensions < 3 else self._order + 2
        affordable = min(MAX_NODES, MAX_WORK / len(self._joint.weights))
        return order if order <= MAX_ORDER and order**dimensions <= affordable else None

    def __call__(self, outer: Array, modes: Modes) -> tuple[Array, Array]:
        """The log integral, less the Gaussian volume, and the whole integral's full gradient."""
        joint, blocks, cholesky = self._joint, self._blocks, self._cholesky
        nodes = cholesky.unwhiten(modes.factors, self._standard)
        nodes += modes.latents[:, None]
        sums = sum_nodes(joint, blocks, outer, nodes, self._log_weights)
        values, gradients = differentiate_sums(joint, blocks, outer, nodes, sums)

        # An exact rule would not care how its nodes are spread: by parts, E[slope · z] = -I.
        # What is left of that identity says how a change of curvature moves the value.
        moments = (self._nodes.T / len(self._nodes)) @ gradients[..., joint.latent]
        residuals = cholesky.whiten(modes.factors, moments) + self._units
        mirrored = residuals[:, blocks.position, self._fellows]
        residuals = np.where(self._on_or_above, residuals, mirrored)
        directions = cholesky.unwhiten(modes.factors, self._units)
        partners = cholesky.unwhiten(modes.factors, residuals)
        bends = bend_gradient(
            joint, outer, modes.latents, modes.scales, False, directions, partners
        )
        return values, gradients.mean(axis=1) + bends / 2
