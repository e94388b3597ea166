"""The independence sampler gives the exact posterior, or leaves it to NUTS."""

import numpy as np
import pymc as pm
from scipy import stats

import pointpost as pp
from pointpost.density.target import Target
from pointpost.estimators.point.maximise import estimate
from pointpost.estimators.posterior import independence
from pointpost.estimators.posterior.sampling import Sampling


def mode(counts):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 1.05, 1, shape=3), observed=np.array(counts))
    return estimate(Target(pp.Problem(model), prior=1.0))


def test_a_skewed_posterior_is_drawn_with_its_skew():
    posterior = independence.sample_near_normal(mode([30, 50, 400]), Sampling(draws=10_000), 1)
    draws, exact = posterior.entries.reshape(-1, 3), stats.gamma([31.05, 51.05, 401.05], scale=0.5)
    for level in (0.025, 0.5, 0.975):
        np.testing.assert_allclose(exact.cdf(np.quantile(draws, level, axis=0)), level, atol=0.007)


def test_a_posterior_far_from_normal_and_options_of_nuts_are_left_to_nuts():
    assert independence.sample_near_normal(mode([0, 0, 1]), Sampling(), 1) is None
    assert independence.sample_near_normal(mode([30, 50, 400]), Sampling(tune=500), 1) is None
