"""The independent clusters of a likelihood, and their scores."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pointpost.errors import PointpostError
from pointpost.estimators.point.axes import slopes_along
from pointpost.estimators.point.estimate import PointEstimate
from pointpost.estimators.point.surface import Surface
from pointpost.model.observations import UNSPLIT_CALLS, Observations
from pointpost.model.problem import Problem
from pointpost.model.pymc_calls import constant_data
from pointpost.numerics.integrate.discrete import SummedOut
from pointpost.numerics.integrate.joint import Indices
from pointpost.numerics.integrate.marginal import Marginal
from pointpost.numerics.integrate.pieces import piece_of_term, piece_values
from pointpost.numerics.objective import Array
from pointpost.numerics.patterns import incidence

# In standard errors: long beside the noise of an integral, and still linear to five digits.
SCORE_STEP = 1e-2


@dataclass(frozen=True)
class Labels:
    """The cluster of each term, or -1 where it has none. `given` says that the user chose them."""

    of_term: Indices
    given: bool

    @classmethod
    def of(cls, problem: Problem, cluster: Any = None) -> Self:
        """All that can be checked before anything is compiled. By default each row is its own."""
        if problem.reml:
            raise PointpostError(
                "REML's integral ties every observation to the rest, so no cluster has a score of "
                'its own. Leave out reml, or interval="sandwich" and cluster.'
            )
        rows, entries = (_observations(problem, unit) for unit in ("row", "entry"))
        if cluster is None:
            few = rows.count <= _parameter_count(problem)
            labels = cls((entries if few else rows).of_term, given=False)
        else:
            labels = cls(_by_term(_codes(problem, cluster), rows, entries), given=True)
        _refuse_too_few(problem, len(np.unique(labels.of_term[labels.of_term >= 0])))
        return labels


class Clusters:
    """Observations that share a latent variable are in one cluster."""

    def __init__(self, surface: Surface, labels: Labels) -> None:
        pieces = np.arange(len(labels.of_term))
        for integral in _integrals(surface):
            pieces = piece_of_term(integral)[pieces]
        seen = labels.of_term >= 0
        own, size = labels.of_term[seen], pieces.max() + 1
        of_piece = np.full(size, -1)
        of_piece[pieces[seen]] = own
        if (split := of_piece[pieces[seen]] != own).any():
            if labels.given:
                raise PointpostError(
                    "cluster splits observations that share a latent variable, and so are not "
                    "independent. Give clusters that hold whole groups, or leave cluster out."
                )
            links = incidence(own[split], of_piece[pieces[seen]][split], (int(own.max()) + 1,) * 2)
            of_piece[pieces[seen]] = connected_components(links, directed=False)[1][own]
        (members,) = np.nonzero(of_piece >= 0)
        kinds, codes = np.unique(of_piece[members], return_inverse=True)
        self.count = len(kinds)
        self._sums = sparse.csr_array((np.ones(len(members)), (codes, members)), (self.count, size))
        _refuse_too_few(surface.problem, self.count, of_latents=not labels.given)

    def values(self, surface: Surface, points: Array) -> Array:
        """Each cluster's log-likelihood, up to a constant, at points of the surface."""
        full, integrals = surface.embed(points), _integrals(surface)
        pieces = (
            piece_values(integrals[-1], full[:, surface.outer])
            if integrals
            else surface.density.terms(full)
        )
        return (self._sums @ pieces.T).T

    def scores(self, found: PointEstimate, axes: Array) -> Array:
        """Each cluster's slope along each axis, at the maximum."""
        surface, width = found.surface, found.problem.term_count
        return slopes_along(found, axes, lambda at: self.values(surface, at), SCORE_STEP, width)


def _integrals(surface: Surface) -> list[Marginal | SummedOut]:
    """In the order in which they are taken."""
    integral = surface.integral
    return [] if integral is None else [i for i in (integral.indicators, integral.continuous) if i]


def _observations(problem: Problem, unit: Any) -> Observations:
    try:
        return Observations(problem, unit)
    except PointpostError as error:
        if unit == "row":
            return _observations(problem, "entry")
        reason = str(error).removesuffix(UNSPLIT_CALLS).strip()
        raise PointpostError(f"Robust errors need separate observations. {reason}") from None


def _codes(problem: Problem, cluster: Any) -> Indices:
    if isinstance(cluster, str):
        source = problem.bambi_model
        columns = constant_data(problem) if source is None else dict(source.data.items())
        if cluster not in columns:
            raise PointpostError(
                f"cluster={cluster!r} names no column of Bambi's data and no pm.Data. Choose from "
                f"{list(columns)[:20]}, or give a label for each observation."
            )
        cluster = columns[cluster]
    codes = pd.factorize(np.asarray(cluster, dtype=object).ravel())[0]
    if (codes < 0).any():
        raise PointpostError("cluster has missing labels. Give one for each observation.")
    return codes


def _by_term(codes: Indices, rows: Observations, entries: Observations) -> Indices:
    """Labels may be those of rows or of single values, with or without the missing ones."""
    for observations in (rows, entries):
        own = codes[observations.present] if len(codes) == len(observations.present) else codes
        if len(own) == observations.count:
            return np.append(own, -1)[observations.of_term]
    raise PointpostError(
        f"cluster has {len(codes):,} labels, and the model has {rows.count:,} observations. "
        "Give a label for each."
    )


def _parameter_count(problem: Problem) -> int:
    is_parameter = problem.variables.mask(problem.names("parameter").__contains__)
    return int(np.sum(is_parameter & ~problem.variables.discrete))


def _refuse_too_few(problem: Problem, count: int, of_latents: bool = False) -> None:
    """The scores sum to zero, so as many clusters as parameters are still too few."""
    if count <= (needed := _parameter_count(problem)):
        what = "independent blocks of latent variables" if of_latents else "clusters"
        raise PointpostError(
            f"Robust errors need more {what} than the {needed:,} parameters, and there "
            f"{'is' if count == 1 else 'are'} {count:,}. Use smaller clusters if they are "
            "independent, or the model's own errors."
        )
