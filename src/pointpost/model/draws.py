"""Draws from one of PyTensor's plain random variables."""

from collections.abc import Sequence

import numpy as np
from pytensor.tensor.random.basic import CategoricalRV
from pytensor.tensor.random.op import RandomVariable


def draw_values(
    op: RandomVariable,
    rng: np.random.Generator,
    parameters: Sequence[np.ndarray],
    size: tuple[int, ...] | None,
) -> np.ndarray:
    """What `op.rng_fn` gives. PyTensor draws categories one at a time, which takes too long."""
    if not isinstance(op, CategoricalRV):
        return op.rng_fn(rng, *parameters, size)
    edges = np.cumsum(parameters[0], axis=-1)[..., :-1]
    levels = rng.uniform(size=edges.shape[:-1] if size is None else size)
    return (levels[..., None] > edges).sum(axis=-1)
