"""What a latent's own prior does to it at the mode, and what all the other terms do."""

from dataclasses import dataclass

import numpy as np

from pointpost.numerics.integrate.joint import Indices, Joint, Mask
from pointpost.numerics.integrate.modes import Modes
from pointpost.numerics.integrate.structure import Structure
from pointpost.numerics.objective import Array


@dataclass(frozen=True)
class Pulls:
    """The modes (k, n) at k outer points, and the two pulls on them there (2, k, n).

    A latent's parent is its only neighbour among the earlier latents, or -1. Its `links` are the
    slope that a unit of the parent adds. Its children are integrated out of its pulls.
    """

    modes: Array
    precisions: Array
    slopes: Array
    links: Array
    parents: Indices


def read_pulls(
    joint: Joint,
    structure: Structure,
    outer: Array,
    modes: Modes,
    gaussian: bool,
    priors: list[tuple[Mask, slice]],
) -> Pulls:
    """`priors` pairs each variable's latents with the terms of its prior."""
    size = structure.size
    later, earlier = structure.rows[size:], structure.columns[size:]
    lone = np.flatnonzero(np.bincount(later, minlength=size)[later] == 1)
    children = later[lone]
    parents = np.full(size, -1)
    parents[children] = earlier[lone]

    def read(terms: Joint, members: Mask) -> Array:
        """Precisions, slopes and links, (3, k, n)."""
        _, slopes, entries = structure.hessian.measure(
            terms, outer, modes.latents, modes.scales, gaussian
        )
        precisions, links = entries[:, :size].copy(), np.zeros(slopes.shape)
        links[:, children] = -entries[:, size + lone]
        for child in np.sort(children[members[children]])[::-1]:
            share = np.nan_to_num(links[:, child] / precisions[:, child])
            precisions[:, parents[child]] -= share * links[:, child]
            slopes[:, parents[child]] += share * slopes[:, child]
        return np.where(members, [precisions, slopes, links], 0.0)

    whole = read(joint, np.ones(size, dtype=bool))
    own = sum(read(joint.only(terms), members) for members, terms in priors)
    precisions, slopes, links = np.stack([own, whole - own], axis=1)
    slopes[:, np.isnan(modes.values)] = np.nan
    return Pulls(modes.latents, precisions, slopes, links, parents)
