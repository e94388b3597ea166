"""Raw memory for compiled code. Loops over pointers compile far sooner than over arrays."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pointpost.density.native.self_contained import CALLEE

DOUBLES, WHOLES = types.CPointer(types.float64), types.CPointer(types.int64)


def callee(function: Callable[..., Any]) -> Any:
    """A function that only compiled code calls. It is compiled once, and not for each constant."""
    compiled = numba.njit(error_model="numpy", fastmath={"reassoc", "contract"}, **CALLEE)(function)
    template_for = compiled.get_call_template
    compiled.get_call_template = lambda given, named: template_for(
        tuple(map(types.unliteral, given)), named
    )
    return compiled


@intrinsic
def address_of(context: Any, pointer: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], context.get_value_type(types.int64))

    return types.int64(pointer), codegen


def _address_as(pointer: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return intrinsic(lambda _, address: (pointer(types.int64), codegen))


doubles_at, wholes_at, bytes_at = map(_address_as, (DOUBLES, WHOLES, types.voidptr))


@intrinsic
def past(context: Any, pointer: Any, count: Any) -> Any:
    """The pointer, `count` entries on."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.int64), codegen


@intrinsic
def call(context: Any, function: Any, arguments: Any) -> Any:
    """Call a C function of words and pointers by its address, which Numba could not cache."""

    def codegen(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        values = [builder.extract_value(given[1], index) for index in range(len(arguments))]
        prototype = ir.FunctionType(ir.IntType(64), [value.type for value in values])
        return builder.call(builder.inttoptr(given[0], prototype.as_pointer()), values)

    return types.int64(types.int64, arguments), codegen


@intrinsic
def select(context: Any, test: Any, yes: Any, no: Any) -> Any:
    """With an `if`, LLVM would choose which of the two to load, and so not vectorise the loop."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(*arguments)

    return yes(types.boolean, yes, yes), codegen


@callee
def fill(target: Any, count: int, value: float) -> None:
    for index in range(count):
        target[index] = value


@callee
def copy(target: Any, source: Any, count: int) -> None:
    for index in range(count):
        target[index] = source[index]
