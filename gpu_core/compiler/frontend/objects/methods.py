"""Translating the methods of one object together, so that they agree on what it keeps between calls."""

from collections.abc import Callable, Iterator, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from gpu_core.compiler.frontend import arrays
from gpu_core.compiler.frontend.builder import Module, Place
from gpu_core.compiler.frontend.expressions import Frame
from gpu_core.compiler.frontend.objects import heap
from gpu_core.compiler.frontend.objects.draws import Draws
from gpu_core.compiler.frontend.objects.python_types import EVERY_TYPE
from gpu_core.compiler.frontend.objects.state import Slot, detached
from gpu_core.compiler.frontend.objects.statements import ObjectTranslator
from gpu_core.compiler.frontend.source import is_users
from gpu_core.compiler.frontend.translator import with_place
from gpu_core.compiler.frontend.values import Ambiguous, Array, Opaque, Scalar, Unsupported, WritesConstant
from gpu_core.compiler.identity.reads import Reads
from gpu_core.compiler.ir import Buffer, Function, Variable

MOST_ROUNDS = 60
MOST_STATE = 4096  # numbers

Body = Callable[..., bool]  # takes the translator and the parameters. Returns whether it must be translated again


class Declined(Exception):
    """The object cannot be compiled so that it means what it does in Python. The message says where, and why."""


