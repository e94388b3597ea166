import numpy as np
import pymc as pm

import pointpost as pp


def test_a_kink_is_a_zero_of_a_switch():
    with pm.Model():
        pm.Laplace("y", pm.Normal("mu"), 1, observed=[2.5])
        switches = pp.Problem().switches()(np.array([[2.4], [2.6]]))
    assert (switches[0] * switches[1] < 0).any()


def test_switches_are_found_through_a_gaussian_process():
    x = np.linspace(0, 5, 6)
    with pm.Model():
        process = pm.gp.Marginal(cov_func=pm.gp.cov.Matern52(1, pm.Gamma("length", 3, 1)))
        process.marginal_likelihood("y", x[:, None], np.sin(x), pm.HalfNormal("sigma"))
        switches = pp.Problem().switches()
    points = np.array([[0.0, 0.0], [1.0, -1.0], [-30.0, 30.0]])
    np.testing.assert_allclose(switches(points), [switches(point[None])[0] for point in points])


def test_a_probe_outside_the_domain_does_not_raise():
    with pm.Model():
        scale = pm.Normal("scale", 1)
        pm.Potential("capped", pm.math.maximum(pm.logp(pm.Normal.dist(0, scale), 1.0), -5))
        switches = pp.Problem(potentials={"capped": "likelihood"}).switches()
    assert len(switches(np.array([[1.0], [-1.0]]))) == 2
