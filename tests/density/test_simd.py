import numba
import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import pointpost as pp
from pointpost.density.native import simd
from pointpost.density.target import Target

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
        (simd.expm1, np.expm1),
        (simd.log, np.log),
        (simd.log1mexp, lambda x: np.where(x > -1, np.log(-np.expm1(x)), np.log1p(-np.exp(x)))),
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


@pytest.mark.parametrize(
    ("ours", "theirs"), [(simd.gammalns, special.gammaln), (simd.digammas, special.digamma)]
)
def test_the_gamma_functions_match_scipy(ours, theirs):
    x = np.r_[SIZES[(SIZES > 1e-300) & (SIZES < 1e300)], np.inf, np.nan, -np.arange(0.3, 40)]
    found = np.empty(len(x))
    numba.njit(lambda source, result: ours(source, result, len(source)))(x, found)
    np.testing.assert_allclose(found, theirs(x), rtol=1e-14, atol=1e-12)


def test_powers_match_the_c_library_at_every_special_value():
    sizes = np.r_[0, 1e-300, 0.3, 0.5, 1, 2, 2.5, 3, 40, 1e18, np.inf, np.nan]
    x, y = np.meshgrid(np.r_[sizes, -sizes], np.r_[sizes, -sizes])
    with np.errstate(all="ignore"):
        found = numba.vectorize(lambda x, y: simd.power(x, y))(x, y)
        np.testing.assert_allclose(found, np.power(x, y), rtol=2e-13)


def _weibull(rng, eta):
    lifetime = pm.Weibull.dist(pm.HalfNormal("shape"), pm.math.exp(eta))
    pm.Censored("y", lifetime, None, 1.5, observed=np.minimum(rng.weibull(2, 300), 1.5))


def _counts(rng, eta):
    size = pm.HalfNormal("size")
    pm.NegativeBinomial("y", mu=pm.math.exp(eta), alpha=size, observed=rng.poisson(2, 300))


def _choices(rng, eta):
    logits = (pm.Normal("weights", shape=3)[:, None] * eta).T
    pm.Categorical("y", logit_p=logits, observed=rng.integers(3, size=300))


@pytest.mark.parametrize("likelihood", [_weibull, _counts, _choices])
def test_fused_and_separate_loops_match_pymc_in_numpy(likelihood):
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        likelihood(rng, pm.Normal("slope") * rng.normal(size=300))
    problem = pp.Problem(model)
    point = rng.normal(0, 0.5, (1, len(problem.first_point)))
    values = {
        model.rvs_to_values[model[name]].name: value[0]
        for name, value in problem.variables.split(point).items()
    }
    expected = model.compile_fn([model.logp(), model.dlogp()], mode="FAST_COMPILE")(values)
    value, gradient = Target(problem, prior=1, jacobian=1).density(point)
    assert value[0] == pytest.approx(expected[0], rel=1e-12)
    np.testing.assert_allclose(gradient[0], expected[1], rtol=1e-10)


def test_a_long_density_and_its_gradient_match_scipy():
    rng = np.random.default_rng(0)
    X, group, y = rng.normal(size=(5000, 3)), rng.integers(4, size=5000), rng.integers(2, size=5000)
    with pm.Model():
        eta = X @ pm.Normal("b", shape=3) + pm.Normal("a", shape=4)[group]
        pm.Bernoulli("y", logit_p=eta, observed=y)
        problem = pp.Problem()
    point, weights = rng.normal(size=7), rng.integers(2, size=5000) * 1.0
    values, gradients = Target(problem, prior=0.5, weights=weights).density(point[None])
    design = np.c_[X, np.eye(4)[group]]
    p = special.expit(design @ point)
    expected = weights @ stats.bernoulli.logpmf(y, p) + 0.5 * stats.norm.logpdf(point).sum()
    assert values[0] == pytest.approx(expected, rel=1e-12)
    np.testing.assert_allclose(gradients[0], (weights * (y - p)) @ design - 0.5 * point, rtol=1e-10)
