"""The verifier names each way in which a function can be malformed, and the emitters run it in the tests."""

import os
import re

import numpy as np
import pytest

from gpu_core.compiler.emit.cuda import emit_cuda
from gpu_core.compiler.emit.llvm import emit_llvm
from gpu_core.compiler.ir import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT,
    UINT32,
    ZERO,
    Block,
    Buffer,
    Constant,
    Function,
    Op,
    SourceLine,
    Space,
    Variable,
)
from gpu_core.compiler.ir.verifier import SWITCH, WITH_BUFFER, MalformedIR, signatures_of, verify
from tests.support.handmade_ir import Writer, index

pytestmark = pytest.mark.quick

COUNT = Variable("count", INT)
BITS = Variable("bits", UINT32)
SINGLE = Variable("single", FLOAT32)
FLAG = Variable("flag", BOOL)
LOCAL = Buffer("scratch", FLOAT32, Space.LOCAL, size=4)
CALLEE = Buffer("callee", INT, Space.FUNCTION)


@pytest.fixture
def writer():
    return Writer(COUNT, BITS, SINGLE, FLAG)


def assert_malformed(function, words):
    with pytest.raises(MalformedIR, match=re.escape(words)):
        verify(function)


def test_a_loop_that_assigns_its_counter_twice_is_well_formed(writer):
    counter = writer.emit(Op.COPY, INT, ZERO)
    writer.go("head")
    writer.begin("head")
    writer.go("body", "end", condition=writer.emit(Op.LT, BOOL, counter, COUNT))
    writer.begin("body")
    writer.store(LOCAL, SINGLE, counter)
    writer.add(Op.ADD, counter, counter, index(1))
    writer.go("head")
    writer.begin("end")
    writer.function.result = counter
    verify(writer.function)

    writer.function.result = Variable("other", INT)
    assert_malformed(writer.function, "other is used as i32, but is assigned nowhere")


def test_every_opcode_has_a_rule():
    assert [operation for operation in Op if not signatures_of(operation)] == sorted(WITH_BUFFER, key=list(Op).index)


@pytest.mark.parametrize(
    ("operation", "kind", "operands", "words"),
    [
        (Op.ADD, INT, [COUNT], "there is no add (i32) -> i32"),
        (Op.ADD, INT, [COUNT, BITS], "there is no add (i32, u32) -> i32"),
        (Op.ADD, FLOAT64, [SINGLE, SINGLE], "there is no add (f32, f32) -> f64"),
        (Op.ADD, BOOL, [FLAG, FLAG], "there is no add (bool, bool) -> bool"),
        (Op.XOR, FLOAT32, [SINGLE, SINGLE], "there is no xor"),
        (Op.NEG, INT, [COUNT], "there is no neg"),
        (Op.LT, INT, [COUNT, COUNT], "there is no lt (i32, i32) -> i32"),
        (Op.SELECT, INT, [COUNT, COUNT, COUNT], "there is no select"),
        (Op.COPY, UINT32, [COUNT], "there is no copy"),
        (Op.CONVERT, BOOL, [COUNT], "there is no convert"),
        (Op.BITCAST, FLOAT64, [BITS], "there is no bitcast"),
        (Op.PICK, INT, [SINGLE, BITS] + [SINGLE] * 5, "there is no pick"),
        (Op.SYNC, INT, [], "there is no sync () -> i32"),
        (Op.LOAD, INT, [ZERO, ZERO], "load needs a buffer"),
        (Op.COPY, INT, [Variable("lost", INT)], "lost is used as i32, but is assigned nowhere"),
        (Op.COPY, INT, [Variable("single", INT)], "single is used as i32, but is assigned nowhere"),
        (Op.COPY, FLOAT32, [Constant(np.float64(0.1), FLOAT32)], "is not a NumPy float32"),
        (Op.COPY, INT, [Constant(1, INT)], "the constant 1 is not a NumPy int32"),
        (Op.CONVERT, np.dtype(np.int8), [COUNT], "v1 is a int8, which is not a type of the IR"),
    ],
)
def test_an_operation_needs_its_operands(writer, operation, kind, operands, words):
    writer.emit(operation, kind, *operands)
    assert_malformed(writer.function, words)


