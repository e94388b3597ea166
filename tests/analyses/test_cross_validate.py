import numpy as np
import pymc as pm
import pytest
from scipy import integrate, special, stats
from small_models import (
    DESIGN,
    GROUP,
    GROUPED,
    QUICK,
    Y,
    codes,
    group_predictive,
    intercepts,
    intercepts_mle,
    line,
    line_posterior,
    survives_storage,
)

import pointpost as pp


def test_a_line_has_its_closed_form_scores(tmp_path):
    result = pp.cross_validate(line(), 4, random_seed=1)
    fold = result.pointwise()["fold"].to_numpy()
    assert np.bincount(fold).tolist() == [0, 6, 6, 6, 6]
    scores, errors = np.empty((2, 3, 24))
    for held in fold == np.arange(1, 5)[:, None]:
        for i, power in enumerate((0, 1, 1)):
            mean, covariance = line_posterior(~held, power)
            variance = 1 + (i == 2) * np.sum(DESIGN @ covariance * DESIGN, axis=1)
            errors[i, held] = (Y - DESIGN @ mean)[held]
            scores[i, held] = stats.norm.logpdf(errors[i, held], 0, np.sqrt(variance[held]))
    exact = {
        "elpd": scores.sum(axis=1),
        "se": np.sqrt(24) * scores.std(axis=1, ddof=1),
        "cross_entropy": -scores.mean(axis=1) / np.log(2),
        "rmse": np.sqrt(np.mean(errors**2, axis=1)),
        "n_failed": [0, 0, 0],
    }
    assert list(result.summary()) == list(exact)
    for name, values in exact.items():
        np.testing.assert_allclose(result.column(name)[:2], values[:2], rtol=1e-6)
        np.testing.assert_allclose(result.column(name)[2], values[2], rtol=0.02)
    gaps = scores[1] - scores[0]
    paired = [gaps.sum(), np.sqrt(24) * gaps.std(ddof=1), 24]
    np.testing.assert_allclose(result.differences().loc["map - mle"], paired, rtol=1e-4)
    assert survives_storage(result, tmp_path)


@pytest.mark.parametrize("grouped", [False, True])
def test_latents_are_averaged_given_the_training_rows(grouped):
    split = {"folds": 3, "groups": GROUP} if grouped else {"folds": np.arange(24) % 2}
    table = pp.cross_validate(intercepts(), **split, random_seed=1).pointwise()
    fold = table["fold"].to_numpy()
    assert (np.ptp(fold.reshape(6, 4), axis=1) == 0).all() == grouped
    exact = []
    for row in range(24):
        used = fold != fold[row]
        seen = GROUPED[used & (GROUP[row] == GROUP)]
        exact.append(
            stats.norm.logpdf(GROUPED[row], *group_predictive(*intercepts_mle(used), seen))
        )
    np.testing.assert_allclose(table["mle"], exact, rtol=0.05)


def test_skewed_latents_are_averaged_exactly():
    counts = np.array([[0, 1], [0, 0], [0, 3], [9, 7], [1, 0], [25, 30]])
    with pm.Model() as model:
        effect = pm.Normal("effect", pm.Normal("mu", 0, 2), 2.5, shape=(6, 1))
        pm.Poisson("y", pm.math.exp(effect), observed=counts)
    options = {"unit": "entry", "draws": 2500, "random_seed": 1}
    scores = pp.cross_validate(model, np.tile([0, 1], 6), **options).pointwise()["mle"][1::2]
    u, mus = np.linspace(-16, 8, 1201), np.linspace(-2, 2, 801)
    first, second = stats.poisson.pmf(counts.T[..., None], np.exp(u))
    priors = stats.norm.pdf(u, mus[:, None], 2.5)
    joint = first * priors[np.log(priors @ first.T).sum(axis=1).argmax()]
    exact = np.log(integrate.trapezoid(joint * second) / integrate.trapezoid(joint))
    np.testing.assert_allclose(scores, exact, atol=0.08)


def test_indicators_of_held_out_rows_are_summed_out():
    y = np.array([-2.2, 1.8, 2.5, -1.5, 2.1, 1.2, -2.8, 2.4])
    with pm.Model() as model:
        z = pm.Bernoulli("z", pm.Beta("p", 2, 2), shape=8)
        pm.Normal("y", 4 * z - 2, 0.5, observed=y)
    scores = pp.cross_validate(model, 2, shuffle=False, random_seed=1).pointwise()["mle"]
    p = np.repeat([0.75, 0.5], 4)
    exact = special.logsumexp(stats.norm.logpdf(y, [[-2], [2]], 0.5), axis=0, b=[1 - p, p])
    np.testing.assert_allclose(scores, exact, atol=0.08)


def test_an_mle_on_an_edge_rules_out_what_it_has_not_seen(tmp_path):
    result = pp.cross_validate(pp.models.coin([1, 1, 1, 1, 1, 0]), 6, random_seed=1)
    exact = [-np.inf, 5 * np.log(12 / 15) + np.log(2 / 15), 5 * np.log(13 / 17) + np.log(3 / 17)]
    np.testing.assert_allclose(result.column("elpd"), exact, atol=0.06)
    assert "impossible_observation" in codes(result)
    assert survives_storage(result, tmp_path)


def test_a_fold_with_no_mle_is_counted_and_shown(tmp_path):
    # Only the pair at -0.5 and 0.5 keeps these outcomes from being separated.
    model = pp.models.separation(np.arange(10) - 4.5, [0, 0, 0, 0, 1, 0, 1, 1, 1, 1])
    result = pp.cross_validate(model, 5, shuffle=False, **QUICK)
    assert result.column("n_failed").tolist() == [1, 0, 0]
    assert np.isnan(result.column("elpd")).tolist() == [True, False, False]
    assert result.differences()["n"].tolist() == [8, 10, 8]
    assert "1 of 5 folds (3)" in result.to_html()
    assert survives_storage(result, tmp_path)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"folds": 25}, r"more folds \(25\) than observations \(24\)"),
        ({"groups": GROUP}, r"than groups \(6\)"),
        ({"folds": 1}, "from 2 up"),
        ({"folds": 2.5}, "whole number"),
        ({"groups": GROUP[1:]}, "each of the 24"),
        ({"folds": np.arange(24) % 2, "groups": GROUP}, "splits a group"),
    ],
)
def test_bad_folds(options, words):
    with pytest.raises(pp.PointpostError, match=words):
        pp.cross_validate(line(), **options)
