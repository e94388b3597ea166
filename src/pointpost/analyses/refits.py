"""The same problem fitted again and again, under other weights or another power of the prior."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pointpost.analyses.call import Call
from pointpost.analyses.findings.model import model_findings
from pointpost.analyses.findings.sampler import sampler_findings
from pointpost.density.start import default_start
from pointpost.density.target import Target
from pointpost.errors import PointpostError
from pointpost.estimators.held_out import refuse_leaks
from pointpost.estimators.point.estimate import PointEstimate
from pointpost.estimators.point.maximise import estimate
from pointpost.estimators.posterior import summary
from pointpost.estimators.posterior.independence import sample_near_normal
from pointpost.estimators.posterior.memory import refuse_too_many_draws
from pointpost.estimators.posterior.propriety import improper_entries
from pointpost.estimators.posterior.sample import Posterior, sample
from pointpost.numerics.objective import Array
from pointpost.results.findings import Finding, name_list

MOST_POINTS = 1000

_DESCRIBED = ("mean", "sd", "ci_lower", "ci_upper")


@dataclass(frozen=True)
class Refit:
    """There is no `posterior` where it is improper."""

    mode: PointEstimate
    posterior: Posterior | None


class Refits:
    """Each refit starts from the fit to all the data, and leaves behind only its findings.

    `where` names a refit in those findings, as `5` does in "At n = 5".
    """

    def __init__(self, call: Call, phrase: str) -> None:
        call.refuse_reml()
        call.problem.require_likelihood()
        refuse_too_many_draws(call.problem, call.sampling)
        self._call, self._phrase = call, phrase
        self._seeds = np.random.default_rng([call.seed, 2])
        self._troubles: dict[str, list[tuple[str, Finding]]] = {}
        with call.working("Compiling the model, and maximising"):
            self.mode = estimate(Target(call.problem, 1.0))

    def at(self, where: str, weights: Array | None = None, prior: float = 1.0) -> Refit:
        seed = int(self._seeds.integers(2**31))
        mode = _again(self.mode, prior, weights, self.mode)
        if improper_entries(mode).any():
            self._note(where, IMPROPER)
            return Refit(mode, None)
        sampling = self._call.sampling
        return Refit(mode, sample_near_normal(mode, sampling, seed) or sample(mode, sampling, seed))

    @cached_property
    def mle(self) -> PointEstimate:
        return estimate(Target(self._call.problem), near=self.mode)

    @property
    def fitted_point(self) -> Array:
        return self.mode.full_point if self.mode.found else default_start(self.mode.problem)

    def refuse_leaks(self, weights: Array) -> None:
        refuse_leaks(self.mode.target, weights, self.fitted_point)

    def mle_at(self, weights: Array, refit: Refit) -> PointEstimate:
        return _again(self.mle, 0.0, weights, refit.mode)

    def describe(self, where: str, refit: Refit) -> dict[str, Any]:
        """The MAP's and the posterior's columns. Reasons to doubt the draws are noted."""
        call, verdict = self._call, refit.mode.verdict
        table = {"map": verdict.estimate, "map_status": verdict.status.astype(str)}
        if refit.posterior is None:
            names = (*_DESCRIBED, *(f"mcse_{n}" for n in ("mean", "sd", "ci")), "ess_bulk", "r_hat")
            return table | dict.fromkeys(names, np.full(len(verdict.estimate), np.nan))
        draws = refit.posterior.entries
        described = summary.describe(draws, call.ci_prob, call.ci_kind)
        diagnostics = self.check(where, refit.posterior)
        errors = summary.limit_errors(draws, call.ci_prob, call.ci_kind)
        return (
            table
            | {name: described[name] for name in _DESCRIBED}
            | {name: diagnostics[name] for name in ("mcse_mean", "ess_bulk", "r_hat")}
            | {"mcse_sd": summary.monte_carlo_error(draws, "sd"), "mcse_ci": np.fmax(*errors)}
        )

    def check(self, where: str, posterior: Posterior) -> dict[str, Array]:
        diagnostics = summary.diagnose(posterior.entries)
        labels, chains = posterior.problem.entries.layout.labels, len(posterior.entries)
        for finding in sampler_findings(labels, diagnostics, posterior.statistics, chains):
            self._note(where, finding)
        return diagnostics

    def findings(self) -> Iterator[Finding]:
        """One for each kind of trouble, which lists where it arose and words the worst case."""
        for code, cases in self._troubles.items():
            where, worst = max(cases, key=lambda case: case[1].severity == "error")
            labels = tuple(dict.fromkeys(label for _, case in cases for label in case.labels))
            opening = self._phrase.format(name_list([place for place, _ in cases], 8))
            if len(cases) > 1 and worst is not IMPROPER:
                opening += f" (figures for {where})"
            message = f"{opening}: {worst.message[0].lower()}{worst.message[1:]}"
            yield Finding(code, worst.severity, labels, message)
        yield from model_findings(self._call.problem)

    def _note(self, where: str, finding: Finding) -> None:
        self._troubles.setdefault(finding.code, []).append((where, finding))


def _again(
    whole: PointEstimate, prior: float, weights: Array | None, near: PointEstimate
) -> PointEstimate:
    """Other starts are skipped only if `whole` had one maximum, and this one looks much like it."""
    target = whole.target.changed(prior=prior, weights=weights)
    if whole.is_interior and len(whole.modes) == 1:
        before = whole.maximum
        if not (before.rivals or before.twins or before.spike):
            found = estimate(target, near=whole, search=False)
            if found.is_interior:
                old, new = before.optimum, found.optimum
                scales = old.errors
                widths = new.errors
                alike = (widths < 2 * scales) & (scales < 2 * widths)
                if (alike & (np.abs(new.point - old.point) < 3 * scales)).all():
                    return found
    return estimate(target, near=near)


IMPROPER = Finding(
    "improper_posterior",
    "warning",
    (),
    "The posterior is improper, since neither the prior nor the data make it fall away fast "
    "enough. Its numbers are missing. A prior with lighter tails would give it some.",
)


def stacked(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def checked_grid(values: Any, name: str, example: str) -> Array:
    """Distinct finite numbers, in rising order."""
    try:
        grid = np.array(values if np.ndim(values) else list(values), dtype=float)
    except TypeError, ValueError:
        grid = np.empty(0)
    if grid.ndim != 1 or not len(grid) or not np.isfinite(grid).all():
        raise PointpostError(f"{name} takes a list of numbers, such as {example}, not {values!r}.")
    if len(grid := np.unique(grid)) > MOST_POINTS:
        raise PointpostError(f"There are {len(grid):,} {name}, and the limit is {MOST_POINTS:,}.")
    return grid
