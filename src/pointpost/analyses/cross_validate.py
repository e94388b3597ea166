"""Which of the three answers best predicts data that it has not seen."""

from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pointpost.analyses.call import Call, SamplingOptions
from pointpost.analyses.refits import MOST_POINTS, Refits
from pointpost.errors import PointpostError
from pointpost.estimators.held_out import HeldOut
from pointpost.estimators.point import plug_in
from pointpost.model.observations import Observations, Unit
from pointpost.numerics.objective import Array
from pointpost.numerics.status import Status
from pointpost.render.numbers import counted
from pointpost.results.cross_validation import CrossValidation
from pointpost.results.findings import Finding, name_list
from pointpost.results.words import ESTIMATORS, NAMES, STATUS_WORDS

# A score that rests on fewer draws than this, in effect, is noisy and tends to be too low.
_FEWEST_EFFECTIVE = 10


def cross_validate(
    model: Any = None,
    folds: int | ArrayLike = 10,
    *,
    groups: ArrayLike | None = None,
    shuffle: bool = True,
    unit: Unit = "row",
    **options: Unpack[SamplingOptions],
) -> CrossValidation:
    """Refit without each fold, and score the MLE, the MAP and the posterior on it.

    Parameters
    ----------
    model
        As in `compare`.
    folds
        A count, or each observation's fold.
    groups
        A label for each observation. Those with the same one are left out together.
    shuffle
        Make the folds at random, and not from runs of rows.
    unit
        An observation is a "row" of the observed data, or a single "entry".
    **options
        As in `compare`.

    Examples
    --------
    >>> pp.cross_validate(pp.models.polynomial(degree=3), folds=5, random_seed=1).differences()
    """
    call = Call.of(model, options)
    problem = call.problem
    rows = Observations(problem, unit)
    rng = np.random.default_rng([call.seed, 5])
    fold_of, clusters = _assign(rows, folds, groups, rng if shuffle else None)
    count = int(fold_of.max()) + 1

    refits = Refits(call, "In fold {}")
    for fold in {0, count // 2}:
        refits.refuse_leaks(rows.weights(fold_of != fold))
    logs, variances = np.full((2, len(ESTIMATORS), rows.count), np.nan)
    squares, values = np.full((len(ESTIMATORS), count), np.nan), np.zeros(count)
    ess = np.full(count, np.nan)
    failures = np.full((len(ESTIMATORS), count), "", dtype=object)
    draws = call.sampling.draws * call.sampling.chains
    for fold in range(count):
        with call.working(f"Fitting without fold {fold + 1} of {count}"):
            held = fold_of == fold
            weights, scorer = rows.weights(~held), HeldOut(problem, rows, held, refits.fitted_point)
            refit = refits.at(str(fold + 1), weights)
            mle = refits.mle_at(weights, refit)
            for i, found in enumerate([mle, refit.mode, None]):
                limits = np.zeros(held.sum())
                if found is None:
                    if refit.posterior is None or refit.posterior.points is None:
                        failures[i, fold] = "improper"
                        continue
                    ess[fold] = np.fmin.reduce(
                        refits.check(str(fold + 1), refit.posterior)["ess_bulk"]
                    )
                    points = refit.posterior.points.reshape(draws, -1)
                else:
                    failures[i, fold] = plug_in.failure(found)
                    if not failures[i, fold] and not found.is_interior:
                        limits = plug_in.limits(found, scorer.log_densities).estimate
                        if np.isnan(limits).any():
                            failures[i, fold] = str(Status.UNIDENTIFIED)
                    if failures[i, fold]:
                        continue
                    points = plug_in.plug_in_points(found, draws, rng)
                scores, variances[i, held] = scorer.scores(points)
                logs[i, held] = np.where(np.isinf(limits), limits, scores)
                errors = scorer.errors(points, rng)
                squares[i, fold], values[fold] = errors @ errors, len(errors)

    how = {"folds": count, "grouped": groups is not None, "shuffle": bool(shuffle), "unit": unit}
    return CrossValidation.build(
        {"scores": logs, "variances": variances, "fold": fold_of + 1, "cluster": clusters}
        | {"squares": squares, "values": values, "ess": ess, "failures": failures.astype(str)},
        [*_failures(failures), *_doubts(logs, variances), *refits.findings()],
        call.provenance(**call.sampling_options(), **how),
    )


def _assign(
    rows: Observations, folds: Any, groups: ArrayLike | None, rng: np.random.Generator | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each observation's fold and group, counted from 0."""
    clusters = np.arange(rows.count) if groups is None else _codes(rows, groups, "groups")
    sizes = np.bincount(clusters)
    if np.ndim(folds):
        fold_of = _codes(rows, folds, "folds")
        _check_count(int(fold_of.max()) + 1, len(sizes), groups is not None)
        if len(np.unique([clusters, fold_of], axis=1).T) > len(sizes):
            raise PointpostError("folds splits a group. Give each group one fold, or give a count.")
        return fold_of, clusters
    _check_count(folds, len(sizes), groups is not None)
    order = np.arange(len(sizes)) if rng is None else rng.permutation(len(sizes))
    fold_of = np.empty(len(sizes), int)
    if groups is None:
        fold_of[rows.order[order]] = np.arange(len(sizes)) * folds // len(sizes)
        return fold_of, clusters
    # The largest group goes to the emptiest fold.
    filled = np.zeros(folds)
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[clusters], clusters


def _check_count(folds: object, units: int, grouped: bool) -> None:
    if not isinstance(folds, int | np.integer) or folds < 2:
        raise PointpostError(f"There must be a whole number of folds, from 2 up, not {folds!r}.")
    if folds > units:
        raise PointpostError(
            f"There are more folds ({folds:,}) than "
            f"{'groups' if grouped else 'observations'} ({units:,}). "
            + (f"Pass folds={units} to leave out one at a time." if units > 1 else "Give two.")
        )
    if folds > MOST_POINTS:
        raise PointpostError(f"There are {folds:,} folds, and the limit is {MOST_POINTS:,}.")


def _codes(rows: Observations, labels: Any, name: str) -> np.ndarray:
    values = np.asarray(labels)
    if values.ndim == 0 or values.size not in (rows.count, len(rows.present)):
        raise PointpostError(
            f"{name} needs a label for each of the {rows.count:,} observations, as a column of "
            f"the data has, and holds {values.size:,}."
        )
    values = values.ravel() if values.size == rows.count else values.ravel()[rows.present]
    if pd.isna(values).any():
        raise PointpostError(f"{name} has missing labels. Give every observation one.")
    return pd.factorize(values, sort=True)[0]


def _failures(failures: np.ndarray) -> Iterator[Finding]:
    for estimator, reasons in zip(ESTIMATORS, failures, strict=True):
        if len(failed := np.flatnonzero(reasons != "")):
            why = " or ".join(STATUS_WORDS.get(r, r) for r in dict.fromkeys(reasons[failed]))
            message = (
                f"There is no {NAMES[estimator]} to predict from in {len(failed)} of "
                f"{len(reasons)} folds ({name_list([str(fold + 1) for fold in failed], 10)}): "
                f"it is {why}. Its totals are missing, since the other folds alone would flatter "
                "it. differences() compares on the folds that remain."
            )
            if len(failed) == len(reasons):
                message = (
                    f"There is no {NAMES[estimator]} to predict from in any fold: it is {why}."
                )
            yield Finding(f"no_{estimator}", "warning", (), message)


def _doubts(logs: Array, variances: Array) -> Iterator[Finding]:
    for estimator, scores in zip(ESTIMATORS, logs, strict=True):
        if ruled_out := int(np.isneginf(scores).sum()):
            message = (
                f"The {NAMES[estimator]} gave probability 0 to "
                f"{counted(ruled_out, 'held-out observation')}, so its log score is -∞. An "
                "estimate on an edge rules out whatever it has not yet seen."
            )
            yield Finding("impossible_observation", "warning", (), message)
    if noisy := int((variances > 1 / _FEWEST_EFFECTIVE).any(axis=0).sum()):
        message = (
            f"For {counted(noisy, 'observation')} the score rests on fewer than "
            f"{_FEWEST_EFFECTIVE} draws in effect, so it is noisy and tends to be too low. "
            "Outliers and tight groups that were left out whole do that. Raise draws."
        )
        yield Finding("noisy_scores", "warning", (), message)
