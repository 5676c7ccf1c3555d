"""An environment as one kind of values sees it: as numbered states, or as a network's inputs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce

import numpy as np

from gpu_core.agents.allocator import EnvironmentShape
from gpu_core.agents.program import Program
from gpu_core.agents.scoring import Scoring
from gpu_core.compiler.frontend import values
from gpu_core.compiler.ir import Buffer, Space
from gpu_core.validation import Array

DEVICE_INPUTS = 1  # before the environment's own. The CPU keeps a network's plan there


class View(ABC):
    shapes: Sequence[EnvironmentShape]  # what each player's code is compiled for

    @property
    def first_rows(self) -> Array | None:
        """Return the rows that each table of Q starts as, before q_init is added. None where `start` fills Q."""
        return None

    def scored_shape(self, program: Program) -> EnvironmentShape:
        """Return the shape in which episodes are scored."""
        return self.shapes[0]


class TabularView(View):
    """A view in which an agent keeps its policy as a table at the start of its memory."""

    @property
    @abstractmethod
    def q_shape(self) -> tuple[int, ...]:
        """Return the shape of one agent's exported values."""

    @abstractmethod
    def scoring(self, program: Program) -> Scoring:
        """Return how that table is scored."""

    @abstractmethod
    def export_q(self, memory: Array, program: Program, q_init: Array) -> Array:
        """Return the values of the scored policy, as [agent, *q_shape]. `memory` is [agent, word]."""

    def import_q(self, memory: Array, q: Array) -> None:
        """Do the reverse, for a learner with one table. Only a view whose scores are sampled needs to."""
        raise NotImplementedError


def mean_of(tables: list[Array]) -> Array:
    if len(tables) == 1:
        return tables[0]
    return reduce(np.add, tables) / len(tables)


def input_array(names: Sequence[str], name: str, kind: np.dtype, in_cuda: str = "") -> values.Array:
    """Give compiled code one of an environment's arrays. `names` is its part's `input_names`."""
    buffer = Buffer(name, kind, Space.INPUTS, DEVICE_INPUTS + names.index(name), data=in_cuda or f"job.{name}")
    return values.Array(buffer, (values.Axis(2**31 - 1, 0, 1),))
