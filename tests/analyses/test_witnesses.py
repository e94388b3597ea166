"""Statuses and limits rest on evidence, and an answer that exists is found."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import pointpost as pp


def codes(result):
    return [finding.code for finding in result.findings]


def test_a_weibull_threshold_with_a_shape_below_one_is_unbounded():
    def shifted(shape, scale, threshold, size):
        return threshold + pm.Weibull.dist(shape, scale, size=size)

    with pm.Model() as model:
        parameters = (
            pm.Gamma("shape", 2, 1),
            pm.HalfNormal("scale", 100),
            pm.Normal("threshold", 50, 50),
        )
        pm.CustomDist(
            "y",
            *parameters,
            dist=shifted,
            observed=100 + 40 * np.random.RandomState(1).weibull(0.7, 40),
        )
    assert set(pp.fit_mle(model).summary().status) == {"unbounded"}


def test_a_profile_may_come_back_from_an_infinite_estimate():
    dose = np.repeat(np.geomspace(0.1, 10, 8), 3)
    y = 5 + 295 / (1 + (80 / dose) ** 1.1) + np.random.RandomState(2).normal(0, 1.5, 24)
    with pm.Model() as model:
        bottom, top = pm.Normal("bottom", 0, 20), pm.Normal("top", 100, 50)
        curve = bottom + (top - bottom) / (
            1 + (pm.LogNormal("ec50", 1, 2) / dose) ** pm.LogNormal("hill", 0, 0.5)
        )
        pm.Normal("y", curve, pm.HalfNormal("sigma", 5), observed=y)
    limits = pp.fit_mle(model).summary().loc[["hill", "bottom"], ["lower", "upper"]]
    assert np.allclose(limits, [[0.79095, 1.41029], [2.77306, 5.40320]], atol=2e-3)


def test_a_ridge_beside_random_effects_is_not_separation():
    rng, ability = np.random.RandomState(0), np.array([-0.4, 4.5, -0.7, -0.7, -0.4, 0.6, 2.0])
    subject, block, arm = np.arange(504) // 72, np.arange(504) // 12 % 6, np.arange(504) % 4
    y = rng.binomial(1, special.expit(ability[subject] + np.array([-0.1, 0.5, -0.4, 0.4])[arm]))
    with pm.Model() as model:
        a = pm.Normal("a", pm.Normal("a_bar", 0, 1.5), pm.Exponential("sd_a", 1), shape=7)
        g, b = (
            pm.Normal("g", 0, pm.Exponential("sd_g", 1), shape=6),
            pm.Normal("b", 0, 0.5, shape=4),
        )
        pm.Bernoulli("y", logit_p=a[subject] + g[block] + b[arm], observed=y)
    status = pp.fit_mle(model, interval="wald").summary().status
    assert set(status[["a_bar", "b[0]", "b[1]", "b[2]", "b[3]"]]) == {"unidentified"}


def test_a_changepoint_has_no_spike():
    t = np.arange(100.0)
    with pm.Model() as model:
        mu = pt.switch(t < pm.Uniform("change", 0, 100), pm.Normal("a", 0, 5), pm.Normal("b", 0, 5))
        pm.Normal(
            "y",
            mu,
            pm.HalfNormal("sigma", 3),
            observed=3 * (t > 70) + np.random.default_rng(0).normal(size=100),
        )
    assert "spike" not in codes(pp.fit_mle(model))


def test_empty_categories_among_many():
    counts = np.random.RandomState(0).multinomial(600, np.ones(200) / 200)
    with pm.Model() as model:
        pm.Multinomial("y", 600, pm.Dirichlet("p", np.ones(200)), observed=counts)
    table = pp.fit_mle(model, interval="wald").summary()
    assert np.allclose(table.estimate, counts / 600, atol=1e-6) and set(
        table.status[counts == 0]
    ) == {"boundary"}


def test_a_constraint_that_a_distribution_itself_sets():
    dose = np.repeat(np.arange(6.0), 12)
    y = np.random.RandomState(4).uniform(size=72) < special.expit(dose - 2.5)
    with pm.Model() as model:
        pm.Bernoulli(
            "y", pt.exp(pm.Normal("alpha", -2, 2) + pm.Normal("beta", 0, 1) * dose), observed=y
        )
    table = pp.fit_mle(model).summary()
    assert np.allclose(table.estimate, [-1.68585, 0.33717], atol=1e-4) and set(table.status) == {
        "boundary"
    }


def test_the_best_of_many_frequencies():
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 100, 100))
    with pm.Model() as model:
        w = pm.Uniform("w", 0, 10)
        wave = pm.Normal("a", 0, 5) * pt.sin(w * t) + pm.Normal("b", 0, 5) * pt.cos(w * t)
        pm.Normal(
            "y",
            wave,
            pm.HalfNormal("sigma", 3),
            observed=np.sin(0.7 * t) + 0.5 * rng.normal(size=100),
        )
    assert pp.fit_mle(model).summary().estimate["w"] == pytest.approx(0.7, abs=0.01)


def test_what_only_the_widest_margin_fixes_is_unidentified():
    dose = np.array([1, 2, 3, 7, 8, 9.0])
    with pm.Model():
        a, b = pm.Normal("a", 0, 5), pm.Normal("b")
        pm.Deterministic("ed50", -a / b)
        pm.Bernoulli("y", logit_p=a + b * dose, observed=dose > 5)
        assert pp.fit_mle().summary().status.tolist() == ["infinite", "infinite", "unidentified"]
    # A dose with both outcomes is the ED50.
    tied = np.array([1, 2, 5, 5, 8, 9.0])
    with pm.Model():
        a, b = pm.Normal("a", 0, 5), pm.Normal("b")
        pm.Deterministic("ed50", -a / b)
        pm.Bernoulli("y", logit_p=a + b * tied, observed=dose > 5)
        row = pp.fit_mle().summary().loc["ed50"]
    assert row.estimate == pytest.approx(5, abs=1e-6)


def test_a_separated_intercept_is_unidentified_beside_two_predictors():
    x, z = np.array([-2, -1, -0.5, 1, 2, 3.0]), np.random.default_rng(0).normal(size=6)
    with pm.Model():
        eta = pm.Normal("a") + pm.Normal("b") * x + pm.Normal("c") * z
        pm.Bernoulli("y", logit_p=eta, observed=x > 0)
        assert pp.fit_mle().summary().status["a"] == "unidentified"


def test_a_quartic_peak_is_identified():
    with pm.Model():
        pm.Normal("y", pm.Normal("m", 1) ** 2, 1, observed=[-1.0, 1.0])
        row = pp.fit_mle().summary().loc["m"]
    assert row.status == "ok" and abs(row.estimate) < 0.01


def test_a_truncated_normal_may_tend_to_an_exponential():
    y = np.random.default_rng(3).gamma(0.6, 2, 60)
    with pm.Model():
        pm.TruncatedNormal("y", pm.Normal("mu", 0, 5), pm.HalfNormal("sd", 5), lower=0, observed=y)
        fit = pp.fit_mle()
    assert fit.summary().estimate.tolist() == [-np.inf, np.inf]
    assert fit.log_likelihood == pytest.approx(-60 * (1 + np.log(y.mean())), abs=1e-3)
    assert "mu" in fit.evidence.witnesses["infinite"]


def test_wald_limits_stay_inside_the_support_and_the_evidence_is_kept(tmp_path):
    with pm.Model():
        p = pm.Beta("p", 1, 1)
        pm.Deterministic("odds", p / (1 - p))
        pm.Deterministic("excess", p - 0.5)
        pm.Bernoulli("y", p, observed=[1, 1, 1, 0])
        fit = pp.fit_mle(interval="wald")
    reach, limits = 1.959964 * np.sqrt(3 / 64), fit.summary()[["lower", "upper"]]
    expected = [[0.75 - reach, 1], [0, 3 + 16 * reach], [0.25 - reach, 0.5]]
    assert np.allclose(limits, expected, atol=1e-5)
    evidence = fit.evidence
    assert evidence.starts >= evidence.arrivals > 1
    assert evidence.newton_decrement < 1e-5 and evidence.condition_number == pytest.approx(1)
    assert pp.load(fit.save(tmp_path / "fit.nc")).evidence == evidence
    assert evidence.witnesses["ok"] in fit.to_html()


def test_one_finding_covers_both_estimates_and_a_strong_prior_is_named():
    with pm.Model():
        pm.Poisson("none", pm.Exponential("rate", 1), observed=[0, 0, 0])
        # The MLE is 3, and the posterior is N(1.5, 1).
        pm.Normal("y", pm.Normal("mu", 0, 2**0.5), 2**0.5, observed=3.0)
        result = pp.compare(random_seed=1, chains=2, ci_kind="hdi", var_names=["mu"])
        edge = pp.compare(random_seed=1, chains=2, var_names=["rate"])
    assert codes(result) == ["agreement", "strong_prior"]
    assert "the prior moves the estimate down by 1." in result.findings[0].message
    (boundary,) = (finding for finding in edge.findings if finding.code == "boundary")
    assert boundary.message.endswith("The same holds for the MAP.")


def test_agreement_does_not_stand_alone_beside_an_infinite_limit():
    with pm.Model():
        y = stats.t.ppf((np.arange(40) + 0.5) / 40, 8)
        pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), mu=0, sigma=1, observed=y)
        result = pp.compare(random_seed=1, chains=2)
    assert result.summary().mle_upper["nu"] == np.inf
    assert {"agreement", "infinite_limit"} <= set(codes(result))


@pytest.mark.parametrize("spread", [False, True])
def test_zero_inflation_that_the_data_could_do_without_has_no_lower_limit(spread):
    counts = np.repeat([0, 1, 2, 3, 4, 5], [10, 14, 14, 9, 5, 2])
    with pm.Model() as model:
        log_rate = pm.Normal("log_rate")
        if spread:
            log_rate += pm.Normal("site", 0, 0.1, shape=6)[np.arange(len(counts)) % 6]
        psi = pm.math.sigmoid(-pm.Normal("zeros", 0, 3))
        pm.ZeroInflatedPoisson("y", psi, pm.math.exp(log_rate), observed=counts)
    fit = pp.fit_mle(model, latent=["site"] * spread)
    plain_poisson = stats.poisson(counts.mean()).logpmf(counts).sum()
    assert fit.log_likelihood - plain_poisson < stats.chi2(1).ppf(0.95) / 2
    assert fit.summary().loc["zeros", ["status", "lower"]].tolist() == ["ok", -np.inf]
