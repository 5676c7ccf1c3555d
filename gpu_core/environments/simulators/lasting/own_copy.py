"""Keeping the copy of a simulator that an agent was trained in, whose state its actions may have led elsewhere."""

import hashlib
import typing
from dataclasses import replace
from typing import Any

from gpu_core.environments.simulators.lasting.python_player import PythonPlayer
from gpu_core.environments.simulators.lasting.scored_code import code_from_state
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.lasting.shown_state import showing_state, shown_state
from gpu_core.environments.simulators.lasting.suspicion import what_may_last
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import Stepper
from gpu_core.protocol import Protocol

# The scorings that are played in each of the two states.
COMPILED_SCORINGS = 16
STEPPED_SCORINGS = 4


class TrainedAgent(typing.Protocol):
    """An agent that has just spent its budget."""

    def registers(self) -> Any:
        """Return its record of registers, which hold a compiled copy's state."""

    def stepper(self) -> Stepper:
        """Return what steps its copy, where Python does."""


class OwnCopy:
    """Says how to train an agent so that its copy can be kept, and how to score it there afterwards."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        self.scorings = STEPPED_SCORINGS if simulator.is_stepped else COMPILED_SCORINGS

    def may_differ(self) -> bool:
        """Say whether anything that the actions bear on may outlive `reset`."""
        return what_may_last(self.simulator).from_steps

    def to_train_in(self) -> Simulator:
        """Return a simulator that plays the same, and whose state can be read afterwards."""
        simulator = self.simulator
        if simulator.code is None:
            return simulator
        return replace(simulator, code=showing_state(simulator.code), digest=f"{simulator.digest} shown", check=None)

    def left_by(self, agent: TrainedAgent) -> Simulator | None:
        """Return the simulator whose fresh copies are as the agent left its own; None if that cannot be kept."""
        simulator = self.simulator
        if simulator.code is None:
            player = PythonPlayer(simulator)
            player.take_over(agent.stepper())
            return player.pickled_faithfully()
        state = shown_state(simulator.code, agent.registers())
        if not state:
            return None
        digest = hashlib.sha256(b"".join(numbers.tobytes() for numbers in state.values())).hexdigest()
        code = code_from_state(simulator, state, None)
        # It has no record of a check, from which it could be compiled again without that state.
        return replace(simulator, code=code, digest=f"{simulator.digest} {digest}", check=None)


def over_whole_cycles(protocol: Protocol) -> Protocol:
    """Return a protocol that compares two copies fairly, though they stand at different places in a cycle."""
    spread = ScoredState.of(protocol).spread
    if spread is None:
        return protocol
    return replace(protocol, eval_episodes=spread.span)