def _arrays_in(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield value
    for part in heap.parts_of(value):
        yield from _arrays_in(part)


class Methods:
    """The first of the functions is called on the object as it stands now. The others may follow in any order."""

    def __init__(self, subject: Any, module: Module, draws: Draws) -> None:
        self.subject, self.module, self.draws = subject, module, draws
        self.slots: dict[str, Slot] = {}
        self.written_arrays: list[np.ndarray] = []  # attributes that are changed in place
        self.constants: dict[int, Any] = {}  # by id: the lists, dicts and arrays that the code has met
        self.changing: set[int] = set()  # those of them that change, and so are known only through their slots
        self.is_settled = False

    def translate(self, bodies: Mapping[str, tuple[FunctionType, Body, list[Variable]]]) -> list[Function]:
        """Each body comes with the user's method that it calls, at which its own faults are reported."""
        for _ in range(MOST_ROUNDS):
            self.is_settled, self.module.sites, functions = True, [], list[Function]()
            self.module.lines.clear()
            self.module.reads = Reads()
            for name, (method, body, parameters) in bodies.items():
                translator = ObjectTranslator(self.module, self.subject, self.draws)
                builder = translator.builder
                translator.frames.append(Frame(method, {}))
                builder.places.append(
                    Place(method.__code__.co_filename, method.__code__.co_firstlineno, is_users(method))
                )
                try:
                    identities = self._enter(translator, is_first=not functions)
                    self.is_settled &= not body(translator, *map(Scalar, parameters))
                    self._leave(translator, identities, is_first=not functions)
                except WritesConstant as error:
                    self._take_for_state(error.array, with_place(builder, error))
                    break
                except Ambiguous as error:
                    self._keep_apart(error.types, with_place(builder, error))
                    break
                except Unsupported as error:
                    raise Declined(with_place(builder, error)) from None
                functions.append(Function(name, parameters, builder.blocks, last=builder.block.label))
            if self.is_settled:
                return functions
        raise Declined(f"the attributes of {type(self.subject).__name__} keep changing their kind. Give each one kind.")

    def buffers(self) -> list[Buffer]:
        return [buffer for slot in self.slots.values() for buffer in slot.buffers()]

    def _keep_apart(self, types: frozenset[type], problem: str) -> None:
        """Each type that is kept apart costs branches, so float32 is tried alone first."""
        if self.module.types_apart == EVERY_TYPE:
            raise Declined(problem)
        is_enough = np.float32 in types and not self.module.types_apart
        self.module.types_apart = frozenset({np.float32}) if is_enough else EVERY_TYPE
        self.slots = {}
        self.is_settled = False

    def _take_for_state(self, written: Any, problem: str) -> None:
        known = {id(each) for each in self.written_arrays}
        held = (each for value in vars(self.subject).values() for each in _arrays_in(value))
        found = [each for each in held if isinstance(written, np.ndarray) and np.may_share_memory(each, written)]
        if not found or id(found[0]) in known:
            raise Declined(problem.replace("Declare a table.", "Take a .copy() of it."))
        self.written_arrays.append(found[0])
        self.constants[id(found[0])] = found[0]
        self.changing.add(id(found[0]))
        self.is_settled = False

    def _enter(self, translator: ObjectTranslator, is_first: bool) -> dict[Any, Slot]:
        builder, known, identities = translator.builder, translator.heap, dict[Any, Slot]()
        known.changing_arrays = self.written_arrays
        if is_first:
            for array in self.written_arrays:
                known.change(array, arrays.copy(builder, arrays.as_array(builder, array)), translator.frame.variables)
            return identities
        for key in self.changing:
            kind = type(self.constants[key]).__name__
            reason = f"this {kind} is changed in place, through another name or outside the class. Take a copy of it."
            known.change(self.constants[key], Opaque(reason, ""), translator.frame.variables)
        for name, slot in self.slots.items():
            if slot.options or slot.opaque:
                translator.cell(name).first = slot.load(builder, identities)
        identities.pop(None, None)
        return identities

    def _leave(self, translator: ObjectTranslator, identities: dict[Any, Slot], is_first: bool) -> None:
        builder, values = (
            translator.builder,
            {name: translator.value_of(name) for name in [*translator.cells, *self.slots]},
        )
        changed = {name: value for name, value in values.items() if value is not translator.cell(name).first}
        for name in changed.keys() - self.slots.keys():
            self.slots[name], self.is_settled = Slot(f"self.{name}"), False
        self.slots = dict(sorted(self.slots.items()))
        # A slot that is new has yet to learn what the first call leaves in it.
        kept = {name: values[name] for name in self.slots if is_first or name in changed}
        for name, value in kept.items():
            self.is_settled &= not self.slots[name].widen(builder, value)
            if not self.slots[name].opaque:
                translator.note_attribute(name)
        if (size := sum(each.size for each in self.buffers())) > MOST_STATE:
            raise Unsupported(f"its state is {size:,} numbers, and the limit is {MOST_STATE:,}.")
        self._check_sharing(translator, identities, values)
        if self.is_settled:
            for name, value in {name: detached(builder, value) for name, value in kept.items()}.items():
                self.slots[name].store(builder, value)

    def _check_sharing(self, translator: ObjectTranslator, identities: dict[Any, Slot], values: dict[str, Any]) -> None:
        """Slots hold copies, which is Python's meaning unless something shared is changed in place."""
        builder, known, holders = translator.builder, translator.heap, dict[Any, Slot]()
        for name, attribute in self.slots.items():
            for slot, value in attribute.held(builder, values[name]):
                if isinstance(value, Array) and value.buffer in builder.stale and not slot.opaque:
                    raise Unsupported(f"{slot.name} may be an array that was changed through another name. Copy it.")
                possible: set[Any] = set(known.identities(value))
                if isinstance(value, Array):
                    buffers = {value.buffer, *builder.originals.get(value.buffer, ())}
                    possible = {*buffers, *(known.cell_of(builder.sources.get(each)) for each in buffers)} - {None}
                for each in possible:
                    if holders.setdefault(each, slot) is not slot:
                        slot.shared_with, holders[each].shared_with = holders[each], slot
                slot.sources |= {identities[each] for each in possible if each in identities}
                slot.sources |= {key for key, (_, cell) in known.constants.items() if cell in possible}
        self.constants |= {key: value for key, (value, _) in known.constants.items()}

        changing = {key for key, (_, cell) in known.constants.items() if cell in known.changed}
        for each in identities.keys() & (known.changed | builder.written):
            identities[each].is_written = True
        pending, reached = (
            [each for slot in self.slots.values() for each in slot.slots() if each.is_written],
            set[Slot](),
        )
        while pending:
            reached.add(slot := pending.pop())
            if slot.shared_with and not (slot.opaque and slot.shared_with.opaque):
                raise Unsupported(
                    f"{slot.name} and {slot.shared_with.name} are one list or array, which is changed in place. "
                    "Copy it."
                )
            changing |= {each for each in slot.sources if isinstance(each, int)}
            pending += [each for each in slot.sources if isinstance(each, Slot) and each not in reached]
        self.is_settled &= changing <= self.changing
        self.changing |= changing
