"""Instructions as LLVM's IR, for the CPU.

Python source for Numba would widen every integer to 64 bits, and take seconds to type. This goes straight to the
compiler behind Numba.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gpu_core.compiler.ir import BOOL, FLOAT32, FLOAT64, Buffer, Constant, Function, Instruction, Operand

FOR_FLOATS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "rem": "frem"}
FOR_FLOATS |= {"lt": "fcmp olt", "le": "fcmp ole", "eq": "fcmp oeq", "ne": "fcmp une"}
FOR_UNSIGNED = {name: name for name in ("add", "sub", "mul", "and", "or", "xor", "shl")}
FOR_UNSIGNED |= {
    "div": "udiv",
    "rem": "urem",
    "shr": "lshr",
    "lt": "icmp ult",
    "le": "icmp ule",
    "eq": "icmp eq",
    "ne": "icmp ne",
}
FOR_SIGNED = FOR_UNSIGNED | {"div": "sdiv", "rem": "srem", "shr": "ashr", "lt": "icmp slt", "le": "icmp sle"}
INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "rint": "rint", "fma": "fma"}
# What a function that touches an agent is given. `inputs` points to addresses: Python's callback, then the arrays'.
CONTEXT = "ptr noalias %inputs, ptr noalias %memory, ptr noalias %registers, ptr noalias %chunk"
PASSED_ON = CONTEXT.replace(" noalias", "")
ALONE = {"member": "0", "members": "1"}  # a team on the CPU is one thread
READ_ONLY, UNPREDICTABLE = "!invariant.load !0", "!unpredictable !0"


def _picks() -> list[int]:
    """[set of candidates, twelfth]. Which twelfth a draw falls in settles the pick among 1, 2, 3 or 4 of them."""
    sets = [[action for action in range(4) if members >> action & 1] or [0] for members in range(16)]
    return [members[min(twelfth, 11) * len(members) // 12] for members in sets for twelfth in range(16)]


PRELUDE = f"""
@picks = private constant [256 x i8] [{", ".join(f"i8 {each}" for each in _picks())}]
!0 = !{{}}

