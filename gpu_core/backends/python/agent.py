"""One agent whose step is run by CPython: `loop.Agent`'s own code, and the learner's own methods, on NumPy tables."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gpu_core.agents.assembly import allocate_agent
from gpu_core.agents.choosing import choose_parts
from gpu_core.agents.environment import EnvironmentPart
from gpu_core.agents.loop import Agent
from gpu_core.agents.options import run_time_columns
from gpu_core.agents.program import plan_memory
from gpu_core.agents.view import DEVICE_INPUTS
from gpu_core.backends.python.draws import AgentGenerator
from gpu_core.backends.python.memory import AgentMemory
from gpu_core.backends.python.objects import PythonObjects
from gpu_core.compiler.emit.native import addresses
from gpu_core.learners.base import summed_q
from gpu_core.parameters import Columns
from gpu_core.validation import Array


class PythonAgent(Agent):
    """Gives the learner the types under which NumPy's operators do what the compiled ones do.

    States and actions are ints, the reward is a np.float32, and `terminated` is a np.bool_, for which `~` is "not".
    """

    last_action: int

    def act(self, row: int) -> int:
        chosen = self.learner.act(row)
        name = f"{type(self.learner).__name__}.act"
        if np.ndim(chosen) or np.asarray(chosen).dtype.kind not in "iu":
            raise TypeError(
                f"{name} returned {chosen!r}, but must return an action, an integer. Convert it with int()."
            )
        action = operator.index(chosen)
        if not 0 <= action < self.n_actions:
            raise ValueError(f"{name} returned {action}, which is out of range.")
        must_be_legal = self.has_own_act and not self.exploration.every_action_is_legal
        if must_be_legal and not summed_q(self.learner, row)[action] > -np.inf:
            raise ValueError(f"{name} returned {action}, which is illegal in state {row}, where q is -inf.")
        return action

    def choose(self, row: int) -> int:
        self.last_action = super().choose(row)
        return self.last_action

    def learn(self, row: int, action: int, reward: Any, next_row: int, terminated: Any, truncated: Any) -> None:
        super().learn(row, action, np.float32(reward), next_row, np.bool_(terminated), truncated)  # type: ignore[arg-type]


class AgentInPython:
    """An agent's memory, and the Python objects that step it. A subclass connects one kind of environment."""

    def __init__(
        self,
        part: EnvironmentPart,
        is_summarised: bool = False,
        has_policy_table: bool = False,
        note_overflow: Callable[[], None] = lambda: None,
        registers: np.ndarray | None = None,
    ) -> None:
        """`registers` are those of a program that is to run on the same memory, and may have more than Python."""
        algorithm = part.columns.algorithm
        # Python has tables that refuse an overflow whatever the rule, as every user's rule does when compiled.
        options = choose_parts(part, 0).options._replace(may_overflow=True)
        self.part = part
        self.time_limit = options.time_limit
        self.allocator, self.instance = allocate_agent(algorithm, options, is_summarised, has_policy_table)
        declared, _, self.table_words = plan_memory(self.allocator, algorithm)
        self.first_registers = declared if registers is None else registers
        inputs = [np.zeros(0)] * DEVICE_INPUTS + [np.ascontiguousarray(part.input(name)) for name in part.input_names]
        self.instance.attributes["summaries"] = ()  # they have their room, but Python reads whole rows
        self.memory = self.new_memory()
        self.inputs = inputs
        self.addresses = addresses(inputs)

        self.objects = PythonObjects(self.allocator, self.memory, inputs, note_overflow)
        self.objects.classes[Agent] = PythonAgent
        self.objects.made[self.allocator.shared["np_random"]] = AgentGenerator(self.memory)
        self.environment = self._connect_environment()
        # With a NumPy integer on one side, a test for the end gives a np.bool_.
        self.environment.end = np.int32(self.environment.end)
        # The learner comes first, so that what it holds is named as its own code names it.
        self.learner = self.objects.of(self.instance.attributes["learner"], "self")
        self.agent = self.objects.of(self.instance, "agent")
        self.agent.exploration.exp = np.exp
        self.agent.exploration.log = np.log

    def new_memory(self) -> AgentMemory:
        return AgentMemory(self.first_registers.dtype, self.table_words)

    def _connect_environment(self) -> Any:
        """Make the Python object for the environment's instance."""
        raise NotImplementedError

    def _start_environment(self, q_init: Any) -> int:
        """Fill Q, and give the first state."""
        raise NotImplementedError

    def start(self, setting: Columns, stream: Any) -> None:
        """Become a new agent, with the first setting of these columns."""
        memory = self.memory
        columns: Mapping[str, Array] = run_time_columns(setting, self.part.protocol)
        memory.words[:] = 0
        memory.registers[()] = self.first_registers[0]
        for buffer, register in self.allocator.registers.items():
            if register.column:
                memory.registers[buffer.name] = columns[register.column][0]
        for buffer, first in self.allocator.tables.items():
            if first:
                memory.numbers(buffer)[:] = first
        memory.chunk["random"] = stream
        memory.chunk["deadline"] = self.time_limit
        memory.chunk["state"] = self._start_environment(np.float32(columns["q_init"][0]))
        self.agent.begin()


class TableAgentInPython(AgentInPython):
    """The table is sampled by `TableEnvironment`'s own code."""

    @property
    def blank(self) -> Array:
        assert self.part.table
        return self.part.table.blank

    def _connect_environment(self) -> Any:
        return self.objects.of(self.allocator.shared["_environment"], "environment")

    def padded_q(self) -> Array:
        """Return a plain view of Q, as [table, row, padded action]."""
        return self.memory.numbers(self.allocator.q_buffers[0]).reshape(-1, *self.blank.shape)

    def _start_environment(self, q_init: Any) -> int:
        q = self.padded_q()
        q[:] = self.blank
        q[:, :-1] += q_init
        if self.allocator.policy_table:
            self.memory.numbers(self.allocator.policy_table.buffer)[:] = self.blank.ravel()
        return self.environment.start()
