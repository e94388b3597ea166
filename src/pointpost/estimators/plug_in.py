"""A point estimate taken as the truth: the parameters are fixed, and only the latents vary."""

import numpy as np

from pointpost.estimators.point import PointEstimate
from pointpost.numerics.objective import Array, Quantities
from pointpost.numerics.status import Status
from pointpost.numerics.verdict import Verdict, judge


def failure(found: PointEstimate) -> str:
    """Why nothing can be predicted from this estimate: a status, or "" if something can."""
    if not found.found:
        return str(found.peaks[0].maximum.status if found.peaks else Status.UNDETERMINED)
    if found.peaks[0].maximum.approach is None:
        return ""
    problem = found.problem
    natural = problem.every_entry.select(problem.names("parameter"))
    # A Deterministic may run off, as odds do, while the parameters stay finite.
    statuses = limits(found, lambda points: natural(problem.variables.natural(points))).status
    if Status.INFINITE in statuses:
        return str(Status.INFINITE)
    # An edge can idle other parameters, as a scale of 0 does a correlation. They may do no harm.
    ridge = Status.UNIDENTIFIED in statuses and Status.BOUNDARY not in statuses
    return str(Status.UNIDENTIFIED) if ridge else ""


def plug_in_points(
    found: PointEstimate, count: int, rng: np.random.Generator, elsewhere: bool = False
) -> Array:
    """Flat vectors: `count` draws of the latents given the data, or one point if there are none.

    `elsewhere` takes another point of the ridge, where the maximum is one.
    """
    surface, maximum = found.peaks[0].surface, found.peaks[0].maximum
    top = maximum.approach.second[-1] if elsewhere and maximum.approach else maximum.top
    point = surface.embed(top.point[None])
    if surface.integral is None:
        return point
    return surface.integral.draw(point[0, surface.outer], count, rng)


def limits(found: PointEstimate, quantities: Quantities) -> Verdict:
    """Functions of flat vectors, at a maximum that may be only a limit or a ridge.

    They are ±inf where they run off, and NaN where equally good maxima disagree on them.
    """
    peak = found.peaks[0]
    return judge(
        peak.surface.land, peak.maximum, lambda points: quantities(peak.surface.complete(points))
    )
