"""Scalar formulas and their exact derivatives, as small programs to run over many rows.

PyTensor would take seconds over the third derivatives that Laplace's method needs. These take
milliseconds, and are not compiled.
"""

import math
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np


class Op(IntEnum):
    # The machine runs these.
    NUMBER = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    NEGATE = auto()
    ABS = auto()
    LESS = auto()
    EQUAL = auto()
    SELECT = auto()
    SQRT = auto()
    EXP = auto()
    LOG = auto()
    LOG1P = auto()
    EXPM1 = auto()
    SIN = auto()
    COS = auto()
    ARCTAN = auto()
    ERFC = auto()
    ERFCX = auto()
    GAMMALN = auto()
    DIGAMMA = auto()
    POLYGAMMA = auto()
    STORE = auto()
    ACCUMULATE = auto()
    # These keep their meaning until the derivatives are taken.
    INPUT = auto()
    SIGMOID = auto()
    SOFTPLUS = auto()
    LOGADDEXP = auto()
    LOG1MEXP = auto()


_FOLDED: dict[Op, Callable[..., Any]] = {
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
    Op.NEGATE: operator.neg,
    Op.LESS: operator.lt,
    Op.EQUAL: operator.eq,
}
_POSITIVE = (Op.EXP, Op.SIGMOID, Op.SOFTPLUS)


