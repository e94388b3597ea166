import numpy as np
import pymc as pm
import pytest
from scipy import stats
from small_models import QUICK, Y, codes, line, line_model, line_posterior, survives_storage

import pointpost as pp

TOSSES = np.array([1, 1, 0, 1, 0, 1])


def test_the_coin_follows_its_beta_posterior(tmp_path):
    curve = pp.learning_curve(pp.models.coin(), random_seed=1)
    table = curve.summary().xs("theta", level="label")
    n, heads = np.arange(1, 7), TOSSES.cumsum()
    exact = stats.beta(9 + heads, 3 + n - heads)
    assert list(table) == ["mle", "mle_status", "map", "mean", "sd", "ci_lower", "ci_upper"]
    assert table.index.tolist() == n.tolist()
    assert table["mle_status"].tolist() == ["boundary"] * 2 + ["ok"] * 4
    np.testing.assert_allclose(table["mle"], heads / n, atol=1e-6)
    np.testing.assert_allclose(table["map"], (8 + heads) / (10 + n), atol=1e-6)
    np.testing.assert_allclose(table["mean"], exact.mean(), atol=0.012)
    np.testing.assert_allclose(table[["ci_lower", "ci_upper"]].T, exact.interval(0.95), atol=0.035)
    assert curve.agree_from is None
    assert survives_storage(curve, tmp_path)


def test_it_says_where_the_mle_is_missing():
    curve = pp.learning_curve(line(), [24, 1, 3, 12], **QUICK)
    assert curve.no_mle_at == [1]
    assert "mle_unidentified" in codes(curve)
    for n in (3, 12, 24):
        exact = [line_posterior(slice(n), power)[0] for power in (0, 1)]
        np.testing.assert_allclose(curve.summary().loc[n, ["mle", "map"]].T, exact, atol=1e-6)


def test_it_says_from_where_the_answers_agree():
    # The MLE is 2/√(n + 1) posterior sds from the mean.
    model = pp.models.gaussian_mean(np.full(10, 2.0))
    curve = pp.learning_curve(model, [1, 3, 8, 10], tolerance=0.8, random_seed=1)
    assert curve.agree_from == 8
    assert "From n = 8 on" in repr(curve)


def test_a_shuffle_is_seeded():
    first, again, other = (
        pp.learning_curve(line(), [5, 24], shuffle=True, **QUICK | {"random_seed": seed}).summary()
        for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not np.allclose(first.loc[5, "mle"], other.loc[5, "mle"])
    np.testing.assert_allclose(first.loc[24, "mle"], other.loc[24, "mle"])


def test_an_improper_posterior_is_left_missing():
    model = line_model(prior=lambda: pm.Flat("w", shape=2))
    curve = pp.learning_curve(model, [1, 24], var_names=["w"], **QUICK)
    assert "improper_posterior" in codes(curve)
    assert curve.summary().loc[1, "mean"].isna().all()
    np.testing.assert_allclose(
        curve.summary().loc[24, "mean"], line_posterior(power=0)[0], atol=0.1
    )


def test_rows_of_several_variables_arrive_together():
    wide, long = Y[:6].reshape(3, 2), Y[6:12]
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5)
        pm.Normal("wide", mu, 1, observed=wide)
        pm.Normal("long", mu, 1, observed=long)
    mle = pp.learning_curve(model, [3, 9], **QUICK).summary()["mle"]
    np.testing.assert_allclose(mle, [np.mean([*wide[0], *long[:2]]), Y[:12].mean()], atol=1e-6)


@pytest.mark.parametrize(
    ("sizes", "words"),
    [([25], "only 24"), ([0, 3], "from 1 up"), ([2.5], "whole"), ([], "list"), (5, "list")],
)
def test_bad_sizes(sizes, words):
    with pytest.raises(pp.PointpostError, match=words):
        pp.learning_curve(line(), sizes)
