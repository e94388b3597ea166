"""Figures as plain data. `svg` draws them on a page and `mpl` draws them in matplotlib.

Every mark names its `series`, which fixes its colour, marker and dash (see `style`). Values that
are not finite are skipped. The legend is made from the marks: `label` replaces a series' own name
there, and `label=""` leaves the mark out.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from numpy.typing import ArrayLike

type Series = Literal["mle", "map", "posterior", "prior", "data", "truth", "reference"]


@dataclass(frozen=True)
class Mark:
    series: Series
    _: KW_ONLY
    label: str | None = None


@dataclass(frozen=True)
class Line(Mark):
    """A curve with its series' dash, unless it is `solid`."""

    x: ArrayLike
    y: ArrayLike
    solid: bool = False


@dataclass(frozen=True)
class Band(Mark):
    """A translucent fill between two curves."""

    x: ArrayLike
    lower: ArrayLike
    upper: ArrayLike


@dataclass(frozen=True)
class Points(Mark):
    """Markers. A `cloud` is drawn as small translucent dots."""

    x: ArrayLike
    y: ArrayLike
    cloud: bool = False


@dataclass(frozen=True)
class Rule(Mark):
    """A line across the panel: upright at `x`, or level at `y`."""

    x: float | None = None
    y: float | None = None


@dataclass(frozen=True)
class Panel:
    """One pair of axes. `note` is printed under it. Limits default to the range of the marks."""

    title: str
    marks: Sequence[Mark]
    x_label: str = ""
    y_label: str = ""
    note: str = ""
    x_log: bool = False
    y_log: bool = False
    x_limits: tuple[float, float] | None = None
    y_limits: tuple[float, float] | None = None
    y_ticks: bool = True


@dataclass(frozen=True)
class Chart:
    """A grid of panels under one legend. The caption says how to read it."""

    title: str
    caption: str
    panels: Sequence[Panel]


@dataclass(frozen=True)
class Estimates(Mark):
    """One value for each row of a `Forest`, with limits or without."""

    x: ArrayLike
    lower: ArrayLike | None = None
    upper: ArrayLike | None = None


@dataclass(frozen=True)
class Forest:
    """Labelled rows on one shared axis. What lies beyond `x_limits` becomes an arrow.

    `notes` holds one short remark for each row, or nothing.
    """

    title: str
    caption: str
    labels: Sequence[str]
    marks: Sequence[Estimates]
    x_label: str = ""
    x_limits: tuple[float, float] | None = None
    reference: float | None = None
    notes: Sequence[str] = field(default=())


type Figure = Chart | Forest
