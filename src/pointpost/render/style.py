"""One colour, marker and dash for each series, on pages and in matplotlib alike.

The hues are Okabe and Ito's, which stay apart under the common kinds of colour blindness.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from pointpost.render.charts import Mark


@dataclass(frozen=True)
class Style:
    """`marker` is matplotlib's code and `outline` the same shape as an SVG path."""

    name: str
    light: str
    dark: str
    marker: str
    outline: str
    dash: tuple[float, ...] = ()


CIRCLE = "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0Z"
SQUARE = "M-3.5-3.5h7v7h-7Z"
STAR = "M0-6L1.6-2L6-2L2.5 1L4 5L0 2.6L-4 5L-2.5 1L-6-2L-1.6-2Z"
PLUS = "M-1.5-5h3v3.5h3.5v3h-3.5v3.5h-3v-3.5h-3.5v-3h3.5Z"

STYLES = {
    "mle": Style("MLE", "#d55e00", "#f5924a", "^", "M0-6.4L6.4 4.4H-6.4Z", (6, 2.5)),
    "map": Style(
        "MAP", "#009e73", "#3fd0a4", "D", "M0-4.6L4.6 0L0 4.6L-4.6 0Z", (6, 2.5, 1.5, 2.5)
    ),
    "posterior": Style("posterior", "#0072b2", "#56b4e9", "o", CIRCLE),
    "prior": Style("prior", "#74777d", "#a3a8b1", "s", SQUARE, (1.5, 2.5)),
    "data": Style("data", "#24272c", "#e4e6ea", "P", PLUS),
    "truth": Style("truth", "#b8568c", "#e49cc6", "*", STAR, (3, 2)),
    "reference": Style("", "#8c9098", "#8c9098", "s", SQUARE),
}


def legend_entries(marks: Iterable[Mark]) -> dict[tuple[str, str], list[Mark]]:
    """The marks that share each line of a legend, by series and label."""
    entries: dict[tuple[str, str], list[Mark]] = {}
    for mark in marks:
        if label := STYLES[mark.series].name if mark.label is None else mark.label:
            entries.setdefault((mark.series, label), []).append(mark)
    order = list(STYLES)
    return dict(sorted(entries.items(), key=lambda entry: order.index(entry[0][0])))
