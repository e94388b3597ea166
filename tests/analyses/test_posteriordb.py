"""Real data, against the reference draws of posteriordb (Magnusson et al. 2024)."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import reference

import pointpost as pp


def regression(y, *columns, sigma=lambda: pm.HalfFlat("sigma")):
    """Flat coefficients. Returns the least-squares answer."""
    X = np.column_stack([np.ones(len(y)), *columns])
    pm.Normal("y", X @ pm.Flat("beta", shape=X.shape[1]), sigma(), observed=y)
    return least_squares(X, y)


def least_squares(X, y):
    coefficients, squares = np.linalg.lstsq(X, y)[:2]
    return [*coefficients, np.sqrt(squares[0] / len(y))]


def half_cauchy():
    return pm.HalfCauchy("sigma", 2.5)


def kidscore_momiq(d):
    return regression(d["kid_score"], d["mom_iq"], sigma=half_cauchy)


def kidscore_interaction(d):
    school, iq = d["mom_hs"], d["mom_iq"]
    return regression(d["kid_score"], school, iq, school * iq, sigma=half_cauchy)


def logearn_height(d):
    return regression(np.log(d["earn"]), d["height"])


def logmesquite_logvolume(d):
    return regression(np.log(d["weight"]), np.log(d["diam1"] * d["diam2"] * d["canopy_height"]))


def nes(d):
    ages = [d["age_discrete"] == group for group in (2, 3, 4)]
    rest = d["educ1"], d["gender"], d["income"]
    return regression(d["partyid7"], d["real_ideo"], d["race_adj"], *ages, *rest)


def kilpisjarvi(d):
    alpha = pm.Normal("alpha", d["pmualpha"], d["psalpha"])
    beta = pm.Normal("beta", d["pmubeta"], d["psbeta"])
    pm.Normal("y", alpha + beta * d["x"], pm.HalfFlat("sigma"), observed=d["y"])
    return least_squares(np.c_[np.ones(len(d["x"])), d["x"]], d["y"])


def arK(d):
    lags = np.column_stack([d["y"][4 - k : -1 - k] for k in range(5)])
    mean = pm.Normal("alpha", 0, 10) + lags @ pm.Normal("beta", 0, 10, shape=5)
    pm.Normal("y", mean, half_cauchy(), observed=d["y"][5:])
    return least_squares(np.c_[np.ones(len(lags)), lags], d["y"][5:])


def blr(d):
    mean = d["X"] @ pm.Normal("beta", 0, 10, shape=5)
    pm.Normal("y", mean, pm.HalfNormal("sigma", 10), observed=d["y"])
    return least_squares(d["X"], d["y"])


def eight_schools_noncentered(d):
    theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
    pm.Normal("y", pm.Deterministic("theta", theta), d["sigma"], observed=d["y"])


def garch11(d):
    mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Beta("alpha1", 1, 2)
    first = pt.as_tensor(d["sigma1"] ** 2)
    variances = pytensor.scan(
        lambda shock, previous, beta1: shock + beta1 * previous,
        sequences=[alpha0 + alpha1 * (d["y"][:-1] - mu) ** 2],
        outputs_info=[first],
        non_sequences=[pm.Uniform("beta1", 0, 1 - alpha1)],
        return_updates=False,
    )
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], variances])), observed=d["y"])


def gp_regr(d):
    rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    signal = alpha**2 * pt.exp(-((d["x"][:, None] - d["x"]) ** 2) / (2 * rho**2))
    pm.MvNormal("y", np.zeros(11), signal + pm.HalfNormal("sigma") * np.eye(11), observed=d["y"])


def low_dim_gauss_mix(d):
    ordered = pm.distributions.transforms.ordered
    mu = pm.Normal("mu", 0, 2, shape=2, transform=ordered, initval=np.array([-1.0, 1.0]))
    theta, sigma = pm.Beta("theta", 5, 5), pm.HalfNormal("sigma", 2, shape=2)
    pm.NormalMixture("y", pt.stack([theta, 1 - theta]), mu, sigma, observed=d["y"])


POSTERIORS = {
    kidscore_momiq: "kidiq",
    kidscore_interaction: "kidiq",
    logearn_height: "earnings",
    logmesquite_logvolume: "mesquite",
    nes: "nes2000",
    kilpisjarvi: "kilpisjarvi_mod",
    arK: "arK",
    blr: "sblrc",
    eight_schools_noncentered: "eight_schools",
    garch11: "garch",
    gp_regr: "gp_pois_regr",
    low_dim_gauss_mix: "low_dim_gauss_mix",
}


@pytest.mark.parametrize("build", POSTERIORS, ids=lambda build: build.__name__)
def test_a_reference_posterior(build):
    record = reference.read(f"posteriordb/{POSTERIORS[build]}-{build.__name__}.json")
    with pm.Model():
        mle = build({name: np.array(value, float) for name, value in record["data"].items()})
        result = pp.compare(random_seed=1, progressbar=False)
    table = result.summary()
    for label, expected in record["reference"].items():
        assert abs(table["mean"][label] - expected["mean"]) < 0.1 * expected["sd"], label
        assert table.sd[label] == pytest.approx(expected["sd"], rel=0.15), label
    # SciPy's likelihood of those eleven points also rises with rho for ever.
    infinite = ["rho"] if build is gp_regr else []
    assert list(table.index[np.isinf(table.mle)]) == infinite
    assert table[["mle", "map"]].notna().all(axis=None)
    assert not [finding for finding in result.findings if finding.severity == "error"]
    if mle is not None:
        np.testing.assert_allclose(table.mle, mle, rtol=1e-6)
