import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats
from small_models import line_model, line_posterior

import pointpost as pp
from pointpost.estimators.posterior.prior import draw_prior


def exact_bits(prior, posterior):
    kl = integrate.quad(
        lambda x: posterior.pdf(x) * (posterior.logpdf(x) - prior.logpdf(x)),
        *posterior.interval(1 - 1e-9),
    )[0]
    return np.array([prior.entropy(), posterior.entropy(), kl]) / np.log(2)


def bits(model, **options):
    return pp.compare(model, random_seed=1, **options).information()


@pytest.mark.parametrize(("a", "b"), [(9, 3), (1, 1), (0.5, 0.5), (2, 40)])
def test_the_coin(a, b):
    row = bits(pp.models.coin(a=a, b=b)).loc["theta"]
    assert list(row.index) == ["prior_entropy", "posterior_entropy", "kl", "reason"]
    exact = exact_bits(stats.beta(a, b), stats.beta(a + 4, b + 2))
    np.testing.assert_allclose(row[:3].astype(float), exact, atol=0.1)


@pytest.mark.parametrize(("mean", "sd"), [(0, 1), (0, 1e4), (-8, 2)])
def test_a_gaussian_mean_under_vague_and_distant_priors(mean, sd):
    x = np.linspace(1, 3, 10)
    variance = 1 / (10 + sd**-2)
    posterior = stats.norm(variance * (x.sum() + mean / sd**2), np.sqrt(variance))
    row = bits(pp.models.gaussian_mean(x, 1, mean, sd)).iloc[0, :3].astype(float)
    np.testing.assert_allclose(row, exact_bits(stats.norm(mean, sd), posterior), atol=0.1)


def test_deterministics_have_only_draws_to_go_by():
    table, (mean, covariance) = bits(line_model()), line_posterior()
    for row in range(3):
        features = np.array([1, line_model()["x"].get_value()[row]])
        prior = stats.norm(0, 2 * np.linalg.norm(features))
        posterior = stats.norm(features @ mean, np.sqrt(features @ covariance @ features))
        found = table.loc[f"mu[{row}]"][:3].astype(float)
        np.testing.assert_allclose(found, exact_bits(prior, posterior), atol=0.1)


def test_a_dirichlet_has_beta_marginals():
    with pm.Model() as model:
        pm.Multinomial("counts", 30, pm.Dirichlet("p", [1.0, 2, 3]), observed=[20, 6, 4])
    exact = exact_bits(stats.beta(1, 5), stats.beta(21, 15))
    np.testing.assert_allclose(bits(model).iloc[0, :3].astype(float), exact, atol=0.1)


def test_an_improper_prior_gives_its_reason():
    result = pp.compare(line_model(prior=lambda: pm.Flat("w", shape=2)), random_seed=1)
    row = result.information().loc["w[0]"]
    assert np.isnan([row["prior_entropy"], row["kl"]]).all()
    assert row["reason"] == "the prior of w is improper"
    exact = stats.norm(0, np.sqrt(line_posterior(power=0)[1][0, 0])).entropy() / np.log(2)
    assert row["posterior_entropy"] == pytest.approx(exact, abs=0.1)
    assert "prior" not in result.idata.children


def test_prior_draws_respect_orderings_and_potentials():
    with pm.Model() as model:
        pair = pm.Normal(
            "pair", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1]
        )
        tilted = pm.Normal("tilted")
        pm.Potential("tilt", 2 * tilted)
        pm.Normal("y", pair.sum() + tilted, observed=[9.0, 10.0])
    entries = draw_prior(pp.Problem(model, potentials={"tilt": "prior"}), 4000, 1).entries
    np.testing.assert_allclose(entries.mean(axis=0), [-(np.pi**-0.5), np.pi**-0.5, 2], atol=0.08)


def test_an_ordered_prior_beside_latents_has_its_order_statistics():
    group = np.arange(30) % 6
    with pm.Model() as model:
        pair = pm.Normal("pair", [0, 0], transform=pm.distributions.transforms.ordered)
        effect = pm.Normal("effect", pair[1], pm.HalfNormal("tau"), shape=6)
        pm.Normal("y", pair[0] + effect[group], observed=9.0 + group)
    problem = pp.Problem(model, initvals={"pair": [-1, 1]})
    prior = problem.entries.layout.split(draw_prior(problem, 10_000, 1).entries)
    np.testing.assert_allclose(prior["pair"].mean(axis=0), [-(np.pi**-0.5), np.pi**-0.5], atol=0.05)
    # The larger of two standard normals has the variance 1 - 1/pi, and tau squared has mean 1.
    np.testing.assert_allclose(prior["effect"].var(axis=0), 2 - 1 / np.pi, rtol=0.1)


START = pm.Normal.dist(0, 2)
# Each has a scale whose square has mean 1, and the variances of its first four steps.
SERIES = {
    "walk": (
        lambda scale: pm.GaussianRandomWalk("x", 0, scale, init_dist=START, shape=(3, 4)),
        [4, 5, 6, 7],
    ),
    "autoregression": (
        lambda scale: pm.AR("x", [0.5], scale, init_dist=START, shape=(3, 4)),
        [4, 2, 1.5, 1.375],
    ),
    "second order": (
        lambda scale: pm.AR("x", [0, 0.5], scale, init_dist=START, shape=4),
        [4, 4, 2, 2],
    ),
    "garch": (
        lambda scale: pm.GARCH11("x", scale**2, 0.1, 0.4, 2.0, shape=4),
        [4, 3, 2.5, 2.25],
    ),
}


@pytest.mark.parametrize("name", SERIES)
def test_the_prior_of_a_latent_series_has_the_variances_of_its_recursion(name):
    series, variances = SERIES[name]
    with pm.Model() as model:
        x = series(pm.HalfNormal("scale"))
        pm.Normal("y", x, observed=np.ones((*x.type.shape[:-1], 4)))
    problem = pp.Problem(model)
    draws = problem.entries.layout.split(draw_prior(problem, 40_000, 1).entries)["x"]
    np.testing.assert_allclose(draws.var(axis=0) / variances, 1, atol=0.06)
