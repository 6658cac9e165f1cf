"""Each undocumented part of Numba that `engine/jit/` uses. A failure names the one that moved."""

import operator
import pkgutil

import numba
import pytest

BY_MODULE = {
    "numba.core.caching": ["NullCache.load_overload", "NullCache.save_overload"],
    "numba.core.cgutils": ["alloca_once", "for_range", "is_not_null", "pointer_add", "voidptr_t"],
    "numba.core.codegen": [
        "JITCodeLibrary._finalize_dynamic_globals",
        "JITCodeLibrary._finalize_final_module",
        "JITCodeLibrary._get_module_for_linking",
        "JITCodeLibrary._optimize_final_module",
    ],
    "numba.core.compiler": [
        "Compiler.define_pipelines",
        "CompileResult._rebuild",
        "CompileResult._reduce",
        "Flags.no_compile",
    ],
    "numba.core.compiler_machinery": ["PassManager._ENFORCING"],
    "numba.core.compiler_lock": ["global_compiler_lock"],
    "numba.core.errors": ["RequireLiteralValue"],
    "numba.core.funcdesc": ["ExternalFunctionDescriptor"],
    "numba.core.registry": [
        "cpu_target.target_context.add_linking_libs",
        "cpu_target.target_context.call_internal",
        "cpu_target.target_context.call_conv.call_function",
        "cpu_target.target_context.refresh",
        "cpu_target.typing_context.resolve_value_type",
    ],
    "numba.core.runtime": ["rtsys.initialize"],
    "numba.core.serialize": ["dumps"],
    "numba.core.typing.templates": ["builtin_registry.attributes", "builtin_registry.functions"],
    "numba.np.arrayobj": ["populate_array"],
}


def compiled():
    dispatcher = numba.njit(lambda: 0, _nrt=False, no_cpython_wrapper=False, no_cfunc_wrapper=True)
    dispatcher()
    return dispatcher


def overload_template():
    def stub():
        pass

    numba.extending.overload(stub)(lambda: None)
    return numba.core.typing.templates.builtin_registry.functions[-1]


BY_OBJECT = {
    compiled: ["_cache", "_can_compile", "_compiler.compile", "locals", "targetoptions"],
    (lambda: compiled().overloads[()]): [
        "fndesc.llvm_func_name",
        "library._final_module",
        "library._finalized",
        "library._linking_libraries",
        "library.codegen.magic_tuple",
        "library.get_pointer_to_function",
        "library.has_dynamic_globals",
    ],
    (lambda: numba.extending.intrinsic(lambda context: None)): ["_defn"],
    (lambda: numba.vectorize(lambda x: x)): ["_dispatcher.py_func", "_frozen"],
    overload_template: ["_overload_func", "key"],
}


def missing(owner, parts):
    def is_there(part):
        try:
            operator.attrgetter(part)(owner)
        except AttributeError:
            return False
        return True

    return [part for part in parts if not is_there(part)]


@pytest.mark.parametrize("module", BY_MODULE)
def test_modules(module):
    gone = missing(pkgutil.resolve_name(f"{module}:"), BY_MODULE[module])
    assert not gone, f"Numba {numba.__version__} has no {gone} in {module}"


@pytest.mark.parametrize("make", BY_OBJECT)
def test_objects(make):
    gone = missing(owner := make(), BY_OBJECT[make])
    assert not gone, f"in Numba {numba.__version__}, a {type(owner).__name__} has no {gone}"
