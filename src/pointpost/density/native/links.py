"""From the parametric tensors to the cells' coefficients, and back for the gradient."""

from typing import Any

from pointpost.density.native import slots as s
from pointpost.density.native.pointers import callee, copy, doubles_at, past, wholes_at


@callee
def link(table: Any, memory: Any) -> None:
    parametric, runs = past(memory, table[s.PARAMETRIC_AT]), wholes_at(table[s.LINKS])
    targets, sources = wholes_at(table[s.TARGETS]), wholes_at(table[s.SOURCES])
    numbers = doubles_at(table[s.NUMBERS])
    copy(memory, doubles_at(table[s.BASE]), table[s.COEFFICIENTS])
    for run in range(table[s.LINK_RUNS]):
        count, pattern = runs[2 * run], runs[2 * run + 1]
        target, source = past(memory, targets[0]), past(parametric, sources[0])
        if pattern == s.ONE_SOURCE:
            value = source[0]
            for i in range(count):
                target[i] += numbers[i] * value
        elif pattern == s.IN_STEP:
            for i in range(count):
                target[i] += numbers[i] * source[i]
        else:
            for i in range(count):
                memory[targets[i]] += numbers[i] * parametric[sources[i]]
        targets, sources, numbers = past(targets, count), past(sources, count), past(numbers, count)


@callee
def unlink(table: Any, memory: Any) -> None:
    """The adjoint of `link`."""
    coefficients = past(memory, table[s.COEFFICIENT_ADJOINTS_AT])
    parametric, runs = past(memory, table[s.PARAMETRIC_ADJOINTS_AT]), wholes_at(table[s.LINKS])
    targets, sources = wholes_at(table[s.TARGETS]), wholes_at(table[s.SOURCES])
    numbers = doubles_at(table[s.NUMBERS])
    for run in range(table[s.LINK_RUNS]):
        count, pattern = runs[2 * run], runs[2 * run + 1]
        target, source = past(coefficients, targets[0]), past(parametric, sources[0])
        if pattern == s.ONE_SOURCE:
            total = 0.0
            for i in range(count):
                total += numbers[i] * target[i]
            source[0] += total
        elif pattern == s.IN_STEP:
            for i in range(count):
                source[i] += numbers[i] * target[i]
        else:
            for i in range(count):
                parametric[sources[i]] += numbers[i] * coefficients[targets[i]]
        targets, sources, numbers = past(targets, count), past(sources, count), past(numbers, count)
