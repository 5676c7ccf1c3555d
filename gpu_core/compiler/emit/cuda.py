"""Instructions as CUDA C++."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from gpu_core.compiler.ir import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT,
    INT64,
    UINT32,
    UINT64,
    Constant,
    Function,
    Instruction,
    Operand,
)

TYPES = {BOOL: "bool", INT: "int", INT64: "i64", UINT32: "u32", UINT64: "u64", FLOAT32: "float", FLOAT64: "double"}
SYMBOLS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "rem": "%",
    "and": "&",
    "or": "|",
    "xor": "^",
    "shl": "<<",
    "shr": ">>",
}
SYMBOLS |= {"lt": "<", "le": "<=", "eq": "==", "ne": "!="}
# For float32, and for float64.
FUNCTIONS = {name: (f"{each}f", each) for name, each in {"abs": "fabs", "max": "fmax", "rem": "fmod"}.items()}
FUNCTIONS |= {name: (f"{name}f", name) for name in ("sqrt", "floor", "rint")} | {"fma": ("__fmaf_rn", "__fma_rn")}
BITCASTS = {
    (FLOAT32, UINT32): "__float_as_uint({})",
    (FLOAT32, INT): "(int)__float_as_uint({})",
    (UINT32, FLOAT32): "__uint_as_float({})",
    (INT, FLOAT32): "__uint_as_float((u32){})",
    (FLOAT64, UINT64): "(u64)__double_as_longlong({})",
    (UINT64, FLOAT64): "__longlong_as_double((i64){})",
}
# What a function that touches an agent is given. `memory` is one of memory.cuh's.
CONTEXT = "const Job& job, const Shared& shared, const Tables& memory, Registers& registers, Chunk& chunk"


def _text(operand: Operand) -> str:
    if not isinstance(operand, Constant):
        return operand.name
    value, kind = operand
    if kind.kind != "f":
        return f"({TYPES[kind]})({int(value)}{'ull' if kind.kind == 'u' else 'll'})"
    if math.isfinite(value):
        return f"({float(value).hex()}{'f' if kind == FLOAT32 else ''})"
    bits = UINT32 if kind == FLOAT32 else UINT64
    return BITCASTS[bits, kind].format(f"{int(value.view(bits))}u{'ll' if kind == FLOAT64 else ''}")


def _place(instruction: Instruction) -> str:
    buffer, (row, column) = instruction.buffer, map(_text, instruction.operands[:2])
    assert buffer
    if buffer.space in ("registers", "chunk"):
        return f"{buffer.space}.{buffer.name}"
    if buffer.space == "rows":
        # Reading the whole row lets neighbouring columns share one wide load.
        if instruction.operation == "load" and isinstance(instruction.operands[1], Constant):
            return f"memory.row({buffer.place} + {row})[{column}]"
        return f"memory.cell({buffer.place} + {row}, {column})"
    if buffer.space == "words":
        return f"memory.word({buffer.place}, {row}, {buffer.width}, {column})"
    if buffer.space == "arrays":
        return f"(({TYPES[buffer.type]}*)arrays.at[{buffer.place}])[(u32){column}]"
    return f"{buffer.data if buffer.space == 'inputs' else buffer.name}[(u32){column}]"


def _access_to_double(instruction: Instruction) -> str:
    """Load or store a float64 in an agent's memory, whose two words may not lie side by side."""
    buffer = instruction.buffer
    assert buffer
    row, column, *value = map(_text, instruction.operands)
    place = f"{buffer.place}, {row}, {buffer.width}, {column}"
    if instruction.result:
        return f"{instruction.result.name} = memory.get_double({place});"
    return f"memory.set_double({place}, {value[0]});"