class Formulas:
    """A set of expressions, each an index. Equal ones share an index."""

    def __init__(self) -> None:
        self.nodes: list[tuple[Any, ...]] = []
        self._indices: dict[tuple[Any, ...], int] = {}
        self._derivatives: dict[tuple[int, int], int] = {}
        self._lowered: dict[int, int] = {}
        self.zero, self.one = self.number(0.0), self.number(1.0)

    def number(self, value: float) -> int:
        return self._index(Op.NUMBER, float(value) + 0.0)

    def input(self, name: Hashable) -> int:
        return self._index(Op.INPUT, name)

    def value_of(self, node: int) -> float | None:
        return self.nodes[node][1] if self.nodes[node][0] is Op.NUMBER else None

    def __call__(self, op: Op, *operands: int) -> int:
        values = [*map(self.value_of, operands)]
        if op in _FOLDED and None not in values:
            return self.number(_FOLDED[op](*values))
        if op in (Op.ADD, Op.MULTIPLY, Op.EQUAL):
            operands = tuple(sorted(operands))
        simpler = self._simplified(op, *operands)
        return self._index(op, *operands) if simpler is None else simpler

    def total(self, terms: Sequence[int]) -> int:
        result = self.zero
        for term in terms:
            result = self(Op.ADD, result, term)
        return result

    def power(self, base: int, exponent: int) -> int:
        value = self.value_of(exponent)
        if value is None or not (2 * value).is_integer() or abs(value) > 8:
            return self(Op.EXP, self(Op.MULTIPLY, exponent, self(Op.LOG, base)))
        result = self(Op.SQRT, base) if value % 1 else self.one
        for _ in range(int(abs(value))):
            result = self(Op.MULTIPLY, result, base)
        return self(Op.DIVIDE, self.one, result) if value < 0 else result

    def reached(self, roots: Sequence[int]) -> list[int]:
        """The nodes that the roots are made of, operands first."""
        found, pending = set(roots), list(roots)
        while pending:
            fresh = set(self._operands(pending.pop())) - found
            found |= fresh
            pending += fresh
        return sorted(found)

    def branches_on(self, root: int, inputs: Sequence[int]) -> bool:
        """Whether these inputs can change which branch is taken."""
        kinks = (Op.LESS, Op.EQUAL, Op.ABS)
        tests = [node for node in self.reached([root]) if self.nodes[node][0] in kinks]
        return not set(inputs).isdisjoint(self.reached(tests))

    def derivative(self, node: int, by: int) -> int:
        """Forwards, so that a branch that is not taken cannot spoil it with a NaN."""
        if (node, by) not in self._derivatives:
            self._derivatives[node, by] = self.one if node == by else self._differentiate(node, by)
        return self._derivatives[node, by]

    def lowered(self, node: int) -> int:
        """The same in operations that the machine has. Logistic functions share one exponential."""
        if node not in self._lowered:
            op, *_ = self.nodes[node]
            operands = [*map(self.lowered, self._operands(node))]
            if op in (Op.SIGMOID, Op.SOFTPLUS, Op.LOGADDEXP):
                self._lowered[node] = self._logistic(op, *operands)
            elif op is Op.LOG1MEXP:
                self._lowered[node] = self._log1mexp(*operands)
            else:
                self._lowered[node] = self(op, *operands) if operands else node
        return self._lowered[node]

    def _index(self, *node: Any) -> int:
        if node not in self._indices:
            self._indices[node] = len(self.nodes)
            self.nodes.append(node)
        return self._indices[node]

    def _operands(self, node: int) -> Sequence[int]:
        op, *operands = self.nodes[node]
        return () if op in (Op.NUMBER, Op.INPUT) else operands

    def _simplified(self, op: Op, a: int, b: int = 0, c: int = 0) -> int | None:
        """Besides saving work, these keep a logarithm of a link function from overflowing."""
        zero, one, first, second = self.zero, self.one, self.nodes[a], self.nodes[b]
        match op, first:
            case Op.ADD, _ if a == zero:
                return b
            case Op.SUBTRACT, _ if b == zero:
                return a
            case Op.SUBTRACT, _ if a == zero:
                return self(Op.NEGATE, b)
            case Op.SUBTRACT, _ if a == one and second[0] is Op.SIGMOID:
                return self(Op.SIGMOID, self(Op.NEGATE, second[1]))
            case Op.MULTIPLY | Op.DIVIDE, _ if a == zero:
                return zero
            case Op.MULTIPLY, _ if a == one:
                return b
            case Op.DIVIDE, _ if b == one:
                return a
            case Op.DIVIDE, _ if a == one and second[:2] == (Op.ADD, one):
                if (inner := self.nodes[second[2]])[0] is Op.EXP:
                    return self(Op.SIGMOID, self(Op.NEGATE, inner[1]))
            case (Op.NEGATE, (Op.NEGATE, inner)) | (Op.LOG, (Op.EXP, inner)):
                return inner
            case Op.ABS, (Op.NEGATE, inner):
                return self(Op.ABS, inner)
            case Op.LOG, (Op.SIGMOID, inner):
                return self(Op.NEGATE, self(Op.SOFTPLUS, self(Op.NEGATE, inner)))
            case Op.LOG, (Op.ADD, left, inner) if left == one:
                return self(Op.LOG1P, inner)
            case Op.LOG1P, (Op.EXP, inner):
                return self(Op.SOFTPLUS, inner)
            case Op.LOG1P, (Op.NEGATE, inner) if self.nodes[inner][0] is Op.SIGMOID:
                return self(Op.LOG, self(Op.SUBTRACT, one, inner))
            case Op.LOG1P, (Op.NEGATE, inner) if self.nodes[inner][:2] == (Op.SUBTRACT, one):
                return self(Op.LOG, self.nodes[inner][2])
            case Op.LOG1P, (Op.NEGATE, inner) if self.nodes[inner][0] is Op.EXP:
                return self(Op.LOG1MEXP, self.nodes[inner][1])
            case Op.LOG, (Op.SUBTRACT, left, inner) if left == one:
                return self(Op.LOG1P, self(Op.NEGATE, inner))
            case Op.LOG1MEXP, (Op.LOG1MEXP, inner):
                return inner
            case Op.LOG1MEXP, (Op.SELECT, test, *branches):
                return self(Op.SELECT, test, *(self(op, branch) for branch in branches))
            case Op.LOG1MEXP, (Op.NEGATE, inner) if self.nodes[inner][0] is Op.SOFTPLUS:
                return self(Op.LOG, self(Op.SIGMOID, self.nodes[inner][1]))
            case Op.LESS, _ if a == zero and second[0] in _POSITIVE:
                return one
            case Op.LESS, (kind, *_) if b == zero and kind in _POSITIVE:
                return zero
            case Op.LESS, _ if a == one and second[0] is Op.SIGMOID:
                return zero
            case Op.EQUAL, _ if a == zero and second[0] in _POSITIVE:
                return zero
            case Op.SELECT, (Op.NUMBER, value):
                return b if value else c
            case Op.SELECT, _ if b == c:
                return b
        return None

    def _differentiate(self, node: int, by: int) -> int:
        op, operands = self.nodes[node][0], self._operands(node)
        if not operands or op in (Op.LESS, Op.EQUAL):
            return self.zero
        slopes = [self.derivative(operand, by) for operand in operands]
        match op:
            case Op.ADD | Op.SUBTRACT | Op.NEGATE:
                return self(op, *slopes)
            case Op.SELECT:
                return self(op, operands[0], *slopes[1:])
            case Op.DIVIDE:
                top = self(Op.SUBTRACT, slopes[0], self(Op.MULTIPLY, node, slopes[1]))
                return self(Op.DIVIDE, top, operands[1])
        moved = [(place, slope) for place, slope in enumerate(slopes) if slope != self.zero]
        return self.total([self(Op.MULTIPLY, self._partial(node, p), s) for p, s in moved])

    def _partial(self, node: int, place: int) -> int:
        op, *operands = self.nodes[node]
        x, other, one = operands[place], operands[-1 - place], self.one
        match op:
            case Op.MULTIPLY:
                return other
            case Op.ABS:
                return self(Op.SELECT, self(Op.LESS, x, self.zero), self.number(-1), one)
            case Op.SQRT:
                return self(Op.DIVIDE, self.number(0.5), node)
            case Op.EXP | Op.EXPM1:
                return self(Op.EXP, x)
            case Op.LOG:
                return self(Op.DIVIDE, one, x)
            case Op.LOG1P:
                return self(Op.DIVIDE, one, self(Op.ADD, one, x))
            case Op.SIN:
                return self(Op.COS, x)
            case Op.COS:
                return self(Op.NEGATE, self(Op.SIN, x))
            case Op.ARCTAN:
                return self(Op.DIVIDE, one, self(Op.ADD, one, self(Op.MULTIPLY, x, x)))
            case Op.ERFC:
                bell = self(Op.EXP, self(Op.NEGATE, self(Op.MULTIPLY, x, x)))
                return self(Op.MULTIPLY, self.number(-2 / math.sqrt(math.pi)), bell)
            case Op.ERFCX:
                half = self(Op.SUBTRACT, self(Op.MULTIPLY, x, node), self.number(math.pi**-0.5))
                return self(Op.ADD, half, half)
            case Op.GAMMALN:
                return self(Op.DIGAMMA, x)
            case Op.DIGAMMA:
                return self(Op.POLYGAMMA, x, one)
            case Op.POLYGAMMA:
                return self(Op.POLYGAMMA, x, self(Op.ADD, other, one))
            case Op.SIGMOID:
                return self(Op.MULTIPLY, node, self(Op.SIGMOID, self(Op.NEGATE, x)))
            case Op.SOFTPLUS:
                return self(Op.SIGMOID, x)
            case Op.LOG1MEXP:
                return self(Op.NEGATE, self(Op.EXP, self(Op.SUBTRACT, x, node)))
        gap = self(Op.SUBTRACT, *operands)
        return self(Op.SIGMOID, self(Op.NEGATE, gap) if place else gap)

    def _log1mexp(self, x: int) -> int:
        """log(1 - exp(x)), each form where it keeps its digits (Mächler, 2012)."""
        far = self._index(Op.LOG1P, self(Op.NEGATE, self(Op.EXP, x)))
        near = self(Op.LOG, self(Op.NEGATE, self(Op.EXPM1, x)))
        return self(Op.SELECT, self(Op.LESS, x, self.number(-math.log(2))), far, near)

    def _logistic(self, op: Op, a: int, b: int = 0) -> int:
        """A softplus is the log of the sum of exp(a) and exp(0), and `b` is then that zero."""
        # Simplifying the last steps would only turn them back.
        gap = self(Op.SUBTRACT, a, b)
        small, above = self(Op.EXP, self(Op.NEGATE, self(Op.ABS, gap))), self(Op.LESS, b, a)
        if op is Op.SIGMOID:
            share = self._index(Op.DIVIDE, self.one, self(Op.ADD, self.one, small))
            return self(Op.MULTIPLY, self(Op.SELECT, above, self.one, small), share)
        return self(Op.ADD, self(Op.SELECT, above, a, b), self._index(Op.LOG1P, small))


