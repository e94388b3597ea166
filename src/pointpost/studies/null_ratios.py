"""A parametric bootstrap of the likelihood ratio: simulate from the null, and fit both models."""

from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from pointpost.density.start import default_start
from pointpost.density.target import Target
from pointpost.estimators.point.estimate import PointEstimate
from pointpost.model.forward.simulate import Simulator
from pointpost.model.problem import Problem
from pointpost.model.variables import Values
from pointpost.numerics.objective import Array
from pointpost.results.study.records import Records
from pointpost.studies.batch_fits import Batch, BatchFitter, Dataset, survey
from pointpost.studies.design import Terrain
from pointpost.studies.replicates import PILOT_REPLICATES
from pointpost.studies.workers import Batches, LocalWorkers, on_executor


@dataclass(frozen=True)
class BootstrapFit:
    """One of the two models. `sources` gives the null's name for each of its observed variables."""

    problem: Problem
    start: Array
    sources: dict[str, str]
    terrain: Terrain

    @staticmethod
    def of(found: PointEstimate, sources: dict[str, str]) -> BootstrapFit:
        start = default_start(found.problem)
        if found.is_interior:
            start = found.surface.embed(found.optimum.point[None])[0]
        return BootstrapFit(found.problem, start, sources, Terrain())

    def dataset(self, simulated: Values) -> Dataset:
        observed = {
            name: simulated[self.sources[name]].reshape(data.shape).astype(data.dtype)
            for name, data in self.problem.observed.items()
        }
        return Dataset(observed, self.start)


@dataclass(frozen=True)
class RatioDesign:
    """Workers are sent this and nothing else. Each test has its own `key` to random streams."""

    null: Problem
    truth: Values
    refits: tuple[BootstrapFit, ...]
    seed: int
    key: int


class NullRatios:
    """The ratio of a replicate depends on the design and on its own number alone."""

    def __init__(self, design: RatioDesign) -> None:
        self.design, self._simulate = design, Simulator(design.null, design.truth)
        self._fitters: list[BatchFitter] = []

    def run(self, count: int, executor: Executor | None, cores: int | None) -> Batches:
        """Each batch once, as it finishes. Its `ratio` is NaN where a fit failed."""
        pilots = self._simulated(range(PILOT_REPLICATES)).values()
        refits = [
            replace(each, terrain=_terrain(each, [*map(each.dataset, pilots)]))
            for each in self.design.refits
        ]
        self.design = replace(self.design, refits=tuple(refits))
        seconds = 3e-4 + sum(each.terrain.seconds for each in refits)
        size = int(np.clip(0.5 / seconds, 1, 500))
        batches = [range(count)[first : first + size] for first in range(0, count, size)]
        finished = (
            LocalWorkers(cores).run(self, batches)
            if executor is None
            else on_executor(executor, self, batches, cores)
        )
        with closing(finished):
            yield from finished

    @np.errstate(all="ignore")
    def __call__(self, numbers: range) -> Records:
        refits, simulated = self.design.refits, self._simulated(numbers)
        self._fitters = self._fitters or [BatchFitter(_target(r), r.terrain) for r in refits]
        maxima = np.full((len(refits), len(numbers)), np.nan)
        for refit, fitter, found in zip(refits, self._fitters, maxima, strict=True):
            datasets = [*map(refit.dataset, simulated.values())]
            found[list(simulated)] = [
                plain.optimum.value if plain else fitter.alone(dataset, None).found.value
                for dataset, plain in zip(datasets, fitter.together(Batch(datasets)), strict=True)
            ]
        return {
            "ratio": np.where(np.isfinite(maxima).all(axis=0), 2 * (maxima[1] - maxima[0]), np.nan)
        }

    def _simulated(self, numbers: range) -> dict[int, Values]:
        """By position, the replicates that could be simulated."""
        seed, key = self.design.seed, self.design.key
        streams = (np.random.default_rng([seed, 3, key, number]) for number in numbers)
        return {row: drawn for row, drawn in enumerate(map(self._simulate, streams)) if drawn}


def _target(refit: BootstrapFit) -> Target:
    return Target(refit.problem.without_dropped())


def _terrain(refit: BootstrapFit, pilots: list[Dataset]) -> Terrain:
    """A null with every parameter fixed has nothing to climb."""
    return survey(_target(refit), pilots) if refit.problem.variables.size else Terrain(seconds=1e-3)
