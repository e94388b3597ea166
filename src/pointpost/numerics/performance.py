"""How well an estimator did over replicates, with Monte Carlo errors.

The measures and their errors are those of Morris, White and Crowther (2019), Stat. Med. 38,
2074-2102. Replicates lie along the first axis.
"""

import numpy as np
from scipy.special import chdtrc

from pointpost.numerics.objective import Array


@np.errstate(all="ignore")
def mean_and_error(values: Array, used: np.ndarray) -> tuple[Array, Array]:
    """The mean of the values that are used, and its standard error."""
    count = used.sum(axis=0)
    mean = np.where(used, values, 0).sum(axis=0) / count
    squares = np.where(used, (values - mean) ** 2, 0).sum(axis=0)
    return mean, np.sqrt(squares / (count - 1) / count)


@np.errstate(all="ignore")
def root_mean_square(errors: Array, used: np.ndarray) -> tuple[Array, Array]:
    mean, error = mean_and_error(errors**2, used)
    return np.sqrt(mean), np.where(error == 0, 0, error / (2 * np.sqrt(mean)))


@np.errstate(all="ignore")
def performance(
    truth: Array, estimate: Array, lower: Array, upper: Array, used: np.ndarray
) -> dict[str, Array]:
    """bias, rmse, coverage and width, each with its `_mcse`, and `n_intervals`."""
    spanned = used & ~np.isnan(lower) & ~np.isnan(upper)
    count = spanned.sum(axis=0)
    coverage = (covers(truth, lower, upper) & spanned).sum(axis=0) / count
    measures = {
        "bias": mean_and_error(estimate - truth, used),
        "rmse": root_mean_square(estimate - truth, used),
        "coverage": (coverage, np.sqrt(coverage * (1 - coverage) / count)),
        "width": mean_and_error(upper - lower, spanned),
    }
    return {
        name + suffix: values
        for name, pair in measures.items()
        for suffix, values in zip(("", "_mcse"), pair, strict=True)
    } | {"n_intervals": count}


def covers(truth: Array, lower: Array, upper: Array) -> np.ndarray:
    slack = 1e-12 * np.abs(truth)
    return (lower <= truth + slack) & (truth - slack <= upper)


def ranks(truth: Array, draws: Array, most: int, rng: np.random.Generator) -> np.ndarray:
    """How many of `most` evenly spaced draws fall below the truth (Talts et al. 2018).

    Spacing removes the autocorrelation. Ties, which discrete variables have, are broken at random.
    """
    spaced = draws[np.linspace(0, len(draws) - 1, most).round().astype(int)]
    tied = np.isclose(spaced, truth, rtol=1e-12, atol=0)
    return ((spaced < truth) & ~tied).sum(axis=0) + rng.integers(tied.sum(axis=0) + 1)


def rank_histogram(found: np.ndarray, most: int) -> tuple[np.ndarray, Array]:
    """Counts of ranks from 0 to `most` in up to 20 bins, and each bin's share of uniform ones."""
    bins = int(np.clip(len(found) // 10, 2, min(20, most + 1)))
    bin_of = np.arange(most + 1) * bins // (most + 1)
    return np.bincount(bin_of[found], minlength=bins), np.bincount(bin_of) / (most + 1)


def uniformity(found: np.ndarray, most: int) -> float:
    """The p-value of Pearson's test that ranks are uniform. NaN for too few to test."""
    if len(found) < 10:
        return np.nan
    counts, shares = rank_histogram(found, most)
    expected = shares * len(found)
    return float(chdtrc(len(counts) - 1, np.sum((counts - expected) ** 2 / expected)))
