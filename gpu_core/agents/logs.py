"""What a learner logs. Each name gets two registers, a sum and a count, which the training loop reads and clears."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gpu_core.compiler.frontend import arithmetic
from gpu_core.compiler.frontend.builder import Builder
from gpu_core.compiler.frontend.evaluator import Evaluator
from gpu_core.compiler.frontend.operators import Operator
from gpu_core.compiler.frontend.values import Array, Scalar, Unsupported, Value, describe, is_number
from gpu_core.compiler.ir import FLOAT64, Buffer, Space
from gpu_core.metrics import OWN_NAME, OWN_NAME_WORDS

MOST_NAMES = 16


def sum_register(place: int) -> str:
    return f"log_sum_{place}"


def count_register(place: int) -> str:
    return f"log_count_{place}"


class Logs:
    """Translates `Learner.log`. The names are met only then, so their registers follow all that were declared.

    Attributes:
        names: Those met so far, in the order of their registers.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self._buffers: list[tuple[Buffer, Buffer]] = []
        self._first_byte: int | None = None  # None while a call records nothing

    @contextmanager
    def recording(self, declared: np.dtype) -> Iterator[None]:
        """Within, translate a step of training, for an agent that has these registers. Elsewhere a log is dropped."""
        assert declared.itemsize % FLOAT64.itemsize == 0
        self._first_byte = declared.itemsize
        try:
            yield
        finally:
            self._first_byte = None

    @property
    def buffers(self) -> list[Buffer]:
        """The registers of each name in turn: its sum, and its count."""
        return [buffer for pair in self._buffers for buffer in pair]

    def translate_call(self, translator: Evaluator, learner: Value, name: Value, value: Value = None) -> None:
        if self._first_byte is None:
            _check_call(name, value)
            return
        total, count = self._buffers[self.place_of(name, value)]
        _add(translator.builder, total, value)
        _add(translator.builder, count, 1)

    def place_of(self, given: Value, value: Value) -> int:
        """Check a call's arguments, and return the place of its name, which gets registers if it is new."""
        name = _check_call(given, value)
        if name not in self.names:
            place = len(self.names)
            if place == MOST_NAMES:
                raise Unsupported(f"at most {MOST_NAMES} names can be logged.")
            assert self._first_byte is not None
            at = self._first_byte + 2 * place * FLOAT64.itemsize
            total = Buffer(sum_register(place), FLOAT64, Space.REGISTERS, at)
            count = Buffer(count_register(place), FLOAT64, Space.REGISTERS, at + FLOAT64.itemsize)
            self.names.append(name)
            self._buffers.append((total, count))
        return self.names.index(name)

    def added_to(self, declared: np.ndarray) -> np.ndarray:
        """Return an agent's first registers, with those of the logs after them."""
        if not self.names:
            return declared
        names = declared.dtype.names or ()
        fields = [(name, declared.dtype[name]) for name in names]
        fields += [(buffer.name, buffer.type) for buffer in self.buffers]
        registers = np.zeros(1, np.dtype(fields, align=True))
        for name in names:
            registers[name] = declared[name]
        return registers


def _check_call(name: Value, value: Value) -> str:
    if not isinstance(name, str):
        raise Unsupported(f"the name that is logged must be a constant text, and this is {describe(name)}.")
    if not re.fullmatch(OWN_NAME, name):
        raise Unsupported(f"the name that is logged is {name!r}, but must be {OWN_NAME_WORDS}.")
    if not is_number(value):
        advice = " Log its mean, say." if isinstance(value, Array) else ""
        raise Unsupported(f"one number can be logged, and this is {describe(value)}.{advice}")
    return name


def _add(builder: Builder, register: Buffer, value: Value) -> None:
    term = arithmetic.convert(builder, value, FLOAT64)
    total = arithmetic.binary(builder, Operator.ADD, Scalar(builder.load(register)), term)
    builder.store(register, arithmetic.operand(builder, total, FLOAT64))
