"""The compiled density with its weights and data chosen: what estimators work on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pointpost.density.native import shell as slots
from pointpost.density.native.kernel import Kernel, address
from pointpost.density.native.row_count import of_rows
from pointpost.errors import PointpostError
from pointpost.numerics import cost
from pointpost.numerics.objective import Array
from pointpost.numerics.optimise.climb_many import Objectives
from pointpost.numerics.reparameterise.whitening import Whitening


@dataclass(frozen=True)
class Callback:
    """A native function and its last argument. `owners` keeps what they point to alive."""

    address: int
    table: np.ndarray
    owners: object


def whitened_callback(
    function: int, table: np.ndarray, whitening: Whitening | None, owner: object
) -> Callback:
    """For any native function whose table begins as the shell's does."""
    table[slots.END], arrays = 1, []
    if whitening is not None:
        parts = whitening.centre, whitening.scales, whitening.axes
        arrays = [np.ascontiguousarray(part, np.float64) for part in parts]
        arrays.insert(2, np.ascontiguousarray(whitening.sources, np.int64))
        table[slots.CENTRE : slots.AXES + 1] = [address(array) for array in arrays]
        table[slots.AXES_SIZE] = whitening.axes.shape[1]
    return Callback(function, table, (owner, arrays))


class _Arguments:
    """Arrays for the kernel, and the table that points to them."""

    def __init__(
        self, kernel: Kernel, factors: Array, weights: Array, data: list[np.ndarray], rows: int
    ) -> None:
        """`factors` are the weights of the prior and of the Jacobian."""
        self.weights, self.data = weights, data
        self._arrays = [factors[:1], factors[1:], weights, *data]
        self._layout = slots.layout(kernel.shapes, [size.at(rows) for size in kernel.sizes], data)
        self.table = np.zeros(slots.ARGUMENTS + 2 * len(self._arrays), np.int64)
        self.table[slots.ARGUMENTS :: 2] = [address(array) for array in self._arrays]
        self.table[[slots.LAYOUT, slots.TERM_COUNT]] = address(self._layout), len(weights)


class NativeDensity(ABC):
    """A `Target`'s density as machine code, which is `code`'s.

    `cost` is the rough time of one evaluation in seconds.
    """

    code: Any
    weights: Array
    cost: float

    @abstractmethod
    def __call__(self, points: Array, weights: Array | None = None) -> tuple[Array, Array]:
        """Values and gradients. `weights`, for all points or for each, replace its own."""

    @abstractmethod
    def terms(self, points: Array) -> Array:
        """Each term's value before weighting."""

    def used_terms(self, points: Array) -> Array:
        """The same, for the terms whose weight is not zero."""
        return self.terms(points).compress(self.weights != 0, axis=1)

    @abstractmethod
    def evaluate(self, points: Array, weights: Array | None = None) -> tuple[Array, Array, Array]:
        """Values, gradients and terms."""

    @abstractmethod
    def callback(self, whitening: Whitening | None) -> Callback:
        """The density of one point, in whitened coordinates if they are given."""


