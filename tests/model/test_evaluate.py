"""Graphs that are run for a batch of points give what NumPy gives for each."""

import numpy as np
import pytensor.tensor as pt
import pytest

from pointpost.model.variables import vectorised

ROWS, COLUMNS = np.tril_indices(3)


@pytest.mark.parametrize(
    "index",
    [(ROWS, COLUMNS), (ROWS, -1), (ROWS[:2], slice(None)), (np.tri(3, dtype=bool),)],
    ids=["a triangle", "repeated entries", "whole rows", "a mask"],
)
@pytest.mark.parametrize("varies", [False, True], ids=["one array", "an array for each point"])
def test_entries_are_set_for_each_point(index, varies):
    shape = np.ones((3, 3))[index].shape
    values = pt.tensor(shape=shape)
    array = pt.ones((3, 3)) * (values.sum() if varies else 1)
    points = np.random.default_rng(0).normal(size=(6, *shape))
    (found,) = vectorised({values: shape}, [array[index].set(values)])(points)
    for point, result in zip(points, found, strict=True):
        expected = np.full((3, 3), point.sum() if varies else 1.0)
        expected[index] = point
        np.testing.assert_allclose(result, expected)
