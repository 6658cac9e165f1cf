"""Structs: fixed groups of arrays, records and numbers, which kernels take by reference.

Numba copies a tuple's members into each call, and wraps each of its arrays on the way in from
Python. For a search, that takes longer than the work, and so does compiling it.
"""

import functools
import inspect
import struct
from typing import Any, Self, dataclass_transform

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from cornered.engine.jit.record import numba_type_of
from cornered.engine.util.errors import CorneredError, short_repr

# Right after its header, an object has its first slot, and a NumPy array the address of its data.
_HEADER = object.__basicsize__
_NUMBERS = {
    types.boolean: "?",
    types.int64: "q",
    types.uint64: "Q",
    types.float32: "f",
    types.float64: "d",
}


@dataclass_transform(frozen_default=True)
class Struct:
    """Declare fields as in a dataclass, or give any by keyword. They cannot be assigned again.

    Kernels do not see a field whose name begins with `_`, and cannot make a struct.
    """

    __slots__ = ("__dict__", "_memory")

    _fields: tuple[str, ...] = ()
    _lineage: tuple[str, ...] = ("Struct",)  # the names of its class and of its bases
    _memory: Any
    _address: int
    _type: "StructType"

    def __init_subclass__(cls) -> None:
        cls._fields += tuple(inspect.get_annotations(cls))
        cls._lineage = f"{cls.__module__}.{cls.__qualname__}", *cls._lineage

    def __init__(self, *values: Any, **named: Any) -> None:
        fields = dict(zip(self._fields, values, strict=False)) | named
        if missing := [name for name in self._fields if name not in fields]:
            raise TypeError(f"{type(self).__name__} lacks {', '.join(missing)}")
        shown = {name: value for name, value in sorted(fields.items()) if name[0] != "_"}
        kinds = {name: _type_of(name, value) for name, value in shown.items()}
        words = b"".join(_packed(kinds[name], value) for name, value in shown.items())
        memory = np.frombuffer(words or bytes(8), np.uint64)
        kind = StructType(self._lineage, tuple(kinds.items()))
        vars(self).update(fields, _fields=tuple(fields), _address=memory.ctypes.data, _type=kind)
        object.__setattr__(self, "_memory", memory)

    def _asdict(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self._fields}

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**self._asdict() | changes)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a struct's {name} cannot be assigned")

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self), self._asdict())


def _rebuilt(kind: type[Struct], fields: dict[str, Any]) -> Struct:
    return kind(**fields)


class StructType(types.Type):  # type: ignore[misc]
    def __init__(self, lineage: tuple[str, ...], fields: tuple[tuple[str, Any], ...]) -> None:
        self.lineage, self.members = lineage, fields
        super().__init__(name=lineage[0].rpartition(".")[2])

    @property
    def key(self) -> tuple[Any, ...]:
        return self.lineage, self.members


def _type_of(name: str, value: Any) -> Any:
    if isinstance(value, np.void):
        return numba_type_of(value.dtype)
    if isinstance(value, np.ndarray) and value.flags.c_contiguous:
        return types.Array(numba_type_of(value.dtype), value.ndim, "C")
    if isinstance(value, Struct):
        return value._type
    if isinstance(value, np.uint64):
        return types.uint64
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return types.int64
    if isinstance(value, bool | float | np.bool_ | np.float32):
        return numba.typeof(value)
    raise CorneredError(
        f"a kernel can take numbers and contiguous arrays, but {name} is {short_repr(value)}"
    )


def _packed(kind: Any, value: Any) -> bytes:
    if isinstance(kind, types.Array):
        return struct.pack(f"P{kind.ndim}q", value.ctypes.data, *value.shape)
    if isinstance(kind, types.Record):
        return struct.pack("P", np.frombuffer(value, np.uint8).ctypes.data)
    if isinstance(kind, StructType):
        return struct.pack("P", value._address)
    return struct.pack(_NUMBERS[kind], value).ljust(8, b"\0")


register_model(StructType)(models.OpaqueModel)
typeof_impl.register(Struct)(lambda value, _: value._type)


@unbox(StructType)  # type: ignore[untyped-decorator]
def _address_of(kind: Any, value: Any, context: Any) -> Any:
    for _ in ("_memory", "its data"):
        field = cgutils.pointer_add(context.builder, value, _HEADER, cgutils.voidptr_t.as_pointer())
        value = context.builder.load(field)
    return NativeValue(value)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:
        if name not in (fields := dict(kind.members)):
            raise TypingError(f"{kind} has no field {name!r}; it has {', '.join(fields) or 'none'}")
        return fields[name]


@lower_setattr_generic(StructType)  # type: ignore[untyped-decorator]
def _refuse(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    raise TypingError(f"{name} cannot be assigned; keep a number that changes in an array")


@lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def _load_field(context: Any, builder: Any, kind: StructType, pointer: Any, name: str) -> Any:
    place = [each for each, _ in kind.members].index(name)
    offset = sum(8 + 8 * getattr(before, "ndim", 0) for _, before in kind.members[:place])
    field = kind.members[place][1]

    def load(word: int, element: Any) -> Any:
        address = cgutils.pointer_add(builder, pointer, offset + 8 * word, element.as_pointer())
        value = builder.load(address)
        # Or LLVM would load it again after every store.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if field == types.boolean:
        return builder.trunc(load(0, cgutils.int8_t), cgutils.bool_t)
    if not isinstance(field, types.Array):
        return load(0, context.get_value_type(field))
    shape = [load(1 + axis, cgutils.intp_t) for axis in range(field.ndim)]
    element = context.get_data_type(field.dtype)
    strides = [cgutils.intp_t(context.get_abi_sizeof(element))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    members = {
        "nitems": functools.reduce(builder.mul, shape),
        "itemsize": strides[-1],
        "data": load(0, element.as_pointer()),
        "shape": cgutils.pack_array(builder, shape),
        "strides": cgutils.pack_array(builder, strides),
    }
    model = context.data_model_manager[field]
    array = model.get_value_type()(None)
    for name, value in members.items():
        array = builder.insert_value(array, value, model.get_field_position(name))
    return array
