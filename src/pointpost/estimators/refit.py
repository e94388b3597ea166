"""One point estimator, fitted to one simulated data set after another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import sha256

import numpy as np

from pointpost.estimators.design import Terrain
from pointpost.estimators.labels import Symmetry, find_symmetry
from pointpost.estimators.maximise import estimate
from pointpost.estimators.point import Peak, PointEstimate
from pointpost.estimators.surface import Surface
from pointpost.model.density import Density
from pointpost.model.replica import Replica
from pointpost.model.start import finite_start
from pointpost.model.variables import Values
from pointpost.numerics.climb import FAR_BELOW, Climb, End
from pointpost.numerics.climb_many import climb_many, values_and_errors
from pointpost.numerics.maximum import Maximum
from pointpost.numerics.objective import Array
from pointpost.numerics.status import Status

# Past this many parameters Python's share of a fit is small, and climbing together gains little.
MOST_TOGETHER = 50

_MOST_REMEMBERED = 256


@dataclass(frozen=True)
class Dataset:
    """Simulated observations, and the truth as a point to start from."""

    observed: Values
    start: Array

    @cached_property
    def key(self) -> bytes:
        return sha256(b"".join(a.tobytes() for a in [*self.observed.values(), self.start])).digest()


@dataclass(frozen=True)
class Batch:
    """Data sets that both estimators climb together."""

    density: Density
    datasets: Sequence[Dataset]

    @cached_property
    def stacks(self) -> dict[int, np.ndarray]:
        return self.density.stacked([[*dataset.observed.values()] for dataset in self.datasets])


@dataclass(frozen=True)
class Plain:
    """A strict, smooth maximum, with the value and the standard error of each entry."""

    top: Climb
    estimate: Array
    se: Array


class Full:
    """An estimate with all that `estimate` gives. Its profile limits are found once."""

    def __init__(self, found: PointEstimate) -> None:
        self.found, self.profile_limits = found, cache(found.profile_limits)


class Refit:
    """`prior` is 0 for the MLE and 1 for the MAP."""

    def __init__(self, replica: Replica, prior: float, terrain: Terrain) -> None:
        self._replica, self._prior, self._terrain = replica, prior, terrain
        self._remembered: dict[bytes, Full] = {}

    def together(self, batch: Batch) -> list[Plain | None]:
        """None for each data set that needs `alone`."""
        replica, datasets = self._replica, batch.datasets
        if self._terrain.axes is None or not datasets:
            return [None] * len(datasets)
        logarithmic = replica.variables.logarithmic
        tops = climb_many(
            replica.density(self._prior).across(batch.stacks),
            np.array([dataset.start for dataset in datasets]),
            self._terrain.axes,
            logarithmic,
        )
        estimates, errors = values_and_errors(
            lambda points: replica.entries(replica.variables.natural(points)),
            tops.points,
            tops.axes,
            logarithmic,
        )
        plain = tops.regular & np.isfinite(estimates + errors).all(axis=1)
        ends = zip(tops.points, tops.values, tops.gradients, tops.axes, strict=True)
        return [
            Plain(Climb(*end, End.REGULAR), estimates[row], errors[row]) if plain[row] else None
            for row, end in enumerate(ends)
        ]

    def alone(self, dataset: Dataset, plain: Plain | None) -> Full:
        """It holds until the replica takes other data."""
        replica, terrain = self._replica, self._terrain
        if plain is not None:
            replica.load(dataset.observed, dataset.start)
            return Full(self._at(plain.top))
        # Small discrete data sets recur, and the extreme ones are the dearest to fit. They get a
        # full search, which needs no start at the truth, so one fit serves whatever the truth.
        arrays = dataset.observed.values()
        recurs = terrain.axes is not None and all(a.dtype.kind != "f" for a in arrays)
        recurs &= sum(array.size for array in arrays) <= 1000
        starts = [replica.home, dataset.start] if recurs else [dataset.start]
        dataset = Dataset(dataset.observed, _finite_start(replica, dataset.observed, starts))
        replica.load(dataset.observed, dataset.start)
        if dataset.key in self._remembered:
            return self._remembered[dataset.key]
        doubtful = terrain.rugged or terrain.axes is not None
        full = Full(self._aligned(estimate(replica, self._prior, search=doubtful), dataset))
        if recurs and len(self._remembered) < _MOST_REMEMBERED:
            self._remembered[dataset.key] = full
        return full

    def _at(self, top: Climb) -> PointEstimate:
        peak = Peak(Surface(self._replica, self._prior), Maximum(top, Status.OK))
        return PointEstimate(self._replica, [peak])

    def _aligned(self, found: PointEstimate, dataset: Dataset) -> PointEstimate:
        """The same maximum, with a mixture's components in the order of the truth's."""
        if self._terrain.symmetry is None or not found.found:
            return found
        replica = self._replica
        symmetry = Symmetry(replica, *self._terrain.symmetry)
        point = symmetry.align(np.array([found.full_point, dataset.start]), dataset.start)[0]
        if np.array_equal(point, found.full_point) or not np.isfinite(point).all():
            return found
        replica.load(dataset.observed, point)
        return estimate(replica, self._prior, search=False)


def _finite_start(replica: Replica, observed: Values, starts: Sequence[Array]) -> Array:
    """The data have a density at the truth, but may have none at a start drawn back from it."""
    density = replica.density(1.0, observed=observed)
    for start in starts:
        if np.isfinite(density(start[None])[0][0]):
            return start
    found = finite_start(density, replica.variables, starts[-1], set())
    return starts[-1] if found is None else found


def survey(replica: Replica, prior: float, datasets: Sequence[Dataset]) -> Terrain:
    """Search a few data sets fully, to learn what the rest will need."""
    axes, symmetry, rugged, hard, evaluation = None, None, False, 0, 0.0
    for count, dataset in enumerate(datasets):
        if rugged or (count >= 2 and evaluation > 5e-5):
            break
        replica.load(dataset.observed, _finite_start(replica, dataset.observed, [dataset.start]))
        found = estimate(replica, prior)
        if found.peaks:
            evaluation = found.peaks[0].surface.land.cost
        hard += not found.is_interior
        if not found.found:
            continue
        surface, maximum = found.peaks[0].surface, found.peaks[0].maximum
        symmetry = symmetry or find_symmetry(replica, surface.density, found)
        rugged |= bool(maximum.twins) and symmetry is None
        rugged |= any(rival.value > found.value - FAR_BELOW for rival in maximum.rivals)
        if maximum.rivals and not rugged:
            rugged = not estimate(replica, prior, search=False).value > found.value - 1e-3
        if axes is None and found.is_interior and surface.free.all():
            axes = maximum.top.axes
    size = int(replica.variables.size)
    if rugged or symmetry is not None or size > MOST_TOGETHER:
        axes = None
    climbs = 3e-3 * (axes is None) + size * (20 * evaluation + 2e-8 * len(replica.is_fitted))
    searches = 0.5 if rugged else 0.1 * hard / max(len(datasets), 1)
    fields = symmetry and (symmetry.count, symmetry.axes, symmetry.indicators)
    return Terrain(axes, rugged, fields or None, climbs + searches)