def _statement(instruction: Instruction) -> str:
    operation, result, operands, buffer = instruction
    if operation == "call_python":
        return "#error only the CPU can call Python"
    texts = list(map(_text, operands))
    if operation == "sync":
        return "memory.sync();"
    if operation == "call" and buffer:
        return f"{buffer.name}({', '.join(['job, shared, memory, registers, chunk', *texts])});"
    if operation in ("member", "members") and result:
        return f"{result.name} = memory.{operation}();"
    if buffer and buffer.space == "words" and buffer.type == FLOAT64:
        return _access_to_double(instruction)
    kind = operands[-1].type
    # An agent's memory is declared as floats.
    is_punned = buffer is not None and buffer.space in ("rows", "words") and buffer.type != FLOAT32
    if result is None:
        assert buffer
        value = BITCASTS[kind, FLOAT32].format(texts[2]) if is_punned else texts[2]
        return (
            f"memory.set({_place(instruction)}, {value});"
            if buffer.space == "rows"
            else f"{_place(instruction)} = {value};"
        )
    if operation == "load":
        value = BITCASTS[FLOAT32, result.type].format(_place(instruction)) if is_punned else _place(instruction)
    elif operation in FUNCTIONS and kind.kind == "f":
        value = f"{FUNCTIONS[operation][kind == FLOAT64]}({', '.join(texts)})"
    elif operation in ("add", "sub", "mul", "shl") and kind.kind == "i":  # which wrap only as unsigned numbers
        unsigned = TYPES[UINT32 if kind == INT else UINT64]
        value = f"({TYPES[kind]})(({unsigned}){texts[0]} {SYMBOLS[operation]} ({unsigned}){texts[1]})"
    elif operation in SYMBOLS:
        value = f"{texts[0]} {SYMBOLS[operation]} {texts[1]}"
    elif operation == "bitcast":
        value = BITCASTS[kind, result.type].format(texts[0])
    elif operation == "pick":
        value = f"pick_of_few(shared.picks, {', '.join(texts)})"
    else:
        forms = {"select": "{} ? {} : {}", "neg": "-{}", "copy": "{}", "convert": f"({TYPES[result.type]}){{}}"}
        value = forms[operation].format(*texts)
    return f"{result.name} = {value};"


def _lines(function: Function, context: str) -> Iterator[str]:
    for buffer in function.buffers("constant"):
        # As bits, since infinity has no literal.
        bits = np.dtype(f"u{buffer.type.itemsize}")
        values, kind = ", ".join(f"{each}u" for each in buffer.data.view(bits).tolist()), TYPES.get(bits, "bool")
        yield f"__device__ const {kind} {function.name}_{buffer.name}[{buffer.size}] = {{{values}}};"
    parameters = [context] * bool(context) + [f"{TYPES[each.type]} {each.name}" for each in function.parameters]
    returned = TYPES[function.result.type] if function.result else "void"
    template = "template <class Tables> " * (context == CONTEXT)
    yield f"{template}__device__ __forceinline__ {returned} {function.name}({', '.join(parameters)}) {{"
    for buffer in function.buffers("constant"):
        pointer = f"const {TYPES[buffer.type]}*"
        yield f"  {pointer} {buffer.name} = ({pointer}){function.name}_{buffer.name};"
    yield from (f"  {TYPES[each.type]} {each.name}[{each.size}];" for each in function.buffers("local"))
    yield from (f"  {TYPES[each.type]} {each.name};" for each in function.variables())
    for block in function.blocks:
        yield f"{block.label}:"
        yield from (f"  {_statement(each)}" for each in block.instructions)
        if block.condition:
            yield f"  if ({_text(block.condition)}) goto {block.targets[0]}; else goto {block.targets[1]};"
        elif block.targets:
            yield f"  goto {block.targets[0]};"
        else:
            yield f"  return {function.result.name if function.result else ''};"
    yield "}"


def emit_cuda(functions: Sequence[Function], context: str = CONTEXT) -> str:
    """`context` is the parameters through which they reach buffers that are not their own."""
    return "\n".join(line for function in functions for line in _lines(function, context)) + "\n"
