"""A kernel that is not the model is caught, and the reference then gives the answer."""

from unittest.mock import patch

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import pointpost as pp
from pointpost.density.native import cache, kernel
from pointpost.density.native.evaluation import KernelDensity
from pointpost.density.target import Target

Y = np.random.default_rng(0).normal(3, 2, 30)


def gaussian():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 10), pm.HalfNormal("sigma", 10), observed=Y)
    return model


def codes(result):
    return [finding.code for finding in result.findings]


def spoilt(change):
    """Every kernel's values and gradients go through `change`, with the points."""
    run = KernelDensity._run
    return patch.object(KernelDensity, "_run", lambda *given: change(given[2], *run(*given)))


def bump(points, values, gradients):
    """Nothing at the start, where mu is 0, but another maximum."""
    excess = np.maximum(points[:, 0] - 1, 0)
    return values + excess**2, gradients + np.outer(2 * excess, [1, 0])


FAULTS = {
    "value": lambda points, values, gradients: (values + 1e-3, gradients),
    "gradient": lambda points, values, gradients: (values, gradients * [1, 1.01]),
    "not a number": lambda points, values, gradients: (values * np.nan, gradients),
    "only at the answer": bump,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_kernel_is_replaced(fault):
    with spoilt(FAULTS[fault]):
        fit = pp.fit_mle(gaussian())
    assert fit.summary().estimate.tolist() == pytest.approx([Y.mean(), Y.std()])
    assert codes(fit) == ["slow_density"]


def test_a_right_kernel_is_kept():
    assert not codes(pp.fit_mle(gaussian()))


def test_every_call_works_where_nothing_compiles():
    with patch.object(kernel, "native_function", side_effect=TypeError):
        problem = pp.Problem(pp.models.coin())
        results = [
            pp.compare(problem, draws=500, chains=2, random_seed=1),
            pp.study(problem, replicates=5, estimators=["mle"], cores=1, random_seed=1),
            pp.cross_validate(problem, folds=2, draws=100, chains=2, random_seed=1),
        ]
    assert all("slow_density" in codes(result) for result in results)
    row = results[0].summary().loc["theta"]
    assert (row["mle"], row["map"]) == pytest.approx((2 / 3, 3 / 4))
    assert row["mean"] == pytest.approx(stats.beta(13, 5).mean(), abs=4 * row.mcse_mean)


def test_an_index_that_a_variable_moves_out_of_range_rejects_the_point():
    with pm.Model() as model:
        level = pt.as_tensor([1.0, 2.0, 4.0])[pt.floor(pm.HalfNormal("x", 2)).astype(int)]
        pm.Normal("y", level, 1, observed=Y)
    density = Target(pp.Problem(model)).density
    values, _ = density(np.log([[2.5], [3.5], [1e6]]))
    assert isinstance(density, KernelDensity)
    assert values[0] == pytest.approx(stats.norm.logpdf(Y, 4).sum()) and np.isnan(values[1:]).all()


def test_the_cache_key_covers_source_outside_the_compiler(tmp_path):
    def version():
        return cache._code_version.__wrapped__()

    for name in cache._EMBEDDED:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("before")
    with patch.object(cache, "_PACKAGE", tmp_path):
        before = version()
        (tmp_path / "numerics/reparameterise/recentring.py").write_text("after")
        assert version() != before


def test_a_cache_that_cannot_be_written_is_done_without():
    source, signature = "def kernel(x): return 2 * x", "int64(int64)"
    recipe = str(np.random.default_rng().integers(2**62))
    with patch("numba.core.caching.IndexDataCacheFile.save", side_effect=PermissionError):
        assert cache.native_function(source, signature, recipe, {}).ctypes(4) == 8


def test_a_problem_cannot_be_changed():
    with pytest.raises(AttributeError, match="immutable"):
        pp.Problem(gaussian()).roles = {}
