"""Checks on the data that the gallery's models are given."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import PointpostError


def together(defaults: tuple[ArrayLike, ...], **given: ArrayLike | None) -> list[NDArray]:
    """The columns of one data set: the caller's, or the defaults if the caller gave none."""
    missing = [name for name, column in given.items() if column is None]
    if len(missing) == len(given):
        return list(map(np.asarray, defaults))
    if missing:
        raise PointpostError(f"Give {', '.join(given)} together: {missing[0]} is missing.")
    shapes = {name: np.shape(np.asarray(column)) for name, column in given.items()}
    if len(set(shapes.values())) > 1 or any(len(shape) != 1 for shape in shapes.values()):
        raise PointpostError(f"Give vectors of one length. The shapes are {shapes}.")
    return list(map(np.asarray, given.values()))
