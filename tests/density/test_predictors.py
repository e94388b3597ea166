"""The native integral is held to the general one, which takes differences of the reference."""

import ctypes

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import special

import pointpost as pp
from pointpost.density.native import machine
from pointpost.density.predictors.joint import PredictorDensity
from pointpost.density.predictors.standardised import Standardised
from pointpost.density.target import Target
from pointpost.estimators.latents import marginal
from pointpost.numerics.integrate.differenced import DifferencedMarginal
from pointpost.numerics.integrate.joint import Joint
from pointpost.numerics.integrate.quadrature import first_rule
from pointpost.numerics.integrate.structure import ProbedStructure

SAMPLERS_CALL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
RNG = np.random.default_rng(0)
GROUP, OTHER, X = np.arange(24) % 4, np.arange(24) // 8, RNG.normal(size=24)
Y, COUNTS = RNG.normal(1, 1.5, 24), RNG.poisson(2, 24)


def effects(name="u", size=4):
    return pm.Normal(name, pm.Normal(f"{name}_mean"), pm.HalfNormal(f"{name}_sd"), shape=size)


def crossed_counts():
    pm.Poisson("y", pt.exp(effects()[GROUP] + effects("v", 3)[OTHER]), observed=COUNTS)


def multivariate_effects():
    chol = pt.stack([[pm.HalfNormal("s"), 0], [pm.Normal("c"), 1]])
    u = pm.MvNormal("u", np.zeros(2), chol=chol, shape=(4, 2))
    pm.Bernoulli("y", logit_p=u[GROUP, 0] + u[GROUP, 1] * X, observed=Y > 1)


def correlated_effects():
    chol, *_ = pm.LKJCholeskyCov("c", n=3, eta=2, sd_dist=pm.Exponential.dist(1), compute_corr=True)
    u = (pm.Normal("z", shape=(4, 3)) @ chol.T)[GROUP]
    pm.Poisson("y", pt.exp(u[:, 0] + u[:, 1] * X + u[:, 2] * X**2 / 3), observed=COUNTS)


def nonlinear_curve():
    curve = effects()[GROUP] / (1 + pt.exp(-effects("v")[GROUP] * X))
    pm.StudentT("y", nu=20, mu=curve, sigma=3, observed=Y)


def beta_response():
    mean = pm.math.sigmoid(effects()[GROUP])
    pm.Beta("y", 5 * mean, 5 - 5 * mean, observed=special.expit(Y))


def censored():
    pm.Censored("y", pm.Normal.dist(effects()[GROUP], 2), 0, None, observed=Y.clip(0))


def censored_weibull():
    lifetime = pm.Weibull.dist(pm.HalfNormal("k"), pt.exp(effects()[GROUP] - 3 * (X > 1)))
    pm.Censored("y", lifetime, None, 2.0, observed=np.exp(Y).clip(max=2))


def complementary_log_log():
    pm.Bernoulli("y", 1 - pt.exp(-pt.exp(effects()[GROUP] + X)), observed=Y > 1)


def ordinal():
    cuts = pm.Normal("cuts", [0, 1], transform=pm.distributions.transforms.ordered)
    pm.OrderedLogistic("y", effects()[GROUP], cuts, compute_p=False, observed=COUNTS % 3)


def zero_inflated():
    pm.ZeroInflatedPoisson("y", pm.Beta("psi", 2, 2), pt.exp(effects()[GROUP]), observed=COUNTS)


def random_walk():
    walk = pm.GaussianRandomWalk(
        "u", sigma=pm.HalfNormal("s"), init_dist=pm.Normal.dist(), shape=24
    )
    pm.Normal("y", walk, pm.HalfNormal("sigma"), observed=Y)


def summed_offsets():
    walk = pm.HalfNormal("s") * pm.Normal("z", shape=12).cumsum()
    pm.Poisson("y", pt.exp(0.3 * walk), observed=COUNTS[:12])


def zero_sum():
    pm.Normal("y", pm.ZeroSumNormal("u", pm.HalfNormal("s"), shape=4)[GROUP], observed=Y)


