"""Laws that the MLE obeys on any data. Each model is compiled once and given new data."""

import numpy as np
import pymc as pm
import pytest
import statsmodels.api as sm
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import pointpost as pp

ROWS = 40
seeds = st.integers(0, 10**6)
quick = settings(max_examples=12, deadline=None, derandomize=True, database=None)

FAMILIES = {
    "normal": (sm.families.Gaussian(), lambda rng, eta: rng.normal(eta)),
    "logistic": (sm.families.Binomial(), lambda rng, eta: rng.binomial(1, expit(eta))),
    "poisson": (sm.families.Poisson(), lambda rng, eta: rng.poisson(np.exp(eta))),
}


def simulate(family, seed, flaw=None):
    rng = np.random.default_rng(seed)
    X = np.c_[np.ones(ROWS), rng.normal(size=ROWS), np.arange(ROWS) % 4 == 0]
    y = FAMILIES[family][1](rng, X @ rng.normal(0, 0.5, 3))
    if flaw == "collinear":
        X[:, 2] = 3 * X[:, 1]
    elif flaw == "empty group":
        y[X[:, 2] == 1] = 0
    return X, y


def fit(family, X, y, prior=lambda name, **shape: pm.Normal(name, 0, 5, **shape)):
    with pm.Model():
        eta = X @ prior("beta", shape=3)
        if family == "normal":
            pm.Normal("y", eta, pm.HalfNormal("sigma"), observed=y)
        elif family == "logistic":
            pm.Bernoulli("y", logit_p=eta, observed=y)
        else:
            pm.Poisson("y", pm.math.exp(eta), observed=y)
        return pp.fit_mle(interval="wald").summary()


def assert_same(one, other, units=1.0):
    assert list(one.status) == list(other.status)
    assert_allclose(one.estimate * units, other.estimate, rtol=1e-5, atol=1e-7)
    assert_allclose(one.se * units, other.se, rtol=1e-4)


flaws = st.sampled_from([None, "collinear", "empty group"])


@pytest.mark.parametrize("family", FAMILIES)
@quick
@given(seeds)
def test_glms_agree_with_statsmodels(family, seed):
    X, y = simulate(family, seed)
    ours, theirs = fit(family, X, y)[:3], sm.GLM(y, X, FAMILIES[family][0]).fit(tol=1e-12)
    finite = theirs.bse < 100
    assert list(ours.status == "ok") == list(finite)
    assert_allclose(ours.estimate[finite], theirs.params[finite], rtol=1e-6, atol=1e-8)
    shrink = np.sqrt(1 - 3 / ROWS) if family == "normal" else 1
    assert_allclose(ours.se[finite], theirs.bse[finite] * shrink, rtol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
@quick
@given(seeds, flaws, st.tuples(*[st.integers(-9, 9)] * 3))
def test_units_do_not_matter(family, seed, flaw, powers):
    X, y = simulate(family, seed, flaw)
    columns, response = 10.0 ** np.array([0, *powers[:2]]), 10.0 ** powers[2]
    if family == "normal":
        assert_same(
            fit(family, X * columns, y * response),
            fit(family, X, y),
            np.append(columns, 1) / response,
        )
    else:
        assert_same(fit(family, X * columns, y), fit(family, X, y), columns)


@pytest.mark.parametrize("family", FAMILIES)
@settings(quick, max_examples=5)
@given(seeds, flaws)
def test_the_order_of_rows_does_not_matter(family, seed, flaw):
    X, y = simulate(family, seed, flaw)
    order = np.random.default_rng(seed).permutation(ROWS)
    assert_same(fit(family, X[order], y[order]), fit(family, X, y))


@quick
@given(seeds, flaws, st.floats(-3, 3), st.floats(0.01, 100))
@example(0, None, 5e-323, 1.0)
@example(0, None, 1e-90, 1.0)
def test_a_prior_with_the_same_support_does_not_matter(seed, flaw, centre, scale):
    def prior(name, shape):
        return pm.Laplace(name, centre + np.arange(shape) / 7, scale * (1 + np.arange(shape)))

    X, y = simulate("logistic", seed, flaw)
    assert_same(fit("logistic", X, y, prior), fit("logistic", X, y))
