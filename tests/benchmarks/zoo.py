"""The models that `compare.py` times. Data are simulated, so each is the same on every machine."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy.special import expit

MODELS = {}
HIERARCHICAL = {"eight_schools", "random_intercepts", "hierarchical_glm"}
MANY_PARAMETERS = {"means_3000", "dirichlet_100"}


def model(build):
    """`build` fills the model in context, and returns the data that a Stan program would need."""

    def make():
        with pm.Model() as result:
            data = build(np.random.default_rng(len(build.__name__)))
        return result, data

    MODELS[build.__name__] = make


def _design(rng, rows, columns):
    return rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))


def _linear(rng, rows, columns):
    X = _design(rng, rows, columns)
    y = 1 + X @ rng.normal(size=columns) + rng.normal(size=rows)
    alpha, beta = pm.Normal("alpha", 0, 5), pm.Normal("beta", 0, 5, shape=columns)
    pm.Normal("y", alpha + X @ beta, pm.HalfNormal("sigma", 5), observed=y)
    return {"program": "linear", "N": rows, "K": columns, "X": X, "y": y}


def _logistic(rng, rows, columns):
    X = _design(rng, rows, columns)
    y = rng.binomial(1, expit(X @ rng.normal(0, 0.4, columns)))
    alpha, beta = pm.Normal("alpha", 0, 5), pm.Normal("beta", 0, 5, shape=columns)
    pm.Bernoulli("y", logit_p=alpha + X @ beta, observed=y)
    return {"program": "logistic", "N": rows, "K": columns, "X": X, "y": y}


@model
def coin(rng):
    tosses = [1, 1, 0, 1, 0, 1]
    pm.Bernoulli("y", pm.Beta("theta", 9, 3), observed=tosses)
    return {"program": "coin", "N": 6, "y": tosses}


@model
def linear_100x3(rng):
    return _linear(rng, 100, 3)


@model
def polynomial_5(rng):
    x = rng.uniform(size=60)
    X, y = x[:, None] ** np.arange(1, 6), np.sin(2 * np.pi * x) + rng.normal(0, 0.2, 60)
    alpha, beta = pm.Normal("alpha", 0, 100), pm.Normal("beta", 0, 100, shape=5)
    pm.Normal("y", alpha + X @ beta, pm.HalfNormal("sigma", 1), observed=y)


@model
def logistic_2000x10(rng):
    return _logistic(rng, 2000, 10)


@model
def poisson_5000x8(rng):
    X = _design(rng, 5000, 8)
    y = rng.poisson(np.exp(X @ rng.normal(0, 0.2, 8)))
    alpha, beta = pm.Normal("alpha", 0, 5), pm.Normal("beta", 0, 5, shape=8)
    pm.Poisson("y", pt.exp(alpha + X @ beta), observed=y)
    return {"program": "poisson", "N": 5000, "K": 8, "X": X, "y": y}


@model
def logistic_50000x20(rng):
    return _logistic(rng, 50_000, 20)


@model
def dose_response(rng):
    dose = np.repeat(np.geomspace(0.01, 100, 12), 8)
    y = 5 + 90 / (1 + (2.5 / dose) ** 1.3) + rng.normal(0, 6, len(dose))
    low, high = pm.Normal("low", 0, 20), pm.Normal("high", 100, 20)
    ec50, hill = pm.LogNormal("ec50", 0, 2), pm.LogNormal("hill", 0, 1)
    mean = low + (high - low) / (1 + (ec50 / dose) ** hill)
    pm.Normal("y", mean, pm.HalfNormal("sigma", 20), observed=y)


@model
def weibull_survival(rng):
    X = _design(rng, 800, 4)
    times = np.minimum(np.exp(2 + X @ [0.3, -0.2, 0.1, 0]) * rng.weibull(1.5, 800), 12)
    scale = pt.exp(pm.Normal("alpha", 0, 5) + X @ pm.Normal("beta", 0, 2, shape=4))
    lifetime = pm.Weibull.dist(pm.Gamma("shape", 2, 1), scale)
    pm.Censored("y", lifetime, lower=None, upper=12.0, observed=times)


@model
def ordinal(rng):
    X = _design(rng, 1000, 3)
    y = np.digitize(X @ [0.8, -0.5, 0.2] + rng.logistic(size=1000), [-1.5, -0.3, 0.6, 2])
    ordered = pm.distributions.transforms.ordered
    cuts = pm.Normal("cuts", 0, 3, shape=4, transform=ordered, initval=np.arange(4.0) - 1.5)
    eta = X @ pm.Normal("beta", 0, 2, shape=3)
    pm.OrderedLogistic("y", eta, cuts, compute_p=False, observed=y)


@model
def heavy_tails(rng):
    X = _design(rng, 1500, 5)
    y = X @ rng.normal(size=5) + rng.standard_t(3, 1500)
    mean = pm.Normal("alpha", 0, 5) + X @ pm.Normal("beta", 0, 5, shape=5)
    pm.StudentT(
        "y", nu=pm.Gamma("nu", 2, 0.1), mu=mean, sigma=pm.HalfNormal("sigma", 5), observed=y
    )


@model
def gaussian_process(rng):
    x = np.sort(rng.uniform(0, 15, 60))
    kernel = pm.HalfNormal("eta", 2) ** 2 * pm.gp.cov.Matern52(1, pm.Gamma("length", 3, 1.5))
    y = np.sin(x) + rng.normal(0, 0.3, 60)
    pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", x[:, None], y, pm.HalfNormal("sigma"))


@model
def smoothing_scan(rng):
    y = np.cumsum(rng.normal(0, 0.5, 300)) + rng.normal(size=300)
    levels = pytensor.scan(
        lambda seen, level, rate: level + rate * (seen - level),
        sequences=[pt.as_tensor(y[:-1])],
        outputs_info=[pm.Normal("first", 0, 5)],
        non_sequences=[pm.Beta("rate", 2, 2)],
        return_updates=False,
    )
    pm.Normal("y", levels, pm.HalfNormal("sigma", 2), observed=y[1:])


@model
def negative_binomial(rng):
    X = _design(rng, 1200, 4)
    mean = np.exp(1 + X @ [0.3, -0.2, 0.1, 0.2])
    y = rng.negative_binomial(3, 3 / (3 + mean))
    mu = pt.exp(pm.Normal("alpha", 0, 5) + X @ pm.Normal("beta", 0, 2, shape=4))
    pm.NegativeBinomial("y", mu=mu, alpha=pm.Exponential("size", 0.2), observed=y)


@model
def parameters_500(rng):
    _linear(rng, 2000, 498)


@model
def rows_500000(rng):
    _linear(rng, 500_000, 3)


@model
def eight_schools(rng):
    """Rubin (1981)."""
    y, se = [28.0, 8, -3, 7, -1, 1, 18, 12], [15.0, 10, 16, 11, 9, 11, 10, 18]
    theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
    pm.Normal("y", theta, se, observed=y)
    return {"program": "schools", "N": 8, "y": y, "se": se}


@model
def random_intercepts(rng):
    group, x = np.repeat(np.arange(200), 10), rng.normal(size=2000)
    y = 1 + 0.5 * x + rng.normal(size=200)[group] + rng.normal(size=2000)
    effect = pm.Normal("effect", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), shape=200)
    pm.Normal(
        "y", effect[group] + pm.Normal("beta", 0, 5) * x, pm.HalfNormal("sigma", 2), observed=y
    )


@model
def hierarchical_glm(rng):
    group, X = rng.integers(60, size=3000), _design(rng, 3000, 3)
    y = rng.binomial(1, expit(X @ [0.5, -0.3, 0.2] + rng.normal(0, 0.8, 60)[group]))
    effect = pm.HalfNormal("tau", 1) * pm.Normal("z", shape=60)
    eta = pm.Normal("alpha", 0, 2) + X @ pm.Normal("beta", 0, 2, shape=3) + effect[group]
    pm.Bernoulli("y", logit_p=eta, observed=y)


@model
def means_3000(rng):
    y = rng.normal(size=(5, 3000)) + rng.normal(size=3000)
    pm.Normal("y", pm.Normal("mu", 0, 5, shape=3000), pm.HalfNormal("sigma", 2), observed=y)


@model
def dirichlet_100(rng):
    """Some categories are empty, so their MLE is on an edge."""
    counts = rng.multinomial(500, rng.dirichlet(np.ones(100)))
    pm.Multinomial("y", 500, pm.Dirichlet("p", np.ones(100)), observed=counts)
