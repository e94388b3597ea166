"""The MLE, the MAP and the posterior of one model, side by side."""

from dataclasses import replace
from functools import cache
from typing import Any, Unpack

import xarray as xr

from pointpost.analyses import information, trace
from pointpost.analyses.answers import ThreeAnswers
from pointpost.analyses.call import Call, SamplingOptions
from pointpost.analyses.findings.comparison import comparison_findings
from pointpost.analyses.findings.misspecified import misspecified
from pointpost.analyses.findings.model import model_findings
from pointpost.analyses.findings.sampler import mode_findings, sampler_findings
from pointpost.analyses.fit import Interval, build_fit, check_interval, robust_clusters
from pointpost.analyses.given import check_given, given_posterior
from pointpost.analyses.side_by_side import comparison_table
from pointpost.density.target import Target
from pointpost.estimators.point.estimate import PointEstimate
from pointpost.estimators.point.maximise import estimate
from pointpost.estimators.posterior.memory import refuse_too_many_draws
from pointpost.estimators.posterior.propriety import improper_entries
from pointpost.estimators.posterior.sample import no_draws, sample, without_parameters
from pointpost.model.entries import refuse_unusable_names
from pointpost.results.comparison import Comparison
from pointpost.results.findings import Finding
from pointpost.results.fit import Fit


def compare(
    model: Any = None,
    idata: xr.DataTree | None = None,
    *,
    interval: Interval | None = None,
    cluster: Any = None,
    **options: Unpack[SamplingOptions],
) -> Comparison:
    """Set both point estimates against the posterior, and say why they differ.

    Parameters
    ----------
    model
        A `pm.Model` (by default the one in context), a `bambi.Model` or a `Problem`.
    idata
        A posterior already drawn from it, so that nothing is sampled. Draws of another model,
        prior or data are refused.
    interval, cluster
        The MLE's, as in `fit_mle`.
    **options
        Those of every call, such as `random_seed`, `var_names` and `fixed`, and the sampler's,
        such as `draws` and `chains`. `reml` changes the MLE alone.

    Examples
    --------
    >>> result = pp.compare(pp.models.coin(), random_seed=1)
    >>> result.summary()[["mle", "map", "mean"]]
    """
    interval = check_interval(interval, cluster)
    return compared(Call.of(model, options), idata, interval, cluster)


def compared(
    call: Call,
    idata: xr.DataTree | None,
    interval: Interval | None,
    cluster: Any,
    known_mle: PointEstimate | None = None,
) -> Comparison:
    """`known_mle` is that of a model with the same likelihood and rows, with its profiles."""
    problem = call.problem
    problem.require_likelihood()
    refuse_unusable_names(problem.model)
    if idata is None:
        refuse_too_many_draws(problem, call.sampling)
    else:
        check_given(problem, idata)
    with call.working("Compiling the model, and maximising"):
        clusters = robust_clusters(problem, interval, cluster)
        mode = estimate(Target(problem, prior=1.0))
        improper = improper_entries(mode)

    @cache
    def mle() -> PointEstimate:
        near = None if problem.reml else mode
        return known_mle or estimate(Target(problem.restricted), near=near)

    @cache
    def of_the_scatter() -> list[Finding]:
        return [*misspecified(mle(), clusters)]

    @cache
    def fits() -> tuple[Fit, Fit]:
        """The sampler needs only the mode, so all of this is done while it runs."""
        of_the_scatter()
        return build_fit(call, "mle", mle(), interval, clusters), build_fit(
            call, "map", mode, "wald"
        )

    if not problem.variables.size:
        posterior = without_parameters(problem, call.sampling, call.seed)
    elif idata is None and not improper.any():
        with call.working():
            posterior = sample(
                mode,
                call.sampling,
                call.seed,
                progressbar=call.progressbar,
                meanwhile=fits,
            )
    else:
        with call.working("Profiling the likelihood"):
            posterior = (
                no_draws(problem, call.sampling)
                if idata is None
                else given_posterior(problem, idata, mode)
            )
            fits()

    mle_fit, map_fit = fits()
    with call.working("Summarising the draws"):
        table = comparison_table(
            mle_fit, map_fit, posterior.entries, improper, call.ci_prob, call.ci_kind
        )
        scatter = of_the_scatter()
    chains, draws = posterior.entries.shape[:2]
    how = {"chains": chains, "draws": draws, "tune": posterior.tune, "sampler": posterior.sampler}
    varying = posterior if problem.variables.size else replace(posterior, points=None)
    doubts = [*sampler_findings(mle_fit.labels, table, posterior.statistics, chains), *scatter]
    findings = comparison_findings(
        table, mle_fit, map_fit, improper, doubts, call.ci_kind, posterior.relabelled
    )
    groups = trace.groups(posterior, {"mle": mle(), "map": mode}, idata)
    result = Comparison.build(
        problem.entries.layout,
        table,
        mle_fit,
        map_fit,
        [*dict.fromkeys([*findings, *mode_findings(posterior.modes), *model_findings(problem)])],
        call.provenance(**call.sampling_options() | how, **mle_fit.provenance.options),
        information.deferred(varying, improper, call.seed)
        | {name: call.working()(make) for name, make in groups.items()},
    )
    result.reported = posterior.statistics
    result.live = ThreeAnswers(call, mle(), mode, None if improper.any() else posterior)
    return result
