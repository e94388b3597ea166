"""Published fits: separation, profile limits, censoring and a mixture."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import reference
from numpy.testing import assert_allclose

import pointpost as pp


def test_endometrial_is_separated():
    data, answers = reference.classic("endometrial")
    X = np.c_[np.ones(len(data)), data[["NV", "PI", "EH"]]]
    with pm.Model():
        pm.Bernoulli(
            "HG", logit_p=X @ pm.Normal("beta", 0, 5, shape=4), observed=data.HG.to_numpy()
        )
        result = pp.compare(random_seed=1)
    table = result.mle.summary()
    assert list(table.status) == ["ok", "infinite", "ok", "ok"]
    assert_allclose(
        table.estimate, [np.inf if v is None else v for v in answers["beta"]], rtol=1e-5
    )
    assert_allclose(table.se, np.array(answers["se_beta"], float), rtol=1e-5)
    assert_allclose(
        table.loc["beta[1]", ["lower", "upper"]].astype(float),
        [answers["profile95_NV"][0], np.inf],
        rtol=1e-5,
    )
    assert result.mle.log_likelihood == pytest.approx(answers["loglik"], abs=1e-6)
    assert result.findings[0].code == "no_mle"
    assert list(result.summary().mle_in_ci.isna()) == [False, True, False, False]
    assert set(result.summary().map_status) == {"ok"}


def test_budworm_profile_limits():
    data, answers = reference.classic("budworm")
    X = np.c_[data.sex == "F", data.sex == "M", data.ldose].astype(float)
    with pm.Model():
        beta = pm.Normal("beta", 0, 5, shape=3)
        pm.Deterministic("ld50", -beta[0] / beta[2])
        pm.Binomial("dead", data.n.to_numpy(), logit_p=X @ beta, observed=data.numdead.to_numpy())
        fit = pp.fit_mle()
    table = fit.summary()
    assert_allclose(table.estimate, [*answers["beta"], answers["ld50_female"]], rtol=1e-6)
    assert_allclose(table.se, [*answers["se_beta"], answers["se_ld50_female"]], rtol=1e-5)
    assert_allclose(table[["lower", "upper"]][:3], answers["profile95"], rtol=1e-5)
    assert fit.log_likelihood == pytest.approx(answers["loglik"], abs=1e-6)
    curve = fit.profile("ld50")
    heights = np.interp(
        table.loc["ld50", ["lower", "upper"]].astype(float), curve.value, curve.log_likelihood
    )
    assert_allclose(fit.log_likelihood - heights, 1.92, atol=0.02)


@pytest.mark.parametrize("name", ["gehan", "motors"])
def test_censored_weibull_regression(name):
    data, answers = reference.classic(name)
    answers = answers.get("weibull", answers)
    x = (data.treat == "control" if name == "gehan" else data.temp).to_numpy(float)
    time = data.time.to_numpy(float)
    with pm.Model():
        beta, log_scale = pm.Normal("beta", 0, 10, shape=2), pm.Normal("log_scale")
        lifetime = pm.Weibull.dist(pt.exp(-log_scale), pt.exp(beta[0] + beta[1] * x))
        pm.Censored(
            "time", lifetime, lower=None, upper=np.where(data.cens, np.inf, time), observed=time
        )
        fit = pp.fit_mle()
    assert_allclose(fit.summary().estimate, [*answers["beta"], answers["log_scale"]], rtol=1e-5)
    assert_allclose(fit.summary().se, [*answers["se_beta"], answers["se_log_scale"]], rtol=1e-5)
    assert fit.log_likelihood == pytest.approx(answers["loglik"], abs=1e-6)


def test_faithful_has_one_component_order_throughout():
    data, answers = reference.classic("faithful")
    answers = answers["unequal_sigma"]
    with pm.Model():
        w, mu = pm.Dirichlet("w", np.ones(2)), pm.Normal("mu", 70, 20, shape=2)
        pm.NormalMixture(
            "y", w, mu, pm.HalfNormal("sigma", 10, shape=2), observed=data.waiting.to_numpy(float)
        )
        result = pp.compare(random_seed=1)
    order = np.argsort(result.mle.point["mu"])
    for name in ("w", "mu", "sigma"):
        assert_allclose(result.mle.point[name][order], answers[name], rtol=1e-5)
    assert result.mle.log_likelihood == pytest.approx(answers["loglik"], abs=1e-5)
    table = result.summary()
    assert table.mle_in_ci.all()
    assert table.map_in_ci.all()
    assert table.r_hat.max() < 1.01
    assert "relabelled" in {finding.code for finding in result.findings}


@pytest.mark.parametrize("seed", [1, 7, 8, 32])
def test_spikes_on_tied_values_do_not_hide_the_maximum_in_any_row_order(seed):
    data, answers = reference.classic("faithful")
    waiting = np.random.default_rng(seed).permutation(data.waiting.to_numpy(float))
    with pm.Model():
        w, mu = pm.Dirichlet("w", np.ones(2)), pm.Normal("mu", 70, 20, shape=2)
        pm.NormalMixture("y", w, mu, pm.HalfNormal("sigma", 10, shape=2), observed=waiting)
        fit = pp.fit_mle(interval="wald")
    assert fit.log_likelihood == pytest.approx(answers["unequal_sigma"]["loglik"], abs=1e-5)
