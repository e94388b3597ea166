"""The pieces of figures that fits and comparisons share."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pointpost.numerics.objective import Array
from pointpost.render.charts import Estimates, Forest, Line, Mark, Points, Series
from pointpost.results.layout import Layout

if TYPE_CHECKING:
    from pointpost.results.fit import Fit

MOST_PANELS = 24
MOST_ROWS = 40
MOST_EFFECTS = 3
CURVE_POINTS = 121


def detailed(ranking: Sequence[int], integrated: NDArray[np.bool_]) -> list[int]:
    """The entries that get a panel: all that are maximised, or the foremost if there are many."""
    maximised = [position for position in ranking if not integrated[position]] or list(ranking)
    return maximised if len(maximised) <= MOST_PANELS else maximised[: MOST_PANELS // 2]


def left_out(shown: int, total: int, chosen: str) -> str:
    """A sentence for a caption, if anything was left out."""
    if shown == total:
        return ""
    return (
        f" This shows {shown:,} of {total:,} entries ({chosen}) and leaves out {total - shown:,}."
    )


def relative_profile(fit: "Fit", position: int, low: float, high: float) -> Array:
    """The part of a profile between two values, smoothed, as a fraction of the maximum."""
    # SciPy's interpolators take a quarter of a second to import.
    from scipy.interpolate import PchipInterpolator

    curve = fit.drawn_curve(position)
    curve = curve[:, np.isfinite(curve).all(axis=0)]
    values, first = np.unique(curve[0], return_index=True)
    if len(values) < 2 or values[0] >= high or values[-1] <= low:
        return np.empty((2, 0))
    grid = np.linspace(max(low, values[0]), min(high, values[-1]), CURVE_POINTS)
    # The curve of an infinite estimate stops short of the limit that it rises to.
    estimate = fit.column("estimate")[position]
    runs_off = fit.estimator == "mle" and np.isinf(estimate)
    peak = np.fmax(curve[1].max(), fit.log_likelihood if runs_off else np.nan)
    drop = (peak - curve[1, first]).clip(0, 1e3)
    # The signed root of the drop is nearly straight, so few points give a true curve.
    root = np.sqrt(drop) * np.sign(values - (estimate if runs_off else values[drop.argmin()]))
    return np.array([grid, np.exp(-(PchipInterpolator(values, root)(grid) ** 2))])


def interval_marks(
    series: Series, label: str, height: float, point: float, limits: ArrayLike, window: ArrayLike
) -> list[Mark]:
    """A point on its interval, which runs to the edge of the window if it has no end."""
    ends = np.clip(limits, *np.asarray(window))
    bar = Line(series, ends, [height] * 2, solid=True, label=label)
    marker = Points(series, [point], [height], label=label)
    return [bar, marker] if np.isfinite(ends).all() else [marker]


def effect_forests(
    layout: Layout,
    integrated: NDArray[np.bool_],
    values: Array,
    marks: Callable[[NDArray[np.intp]], list[Estimates]],
    caption: str,
) -> list[Forest]:
    """Each array that is integrated out, on its own scale and in order of `values`.

    A model defines its effects after the offsets that they are made from, so the last come first.
    """
    forests = []
    arrays = [
        (name, where)
        for name, where in reversed(layout.slices.items())
        if integrated[where].sum() > 1
    ]
    for name, where in arrays[:MOST_EFFECTS]:
        entries = where.start + np.flatnonzero(integrated[where])
        ordered = entries[np.argsort(-values[entries], kind="stable")]
        rows = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), MOST_ROWS)).astype(int)]
        forests.append(
            Forest(
                f"Integrated out: {name}",
                caption + left_out(len(rows), len(ordered), "evenly spaced by rank"),
                [layout.labels[row] for row in rows],
                marks(rows),
                x_label=name,
            )
        )
    return forests
