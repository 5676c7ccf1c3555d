"""Writes the IR out for a person to read. Nothing parses this text.

function halve(x: f32) -> v3
  buffer out: f32[8], arrays at 0
b1:
  # halve.py:2
  v2: f32 = mul x, 0.5
  store out[0, 3], v2
  v3: f32 = copy v2
  return v3
"""

import numpy as np

from gpu_core.compiler.ir.buffers import Buffer, Space
from gpu_core.compiler.ir.functions import Block, Function, Instruction
from gpu_core.compiler.ir.locations import SourceLine
from gpu_core.compiler.ir.opcodes import Op
from gpu_core.compiler.ir.operands import BOOL, Operand, Variable

WITHOUT_PLACE = (Space.LOCAL, Space.CONSTANT, Space.OUTER)

BufferNames = dict[Buffer, str]


def format_type(kind: np.dtype) -> str:
    """Return a type's short name, such as i32, u64 or f32."""
    if kind == BOOL:
        return "bool"
    return f"{kind.kind}{8 * kind.itemsize}"


def _format_operand(operand: Operand) -> str:
    if isinstance(operand, Variable):
        return operand.name
    return str(operand.value)


def _format_declaration(variable: Variable) -> str:
    return f"{variable.name}: {format_type(variable.type)}"


def format_instruction(instruction: Instruction, buffer_names: BufferNames | None = None) -> str:
    """Return one instruction as text. It need not be well formed, since the verifier quotes those that are not."""
    arguments = [_format_operand(operand) for operand in instruction.operands]
    buffer = instruction.buffer
    if buffer is not None:
        name = buffer_names[buffer] if buffer_names else buffer.name
        if instruction.operation in (Op.LOAD, Op.STORE):
            arguments = [f"{name}[{', '.join(arguments[:2])}]", *arguments[2:]]
        else:
            arguments = [name, *arguments]
    text = f"{instruction.operation} {', '.join(arguments)}".rstrip()
    if instruction.result is None:
        return text
    return f"{_format_declaration(instruction.result)} = {text}"


def _name_buffers(function: Function) -> BufferNames:
    """Give each buffer a name of its own. Several may share one, and are then told apart as state, state.1, state.2."""
    names: BufferNames = {}
    counts: dict[str, int] = {}
    for instruction in function.instructions():
        buffer = instruction.buffer
        if buffer is None or buffer in names:
            continue
        earlier = counts.get(buffer.name, 0)
        names[buffer] = f"{buffer.name}.{earlier}" if earlier else buffer.name
        counts[buffer.name] = earlier + 1
    return names


def _format_buffer(buffer: Buffer, name: str) -> str:
    text = f"buffer {name}: {format_type(buffer.type)}[{buffer.size}], {buffer.space}"
    if buffer.space not in WITHOUT_PLACE:
        text += f" at {buffer.place}"
    if buffer.width:
        text += f", width {buffer.width}"
    if buffer.space == Space.CONSTANT:
        text += " " + np.array2string(buffer.data, separator=", ", threshold=16, max_line_width=1000)
    return text


def _format_ending(block: Block, function: Function) -> str:
    if block.condition is not None:
        return f"if {_format_operand(block.condition)} goto {' else '.join(block.targets)}"
    if block.targets:
        return f"goto {', '.join(block.targets)}"
    if function.result is not None:
        return f"return {function.result.name}"
    return "return"


def _format_source(source: SourceLine | None) -> str:
    if source is None:
        return "# qsweep"
    return f"# {source.file}:{source.line}"


def format_function(function: Function) -> str:
    """Return a function as text: its buffers, and then its blocks, with a comment wherever the source line changes."""
    heading = f"function {function.name}({', '.join(map(_format_declaration, function.parameters))})"
    if function.result is not None:
        heading += f" -> {function.result.name}"
    lines = [heading]

    buffer_names = _name_buffers(function)
    for buffer, name in buffer_names.items():
        if buffer.space != Space.FUNCTION:
            lines.append(f"  {_format_buffer(buffer, name)}")

    source = None
    for block in function.blocks:
        lines.append(f"{block.label}:")
        for instruction in block.instructions:
            if instruction.source != source:
                source = instruction.source
                lines.append(f"  {_format_source(source)}")
            lines.append(f"  {format_instruction(instruction, buffer_names)}")
        lines.append(f"  {_format_ending(block, function)}")
    return "\n".join(lines) + "\n"
