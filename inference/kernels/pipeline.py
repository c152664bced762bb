"""Spare LLVM the work that numba would have it repeat. It is most of a first run's time.

numba optimises every function twice and generates its machine code, and then does so again for each caller
into which it is inlined. Avoiding that overrides private methods, which any release of numba may change. So
it is done only for the releases that the tests have run on. Others compile the same code in their own way,
which takes longer.
"""

from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_TESTED_RELEASES = ("0.68.",)
_OVERRIDDEN = "_optimize_functions", "_optimize_final_module", "_finalize_final_module"


class _Inlined(JITCodeLibrary):
    """A function that only exists inside its callers needs no machine code or optimisation of its own."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Without machine code, there is no place for numba to store the function's Python environment."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _Called(_Inlined):
    """As ``_Inlined``, but a caller gets one copy of it, however often it calls it."""

    def _optimize_functions(self, module: Any) -> None:
        super()._optimize_functions(module)
        for function in module.functions:
            if not function.is_declaration:
                function.add_function_attribute("noinline")


class _OptimisedOnce(JITCodeLibrary):
    """numba's first round serves to prune reference counts, which a function that allocates nothing lacks."""

    _optimize_functions = _Inlined._optimize_functions

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization, options.slp_vectorization = True, False
        options.loop_unrolling = False  # It takes a third of the time, and the code runs no faster.
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


def _pipeline(library: type[JITCodeLibrary]) -> type[Compiler]:
    is_as_expected = all(hasattr(JITCodeLibrary, name) for name in _OVERRIDDEN)
    if not (is_as_expected and numba.__version__.startswith(_TESTED_RELEASES)):
        return Compiler

    class Pipeline(Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            return super().compile_extra(function)

    return Pipeline


INLINED, CALLED, OPTIMISED_ONCE = map(_pipeline, (_Inlined, _Called, _OptimisedOnce))
