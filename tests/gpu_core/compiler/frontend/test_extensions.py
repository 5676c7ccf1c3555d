"""What a client can add to the front end: an array with its own access, intrinsics and advice."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from gpu_core.compiler.frontend import arithmetic, arrays, indexing
from gpu_core.compiler.frontend.access import CustomArray
from gpu_core.compiler.frontend.advice import Advice
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.operators import Operator
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Axis
from gpu_core.compiler.ir import FLOAT32, INT, Buffer, Op, Space, Variable
from gpu_core.errors import InputError

pytestmark = pytest.mark.quick

NUMBER = Variable("number", INT)


@dataclass(frozen=True, eq=False)
class Logged(CustomArray):
    """A plain array that lists what the translator asks of it."""

    log: list = field(default_factory=list)

    def indexed(self, builder, axis, key):
        self.log.append("index")
        return indexing.indexed(builder, self, axis, key)

    def read(self, builder):
        self.log.append("read")
        return arrays.load(builder, self)

    def write(self, builder, value):
        self.log.append("write")
        arrays.store(builder, self, value)

    def has_same_access(self, other):
        return isinstance(other, Logged)

    def note_extent(self, axis):
        self.log.append(f"extent {axis}")

    def note_traversal(self):
        self.log.append("traverse")


def new_module(**options):
    return Module(Buffer("fault", INT, Space.OUTER), **options)


def adds_to_a_cell(table, number):
    table[number, 1] += 1


def fills_a_slice(table, number):
    table[0, :2] = 0


def writes_to_a_chosen_row(table, number):
    row = table[0] if number > 0 else table[1]
    row[0] = 1


def writes_to_a_copy(table, number):
    copied = table[0, :1].copy()
    copied[0] = 1


def asks_what_it_is(table, number):
    if not isinstance(table, np.ndarray) or table.shape != (2, 3):
        print("which would be refused")


@pytest.mark.parametrize(
    ("function", "log"),
    [
        (adds_to_a_cell, ["index", "index", "read", "write"]),
        (fills_a_slice, ["index", "extent 0", "traverse", "write", "write"]),
        (writes_to_a_chosen_row, ["index", "index", "index", "write"]),
        (writes_to_a_copy, ["index", "extent 0", "traverse", "read"]),
        (asks_what_it_is, ["extent 0", "extent 1"]),
    ],
)
def test_every_access_goes_through_a_custom_array(function, log):
    table = Logged(Buffer("table", FLOAT32, Space.WORDS, width=3, size=6), (Axis(2, 1, 0), Axis(3, 0, 1)))
    translate(new_module(), function, table, NUMBER)
    assert table.log == log


def doubled(number):
    return number + number


def calls_doubled(number):
    return doubled(number & 7)


def operations_of(function):
    return {instruction.operation for instruction in function.instructions()}


def test_an_intrinsic_is_translated_by_the_client_in_its_module_alone():
    def by_shifting(translator, number):
        return arithmetic.binary(translator.builder, Operator.SHL, number, 1)

    own = operations_of(translate(new_module(intrinsics={doubled: by_shifting}), calls_doubled, NUMBER))
    plain = operations_of(translate(new_module(), calls_doubled, NUMBER))
    assert own - plain == {Op.SHL}
    assert plain - own == {Op.ADD}


def prints(number):
    print(number)


def test_a_refusal_gives_the_line_and_the_clients_advice():
    line = prints.__code__.co_firstlineno + 1
    with pytest.raises(InputError, match=rf"line {line}: nothing can be printed by compiled code\. Use a log\.$"):
        translate(new_module(advice=Advice(for_printing="Use a log.")), prints, NUMBER)
