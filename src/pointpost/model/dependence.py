"""Which free variables each expression of a model depends on."""

from collections import defaultdict
from collections.abc import Iterable

import pymc as pm
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import walk
from pytensor.tensor.shape import Shape, Shape_i


class Dependence:
    """A model's graph, cut at its random variables. Using only a shape is no dependence."""

    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self.free = set(model.free_RVs)
        self._random = set(model.basic_RVs)
        self._parents: dict[Variable, set[Variable]] = {}

    def inputs(self, variable: Variable) -> list[Variable]:
        """What an expression is computed from. A model's random variable is a leaf."""
        node = variable.owner
        if node is None or variable in self._random or isinstance(node.op, Shape | Shape_i):
            return []
        return node.inputs

    def ancestors(self, variables: Iterable[Variable]) -> Iterable[Variable]:
        return walk(variables, self.inputs)

    def is_free(self, expression: Variable) -> bool:
        """Whether any free variable moves the expression."""
        return not self.free.isdisjoint(self.ancestors([expression]))

    def parents(self, term: Variable) -> set[Variable]:
        """The free variables in the density of a random variable, or in a Potential."""
        if term not in self._parents:
            self._parents[term] = self.free.intersection(self.ancestors(self._arguments(term)))
        return self._parents[term]

    def with_ancestors(self, variables: Iterable[Variable]) -> set[Variable]:
        return set(walk(variables, self.parents))

    def users(self, terms: Iterable[Variable]) -> dict[Variable, list[Apply | None]]:
        """The operations that take each expression on its way to the terms, which are None."""
        roots = [argument for term in terms for argument in self._arguments(term)]
        users: dict[Variable, list[Apply | None]] = defaultdict(list)
        for root in roots:
            users[root].append(None)
        for variable in self.ancestors(roots):
            for argument in self.inputs(variable):
                users[argument].append(variable.owner)
        return users

    def _arguments(self, term: Variable) -> list[Variable]:
        if term not in self._random:
            return [term]
        if term in self.free:
            return term.owner.inputs
        # A partly observed multivariate variable scores its missing part with its observed one.
        return term.owner.inputs + [part for part in term.owner.outputs if part in self.free]
