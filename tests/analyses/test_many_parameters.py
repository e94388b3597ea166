"""Thousands of parameters in separate groups, against closed forms and statsmodels."""

import numpy as np
import pymc as pm
import pytest
import statsmodels.api as sm

import pointpost as pp


def means(count, prior=pm.Flat):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(4, count)) + rng.normal(size=count)
    with pm.Model() as model:
        mu = prior("mu", shape=count)
        pm.Deterministic("gap", mu[0] - mu[1])
        pm.Normal("y", mu, pm.HalfNormal("sigma", 2), observed=y)
    return model, y


@pytest.mark.parametrize("names", [["mu", "sigma"], ["mu", "sigma", "gap"]])
def test_more_means_than_a_dense_hessian_could_hold(names):
    model, y = means(6000)
    table, sigma = pp.fit_mle(model, var_names=names).summary(), np.sqrt(y.var(axis=0).mean())
    rows = table[table.index.str.startswith("mu")]
    np.testing.assert_allclose(rows.estimate, y.mean(axis=0), atol=1e-8)
    np.testing.assert_allclose(rows.se, sigma / 2, rtol=1e-5)
    assert table.estimate["sigma"] == pytest.approx(sigma)
    assert table.se["sigma"] == pytest.approx(sigma / np.sqrt(2 * y.size), rel=1e-5)
    assert "gap" not in names or table.se["gap"] == pytest.approx(sigma / np.sqrt(2), rel=1e-5)


def lines(groups, empty=False):
    """Each group has a level and a trend, and all share the slope of an uncentred predictor."""
    rng, group = np.random.default_rng(1), np.repeat(np.arange(groups), 8)
    time, x = np.tile(np.arange(8.0), groups), rng.normal(50, 1, len(group))
    y = rng.poisson(np.exp(0.1 * time + 0.2 * x - 8)) * ((group > 0) | (not empty))
    with pm.Model() as model:
        eta = pm.Normal("level", 0, 20, shape=groups)[group] + pm.Normal("slope") * x
        eta += pm.Normal("trend", shape=groups)[group] * time
        pm.Poisson("y", pm.math.exp(eta), observed=y)
    dummies = np.eye(groups)[group]
    return model, sm.GLM(y, np.c_[dummies, x, dummies * time[:, None]], sm.families.Poisson())


def test_blocks_and_a_border_match_statsmodels():
    model, peer = lines(120)
    fit, expected = pp.fit_mle(model), peer.fit(tol=1e-12)
    np.testing.assert_allclose(fit.summary().estimate, expected.params, atol=1e-6)
    np.testing.assert_allclose(fit.summary().se, expected.bse, rtol=1e-4)
    np.testing.assert_allclose(fit.covariance(), expected.cov_params(), rtol=1e-3, atol=1e-8)
    correlations = expected.cov_params() / np.outer(expected.bse, expected.bse)
    assert fit.evidence.condition_number == pytest.approx(np.linalg.cond(correlations), rel=0.3)


def test_a_group_with_no_events_is_still_found_out():
    status = pp.fit_mle(lines(120, empty=True)[0]).summary().status
    assert set(status.index[status != "ok"]) == {"level[0]", "trend[0]"}


def test_the_posterior_follows_the_shared_parameter():
    rng, count = np.random.default_rng(2), 600
    x = rng.normal(30, 1, (3, count))
    y = 0.5 * x + rng.normal(size=x.shape)
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("level", shape=count) + pm.Flat("slope") * x, 1, observed=y)
    row, centred = pp.compare(model, random_seed=1).summary().loc["slope"], x - x.mean(axis=0)
    sd = np.sum(centred**2) ** -0.5
    assert row["mean"] == pytest.approx(np.sum(centred * y) * sd**2, abs=0.1 * sd)
    assert row["sd"] == pytest.approx(sd, rel=0.07)
    assert row.ess_bulk > 1000


def test_past_the_dense_limit_a_ridge_is_undetermined_and_a_dense_model_is_refused():
    y = np.random.default_rng(3).normal(size=6000)
    with pm.Model() as ridge:
        pm.Normal("y", pm.Normal("level") + pm.Normal("mu", shape=6000), 1, observed=y)
    assert set(pp.fit_mle(ridge).summary().status) == {"undetermined"}
    with pm.Model() as dense:
        pm.Normal("y", pm.Normal("mu", shape=6000).cumsum(), 1, observed=y)
    with pytest.raises(pp.PointpostError, match="The limit is 5,000, or 50,000"):
        pp.fit_mle(dense)
