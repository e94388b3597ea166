import numba
import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import pointpost as pp
from pointpost.model import simd

SIZES = np.r_[
    10 ** np.random.default_rng(0).uniform(-323, 308, 5000),
    np.random.default_rng(1).uniform(0, 750, 5000),
    np.linspace(0, 2, 2001),
    np.inf,
    np.nan,
]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (simd.exp, np.exp),
        (simd.log, np.log),
        (simd.log1p, np.log1p),
        (simd.softplus, lambda x: np.logaddexp(0, x)),
        (simd.sigmoid, lambda x: np.exp(special.log_expit(np.longdouble(x))).astype(float)),
    ],
)
def test_a_function_matches_the_c_library_to_the_last_places(ours, theirs):
    x = np.r_[SIZES, -SIZES]
    with np.errstate(all="ignore"):
        found = numba.vectorize(lambda value: ours(value))(x)
        np.testing.assert_allclose(found, theirs(x), rtol=1e-15, atol=1e-323)


def test_a_long_density_and_its_gradient_match_scipy():
    rng = np.random.default_rng(0)
    X, group, y = rng.normal(size=(5000, 3)), rng.integers(4, size=5000), rng.integers(2, size=5000)
    with pm.Model():
        eta = X @ pm.Normal("b", shape=3) + pm.Normal("a", shape=4)[group]
        pm.Bernoulli("y", logit_p=eta, observed=y)
        problem = pp.Problem()
    point, weights = rng.normal(size=7), rng.integers(2, size=5000) * 1.0
    values, gradients = problem.density(prior=0.5, weights=weights)(point[None])
    design = np.c_[X, np.eye(4)[group]]
    p = special.expit(design @ point)
    expected = weights @ stats.bernoulli.logpmf(y, p) + 0.5 * stats.norm.logpdf(point).sum()
    assert values[0] == pytest.approx(expected, rel=1e-12)
    np.testing.assert_allclose(gradients[0], (weights * (y - p)) @ design - 0.5 * point, rtol=1e-10)
