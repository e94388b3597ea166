"""Changing a number in a model compiles nothing."""

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import pointpost as pp
from pointpost.density.target import Target


def address(model):
    code = Target(pp.Problem(model)).density.code
    return (
        getattr(code, "coefficients", None) and code.coefficients.kernel.function.address
    ) or code.function.address


def regression(centre, sd, rate, rows=30):
    x = np.linspace(-1, 1, rows)
    with pm.Model() as model:
        mean = pm.Normal("a", centre, sd) + pm.StudentT("b", nu=3 * sd, sigma=sd) * x
        pm.Normal("y", mean, pm.Gamma("sigma", 1 + sd, rate), observed=np.sin(9 * x))
    return model


def test_a_priors_parameters():
    assert (
        len({address(regression(*n)) for n in [(0, 1, 1), (0.5, 2, 0.1), (-3, 0.3, 1000, 50)]}) == 1
    )


def test_the_shared_code_reads_each_models_own_numbers():
    for centre, sd in [(0, 1), (0.5, 2)]:
        problem = pp.Problem(regression(centre, sd, 1))
        prior = Target(problem, 1, weights=np.zeros(30)).density(np.zeros((1, 3)))[0]
        expected = stats.norm(centre, sd).logpdf(0) + stats.t(3 * sd, 0, sd).logpdf(0)
        assert prior == pytest.approx(expected + stats.gamma(1 + sd).logpdf(1))


def test_bambis_default_priors_and_the_numbers_of_rows_and_groups():
    def model(seed, rows, groups):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"x": rng.normal(size=rows), "g": np.arange(rows) % groups})
        return bmb.Model("y ~ x + (1|g)", data.assign(y=rng.normal(seed, 1 + seed, rows)))

    assert address(model(1, 60, 10)) == address(model(2, 90, 15))


def _slopes(rng, rows, columns, groups):
    eta = rng.normal(size=(rows, columns)) @ pm.Normal("beta", np.zeros(columns), 2)
    eta += pm.Normal("level", shape=groups)[np.arange(rows) % groups]
    pm.Binomial("y", groups, logit_p=eta, observed=rng.integers(groups, size=rows))


def _shares(rng, rows, columns, groups):
    counts = rng.multinomial(rows, np.full(groups, 1 / groups))
    pm.Multinomial("y", rows, pm.Dirichlet("p", np.ones(groups)), observed=counts)


@pytest.mark.parametrize("build", [_slopes, _shares])
def test_the_numbers_of_coefficients_groups_and_trials(build):
    addresses, rng = set(), np.random.default_rng(0)
    for sizes in [(60, 3, 10), (90, 7, 15), (5000, 300, 15)]:
        with pm.Model() as model:
            build(rng, *sizes)
        addresses.add(address(model))
        target = Target(problem := pp.Problem(model), prior=1.0, jacobian=1.0)
        point = rng.normal(size=(1, problem.variables.size))
        for ours, theirs in zip(target.density(point), target.reference(point), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    assert len(addresses) == 1


def test_the_levels_of_a_bambi_factor():
    def model(levels):
        rng = np.random.default_rng(levels)
        data = pd.DataFrame({"x": rng.normal(size=60), "y": rng.normal(size=60)})
        return bmb.Model("y ~ x + f", data.assign(f=[f"f{i % levels}" for i in range(60)]))

    assert address(model(4)) == address(model(7))
