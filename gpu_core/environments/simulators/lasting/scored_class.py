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
    """Compiled code lets types share a buffer only where they mean the same, so any that holds the numbers will do."""
    kinds = python_types.in_order(buffer.python_types - {python_types.NO_AXES, python_types.LIST})
    kinds.sort(key=lambda kind: (kind is not present, python_types.is_integer(kind)))
    with np.errstate(all="ignore"):
        exact = [kind for kind in kinds if np.array_equal(numbers.astype(kind), numbers, equal_nan=True)]
    return [*exact, *kinds, python_types.IN_PYTHON[numbers.dtype.kind]][0]


def _numbers_of(option: Option, numbers: np.ndarray, present: Any) -> Any:
    assert option.buffer
    if heap.kind_of(option.first) is not np.ndarray:
        return _type_for(numbers, option.buffer, type(present))(numbers[0])
    kind = _type_for(numbers, option.buffer, present.dtype.type if isinstance(present, np.ndarray) else type(None))
    array: np.ndarray = numbers[: np.prod(option.first.shape, dtype=int)].reshape(option.first.shape).astype(kind)
    return array.tolist() if python_types.LIST in option.buffer.python_types else array


def _value_of(slot: Slot, memory: Numbers, present: Any) -> Any:
    """Returns what the slot holds as Python would. `present` stays wherever compiled code has no need of it."""
    if slot.opaque or not slot.options:
        return present
    option = list(slot.options.values())[memory[slot.position][0] if len(slot.options) > 1 else 0]
    if option.buffer:
        return _numbers_of(option, memory[option.buffer], present)
    if option.parts is None:
        is_ours = type(option.first).__module__.startswith("gpu_core.compiler")  # such as its name for a generator
        return present if is_ours and option.first is not heap.MISSING else option.first
    known = dict(enumerate(present)) if isinstance(present, list | tuple) else present
    known = known if isinstance(known, dict) else {}
    parts = {key: _value_of(part, memory, known.get(key)) for key, part in option.parts.items() if key != heap.GAP}
    if isinstance(option.first, dict):
        return {key: part for key, part in (known | parts).items() if part is not heap.MISSING}
    return tuple(parts.values()) if type(option.first) is tuple else list(parts.values())


def _in_compiled_state(simulator: Simulator, memory: Numbers) -> Simulator:
    """Python would take too long over the warm-up, and would meet other luck. So it is given the compiled state."""
    assert simulator.check
    player = PythonPlayer(simulator)
    with player.running():
        player.restart()
        player.trace([0], 1)  # which makes the attributes that the constructor does not
        core = player.stepper.env.innermost
        for name, slot in simulator.check.compiler.methods.slots.items():
            value = _value_of(slot, memory, getattr(core, name, heap.MISSING))
            if value is heap.MISSING:
                vars(core).pop(name, None)
            else:
                vars(core)[name] = value
        return player.pickled()


@lru_cache(16)
def scored_class(simulator: Simulator, scored: ScoredState) -> Simulator:
    """Returns a simulator for a `Stepper`, whose fresh copies play the episodes of one scoring."""
    if scored.warm_up_steps and simulator.code:
        simulator = _in_compiled_state(simulator, warm_state(simulator, scored.warm_up_steps))
    elif scored.warm_up_steps:
        simulator = warmed_up(simulator, scored.warm_up_steps)
    return replace(simulator, spread=scored.spread) if scored.spread else simulator
