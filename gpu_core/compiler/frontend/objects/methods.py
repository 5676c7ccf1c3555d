"""Translating the methods of one object together, so that they agree on what it keeps between calls.

What the object keeps is found by trying. Each round translates every method afresh, with the slots that the rounds
before it have found, and the last round is the first that finds nothing new.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import cast

import numpy as np

from gpu_core.compiler.frontend import arrays
from gpu_core.compiler.frontend.builder import Module, Place
from gpu_core.compiler.frontend.evaluator import Frame
from gpu_core.compiler.frontend.objects.functions.draws import Draws
from gpu_core.compiler.frontend.objects.interpreter import run_quickly
from gpu_core.compiler.frontend.objects.layers import hidden_code
from gpu_core.compiler.frontend.objects.layers.sequences import SequenceTranslator
from gpu_core.compiler.frontend.objects.layers.statements import ObjectTranslator
from gpu_core.compiler.frontend.objects.memory import aliases, storage, wishes
from gpu_core.compiler.frontend.objects.memory.heap import Heap, family_of, find_all, parts_of, shallow_copy
from gpu_core.compiler.frontend.objects.memory.owners import Owners
from gpu_core.compiler.frontend.objects.memory.pools import Pools
from gpu_core.compiler.frontend.objects.memory.state import Identity, Slot, detached, staying_storages
from gpu_core.compiler.frontend.objects.memory.wishes import (
    ALIASES,
    GROWTH,
    WIDE_INTEGERS,
    Grants,
    Wishes,
    Wishful,
    wishes_of,
)
from gpu_core.compiler.frontend.objects.python_types import EVERY_TYPE, NO_AXES
from gpu_core.compiler.frontend.objects.room import Room
from gpu_core.compiler.frontend.objects.twins import Twin
from gpu_core.compiler.frontend.source import is_users
from gpu_core.compiler.frontend.translator import with_place
from gpu_core.compiler.frontend.values import (
    Ambiguous,
    Array,
    Opaque,
    Scalar,
    Types,
    Unsupported,
    Value,
    WritesConstant,
)
from gpu_core.compiler.ir import Buffer, Function, Instruction, Op, Site, Variable, constant
from gpu_core.compiler.library import faults

MOST_ROUNDS = 100
MOST_STATE = 4096  # numbers

Body = Callable[..., bool]  # takes the translator and the parameters. Returns whether it must be translated again
Bodies = Mapping[str, tuple[FunctionType, Body, list[Variable]]]  # by name: the user's method, a body, its parameters
Homes = dict[Identity, Slot]  # the slot that each list and array came from, as a call began


class Declined(Exception):
    """The object cannot be compiled so that it means what it does in Python. The message says where, and why."""


def _arrays_in(value: Value) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield value
    for part in parts_of(value):
        yield from _arrays_in(part)


def _may_be(heap: Heap, value: Value) -> set[Identity]:
    """Return the identities of every list, dict or array that the value may be."""
    if not isinstance(value, Array):
        return set(heap.identities(value))
    builder = heap.builder
    identities: set[Identity] = set()
    for buffer in {value.buffer, *builder.originals.get(value.buffer, ())}:
        identities.add(buffer)
        source = heap.cell_of(builder.sources.get(buffer))
        if source:
            identities.add(source)
    return identities


def _wishes_to_share(*slots: Slot) -> Wishes:
    """Return what would let two slots share a value: aliases, a pool, or to be rid of what made one opaque."""
    return frozenset({ALIASES}).union(*(wishes_of(slot.opaque.reason) if slot.opaque else slot.sites for slot in slots))


def _set_at_first(translator: ObjectTranslator, parameters: list[Variable]) -> None:
    """Give a value, as the function begins, to each variable that a branch might otherwise find unset."""
    unset = [operand for operand in translator.heap.may_be_unset if isinstance(operand, Variable)]
    zeros = [
        Instruction(Op.COPY, variable, (constant(0, variable.type),))
        for variable in unset
        if variable not in parameters
    ]
    translator.builder.blocks[0].instructions[:0] = zeros


class Methods:
    """The first of the functions is called on the object as it stands now. The others may follow in any order."""

    def __init__(self, subject: object, module: Module, draws: Draws, room: Room | None = None) -> None:
        self.subject = subject
        self.module = module
        self.draws = draws
        self.owners = Owners(subject)
        room = room or Room()
        self.grants = Grants(room, cast(set[wishes.Wish], set(room.granted)))
        self.pools = Pools()
        module.has_wide_integers = self.grants.room.has_wide_integers
        self.slots: dict[str, Slot] = {}  # by the keys that `owners` gives the attributes
        self.array_keys: list[str] = []  # of the attributes that hold the `written_arrays`
        self.written_arrays: list[np.ndarray] = []  # attributes that are changed in place
        self.constants: dict[int, Value] = {}  # by id: the lists, dicts and arrays that the code has met
        self.changing: set[int] = set()  # those of them that change, and so are known only through their slots
        self.given_views: set[Slot | int] = set()  # slots, and ids of constants, whose dicts may be given an array
        self.is_settled = False  # whether the round under way has found nothing new so far

    def translate(self, bodies: Bodies) -> list[Function]:
        """Return a function for each body. A body's own faults are reported at the user's method that it calls."""
        for _ in range(MOST_ROUNDS):
            functions = run_quickly(partial(self._try_round, bodies))
            if self.is_settled:
                self._refuse_texts_with_effects()
                return functions
        raise Declined(f"the attributes of {type(self.subject).__name__} keep changing their kind. Give each one kind.")

    def buffers(self) -> list[Buffer]:
        return [buffer for slot in self.slots.values() for buffer in slot.buffers()] + self.pools.buffers()

    @property
    def more_room(self) -> dict[Site, Room]:
        """For each fault that only means too little room, the room to compile with next."""
        rooms = dict(self.grants.more_room)
        if not self.module.has_wide_integers:
            rooms |= dict.fromkeys(faults.PAST_32_BITS, replace(self.grants.room, has_wide_integers=True))
        sites = [site for site in self.module.sites if site.problem in rooms]
        return {site: replace(rooms[site.problem], granted=self.grants.lasting()) for site in sites}

    def twin(self, copy: object) -> Twin:
        """Return what relates the slots to another copy of the subject, which has not been called yet."""
        return Twin(self.owners, self.slots, copy)

    def _refuse_texts_with_effects(self) -> None:
        classes = {type(route.owner) for route in self.owners.routes.values()} | self.module.classes_met
        method = hidden_code.text_method_that_assigns(classes)
        if method:
            where = f"{method.__code__.co_filename}, line {method.__code__.co_firstlineno}"
            raise Declined(f"{where}: {method.__name__} assigns an attribute, and prints are dropped. Use a variable.")

    def _try_round(self, bodies: Bodies) -> list[Function]:
        self.is_settled = True
        self.module.forget_functions()
        functions: list[Function] = []
        for name, (method, body, parameters) in bodies.items():
            translator = SequenceTranslator(self.module, self.owners, self.draws, self.grants, self.pools)
            builder = translator.builder
            translator.frames.append(Frame(method, {}))
            builder.places.append(Place(method.__code__.co_filename, method.__code__.co_firstlineno, is_users(method)))
            is_first = not functions
            try:
                homes = self._enter_first(translator) if is_first else self._enter_later(translator)
                if body(translator, *map(Scalar, parameters)):
                    self.is_settled = False
                self._leave(translator, homes, is_first)
            except WritesConstant as error:
                self._take_for_state(error.array, with_place(builder, error))
                break
            except Ambiguous as error:
                self._keep_apart(error.types, with_place(builder, error))
                break
            except Unsupported as error:
                self._note_constants(translator.heap)
                self._grant(error, with_place(builder, error))
                break
            _set_at_first(translator, parameters)
            functions.append(Function(name, parameters, builder.blocks, last=builder.block.label))
        return functions

    def _grant(self, error: Unsupported, problem: str) -> None:
        """Put in memory, from the next round on, whatever may lift a refusal."""
        if not self.grants.may_lift(error):
            self._try_last_resort(problem)
            return
        self.grants.grant(error)
        kept = {key: slot for key, slot in self.slots.items() if self._would_be_found_again(slot)}
        self._forget_state()
        if WIDE_INTEGERS in self.grants.granted and not self.module.has_wide_integers:
            self.module.has_wide_integers = True
        else:
            self.slots = kept

    def _would_be_found_again(self, slot: Slot) -> bool:
        """Tell whether a slot is as the rounds after a grant would make it, so that they need not."""
        if slot.opaque:
            return wishes.to_keep(slot.name) in wishes_of(slot.opaque.reason) - self.grants.granted
        return slot.holds_only_numbers()

    def _forget_state(self) -> None:
        self.slots = {}
        self.pools = Pools()
        self.changing = set(map(id, self.written_arrays))
        self.is_settled = False

    def _keep_apart(self, types: Types, problem: str) -> None:
        """Keep more types apart from the next round on. Each costs branches, so float32 is tried alone first."""
        if self.module.types_apart == EVERY_TYPE:
            self._try_last_resort(problem)
            return
        is_enough = np.float32 in types and not self.module.types_apart
        self.module.types_apart = frozenset({np.float32}) if is_enough else EVERY_TYPE
        self._forget_state()

    def _try_last_resort(self, problem: str) -> None:
        """Decline, unless the cause may be a sum that is a float only while its list is empty. Then that is a fault."""
        empty_lists = self.module.empty_lists
        if empty_lists.must_not_be_summed or not empty_lists.have_mixed_totals:
            raise Declined(problem) from None
        empty_lists.must_not_be_summed = True
        self._forget_state()

    def _take_for_state(self, written: Value, problem: str) -> None:
        """From the next round on, take the attribute's array that the code has written to for state."""
        if not isinstance(written, np.ndarray):
            raise Declined(problem)
        held = [
            (attribute, array)
            for attribute, value in self.owners.every_attribute()
            for array in _arrays_in(value)
            if np.may_share_memory(array, written)
        ]
        if not held:
            raise Declined(problem)
        _, array = held[0]
        if any(array is known for known in self.written_arrays):
            raise Declined(problem)
        self.array_keys += [self.owners.key_of(*attribute) for attribute, other in held if other is array]
        self.written_arrays.append(array)
        self.constants[id(array)] = array
        self.changing.add(id(array))
        self.is_settled = False

    def _enter_first(self, translator: SequenceTranslator) -> Homes:
        """Begin the first call, in which each attribute is as it was built, and an array that changes is a copy."""
        heap = translator.heap
        heap.changing_arrays = self.written_arrays
        for array in self.written_arrays:
            heap.change(array, arrays.copy(translator.builder, array), translator.frame.variables)
        heap.is_first_call = True
        self.pools.free_all(heap)
        for built in list(self.constants.values()):
            if wishes.to_pool_built(built) in self.grants.granted:
                translator.move_to_pool(built, wishes.to_pool(family_of(built)))
            elif id(built) in self.changing and ALIASES in self.grants.granted:
                self._take_for_own(translator, built)
        return {}

    def _take_for_own(self, translator: ObjectTranslator, built: Value) -> None:
        """Hold a collection as if the code had made it, so that two attributes can be found to have the very same."""
        heap = translator.heap
        if type(built) in (list, dict):
            heap.change(built, shallow_copy(built), translator.frame.variables)
        elif type(built) in (set, deque) and self.grants.may_grow:
            heap.change(built, storage.copied(heap, built), translator.frame.variables)

    def _enter_later(self, translator: ObjectTranslator) -> Homes:
        """Begin a later call, in which each attribute that changes comes from its slot."""
        heap = translator.heap
        heap.changing_arrays = self.written_arrays
        for key in self.changing:
            kind = type(self.constants[key]).__name__
            reason = f"this {kind} is changed in place, through another name or outside the class. Take a copy of it."
            # The code may make a set anew each time that it is met, and then needs no pool for it.
            is_set = isinstance(self.constants[key], set) and not self.grants.may_grow
            reason = Wishful(reason, [GROWTH] if is_set else heap.sites_of(self.constants[key]))
            heap.change(self.constants[key], Opaque(reason, ""), translator.frame.variables)
        heap.changed_by_code.clear()
        heap.given_views.clear()
        homes: Homes = {}
        for name, slot in self.slots.items():
            if slot.options or slot.opaque:
                translator.cell(name).first = slot.load(heap, homes)
        if ALIASES in self.grants.granted:
            heap.resolve = partial(aliases.resolve, heap, {key: translator.cell(key).first for key in self.slots})
        return homes

    def _note_views_without_axes(self, heap: Heap, attributes: list[Value], stored: list[Value]) -> None:
        """Such a view is held as a number, so a later call could not tell that it and its array change together."""
        viewed = heap.builder.seen_as_numbers
        if not viewed:
            return
        if not self.module.has_views_without_axes:
            self.module.has_views_without_axes = True
            self.is_settled = False
        may_keep_one = any(NO_AXES in number.python_types for number in find_all(Scalar, tuple(stored)))
        if may_keep_one and any(viewed & _may_be(heap, array) for array in find_all(Array, tuple(attributes))):
            raise Unsupported("an attribute keeps a view with no dimensions of another's array. Take it with .item().")

    def _leave(self, translator: ObjectTranslator, homes: Homes, is_first: bool) -> None:
        """End a call: widen the slots for what it leaves in the attributes, and store that if they had room."""
        heap = translator.heap
        keys = [*translator.cells, *self.slots, *self.array_keys]
        if is_first:
            keys += self._keys_of_pooled()
        values = {name: translator.in_full(translator.value_of(name)) for name in keys}
        if ALIASES in self.grants.granted:
            values = aliases.with_aliases(heap, values)
        changed = {name for name, value in values.items() if value is not translator.cell(name).first}
        for name in changed - self.slots.keys():
            self.slots[name] = Slot(f"self.{name}")
            self.is_settled = False
        self.slots = dict(sorted(self.slots.items()))

        # The first call fills every slot, even one whose attribute only a later call changes.
        kept = {name: values[name] for name in self.slots if is_first or name in changed}
        self._note_views_without_axes(heap, list(values.values()), list(kept.values()))
        for name, value in kept.items():
            if self.slots[name].widen(heap, value):
                self.is_settled = False
            if not self.slots[name].opaque:
                translator.note_attribute(name)
        if not self.pools.settle():
            self.is_settled = False
        size = sum(buffer.size for buffer in self.buffers())
        if size > MOST_STATE:
            raise Unsupported(f"its state is {size:,} numbers, and the limit is {MOST_STATE:,}.")

        held = [pair for name, slot in self.slots.items() for pair in slot.held(heap, values[name])]
        if self.is_settled and not is_first:
            self._refuse_writes_to_originals(heap)
        if self.is_settled:
            # Every copy is made before anything is stored, as `self.a, self.b = self.b, self.a` needs.
            staying = staying_storages(held)
            copies = {name: detached(heap, value, staying) for name, value in kept.items()}
            for name, value in copies.items():
                self.slots[name].store(heap, value)
            roots = [slot for slot in self.slots.values() if slot.may_hold_pooled()]
            self.pools.collect(heap, lambda: [slot.load(heap, {}) for slot in roots])
        self._note_sharing(heap, homes, held)
        self._refuse_shared_writes(heap, homes)
        self._doubt_shared_dicts(heap, homes)

    def _note_sharing(self, heap: Heap, homes: Homes, held: list[tuple[Slot, Value]]) -> None:
        """Tell each slot where its list or array may have come from, and whether another slot may hold it too."""
        if heap.has_written_frozen:
            raise Unsupported("an array that a growing list holds is changed in place. Put a copy of it in the list.")
        in_a_list = Slot("an item of a growing list")
        holders: dict[Identity, Slot] = dict.fromkeys(heap.builder.originals.get(heap.frozen, ()), in_a_list)
        for identity in holders.keys() & homes.keys():
            homes[identity].shared_with = in_a_list
        sharers: defaultdict[Identity, set[Slot]] = defaultdict(set)
        for slot, value in held:
            slot.sites |= heap.sites_of(value)
            if isinstance(value, Array) and value.buffer in heap.builder.stale and not slot.opaque:
                raise Unsupported(f"{slot.name} may be an array that was changed through another name. Copy it.")
            identities = _may_be(heap, value)
            for identity in identities:
                sharers[identity].add(slot)
                holder = holders.setdefault(identity, slot)
                if holder is not slot:
                    slot.shared_with = holder
                    holder.shared_with = slot
            slot.sources |= {homes[identity] for identity in identities if identity in homes}
            slot.sources |= {key for key, (_, cell) in heap.constants.items() if cell in identities}
        for slots in sharers.values():
            for slot in slots:
                slot.sharers |= slots - {slot}
        self._note_constants(heap)

    def _doubt_shared_dicts(self, heap: Heap, homes: Homes) -> None:
        """Forget that a slot's opaque dict has plain items, if it may be given others through another name.

        Each slot is loaded as a dict of its own, so within a call it would not see that change.
        """
        self.given_views |= {slot for identity, slot in homes.items() if identity in heap.given_views}
        self.given_views |= {key for key, (_, cell) in heap.constants.items() if cell in heap.given_views}
        pending = list(self.given_views)
        while pending:
            given = pending.pop()
            if isinstance(given, Slot):
                pending += given.sources - self.given_views
                self.given_views |= given.sources
        slots = [slot for attribute in self.slots.values() for slot in attribute.slots()]
        for slot in slots:
            other_names = slot.sharers | {source for source in slot.sources if isinstance(source, int)}
            if slot.opaque and slot.opaque.has_plain_items and other_names & self.given_views:
                slot.opaque = replace(slot.opaque, has_plain_items=False)
                self.is_settled = False

    def _keys_of_pooled(self) -> list[str]:
        """List the attributes that were built with a collection which is now in a pool. Each must lead there."""
        keys = []
        for attribute, value in self.owners.every_attribute():
            if wishes.to_pool_built(value) in self.grants.granted:
                keys.append(self.owners.key_of(*attribute))
        return keys

    def _refuse_writes_to_originals(self, heap: Heap) -> None:
        """Refuse a write to a list as it was built, as through a closure or a global, while a slot goes on with it."""
        slots = [slot for attribute in self.slots.values() for slot in attribute.slots() if not slot.opaque]
        for key in self.changing:
            built = self.constants[key]
            if heap.cell_of(built) not in heap.changed_by_code:
                continue
            is_pooled = wishes.to_pool_built(built) in self.grants.granted
            if is_pooled or any(key in slot.sources for slot in slots):
                raise Unsupported(
                    f"an attribute's {type(built).__name__} is changed through a closure, a partial, a default or a "
                    "global. Change it through the attribute."
                )

    def _note_constants(self, heap: Heap) -> None:
        self.constants |= {key: value for key, (value, _) in heap.constants.items()}

    def _refuse_shared_writes(self, heap: Heap, homes: Homes) -> None:
        """Slots hold copies, which is Python's meaning unless something shared is changed in place.

        A write to a slot's list is a write to whatever that list came from. So this follows the sources back, and
        refuses any that is shared. A constant that it reaches is not constant from the next round on.
        """
        for identity, slot in homes.items():
            if identity in heap.changed or identity in heap.builder.written:
                slot.is_written = True
        changing = {key for key, (_, cell) in heap.constants.items() if cell in heap.changed}
        pending = [slot for attribute in self.slots.values() for slot in attribute.slots() if slot.is_written]
        reached: set[Slot] = set()
        while pending:
            slot = pending.pop()
            reached.add(slot)
            if slot.shared_with and not (slot.opaque and slot.shared_with.opaque):
                both = f"{slot.name} and {slot.shared_with.name}"
                reason = f"{both} are one list or array, which is changed in place. Copy it."
                raise Unsupported(Wishful(reason, _wishes_to_share(slot, slot.shared_with)))
            changing |= {source for source in slot.sources if isinstance(source, int)}
            pending += [source for source in slot.sources if isinstance(source, Slot) and source not in reached]
        if changing and any(
            id(getattr(route.owner, "__dict__", None)) in changing for route in self.owners.routes.values()
        ):
            raise Unsupported("this changes an object through its __dict__. Assign the attribute itself.")
        if not changing <= self.changing:
            self.is_settled = False
        self.changing |= changing