class KernelDensity(NativeDensity):
    """Where the kernel allows, rows whose weights are all zero are not read."""

    def __init__(
        self,
        kernel: Kernel,
        prior: float,
        jacobian: float,
        weights: Array,
        observed: list[np.ndarray] | None,
    ) -> None:
        self.prior, self.jacobian = prior, jacobian
        self.kernel = self.code = kernel
        size = sum(extent.at(kernel.rows) for extent in kernel.sizes)
        self.weights = checked(weights, (size,))
        data = list(kernel.data.values)
        if observed is not None:
            fresh = kernel.data.refresh(*observed)
            for index, value in zip(kernel.data.swappable, fresh, strict=True):
                value = checked(value, data[index].shape, data[index].dtype)
                data[index] = np.asarray(value, order=kernel.data.orders[index])
        factors = np.array([prior, jacobian], float)
        self._whole = self._used = _Arguments(kernel, factors, self.weights, data, kernel.rows)
        if kernel.rows and not self.weights.all():
            rows, terms = _used_rows(kernel, self.weights)
            data = of_rows(kernel.data, data, rows)
            self._used = _Arguments(kernel, factors, self.weights[terms], data, len(rows))
        counts = len(self._used.weights), sum(value.size for value in self._used.data)
        self.cost = cost.native_evaluation(*counts, kernel.factored_entries)

    def __call__(self, points: Array, weights: Array | None = None) -> tuple[Array, Array]:
        return self._run(self._used if weights is None else self._whole, points, weights, None)

    def terms(self, points: Array) -> Array:
        return self.evaluate(points)[2]

    def evaluate(self, points: Array, weights: Array | None = None) -> tuple[Array, Array, Array]:
        terms = np.full((len(points), len(self.weights)), np.nan)
        return *self._run(self._whole, points, weights, terms), terms

    def used_terms(self, points: Array) -> Array:
        terms = np.full((len(points), len(self._used.weights)), np.nan)
        self._run(self._used, points, None, terms)
        return terms.compress(self._used.weights != 0, axis=1)

    def stacked(self, datasets: Sequence[Sequence[np.ndarray]]) -> dict[int, np.ndarray]:
        """For `across`. Each data set lists its observed arrays in order."""
        data = self.kernel.data
        fresh = zip(*(data.refresh(*observed) for observed in datasets), strict=True)
        stacks = {}
        for index, values in zip(data.swappable, fresh, strict=True):
            like = data.values[index]
            stack = checked(np.array(values), (len(datasets), *like.shape), like.dtype)
            # Each data set must lie in memory as the compiled code reads it.
            stacks[index] = stack.mT.copy() if data.orders[index] == "F" else stack
        return stacks

    def across(self, stacks: Mapping[int, np.ndarray]) -> Objectives:
        """This density for each of many data sets."""

        def objectives(points: Array, rows: np.ndarray) -> tuple[Array, Array]:
            own = {index: stack[rows] for index, stack in stacks.items()}
            points = checked(points, (len(points), len(rows), self.kernel.dimension))
            found = [self._run(self._whole, at, None, None, own) for at in points]
            values, gradients = zip(*found, strict=True)
            return np.array(values), np.array(gradients)

        return objectives

    def callback(self, whitening: Whitening | None) -> Callback:
        return whitened_callback(
            self.kernel.function.address, self._used.table.copy(), whitening, self
        )

    def _run(
        self,
        rows: _Arguments,
        points: Array,
        weights: Array | None,
        terms: Array | None,
        own_data: Mapping[int, np.ndarray] | None = None,
    ) -> tuple[Array, Array]:
        count, dimension = len(points), self.kernel.dimension
        points = checked(points, (count, dimension))
        table = rows.table.copy()
        arguments = table[slots.ARGUMENTS :].reshape(-1, 2)
        if terms is not None:
            table[slots.TERMS] = address(terms)
        if weights is not None:
            each = np.ndim(weights) == 2
            weights = checked(weights, (count,) * each + self.weights.shape)
            arguments[slots.WEIGHTS] = address(weights), each * self.weights.nbytes
        for index, stack in (own_data or {}).items():
            arguments[slots.DATA + index] = address(stack), stack[:1].nbytes
        return self.kernel.function(table, points)


def _used_rows(kernel: Kernel, weights: Array) -> tuple[np.ndarray, np.ndarray]:
    """The rows with any weight, or else the first, and which terms are left with those alone."""
    ends = np.cumsum([extent.at(kernel.rows) for extent in kernel.sizes])
    parts = list(zip(kernel.sizes, np.split(weights, ends[:-1]), strict=True))
    used = np.any(np.hstack([w.reshape(kernel.rows, -1) for size, w in parts if size.per_row]), 1)
    used[0] |= not used.any()
    terms = [
        used.repeat(size.per_row) if size.per_row else np.ones(len(w), bool) for size, w in parts
    ]
    return np.flatnonzero(used), np.concatenate(terms)


def checked(array: Array, shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """The native code trusts shapes, so a wrong one must stop here."""
    array = np.asarray(array, dtype, order="C")
    if array.shape != shape:
        raise PointpostError(f"The density needs an array of shape {shape}, not {array.shape}.")
    return array
