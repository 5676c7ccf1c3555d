"""Translating the way from a step's `info` to the numbers that are measured, as `InfoKey.number_in` finds them."""

from functools import partial
from typing import Any

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.objects.functions import containers
from gpu_core.compiler.frontend.objects.layers.statements import ObjectTranslator
from gpu_core.compiler.frontend.operators import Comparison
from gpu_core.compiler.frontend.values import Array, Opaque, Unsupported, describe, is_number
from gpu_core.compiler.ir import FLOAT64, Op
from gpu_core.environments.info import LARGEST_VALUE, InfoKey


def publish_info(translator: ObjectTranslator, info: Any, measured: InfoKey, output: Array) -> None:
    """Write one key's number."""
    value = translator.each_option(partial(_look_up, translator, measured), info, takes_none=True)
    translator.each_option(partial(_write, translator, measured, output), value, takes_none=True)


def _look_up(translator: ObjectTranslator, measured: InfoKey, info: Any) -> Any:
    if isinstance(info, Opaque):
        raise info.refusal()
    if info is None:
        return None
    if not isinstance(info, dict):
        raise Unsupported(f"info is {describe(info)} here, and only a dict's keys can be measured.")
    if measured.key not in info:
        return None
    return containers.call(translator, info, "get", measured.key)


def _write(translator: ObjectTranslator, measured: InfoKey, output: Array, value: Any) -> None:
    builder = translator.builder
    if isinstance(value, Opaque):
        raise value.refusal()
    if value is None:
        builder.insist(measured.in_absence is not None, measured.absence)
        arrays.write(builder, output, measured.in_absence or 0.0)
        return
    if arrays.is_array(value):
        value = translator.call(translator.attribute(value, "item"))
    if not is_number(value):
        builder.insist(False, f"{measured.not_a_number}, and was {describe(value)}")
        value = 0.0
    number = arithmetic.convert(builder, value, FLOAT64)
    size = arithmetic.apply(builder, Op.ABS, number)
    builder.insist(arithmetic.compare(builder, Comparison.LE, size, LARGEST_VALUE), measured.not_a_number)
    arrays.write(builder, output, number)
