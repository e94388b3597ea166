"""Whether a surface with many parameters can be searched on the sparsity of its Hessian."""

from dataclasses import replace

import numpy as np

from pointpost.density.target import Target
from pointpost.estimators.point.surface import Surface
from pointpost.model.problem import Problem
from pointpost.numerics.integrate.sparsity import Blocks, probe
from pointpost.numerics.objective import Array
from pointpost.numerics.optimise.arrow import climb_arrow
from pointpost.numerics.optimise.climb import ALONE
from pointpost.numerics.optimise.curvature import MANY
from pointpost.numerics.optimise.space import Arrow, SearchSpace

# The most parameters in a block and the border together. A Hessian takes two gradients for each.
WIDEST = 64


def arrow_of(surface: Surface) -> Arrow | None:
    problem = surface.problem
    if problem.variables.size <= MANY or not surface.free.all():
        return None
    return problem.graph.once("arrow", lambda: _probed(problem, surface.start))


def with_sparsity(space: SearchSpace, arrow: Arrow | None, start: Array) -> SearchSpace:
    """Edges, ridges and constraints need the dense Hessian, so a first climb must be regular."""
    thinned = replace(space, arrow=arrow)
    return thinned if arrow and climb_arrow(thinned, start, ALONE).is_regular else space


@np.errstate(all="ignore")
def _probed(problem: Problem, start: Array) -> Arrow | None:
    density = Target(problem, prior=1.0, jacobian=1.0).density
    base = problem.variables.nudged(start)
    moved = base + np.random.default_rng(0).uniform(0.01, 0.02, len(base)) * (np.abs(base) + 1e-3)
    links, wide = probe(lambda points: density(points)[1], base[None], moved[None], WIDEST)
    border, rest = np.flatnonzero(wide), np.flatnonzero(~wide)
    if len(border) >= WIDEST:
        return None
    links = links[rest][:, rest]
    links.setdiag(True)
    blocks = Blocks.find(links, wide[rest], np.arange(len(rest)))
    if blocks.largest + len(border) > WIDEST:
        return None
    members = np.full((blocks.count, blocks.largest), -1)
    members[blocks.of_latent, blocks.position] = rest
    return Arrow(members, border)
