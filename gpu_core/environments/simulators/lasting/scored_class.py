"""A simulator's real class in the scored state, for stepped agents, baselines and the random policy."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.objects import heap, python_types
from gpu_core.compiler.frontend.objects.state import Option, Slot
from gpu_core.compiler.ir import Buffer
from gpu_core.environments.simulators.lasting.python_player import PythonPlayer
from gpu_core.environments.simulators.lasting.scored_code import warm_state
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.lasting.warm_up import warmed_up
from gpu_core.environments.simulators.simulator import Simulator

Numbers = Mapping[Buffer, np.ndarray]


def _type_for(numbers: np.ndarray, buffer: Buffer, present: type) -> type:
    """Return the type that Python would hold these numbers in. The `present` one is preferred, and then a float.

    Compiled code lets types share a buffer only where they mean the same, so any that holds the numbers will do.
    """
    kinds = python_types.in_order(buffer.python_types - {python_types.NO_AXES, python_types.LIST})
    if not kinds:
        return python_types.IN_PYTHON[numbers.dtype.kind]
    kinds.sort(key=lambda kind: (kind is not present, python_types.is_integer(kind)))
    with np.errstate(all="ignore"):
        for kind in kinds:
            if np.array_equal(numbers.astype(kind), numbers, equal_nan=True):
                return kind
    return kinds[0]


def _numbers_of(option: Option, numbers: np.ndarray, present: object) -> Any:
    """Return a buffer's numbers as the number, the array or the list that Python would have."""
    assert option.buffer
    if heap.kind_of(option.first) is not np.ndarray:
        kind = _type_for(numbers, option.buffer, type(present))
        return kind(numbers[0])
    present_kind = present.dtype.type if isinstance(present, np.ndarray) else type(None)
    kind = _type_for(numbers, option.buffer, present_kind)
    shape = option.first.shape
    array: np.ndarray = numbers[: np.prod(shape, dtype=int)].reshape(shape).astype(kind)
    return array.tolist() if python_types.LIST in option.buffer.python_types else array


def _parts_by_key(value: object) -> dict[Any, Any]:
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else {}


def _value_of(slot: Slot, memory: Numbers, present: object) -> Any:
    """Return what the slot holds as Python would. `present` stays wherever compiled code has no need of it."""
    if slot.opaque or not slot.options:
        return present
    options = list(slot.options.values())
    position = memory[slot.position][0] if len(options) > 1 else 0
    option = options[position]
    if option.buffer:
        return _numbers_of(option, memory[option.buffer], present)
    if option.parts is None:  # it is a constant
        is_ours = type(option.first).__module__.startswith("gpu_core.compiler")  # such as its name for a generator
        return present if is_ours and option.first is not heap.MISSING else option.first

    present_parts = _parts_by_key(present)
    parts = {}
    for key, part_slot in option.parts.items():
        if key != heap.GAP:
            parts[key] = _value_of(part_slot, memory, present_parts.get(key))
    if isinstance(option.first, dict):
        return {key: part for key, part in (present_parts | parts).items() if part is not heap.MISSING}
    return tuple(parts.values()) if type(option.first) is tuple else list(parts.values())


def _in_compiled_state(simulator: Simulator, memory: Numbers) -> Simulator:
    """Return a simulator whose fresh copies are given the state of the compiled code.

    Python would take too long over the warm-up itself, and would meet other luck.
    """
    assert simulator.check
    player = PythonPlayer(simulator)
    with player.running():
        player.restart()
        player.trace([0], horizon=1)  # which makes the attributes that the constructor does not
        env = player.stepper.unwrapped
        for name, slot in simulator.check.methods.slots.items():
            value = _value_of(slot, memory, getattr(env, name, heap.MISSING))
            if value is heap.MISSING:
                vars(env).pop(name, None)
            else:
                vars(env)[name] = value
        return player.pickled()


@lru_cache(16)
def scored_class(simulator: Simulator, scored: ScoredState) -> Simulator:
    """Return a simulator for a `Stepper`, whose fresh copies play the episodes of one scoring."""
    if scored.warm_up_steps and simulator.code:
        simulator = _in_compiled_state(simulator, warm_state(simulator, scored.warm_up_steps))
    elif scored.warm_up_steps:
        simulator = warmed_up(simulator, scored.warm_up_steps)
    return replace(simulator, spread=scored.spread) if scored.spread else simulator
