from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from pointpost.numerics.integrate import Intractable
from pointpost.numerics.integrate.discrete import Enumerated, States, SummedOut
from pointpost.numerics.integrate.joint import Joint

LOWEST, COUNTS = np.array([0, 1, 0, -1]), np.array([2, 3, 2, 4])
EVERY_STATE = LOWEST + np.array(list(product(*map(range, COUNTS))), dtype=float)
POINT = np.array([[0.7]])


class Shifts:
    """Terms -(x - shift)² / 2 and a prior -x². A point is x, then the indicators."""

    def __init__(self, shifts, count):
        self.shifts, self.weights = shifts, np.ones(count)

    def terms(self, points):
        return -((points[:, :1] - self.shifts(points[:, 1:])) ** 2) / 2

    def __call__(self, points, weights=None):
        weights = self.weights if weights is None else weights
        x, gradients = points[:, 0], np.zeros(points.shape)
        gradients[:, 0] = (weights * (self.shifts(points[:, 1:]) - x[:, None])).sum(axis=1) - 2 * x
        return (weights * self.terms(points)).sum(axis=1) - x**2, gradients


def shifts(z):
    return np.column_stack([z[:, 0] * z[:, 1], z[:, 1], z[:, 2], z[:, 3], np.ones(len(z))])


JOINT = Joint(Shifts(shifts, 5), np.arange(5) > 0)


@pytest.mark.parametrize("by_blocks", [True, False])
def test_sums_and_draws_match_brute_force(by_blocks):
    summed = Enumerated(JOINT, EVERY_STATE)
    if by_blocks:
        summed = SummedOut(JOINT, States(JOINT, POINT, LOWEST, COUNTS))
    heights, slopes = JOINT(POINT, EVERY_STATE[None])
    chances = softmax(heights[0])
    value, gradient = summed(POINT)
    assert_allclose([value[0], gradient[0, 0]], [logsumexp(heights), chances @ slopes[0, :, 0]])
    draws = summed.draw(POINT.repeat(20_000, axis=0), np.random.default_rng(0))
    assert_allclose(draws[:, 1:].mean(axis=0), chances @ EVERY_STATE, atol=0.03)
    if by_blocks:
        assert_allclose(summed.complete(POINT)[0, 1:], EVERY_STATE[chances.argmax()])


def test_a_long_chain_is_refused():
    joint = Joint(Shifts(np.diff, 29), np.arange(31) > 0)
    with pytest.raises(Intractable, match="30 discrete values depend on one another"):
        States(joint, POINT, np.zeros(30, int), np.full(30, 2))