MODELS = [crossed_counts, multivariate_effects, nonlinear_curve, beta_response, censored, ordinal]
MODELS += [
    zero_inflated,
    random_walk,
    summed_offsets,
    zero_sum,
    censored_weibull,
    complementary_log_log,
]


def built(fill):
    with pm.Model() as model:
        fill()
    problem = pp.Problem(model)
    target = Target(problem, 1.0, 1.0, np.where(np.arange(problem.term_count) == 30, 0.0, 1.0))
    assert isinstance(target.density, PredictorDensity)
    size = target.density.form.parameters
    return target, marginal(target).smooth, size


@pytest.mark.parametrize("fill", MODELS)
def test_the_density_and_the_integral_with_their_gradients(fill):
    target, native, size = built(fill)
    point = target.problem.general_point[None]
    for found, wanted in zip(
        target.density.evaluate(point), target.reference.evaluate(point), strict=True
    ):
        assert_allclose(found, wanted, rtol=1e-10, atol=1e-10)

    joint = Joint(target.reference, np.arange(point.size) >= size)
    outer, latents = point[:, :size], point[:, size:]
    structure = ProbedStructure(joint, outer, latents)
    rule = first_rule(structure.blocks, len(joint.weights))
    general = DifferencedMarginal(joint, structure, latents[0], rule)
    assert general.method == native.method
    (value,), (gradient,) = native(outer)
    assert_allclose(np.append(gradient, value), np.append(*general(outer)[::-1]), atol=2e-4)
    up, down = (native(outer + step * np.eye(size))[0] for step in (1e-4, -1e-4))
    assert_allclose(gradient, (up - down) / 2e-4, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("fill", [crossed_counts, correlated_effects, nonlinear_curve])
def test_standardised_coordinates_carry_their_exact_jacobian(fill):
    target, native, size = built(fill)
    coordinates = Standardised(
        native,
        target.problem.general_point[:size],
        np.eye(size),
        target.problem.variables.factor_rows,
    )
    z = np.random.default_rng(1).normal(0, 0.3, len(coordinates.centre))
    moves = 1e-5 * np.eye(len(z))

    def sampled(points):
        callback, values, gradients = (
            coordinates.callback(),
            np.empty(len(points)),
            np.empty(points.shape),
        )
        for row, point in enumerate(points):
            arrays = point, gradients[row], values[row:], callback.table
            SAMPLERS_CALL(callback.address)(len(z), *(array.ctypes.data for array in arrays))
        return values, gradients

    jacobian = (coordinates.restore(z + moves) - coordinates.restore(z - moves)) / 2e-5
    expected = target.reference(coordinates.restore(z[None]))[0] + np.linalg.slogdet(jacobian)[1]
    value, (gradient,) = sampled(z[None])
    assert_allclose(value, expected, atol=1e-6)
    assert_allclose(gradient, (sampled(z + moves)[0] - sampled(z - moves)[0]) / 2e-5, atol=1e-5)


def test_the_special_functions_are_scipys():
    for x in np.geomspace(1e-3, 1e4, 30):
        found = [machine._polygamma.py_func(x, order) for order in (1, 2)]
        assert_allclose(found, special.polygamma((1, 2), x), rtol=1e-12, atol=1e-14)
        assert_allclose(machine._special.py_func(machine.ERFCX, x, 0), special.erfcx(x), rtol=1e-12)


def test_a_form_that_is_not_the_model_gives_way_to_the_kernel(monkeypatch):
    run = PredictorDensity.run
    monkeypatch.setattr(PredictorDensity, "run", lambda *given: [1.01 * x for x in run(*given)])
    with pm.Model() as model:
        pm.Normal("y", effects()[GROUP], 1, observed=Y + 2 * GROUP)
    means = (Y + 2 * GROUP).reshape(6, 4).mean(axis=0)
    found = pp.fit_mle(model, interval="wald").summary().estimate[["u_mean", "u_sd"]]
    assert_allclose(found, [means.mean(), np.sqrt(means.var() - 1 / 6)], rtol=1e-6)
