"""The quickest way between Python and an entry, for calls that do very little.

Numba wraps each array that comes in, and builds a list of its own before a Python one. That takes
several times as long as a step of a game.
"""

import functools
import struct
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import (
    NativeValue,
    box,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from cornered.engine.jit.compiler import entry, primitive
from cornered.engine.jit.record import Array

_DATA_OFFSET = object.__basicsize__  # NumPy's ABI puts an array's address right after the header
_ITEMS_OFFSET = object.__basicsize__ + struct.calcsize("n")  # in a list, after its length


@dataclass(frozen=True)
class Direct:
    """For `bind`: in this place, calls will pass an array of one such record, for `record_in`.

    If the example is a tuple, they will pass what `unboxed` makes of one, for `tuple_in`.
    """

    example: Array | tuple[Any, ...]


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
    example = value.example
    is_tuple = isinstance(example, tuple)
    return _CellType(numba.typeof(example)) if is_tuple else _cell_type(example.dtype)  # type: ignore[union-attr]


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


def unboxed(members: tuple[Any, ...]) -> Array:
    """A tuple of arrays in Numba's own form. It holds only their addresses, so keep the tuple."""
    context = cpu_target.target_context
    memory = np.zeros(
        context.get_abi_sizeof(context.get_value_type(numba.typeof(members))), np.uint8
    )
    _unbox_into(memory, members)
    return memory


@primitive
def _store(typing_context: Any, memory: Any, members: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(memory)(context, builder, values[0]).data
        builder.store(values[1], builder.bitcast(data, values[1].type.as_pointer()))
        return context.get_dummy_value()

    return types.none(memory, members), emit


@entry
def _unbox_into(memory: Array, members: tuple[Any, ...]) -> None:
    _store(memory, members)


@primitive
def tuple_in(typing_context: Any, cell: Any) -> Any:
    """`tuple_in(cell)` is what was `unboxed`. It is for kernels, which count no references."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(values[0], context.get_value_type(cell.dtype).as_pointer())
        return builder.load(address)

    return cell.dtype(cell), emit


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
