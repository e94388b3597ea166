"""ArviZ's forest and density plots, with the two points drawn on them."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from arviz_base.labels import BaseLabeller
from arviz_plots import plot_dist, plot_forest, visuals
from matplotlib.figure import Figure as Canvas
from numpy.typing import NDArray

from pointpost.render.charts import Points, Series
from pointpost.render.mpl import add_legend, house_style, literal, marker_style
from pointpost.render.style import STYLES

# The MAP is drawn over the MLE, which must still show where they coincide.
MARKER_AREAS = {"mle": 110, "map": 24}


def draw(
    kind: str,
    draws: NDArray[np.float64],
    labels: Sequence[str],
    points: Mapping[Series, NDArray[np.float64]],
    ci_prob: float,
    ci_kind: str,
) -> Canvas:
    """`draws` has the axes chain, draw and entry. `kind` is "forest" or "density"."""
    coords = {"entry": [literal(label) for label in labels]}
    posterior = xr.Dataset({"value": (("chain", "draw", "entry"), draws)}, coords)
    tree = xr.DataTree.from_dict({"posterior": posterior})
    shared: dict[str, Any] = {"ci_kind": ci_kind, "point_estimate": "mean", "backend": "matplotlib"}
    blue = {"color": STYLES["posterior"].light}
    n = len(labels)
    where: dict[str, Any] = {}
    with house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=FutureWarning, module="arviz_plots")
        if kind == "forest":
            where = {"coords": {"column": "forest"}}
            plots = plot_forest(
                tree,
                combined=True,
                labels=["entry"],
                ci_probs=(ci_prob / 2, ci_prob),
                visuals={"trunk": blue, "twig": blue, "point_estimate": blue},
                figure_kwargs={"figsize": (8, 1.6 + 0.35 * n), "layout": "constrained"},
                **shared,
            )
        else:
            size = (4 * min(n, 3) + 1, 2.6 * -(-n // 3) + 0.6)
            plots = plot_dist(
                tree,
                kind="kde",
                ci_prob=ci_prob,
                labeller=_EntryLabeller(),
                visuals={
                    "dist": blue,
                    "credible_interval": blue,
                    "point_estimate": blue,
                    "point_estimate_text": False,
                },
                col_wrap=3,
                figure_kwargs={"figsize": size, "layout": "constrained"},
                **shared,
            )
        marks = [Points(series, [], []) for series in points]
        for mark, values in zip(marks, points.values(), strict=True):
            look = marker_style(mark)
            finite = np.where(np.isfinite(values), values, np.nan)
            plots.map(
                visuals.scatter_x,
                mark.series,
                data=xr.Dataset({"value": ("entry", finite)}, coords),
                size=MARKER_AREAS[mark.series],
                **{name: look[name] for name in ("color", "marker", "zorder")},
                **where,
            )
        canvas = plots.viz["figure"].item()
        add_legend(canvas, [*marks, Points("posterior", [], [], label="posterior mean")])
    return canvas


class _EntryLabeller(BaseLabeller):
    def make_label_vert(self, var_name: str | None, sel: Mapping, isel: Mapping) -> str:
        return str(sel["entry"])

    make_label_flat = make_label_vert
