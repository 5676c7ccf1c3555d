"""Moving lanes to and from arrays."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from gpu_core.backends.cpu.lanes import INT32, LANES, Lanes, shuffle
from gpu_core.validation import Array


def aligned(size: int, dtype: type | np.dtype) -> Array:
    """Return zeros that begin on a cache line, so that no load of lanes straddles two."""
    length = size * np.dtype(dtype).itemsize
    raw = np.zeros(length + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:length].view(dtype)


def _data(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any, element: Any) -> list[Any]:
    """Return where each lane's index points, in the array that is the first argument."""
    data = _data(context, builder, signature, arguments)
    indices = (builder.extract_element(arguments[1], INT32(lane)) for lane in range(LANES))
    places = (builder.gep(data, [builder.zext(index, ir.IntType(64))]) for index in indices)
    return [builder.bitcast(place, element.as_pointer()) for place in places]


def _join(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        order = list(range(2 * vectors[0].type.count))
        vectors = [shuffle(builder, vectors[at], vectors[at + 1], order) for at in range(0, len(vectors), 2)]
    return vectors[0]


def _load_each(context: Any, builder: Any, signature: Any, arguments: Any, element: Any) -> Any:
    result = ir.Constant(ir.VectorType(element, LANES), ir.Undefined)
    for lane, address in enumerate(_addresses(context, builder, signature, arguments, element)):
        result = builder.insert_element(result, builder.load(address, align=4), INT32(lane))
    return result


@intrinsic
def gather(typing_context: Any, array: Any, indices: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load_each(context, builder, signature, arguments, context.get_value_type(array.dtype))

    return Lanes(array.dtype)(array, indices), generate


@intrinsic
def gather_outcomes(typing_context: Any, outcomes: Any, indices: Any) -> Any:
    """Read the next states and the rewards."""
    result = types.Tuple([Lanes(types.uint32), Lanes(types.float32)])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = _load_each(context, builder, signature, arguments, ir.DoubleType())
        words = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * LANES))
        states, rewards = (shuffle(builder, words, words, list(range(first, 2 * LANES, 2))) for first in (0, 1))
        return context.make_tuple(builder, result, [builder.bitcast(states, ir.VectorType(INT32, LANES)), rewards])

    return result(outcomes, indices), generate


@intrinsic
def gather_quads(typing_context: Any, array: Any, indices: Any) -> Any:
    """Read four floats from each index on, as four sets of lanes: one load a lane, then 4 × 4 transposes."""
    result = types.UniTuple(Lanes(types.float32), 4)

    def interleave(builder: Any, left: Any, right: Any, pattern: tuple[int, ...]) -> Any:
        order = [block + at % 4 + LANES * (at // 4) for block in range(0, LANES, 4) for at in pattern]
        return shuffle(builder, left, right, order)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments, ir.VectorType(ir.FloatType(), 4))
        quads = [builder.load(address, align=4) for address in addresses]
        rows = [_join(builder, quads[first::4]) for first in range(4)]
        columns = []
        for half in ((0, 4, 1, 5), (2, 6, 3, 7)):
            upper = interleave(builder, rows[0], rows[1], half)
            lower = interleave(builder, rows[2], rows[3], half)
            columns += [interleave(builder, upper, lower, pattern) for pattern in ((0, 1, 4, 5), (2, 3, 6, 7))]
        return context.make_tuple(builder, result, columns)

    return result(array, indices), generate


@intrinsic
def scatter(typing_context: Any, array: Any, indices: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for lane, address in enumerate(_addresses(context, builder, signature, arguments, arguments[2].type.element)):
            builder.store(builder.extract_element(arguments[2], INT32(lane)), address)

    return types.void(array, indices, Lanes(array.dtype)), generate


def _row_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = context.get_value_type(Lanes(signature.args[0].dtype))
    return builder.gep(
        builder.bitcast(_data(context, builder, signature, arguments), vector.as_pointer()), [arguments[1]]
    )


@intrinsic
def load(typing_context: Any, array: Any, row: Any) -> Any:
    """Read a row of an array shaped [row, lane]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_address(context, builder, signature, arguments), align=4)

    return Lanes(array.dtype)(array, types.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, row: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row_address(context, builder, signature, arguments), align=4)

    return types.void(array, types.int64, Lanes(array.dtype)), generate


def _word_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = context.get_value_type(Lanes(signature.args[0].dtype))
    return builder.bitcast(builder.gep(arguments[0], [arguments[1]]), vector.as_pointer())


@intrinsic
def load_at(typing_context: Any, pointer: Any, first: Any) -> Any:
    """Read lanes from any element on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_word_address(context, builder, signature, arguments), align=4)

    return Lanes(pointer.dtype)(pointer, types.int64), generate


@intrinsic
def store_at(typing_context: Any, pointer: Any, first: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _word_address(context, builder, signature, arguments), align=4)

    return types.void(pointer, types.int64, Lanes(pointer.dtype)), generate


@intrinsic
def record_at(typing_context: Any, address: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(kind.dtype))

    return kind.dtype(address, kind), generate


class RecordOfLanes(types.Record):
    @property
    def dtype(self) -> np.dtype:
        return np.dtype(f"V{self.size}")  # NumPy has no name for the fields' types


register_model(RecordOfLanes)(models.RecordModel)


@intrinsic
def as_lanes(typing_context: Any, record: Any) -> Any:
    """Return the same record, with each field of LANES numbers read and written as lanes."""
    fields = [
        (name, {"type": Lanes(field.type.dtype), "offset": field.offset}) for name, field in record.fields.items()
    ]
    return RecordOfLanes(fields, record.size, aligned=False)(
        record
    ), lambda context, builder, signature, values: values[0]


@intrinsic
def copy_lane(typing_context: Any, record: Any, source: Any, target: Any) -> Any:
    """Copy one lane to another, in every field of a record."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for field in record.fields.values():
            element = context.get_value_type(field.type.dtype)
            first = cgutils.get_record_member(builder, arguments[0], field.offset, element)
            builder.store(builder.load(builder.gep(first, [arguments[1]])), builder.gep(first, [arguments[2]]))

    return types.void(record, types.int64, types.int64), generate
