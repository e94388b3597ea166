"""Limits, positions and ticks."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pointpost.render.charts import Forest, Panel
from pointpost.render.numbers import rounded

MARGIN = 0.05


def floats(values: ArrayLike | None) -> NDArray[np.float64]:
    return np.ravel(np.asarray(np.nan if values is None else values, dtype=float))


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    log: bool = False

    @classmethod
    def around(
        cls,
        columns: Iterable[ArrayLike | None],
        limits: tuple[float, float] | None = None,
        log: bool = False,
    ) -> Self:
        """The axis with these limits, or else one that holds every finite value."""
        if limits is not None and np.isfinite(limits).all() and limits[0] < limits[1]:
            return cls(float(limits[0]), float(limits[1]), log)
        values = _scaled(np.concatenate([floats(None), *map(floats, columns)]), log)
        values = values[np.abs(values) < 1e300]
        low, high = (values.min(), values.max()) if values.size else (0.0, 0.0)
        size = max(abs(low), abs(high))
        spread = high - low > max(1e-12 * size, 1e-290)
        margin = MARGIN * (high - low) if spread else (size / 10 if size > 1e-290 else 1.0)
        ends = np.array([low - margin, high + margin])
        low, high = 10 ** ends.clip(-307, 307) if log else ends
        return cls(float(low), float(high), log)

    def fraction(self, values: ArrayLike | None) -> NDArray[np.float64]:
        """0 at the low end and 1 at the high end."""
        low, high = _scaled(np.array([self.low, self.high]), self.log)
        with np.errstate(over="ignore"):
            return (_scaled(floats(values), self.log) - low) / (high - low)

    def ticks(self, most: int = 6) -> list[tuple[float, str]]:
        """Round values and their labels. Long labels get fewer ticks."""
        if self.log and self.high > 10 * self.low:
            powers = range(floor(log10(self.low)), ceil(log10(self.high)) + 1)
            for multiples in ((1, 2, 5), (1, 3), (1,)):
                values = [m * 10.0**power for power in powers for m in multiples]
                values = [value for value in values if self.low <= value <= self.high]
                if len(values) <= most + 1:
                    break
            return [(value, f"{value:g}") for value in values[:: ceil(len(values) / (most + 1))]]
        least = (self.high - self.low) / most
        unit = 10.0 ** floor(log10(least))
        step = next(m * unit for m in (1, 2, 5, 10, 20) if m * unit >= least)
        values = [i * step for i in range(ceil(self.low / step), floor(self.high / step) + 1)]
        ticks = [(value, rounded(value, 1.01 * step)) for value in values]
        crowded = sum(len(label) for _, label in ticks) > 36
        return ticks[::2] if crowded else ticks


def panel_axes(panel: Panel) -> tuple[Axis, Axis]:
    def values(*names: str) -> list[ArrayLike | None]:
        return [getattr(mark, name, None) for mark in panel.marks for name in names]

    return (
        Axis.around(values("x"), panel.x_limits, panel.x_log),
        Axis.around(values("y", "lower", "upper"), panel.y_limits, panel.y_log),
    )


def forest_axis(forest: Forest) -> Axis:
    columns = [column for mark in forest.marks for column in (mark.x, mark.lower, mark.upper)]
    return Axis.around([*columns, forest.reference], forest.x_limits)


def _scaled(values: NDArray[np.float64], log: bool) -> NDArray[np.float64]:
    return np.log10(np.where(values > 0, values, np.nan)) if log else values
