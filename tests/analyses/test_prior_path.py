import arviz as az
import numpy as np
import pymc as pm
import pytest
from sklearn.linear_model import Lasso, Ridge
from small_models import (
    DESIGN,
    PRIOR_SD,
    QUICK,
    Y,
    codes,
    intercepts,
    intercepts_mle,
    line,
    line_model,
    line_posterior,
    survives_storage,
)

import pointpost as pp


def test_gaussian_priors_trace_the_ridge_path(tmp_path):
    path = pp.prior_path(line(), [0, 1, 30, 1000], random_seed=1)
    table = path.summary()
    assert list(table) == ["map", "mean", "sd", "ci_lower", "ci_upper"]
    for power in path.powers:
        ridge = Ridge(power / PRIOR_SD**2, fit_intercept=False).fit(DESIGN, Y).coef_
        sd = np.sqrt(np.diag(line_posterior(power=power)[1]))
        np.testing.assert_allclose(table.loc[power, "map"], ridge, atol=1e-6)
        np.testing.assert_allclose((table.loc[power, "mean"] - ridge) / sd, 0, atol=0.1)
        np.testing.assert_allclose(table.loc[power, "sd"], sd, rtol=0.07)
    assert codes(path) == {"prior_insensitive"}
    assert survives_storage(path, tmp_path)


def test_laplace_priors_trace_the_lasso_path():
    model = line_model(prior=lambda: pm.Laplace("w", 0, 1, shape=2))
    table = pp.prior_path(model, [5, 30], var_names=["w"], **QUICK).summary()
    for power in (5, 30):
        lasso = Lasso(power / len(Y), fit_intercept=False, tol=1e-12).fit(DESIGN, Y).coef_
        np.testing.assert_allclose(table.loc[power, "map"], lasso, atol=1e-5)
    assert lasso[0] == 0


def test_default_powers_run_from_the_mle_to_the_prior():
    modes = pp.prior_path(line(), **QUICK).grid("map")
    np.testing.assert_allclose(modes[0], line_posterior(power=0)[0], rtol=0.01)
    assert (abs(modes[-1]) < 0.1 * abs(modes[0]).max()).all()


def test_the_priors_of_latents_are_not_scaled():
    modes = pp.prior_path(intercepts(), [0], **QUICK).summary().loc[0, "map"]
    np.testing.assert_allclose(modes[["mu", "tau"]], intercepts_mle(np.ones(24, bool)), rtol=1e-5)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_conflict_is_what_arviz_reports():
    model = pp.models.gaussian_mean(prior_mean=-3, prior_sd=0.5)
    path = pp.prior_path(model, [2], random_seed=1)
    idata = pp.compare(model, random_seed=2).idata
    expected = [float(az.psense(idata, group=group)["mu"]) for group in ("prior", "likelihood")]
    np.testing.assert_allclose(path.sensitivity().loc["mu"], expected, rtol=0.2)
    assert "prior_data_conflict" in codes(path)


def test_a_tempered_heavy_tail_is_improper_though_it_has_a_mode():
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Cauchy("b", 0, 1), observed=[1, 1, 1])
    path = pp.prior_path(model, [0.3, 3], **QUICK)
    assert np.isfinite(path.column("map")).all()
    assert np.isnan(path.column("mean")).tolist() == [True, False]
    assert "improper_posterior" in codes(path)


@pytest.mark.parametrize(("powers", "words"), [([-1, 1], "negative"), ([np.nan], "list")])
def test_bad_powers(powers, words):
    with pytest.raises(pp.PointpostError, match=words):
        pp.prior_path(line(), powers)