# A program works on this many rows at a time, so that its registers stay in the fastest cache.
CHUNK = 128


class Output(NamedTuple):
    """A formula that is weighted and then stored in, or added to, the column at `offset`."""

    node: int
    offset: int
    op: Op = Op.STORE


def program(
    formulas: Formulas,
    outputs: Sequence[Output],
    columns: Mapping[int, int],
    weights: int,
    registers_at: int,
) -> tuple[np.ndarray, int]:
    """The instructions, and how many numbers their registers take, from `registers_at` on.

    `columns` gives each input's offset in the memory, as `weights` does that of the rows' weights.
    An instruction is an `Op`, then a pair for the result and for each of three operands: an
    offset, and 1 if that moves with the rows. A number's bits stand as its first operand.
    """
    outputs = [output._replace(node=formulas.lowered(output.node)) for output in outputs]
    nodes = formulas.reached([output.node for output in outputs])
    last_use = {operand: node for node in nodes for operand in formulas._operands(node)}
    last_use |= {output.node: -1 for output in outputs}
    # A number keeps a register of its own, which is filled once for all the rows.
    last_use |= {node: -1 for node in nodes if formulas.value_of(node) is not None}
    places = {node: (offset, 1) for node, offset in columns.items()}
    free: list[tuple[int, int]] = []
    lines, registers = [], 0
    for node in nodes:
        op, *operands = formulas.nodes[node]
        if op is Op.INPUT:
            continue
        if not free or op is Op.NUMBER:
            free.append((registers_at + CHUNK * registers, 0))
            registers += 1
        # Operands are released only afterwards: a loop over overlapping arrays is not vectorised.
        places[node] = free.pop()
        if op is Op.NUMBER:
            lines.append([op, *places[node], np.float64(operands[0]).view(np.int64)])
            continue
        lines.append([op, *places[node], *(part for x in operands for part in places[x])])
        free += [places[x] for x in set(operands) if last_use[x] == node and x not in columns]
    lines += [[op, offset, 1, *places[node], weights, 1] for node, offset, op in outputs]
    padded = [line + [0] * (9 - len(line)) for line in lines]
    return np.array(padded, np.int64).reshape(-1, 9), CHUNK * registers
