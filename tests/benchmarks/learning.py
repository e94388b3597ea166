"""A point of a curve or a path, or a fold, against a refit with the plain PyMC script.

Run with `small` or `large` to time one size alone.
"""

import logging
import sys
import time
import tracemalloc
import warnings

import arviz as az
import numpy as np
import pymc as pm

import pointpost as pp

PREDICTORS = 3
OPTIONS = {"random_seed": 1, "progressbar": False}
# Rows, points on a curve or a path, folds, and the speed-up to reach.
SIZES = {"small": (200, 20, 10, 20), "large": (50_000, 20, 10, 3)}


def regression(rows, flat=False):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, PREDICTORS))
    y = 1 + x @ np.linspace(-1, 1, PREDICTORS) + rng.normal(size=rows)
    with pm.Model() as model:
        a = pm.Flat("a") if flat else pm.Normal("a", 0, 5)
        b = pm.Flat("b", shape=PREDICTORS) if flat else pm.Normal("b", 0, 5, shape=PREDICTORS)
        sigma = pm.HalfFlat("sigma") if flat else pm.HalfNormal("sigma", 2)
        pm.Normal("y", a + x @ b, sigma, observed=y)
    return model


def plain_refit(rows, with_mle=True):
    """The least bulk ESS. A point of a path needs no MLE."""
    for flat in (True, False)[not with_mle :]:
        pm.find_MAP(
            model=regression(rows, flat), return_inferencedata=True, jitter=False, **OPTIONS
        )
    idata = pm.sample(model=regression(rows), chains=4, nuts_sampler="nutpie", **OPTIONS)
    return az.summary(idata, round_to="none")["ess_bulk"].min()


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def compare_speed(rows, points, folds, target):
    problem = pp.Problem(regression(rows))
    pp.learning_curve(problem, [rows], draws=10, tune=10, **OPTIONS)
    # This fills the compile cache, as an earlier refit would have.
    plain_refit(min(rows, 200))
    sizes = np.unique(np.geomspace(rows / 10, rows, points).round().astype(int))
    # The plain script gets cheaper on fewer rows, so it is timed along the curve.
    along = [timed(lambda n=n: plain_refit(n)) for n in sizes[points // 6 :: points // 3 + 1]]
    work = {
        "learning curve": (
            lambda: pp.learning_curve(problem, sizes, **OPTIONS),
            points,
            np.mean(along, axis=0),
        ),
        "prior path": (
            lambda: pp.prior_path(problem, np.geomspace(1e-3, 1, points), **OPTIONS),
            points,
            timed(lambda: plain_refit(rows, with_mle=False)),
        ),
        "cross-validation": (
            lambda: pp.cross_validate(problem, folds, **OPTIONS),
            folds,
            timed(lambda: plain_refit(rows - rows // folds)),
        ),
    }
    passed = True
    for name, (run, count, (plain, plain_ess)) in work.items():
        seconds, result = timed(run)
        each, ess = seconds / count, result.least_ess().mean()
        print(
            f"| {name} | {rows:,} | {count} | {each:.3f} s | {plain:.1f} s | {plain / each:.1f}× "
            f"| {target}× | {ess:,.0f} | {plain_ess:,.0f} |",
            flush=True,
        )
        passed &= plain / each >= target and ess >= plain_ess
    return passed


def compare_memory():
    problem, peaks = pp.Problem(regression(200)), {}
    pp.learning_curve(problem, [20, 200], **OPTIONS)
    for points in (5, 40):
        tracemalloc.start()
        pp.learning_curve(problem, np.arange(201 - points, 201), **OPTIONS)
        peaks[points] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    print("\n| points on a curve | peak of Python's and NumPy's memory |\n| ---: | ---: |")
    for points, peak in peaks.items():
        print(f"| {points} | {peak:.1f} MB |")
    return peaks[40] < 1.5 * peaks[5]


def main():
    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    print("| work | rows | points | each | plain refit | faster | target | least ESS | plain ESS |")
    print("| --- |" + " ---: |" * 8)
    passed = [compare_speed(*SIZES[size]) for size in sys.argv[1:] or SIZES]
    return 0 if all([*passed, compare_memory()]) else 1


if __name__ == "__main__":
    sys.exit(main())
