import numpy as np
import pymc as pm
from numpy.testing import assert_allclose

from pointpost.model.dropped import conditional_modes


def test_modes_match_closed_forms():
    with pm.Model() as model:
        a = pm.HalfNormal("a", shape=2)
        pm.Normal("y", a, observed=[1.0, 2.0])
        gamma = pm.Gamma("gamma", a, 2)
        pm.Normal("child", 3 * gamma)
        pm.Exponential("edge", a)
        pm.NegativeBinomial("count", mu=100.5, alpha=a)
        pm.Dirichlet("shares", a)
    expected = {
        "gamma": [1, 2],
        "child": [3, 6],
        "edge": [0, 0],
        "count": [66, 80],
        "shares": [1 / 3, 2 / 3],
    }
    modes = conditional_modes(model, expected, {"a": np.array([3.0, 5.0])})
    assert_allclose(modes.pop("count"), expected.pop("count"), atol=1)  # 66 and 67 tie
    for name, value in expected.items():
        assert_allclose(modes[name], value, atol=1e-5)


def test_a_parent_without_a_value_leaves_no_mode():
    with pm.Model() as model:
        rate = pm.HalfNormal("rate")
        count = pm.Poisson("count", rate, shape=2)
        pm.Normal("child", count)
    modes = conditional_modes(model, ["count", "child"], {"rate": np.array(np.nan)})
    assert np.isnan(modes["count"]).all() and np.isnan(modes["child"]).all()
