"""Compiles a kernel only as far as linking it needs, into a part that can be stored.

Numba optimises every function and makes machine code of it, with all that it calls. A kernel
runs only as part of an entry, so that work would be repeated at each level of calls.
"""

from typing import Any, NamedTuple

import llvmlite.binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.funcdesc import ExternalFunctionDescriptor
from numba.core.registry import cpu_target

from cornered.engine.jit.fingerprint import is_ours

# Passes for features of Python that no kernel of ours uses.
_NEEDLESS = {
    *("WithLifting", "InlineClosureLikes", "MakeFunctionToJitFunction", "InlineInlinables"),
    *(
        "FindLiterallyCalls",
        "LiteralUnroll",
        "LiteralPropagationSubPipelinePass",
        "NopythonRewrites",
    ),
}


class _PartLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # Numba numbers its own functions, so another process may give their names to other code.
        others = [each for each in self._linking_libraries if not isinstance(each, _PartLibrary)]
        names = {f.name for each in others for f in each._get_module_for_linking().functions}
        for function in self._final_module.functions:
            if function.name in names and not function.is_declaration:
                function.linkage = "internal"
        self._finalize_dynamic_globals()
        self._finalized = True


class PartCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.state.flags.no_compile = True
        self.state.library = _PartLibrary(self.state.targetctx.codegen(), "kernel")

    def define_pipelines(self) -> list[Any]:
        (manager,) = super().define_pipelines()
        if is_ours(self.state.func_id.func):
            manager.passes = [each for each in manager.passes if each[0].__name__ not in _NEEDLESS]
            manager._ENFORCING = False  # which rebuilds the control flow after every pass
        return [manager]


class Part(NamedTuple):
    """A kernel for one signature, as LLVM code that includes all that it calls."""

    symbol: str
    return_type: Any
    library: Any

    def call(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.add_linking_libs([self.library])
        function = ExternalFunctionDescriptor(self.symbol, self.return_type, signature.args)
        return context.call_internal(builder, function, signature, values)

    def stored(self) -> tuple[str, Any, bytes]:
        return self.symbol, self.return_type, self.library._final_module.as_bitcode()


def restored_part(symbol: str, return_type: Any, bitcode: bytes) -> Part:
    library = _PartLibrary(cpu_target.target_context.codegen(), "kernel")
    library._final_module = llvmlite.binding.parse_bitcode(bitcode)
    library._finalize_final_module()
    return Part(symbol, return_type, library)
