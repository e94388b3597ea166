"""Make a freshly compiled function run the same machine code as its cached copy.

Numba links each callee in as a weak symbol. The process that compiled it then calls the callee's
own earlier build, while others call the copy in the cache, which was optimised once more. Under
fast math the two round differently, so one seed would give two sets of draws.
"""

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                # An "internal" copy would keep its name, and later code would call it in place of
                # the original, though LLVM is free to change its arguments.
                function.linkage = "private"
        super()._optimize_final_module()


class SelfContained(Compiler):
    """A `pipeline_class` whose result keeps a private copy of all that it calls."""

    def define_pipelines(self) -> list[object]:
        self.state.library = _Library(self.state.targetctx.codegen(), "self-contained")
        self.state.library.enable_object_caching()
        return super().define_pipelines()
