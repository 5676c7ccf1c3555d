"""A Numba type that holds one number for each of LANES agents, with NumPy's operators.

Plain Q-learning, batches and scoring are written for one agent in these. LLVM maps them onto whatever vector
instructions the processor has. Its auto-vectoriser would not: it turns a choice into a branch as it sees fit.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
INT32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element  # a float, an unsigned integer or a boolean
        super().__init__(f"lanes({element})")


@register_model(Lanes)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.element).get_value_type(), LANES))


def shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(INT32, len(order)), order))


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    """Put a scalar in every lane, converted to the lanes' type. Lanes pass through."""
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, lanes.element), INT32(0))
    return shuffle(builder, first, empty, [0] * LANES)


def _common(*operands: Any) -> Lanes | None:
    """Return the one type of lanes among the operands. Lanes of two types never mix without `convert`."""
    found = {operand for operand in operands if isinstance(operand, Lanes)}
    return found.pop() if len(found) == 1 else None


def _define(operation: Any, for_integers: str, for_floats: str = "") -> None:
    compares = not for_integers[0].isalpha()

    @type_callable(operation)
    def typing(context: Any) -> Any:
        def result(left: Any, right: Any) -> Lanes | None:
            lanes = _common(left, right)
            return Lanes(types.boolean) if lanes and compares else lanes

        return result

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, Lanes, types.Number)
    @lower_builtin(operation, types.Number, Lanes)
    def lowering(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _common(*signature.args)
        assert lanes
        operands = [
            _spread(context, builder, *operand, lanes) for operand in zip(arguments, signature.args, strict=True)
        ]
        is_float = isinstance(lanes.element, types.Float)
        if compares:
            return (builder.fcmp_ordered if is_float else builder.icmp_unsigned)(for_integers, *operands)
        return getattr(builder, for_floats if is_float else for_integers)(*operands)


for _name, _instructions in {
    "add": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
    "truediv": ("udiv", "fdiv"),
    "and": ("and_",),
    "or": ("or_",),
    "xor": ("xor",),
    "lshift": ("shl",),
    "rshift": ("lshr",),
}.items():
    _define(getattr(operator, f"__{_name}__"), *_instructions)
    _define(getattr(operator, f"__i{_name}__"), *_instructions)
for _name, _symbol in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), _symbol)


def _call(builder: Any, name: str, lanes: Lanes, arguments: Any) -> Any:
    shape = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    full_name = f"llvm.{name}.v{LANES}f{lanes.element.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, full_name), arguments)


def _over_lanes(lanes: Lanes | None, operands: tuple[Any, ...], emit: Any) -> Any:
    """Return an intrinsic's signature and code, where any operand may be a scalar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        assert lanes
        return emit(
            builder, *(_spread(context, builder, *operand, lanes) for operand in zip(arguments, operands, strict=True))
        )

    return (lanes(*operands), generate) if lanes else None


@intrinsic
def spread(typing_context: Any, scalar: Any) -> Any:
    return _over_lanes(Lanes(scalar), (scalar,), lambda builder, value: value)


@intrinsic
def where(typing_context: Any, condition: Any, yes: Any, no: Any) -> Any:
    return _over_lanes(_common(yes, no), (condition, yes, no), lambda builder, *values: builder.select(*values))


@intrinsic
def larger(typing_context: Any, left: Any, right: Any) -> Any:
    def emit(builder: Any, first: Any, second: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", first, second), first, second)

    return _over_lanes(_common(left, right), (left, right), emit)


@intrinsic
def fused(typing_context: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return left × right + addend, rounded once."""
    lanes: Any = _common(left, right, addend)
    return _over_lanes(lanes, (left, right, addend), lambda builder, *values: _call(builder, "fma", lanes, values))


@intrinsic
def root(typing_context: Any, values: Any) -> Any:
    return _over_lanes(values, (values,), lambda builder, *given: _call(builder, "sqrt", values, given))


@intrinsic
def pair_sums(typing_context: Any, left: Any, right: Any) -> Any:
    """Add neighbouring lanes of floats: the left's in the first half, and the right's in the second."""

    def emit(builder: Any, one: Any, other: Any) -> Any:
        return builder.fadd(*(shuffle(builder, one, other, list(range(first, 2 * LANES, 2))) for first in (0, 1)))

    return _over_lanes(left, (left, right), emit)


@intrinsic
def lane_of(typing_context: Any, values: Any, lane: Any) -> Any:
    return values.element(values, lane), lambda context, builder, signature, given: builder.extract_element(*given)


@intrinsic
def bits_of(typing_context: Any, condition: Any) -> Any:
    """Return an integer with a bit for each lane where the condition holds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(condition), generate


@intrinsic
def convert(typing_context: Any, values: Any, kind: Any) -> Any:
    source = values.element
    target = kind.instance_type
    wider = source == types.boolean or target.bitwidth > source.bitwidth
    instruction = {
        (False, False): "zext" if wider else "trunc",
        (False, True): "uitofp",
        (True, False): "fptoui",
        (True, True): "fpext" if wider else "fptrunc",
    }[isinstance(source, types.Float), isinstance(target, types.Float)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(arguments[0], context.get_value_type(signature.return_type))

    return Lanes(target)(values, kind), generate
