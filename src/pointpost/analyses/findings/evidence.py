"""The witness of each claim that a point estimate makes, in numbers and sentences."""

from collections.abc import Iterator

import numpy as np

from pointpost.estimators.point.estimate import PointEstimate
from pointpost.numerics.objective import Array
from pointpost.numerics.optimise.unbounded import Divergence
from pointpost.numerics.status import Status
from pointpost.render.numbers import counted
from pointpost.results.fit.evidence import Evidence


@np.errstate(all="ignore")
def evidence(found: PointEstimate, profiled: bool) -> Evidence:
    if found.failure:
        reason = f"No search was made, because {found.failure}."
        return Evidence(0, 0, None, None, {Status.UNDETERMINED.value: reason})
    maximum, optimum = found.maximum, found.optimum
    decrement = condition = None
    if found.found and maximum.approach is None and optimum.root.size:
        decrement = float(np.linalg.norm(optimum.gradient @ optimum.root))
        condition = optimum.condition()
    witnesses = {str(claim): sentence for claim, sentence in _witnesses(found)}
    if profiled and found.found:
        witnesses["limits"] = (
            "At each finite profile limit, the other parameters were maximised and the log density "
            "is at the cut-off, or the entry is at an edge. Towards an infinite one, the profile "
            "levels off above the cut-off."
        )
    arrivals = maximum.arrivals if found.found else 0
    return Evidence(maximum.starts, arrivals, decrement, condition, witnesses)


def runaway(found: PointEstimate, spike: Divergence) -> tuple[str, float, float] | None:
    """The entry that changes by the largest factor along a path to +inf, from what, and to what."""
    with np.errstate(all="ignore"):
        first, last = found.profile.quantities(spike.points[[0, -1]])
        change = np.nan_to_num(np.abs(last - first) / (np.abs(first) + np.abs(last)))
    if not change.any():
        return None
    index = int(change.argmax())
    return found.problem.fitted_entries.layout.labels[index], first[index], last[index]


def _witnesses(found: PointEstimate) -> Iterator[tuple[str, str]]:
    maximum, status = found.maximum, found.profile.verdict.status
    if Status.OK in status:
        yield Status.OK, _stationary(found)
    for claim in (Status.BOUNDARY, Status.INFINITE):
        if claim in status:
            yield claim, _extreme(found, int((status == claim).argmax()))
    if Status.UNIDENTIFIED in found.verdict.status:
        yield Status.UNIDENTIFIED, _two_maxima(found)
    if maximum.spike is not None:
        yield "spike" if found.found else Status.UNBOUNDED, _divergence(found, maximum.spike)
    if maximum.status is Status.UNDETERMINED:
        sentence = (
            f"The best climb stopped at a log density of {maximum.optimum.value:.6g}, where there "
            "is neither a strict maximum nor a path to a limit."
        )
        yield Status.UNDETERMINED, sentence


def _stationary(found: PointEstimate) -> str:
    where = "" if found.is_interior else " In the directions that the data determine,"
    gradient = "the" if where else "The"
    return (
        f"{where} {gradient} Newton step has vanished, the curvature is definite, and probes on "
        "both sides find the fall that it predicts."
    ).strip()


def _extreme(found: PointEstimate, index: int) -> str:
    label, path = found.problem.fitted_entries.layout.labels[index], found.maximum.approach
    if path is None:
        constraints = found.optimum.constraints
        if constraints is None:
            return f"{label} takes this value at a strict maximum."
        active = counted(len(constraints), "active constraint")
        return f"{label} is held by {active}, and no step into the interior raises the density."
    points = [path.first[0], path.first[1], path.first[-1]]
    values = found.profile.quantities(np.array([optimum.point for optimum in points]))[:, index]
    shortfalls = np.maximum([found.value - optimum.value for optimum in points], 0)
    return (
        f"As {label} goes through {_series(values, 4)}, the log density comes within "
        f"{_series(shortfalls, 2)} of its limit, {found.value:.6g}. A second path, from elsewhere, "
        "goes the same way."
    )


def _two_maxima(found: PointEstimate) -> str:
    verdict, labels = found.profile.verdict, found.problem.fitted_entries.layout.labels
    loose = np.flatnonzero(verdict.status == Status.UNIDENTIFIED)
    if not len(loose) or not verdict.others:
        return "Another value of a discrete parameter attains the same maximum."
    values = found.profile.quantities(np.array([found.optimum.point, *verdict.others]))[:, loose[0]]
    low, high = _distinguished(np.nanmin(values), np.nanmax(values))
    return (
        f"The log density attains its maximum, {found.value:.6g}, both where {labels[loose[0]]} is "
        f"{low} and where it is {high}."
    )


def _divergence(found: PointEstimate, spike: Divergence) -> str:
    way = "Along one path"
    if (entry := runaway(found, spike)) is not None:
        first, last = _distinguished(*entry[1:])
        way = f"As {entry[0]} goes from {first} to {last}"
    return (
        f"{way}, the log density passes through {_series(spike.values, 6)}, with gains that do "
        "not fade."
    )


def _distinguished(one: float, other: float) -> tuple[str, str]:
    """Two numbers, with as many digits as it takes to tell them apart."""
    digits = next((n for n in range(4, 17) if f"{one:.{n}g}" != f"{other:.{n}g}"), 17)
    return f"{one:.{digits}g}", f"{other:.{digits}g}"


def _series(values: Array, digits: int) -> str:
    *first, last = (f"{value:.{digits}g}" for value in values)
    return f"{', '.join(first)} and {last}"
