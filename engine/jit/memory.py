"""Copying records and making scratch space inside kernels, without allocating."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import RequireLiteralValue
from numba.np.arrayobj import populate_array

from cornered.engine.jit.compiler import primitive


def _copy_bytes(context: Any, builder: Any, record: Any, target: Any, source: Any) -> None:
    size = context.get_constant(types.intp, record.size)
    cgutils.raw_memcpy(builder, target, source, size, 1)


@primitive
def assign(typing_context: Any, target: Any, source: Any) -> Any:
    """`assign(target, source)` makes one record equal to another."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _copy_bytes(context, builder, source, *values)
        return context.get_dummy_value()

    is_valid = isinstance(source, types.Record) and target == source
    return (types.none(target, source), emit) if is_valid else None


@primitive
def local_copy(typing_context: Any, record: Any) -> Any:
    """`local_copy(record)` is a copy on the stack. It must not be returned."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            copy = builder.alloca(context.get_data_type(record))
            copy.align = 8
        _copy_bytes(context, builder, record, copy, values[0])
        return copy

    return (record(record), emit) if isinstance(record, types.Record) else None


def _array_over(context: Any, builder: Any, array_type: Any, data: Any, length: Any) -> Any:
    array = context.make_array(array_type)(context, builder)
    element = context.get_data_type(array_type.dtype)
    item_size = context.get_constant(types.intp, context.get_abi_sizeof(element))
    populate_array(
        array,
        data=builder.bitcast(data, array.data.type),
        shape=[cgutils.intp_t(length) if isinstance(length, int) else length],
        strides=[item_size],
        itemsize=item_size,
        meminfo=None,
    )
    return array._getvalue()


@primitive
def local_array(typing_context: Any, length: Any, element: Any) -> Any:
    """`local_array(8, np.int16)` is an unset array of constant length on the stack.

    It must not be returned.
    """
    if not isinstance(length, types.IntegerLiteral):
        raise RequireLiteralValue("the length of a local array must be a constant")
    array_type = types.Array(element.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            data = builder.alloca(context.get_data_type(element.dtype), length.literal_value)
        return _array_over(context, builder, array_type, data, length.literal_value)

    return array_type(length, element), emit


@primitive
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)` starts to bring an element into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(hint, [address, for_reading, keep_close, is_data])
        return context.get_dummy_value()

    return types.none(array, types.int64), emit


@primitive
def bytes_of(typing_context: Any, array: Any) -> Any:
    """`bytes_of(array)` is `array.view(np.uint8)`, for which Numba would need its runtime."""
    array_type = types.Array(types.uint8, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = context.make_array(array)(context, builder, values[0])
        length = builder.mul(given.nitems, given.itemsize)
        return _array_over(context, builder, array_type, given.data, length)

    is_valid = isinstance(array, types.Array) and array.layout == "C"
    return (array_type(array), emit) if is_valid else None


@primitive
def clear(typing_context: Any, array: Any) -> Any:
    """`clear(array)` fills it with zeros. LLVM may leave a loop to store one element at a time."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = context.make_array(array)(context, builder, values[0])
        cgutils.memset(builder, given.data, builder.mul(given.nitems, given.itemsize), 0)
        return context.get_dummy_value()

    is_valid = isinstance(array, types.Array) and array.layout == "C"
    return (types.none(array), emit) if is_valid else None


@primitive
def words(typing_context: Any, record: Any) -> Any:
    """`words(record)` is the record's own memory as an array of uint64."""
    array_type = types.Array(types.uint64, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _array_over(context, builder, array_type, values[0], record.size // 8)

    return (array_type(record), emit) if isinstance(record, types.Record) else None


@primitive
def write_64_bits(typing_context: Any, array: Any, index: Any, bits: Any) -> Any:
    """`write_64_bits(array, index, bits)` writes each bit as a byte, lowest first."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        # A cast to 64 flags would be simpler, but for AVX2 LLVM may then move each bit alone.
        kind, eight = ir.VectorType(cgutils.int8_t, 64), ir.VectorType(cgutils.int8_t, 8)
        sources = ir.VectorType(cgutils.int32_t, 64)([place // 8 for place in range(64)])
        copies = builder.shuffle_vector(builder.bitcast(values[2], eight), eight(None), sources)
        own = builder.and_(copies, kind([1 << place % 8 for place in range(64)]))
        spread = builder.zext(builder.icmp_unsigned("!=", own, kind(None)), kind)
        address = builder.bitcast(builder.gep(data, [values[1]]), spread.type.as_pointer())
        builder.store(spread, address, align=1)
        return context.get_dummy_value()

    is_array = isinstance(array, types.Array) and array.layout == "C"
    is_valid = is_array and array.dtype in (types.uint8, types.int8)
    return (types.none(array, types.int64, types.uint64), emit) if is_valid else None


@primitive
def write_tuple(typing_context: Any, array: Any, values: Any) -> Any:
    """`write_tuple(array, values)` fills the first elements. A loop would jump through a table."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        data = context.make_array(array)(context, builder, given[0]).data
        for place, value in enumerate(cgutils.unpack_tuple(builder, given[1])):
            element = context.cast(builder, value, values[place], array.dtype)
            builder.store(element, builder.gep(data, [cgutils.intp_t(place)]))
        return context.get_dummy_value()

    return (types.none(array, values), emit) if array.layout == "C" else None
