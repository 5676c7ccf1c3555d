"""One agent whose step is run by CPython: `step.Agent`'s own code, and the learner's own methods, on NumPy tables."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gpu_core.agents.loop import Agent
from gpu_core.agents.program import Specialisation, allocate_agent, place
from gpu_core.agents.task import Task, values_of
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
        task: Task,
        shape: Specialisation,
        inputs: list[Array],
        is_summarised: bool = False,
        has_policy_table: bool = False,
        note_overflow: Callable[[], None] = lambda: None,
    ) -> None:
        algorithm = task.columns.algorithm
        self.task = task
        self.time_limit = shape.time_limit
        self.allocator, self.instance = allocate_agent(algorithm, shape, is_summarised, has_policy_table)
        self.first_registers, _, self.table_words = place(self.allocator, algorithm)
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
        columns: Mapping[str, Array] = values_of(setting, self.task.protocol)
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

    def __init__(self, task: Task, **options: Any) -> None:
        layout = task.layout
        inputs = [layout.offsets, layout.thresholds, layout.guide, layout.legal_actions, layout.outcomes, layout.row_of]
        # Python has tables that refuse an overflow whatever the rule, as every user's rule does when compiled.
        shape = task.specialisation._replace(may_overflow=True)
        super().__init__(task, shape, [np.ascontiguousarray(array).ravel() for array in inputs], **options)

    def _connect_environment(self) -> Any:
        return self.objects.of(self.allocator.shared["_environment"], "environment")

    def padded_q(self) -> Array:
        """A plain view of Q, as [table, row, padded action]."""
        return self.memory.numbers(self.allocator.q_buffers[0]).reshape(-1, *self.task.layout.blank.shape)

    def _start_environment(self, q_init: Any) -> int:
        q = self.padded_q()
        q[:] = self.task.layout.blank
        q[:, :-1] += q_init
        if self.allocator.policy_table:
            self.memory.numbers(self.allocator.policy_table.buffer)[:] = self.task.layout.blank.ravel()
        return self.environment.start()
