"""A variant's CUDA source: macros and structs generated from the Python declarations, then kernels.cu."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core import metrics
from gpu_core.agents import records
from gpu_core.compiler.emit.cuda import emit_cuda
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.ir import FLOAT32, FLOAT64, UINT32, Variable
from gpu_core.compiler.library.random import MULTIPLIER
from gpu_core.learners import schedules
from gpu_core.learners.exploration import GOLDEN

FOLDER = Path(__file__).parent
TYPEDEFS = "typedef unsigned int u32; typedef unsigned long long u64; typedef long long i64;"
_SCALARS = {"u4": "u32", "u8": "u64", "i4": "int", "i8": "i64", "f4": "float", "f8": "double"}
_TYPE_NAMES = {np.dtype(code): name for code, name in _SCALARS.items()} | {v: k for k, v in records.STRUCTS.items()}


def as_struct(fields: Any) -> Any:
    """A named tuple of buffers and numbers, as the struct that kernels take by value."""
    types = ["u8" if hasattr(value, "pointer") else "f8" if isinstance(value, float) else "u4" for value in fields]
    values = tuple(getattr(value, "pointer", value) for value in fields)
    return np.array([values], np.dtype(list(zip(fields._fields, types, strict=True)), align=True))


@cache
def schedule_functions(epsilon_kind: int, alpha_kind: int) -> str:
    """For agents that learn from batches, whose kernels are written by hand."""
    start, final, rate, time, factor = (
        Variable(name, FLOAT64) for name in ("start", "final", "rate", "time", "factor")
    )
    module, count = Module(), Variable("count", UINT32)
    functions = [
        translate(module, schedules.power, Variable("base", FLOAT32), Variable("exponent", FLOAT32)),
        translate(module, schedules.alpha_by_visits, start, final, rate, count),
    ]
    for name, kind in (("epsilon", epsilon_kind), ("alpha", alpha_kind)):
        functions.append(
            translate(module, schedules.scheduled, kind, start, final, rate, time, factor, name=f"scheduled_{name}")
        )
        functions.append(translate(module, schedules.decayed_by, kind, factor, rate, count, name=f"decayed_{name}"))
    return emit_cuda(functions, context="")


def _macros_of(constants: Any, prefix: str = "") -> dict[str, int]:
    """The fields of a named tuple within the named tuple have its name before their own."""
    macros: dict[str, int] = {}
    for field, value in constants._asdict().items():
        name = prefix + field.upper()
        macros |= _macros_of(value, f"{name}_") if isinstance(value, tuple) else {name: int(value)}
    return macros


def generate_source(kernels: str, constants: Sequence[Any], structs: Sequence[Any], compiled: str = "") -> str:
    """`constants` are named tuples whose fields become macros. `structs` are for `as_struct`.

    `compiled` is what the compiler made for these kernels.
    """
    macros: dict[str, object] = {"KERNELS": f'"{kernels}"'}
    for each in constants:
        macros |= _macros_of(each)
    macros |= {
        "VISITS": schedules.VISITS,
        "FRACTION_OF_STEPS": schedules.FRACTION_OF_STEPS,
        "FRACTION_OF_EPISODES": schedules.FRACTION_OF_EPISODES,
        "MOST_VISITS": f"{schedules.MOST_VISITS}u",
        "LARGEST_SQUARE": f"(float){records.LARGEST_SQUARE}",
        "LEAST_NORM": f"(float){records.LEAST_NORM}",
        "LEAST_ERROR": f"(float){records.LEAST_ERROR}",
        "FIRST_DECAY": records.FIRST_DECAY,
        "SECOND_DECAY": records.SECOND_DECAY,
        "ADAM_EPSILON": f"(float){records.ADAM_EPSILON}",
        "NO_TIME_LIMIT": records.NO_TIME_LIMIT,
        "LARGEST_Q": f"{records.LARGEST_Q}f",
        "GOLDEN": f"{GOLDEN}u",
        "MULTIPLIER": f"{MULTIPLIER}u",
        "PAST_ALL_LOG_POINTS": f"{records.PAST_ALL_LOG_POINTS}u",
        "STOPPED": metrics.STOPPED,
        "STABLE": metrics.STABLE,
        "DIVERGED": metrics.DIVERGED,
        "EPISODE_CUT": metrics.EPISODE_CUT,
        "SCORE_CUT": metrics.SCORE_CUT,
    }
    lines = [f"#define {name} {value}" for name, value in macros.items()]
    lines.append(TYPEDEFS)
    for name, record in records.STRUCTS.items():
        members = " ".join(f"{_TYPE_NAMES[record[field]]} {field};" for field in record.names or ())
        # Eight-byte alignment lets one load fetch an outcome.
        lines.append(f"struct alignas(8) {name} {{ {members} }};")
        lines.append(f'static_assert(sizeof({name}) == {record.itemsize}, "as NumPy lays it out");')
    for struct in structs:
        scalars = as_struct(struct).dtype
        members = " ".join(
            f"{_TYPE_NAMES[value.dtype]}* {field};"
            if hasattr(value, "pointer")
            else f"{_TYPE_NAMES[scalars[field]]} {field};"
            for field, value in struct._asdict().items()
        )
        lines.append(f"struct {type(struct).__name__} {{ {members} }};")
    return "\n".join([*lines, (FOLDER / "kernels.cu").read_text(encoding="utf-8").replace("// COMPILED", compiled)])


def source_for_arrays(compiled: str, arrays: int) -> str:
    """For a simulator's `step_copy`, which needs no job."""
    return "\n".join(
        [TYPEDEFS, f"struct Arrays {{ void* at[{arrays}]; }};", compiled, '#include "vector_simulators.cuh"']
    )
