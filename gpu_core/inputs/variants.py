"""Sharing settings out into tasks, each of which needs one kernel."""

from dataclasses import dataclass

from gpu_core.agents.streams import stream_starts
from gpu_core.agents.task import Task
from gpu_core.environments.kinds import Environment
from gpu_core.environments.tasks import make_task
from gpu_core.errors import InputError
from gpu_core.parameters import Columns, select, variant_groups
from gpu_core.protocol import PHASES, Protocol
from gpu_core.validation import Array


@dataclass(frozen=True)
class Tasks:
    """The tasks that train some settings.

    Attributes:
        each: A task for each variant of the kernel.
        positions: For each task, where its settings stand among all.
    """

    each: list[Task]
    positions: list[Array]

    @classmethod
    def of(cls, env: Environment, protocol: Protocol, columns: Columns, phase: str, seeds: range) -> "Tasks":
        streams = stream_starts(protocol.random_seed, PHASES.check("phase", phase), seeds)
        positions = variant_groups(columns)
        if len(positions) == 1:  # selecting would copy every column
            return cls([make_task(env, protocol, columns, streams)], positions)
        return cls([make_task(env, protocol, select(columns, rows), streams) for rows in positions], positions)

    def check_one_shape(self) -> None:
        """Refuse to put their Q-tables in one array, if they differ in shape."""
        if len({task.q_shape for task in self.each}) > 1:
            raise InputError(
                "q_tables needs one shape of table, and these settings differ in bins, tilings or network."
            )
