"""A hash of a graph that is the same in every process, to find its compiled code again."""

import dataclasses
import pickle
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.op import HasInnerGraph, Op
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.graph.type import Type


class _Opaque(Exception):
    """The graph runs code that can change while the graph stays the same."""


def fingerprint(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> str | None:
    """None when the graph holds a user's own Op."""
    try:
        return _hash_graph(inputs, outputs)
    except _Opaque:
        return None


def model_hash(model: pm.Model) -> str | None:
    """Of the model's graph and every number in it. None if it holds a user's own code."""
    outputs = [*model.basic_RVs, *model.potentials, *model.deterministics]
    shared = [v for v in graph_inputs(outputs) if isinstance(v, SharedVariable)]
    if (graph := fingerprint(shared, outputs)) is None:
        return None
    digest = sha256(graph.encode())
    for variable in shared:
        if isinstance(value := variable.get_value(borrow=True), np.ndarray):
            digest.update(value.tobytes())
    return digest.hexdigest()


def _hash_graph(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> str:
    names = {v: f"input {index} {_describe(v.type)}" for index, v in enumerate(inputs)}

    def name(variable: Variable) -> str:
        if variable in names:
            return names[variable]
        if not isinstance(variable, Constant):
            raise _Opaque
        return _describe(variable.type) + _describe(variable.data)

    for node in toposort(outputs, blockers=inputs):
        call = _digest(_describe(node.op), *map(name, node.inputs))
        names.update({v: f"{call} {i} {_describe(v.type)}" for i, v in enumerate(node.outputs)})
    return _digest(*map(name, [*inputs, *outputs]))


def _digest(*parts: str) -> str:
    return sha256("\n".join(parts).encode()).hexdigest()


def _describe(value: Any) -> str:
    if value is None or isinstance(value, str | int | float | slice | np.generic | np.dtype):
        return repr(value)
    if isinstance(value, type) and issubclass(value, Exception):
        return value.__name__
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.shape}{sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, tuple | list):
        return f"({','.join(map(_describe, value))})"
    if isinstance(value, Mapping):
        return _describe(sorted(value.items()))
    if type(value).__module__.startswith("scipy.sparse"):
        return sha256(pickle.dumps(value)).hexdigest()
    kind = f"{type(value).__module__}.{type(value).__qualname__}"
    if not kind.startswith(("pytensor.", "pymc.")) or "<locals>" in kind:
        raise _Opaque
    if dataclasses.is_dataclass(value):
        return kind + _describe(vars(value))
    if not isinstance(value, Op | Type):
        raise _Opaque
    if isinstance(value, HasInnerGraph):
        if any(item is not None for key, item in vars(value).items() if key.endswith("_overrides")):
            raise _Opaque
        kind += _hash_graph(value.inner_inputs, value.inner_outputs)
        return kind + _describe(
            [getattr(value, key, None) for key in ("info", "truncate_gradient")]
        )
    if hasattr(value, "__props__"):
        return kind + _describe([getattr(value, key) for key in value.__props__])
    if kind.startswith("pytensor.scalar.") or isinstance(value, Type):
        return kind + str(value)
    return kind + _describe({k: v for k, v in vars(value).items() if not k.startswith("_")})
