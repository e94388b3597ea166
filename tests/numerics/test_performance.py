import numpy as np
import pytest
from scipy import stats

from pointpost.numerics.performance import performance, ranks, uniformity


def test_monte_carlo_errors_are_the_spread_between_studies():
    rng = np.random.default_rng(0)
    estimate, reach = rng.normal(0.3, 1, (400, 1000)), rng.uniform(1, 2, (400, 1000))
    used = rng.uniform(size=estimate.shape) < 0.7
    estimate[~used] = np.inf
    table = performance(np.zeros(1), estimate, estimate - reach, estimate + reach, used)
    for name in ("bias", "rmse", "coverage", "width"):
        assert table[f"{name}_mcse"].mean() == pytest.approx(table[name].std(), rel=0.08)
    assert table["rmse"].mean() == pytest.approx(np.hypot(0.3, 1), rel=0.01)


def test_ranks_of_a_discrete_variable_are_uniform():
    rng = np.random.default_rng(0)
    found = ranks(rng.poisson(1, 5000), rng.poisson(1, (200, 5000)), 19, rng)
    assert uniformity(found, 19) == pytest.approx(stats.chisquare(np.bincount(found)).pvalue)
    assert uniformity(found, 19) > 0.001 > uniformity(found // 2, 19)
