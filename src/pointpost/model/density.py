"""The compiled density with its weights and data chosen: what estimators work on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from pointpost.errors import PointpostError
from pointpost.model import shell as slots
from pointpost.model import threads
from pointpost.model.hoist import is_column_major, laid_out
from pointpost.model.kernel import Kernel
from pointpost.numerics.climb_many import Objectives
from pointpost.numerics.objective import Array
from pointpost.numerics.whitening import Whitening


@dataclass(frozen=True)
class Callback:
    """A native function and its last argument. `owners` keeps what they point to alive."""

    address: int
    table: np.ndarray
    owners: object


class Density:
    """Weighted terms, plus `prior` times the log prior, plus `jacobian` times the log Jacobian."""

    def __init__(
        self,
        kernel: Kernel,
        prior: float,
        jacobian: float,
        weights: Array | None,
        observed: list[np.ndarray] | None,
    ) -> None:
        self.prior, self.jacobian = prior, jacobian
        self._kernel = kernel
        size = sum(kernel.term_sizes)
        self.weights = np.ones(size) if weights is None else self._checked(weights, (size,))
        data = list(kernel.data.values)
        if observed is not None:
            fresh = kernel.data.refresh(*observed)
            for index, value in zip(kernel.data.swappable, fresh, strict=True):
                data[index] = laid_out(self._checked(value, data[index].shape, data[index].dtype))
        self._arguments = [np.array(float(prior)), np.array(float(jacobian)), self.weights, *data]
        self._table = np.zeros(slots.ARGUMENTS + 2 * len(self._arguments), np.int64)
        self._table[slots.ARGUMENTS :: 2] = [_address(array) for array in self._arguments]

    @property
    def cost(self) -> float:
        """The rough time of one evaluation in seconds, from sizes alone."""
        data_size = sum(value.size for value in self._kernel.data.values)
        return 5e-7 + 1e-8 * len(self.weights) + 5e-10 * data_size

    def __call__(self, points: Array, weights: Array | None = None) -> tuple[Array, Array]:
        return self._run(points, weights, None)

    def terms(self, points: Array) -> Array:
        return self.evaluate(points)[2]

    def evaluate(self, points: Array, weights: Array | None = None) -> tuple[Array, Array, Array]:
        """Values, gradients and unweighted terms."""
        terms = np.full((len(points), len(self.weights)), np.nan)
        return *self._run(points, weights, terms), terms

    def stacked(self, datasets: Sequence[Sequence[np.ndarray]]) -> dict[int, np.ndarray]:
        """For `across`. Each data set lists its observed arrays in order."""
        data = self._kernel.data
        fresh = zip(*(data.refresh(*observed) for observed in datasets), strict=True)
        stacks = {}
        for index, values in zip(data.swappable, fresh, strict=True):
            like = data.values[index]
            stack = self._checked(np.array(values), (len(datasets), *like.shape), like.dtype)
            # Each data set must lie in memory as the compiled code reads it.
            stacks[index] = stack.mT.copy() if is_column_major(like.shape) else stack
        return stacks

    def across(self, stacks: Mapping[int, np.ndarray]) -> Objectives:
        """This density for each of many data sets."""

        def objectives(points: Array, rows: np.ndarray) -> tuple[Array, Array]:
            own = {index: stack[rows] for index, stack in stacks.items()}
            points = self._checked(points, (len(points), len(rows), self._kernel.dimension))
            values, gradients = zip(*(self._run(at, None, None, own) for at in points), strict=True)
            return np.array(values), np.array(gradients)

        return objectives

    def callback(self, whitening: Whitening) -> Callback:
        """The density of whitened coordinates, for nutpie."""
        arrays = [
            np.ascontiguousarray(array, np.float64)
            for array in (whitening.centre, whitening.scales, whitening.axes)
        ]
        table = self._table.copy()
        table[slots.END] = 1
        table[[slots.CENTRE, slots.SCALES, slots.AXES]] = [_address(array) for array in arrays]
        table[slots.AXES_SIZE] = whitening.axes.shape[1]
        return Callback(self._kernel.address, table, (self, arrays))

    def _run(
        self,
        points: Array,
        weights: Array | None,
        terms: Array | None,
        own_data: Mapping[int, np.ndarray] | None = None,
    ) -> tuple[Array, Array]:
        count, dimension = len(points), self._kernel.dimension
        points = self._checked(points, (count, dimension))
        table = self._table.copy()
        if terms is not None:
            table[slots.TERMS] = _address(terms)
        if weights is not None:
            each = np.ndim(weights) == 2
            weights = self._checked(weights, (count,) * each + self.weights.shape)
            table[slots.ARGUMENTS + 4] = _address(weights)
            table[slots.ARGUMENTS + 5] = each * self.weights.nbytes
        for index, stack in (own_data or {}).items():
            slot = slots.ARGUMENTS + 2 * (3 + index)
            table[slot : slot + 2] = _address(stack), stack[:1].nbytes
        values, gradients = np.empty(count), np.full((count, dimension), np.nan)
        kernel = self._kernel

        def work(first: int, end: int) -> None:
            own = table.copy() if end - first < count else table
            own[slots.FIRST], own[slots.END] = first, end
            began = perf_counter()
            kernel.call(dimension, *map(_address, (points, gradients, values, own)))
            kernel.seconds = (perf_counter() - began) / max(end - first, 1)

        threads.share(work, count, kernel.seconds)
        return values, gradients

    @staticmethod
    def _checked(array: Array, shape: tuple[int, ...], dtype: object = np.float64) -> Array:
        """The native code trusts shapes, so a wrong one must stop here."""
        array = np.asarray(array, dtype, order="C")  # type: ignore[call-overload]
        if array.shape != shape:
            raise PointpostError(f"The density needs an array of shape {shape}, not {array.shape}.")
        return array


def _address(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]
