"""A kernel's CUDA source: macros and structs generated from Python's declarations, compiled code, and headers."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core import metrics
from gpu_core.agents import records
from gpu_core.agents.translations import kept_on_disk
from gpu_core.compiler.emit.cuda import emit_cuda
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.ir import FLOAT64, Variable
from gpu_core.compiler.library.random import MULTIPLIER

FOLDER = Path(__file__).parent
TYPEDEFS = "typedef unsigned int u32; typedef unsigned long long u64; typedef long long i64;"
_SCALARS = {"u4": "u32", "u8": "u64", "i4": "int", "i8": "i64", "f4": "float", "f8": "double"}
_TYPE_NAMES = {np.dtype(code): name for code, name in _SCALARS.items()}
_TYPE_NAMES |= {record: name for name, record in records.STRUCTS.items()}
_SHARED_MACROS = {
    "LARGEST_SQUARE": f"(float){records.LARGEST_SQUARE}",
    "LEAST_NORM": f"(float){records.LEAST_NORM}",
    "FIRST_DECAY": records.FIRST_DECAY,
    "SECOND_DECAY": records.SECOND_DECAY,
    "ADAM_EPSILON": f"(float){records.ADAM_EPSILON}",
    "LAYER_NORM_EPSILON": f"(float){records.LAYER_NORM_EPSILON}",
    "NO_TIME_LIMIT": records.NO_TIME_LIMIT,
    "MULTIPLIER": f"{MULTIPLIER}u",
    "PAST_ALL_LOG_POINTS": f"{records.PAST_ALL_LOG_POINTS}u",
    **{flag: getattr(metrics, flag) for flag in ("STOPPED", "STABLE", "DIVERGED", "EPISODE_CUT", "SCORE_CUT")},
}

Fields = Mapping[str, Any]  # buffers and numbers, by name


def _field_type(value: Any) -> str:
    if hasattr(value, "pointer"):
        return "u8"
    return "f8" if isinstance(value, float) else "u4"


def as_struct(fields: Fields) -> np.ndarray:
    """Return the struct that kernels take by value."""
    record = np.dtype([(name, _field_type(value)) for name, value in fields.items()], align=True)
    return np.array([tuple(getattr(value, "pointer", value) for value in fields.values())], record)


def _declare_struct(name: str, fields: Fields) -> str:
    members = []
    for field, value in fields.items():
        if hasattr(value, "pointer"):
            members.append(f"{_TYPE_NAMES[value.dtype]}* {field};")
        else:
            members.append(f"{_SCALARS[_field_type(value)]} {field};")
    return f"struct {name} {{ {' '.join(members)} }};"


def macros_of(*constants: Any, prefix: str = "") -> dict[str, object]:
    """Return a macro for each field of these named tuples."""
    return {prefix + field.upper(): int(value) for named in constants for field, value in named._asdict().items()}


@cache
def metric_functions() -> str:
    """Return the metrics' formulas, compiled, and a macro that applies them all to a `Totals`."""
    return kept_on_disk("metrics", _translate_metrics)


def _translate_metrics() -> str:
    functions = []
    calls = []
    for name, formula in metrics.FORMULAS.items():
        totals = metrics.totals_of(formula)
        parameters = [Variable(total, FLOAT64) for total in totals]
        functions.append(translate(Module(), formula, *parameters, name=f"measure_{name}"))
        calls.append(f"measure_{name}({', '.join(f'totals.{total}' for total in totals)})")
    return emit_cuda(functions, context="") + f"#define MEASURE_ALL(totals) {', '.join(calls)}\n"


def include(*headers: str) -> str:
    return "".join(f'#include "{header}"\n' for header in headers)


def generate_source(macros: Mapping[str, object], structs: Mapping[str, Fields], code: Sequence[str]) -> str:
    """Return one translation unit. `structs` are for `as_struct`, and `code` is compiled code and `include` lines."""
    lines = [f"#define {name} {value}" for name, value in {**macros, **_SHARED_MACROS}.items()]
    lines.append(TYPEDEFS)
    for name, record in records.STRUCTS.items():
        members = " ".join(f"{_TYPE_NAMES[record[field]]} {field};" for field in record.names or ())
        # Eight-byte alignment lets one load fetch an outcome.
        lines.append(f"struct alignas(8) {name} {{ {members} }};")
        lines.append(f'static_assert(sizeof({name}) == {record.itemsize}, "as NumPy lays it out");')
    lines += [_declare_struct(name, fields) for name, fields in structs.items()]
    return "\n".join([*lines, include("common.cuh"), *code])


def source_for_arrays(compiled: str, arrays: int) -> str:
    """Return the source for a simulator's `step_copy`, which needs no job."""
    return "\n".join(
        [TYPEDEFS, f"struct Arrays {{ void* at[{arrays}]; }};", compiled, include("vector_simulators.cuh")]
    )
