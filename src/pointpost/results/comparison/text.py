"""The sentences of a `Comparison`."""

import numpy as np

from pointpost.numerics.status import Status
from pointpost.render.content import Rows, Section
from pointpost.render.numbers import counted, rounded
from pointpost.results.comparison.table import ComparisonTable
from pointpost.results.findings import Finding, name_list
from pointpost.results.fit import page as fit_page
from pointpost.results.words import CREDIBLE_KINDS

SAMPLER_TROUBLE = {
    "divergences": "some draws diverged",
    "r_hat": "its chains disagree",
    "low_ess": "it has too few effective draws",
    "tree_depth": "its trajectories were cut short",
    "improper_posterior": "the posterior is improper",
}
SAMPLERS = {
    "nutpie": " by nutpie's No-U-Turn sampler",
    "pymc": " by PyMC's step methods",
    "exact": ", drawn exactly",
    "given": ", drawn beforehand",
}


def headline(result: ComparisonTable) -> list[str]:
    """Do the three answers agree, where not and why, and can the sampler be trusted?"""
    absent = [*fit_page.missing(result.mle), *fit_page.missing(result.map)]
    if _has_no_draws(result):
        return [sampler(result), *absent]
    verdict, reason = _agreement(result, all_exist=not absent)
    if absent:
        both = absent[0] if len(absent) == 1 else f"{absent[0][:-1]}, and t{absent[1][1:]}"
        answer = [both, verdict]
    else:
        answer = [verdict, reason]
    void = any(finding.severity == "error" for finding in _sampler_trouble(result))
    return list(filter(None, [sampler(result), *answer] if void else [*answer, sampler(result)]))


def sampler(result: ComparisonTable) -> str:
    """Whether the draws can be trusted."""
    if _has_no_draws(result):
        return "The posterior is improper, so nothing was drawn from it."
    trouble = _sampler_trouble(result)
    if not trouble:
        return _sampler_is_sound(result)
    causes = name_list(list(dict.fromkeys(SAMPLER_TROUBLE[finding.code] for finding in trouble)))
    if any(finding.severity == "error" for finding in trouble):
        return f"The sampler cannot be trusted, because {causes}: what follows is provisional."
    return f"Treat the sampler with care: {causes}."


def _has_no_draws(result: ComparisonTable) -> bool:
    return result.provenance.options.get("sampler") == "none"


def _sampler_trouble(result: ComparisonTable) -> list[Finding]:
    return [finding for finding in result.findings if finding.code in SAMPLER_TROUBLE]


def _agreement(result: ComparisonTable, all_exist: bool) -> tuple[str, str]:
    maximised = result.maximised & result.shown
    interval = f"{result.provenance.ci_percent} credible interval"
    verdicts = {name: result.column(f"{name.lower()}_in_ci") for name in ("MLE", "MAP")}
    outside = {name: result.labels_where(maximised & (v == 0)) for name, v in verdicts.items()}
    if not any((maximised & ~np.isnan(v)).any() for v in verdicts.values()):
        return "There is no point estimate to set against the posterior.", ""

    if not any(outside.values()):
        verdict = (
            f"The three answers agree: the MLE and the MAP lie inside every {interval}."
            if all_exist
            else f"Every estimate that exists lies inside its {interval}."
        )
    elif outside["MLE"] == outside["MAP"]:
        verdict = f"both the MLE and the MAP lie outside the {interval} of "
        verdict = f"The answers differ: {verdict}{name_list(outside['MLE'], 4)}."
    else:
        first, *second = [
            (name, name_list(labels, 4)) for name, labels in outside.items() if labels
        ]
        verdict = f"The answers differ: the {first[0]} lies outside the {interval} of {first[1]}"
        verdict += "".join(f", and the {name} outside that of {labels}" for name, labels in second)
        verdict += "."
    apart = maximised & ((verdicts["MLE"] == 0) | (verdicts["MAP"] == 0))
    return verdict, _largest_gap(result, apart if apart.any() else maximised)


