"""The textbook models against their closed forms."""

import numpy as np
import pytest
import reference
from pointpost.models.elementary import MEASUREMENTS, PAIRS
from scipy import optimize, stats

import pointpost as pp


def table(model, **options):
    return pp.compare(model, random_seed=1, progressbar=False, **options).summary()


def assert_posterior(rows, mean, sd):
    assert np.all(np.abs(rows["mean"] - mean) < 4.5 * rows["mcse_mean"])
    np.testing.assert_allclose(rows["sd"], sd, rtol=0.08)


@pytest.mark.parametrize(("a", "b", "mode"), [(9, 3, 0.75), (5, 2, 8 / 11)])
def test_the_coin(a, b, mode):
    row, exact = table(pp.models.coin(a=a, b=b)).loc["theta"], stats.beta(a + 4, b + 2)
    assert [row.mle, row["map"], row.mle_se] == pytest.approx(
        [2 / 3, mode, (2 / 9 / 6) ** 0.5], abs=1e-6
    )
    assert_posterior(row, exact.mean(), exact.std())
    assert exact.cdf([row.ci_lower, row.ci_upper]) == pytest.approx([0.025, 0.975], abs=0.015)
    assert row.mle_quantile == pytest.approx(exact.cdf(2 / 3), abs=0.04)
    assert row.prior_pull + row.shape_shift == pytest.approx((row["mean"] - row.mle) / row.sd)

    def excess(theta):
        return 8 * np.log(2 / 3 / theta) + 4 * np.log(1 / 3 / (1 - theta)) - stats.chi2.ppf(0.95, 1)

    limits = [optimize.brentq(excess, 2 / 3, end) for end in (0.01, 0.999)]
    assert [row.mle_lower, row.mle_upper] == pytest.approx(limits, abs=1e-6)


def test_a_gaussian_mean():
    x, precision = MEASUREMENTS, 1 / 0.5**2 + len(MEASUREMENTS) / 2**2
    row = table(pp.models.gaussian_mean(x, sigma=2, prior_mean=-1, prior_sd=0.5)).loc["mu"]
    mode = (-1 / 0.5**2 + x.sum() / 2**2) / precision
    assert [row.mle, row["map"]] == pytest.approx([x.mean(), mode], abs=1e-6)
    assert_posterior(row, mode, precision**-0.5)
    assert not row.mle_in_ci
    assert row.map_in_ci


def test_a_gaussian_with_unknown_variance():
    x, rows = MEASUREMENTS, table(pp.models.gaussian())
    assert list(rows.mle) == pytest.approx([x.mean(), x.var(), x.std()], abs=1e-6)
    # With mu integrated out, the variance's posterior is one-dimensional.
    grid, n = np.linspace(0.05, 40, 20_000), len(x)
    density = stats.invgamma(2, scale=2).pdf(grid) * stats.norm(0, np.sqrt(25 + grid / n)).pdf(
        x.mean()
    )
    density *= grid ** (-(n - 1) / 2) * np.exp(-n * x.var() / (2 * grid))
    mean = np.average(grid, weights=density)
    assert abs(rows["mean"]["variance"] - mean) < 4.5 * rows.mcse_mean["variance"]
    # Profile limits carry over to any monotone function.
    assert rows.mle_upper["sigma"] ** 2 == pytest.approx(rows.mle_upper["variance"], rel=1e-5)


def test_a_bivariate_gaussian():
    point = pp.fit_mle(pp.models.bivariate_gaussian()).point
    np.testing.assert_allclose(point["mu"], PAIRS.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(point["cov"], np.cov(PAIRS.T, ddof=0), atol=1e-6)


@pytest.mark.parametrize("degree", [0, 3])
def test_least_squares_is_the_mle(degree):
    data, answers = reference.classic("bishop_curvefitting")
    fit = pp.fit_mle(pp.models.polynomial(data.x, data.t, degree))
    np.testing.assert_allclose(fit.summary().estimate, answers[f"M{degree}"], rtol=1e-6)


def test_degree_nine_interpolates_and_ridge_is_the_map():
    data, answers = reference.classic("bishop_curvefitting")
    rows, exact = table(pp.models.polynomial(data.x, data.t)), answers["bayes_M9"]
    assert set(rows.mle_status) == {"ok"}
    np.testing.assert_allclose(rows.mle, answers["M9"], rtol=1e-6)
    np.testing.assert_allclose(rows["map"], exact["mean"], atol=1e-6)
    assert_posterior(rows, exact["mean"], exact["sd"])
