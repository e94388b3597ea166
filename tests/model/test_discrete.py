import numpy as np
import pymc as pm
from numpy.testing import assert_equal

from pointpost.model.discrete import bounds


def test_bounds_are_given_only_where_fixed_and_finite():
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(3))
        pm.Bernoulli("flag", weights[0])
        pm.Categorical("kind", weights, shape=5)
        pm.DiscreteUniform("year", 1851, 1961)
        pm.Binomial("hits", [4, 9], weights[0])
        pm.Truncated("capped", pm.Poisson.dist(weights[0]), upper=30)
        pm.Binomial("nested", pm.Poisson("count", 3), 0.5)
    expected = {
        "flag": (0, 1),
        "kind": (0, 2),
        "year": (1851, 1961),
        "hits": (0, [4, 9]),
        "capped": (0, 30),
        "count": None,
        "nested": None,
    }
    assert_equal({name: bounds(model, name) for name in expected}, expected)
