"""Translating `library.teams`."""

from typing import TYPE_CHECKING, Any

from gpu_core.compiler import arithmetic
from gpu_core.compiler.builder import ZERO, constant
from gpu_core.compiler.ir import BOOL, INT, Buffer, Instruction
from gpu_core.compiler.library import teams
from gpu_core.compiler.values import Iteration, Scalar

if TYPE_CHECKING:
    from gpu_core.compiler.expressions import Expressions


def _is_leader(translator: "Expressions") -> Scalar:
    builder = translator.builder
    return Scalar(builder.emit("eq", BOOL, builder.emit("member", INT), ZERO))


def _shared_out(translator: "Expressions", count: int) -> Iteration:
    emit = translator.builder.emit
    member, members = emit("member", INT), emit("members", INT)
    rounded_up = emit("add", INT, emit("sub", INT, constant(count - 1, INT), member), members)

    def item(position: Scalar) -> Scalar:
        return Scalar(emit("add", INT, member, emit("mul", INT, position.operand, members)), 0, count - 1)

    return Iteration(Scalar(emit("div", INT, rounded_up, members), 0, count), item)


def _sync(translator: "Expressions") -> None:
    translator.builder.add(Instruction("sync", None, ()))


def _call(translator: "Expressions", name: str, *numbers: Any) -> None:
    builder = translator.builder
    operands = tuple(arithmetic.operand(builder, each, arithmetic.common_type(builder, each)) for each in numbers)
    builder.add(Instruction("call", None, operands, Buffer(name, INT, "function")))


TEAMS = {teams.is_leader: _is_leader, teams.shared_out: _shared_out, teams.sync: _sync, teams.call: _call}
