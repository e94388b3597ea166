"""Machine code on disk, under a key that covers all the source that it embeds."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
from pytensor.link.numba.cache import NUMBA_CACHE_PATH, compile_numba_function_src

from pointpost.density.native import self_contained

_PACKAGE = Path(__file__).parents[2]
# Besides this folder's own files.
_EMBEDDED = (
    "model/graph.py",
    "numerics/reparameterise/recentring.py",
    "numerics/formulas.py",
    "numerics/reparameterise/correlations.py",
    "numerics/reparameterise/skew.py",
    "numerics/integrate/cholesky.py",
    "numerics/integrate/modes.py",
)

_loaded: dict[str, Any] = {}


def native_function(
    source: str,
    signature: Any,
    recipe: str | None,
    names: dict[str, Any],
    callees: Callable[[], tuple[dict[str, Any], bool]] = lambda: ({}, True),
    unrolls: bool = False,
) -> Any:
    """The function `kernel` in `source`, whose globals are `names` and `callees`.

    `recipe` says all that the code depends on, or is None if that cannot be told. `callees` is
    called only if the cache has no such code, and also says whether Numba can cache them.
    """
    key = recipe and sha256(f"{recipe}{source}{_code_version()}".encode()).hexdigest()
    if key in _loaded:
        return _loaded[key]

    def compiled(known: dict[str, Any], key: str | None) -> Any:
        function = compile_numba_function_src(
            source, "kernel", {"__name__": __name__} | known, cache_key=key
        )
        return self_contained.cfunc(function, signature, key is not None, unrolls)

    if key is None or not pytensor.config.numba__cache:
        return compiled(names | callees()[0], None)
    try:
        # Numba looks callees up only when its cache misses, so a hit never builds them.
        _loaded[key] = compiled(names, key)
        return _loaded[key]
    except Exception:
        # The code is missing or damaged.
        found, cacheable = callees()
    try:
        for path in Path(NUMBA_CACHE_PATH).glob(f"*{key}*"):
            path.unlink()
        _loaded[key] = compiled(names | found, key if cacheable else None)
    except OSError:
        _loaded[key] = compiled(names | found, None)
    return _loaded[key]


@cache
def _code_version() -> str:
    files = [*sorted(Path(__file__).parent.glob("*.py")), *(_PACKAGE / name for name in _EMBEDDED)]
    ours = sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    theirs = [module.__version__ for module in (pm, pytensor, numba, np)]
    return f"{ours}{theirs}{pytensor.config.numba__fastmath}"
