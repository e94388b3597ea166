"""Intervals and diagnostics of draws, as ArviZ defines them."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from arviz_base import rcParams
from arviz_stats.base import array_stats

from pointpost.density import threads
from pointpost.numerics import mixing
from pointpost.numerics.objective import Array

# This many entries of the usual length stay in the processor's cache.
_BATCH = 32


def describe(draws: Array, ci_prob: float, ci_kind: str) -> dict[str, Array]:
    """mean, sd, median, ci_lower and ci_upper of draws laid out as (chain, draw, entry)."""
    names = "mean", "sd", "median", "ci_lower", "ci_upper"
    result, flat = np.empty((len(names), draws.shape[-1])), draws.reshape(-1, draws.shape[-1])

    @np.errstate(all="ignore")
    def work(first: int, end: int) -> None:
        for start in range(_BATCH * first, _BATCH * end, _BATCH):
            pooled = flat[:, start : start + _BATCH].T.copy()
            moments = pooled.mean(axis=1), pooled.std(axis=1, ddof=1)
            pooled.sort()
            limits = getattr(array_stats, ci_kind)(pooled, ci_prob, axis=-1).T
            result[:, start : start + _BATCH] = *moments, _median(pooled), *limits

    threads.share(work, -(-draws.shape[-1] // _BATCH), 1e-8 * _BATCH * len(flat))
    return dict(zip(names, result, strict=True))


def _median(ordered: Array) -> Array:
    """Of sorted rows. NumPy sorts with vector instructions, and partitions without."""
    middle = ordered[:, (ordered.shape[1] - 1) // 2] + ordered[:, ordered.shape[1] // 2]
    return np.where(np.isnan(ordered[:, -1]), np.nan, middle / 2)


def diagnose(draws: Array) -> dict[str, Array]:
    """mcse_mean, ess_bulk, ess_tail and r_hat."""

    def together(entries: Array) -> Array:
        ess, r_hat = _bulk_mixing(entries)
        r_hat = np.fmax(r_hat, _folded_r_hat(entries)) if len(draws) > 1 else r_hat * np.nan
        mcse = entries.std(axis=(1, 2), ddof=1) / np.sqrt(mixing.effective_size(_split(entries)))
        return np.array([mcse, ess, _tail_ess(entries), r_hat])

    (mcse, bulk, tail, r_hat), units = _by_entry(together, draws, (4,))
    return {"mcse_mean": mcse * units, "ess_bulk": bulk, "ess_tail": tail, "r_hat": r_hat}


def bulk_mixing(draws: Array) -> Array:
    """Bulk ESS and bulk R-hat."""
    return _by_entry(_bulk_mixing, draws, (2,))[0]


def _bulk_mixing(entries: Array) -> Array:
    scores = _scores(_split(entries))
    return np.array([mixing.effective_size(scores), mixing.r_hat(scores)])


def _tail_ess(entries: Array) -> Array:
    """At the quantiles that `az.summary` uses, which follow ArviZ's own setting."""
    prob, halves = rcParams["stats.ci_prob"], _split(entries)
    limits = np.quantile(_ordered(entries), [1 - prob, prob], axis=1)[..., None, None]
    return np.minimum(*(mixing.effective_size(1.0 * (halves <= limit)) for limit in limits))


def _folded_r_hat(entries: Array) -> Array:
    halves = _split(entries)
    folded = np.abs(halves - _median(_ordered(halves))[:, None, None])
    return mixing.r_hat(_scores(folded))


def _ordered(entries: Array) -> Array:
    return np.sort(entries.reshape(len(entries), -1))


def _split(entries: Array) -> Array:
    half = entries.shape[2] // 2
    halves = np.concatenate([entries[..., :half], entries[..., -half:]], axis=2)
    return halves.reshape(len(entries), -1, half)


def _scores(entries: Array) -> Array:
    return mixing.normal_scores(entries.reshape(len(entries), -1)).reshape(entries.shape)


def monte_carlo_error(draws: Array, method: str, prob: float | None = None) -> Array:
    errors, units = _by_entry(partial(array_stats.mcse, method=method, prob=prob), draws)
    return errors * units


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

    It is a power of two, which rounds nothing, or NaN for an entry that is constant or not finite.
    """
    spread = np.ptp(draws, axis=(0, 1))
    varying = np.isfinite(spread) & (spread > 1e-14 * np.abs(draws[0, 0]))
    return np.where(varying, np.ldexp(1.0, np.frexp(spread)[1]), np.nan)


def _by_entry(
    function: Callable[[Array], Array], draws: Array, leading: tuple[int, ...] = ()
) -> tuple[Array, Array]:
    """What `function` makes of each entry in its own unit, and those units.

    It takes the entries that vary, as (entry, chain, draw). The rest get NaN.
    """
    result, units = np.full((*leading, draws.shape[-1]), np.nan), _units(draws)
    varying = np.flatnonzero(np.isfinite(units))
    batches = [varying[start : start + _BATCH] for start in range(0, len(varying), _BATCH)]

    @np.errstate(all="ignore")
    def work(first: int, end: int) -> None:
        for part in batches[first:end]:
            scaled = np.moveaxis(draws[..., part] / units[part], -1, 0)
            result[..., part] = function(np.ascontiguousarray(scaled))

    with warnings.catch_warnings(action="ignore"):
        threads.share(work, len(batches), 1e-8 * _BATCH * draws[..., 0].size)
    return result, units
