"""Bambi models against statsmodels, on the data sets that it ships."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import pointpost as pp

bmb = pytest.importorskip("bambi")


def mle(model):
    return pp.fit_mle(model, interval="wald", random_seed=0, progressbar=False)


@pytest.mark.parametrize(
    ("name", "formula", "family", "theirs"),
    [
        ("spector", "GRADE ~ GPA + TUCE + PSI", "bernoulli", sm.families.Binomial()),
        ("cpunish", "EXECUTIONS ~ INCOME + PERPOVERTY + SOUTH", "poisson", sm.families.Poisson()),
    ],
)
def test_glms(name, formula, family, theirs):
    data = getattr(sm.datasets, name).load_pandas().data
    expected = smf.glm(formula, data, family=theirs).fit(tol=1e-12)
    fit = mle(bmb.Model(formula, data, family=family))
    table = fit.summary()
    assert list(table.index) == list(expected.params.index)
    assert_allclose(table.estimate, expected.params, rtol=1e-6)
    assert_allclose(table.se, expected.bse, rtol=1e-4)
    assert_allclose(fit.log_likelihood, expected.llf)


def test_a_mixed_model():
    data = sm.datasets.grunfeld.load_pandas().data
    formula = "invest ~ value + capital"
    expected = smf.mixedlm(formula, data, groups="firm").fit(reml=False, gtol=1e-9)
    fit = mle(bmb.Model(f"{formula} + (1|firm)", data))
    estimates = fit.summary().estimate
    assert_allclose(estimates[expected.fe_params.index], expected.fe_params, rtol=1e-4)
    variances = [expected.cov_re.iloc[0, 0], expected.scale]
    assert_allclose(estimates[["1|firm_sigma", "sigma"]], np.sqrt(variances), rtol=1e-4)
    assert_allclose(estimates["1|firm[IBM]"], expected.random_effects["IBM"].iloc[0], rtol=1e-3)
    assert_allclose(fit.log_likelihood, expected.llf)
    assert not estimates.index.str.contains("offset").any()
