import numpy as np
import pytest
from scipy import stats

from pointpost.render.density import relative_density


@pytest.mark.parametrize(
    ("law", "window"),
    [
        (stats.norm(1e9, 1), (1e9 - 3, 1e9 + 3)),
        (stats.beta(9, 3), (0, 1.2)),
        (stats.uniform(0, 1), (-0.21, 1.2)),
        (stats.halfcauchy(0, 5), (-1, 20)),
        (stats.halfnorm(0, 1000), (1e-4, 0.01)),
    ],
)
def test_the_estimate_follows_the_density(law, window):
    grid = np.linspace(*window, 50)
    estimate = relative_density(law.rvs(4000, random_state=1), grid)
    np.testing.assert_allclose(estimate, law.pdf(grid) / law.pdf(grid).max(), atol=0.15)


def test_distant_modes_stay_apart():
    draws = np.random.default_rng(1).normal([-50, 50], 1, (2000, 2)).ravel()
    left, between, right = relative_density(draws, np.array([-50.0, -45, 50]))
    assert min(left, right) > 0.9
    assert between < 0.01


@pytest.mark.parametrize("draws", [np.ones(100), np.full(100, np.nan), np.arange(3.0)])
def test_draws_with_no_density_give_no_curve(draws):
    assert np.isnan(relative_density(draws, np.linspace(0, 2, 5))).all()
