"""The functions of `math` and NumPy that compute with numbers, and with arrays of them."""

import math
from functools import partial

import numpy as np

from gpu_core.compiler.frontend import arithmetic, arrays
from gpu_core.compiler.frontend.builder import Translation
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.functions.reductions import reduction
from gpu_core.compiler.frontend.functions.wrappers import inlined, instruction, on_array, on_elements
from gpu_core.compiler.frontend.values import Unsupported, Value
from gpu_core.compiler.ir import Op
from gpu_core.compiler.library import angles, primitives, special, stand_ins, sums
from gpu_core.compiler.library import arrays as array_library
from gpu_core.compiler.library import math as math_library
from gpu_core.compiler.library import numbers as number_library

SERIES = ("exp", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "tanh", "hypot")
SPECIAL = ("expm1", "sinh", "cosh")
TESTS = ("isnan", "isinf", "isfinite")
SIMPLE = ("maximum", "minimum", "clip", "sign", "square", "ceil", "logical_and", "logical_or", "logical_not")
SUMS = ("sum", "prod", "mean", "var", "std", "any", "all")
EXTREMES = ("max", "min", "argmax", "argmin")


def _where(translator: Evaluator, condition: Value, *choices: Value) -> Value:
    builder = translator.builder
    if not choices:
        translator.inline(array_library.one_row, arrays.as_array(builder, condition))
        return (translator.call(np.flatnonzero, condition),)
    if len(choices) != 2:
        raise Unsupported("np.where() takes a condition, and then two choices or none.")
    return arrays.elementwise(builder, partial(arithmetic.select, builder), [condition, *choices])


# In a simulator, `numpy_calls` gives the results of these the types that they have in Python.
FUNCTIONS: dict[Value, Translation] = {
    **{getattr(np, name): on_elements(getattr(math_library, name)) for name in (*SERIES, "power")},
    **{getattr(np, name): on_elements(getattr(number_library, name)) for name in (*TESTS, *SIMPLE)},
    **{getattr(math, name): inlined(getattr(number_library, name)) for name in TESTS},
    **{getattr(math, name): inlined(getattr(math_library, f"checked_{name}")) for name in (*SERIES, "sqrt", "pow")},
    **{getattr(np, name): on_elements(getattr(special, name)) for name in (*SPECIAL, "logaddexp")},
    **{getattr(math, name): inlined(getattr(special, f"checked_{name}")) for name in (*SPECIAL, "erf")},
    **dict.fromkeys((np.radians, np.deg2rad, math.radians), on_elements(number_library.radians)),
    **dict.fromkeys((np.degrees, np.rad2deg, math.degrees), on_elements(number_library.degrees)),
    **dict.fromkeys((np.round, np.around), on_elements(number_library.round_)),
    **dict.fromkeys((abs, np.abs), on_elements(number_library.absolute)),
    **dict.fromkeys((np.fabs, math.fabs), instruction(Op.ABS)),
    **{getattr(np, name): on_elements(getattr(angles, name)) for name in ("arcsin", "arccos", "arctan", "arctan2")},
    **{getattr(math, name): inlined(getattr(angles, name)) for name in ("asin", "acos", "atan", "atan2")},
    np.sqrt: instruction(Op.SQRT),
    np.floor: instruction(Op.FLOOR),
    np.rint: instruction(Op.RINT),
    np.fmod: instruction(Op.REM, 2),
    primitives.fma: instruction(Op.FMA, 3),
    np.isclose: on_elements(stand_ins.numpy_isclose),
    math.floor: inlined(number_library.round_down),
    math.ceil: inlined(number_library.round_up),
    round: inlined(number_library.round_to_even),
    **{getattr(np, name): reduction(getattr(sums, f"{name}_")) for name in SUMS},
    **{getattr(np, name): reduction(getattr(array_library, f"{name}_")) for name in EXTREMES},
    np.cumsum: on_array(sums.cumsum_),
    np.dot: on_array(sums.dot_),
    np.where: _where,
    np.amax: reduction(array_library.max_),
    np.amin: reduction(array_library.min_),
    np.count_nonzero: reduction(sums.count_nonzero),
    np.linalg.norm: on_array(sums.norm),
    np.flatnonzero: on_array(array_library.flatnonzero),
    np.sort: on_array(array_library.sort),
    np.roll: on_array(array_library.roll),
    np.append: inlined(array_library.append),
    np.concatenate: inlined(array_library.concatenate),
}
# These need no such help, since their stand-ins follow Python's types as the user's own code does.
COMPARISONS: dict[Value, Translation] = {
    math.isclose: inlined(stand_ins.math_isclose),
    np.array_equal: inlined(stand_ins.array_equal),
}
