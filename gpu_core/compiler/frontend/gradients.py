"""Translating a function together with its gradient."""

from collections.abc import Callable, Mapping
from typing import cast

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.translator import Translator, translate_with
from gpu_core.compiler.frontend.values import Scalar, Value, is_float
from gpu_core.compiler.ir import FLOAT32, INT, Buffer, Function, Op, Operand, Site, Variable, constant
from gpu_core.compiler.ir.passes.gradients.reversing import Wanted, with_way_back
from gpu_core.compiler.library.slopes import SLOPES, stop_gradient

SCALE = Variable("scale", FLOAT32)
FULL_TAPE = "its loops went round too often for the gradient to be kept. Shorten them, or give each a constant length"


class _SlopeTranslator(Translator):
    """Notes the slope of each elementary function, and of each `stop_gradient`, by the variable that has its value."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.slopes: dict[Variable, tuple[tuple[Operand, Operand], ...]] = {}
        self.is_within_elementary = False

    def _with_slopes(self, value: Value, slopes: tuple[tuple[Operand, Operand], ...] = ()) -> Value:
        if not (isinstance(value, Scalar) and is_float(value)):
            return value
        copy = self.builder.emit(Op.COPY, value.type, value.operand)
        self.slopes[copy] = slopes
        return Scalar(copy)

    def inline(self, function: Value, /, *arguments: Value, **keywords: Value) -> Value:
        if function is stop_gradient and len(arguments) + len(keywords) == 1:
            return arrays.elementwise(self.builder, self._with_slopes, [*arguments, *keywords.values()])
        if function not in SLOPES or self.is_within_elementary:
            return super().inline(function, *arguments, **keywords)
        self.is_within_elementary = True
        try:
            return self._elementary(function, arguments, keywords)
        finally:
            self.is_within_elementary = False

    def _elementary(self, function: Value, arguments: tuple[Value, ...], keywords: dict[str, Value]) -> Value:
        stopped = [self._with_slopes(argument) for argument in arguments]
        value = super().inline(function, *stopped, **keywords)
        if not is_float(value):
            return value
        found = cast(tuple[Value, ...], super().inline(SLOPES[function], value, *stopped))
        slopes = []
        for argument, slope in zip(arguments, found, strict=True):
            if isinstance(argument, Scalar):
                slopes.append((argument.operand, arithmetic.operand(self.builder, slope, FLOAT32)))
        return self._with_slopes(value, tuple(slopes))


def translate_gradient(
    module: Module,
    function: Callable[..., Value],
    *arguments: Value,
    name: str,
    inputs: Buffer,
    slopes: Buffer,
    refused: Mapping[Buffer, str],
    defined_at: tuple[str, int],
) -> Function:
    """Translate a function as `translate` does, and have it add its result's slopes in `inputs` to `slopes`.

    The translation takes one more parameter, by which the slopes are scaled, and returns nothing.

    Args:
        refused: Buffers in which the result may have no slope, each with the cause.
        defined_at: The file and the line to report, if its loops go round too often.

    Raises:
        InputError: The code is outside the subset.
        NoGradient: It cannot be differentiated.
    """
    translator = _SlopeTranslator(module)
    forward = translate_with(translator, function, arguments, name)
    forward.parameters.append(SCALE)
    module.sites.append(Site(*defined_at, FULL_TAPE))
    assert module.fault
    wanted = Wanted(inputs, slopes, SCALE, refused, module.fault, constant(len(module.sites), INT))
    return with_way_back(forward, translator.slopes, wanted)
