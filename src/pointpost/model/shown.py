"""From the variables that the user sees to the free ones that stand behind them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm

from pointpost.errors import PointpostError
from pointpost.model.adapters.bambi import Presentation
from pointpost.model.entries import Entries
from pointpost.model.fixed import NOTHING_FREE
from pointpost.model.variables import Values


@dataclass(frozen=True)
class Shown:
    """`example` has a value of every variable, and `fixed` those that are held."""

    model: pm.Model
    presentation: Presentation
    entries: Entries
    example: Values
    fixed: Values

    def recovered(self, values: Mapping[str, np.ndarray]) -> Values:
        """The hidden free variables, from those shown in their place. Points lead on each array."""
        found = {}
        for free, shown in self.presentation.stand_ins.items():
            parents = self.entries.parents[shown] - {free}
            if shown in values and free in self.presentation.parts:
                found[free] = self._free_part(free, values[shown])
            elif shown in values and parents <= values.keys():
                # What is shown is linear in what is hidden, entry by entry.
                given, entries = values[shown], self.entries.select([shown])
                at_zero, at_one = (
                    entries({free: np.full(given.shape, x)} | {n: values[n] for n in parents})
                    for x in (0.0, 1.0)
                )
                rise = 1.0 if free in self.presentation.centred else at_one - at_zero
                hidden = (given.reshape(at_zero.shape) - at_zero) / rise
                found[free] = hidden.reshape(given.shape)
        return found

    def in_free_variables(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """A user's values by name, less what is fixed, and with Bambi's intercepts centred."""
        point = dict(point) | ({NOTHING_FREE: np.empty(0)} if NOTHING_FREE in self.example else {})
        for free, (whole, mask) in self.presentation.parts.items():
            if whole in point:
                point[free] = self._free_part(free, _shaped(whole, point[whole], mask.shape))[0]
        for free, shown in self.presentation.centred.items():
            if shown not in point:
                continue
            values = {}
            for name in self.entries.parents[shown]:
                label, example = self.presentation.shown(name), self.example[name]
                label = name if name in self.presentation.parts else label
                values[label] = _shaped(label, point.get(label, example), example.shape)
            point[free] = self.recovered(values)[free][0]
            del point[shown]
        return {name: value for name, value in point.items() if name not in self.fixed}

    def _free_part(self, free: str, wholes: np.ndarray) -> np.ndarray:
        part = wholes[:, self.presentation.parts[free][1]]
        on_simplex = isinstance(self.model[free].owner.op, pm.Dirichlet)
        return part / part.sum(axis=1, keepdims=True) if on_simplex else part


def _shaped(label: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A user's value, as one point."""
    try:
        return np.broadcast_to(np.asarray(value, float), shape)[None]
    except TypeError, ValueError:
        raise PointpostError(f"{label!r} takes numbers of shape {shape}, not {value!r}.") from None
