"""What a learning curve and a prior path share: a posterior at each point of a grid."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from pointpost.render.axes import Axis
from pointpost.render.charts import Band, Line, Mark, Points, Series
from pointpost.render.numbers import counted
from pointpost.results.columns import Column
from pointpost.results.provenance import Provenance

MOST_PANELS = 12

value_column = partial(Column, round_to="mcse_mean")

POSTERIOR_COLUMNS = (
    value_column("mean", "mean", "monte_carlo", error="mcse_mean"),
    value_column("sd", "sd", "monte_carlo", error="mcse_sd"),
    value_column("ci_lower", "{ci} lower", "quantile", error="mcse_ci"),
    value_column("ci_upper", "{ci} upper", "quantile", error="mcse_ci"),
)

type Floats = NDArray[np.float64]


def posterior_marks(x: Floats, mean: Floats, lower: Floats, upper: Floats, ci: str) -> list[Mark]:
    label = f"posterior mean and {ci} credible interval"
    marks: list[Mark] = [
        Band("posterior", x, lower, upper, label=label),
        Line("posterior", x, mean, label=label),
    ]
    if np.isfinite(mean).sum() == 1:
        (at,) = np.flatnonzero(np.isfinite(mean))
        marks.append(Line("posterior", x[[at, at]], [lower[at], upper[at]], label=label))
        marks.append(Points("posterior", x, mean, label=label))
    return marks


def point_marks(series: Series, x: Floats, values: Floats) -> list[Mark]:
    return [Line(series, x, values), Points(series, x, values)]


def window(lower: Floats, upper: Floats, *points: Floats) -> tuple[float, float] | None:
    """Limits that a few very wide intervals or far points do not stretch."""
    widths = upper - lower
    if not np.isfinite(widths).any():
        return None
    usual = widths <= 6 * np.nanmedian(widths)
    low, high = lower[usual].min(), upper[usual].max()
    others = np.concatenate([lower, upper, *map(np.ravel, points)])
    axis = Axis.around([others[np.abs(others - (low + high) / 2) <= 1.5 * (high - low)]])
    return axis.low, axis.high


def sampling_sentence(provenance: Provenance) -> str:
    options = provenance.options
    return (
        f"Each posterior was sampled by NUTS, in {counted(options['chains'], 'chain')} of "
        f"{counted(options['draws'], 'draw')}. {provenance.software()}"
    )