@pytest.mark.parametrize(
    ("operation", "kind", "operands", "buffer", "words"),
    [
        (Op.LOAD, INT, [ZERO, ZERO], LOCAL, "this load is (i32, i32) -> i32, and must be (i32, i32) -> f32"),
        (Op.LOAD, FLOAT32, [ZERO, BITS], LOCAL, "this load is (i32, u32) -> f32"),
        (Op.STORE, None, [ZERO, ZERO, COUNT], LOCAL, "must be (i32, i32, f32) -> nothing"),
        (Op.STORE, None, [ZERO, ZERO, COUNT], Buffer("given", INT, Space.INPUTS), "inputs cannot be written"),
        (Op.COPY, INT, [COUNT], LOCAL, "copy takes no buffer"),
        (Op.CALL, None, [], LOCAL, "call cannot take a buffer in the space local"),
        (Op.CALL, INT, [], CALLEE, "must be () -> nothing"),
        (Op.LOAD, INT, [ZERO, ZERO], CALLEE, "load cannot take a buffer in the space function"),
        (Op.CALL_PYTHON, None, [COUNT], LOCAL, "a local buffer of f64"),
    ],
)
def test_an_access_must_suit_its_buffer(writer, operation, kind, operands, buffer, words):
    result = None if kind is None else Variable("result", kind)
    writer.add(operation, result, *operands, buffer=buffer)
    assert_malformed(writer.function, words)


@pytest.mark.parametrize(
    ("buffer", "words"),
    [
        (Buffer("table", FLOAT64, Space.ROWS), "rows cannot hold f64"),
        (Buffer("table", BOOL, Space.WORDS), "words cannot hold bool"),
        (Buffer("grid", INT, Space.LOCAL, width=2, size=4), "the space local has no rows"),
        (Buffer("empty", INT, Space.LOCAL, size=0), "has no elements"),
        (Buffer("known", INT, Space.CONSTANT, size=3, data=np.zeros(2, INT)), "do not have its type and size"),
        (Buffer("known", INT, Space.CONSTANT, size=2, data=np.zeros(2, UINT32)), "do not have its type and size"),
        (Buffer("a; b", INT, Space.REGISTERS), "'a; b' is not a name"),
        (Buffer("count", INT, Space.LOCAL), "count is declared twice"),
    ],
)
def test_a_buffer_must_suit_its_space(writer, buffer, words):
    writer.load(buffer)
    assert_malformed(writer.function, words)


@pytest.mark.parametrize(
    ("blocks", "words"),
    [
        ([], "it has no blocks"),
        ([Block("a"), Block("a")], "a is declared twice"),
        ([Block("a", targets=("b",))], "a goes to b, which is not one of its blocks"),
        ([Block("a", targets=("a", "a"))], "a has several targets, and no condition"),
        ([Block("a", condition=FLAG, targets=("a",))], "a has a condition, and so needs two targets"),
        ([Block("a", condition=COUNT, targets=("a", "a"))], "the condition of a is not a bool"),
        ([Block("a", condition=Variable("lost", BOOL), targets=("a", "a"))], "lost is used as bool"),
    ],
)
def test_a_block_must_end_well(blocks, words):
    assert_malformed(Function("example", [COUNT, FLAG], blocks), words)


def test_the_last_block_must_exist():
    assert_malformed(Function("example", [], [Block("a")], last="b"), "it ends in b")


@pytest.mark.parametrize("second", [Variable("v1", FLOAT32), SINGLE], ids=["another type", "a parameter"])
def test_a_name_is_declared_once(writer, second):
    writer.emit(Op.COPY, INT, COUNT)
    writer.add(Op.COPY, second, SINGLE)
    assert_malformed(writer.function, f"{second.name} is declared twice")


def test_the_message_gives_the_instruction_and_the_users_line(writer):
    writer.source = SourceLine("shop.py", 7)
    writer.emit(Op.MUL, INT, COUNT, SINGLE)
    assert_malformed(
        writer.function,
        "the function example is malformed: in entry, at `v1: i32 = mul count, single`, from shop.py, line 7: "
        "there is no mul (i32, f32) -> i32",
    )


@pytest.mark.parametrize("emit", [emit_cuda, emit_llvm])
def test_the_emitters_verify_in_the_tests_and_not_for_users(writer, emit, monkeypatch):
    assert os.environ.get(SWITCH), "conftest.py sets it for every test"
    writer.emit(Op.ADD, INT, COUNT, BITS)
    with pytest.raises(MalformedIR):
        emit([writer.function])
    monkeypatch.delenv(SWITCH)
    assert "example" in emit([writer.function])
