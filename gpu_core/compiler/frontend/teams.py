"""Translating `library.teams`."""

from typing import TYPE_CHECKING, Any

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.builder import ZERO, constant
from gpu_core.compiler.frontend.values import Iteration, Scalar
from gpu_core.compiler.ir import BOOL, INT, Buffer, Instruction, Space
from gpu_core.compiler.library import teams

if TYPE_CHECKING:
    from gpu_core.compiler.frontend.expressions import Expressions


def _is_leader(translator: "Expressions") -> Scalar:
    builder = translator.builder
    return Scalar(builder.emit("eq", BOOL, builder.emit("member", INT), ZERO))


def _shared_out(translator: "Expressions", count: int, may_repeat: bool = False) -> Iteration:
    emit = translator.builder.emit
    member, members = emit("member", INT), emit("members", INT)
    last = constant(count - 1, INT)
    # In this form the GPU's compiler sees how short the loop is.
    rounds, rest = emit("div", INT, last, members), emit("rem", INT, last, members)
    is_in_last_round = constant(True, BOOL) if may_repeat else emit("le", BOOL, member, rest)
    length = emit("select", INT, is_in_last_round, emit("add", INT, rounds, constant(1, INT)), rounds)

    def item(position: Scalar) -> Scalar:
        own = emit("add", INT, member, emit("mul", INT, position.operand, members))
        return Scalar(emit("select", INT, emit("lt", BOOL, own, last), own, last) if may_repeat else own, 0, count - 1)

    return Iteration(Scalar(length, 0, count), item)


def _sync(translator: "Expressions") -> None:
    translator.builder.add(Instruction("sync", None, ()))


def _call(translator: "Expressions", name: str, *numbers: Any) -> None:
    builder = translator.builder
    operands = tuple(arithmetic.operand(builder, each, arithmetic.common_type(builder, each)) for each in numbers)
    builder.add(Instruction("call", None, operands, Buffer(name, INT, Space.FUNCTION)))


TEAMS: dict[Any, Any] = {
    teams.is_leader: _is_leader,
    teams.shared_out: _shared_out,
    teams.sync: _sync,
    teams.call: _call,
}
