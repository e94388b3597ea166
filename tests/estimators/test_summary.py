import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose

from pointpost.estimators.summary import diagnose


@pytest.mark.parametrize("length", [9, 200, 301])
def test_diagnostics_are_arviz_own_with_ties_and_in_any_units(length):
    draws = np.random.default_rng(length).normal(size=(3, length, 4)).cumsum(axis=1)
    draws[..., 1] = draws[..., 1].round()
    draws[..., 2] = draws[..., 2] > 0
    entries = np.moveaxis(draws, -1, 0)
    ours = diagnose(draws * [1, 1, 1, 2.0**-70])
    assert_allclose(ours["ess_bulk"], array_stats.ess(entries, method="bulk"), rtol=1e-9)
    assert_allclose(ours["r_hat"], array_stats.rhat(entries), rtol=1e-4)
    assert_allclose(ours["mcse_mean"], array_stats.mcse(entries) * [1, 1, 1, 2.0**-70], rtol=1e-9)
