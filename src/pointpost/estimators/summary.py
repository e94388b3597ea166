"""Intervals and diagnostics of draws, by ArviZ's array functions."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

from pointpost.numerics.objective import Array


def describe(draws: Array, ci_prob: float, ci_kind: str) -> dict[str, Array]:
    """mean, sd, median, ci_lower and ci_upper of draws laid out as (chain, draw, entry)."""
    pooled = np.ascontiguousarray(draws.reshape(-1, draws.shape[-1]).T)
    with np.errstate(all="ignore"):
        lower, upper = getattr(array_stats, ci_kind)(pooled, ci_prob, axis=-1).T
        return {
            "mean": pooled.mean(axis=1),
            "sd": pooled.std(axis=1, ddof=1),
            "median": np.median(pooled, axis=1),
            "ci_lower": lower,
            "ci_upper": upper,
        }


def diagnose(draws: Array) -> dict[str, Array]:
    """mcse_mean, ess_bulk, ess_tail and r_hat."""
    return {
        "mcse_mean": monte_carlo_error(draws, "mean"),
        "ess_bulk": _by_entry(array_stats.ess, draws, method="bulk"),
        "ess_tail": _by_entry(array_stats.ess, draws, method="tail", prob=(0.05, 0.95)),
        "r_hat": _by_entry(array_stats.rhat, draws),
    }


def monte_carlo_error(draws: Array, method: str, prob: float | None = None) -> Array:
    return _by_entry(array_stats.mcse, draws, method=method, prob=prob)


def limit_errors(draws: Array, ci_prob: float, ci_kind: str) -> Array:
    """The Monte Carlo errors of an interval's two limits."""
    if ci_kind == "eti" or draws[..., 0].size < 200:
        return np.array(
            [monte_carlo_error(draws, "quantile", 0.5 + s * ci_prob / 2) for s in (-1, 1)]
        )
    # An HDI's limits converge only as the cube root of the draws, so batches are scaled by that.
    pooled = draws.reshape(-1, draws.shape[-1]).T
    batches = pooled[:, : pooled.shape[1] // 20 * 20].reshape(len(pooled), 20, -1)
    return array_stats.hdi(batches, ci_prob, axis=-1).std(axis=1, ddof=1).T * 20 ** (-1 / 3)


def _by_entry(function: Callable[..., Array], draws: Array, **options: Any) -> Array:
    """NaN for an entry that is constant, or not finite."""
    result = np.full(draws.shape[-1], np.nan)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        spread = np.ptp(draws, axis=(0, 1))
        varying = np.flatnonzero(np.isfinite(spread) & (spread > 1e-14 * np.abs(draws[0, 0])))
        for part in np.array_split(varying, 1 + len(varying) // 500):
            if len(part) and (len(draws) > 1 or function != array_stats.rhat):
                # ArviZ takes a spread below 1e-15 for none, whatever the units.
                unit = np.where(spread[part] < 1e-6, spread[part], 1.0)
                scaled = np.ascontiguousarray(np.moveaxis(draws[..., part] / unit, -1, 0))
                result[part] = function(scaled, **options) * (
                    unit if function == array_stats.mcse else 1
                )
    return result