define internal i32 @pick(float %floor, i32 %bits, <4 x float> %values) alwaysinline {{
  %one = insertelement <4 x float> poison, float %floor, i32 0
  %floors = shufflevector <4 x float> %one, <4 x float> poison, <4 x i32> zeroinitializer
  %reach = fcmp oge <4 x float> %values, %floors
  %mask = bitcast <4 x i1> %reach to i4
  %members = zext i4 %mask to i64
  %wide = zext i32 %bits to i64
  %scaled = mul i64 %wide, 12
  %twelfth = lshr i64 %scaled, 32
  %at = getelementptr [16 x i8], ptr @picks, i64 %members, i64 %twelfth
  %picked = load i8, ptr %at
  %action = zext i8 %picked to i32
  ret i32 %action
}}
"""
for _name in INTRINSICS.values():
    for _type, _suffix in (("float", "f32"), ("double", "f64")):
        PRELUDE += f"declare {_type} @llvm.{_name}.{_suffix}({', '.join([_type] * (3 if _name == 'fma' else 1))})\n"


def type_name(kind: np.dtype) -> str:
    return {BOOL: "i1", FLOAT32: "float", FLOAT64: "double"}.get(kind, f"i{8 * kind.itemsize}")


def _literal(constant: Constant) -> str:
    if constant.type.kind == "f":
        return f"0x{int(np.float64(constant.value).view(np.uint64)):016X}"
    return (
        str(int(constant.value))
        if constant.type == BOOL
        else str(int(constant.value.view(f"i{constant.type.itemsize}")))
    )


def _conversion(source: np.dtype, target: np.dtype) -> str:
    if source.kind == "f" and target.kind == "f":
        return "fpext" if target.itemsize > source.itemsize else "fptrunc"
    if source.kind == "f":
        return "fptosi" if target.kind == "i" else "fptoui"
    if target.kind == "f":
        return "sitofp" if source.kind == "i" else "uitofp"
    if source == BOOL or target.itemsize > source.itemsize:
        return "sext" if source.kind == "i" else "zext"
    return "trunc" if target.itemsize < source.itemsize else "bitcast"


class Printer:
    """Every variable is a slot on the stack, which LLVM turns into registers."""

    def __init__(self, function: Function) -> None:
        self.function, self.lines = function, list[str]()

    def emit(self, text: str) -> str:
        self.lines.append(f"  %t{len(self.lines)} = {text}")
        return f"%t{len(self.lines) - 1}"

    def value(self, operand: Operand) -> str:
        if isinstance(operand, Constant):
            return _literal(operand)
        return self.emit(f"load {type_name(operand.type)}, ptr %{operand.name}")

    def address(self, buffer: Buffer, row: str, column: str) -> str:
        if buffer.space in ("registers", "chunk"):
            return self.emit(f"getelementptr i8, ptr %{buffer.space}, i64 {buffer.place}")
        base, first = f"%{buffer.name}" if buffer.space == "local" else f"@{self.function.name}.{buffer.name}", 0
        if buffer.space in ("inputs", "arrays"):
            base = self.emit(
                f"load ptr, ptr {self.emit(f'getelementptr ptr, ptr %inputs, i64 {buffer.place + 1}')}, {READ_ONLY}"
            )
        elif buffer.space in ("rows", "words"):
            base, first = "%memory", buffer.first_word // buffer.element_words
        row, column = (self.emit(f"zext i32 {each} to i64") for each in (row, column))
        start = self.emit(f"add i64 {self.emit(f'mul i64 {row}, {buffer.width}')}, {first}")
        kind = type_name(buffer.type)
        return self.emit(
            f"getelementptr {kind}, ptr {self.emit(f'getelementptr {kind}, ptr {base}, i64 {start}')}, i64 {column}"
        )

    def result_of(self, instruction: Instruction, values: list[str]) -> str:
        operation, result, operands, buffer = instruction
        assert result
        if operation in ALONE:
            return ALONE[operation]
        kind, name = operands[-1].type, type_name(operands[-1].type)
        if buffer:
            shared = f", {READ_ONLY}" if buffer.space == "inputs" else ""
            return self.emit(f"load {type_name(result.type)}, ptr {self.address(buffer, *values)}{shared}")
        if operation == "copy":
            return values[0]
        if operation in INTRINSICS:
            arguments = ", ".join(f"{name} {each}" for each in values)
            return self.emit(f"call {name} @llvm.{INTRINSICS[operation]}.f{8 * kind.itemsize}({arguments})")
        if operation == "max":
            values = [self.emit(f"fcmp ogt {name} {values[0]}, {values[1]}"), *values]
        if operation in ("max", "select"):
            return self.emit(f"select i1 {values[0]}, {name} {values[1]}, {name} {values[2]}, {UNPREDICTABLE}")
        if operation == "neg":
            return self.emit(f"fneg {name} {values[0]}")
        if operation in ("convert", "bitcast"):
            how = "bitcast" if operation == "bitcast" else _conversion(kind, result.type)
            return self.emit(f"{how} {name} {values[0]} to {type_name(result.type)}")
        if operation == "pick":
            vector = f"<{', '.join(['float 0x7FF8000000000000'] * 4)}>"  # NaN reaches no floor
            for lane, each in enumerate(values[2:]):
                vector = self.emit(f"insertelement <4 x float> {vector}, float {each}, i32 {lane}")
            return self.emit(f"call i32 @pick(float {values[0]}, i32 {values[1]}, <4 x float> {vector})")
        table = {"f": FOR_FLOATS, "i": FOR_SIGNED}.get(kind.kind, FOR_UNSIGNED)
        return self.emit(f"{table[operation]} {name} {values[0]}, {values[1]}")

    def print_instruction(self, instruction: Instruction) -> None:
        values = [self.value(each) for each in instruction.operands]
        if instruction.operation == "sync":
            return
        if instruction.operation == "call":
            assert instruction.buffer
            given = [f"{type_name(each.type)} {text}" for each, text in zip(instruction.operands, values, strict=True)]
            self.lines.append(f"  call void @{instruction.buffer.name}({', '.join([PASSED_ON, *given])})")
            return
        if instruction.operation == "call_python":
            assert instruction.buffer
            callback = self.emit("load ptr, ptr %inputs")
            self.lines.append(f"  call void {callback}(i32 {values[0]}, ptr %{instruction.buffer.name})")
            return
        if instruction.result:
            value, kind, place = (
                self.result_of(instruction, values),
                instruction.result.type,
                f"%{instruction.result.name}",
            )
        else:
            assert instruction.buffer
            value, kind, place = values[2], instruction.buffer.type, self.address(instruction.buffer, *values[:2])
        self.lines.append(f"  store {type_name(kind)} {value}, ptr {place}")

    def text(self) -> Iterator[str]:
        function = self.function
        for buffer in function.buffers("constant"):
            kind = type_name(buffer.type)
            items = ", ".join(f"{kind} {_literal(Constant(each, buffer.type))}" for each in buffer.data)
            yield f"@{function.name}.{buffer.name} = private constant [{len(buffer.data)} x {kind}] [{items}]"
        parameters = [CONTEXT, *(f"{type_name(each.type)} %given.{each.name}" for each in function.parameters)]
        yield f"define internal void @{function.name}({', '.join(parameters)}) alwaysinline {{"
        yield from (
            f"  %{each.name} = alloca {type_name(each.type)}" for each in (*function.parameters, *function.variables())
        )
        yield from (
            f"  %{each.name} = alloca [{each.size} x {type_name(each.type)}]" for each in function.buffers("local")
        )
        yield from (
            f"  store {type_name(each.type)} %given.{each.name}, ptr %{each.name}" for each in function.parameters
        )
        yield f"  br label %{function.blocks[0].label}"
        for block in function.blocks:
            self.lines.append(f"{block.label}:")
            for instruction in block.instructions:
                self.print_instruction(instruction)
            targets = ", ".join(f"label %{each}" for each in block.targets)
            condition = f"i1 {self.value(block.condition)}, " if block.condition else ""
            self.lines.append(f"  br {condition}{targets}" if targets else "  ret void")
        yield from (*self.lines, "}")


def _declarations(functions: Sequence[Function]) -> list[str]:
    """Of what they call and do not define, which `machine_code.provide` must have been given."""
    own = {each.name for each in functions}
    declared = {
        each.buffer.name: ", ".join([CONTEXT, *(type_name(operand.type) for operand in each.operands)])
        for function in functions
        for each in function.instructions()
        if each.operation == "call" and each.buffer and each.buffer.name not in own
    }
    return [f"declare void @{name}({parameters})" for name, parameters in declared.items()]


def emit_llvm(functions: Sequence[Function]) -> str:
    """Each takes the context and then its parameters, returns nothing, and is for other functions to inline."""
    lines = [*_declarations(functions), *(line for function in functions for line in Printer(function).text())]
    return PRELUDE + "\n".join(lines) + "\n"
