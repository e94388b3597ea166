"""Figures as plain data, for `pointpost.article`."""

from pointpost.render.charts import (
    Band,
    Chart,
    Estimates,
    Forest,
    Line,
    Mark,
    Panel,
    Points,
    Rule,
    Series,
)

__all__ = [
    "Band",
    "Chart",
    "Estimates",
    "Forest",
    "Line",
    "Mark",
    "Panel",
    "Points",
    "Rule",
    "Series",
]