def _largest_gap(result: ComparisonTable, among: np.ndarray) -> str:
    pull, shape = result.column("prior_pull"), result.column("shape_shift")
    # The MLE is the point to speak of, unless the MAP alone is outside its interval.
    of_map = (result.column("map_in_ci") == 0) & (result.column("mle_in_ci") == 1)
    gaps = np.where(among & np.isfinite(pull + shape), abs(np.where(of_map, 0, pull) + shape), -1)
    i = int(gaps.argmax())
    if gaps[i] < 0:
        return ""
    if gaps[i] < 0.1:
        return "No MLE is as much as 0.1 posterior sd from the posterior mean."
    point = "MAP" if of_map[i] else "MLE"
    if point == "MLE" and abs(pull[i]) > abs(shape[i]):
        cause = "the prior pulls the posterior away from it"
    elif result.column(f"{point.lower()}_status")[i] == Status.BOUNDARY:
        cause = "it is on a boundary, with all of the posterior to one side"
    else:
        cause = "the posterior's shape sets its mean apart from its peak"
    size = f"{gaps[i]:,.{1 if gaps[i] < 100 else 0}f} posterior sd from the mean"
    if len(result.labels) == 1:
        return f"The {point} of {result.labels[i]} is {size}, mostly because {cause}."
    opening = "The gap" if i == result.detailed()[0] else "Among these, the gap"
    return (
        f"{opening} is widest for {result.labels[i]}, whose {point} is {size}, mostly because "
        f"{cause}."
    )


def _sampler_is_sound(result: ComparisonTable) -> str:
    r_hat = np.fmax.reduce(result.column("r_hat"))
    ess = np.fmin.reduce(np.fmin(result.column("ess_bulk"), result.column("ess_tail")))
    if np.isnan(r_hat) or np.isnan(ess):
        return "The sampler could not be checked, because R-hat needs several chains that move."
    return (
        f"The sampler passed its checks, with R-hat at most {r_hat:.3f} and at least "
        f"{ess:,.0f} effective draws."
    )


def diagnostics(result: ComparisonTable) -> Section:
    stats = result.reported or result.groups.get("sample_stats") or {}
    cells = [
        [title, f"{int(stats[name].sum()):,}", "0", ""]
        for title, name in (
            ("Divergent draws", "diverging"),
            ("Draws at the greatest tree depth", "reached_max_treedepth"),
        )
        if name in stats
    ]
    for title, name, sign, step, wanted in (
        ("Largest R-hat", "r_hat", -1, 0.001, "1.01 or less"),
        ("Smallest bulk ESS", "ess_bulk", 1, 1, "400 or more"),
        ("Smallest tail ESS", "ess_tail", 1, 1, "400 or more"),
    ):
        i = np.argsort(sign * result.column(name), kind="stable")[0]
        cells.append([title, rounded(result.column(name)[i], step), wanted, result.labels[i]])
    rows = Rows(["check", "value", "wanted", "where"], cells, [False, True, False, False])
    return Section("Diagnostics", rows=rows)


def methods(result: ComparisonTable) -> str:
    options, sizes = result.provenance.options, result.posterior.sizes
    if _has_no_draws(result):
        points = f"{fit_page.methods(result.mle)} {fit_page.methods(result.map, limits=False)}"
        return f"{points} {sampler(result)} {result.provenance.software()}"
    how = SAMPLERS.get(options.get("sampler", ""), "")
    tuning = f", after {counted(options['tune'], 'tuning step')}" if options.get("tune") else ""
    conditional = (
        " For variables that are integrated out, the points are conditional modes."
        if (result.column("mle_status") == Status.INTEGRATED).any()
        else ""
    )
    return (
        f"{fit_page.methods(result.mle)} {fit_page.methods(result.map, limits=False)}"
        f"{conditional} The posterior was summarised from {counted(sizes['chain'], 'chain')} of "
        f"{counted(sizes['draw'], 'draw')}{how}{tuning}. Credible intervals are "
        f"{result.provenance.ci_percent} {CREDIBLE_KINDS[options.get('ci_kind', 'eti')]} "
        "intervals. Convergence was judged by rank-normalised R-hat and by bulk and tail effective "
        "sample sizes. Prior pull is the MAP less the MLE, and shape shift is the posterior mean "
        f"less the MAP, both in posterior standard deviations. {result.provenance.software()}"
    )
