"""The numbers that cells read: each is a constant plus multiples of entries of parametric tensors.

Those tensors depend on no latent. An ordinary kernel computes them as its terms, so that with their
adjoints as its weights, it also carries a gradient back to the parameters.
"""

from collections.abc import Sequence
from math import prod

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.graph.replace import clone_replace

from pointpost.density.native import shell
from pointpost.density.native import slots as s
from pointpost.density.native.kernel import Kernel
from pointpost.density.predictors.cells import Entries
from pointpost.density.predictors.summands import origin
from pointpost.density.predictors.tensors import Kind, Tensors, Unstructured
from pointpost.model.evaluate import interpret
from pointpost.model.problem import Problem
from pointpost.numerics.integrate.joint import Indices
from pointpost.numerics.objective import Array

type Links = list[tuple[Indices, Indices, Array]]


def whole_lines(count: int) -> int:
    return count + -count % s.LINE


def _pattern(targets: Indices, sources: Indices) -> int:
    if (np.diff(targets) != 1).any():
        return s.SCATTERED
    steps = np.diff(sources)
    return s.ONE_SOURCE if not steps.any() else s.IN_STEP if (steps == 1).all() else s.SCATTERED


class Coefficients:
    def __init__(self, tensors: Tensors) -> None:
        self._tensors, self.count, self.parametric_count = tensors, 0, 0
        self._constants: list[tuple[Indices, Array]] = []
        self._observed: list[tuple[Variable, Indices, Indices, Array]] = []
        self._parametric: dict[Variable, int] = {}
        self._products: dict[tuple[Variable, ...], Variable] = {}
        self._links: Links = []

    def reserve(self, count: int) -> int:
        first, self.count = self.count, self.count + whole_lines(count)
        return first

    def link(self, targets: Indices, numbers: Array, factors: Sequence[Entries]) -> bool:
        """Add to each target its number times its entry of every factor.

        Returns whether the parameters move what is added.
        """
        tensors, varying = self._tensors, []
        for tensor, places in (origin(tensors, *entries) for entries in factors):
            if tensors.kind(tensor) is Kind.DATA:
                numbers = numbers * tensors.value(tensor).ravel()[places]
            else:
                varying.append((tensor, places))
        if not varying:
            self._constants.append((targets, numbers))
            return False
        tensor, places = self._product(varying)
        if tensors.kind(tensor) is Kind.OBSERVED:
            self._observed.append((tensor, targets, places, numbers))
            return False
        if tensor not in self._parametric:
            self._parametric[tensor] = self.parametric_count
            self.parametric_count += tensors.value(tensor).size
        if len(targets):
            self._links.append((targets, self._parametric[tensor] + places, numbers))
        return bool(len(targets))

    def compile(self, problem: Problem, priors: Sequence[Variable]) -> None:
        """`priors` are the first three parts of the problem's density."""
        if not self._links:
            raise Unstructured
        tensors, graph = self._tensors, problem.graph
        self.targets, self.sources, self.numbers = map(
            np.concatenate, zip(*self._links, strict=True)
        )
        self.runs = np.array([(len(link[0]), _pattern(*link[:2])) for link in self._links])
        prior, jacobian, outside = priors
        checks = [pt.as_tensor(c) for c in tensors.conditions if tensors.kind(c) > Kind.DATA]
        outside = pt.add(outside, *(pt.eq(check, 0).astype("float64") for check in checks))
        parts = [prior, jacobian, outside, *(t.astype("float64") for t in self._parametric)]
        parts += [tensor for tensor, *_ in self._observed]
        # The latents lend these only their shapes.
        latents = {v: pt.zeros(v.type.shape) for v in graph.free.values() if tensors.is_latent(v)}
        parts = clone_replace(parts, latents)
        split = 3 + len(self._parametric)
        point = {v: tensors.value(v) for v in graph.free.values() if v not in latents}
        observed = {graph.observed[name]: values for name, values in problem.observed.items()}
        shapes = [tensors.shape(tensor) for tensor in self._parametric]
        self.kernel = Kernel(parts[:split], point, observed, shapes, any_lengths=True)
        self.table_size = shell.ARGUMENTS + 2 * (shell.DATA + len(self.kernel.data.inputs))
        # And so do the parameters to these.
        of_observed = clone_replace(parts[split:], {v: pt.zeros(v.type.shape) for v in point})
        self._of_observed = interpret(list(observed), of_observed, checks=False)
        del self._tensors

    def base(self, observed: Sequence[np.ndarray], length: int) -> Array:
        """What no parameter moves, padded with zeros to this length."""
        parts = list(self._constants)
        for values, (_, targets, places, numbers) in zip(
            self._of_observed(*observed), self._observed, strict=True
        ):
            parts.append((targets, numbers * np.ravel(values)[places]))
        base = np.zeros(length)
        for targets, numbers in parts:
            np.add.at(base, targets, numbers)
        return base

    def _product(self, factors: Sequence[Entries]) -> Entries:
        """One tensor, with an entry for each combination that occurs."""
        if len(factors) == 1:
            return factors[0]
        sizes = [self._tensors.value(tensor).size for tensor, _ in factors]
        flat = [tensor.astype("float64").ravel() for tensor, _ in factors]
        if max(sizes) == prod(sizes):
            key = tuple(tensor for tensor, _ in factors)
            flat = [
                part if size > 1 else part.sum() for part, size in zip(flat, sizes, strict=True)
            ]
            return self._products.setdefault(key, pt.mul(*flat)), factors[sizes.index(max(sizes))][
                1
            ]
        combined = np.ravel_multi_index([places for _, places in factors], sizes)
        distinct, places = np.unique(combined, return_inverse=True)
        chosen = np.unravel_index(distinct, sizes)
        return pt.mul(*(part[own] for part, own in zip(flat, chosen, strict=True))), places
