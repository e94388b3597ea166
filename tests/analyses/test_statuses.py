"""Kinds of trouble that the bug-report cases do not hold."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso, QuantileRegressor

import pointpost as pp

DROP = 1.9207294


def codes(result):
    return [finding.code for finding in result.findings]


def test_deterministics_of_an_edge_and_an_infinite_density():
    with pm.Model():
        p = pm.Beta("p", 0.5, 0.5)
        pm.Deterministic("odds", p / (1 - p))
        pm.Bernoulli("y", p, observed=np.ones(6))
        mle, mode = pp.fit_mle().summary(), pp.fit_map().summary()
    lowest = np.exp(-DROP / 6)
    assert list(mle.status) == ["boundary", "infinite"]
    expected = [[1, lowest, 1], [np.inf, lowest / (1 - lowest), np.inf]]
    assert_allclose(mle[["estimate", "lower", "upper"]], expected, rtol=1e-5)
    assert set(mode.status) == {"unbounded"}


def test_a_rate_of_zero_on_the_log_scale():
    counts, group = np.array([2, 3, 1, 0, 0, 0]), np.repeat([0, 1], 3)
    with pm.Model():
        rate = pm.Deterministic("rate", pt.exp(pm.Normal("b", 0, 2, shape=2)))
        pm.Poisson("y", rate[group], observed=counts)
        table = pp.fit_mle().summary()
    assert list(table.status) == ["ok", "infinite", "ok", "boundary"]
    assert_allclose(table.estimate, [np.log(2), -np.inf, 2, 0], rtol=1e-6)
    assert table.upper["rate[1]"] == pytest.approx(DROP / 3, rel=1e-5)


def test_an_exact_fit_is_unbounded():
    x = np.arange(5.0)
    with pm.Model():
        mean = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * x
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=0.3 + 0.7 * x)
        fit = pp.fit_mle()
    assert set(fit.summary().status) == {"unbounded"}
    assert fit.summary().estimate.isna().all()
    assert fit.log_likelihood == np.inf


@pytest.mark.parametrize("rows", [1, 2])
def test_fewer_rows_than_coefficients_leave_a_shape_unbounded(rows):
    X = np.random.default_rng(0).normal(size=(2, 3))[:rows]
    with pm.Model():
        shape, mean = pm.HalfNormal("shape", 10), pt.exp(X @ pm.Normal("b", shape=3))
        pm.Gamma("y", alpha=shape, beta=shape / mean, observed=[0.7, 2.0][:rows])
        assert set(pp.fit_mle().summary().status) == {"unbounded"}


def test_a_curved_ridge_leaves_its_product_identified():
    x, noise = np.random.default_rng(0).normal(size=(2, 30))
    with pm.Model():
        product = pm.Deterministic("ab", pm.Normal("a", 1) * pm.LogNormal("b"))
        pm.Normal("y", product * x, 1, observed=2 * x + noise)
        table = pp.fit_mle().summary()
    assert list(table.status) == ["unidentified", "unidentified", "ok"]
    row = table.loc["ab"]
    assert [row.estimate, row.se] == pytest.approx(
        [2 + x @ noise / (x @ x), (x @ x) ** -0.5], rel=1e-5
    )
    assert row.upper == pytest.approx(row.estimate + 1.959964 * row.se, rel=1e-5)


def test_a_ridge_does_not_turn_one_edge_into_infinities():
    # Only each product of a global and a local scale is fixed, as under a horseshoe prior.
    y, group = np.array([3.0, -2.5, 0.1, -0.2, 0.3, 0.1]), np.repeat([0, 1, 2], 2)
    with pm.Model():
        scale = pm.Deterministic("scale", pm.HalfCauchy("tau", 1) * pm.HalfCauchy("l", 1, shape=3))
        pm.Normal("y", 0, pt.sqrt(1 + scale[group] ** 2), observed=y)
        table = pp.fit_mle().summary()
    assert list(table.status) == ["unidentified"] * 4 + ["ok", "boundary", "boundary"]
    assert_allclose(table.estimate[4:], [np.sqrt(np.mean(y[:2] ** 2) - 1), 0, 0], rtol=1e-6)


def test_a_slow_approach_to_zero_is_an_edge():
    with pm.Model():
        pm.Poisson("y", pm.HalfNormal("root") ** 20, observed=np.zeros(5))
        row = pp.fit_mle().summary().loc["root"]
    assert (row.status, row.estimate) == ("boundary", 0)
    assert row.upper == pytest.approx((DROP / 5) ** (1 / 20), rel=1e-5)


def test_ordered_means_that_the_data_reverse_are_pooled():
    group = np.repeat([0, 1, 2], 8)
    y = np.random.default_rng(0).normal(np.array([1, 3, 2.0])[group], 0.5)
    with pm.Model():
        ordered = pm.distributions.transforms.ordered
        means = pm.Normal("m", 0, 5, shape=3, transform=ordered, initval=np.arange(3.0))
        pm.Normal("y", means[group], 0.5, observed=y)
        table = pp.fit_mle().summary()
    assert list(table.status) == ["ok", "boundary", "boundary"]
    assert_allclose(table.estimate, [y[:8].mean(), y[8:].mean(), y[8:].mean()], rtol=1e-6)
    assert table.upper["m[1]"] == pytest.approx(y[8:].mean() + 1.959964 * 0.5 / 4, rel=1e-5)


def test_median_regression_and_the_lasso_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(81, 12))
    y = X[:, :3] @ [1, 2, -1] + rng.laplace(size=81)
    with pm.Model():
        pm.Laplace("y", X[:, :3] @ pm.Flat("b", shape=3), pm.HalfFlat("s"), observed=y)
        median = pp.fit_mle(interval="wald").point["b"]
    assert_allclose(
        median, QuantileRegressor(alpha=0, fit_intercept=False).fit(X[:, :3], y).coef_, rtol=1e-6
    )
    with pm.Model():
        pm.Normal("y", X @ pm.Laplace("b", 0, 0.08, shape=12), 1, observed=y)
        lasso = pp.fit_map().point["b"]
    assert_allclose(
        lasso, Lasso(1 / 0.08 / 81, fit_intercept=False, tol=1e-13).fit(X, y).coef_, rtol=1e-6
    )


def test_the_median_of_an_even_sample_is_not_unique():
    with pm.Model():
        pm.Laplace("y", pm.Normal("m", 0, 5), pm.HalfNormal("s"), observed=[1.0, 2.0, 4.0, 7.0])
        table = pp.fit_mle().summary()
    assert list(table.status) == ["unidentified", "ok"]
    assert table.estimate["s"] == pytest.approx(2)


def test_a_continuous_change_point_finds_the_best_gap():
    x = np.arange(40.0)
    y = np.random.default_rng(1).normal(np.where(x < 11.5, 1, 4), 0.5)
    with pm.Model():
        mean = pt.switch(x < pm.Uniform("k", 0, 40), pm.Normal("a", 0, 5), pm.Normal("b", 0, 5))
        pm.Normal("y", mean, 0.5, observed=y)
        table = pp.fit_mle(interval="wald").summary()
    assert list(table.status) == ["unidentified", "ok", "ok"]
    assert_allclose(table.estimate[1:], [y[:12].mean(), y[12:].mean()], rtol=1e-6)


@pytest.mark.parametrize("slope", [-0.3, 0.3])
def test_a_scale_that_starts_on_a_plateau(slope):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4e-9, 40)
    y = 1e9 * rng.normal(2 + 1e9 * slope * x, 0.7)
    with pm.Model():
        pm.Normal("y", pm.Flat("a") + pm.HalfFlat("b") * x, pm.HalfFlat("s"), observed=y)
        row = pp.fit_map().summary().loc["b"]
    assert row.status == ("ok" if slope > 0 else "boundary")
    assert row.estimate == pytest.approx(max(np.polyfit(x, y, 1)[0], 0), rel=1e-6)


def test_an_improper_posterior_is_called_so():
    x = np.arange(6.0) - 2.5
    with pm.Model():
        pm.Bernoulli("y", logit_p=pm.Flat("b") * x, observed=x > 0)
        result = pp.compare(random_seed=1, draws=50, tune=50, max_treedepth=5)
    assert codes(result)[:2] == ["no_mle", "improper_posterior"]
    assert result.summary().map_in_ci.isna().all()


def test_chains_start_in_both_modes_so_that_r_hat_sees_them():
    with pm.Model():
        pm.Normal("y", pm.Normal("root", 0.1, 5) ** 2, 1, observed=[24.0, 25.0, 26.0])
        result = pp.compare(random_seed=1)
    assert codes(result)[0] == "r_hat"
    assert "rival_modes" in codes(result)
    assert result.summary().mle["root"] == pytest.approx(5)


def test_a_discrete_variable_with_no_finite_range_still_gets_a_posterior():
    with pm.Model():
        pm.Binomial("y", pm.Poisson("n", 40), 0.5, observed=[20])
        result = pp.compare(random_seed=1, chains=2)
    row = result.summary().loc["n"]
    assert row.mle_status == "undetermined"
    # The unseen half is Poisson(20).
    assert abs(row["mean"] - 40) < 5 * row.mcse_mean


@pytest.mark.parametrize("seed", range(3))
def test_a_weight_on_its_upper_edge_has_that_edge_as_its_limit(seed):
    counts = np.random.default_rng(seed).binomial(6, 0.4, 60)
    with pm.Model():
        pm.ZeroInflatedPoisson("y", pm.Beta("psi", 2, 2), pm.HalfNormal("mu", 10), observed=counts)
        table = pp.fit_mle().summary()
    assert table.status.tolist() == ["boundary", "ok"]
    assert table.estimate["mu"] == pytest.approx(counts.mean())
    assert table.se["mu"] == pytest.approx(np.sqrt(counts.mean() / 60), rel=1e-3)
    assert table.estimate["psi"] == table.upper["psi"] == 1 and 0.8 < table.lower["psi"] < 1
