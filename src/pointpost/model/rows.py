"""How a likelihood splits into observations, so that some can be switched off."""

from math import prod
from typing import Literal

import numpy as np

from pointpost.errors import PointpostError
from pointpost.model.imputed import imputed_places, scores_missing_values
from pointpost.model.problem import Problem
from pointpost.numerics.objective import Array

type Unit = Literal["row", "entry"]

_WHOLE = "pp.compare, pp.prior_path and pp.predict take such a model as it is."


class Rows:
    """An observation is a position along the first axis, or with `unit="entry"` a single term.

    Variables of one length share their observations, as columns of a table do. Those of other
    lengths follow on. A row whose values are all missing is no observation.

    `of_term` is each term's observation, or -1. `present` marks the rows that are observations.
    `order` is the data's own, with variables of different lengths advancing in proportion.
    """

    def __init__(self, problem: Problem, unit: Unit = "row") -> None:
        if unit not in ("row", "entry"):
            raise PointpostError(f'unit must be "row" or "entry", not {unit!r}.')
        problem.require_likelihood()
        self._problem = problem
        slots = np.full(max(where.stop for where in problem.terms.values()), -1)
        starts: dict[int, int] = {}
        for name in problem.names("observed", "likelihood"):
            places, length = _places(problem, name, unit)
            slots[problem.terms[name]] = starts.setdefault(length, sum(starts)) + places
        self.present = np.bincount(slots[slots >= 0], minlength=sum(starts)) > 0
        self.of_term = np.where(slots >= 0, self.present.cumsum()[slots] - 1, -1)
        self.count = int(self.present.sum())
        progress = np.concatenate([np.arange(length) / length for length in starts])
        self.order = np.argsort(progress[self.present], kind="stable")
        if self.count < 2:
            hint = 'If its first axis is not the observations, pass unit="entry". '
            raise PointpostError(
                "The likelihood is that of a single observation, so it cannot be split. "
                f"{hint if (slots >= 0).sum() > 1 else ''}{_WHOLE}"
            )

    def weights(self, used: np.ndarray) -> Array:
        """The density's weights, given whether each observation is used."""
        return np.append(used, True)[self.of_term].astype(float)

    def refuse_leaks(self, used: np.ndarray) -> None:
        """Refuse a split in which the terms that stay read the values that were left out."""
        problem, weights = self._problem, self.weights(used)
        point = problem.variables.nudged(problem.start)[None]
        plain = problem.density().terms(point)[0]
        for name, data in problem.observed.items():
            shape = problem.term_shapes[name]
            out = (weights[problem.terms[name]] == 0).reshape(shape)
            if not out.any() or shape != data.shape[: len(shape)]:
                continue
            # Other rows' values are sure to lie in the support, where invented ones may not.
            rows = data.reshape(out.size, -1)
            other = np.where(out.reshape(-1, 1), np.roll(rows, 1, 0), rows)
            other = np.where(out.reshape(-1, 1) & (other == rows), rows[::-1], other)
            moved = problem.density(observed={name: other.reshape(data.shape)}).terms(point)[0]
            kept = (weights > 0) & np.isfinite(plain + moved)
            if not np.allclose(plain[kept], moved[kept], rtol=1e-10, atol=1e-12):
                raise PointpostError(
                    f"The density of some observations depends on other values of {name!r}, as in "
                    "a time series, so those cannot be left out here: they would still be used. "
                    f"A learning curve in the data's own order can split a series. {_WHOLE}"
                )


def _places(problem: Problem, name: str, unit: Unit) -> tuple[np.ndarray, int]:
    """The observation that each of a variable's terms belongs to, and how many there are."""
    shape = problem.term_shapes[name]
    data = problem.observed.get(name)
    if data is not None and scores_missing_values(problem, name):
        raise PointpostError(
            f"Some rows of the multivariate {name!r} are partly missing, so their density cannot "
            f"be switched off. Drop those rows. {_WHOLE}"
        )
    if data is None and prod(shape) == 1:
        raise PointpostError(
            f"The likelihood Potential {name!r} is one number, so it does not split into "
            f"observations. Give it an entry for each observation, with no sum. {_WHOLE}"
        )
    if data is not None and (shape != data.shape[: len(shape)] or prod(shape) == 1 < data.size):
        raise PointpostError(
            f"The {data.size:,} values of {name!r} have one joint density, as in a multivariate "
            "normal or a time series, so the likelihood does not split into observations. Write "
            f"each value given the earlier ones, or given latent variables. {_WHOLE}"
        )
    positions = np.arange(prod(shape))
    if data is not None and (seen := imputed_places(problem, name)) is not None:
        core = data.ndim - len(shape)
        seen = seen.any(axis=tuple(range(seen.ndim - core, seen.ndim)))
        shape, positions = seen.shape, np.flatnonzero(seen)
    width = prod(shape[1:]) if unit == "row" else 1
    return positions // max(width, 1), prod(shape) // max(width, 1)
