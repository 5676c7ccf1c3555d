"""The intermediate representation (IR): typed scalar instructions in basic blocks.

The front end makes it, the `passes` study or rewrite it, and the emitters print it as CUDA or LLVM. `verifier` checks
that a function is well formed, and `printer` writes one out for a person to read.
"""

from gpu_core.compiler.ir.buffers import Buffer, Space
from gpu_core.compiler.ir.functions import Block, Function, Instruction
from gpu_core.compiler.ir.locations import Site, SourceLine
from gpu_core.compiler.ir.opcodes import Op
from gpu_core.compiler.ir.operands import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT,
    INT64,
    LIMITS,
    UINT32,
    UINT64,
    ZERO,
    Constant,
    Operand,
    Variable,
    constant,
)

__all__ = [
    "BOOL",
    "FLOAT32",
    "FLOAT64",
    "INT",
    "INT64",
    "LIMITS",
    "UINT32",
    "UINT64",
    "ZERO",
    "Block",
    "Buffer",
    "Constant",
    "Function",
    "Instruction",
    "Op",
    "Operand",
    "Site",
    "SourceLine",
    "Space",
    "Variable",
    "constant",
]
