"""Small problems with closed forms. Each is built once, and shared by the tests that refit it."""

from functools import cache

import numpy as np
import pymc as pm

import pointpost as pp

rng = np.random.RandomState(11)
X = rng.normal(size=24)
GROUP = np.repeat(np.arange(6), 4)
Y = 1 + 2 * X + rng.normal(size=24)
GROUPED = rng.normal(3, 1.5, 6)[GROUP] + rng.normal(size=24)
PRIOR_SD = 2.0
DESIGN = np.column_stack([np.ones(24), X])
QUICK = {"draws": 250, "chains": 2, "random_seed": 1}


def line_model(y=Y, prior=lambda: pm.Normal("w", 0, PRIOR_SD, shape=2)):
    with pm.Model() as model:
        w = prior()
        mu = pm.Deterministic("mu", w[0] + w[1] * pm.Data("x", X))
        pm.Normal("y", mu, 1, observed=y)
    return model


@cache
def line():
    return pp.Problem(line_model(), var_names=["w"])


def line_posterior(rows=slice(None), power=1.0):
    """The mean and the covariance of w. Power 0 gives least squares."""
    design = DESIGN[rows]
    covariance = np.linalg.inv(design.T @ design + power * np.eye(2) / PRIOR_SD**2)
    return covariance @ design.T @ Y[rows], covariance


@cache
def intercepts():
    with pm.Model(coords={"group": list("abcdef")}) as model:
        mu, tau = pm.Normal("mu", 0, 10), pm.HalfNormal("tau", 2)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="group"), dims="group")
        pm.Normal("y", theta[pm.Data("g", GROUP)], 1, observed=GROUPED)
    return pp.Problem(model)


def intercepts_mle(used):
    """mu and tau, where every group has as many used rows as any other, or none."""
    means = np.array([GROUPED[used & (g == GROUP)].mean() for g in np.unique(GROUP[used])])
    return means.mean(), np.sqrt(max(means.var() - len(means) / used.sum(), 1e-12))


def group_predictive(mu, tau, seen):
    """The mean and the sd of a new value from a group that gave the values `seen`."""
    variance = 1 / (1 / tau**2 + len(seen))
    return variance * (mu / tau**2 + np.sum(seen)), np.sqrt(variance + 1)


def codes(result):
    return {finding.code for finding in result.findings}


def survives_storage(result, folder):
    """Whether a saved copy gives the same table and page. Every figure is drawn too."""
    again = pp.load(result.save(folder / "result.nc"))
    for figure in range(len(again.figures())):
        assert again.plot(figure).axes
    pp.testing.assert_matches(result, folder / "baseline.json", update=True)
    pp.testing.assert_matches(again, folder / "baseline.json")
    return again.summary().equals(result.summary()) and again.to_html() == result.to_html()
