"""Translating `library.primitives`, where each one's meaning is given."""

import math

from gpu_core.compiler.frontend import arithmetic, source
from gpu_core.compiler.frontend.builder import Place, Translation
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.functions.builtin import CONVERSIONS
from gpu_core.compiler.frontend.functions.wrappers import instruction
from gpu_core.compiler.frontend.objects import python_types
from gpu_core.compiler.frontend.operators import Operator
from gpu_core.compiler.frontend.values import (
    Array,
    Integer,
    Method,
    Number,
    Scalar,
    Unsupported,
    Value,
    bounds_of,
    is_constant,
    is_number,
)
from gpu_core.compiler.ir import FLOAT32, INT, INT64, UINT32, UINT64, Op
from gpu_core.compiler.library import primitives


def _below(translator: Evaluator, bits: Scalar, count: Integer) -> Scalar:
    builder = translator.builder
    wide_bits = arithmetic.convert(builder, arithmetic.convert(builder, bits, UINT32), UINT64)
    wide_count = arithmetic.convert(builder, arithmetic.convert(builder, count, UINT32), UINT64)
    product = arithmetic.binary(builder, Operator.MUL, wide_bits, wide_count)
    high_word = arithmetic.binary(builder, Operator.SHR, product, 32)
    return Scalar(arithmetic.operand(builder, high_word, INT), 0, max(0, bounds_of(count)[1] - 1))


def _pick_of_few(translator: Evaluator, values: Array, floor: Number, bits: Scalar) -> Scalar:
    builder = translator.builder
    numbers = translator.unpack(values)
    least = arithmetic.operand(builder, floor, FLOAT32)
    candidates = [arithmetic.operand(builder, number, FLOAT32) for number in numbers]
    picked = builder.emit(Op.PICK, INT, least, arithmetic.operand(builder, bits, UINT32), *candidates)
    return Scalar(picked, 0, len(candidates) - 1)


def _within(translator: Evaluator, value: Number, count: int, is_label: bool = False) -> Scalar:
    return Scalar(arithmetic.operand(translator.builder, value, INT), 0, count - 1, is_label)


def _call_python(translator: Evaluator, request: Integer, numbers: Array) -> None:
    asked = arithmetic.operand(translator.builder, request, INT)
    translator.builder.add(Op.CALL_PYTHON, None, (asked,), numbers.buffer)


def _require(translator: Evaluator, holds: Value, problem: str, method: Method) -> None:
    builder = translator.builder
    code = method.function.__code__
    builder.places.append(Place(code.co_filename, code.co_firstlineno, source.is_users(method.function)))
    if holds is None:
        raise Unsupported(problem)  # with that place still in force, so that it is reported
    builder.check(holds, problem)
    builder.places.pop()


def _has_type(translator: Evaluator, value: Value, types: tuple[type, ...]) -> bool:
    builder = translator.builder
    if not (builder.follows_python and is_number(value)):
        return False
    builder.note_read("types", types)  # which differ from one Python to the next
    return python_types.answer_for(value, lambda kind: kind in types)


def _most_items(translator: Evaluator, values: Array) -> int:
    return math.prod(int(bounds_of(length)[1]) for length in values.shape)


FUNCTIONS: dict[Value, Translation] = {
    primitives.larger: instruction(Op.MAX, 2),
    primitives.below: _below,
    primitives.pick_of_few: _pick_of_few,
    primitives.within: _within,
    primitives.call_python: _call_python,
    primitives.require: _require,
    primitives.has_type: _has_type,
    primitives.is_match: lambda translator, item, wanted: translator.all_match([(item, wanted)]),
    primitives.most_items: _most_items,
    primitives.restart_loop_count: lambda translator: translator.restart_loop_count(),
    primitives.fail_unless: lambda translator, holds, problem: translator.builder.insist(holds, problem),
    primitives.either: lambda translator, condition, if_true, if_false: translator.either(condition, if_true, if_false),
    primitives.has_no_nan: lambda translator, values: values.buffer in translator.builder.module.never_nan,
    primitives.at_run_time: lambda translator, value, kind: CONVERSIONS[kind](translator, value),
    primitives.is_wide: lambda translator, value: isinstance(value, Scalar) and value.type == INT64,
    primitives.is_known: lambda translator, value: is_constant(value),
    primitives.is_checked: lambda translator: translator.builder.users_place is not None,
}
