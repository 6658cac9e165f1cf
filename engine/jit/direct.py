"""The quickest way between Python and an entry, for calls that do very little.

Numba wraps each array that comes in, and builds a list of its own before a Python one. That takes
several times as long as a step of a game.
"""

import ctypes
import functools
import struct
import sys
from dataclasses import dataclass
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    box,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from cornered.engine.jit.compiler import primitive
from cornered.engine.jit.record import Array

_DATA_OFFSET = object.__basicsize__  # NumPy's ABI puts an array's address right after the header
_ITEMS_OFFSET = object.__basicsize__ + struct.calcsize("n")  # in a list, after its length
_CLOCK = (
    "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounterWithInfo"
)
CLOCK = ctypes.cast(getattr(ctypes.pythonapi, _CLOCK), ctypes.c_void_p).value or 0


@dataclass(frozen=True)
class Direct:
    """For `bind`: in this place, calls will pass an array of one such record, for `record_in`."""

    example: Array


class _CellType(types.Type):  # type: ignore[misc]
    def __init__(self, content: Any) -> None:
        self.dtype = content
        super().__init__(name=f"cell({content})")


class _ListType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="python_list")


register_model(_CellType)(models.OpaqueModel)
register_model(_ListType)(models.OpaqueModel)
_cell_type = functools.cache(
    lambda dtype: _CellType(types.none if dtype.hasobject else numba.from_dtype(dtype))
)
box(_ListType)(lambda kind, value, context: value)


@typeof_impl.register(Direct)  # type: ignore[untyped-decorator]
def _type_of(value: Direct, _: Any) -> Any:
    return _cell_type(value.example.dtype)


@unbox(_CellType)  # type: ignore[untyped-decorator]
def _address_of(kind: Any, array: Any, context: Any) -> Any:
    builder = context.builder
    field = cgutils.pointer_add(builder, array, _DATA_OFFSET, cgutils.voidptr_t.as_pointer())
    return NativeValue(builder.load(field))


@primitive
def record_in(typing_context: Any, cell: Any) -> Any:
    """`record_in(cell)` is the record of an argument that was bound as `Direct`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(cell.dtype))

    return cell.dtype(cell), emit


@primitive
def clock_ticks(typing_context: Any, address: Any) -> Any:
    """`clock_ticks(CLOCK)` is `time.perf_counter_ns()`, and needs no GIL.

    Pass `CLOCK` in from Python: it differs between processes, and so cannot be cached.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        ticks = cgutils.alloca_once(builder, cgutils.intp_t)
        kind = ir.FunctionType(cgutils.int32_t, [ticks.type, cgutils.voidptr_t])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), [ticks, kind.args[1](None)])
        return builder.load(ticks)

    return types.int64(types.int64), emit


@primitive
def python_list(typing_context: Any, objects: Any, indices: Any, count: Any) -> Any:
    """`python_list(objects, indices, count)` is `objects[indices[:count]].tolist()`.

    It is for a `quick_entry`, and `objects` is an array of objects that was bound as `Direct`.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        slots = python.pyobj.as_pointer()
        data = context.make_array(indices)(context, builder, values[1]).data
        result = python.list_new(values[2])
        with builder.if_then(cgutils.is_not_null(builder, result)):
            items = builder.load(
                cgutils.pointer_add(builder, result, _ITEMS_OFFSET, slots.as_pointer())
            )
            with cgutils.for_range(builder, values[2]) as loop:
                index = builder.load(builder.gep(data, [loop.index]))
                item = builder.load(builder.gep(builder.bitcast(values[0], slots), [index]))
                python.incref(item)
                builder.store(item, builder.gep(items, [loop.index]))
        return result

    return _ListType()(objects, indices, types.intp), emit
