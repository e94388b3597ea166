"""Have Numba build a function and all that it calls as one piece of machine code.

By default every callee is optimised and assembled on its own, and again inside each caller. A
density has hundreds of callees, so that is half of its compile time. Callers then run whichever
build the process loaded first, and under fast math the builds round differently, so one seed would
give two sets of draws.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numba
from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from pointpost.process import building_graphs

# Options for a function that only compiled code calls.
CALLEE = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def cfunc(function: Callable[..., Any], signature: Any, cache: bool, unrolls: bool = False) -> Any:
    """As `numba.cfunc`, with NumPy's rules for division by zero.

    Unrolling takes a fifth of the compile time, and pays only for short loops of known length.
    """
    build = numba.cfunc(signature, cache=cache, error_model="numpy", pipeline_class=_Compiler)
    with building_graphs(), patch.object(_Whole, "unrolls", unrolls):
        return build(function)


class _Callee(JITCodeLibrary):
    """Stays unoptimised for its callers to copy. It is assembled only if Python can call it."""

    # A library that comes from a cache is never finalised.
    _has_entry = True

    def finalize(self) -> None:
        names = (function.name for function in self._final_module.functions)
        self._has_entry = any(name.startswith("_ZN7cpython") for name in names)
        super().finalize()

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        if self._has_entry:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self._has_entry:
            super()._finalize_final_module()
        self._finalized = True

    def serialize_using_object_code(self) -> Any:
        return self.serialize_using_bitcode()

    @property
    def codegen(self) -> Any:
        return self._codegen if self._has_entry else SimpleNamespace(set_env=self._set_env)

    def _set_env(self, name: str, environment: Any) -> None:
        """Object mode finds its Python environment through a global, which every copy shares."""
        self._codegen._add_module(binding.parse_assembly(f'@"{name}" = common global ptr null'))
        self._codegen.set_env(name, environment)


class _Whole(JITCodeLibrary):
    unrolls = False

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                # An "internal" copy would keep its name, and later code would call it in place of
                # the original, though LLVM is free to change its arguments.
                function.linkage = "private"
        # The first round inlines, so that reference counts cancel.
        for level in (0, 2):
            tuning = binding.create_pipeline_tuning_options(speed_level=level)
            tuning.loop_unrolling, tuning.slp_vectorization = self.unrolls, False
            tuning.loop_vectorization = tuning.loop_interleaving = level > 0
            builder = binding.create_pass_builder(self._codegen._tm, tuning)
            passes = builder.getModulePassManager()
            if not level:
                passes.add_loop_rotate_pass()
                passes.add_instruction_combine_pass()
                passes.add_jump_threading_pass()
            passes.add_refprune_pass()
            passes.run(self._final_module, builder)


class _Compiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _Whole(codegen, "self-contained")
        self.state.library.enable_object_caching()
        with patch.object(codegen, "_library_class", _Callee):
            return super().compile_extra(function)
