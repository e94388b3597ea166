"""Intervals and diagnostics of draws, by ArviZ's array functions."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from arviz_stats.base import array_stats

from pointpost.numerics.objective import Array
from pointpost.numerics.ranks import normal_scores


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
    ess, r_hat = bulk_mixing(draws)
    return {
        "mcse_mean": monte_carlo_error(draws, "mean"),
        "ess_bulk": ess,
        "ess_tail": _by_entry(partial(array_stats.ess, method="tail", prob=(0.05, 0.95)), draws),
        "r_hat": np.maximum(r_hat, _by_entry(_folded_r_hat, draws))
        if len(draws) > 1
        else r_hat * np.nan,
    }


def bulk_mixing(draws: Array) -> Array:
    """Bulk ESS and bulk R-hat. ArviZ would rank the draws once for each."""

    def both(entries: Array) -> Array:
        scores = _scores(_split(entries))
        whole = scores.reshape(len(scores), len(draws), -1)
        return np.array(
            [array_stats.ess(whole, method="mean"), array_stats.rhat(scores, method="identity")]
        )

    return _by_entry(both, draws, (2,))


def _folded_r_hat(entries: Array) -> Array:
    halves = _split(entries)
    folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
    return array_stats.rhat(_scores(folded), method="identity")


def _split(entries: Array) -> Array:
    half = entries.shape[2] // 2
    halves = np.concatenate([entries[..., :half], entries[..., -half:]], axis=2)
    return halves.reshape(len(entries), -1, half)


def _scores(entries: Array) -> Array:
    return normal_scores(entries.reshape(len(entries), -1)).reshape(entries.shape)


def monte_carlo_error(draws: Array, method: str, prob: float | None = None) -> Array:
    errors = _by_entry(partial(array_stats.mcse, method=method, prob=prob), draws)
    return errors * _units(draws)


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


@np.errstate(all="ignore")
def _units(draws: Array) -> Array:
    """What to divide each entry by, since ArviZ takes a spread below 1e-15 for none.

    NaN for an entry that is constant, or not finite.
    """
    spread = np.ptp(draws, axis=(0, 1))
    varying = np.isfinite(spread) & (spread > 1e-14 * np.abs(draws[0, 0]))
    return np.where(varying, np.where(spread < 1e-6, spread, 1.0), np.nan)


def _by_entry(
    function: Callable[[Array], Array], draws: Array, leading: tuple[int, ...] = ()
) -> Array:
    """`function` takes the entries that vary, as (entry, chain, draw). The rest get NaN."""
    result, units = np.full((*leading, draws.shape[-1]), np.nan), _units(draws)
    varying = np.flatnonzero(np.isfinite(units))
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        for start in range(0, len(varying), 500):
            part = varying[start : start + 500]
            scaled = np.moveaxis(draws[..., part] / units[part], -1, 0)
            result[..., part] = function(np.ascontiguousarray(scaled))
    return result
