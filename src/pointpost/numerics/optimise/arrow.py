"""Newton's method for a Hessian of many small blocks and a narrow border, in linear time.

That is the shape of a model with parameters for each group, and a few that all groups share. Its
whitening axes have the same shape, so one difference of the gradient measures an axis of every
block at once. As in `curvature`, each Hessian is measured along the axes that the last one gave.
"""

import numpy as np
from scipy import sparse

from pointpost.numerics.objective import Array, Iterate, Objective, look
from pointpost.numerics.optimise.bfgs import BFGS, stride
from pointpost.numerics.optimise.climb import (
    CLIMB,
    KnownOptima,
    Optimum,
    Termination,
    fit_scales,
    own_sizes,
)
from pointpost.numerics.optimise.curvature import CURVATURE, EPSILON
from pointpost.numerics.optimise.space import Arrow, SearchSpace, scatter
from pointpost.numerics.optimise.strict import STRICT, is_stationary, is_strict_maximum

# One step length serves all blocks, so the furthest block sets the pace.
_MOST_STEPS = 200


@np.errstate(all="ignore")
def climb_arrow(space: SearchSpace, start: Array, field: KnownOptima) -> Optimum:
    """Only a regular result says anything of the objective."""
    objective, arrow, logarithmic = space.objective, space.arrow, space.logarithmic
    assert arrow is not None
    iterate = fit_scales(objective, look(objective, start), logarithmic)
    root = sparse.diags_array(own_sizes(start, logarithmic), format="csr")
    stalls = 0
    for _ in range(_MOST_STEPS if iterate.value > -np.inf else 0):
        falls = _falls(objective, iterate, arrow, root, CURVATURE.central_step).mean(axis=0)
        if not np.isfinite(falls).all():
            break
        root = root @ _whitener(arrow, falls)
        slope = iterate.gradient @ root
        if known := field.reached(iterate, decrement := float(slope @ slope)):
            return known
        noise = 4 * EPSILON * abs(iterate.value) * np.sqrt(len(start))
        if is_stationary(decrement, noise):
            iterate, stalls = look(objective, iterate.point + root @ slope), stalls + 1
            if stalls > 1 and _is_verified(objective, iterate, arrow, root, noise):
                return Optimum(*iterate, root, Termination.REGULAR, noise)
            if stalls > CLIMB.level_hessians:
                break
        elif higher := _along(objective, iterate, root @ slope, logarithmic):
            iterate = higher
        else:
            break
    return Optimum(*iterate, root, Termination.BLOCKED)


def _falls(
    objective: Objective, iterate: Iterate, arrow: Arrow, root: sparse.csr_array, step: float
) -> Array:
    """Minus the Hessian times each colour's axes, along all axes: (2 sides, colours, axes)."""
    moves = step * (root @ arrow.colours).T
    values, gradients = objective(iterate.point + np.concatenate([moves, -moves]))
    changes = np.where(np.isfinite(values)[:, None], gradients - iterate.gradient, np.nan) @ root
    up, down = np.split(changes / step, 2)
    return np.array([-up, down])


def _whitener(arrow: Arrow, falls: Array) -> sparse.csr_array:
    """The border's axes are made conjugate to the blocks' by the Schur complement."""
    members, border, (size, _) = arrow.members, arrow.border, arrow.colours.shape
    width, used = members.shape[1], members >= 0
    linked = used[:, :, None] & used[:, None, :]
    blocks = np.where(linked, falls[:width, members].swapaxes(0, 1), np.eye(width))
    rows, columns = np.broadcast_arrays(members[:, :, None], members[:, None, :])
    entries = _inverse_roots(blocks)[linked], (rows[linked], columns[linked])
    local = sparse.csr_array(entries, shape=(size, size))
    shared = arrow.colours[:, width:] - local @ (local.T @ falls[width:].T)
    shared = shared @ _inverse_roots(falls[width:] @ shared)
    return local + sparse.csr_array(shared) @ sparse.eye_array(size, format="csr")[border]


def _inverse_roots(matrices: Array) -> Array:
    """Symmetric ones, of the absolute curvature, so that steps leave saddles."""
    strengths, turns = np.linalg.eigh((matrices + matrices.mT) / 2)
    lengths = np.minimum(np.abs(strengths) ** -0.5, CURVATURE.most_change)
    return turns * lengths[..., None, :] @ turns.mT


def _along(
    objective: Objective, iterate: Iterate, move: Array, logarithmic: np.ndarray
) -> Iterate | None:
    length, rise = stride(move, logarithmic), iterate.gradient @ move
    for _ in range(BFGS.trials):
        trial = look(objective, iterate.point + length * move)
        if trial.value > iterate.value + CLIMB.sufficient * length * rise:
            return trial
        length /= 2
    return None


def _is_verified(
    objective: Objective, iterate: Iterate, arrow: Arrow, root: sparse.csr_array, noise: float
) -> bool:
    """Probe both sides of every axis, and then all at once, which shows a link that was missed."""
    far, turn = CLIMB.far, scatter(len(iterate.point))
    misses = _falls(objective, iterate, arrow, root, far) - arrow.colours.T
    # A border's row sums what every block adds to it.
    misses[:, : arrow.members.shape[1], arrow.border] = 0
    near = far / np.linalg.norm(turn)
    ahead, behind = (look(objective, iterate.point + s * near * (root @ turn)) for s in (1, -1))
    slope = iterate.gradient @ root
    unexplained = (behind.gradient - ahead.gradient) @ root / (2 * near) - turn
    misfit = np.maximum(
        np.abs(misses).max(), np.abs(unexplained).max() * STRICT.misfit / CLIMB.sharp_error
    )
    fall = (iterate.value - max(ahead.value, behind.value)) / (far**2 / 2)
    return bool(is_strict_maximum(slope @ slope, far, misfit, fall, noise))
