"""Draws from a density by nutpie's NUTS, in coordinates that the fit has whitened."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import loky
import numpy as np
import nutpie
import pyarrow as pa
from nutpie.compiled_pyfunc import from_pyfunc

from pointpost.density.native.evaluation import NativeDensity
from pointpost.density.native.recentred import recentred_callback
from pointpost.density.native.sampler import nutpie_model
from pointpost.density.predictors.standardised import Standardised
from pointpost.errors import PointpostError
from pointpost.estimators.posterior.sampling import Sampling
from pointpost.numerics.objective import Array, Objective
from pointpost.numerics.optimise.curvature import MANY
from pointpost.numerics.reparameterise.recentring import Recentring
from pointpost.numerics.reparameterise.whitening import Whitening

_EARLY_DRAWS, _INCURABLE_SHARE = 100, 0.2
# Near a standard normal, longer steps give more effective draws for each gradient. The best
# acceptance falls towards the second of these with the dimension (Beskos et al., 2013).
_ACCEPTANCE, _ACCEPTANCE_OF_MANY = 0.7, 0.65
# How often a running sampler is asked for its divergences, in milliseconds.
_POLL_MS = 20

type Coordinates = Whitening | Recentring | Standardised

# nutpie's names for its statistics, and the ones that ArviZ looks for.
_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "energy_error": "energy_error",
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


class SamplerError(PointpostError):
    """NUTS could not run on this density."""


class Diverged(Exception):
    """The run is to be made again with shorter steps."""


class DivergenceWatch:
    """Tells as early as it can that a run has divergences which shorter steps may cure.

    They will not if the first chain's early draws are full of them, as at a hard bound. The
    verdict is the same whenever it is reached, so a seed still fixes the draws.
    """

    def __init__(self, draws: int) -> None:
        self._early, self._seen, self._curable = min(draws, _EARLY_DRAWS), False, False
        self.first: object = None

    def report(self, chains: object, tune: int, progress: list[Any]) -> None:
        self._seen |= any(chain.divergences for chain in progress)
        if chains is self.first and progress[0].finished_draws > tune + self._early:
            early = sum(draw < tune + self._early for draw in progress[0].divergent_draws)
            self._curable = early < _INCURABLE_SHARE * self._early

    def conclude(self, diverging: np.ndarray) -> None:
        """From a finished run, by chain and draw."""
        self._seen = bool(diverging.any())
        self._curable = diverging[0, : self._early].sum() < _INCURABLE_SHARE * self._early
        self.check()

    def check(self) -> None:
        if self._seen and self._curable:
            raise Diverged


@dataclass(frozen=True)
class Guide:
    """Where chains start and how they see the density. A `trusted` one needs little tuning."""

    whitening: Coordinates
    trusted: bool

    def tune(self, sampling: Sampling) -> int:
        return sampling.tune or (120 if self.trusted else 400)


class Chains:
    """Chains that run in the background. Leaving the `with` block stops them."""

    def __init__(
        self,
        target: NativeDensity | Objective,
        guide: Guide,
        sampling: Sampling,
        seed: int,
        progressbar: bool = False,
        watch: DivergenceWatch | None = None,
    ) -> None:
        self._watch = watch
        if watch is not None:
            watch.first = watch.first or self
        self._whitening, self._tune = guide.whitening, guide.tune(sampling)
        settings: dict[str, Any] = {
            "target_accept": sampling.target_accept,
            "maxdepth": sampling.max_treedepth,
        }
        size = len(guide.whitening.centre)
        if guide.trusted and sampling.target_accept is None and size > 1:
            settings["target_accept"] = _ACCEPTANCE if size <= MANY else _ACCEPTANCE_OF_MANY
        settings = {name: value for name, value in settings.items() if value is not None}
        if watch is not None:
            report = partial(watch.report, self, self._tune)
            settings |= {"progress_callback": report, "progress_rate": _POLL_MS}
        build = _native_model if isinstance(target, NativeDensity) else _python_model
        # Python callbacks hold the GIL, so more threads would only queue for it.
        cores = sampling.cores or loky.cpu_count() if isinstance(target, NativeDensity) else 1
        try:
            self._sampler = nutpie.sample(
                build(target, guide.whitening, _starter(target, guide)),  # type: ignore[arg-type]
                draws=sampling.draws,
                tune=self._tune,
                chains=sampling.chains,
                cores=min(cores, sampling.chains),
                seed=seed,
                progress_bar=progressbar,
                return_raw_trace=True,
                blocking=False,
                **settings | dict(sampling.nuts),
            )
        except (AttributeError, TypeError, ValueError) as error:
            raise PointpostError(f"nutpie refuses the options in nuts=: {error}") from None

    def __enter__(self) -> Chains:
        self._running = True
        return self

    def __exit__(self, *_: object) -> None:
        if self._running:
            self._sampler.cancel()

    def wait(self) -> tuple[Array, dict[str, np.ndarray]]:
        """Points (chain, draw, coordinate), and statistics (chain, draw)."""
        try:
            draws, statistics = self._finished().get_arrow_trace()
        except KeyboardInterrupt, SystemExit, MemoryError, Diverged:
            raise
        # A panic in nutpie's Rust is no Exception.
        except BaseException as error:
            self._running = False
            raise SamplerError(
                "The sampler failed: it found nowhere to start, or ran off to infinity. Give every "
                "variable a proper prior on about the right scale, or pass initvals. "
                f"({str(error).partition('\n')[0]})"
            ) from None
        self._running = False
        size, tune = len(self._whitening.centre), self._tune
        chains = (np.asarray(pa.array(draws.pop(0)["z"])[tune:].flatten()) for _ in statistics)
        points = np.array([self._whitening.restore(chain.reshape(-1, size)) for chain in chains])
        return points, {
            ours: np.array([np.asarray(pa.array(batch[theirs])[tune:]) for batch in statistics])
            for theirs, ours in _STATISTICS.items()
        }

    def _finished(self) -> Any:
        while self._watch is not None:
            self._watch.check()
            with suppress(TimeoutError):
                return self._sampler.wait(timeout=_POLL_MS / 1000)
        return self._sampler.wait()


def _starter(target: Objective, guide: Guide) -> Callable[[int], Array]:
    """Starts are wider than the density, so that R-hat keeps its power."""
    whitening = guide.whitening

    def start(seed: int) -> Array:
        rng = np.random.default_rng(seed)
        for width in (2.0 if guide.trusted else 1.0) * 0.7 ** np.arange(40):
            z = width * rng.uniform(-1, 1, len(whitening.centre))
            value, gradient = target(whitening.restore(z[None]))
            if np.isfinite(value[0] + gradient.sum()):
                break
        return z

    return start


def _native_model(
    density: NativeDensity, whitening: Coordinates, start: Callable[[int], Array]
) -> Any:
    if isinstance(whitening, Recentring):
        callback = recentred_callback(density, whitening)
    elif isinstance(whitening, Standardised):
        callback = whitening.callback()
    else:
        callback = density.callback(whitening)
    return nutpie_model(callback, len(whitening.centre), start)


def _python_model(
    objective: Objective, whitening: Whitening | Recentring, start: Callable[[int], Array]
) -> Any:
    def logp(z: Array) -> tuple[float, Array]:
        values, gradients = objective(whitening.restore(z[None]))
        if isinstance(whitening, Recentring):
            log_jacobian, slope = whitening.pull_back(z, gradients[0])
            return float(values[0]) + log_jacobian, slope
        return float(values[0]), whitening.pull_back(gradients[0])

    size = len(whitening.centre)
    return from_pyfunc(
        size,
        lambda: logp,
        lambda *_: lambda z: {"z": z.copy()},
        [np.dtype(float)],
        [(size,)],
        ["z"],
        make_initial_point_fn=start,
    )
