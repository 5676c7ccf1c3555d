"""A simulator's instructions, and the buffers through which they tell an agent what happened."""

from dataclasses import dataclass, field

import numpy as np

from gpu_core.compiler.frontend.objects.room import Room
from gpu_core.compiler.ir import Buffer, Function, Site, Space

NUMBERS = "numbers"  # the name of the one input that a simulator's code may read


@dataclass
class Outputs:
    """The outer buffers in which a reset or a step leaves what the agent is told."""

    # One for each dimension, in the type that the class gives it. A wide observation has one for all its numbers.
    observation: list[Buffer]
    reward: Buffer
    terminated: Buffer
    truncated: Buffer
    legal: Buffer  # written only where there are masks
    learned_reward: Buffer | None = None  # where a wrapper normalises `reward`, which is then only reported
    info: Buffer | None = None  # a number for each key that is measured. A reset leaves none

    def buffers(self) -> list[Buffer]:
        buffers = [*self.observation, self.reward, self.terminated, self.truncated, self.legal]
        if self.learned_reward:
            buffers.append(self.learned_reward)
        if self.info:
            buffers.append(self.info)
        return buffers


@dataclass
class KeptStatistics:
    """The outer buffers through which an agent keeps the statistics of a simulator's `NormalizeObservation`."""

    numbers: Buffer  # as `Normalisers.statistics` lists them. Each call writes them, unless they are frozen
    is_frozen: Buffer  # while it is set, each call normalises by `numbers`
    first: tuple[float, ...]  # those of a fresh copy


@dataclass(eq=False)
class SimulatorCode:
    """Three functions, and the outer buffers that whoever calls them must find room for.

    Attributes:
        start: The first reset, of the object as it was built.
        reset: Each later reset.
        step: The step, which takes the action's number.
        outputs: What each of them tells the agent.
        state: What the simulator keeps between calls.
        random: The state of the agent's stream of random numbers.
        fault: The number, from 1, of the site at which a check failed. It is 0 while none has.
        sites: The file, the line and the problem of each check.
        has_loops: Whether the user's code has loops, which Python might never come out of.
        digest: A hash of all that was read of the class and its data.
        statistics: Where it normalises observations, what by.
        room: What its integers and lists have.
        more_room: For each site at which one of those is passed, the room to compile the class with next.
    """

    start: Function
    reset: Function
    step: Function
    outputs: Outputs
    state: list[Buffer]
    random: Buffer
    fault: Buffer
    sites: list[Site]
    has_loops: bool = False
    digest: str = ""
    statistics: KeptStatistics | None = None
    room: Room = field(default_factory=Room)
    more_room: dict[Site, Room] = field(default_factory=dict)

    def room_for(self, message: str) -> Room | None:
        """Return the room that would avoid the fault that a message reports, or None if no room would."""
        for site, room in self.more_room.items():
            if f"{site}." in message:
                return self.room | room
        return None

    @property
    def functions(self) -> tuple[Function, Function, Function]:
        return self.start, self.reset, self.step

    def outer_buffers(self) -> list[Buffer]:
        return [*self.state, *self.outputs.buffers(), *self.statistics_buffers(), self.random, self.fault]

    def statistics_buffers(self) -> list[Buffer]:
        return [self.statistics.numbers, self.statistics.is_frozen] if self.statistics else []

    def constant_buffers(self) -> list[Buffer]:
        return [buffer for function in self.functions for buffer in function.buffers(Space.CONSTANT)]


@dataclass(frozen=True, eq=False)
class SharedCode:
    """Code that stands for that of several simulators. It reads the numbers in which they differ from its input.

    Attributes:
        code, digest: The instructions and a name for them, which are the same for all of those.
        numbers: This one's input.
        own: This one's own code.
    """

    code: SimulatorCode
    digest: str
    numbers: np.ndarray
    own: SimulatorCode
