"""Records: small fixed-size structs that kernels read and write by field name.

A subclass of `Record` declares a layout. Its values are NumPy records, which Numba passes by
pointer and never counts references to.
"""

import functools
from collections import Counter
from types import SimpleNamespace
from typing import (
    Annotated,
    Any,
    ClassVar,
    Self,
    TypeAlias,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

import numba
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bool = Annotated[bool, np.bool_]
Int8 = Annotated[int, np.int8]
Int16 = Annotated[int, np.int16]
Int32 = Annotated[int, np.int32]
Int64 = Annotated[int, np.int64]
UInt64 = Annotated[int, np.uint64]
UInt32 = Annotated[int, np.uint32]
Float32 = Annotated[float, np.float32]
Float64 = Annotated[float, np.float64]

_definitions: Counter[str] = Counter()

numba_type_of = functools.cache(numba.from_dtype)  # which takes milliseconds


class Record:
    """Declare a field as `turn: Int32`, or an array as `Annotated[list[int], np.int8, 4]`."""

    dtype: ClassVar[np.dtype[Any]]

    def __init_subclass__(cls) -> None:
        fields = [
            (name, _field_type(name, hint))
            for name, hint in get_type_hints(cls, include_extras=True).items()
            if name != "dtype"
        ]
        # Widest first leaves no gaps, so that equal records have equal bytes.
        fields.sort(key=lambda field: -(8 if field[1].base.names else field[1].alignment))
        padding = -sum(field.itemsize for _, field in fields) % 8
        # The padding's name tells apart two classes with the same fields. A class that is defined
        # again, as in a notebook, is a new type too, so it never meets the old one's machine code.
        name = f"_{cls.__module__}.{cls.__qualname__}"
        _definitions[name] += 1
        fields.append((f"{name}#{_definitions[name]}", np.dtype((np.uint8, (padding,)))))
        cls.dtype = np.dtype((np.record, np.dtype(fields, align=True)))

    @classmethod
    def array(cls, length: int) -> Array:
        """That many records, all zero."""
        return np.zeros(length, cls.dtype)

    @classmethod
    def new(cls, **fields: Any) -> Self:
        """One record, zero but for the given fields."""
        record = cls.array(1)[0]
        for name, value in fields.items():
            record[name] = value
        return cast(Self, record)


def copy_of(records: Array) -> Array:
    """`records.copy()`, ten times faster: NumPy copies a record one field at a time."""
    return np.frombuffer(bytearray(records.tobytes()), records.dtype)


def fields_of(cell: Array) -> Any:
    """A copy of an array's one record, with the same attributes. Reading a record's is slow."""
    return _namespace(cell.dtype, cell.item())


def _namespace(dtype: np.dtype[Any], values: tuple[Any, ...]) -> SimpleNamespace:
    fields = dict(zip(dtype.names or (), values, strict=True))
    for name, value in fields.items():
        if type(value) is tuple:
            fields[name] = _namespace(dtype[name], value)
    return SimpleNamespace(**fields)


def _field_type(name: str, hint: Any) -> np.dtype[Any]:
    if hasattr(np.record, name):
        raise TypeError(f"a record cannot have a field named {name!r}: NumPy uses that name")
    if isinstance(hint, type) and issubclass(hint, Record):
        return hint.dtype
    if get_origin(hint) is not Annotated:
        raise TypeError(f"give the field {name!r} a NumPy type, as in Annotated[float, np.float32]")
    _, element, *shape = get_args(hint)
    if shape and element is np.bool_:
        raise TypeError(f"Numba cannot keep an array of booleans in a record: make {name} np.uint8")
    return np.dtype((element.dtype if issubclass(element, Record) else element, tuple(shape)))
